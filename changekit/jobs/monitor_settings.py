"""The keywords of a monitor: those of this run, and those that its state keeps from the first."""

import os
import re
import zlib
from dataclasses import dataclass, fields, replace
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import numpy as np

from changekit.change.event_table import EVENTS
from changekit.errors import InputError
from changekit.feedback import tell
from changekit.imagery.area import Area
from changekit.imagery.periods import read_period
from changekit.io.acquisition import Acquisition
from changekit.io.masks import without_kind
from changekit.io.request import Reading, requests_of
from changekit.io.stacks import split_dates
from changekit.io.vectors.regions import open_area, outline_in_degrees
from changekit.notices.secrets import without_secrets
from changekit.support.lists import as_list
from changekit.support.paths import expand, is_gdal_name
from changekit.timeseries.monitoring.state import State

#: Stands for an input that a state cannot keep: an object, or an address with a secret in it.
_NOT_KEPT = "an object or a signed address"
#: How much of a catalogue's past is learnt from, and how far back late passes are looked for.
_HISTORY, _LATE = timedelta(730), timedelta(14)
#: The alerts rest on these, so they cannot change.
_FIXED = "since", "event", "min_area", "collection"


@dataclass(frozen=True)
class Settings:
    reading: Reading
    #: In ISO form.
    since: str | None = None
    event: str | None = None
    min_area: float | None = None
    zones: Any = None
    zone_field: str | None = None
    catalogue: str | None = None
    collection: str | None = None
    #: The catalogue's, chosen by the first run.
    orbit: str | None = None

    @classmethod
    def of(cls, arguments: dict[str, Any]) -> "Settings":
        """From the arguments of ``monitor``. A slip in them is refused at once."""
        given = cls(**{one.name: arguments[one.name] for one in fields(cls) if one.name != "orbit"})
        reading: Any = {key: value for key, value in given.reading.items() if value is not None}
        requests_of(reading)
        if given.event not in (None, *EVENTS):
            raise InputError("event-unknown", given.event, known=", ".join(EVENTS))
        since = None if given.since is None else str(read_period(given.since, "since").first)
        return replace(given, reading=reading, since=since)

    @property
    def first_day(self) -> date:
        """The first that can raise an alert."""
        return date.fromisoformat(str(self.since))

    def first(self, images: Any) -> tuple["Settings", list[Acquisition]]:
        """The settings of a first run in full, and all its passes."""
        if self.catalogue is None:
            if self.collection is not None:
                raise InputError("monitor-catalogue-needs", "catalogue")
            settings, found = self, self._split(images)
        else:
            if "aoi" not in self.reading:
                raise InputError("monitor-catalogue-needs", "aoi")
            start = (self.first_day if self.since else date.today()) - _HISTORY
            period = _period(images) or (start, date.today())
            chosen = self._search(self.reading["aoi"], period)
            settings = replace(self, collection=chosen.collection, orbit=chosen.orbit)
            found = self._split(chosen.items) if chosen.items else []
        last = max((one.day for one in found if one.day), default=date.today())
        return replace(settings, since=self.since or str(last + timedelta(1))), found

    def after(self, state: State, folder: Path) -> "Settings":
        """The settings of a later run: what it is given, and for the rest what the state keeps."""
        kept, reading = state.settings, dict(self.reading)
        for name in _FIXED:
            if getattr(self, name) not in (None, kept.get(name)):
                raise InputError("monitor-setting-fixed", folder, name=name.replace("_", "-"))
        if self.catalogue is not None and "catalogue" not in kept:
            raise InputError("monitor-setting-fixed", folder, name="catalogue")
        if "aoi" in reading:
            area = open_area(reading.pop("aoi"), state.source.grid, "the monitor")
            if _checksum(area) != kept.get("aoi_checksum"):
                raise InputError("monitor-setting-fixed", folder, name="aoi")

        def remembered(name: str, values: list[Any], *, replaced: bool) -> list[Any]:
            gone = [value for value in values if not _is_there(value)]
            if gone and not replaced:
                raise InputError("monitor-input-gone", folder, name=name, what=gone[0])
            return [value for value in values if value not in gone]

        given = as_list(reading.get("mask"))
        names = [_keepable(mask) for mask in given]
        masks = remembered("mask", kept["reading"].get("mask", []), replaced=bool(given))
        reading["mask"] = [mask for mask in masks if mask not in names] + given
        chosen = {name: kept.get(name) for name in (*_FIXED, "orbit")}
        for name in ("zones", "catalogue"):
            if getattr(self, name) is None and name in kept:
                (chosen[name],) = remembered(name, [kept[name]], replaced=False)
        if self.zones is None:
            chosen["zone_field"] = self.zone_field or kept.get("zone_field")
        return replace(self, reading=kept["reading"] | reading, **chosen)

    def passes(self, images: Any, state: State) -> list[Acquisition]:
        """Those that a later run is offered."""
        if self.catalogue is None:
            sources = [source for source in as_list(images) if not _is_empty(source)]
            return self._split(sources[0] if len(sources) == 1 else sources) if sources else []
        start = max(state.passes[-1].day - _LATE, state.passes[0].day)
        end = (_period(images) or (start, date.today()))[1]
        items = self._search(state.settings["outline"], (start, max(start, end))).items
        return self._split(items) if items else []

    def kept(self, earlier: dict[str, Any]) -> dict[str, Any]:
        """What the state keeps, as JSON. Of the reading, that is only the first run's."""
        request = requests_of(self.reading)[0]
        reading = {name: getattr(request, name) for name in self.reading.keys() - {"aoi", "mask"}}
        if "nodata" in reading:  # as JSON has no NaN
            reading["nodata"] = str(self.reading["nodata"])
        reading["mask"] = [_keepable(mask) for mask in as_list(self.reading.get("mask"))]
        own = {name: value for name, value in vars(self).items() if value is not None}
        own |= {name: _keepable(own[name]) for name in {"zones", "min_area"} & own.keys()}
        if self.catalogue is not None and without_secrets(self.catalogue) != self.catalogue:
            own["catalogue"] = _NOT_KEPT
        others = {name: value for name, value in earlier.items() if name != "zone_field"}
        return others | own | {"reading": earlier.get("reading", reading)}

    def area_facts(self, area: Area | None) -> dict[str, Any]:
        """What the state keeps of an area of interest, whose file is then needed no more."""
        facts: dict[str, Any] = {"aoi_checksum": _checksum(area)} if area else {}
        if self.catalogue is not None:
            facts["outline"] = outline_in_degrees(self.reading["aoi"]).__geo_interface__
        return facts

    def _split(self, images: Any) -> list[Acquisition]:
        return split_dates(images, requests_of(self.reading)[0], whole=False)

    def _search(self, aoi: Any, period: tuple[date, date]) -> Any:
        from changekit.jobs.catalogue import Query

        choices: Any = {"event": self.event, "collection": self.collection, "orbit": self.orbit}
        bands = [word.rpartition("=")[2] for word in requests_of(self.reading)[0].bands or ()]
        return Query(str(self.catalogue), aoi, bands=bands, **choices).stack(period)


