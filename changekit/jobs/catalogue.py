"""From a place and dates to the Items of a catalogue that a map is made of."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import shapely

from changekit.change.event_table import EVENTS
from changekit.errors import InputError
from changekit.feedback import listed, tell, warn
from changekit.imagery.band_roles import OPTICAL, POLARISATIONS
from changekit.imagery.bands import parse_bands
from changekit.imagery.periods import Period, PeriodLike, read_period
from changekit.io.stac import passes as choice
from changekit.io.stac.api import Catalogue, footprint, likely_collections, nothing_found
from changekit.io.stac.documents import Item, is_document, items_at, write_items
from changekit.io.stac.items import bytes_to_fetch, is_radar, orbit_of
from changekit.io.stac.passes import Pass, Survey, passes_of, share_seen
from changekit.io.vectors.regions import outline_in_degrees
from changekit.jobs.sources import is_period
from changekit.notices.secrets import without_secrets
from changekit.support.files import PathLike
from changekit.support.lists import as_list

#: Events that pass within days, so that a composite would hide them.
_BRIEF_EVENTS = {"flood"}
#: With less of the area seen, the user is warned.
_ENOUGH = 0.95


@dataclass(frozen=True)
class Selection:
    """The Items that were chosen for one date, or for a stack.

    Attributes:
        name: ``"before"``, ``"after"`` or ``"images"``.
        collection: The id of their collection.
        orbit: The one radar orbit that they are from, if any.
        items: The STAC Items as dictionaries, in order of time. They can be given as a date.
        seen: The share of the area that they show, from 0 to 1.
    """

    name: str
    collection: str
    orbit: str | None
    items: list[Item] = field(repr=False)
    seen: float
    _area: shapely.Geometry = field(repr=False)
    _bands: Sequence[str] = field(default=(), repr=False)

    @property
    def sizes(self) -> list[int]:
        """For each Item, about how many bytes of it hold the area."""
        return [bytes_to_fetch(i, footprint(i, self._area).bounds, self._bands) for i in self.items]

    def beside(self, output: PathLike) -> Path:
        """Where the Items of the map ``output`` are saved."""
        return Path(output).with_suffix(f".{self.name}.json")

    def save(self, path: PathLike, *, overwrite: bool) -> None:
        """Write the Items as `search` does, but with no signature in any address."""
        write_items(path, self.items, overwrite=overwrite)
        hrefs = [asset["href"] for item in self.items for asset in item["assets"].values()]
        if any(without_secrets(href) != href for href in hrefs):
            tell("items-saved-unsigned", Path(path).name)


def select(settings: Mapping[str, Any]) -> list[Selection]:
    """The Items for each source that is a period, from the keywords of `detect` or `series`."""
    if "catalogue" not in settings:
        raise InputError(
            "option-needs-catalogue", "collection" if "collection" in settings else "dry_run"
        )
    if "aoi" not in settings:
        raise InputError("catalogue-needs-aoi")
    names = [name for name in ("before", "after", "images") if is_period(settings.get(name))]
    if not names:
        raise InputError("catalogue-needs-period")
    bands = [word.rpartition("=")[2].strip() for word in parse_bands(settings.get("bands")) or ()]
    # Where one date is a file of Items, the other must match it.
    others = [settings.get(name) for name in ("before", "after") if name not in names]
    files = [os.fspath(other) for other in others if isinstance(other, str | os.PathLike)]
    given = [item for file in files if is_document(file) for item in items_at(file)]
    orbit = None
    if given and is_radar(given[0]):
        orbit, bands = orbit_of(given[0]), bands or list(POLARISATIONS)
    elif given:
        bands = bands or list(OPTICAL)
    event, collection = settings.get("event"), settings.get("collection")
    query = Query(settings["catalogue"], settings["aoi"], event, collection, orbit, bands)
    if names != ["images"]:
        return query.dates({name: _days(settings[name]) for name in names})
    period = as_list(settings["images"])  # the command gives a list of one
    return [query.stack(period if len(period) > 1 else period[0], required=True)]


def saved_dates(before: Any, after: Any, output: Path, options: Mapping[str, Any]) -> list[Any]:
    """The two dates of a labelling session. Its Items are saved at once, and never changed."""
    dates = {"before": before, "after": after}
    for chosen in select({**options, **dates}):
        path = chosen.beside(output)
        if not path.exists():
            chosen.save(path, overwrite=False)
        elif {item.get("id") for item in items_at(str(path))} != {i["id"] for i in chosen.items}:
            raise InputError("items-differ", path)
        dates[chosen.name] = _SavedItems(chosen.items, path)
    return list(dates.values())


class _SavedItems(list):
    """Items, with any signatures that their file lacks. A command names them by that file."""

    def __init__(self, items: list[Item], path: Path) -> None:
        super().__init__(items)
        self.path = path

    def __str__(self) -> str:
        return str(self.path)


@dataclass(frozen=True)
class Query:
    """What is wanted of a catalogue. A collection and an orbit are chosen unless they are given."""

    catalogue: str
    aoi: Any
    event: str | None = None
    collection: str | None = None
    orbit: str | None = None
    bands: Sequence[str] = ()

    def dates(self, days: dict[str, Period]) -> list[Selection]:
        """The Items of ``days["before"]`` and ``days["after"]``, or of the one that is given."""
        if len(days) == 2 and days["before"].last >= days["after"].first:
            raise InputError("periods-out-of-order", before=days["before"], after=days["after"])
        collection, found = self._search(list(days.values()))
        brief, orbit = self.event in _BRIEF_EVENTS and "after" in days, self.orbit
        if not all(found):
            raise nothing_found(collection, list(days.values())[found.index([])], self._survey.area)
        if is_radar(found[0][0].parts[0]):
            chosen = choice.on_one_orbit(list(map(self._on_orbit, found)), brief=brief)
            if not all(chosen):
                each = [listed(dict.fromkeys(one.orbit for one in passes)) for passes in found]
                orbits = "; ".join(filter(None, [orbit, *each]))
                raise InputError("no-common-orbit", collection, orbits=orbits)
            orbit = chosen[0][0].orbit
            chosen = [
                choice.nearest_radar(passes, latest=name == "before")
                for name, passes in zip(days, chosen, strict=True)
            ]
        else:
            chosen = [
                choice.clear_optical(passes, self._survey, just_one=brief and name == "after")
                for name, passes in zip(days, found, strict=True)
            ]
        selections = []
        for name, passes, offered in zip(days, chosen, found, strict=True):
            selections.append(self._selection(name, collection, orbit, passes))
            _tell_of(selections[-1], days[name], passes, len(offered))
        return selections

    def stack(self, period: PeriodLike, *, required: bool = False) -> Selection:
        """Every pass of a period, and for radar those of one orbit, if one covers the area.

        There may be no pass, unless ``required``.
        """
        days = _days(period)
        collection, (found,) = self._search([days])
        passes, orbit = self._on_orbit(found), self.orbit
        if orbit is None and passes and is_radar(passes[0].parts[0]):
            (on_one,) = choice.on_one_orbit([passes], brief=False)
            if share_seen(on_one) >= _ENOUGH * share_seen(passes):
                passes, orbit = on_one, on_one[0].orbit
        if required and not passes:
            raise nothing_found(collection, days, self._survey.area)
        selection = self._selection("images", collection, orbit, passes)
        if passes and (required or not self.collection):  # a monitor's update is not announced
            _tell_of(selection, days, passes, len(found))
        return selection

    @cached_property
    def _survey(self) -> Survey:
        return Survey(outline_in_degrees(self.aoi))

    def _search(self, periods: list[Period]) -> tuple[str, list[list[Pass]]]:
        """The first collection that suits and has passes in all periods, or else the first."""
        survey, catalogue, tried = self._survey, Catalogue(self.catalogue), []
        for candidate in [self.collection] if self.collection else self._candidates(catalogue):
            found = [catalogue.items(candidate, survey.area, period) for period in periods]
            tried.append((candidate, [passes_of(items, survey) for items in found]))
            if all(found):
                return tried[-1]
        return tried[0]

    def _candidates(self, catalogue: Catalogue) -> list[str]:
        """Radar or optical comes first as the user's bands say, or else as the event's do."""
        wanted = [band.lower() for band in self.bands]
        wanted = wanted or [indicator.roles[0] for indicator in EVENTS.get(self.event or "", ())]
        radar = [band in POLARISATIONS for band in wanted] or [False, True]
        known = catalogue.collections()
        likely = likely_collections(known, radar_first=radar[0], radar=any(radar))
        if not likely:
            raise InputError("collection-needed", catalogue.name, known=listed(known or ()))
        return likely

    def _on_orbit(self, passes: list[Pass]) -> list[Pass]:
        return [one for one in passes if self.orbit in (None, one.orbit)]

    def _selection(self, name: str, source: str, orbit: str | None, taken: list[Pass]) -> Selection:
        items, area = [item for one in taken for item in one.parts], self._survey.area
        return Selection(name, source, orbit, items, share_seen(taken), area, self.bands)


def _days(period: PeriodLike) -> Period:
    try:
        return read_period(period, "dates")
    except InputError:  # whose words are about a flag
        raise InputError("date-not-a-period", str(period)) from None


def _tell_of(selection: Selection, period: Period, passes: list[Pass], offered: int) -> None:
    if not selection.seen:
        raise InputError("period-overcast", period, collection=selection.collection)
    source = ", ".join(filter(None, [selection.collection, selection.orbit]))
    days = listed((one.day for one in passes), 6)
    counts = {"taken": len(passes), "offered": offered}
    tell("passes-chosen", period, source=source, days=days, seen=selection.seen, **counts)
    if selection.seen < _ENOUGH:
        warn("period-partly-seen", period, seen=selection.seen)
