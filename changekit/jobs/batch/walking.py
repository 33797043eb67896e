"""Do a job for each pair: go on past failures, and say each thing once."""

from collections.abc import Callable, Collection, Iterable
from contextvars import copy_context
from typing import Any, NamedTuple

from changekit import feedback
from changekit.engine.workers import in_threads, single_threaded_libraries, worker_count
from changekit.errors import ChangekitError, InputError
from changekit.notices import Notice, notice


class Outcomes(NamedTuple):
    """What came of a job, by the pairs' names."""

    results: dict[str, Any]
    failed: dict[str, str]
    #: Each kind of failure once, with the pairs that it stopped.
    causes: tuple[Notice, ...]

    def require_results(self) -> "Outcomes":
        if not self.results:
            raise InputError(self.causes[0])
        return self


def each_pair(
    job: Callable[[str], Any], pairs: Collection[str], title: str, *, unsaid: Collection[str] = ()
) -> Outcomes:
    """Call ``job`` with each name. Then give each note and warning once, but for the ``unsaid``."""

    def attempt(name: str) -> tuple[Any, Notice | None, feedback.Held]:
        feedback.progress_display.set(None)
        with feedback.holding() as held:
            try:
                return job(name), None, held
            except ChangekitError as error:
                return None, error.notice, held
            except Exception as error:  # whatever one file does to a library, the rest go on
                return None, notice("pair-crashed", repr(error)), held

    results, failures, notes, doubts = {}, {}, [], []
    # A few pairs may be large, and then each makes better use of the cores.
    spread = in_threads if len(pairs) >= 2 * worker_count() else map
    with single_threaded_libraries(), feedback.progress(title, len(pairs)) as advance:
        attempts = spread(lambda name: copy_context().run(attempt, name), pairs)
        for name, (result, failure, held) in zip(pairs, attempts, strict=True):
            if failure:
                failures[name] = failure
            else:
                results[name] = result
                notes += [(name, said) for said in held.notes if said.code not in unsaid]
                doubts += [(name, said) for said in held.warnings if said.code not in unsaid]
            advance(1)
    for say, heard in (feedback.tell, notes), (feedback.warn, doubts):
        for said in _merged(heard, len(pairs)):
            say(said)
    failed = {name: " ".join(str(cause).split()) for name, cause in failures.items()}
    return Outcomes(results, failed, tuple(_merged(failures.items(), len(pairs))))


def _merged(heard: Iterable[tuple[str, Notice]], total: int) -> Iterable[Notice]:
    """The first notice of each kind, with the names of all the pairs that had one."""
    kinds: dict[tuple, dict[str, Notice]] = {}
    for name, said in heard:
        kinds.setdefault(_kind(said), {}).setdefault(name, said)
    for by_name in kinds.values():
        first, *others = by_name
        code = "for-every-pair" if len(by_name) == total else "for-pairs"
        values = {"said": by_name[first], "others": feedback.listed(others)}
        yield notice(code if others else "for-one-pair", first, **values)


def _kind(said: Notice) -> tuple:
    """Its code, and those of the notices within it."""
    inner = [value for value in (said.subject, *said.values.values()) if isinstance(value, Notice)]
    return said.code, *map(_kind, inner)
