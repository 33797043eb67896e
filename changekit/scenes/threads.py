"""Many small jobs on the cores that the user allows, behind a progress bar."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from changekit.feedback import progress
from changekit.parallel import worker_count

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_threads(job: Callable[[Item], Result], items: Sequence[Item], title: str) -> list[Result]:
    """The result of ``job`` for each item, in order."""
    # Off the main thread, this is one of dask's tasks, and the other cores have theirs.
    if len(items) < 2 or threading.current_thread() is not threading.main_thread():
        return [job(item) for item in items]
    results = []
    with progress(title, len(items)) as advance, ThreadPoolExecutor(worker_count()) as pool:
        for result in pool.map(job, items):
            results.append(result)
            advance(1)
    return results
