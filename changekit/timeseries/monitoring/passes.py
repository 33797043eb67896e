"""Tell new passes from those that a monitor has, and read them as its history was read."""

import os
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from changekit.errors import InputError
from changekit.feedback import listed, warn
from changekit.imagery.area import Area
from changekit.imagery.cube import Cube
from changekit.io.acquisition import Acquisition
from changekit.io.opening import pass_on
from changekit.io.request import Reading
from changekit.support.grid import Window
from changekit.support.paths import display_name
from changekit.timeseries.monitoring.state import Pass, Source


def unseen(
    offered: Sequence[Acquisition], taken: Sequence[Pass], *, skip_late: bool
) -> list[Acquisition]:
    """The passes that are new, and the new parts of those of the latest day."""
    latest, known = taken[-1].day, {(one.day, one.orbit): one.parts for one in taken}
    days, new, late = {one.day for one in taken}, [], []
    unnamed = {one.day for one in taken if one.orbit is None}
    for one in offered:
        assert one.day
        had = known.get((one.day, one.orbit))
        if had is None and one.day in (unnamed if one.orbit else days):
            continue  # the same pass, whose orbit only one of its copies tells
        parts = tuple(part for part in one.parts if _checksum(part) not in (had or ()))
        if parts and one.day >= latest:
            new.append(replace(one, parts=parts))
        elif had is None and not skip_late:
            late.append(one)
        elif parts:
            warn("monitor-late-part", _name(parts[0]), day=one.day, latest=latest)
    if late:  # all are named, so that one tidying of the folder is enough
        names = listed(_name(part) for one in late for part in one.parts)
        raise InputError("monitor-late-pass", names, day=late[0].day, latest=latest)
    return new


def with_taken(taken: Sequence[Pass], more: Sequence[Acquisition]) -> list[Pass]:
    parts = {(one.day, one.orbit): one.parts for one in taken}
    for one in more:
        assert one.day
        had = parts.get((one.day, one.orbit), ())
        parts[one.day, one.orbit] = tuple(sorted({*had, *map(_checksum, one.parts)}))
    return [Pass(day, orbit, own) for (day, orbit), own in parts.items()]


def open_later(passes: Sequence[Acquisition], source: Source, reading: Reading) -> Cube:
    """Each pass is opened alone, so that it is read alike whichever others come with it."""
    cubes = (pass_on(one, reading, source.grid, source.studied) for one in passes)
    area = Area(_Everywhere(), source.grid, source.window)
    return Cube(tuple(map(source.learnt_from.match, cubes)), source.studied, area=area)


class _Everywhere:
    """As a region. The state itself knows which pixels of its window are watched."""

    def burn(self, window: Window) -> Any:
        return np.True_


def _name(part: Any) -> str:
    """What tells a part from the others of its pass. An array has no such name."""
    if isinstance(part, list | tuple):
        return _name(part[0])
    if isinstance(part, str | os.PathLike):
        return Path(display_name(part)).name
    return "An image" if hasattr(part, "dims") else str(part.name)


def _checksum(part: Any) -> int:
    return zlib.crc32(_name(part).encode(errors="replace"))
