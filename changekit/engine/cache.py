"""Decoded pixels, kept so that overlapping reads decompress each block of a file about once."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Container, Hashable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import numpy as np

from changekit.support.grid import Window

#: The most bytes kept by one process, for all files together.
CAPACITY = 180 * 2**20
#: Small blocks are decoded in groups, as each call has a fixed cost.
_CELL_SIDE = 512
_STRIP_ROWS = 32

Decode = Callable[[Window], np.ndarray]

_bypassed = ContextVar("bypassed", default=False)
#: The bytes that each walk in progress has asked for.
_needs: list[float] = []


@contextmanager
def uncached() -> Iterator[None]:
    """Decode just what this thread asks for: no cell would outlast a walk over many dates."""
    token = _bypassed.set(True)
    try:
        yield
    finally:
        _bypassed.reset(token)


@contextmanager
def keeping(size: float) -> Iterator[None]:
    """Keep no more than this many bytes, for work that comes back to no older cell."""
    _needs.append(size)
    try:
        yield
    finally:
        _needs.remove(size)


def read_cached(
    key: tuple[Hashable, ...],
    block_shape: tuple[int, int],
    shape: tuple[int, int],
    window: Window,
    decode: Decode,
    out: np.ndarray | None = None,
) -> np.ndarray:
    """Put ``decode(window)`` together from whole decoded cells, in a new array or perhaps ``out``.

    ``key`` stands for everything that decides the values, and begins with its image's token.
    ``window`` is not empty and lies inside ``shape``. ``decode`` returns ``(..., rows, columns)``.
    """
    if _bypassed.get():
        return decode(window)
    height, width = cell_shape(block_shape, shape)
    top, left = window.top // height * height, window.left // width * width
    result, waiting = out, []
    # Cells that another thread is decoding are left for last, so that both threads have work.
    for row in range(top, window.bottom, height):
        for column in range(left, window.right, width):
            cell = Window(row, column, row + height, column + width).clip(Window(0, 0, *shape))
            waiting.append((cell, _cells.fetch((key, cell), partial(decode, cell))))
    for cell, future in waiting:
        values, part = future.result(), cell.clip(window)
        if result is None:
            result = np.empty((*values.shape[:-2], *window.shape), values.dtype)
        result[..., *part.within(window)] = values[..., *part.within(cell)]
    if result is None:
        raise ValueError(f"{window} is empty")
    return result


class Walk:
    """Forgets each cell of the images with these tokens once no window will come back to it."""

    def __init__(self, tokens: Container[Hashable], reads: dict[Window, Window]) -> None:
        """``reads`` holds what each window of the walk will read."""
        self._tokens, self._reads = tokens, reads
        self._places = {window: place for place, window in enumerate(reads)}
        self._to_come = np.transpose([*reads.values()])

    def finish(self, window: Window) -> None:
        self._to_come[:, self._places[window]] = 0

        def is_spent(key: Any) -> bool:
            (token, *_), cell = key
            was_read = token in self._tokens and _overlaps(cell, *self._reads[window])
            return was_read and not _overlaps(cell, *self._to_come).any()

        _cells.drop(is_spent)


def _overlaps(cell: Window, top: Any, left: Any, bottom: Any, right: Any) -> Any:
    return (top < cell.bottom) & (bottom > cell.top) & (left < cell.right) & (right > cell.left)


def cell_shape(block_shape: tuple[int, int], shape: tuple[int, int]) -> tuple[int, int]:
    """The rows and columns decoded at once: a whole number of the file's own blocks."""
    height, width = block_shape
    if width >= shape[1]:
        # GDAL serves a file that is one strip line by line, and reports it so; a driver that
        # reports one huge block is read in parts.
        rows = height * max(_STRIP_ROWS // height, 1)
        return min(rows, 4 * _CELL_SIDE), shape[1]
    return height * max(_CELL_SIDE // height, 1), width * max(_CELL_SIDE // width, 1)


class Cache:
    """The values used most recently, up to ``capacity()`` bytes. A pickled copy starts empty.

    A value that is being made is a future, which other threads wait on.
    """

    def __init__(self, capacity: Callable[[], float]) -> None:
        self._capacity, self._lock = capacity, threading.Lock()
        self._futures: dict[Hashable, Future] = {}
        self._sizes: OrderedDict[Hashable, int] = OrderedDict()
        self._bytes = 0

    def __reduce__(self) -> tuple:
        return Cache, (self._capacity,)

    def fetch(self, key: Hashable, make: Callable[[], Any]) -> Future:
        """The value under this key. ``make`` gives one that has ``nbytes``, if there is none."""
        with self._lock:
            if key in self._sizes:
                self._sizes.move_to_end(key)
            if key in self._futures:
                return self._futures[key]
            future = self._futures[key] = Future()
        try:
            value = make()
        except BaseException as error:
            with self._lock:
                del self._futures[key]
            future.set_exception(error)
            raise
        future.set_result(value)
        self._keep(key, value.nbytes)
        return future

    def drop(self, is_unwanted: Callable[[Any], bool]) -> None:
        """Forget the values under such keys."""
        with self._lock:
            for key in list(filter(is_unwanted, self._sizes)):
                del self._futures[key]
                self._bytes -= self._sizes.pop(key)

    def _keep(self, key: Hashable, size: int) -> None:
        with self._lock:
            self._sizes[key] = size
            self._bytes += size
            while self._bytes > self._capacity():
                oldest, freed = self._sizes.popitem(last=False)
                del self._futures[oldest]
                self._bytes -= freed


def _room_for_cells() -> float:
    return min(sum(_needs) or CAPACITY, CAPACITY)


_cells = Cache(_room_for_cells)