def _is_empty(source: Any) -> bool:
    """Whether it is a folder or a pattern into which no image has come."""
    if not isinstance(source, str | os.PathLike):
        return False
    try:
        paths = expand(os.fspath(source))
    except InputError as error:
        tell(error.notice)
        return True
    folders = [Path(path) for path in paths if os.path.isdir(path)]  # noqa: PTH112 (no raise)
    return len(folders) == len(paths) and not any(any(one.glob("[!.]*")) for one in folders)


def _period(images: Any) -> tuple[date, date] | None:
    """The period that stands in place of images, with a catalogue."""
    if images is None:
        return None
    words = as_list(images)
    first, last = read_period(words[0] if len(words) == 1 else words, "images")
    return first, min(last, date.today())


def _keepable(value: Any) -> Any:
    """A number, or a name that means the same from another folder and holds no secret."""
    if isinstance(value, int | float | np.number):
        return np.asarray(value).item()
    if not isinstance(value, str | os.PathLike):
        return _NOT_KEPT
    text = os.fspath(value)
    if is_gdal_name(text):
        return text if without_secrets(text) == text else _NOT_KEPT
    return text if text.lower() == "none" else str(Path(text).absolute())


def _is_there(kept: str) -> bool:
    """Whether a kept input can be read again. A mask may end in its kind, as in clouds.tif:scl."""
    is_file = os.path.lexists(kept) or os.path.lexists(without_kind(kept))
    is_local = Path(kept).is_absolute() and not is_gdal_name(kept) and not re.search("[*?,]", kept)
    return kept != _NOT_KEPT and (is_file or not is_local)


def _checksum(area: Area) -> int:
    """Of the pixels that an area holds."""
    total = zlib.crc32(np.array(area.window, "<i8").tobytes())
    for window in area.window.tiles(512, 8192):
        total = zlib.crc32(np.packbits(area.region.burn(window)).tobytes(), total)
    return total
