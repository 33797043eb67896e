"""What a source holds, before any pixel is read."""

import datetime
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from changekit.feedback import listed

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
        name = listed(dict.fromkeys(one.name for one in group), 1)
        parts = tuple(part for one in group for part in one.parts)
        passes.append(replace(group[0], name=name, parts=parts))
    return passes
