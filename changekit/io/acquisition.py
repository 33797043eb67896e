"""What a source holds, before any pixel is read."""

import datetime
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from changekit.errors import InputError
from changekit.imagery.dates import time_in

MAX_DATES = 5_000
#: The files or times that may make them up.
MAX_PARTS_OF_DATES = 20 * MAX_DATES
_ORBIT_KEYS = "sat:relative_orbit", "relative_orbit", "sat:orbit_state", "orbit_state", "orbit"
_ORBIT_IN_NAME = re.compile(r"(?<![a-z])(asc|desc?|dsc)(?:ending)?(?![a-z])", re.I)
#: No satellite takes longer to cross a scene.
_LATE, _EARLY = datetime.time(23, 45), datetime.time(0, 15)


@dataclass(frozen=True, eq=False)
class Acquisition:
    """One pass of a satellite: the tiles, slices or bursts that one orbit gave on one day."""

    name: str
    #: Each is a `Granule`, or whatever `read_bands` takes: a path, an array or a list of bands.
    parts: tuple[Any, ...]
    day: datetime.date | None = None
    orbit: str | None = None
    #: The time of day, in UTC.
    time: datetime.time | None = None


def into_passes(found: Iterable[Acquisition]) -> list[Acquisition]:
    """Join those of one day and orbit, in order of date. Those of no known day stay apart.

    The parts of a pass that crosses midnight UTC get the day on which it began.
    """
    found = list(found)
    late = {(one.day, one.orbit) for one in found if one.time and one.time >= _LATE}
    groups = defaultdict(list)
    for one in found:
        if one.day and one.time and one.time <= _EARLY:
            before = one.day - datetime.timedelta(1)
            one = replace(one, day=before) if (before, one.orbit) in late else one
        key = (one.day, one.orbit or "") if one.day else (datetime.date.min, one.name)
        groups[key].append(one)
    passes = []
    for _, group in sorted(groups.items()):
        name = first_and_more(list(dict.fromkeys(one.name for one in group)))
        parts = tuple(part for one in group for part in one.parts)
        passes.append(replace(group[0], name=name, parts=parts))
    return passes


def first_and_more(names: Sequence[str]) -> str:
    """What several files or products are called together."""
    return names[0] + (f" and {len(names) - 1:,} more" if names[1:] else "")


def acquired_on(day: datetime.date, orbit: str | None, part: Any, when: str = "") -> Acquisition:
    """``when`` is text that may hold the time of day."""
    return Acquisition(f"the image of {day}", (part,), day, orbit, time=time_in(when))


def check_date_count(count: int, most: int = MAX_DATES) -> None:
    if count > most:
        raise InputError("too-many-dates", count=count, limit=MAX_DATES)


def orbit_in(facts: Any, name: str = "") -> str | None:
    """What an image's tags or coordinates, or else its name, say of its viewing geometry."""
    known = {str(key).lower(): key for key in facts}
    for key in (*_ORBIT_KEYS, "orbitproperties_pass"):
        if key in known:
            value = facts[known[key]]
            text = str(getattr(value, "values", value)).lower()
            return None if text in ("", "nan", "none") else text
    found = _ORBIT_IN_NAME.search(name)
    return found and ("ascending" if found[1].lower() == "asc" else "descending")
