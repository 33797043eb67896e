"""One run of a monitor: from the new passes to the next state, the alerts and their report."""

import datetime
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from changekit.errors import InputError, OutputError
from changekit.feedback import collect_warnings, holding, said_once, tell, warn
from changekit.imagery.cube import FEWEST_DATES
from changekit.imagery.periods import PeriodLike
from changekit.io.acquisition import Acquisition
from changekit.io.opening import cube_of
from changekit.io.request import Reading
from changekit.jobs.delivery import unit_of
from changekit.jobs.monitor_settings import Settings
from changekit.maps.zone_layer import optional_zones
from changekit.notices import Notice
from changekit.support.files import PathLike, atomic_output
from changekit.timeseries.monitoring import passes, watching
from changekit.timeseries.monitoring.alerts import Alerts
from changekit.timeseries.monitoring.bulletin import Bulletin, bulletin, news
from changekit.timeseries.monitoring.folder import Folder, locked
from changekit.timeseries.monitoring.outputs import patch_table, write_polygons, write_raster
from changekit.timeseries.monitoring.state import State

OUTPUTS = "alerts.tif", "alerts.gpkg", "alerts.html"
#: What so many passes say of their pixels is in memory together.
_PASSES_AT_ONCE = 12
#: A history of fewer days has not shown all the seasons.
_YEAR = 330


def monitor(
    images: Any = None,
    *,
    state: PathLike,
    since: PeriodLike | None = None,
    event: str | None = None,
    min_area: float | None = None,
    zones: Any = None,
    zone_field: str | None = None,
    catalogue: str | None = None,
    collection: str | None = None,
    chunk_size: int | None = None,
    **reading: Unpack[Reading],
) -> Bulletin:
    """Bring a monitor's alerts up to date with new passes, as ``changekit monitor`` does.

    The first run keeps its keywords in ``state``, so later runs need only the new images.

    Args:
        images: Anything that ``series`` takes. Passes that the monitor has are skipped. With a
            catalogue, nothing, or the period to search.
        state: The monitor's folder. It gets ``alerts.tif``, ``alerts.gpkg`` and ``alerts.html``.
        since: The first day, month or year to raise alerts in. Earlier images show what is normal.
            By default, all that the first run is given do.
        event: Raise alerts of only this kind of change.
        min_area: The smallest patch to report, in hectares.
        zones: Polygons, each of which also gets figures of its own.
        zone_field: The field that names each zone.
        catalogue: The short name or address of a STAC API, which has the passes of ``aoi``.
        collection: The catalogue's collection. By default it follows from the event.
        chunk_size: The side of the blocks. It never changes the result.
        **reading: How to read the images, and which area of them to watch.
    """
    given = Settings.of(locals())
    if images is None and catalogue is None and not Folder(Path(state)).states:
        raise InputError("monitor-needs-images", state)
    with locked(Path(state)) as folder, collect_warnings() as warnings:
        stored = folder.states
        if stored:
            now = State.load(stored[-1])
            settings = given.after(now, folder.path)
            # With more than one state, the last run was stopped before it had told its news.
            told = State.load(stored[0]).alerts if stored[1:] else replace(now.alerts)
            offered = settings.passes(images, now)
        else:
            now, settings, offered = _start(given, images, folder, chunk_size)
            told = Alerts()
        zoned = optional_zones(settings.zones, now.grid, settings.zone_field)
        new = passes.unseen(offered, now.passes, skip_late=settings.catalogue is not None)
        _watch(now, new, settings, folder, chunk_size)
        tables = news(told, now.alerts)
        found = bulletin(now, tables, [one.day for one in new if one.day], zoned)
        is_new = bool(new) or not stored or settings.kept(now.settings) != now.settings
        if is_new or stored[1:] or not all((folder.path / name).exists() for name in OUTPUTS):
            now.settings = settings.kept(now.settings)
            _publish(now, folder, found, tables, warnings, commit=is_new)
        folder.remove_older_states()
    return found


def _start(
    given: Settings, images: Any, folder: Folder, chunk_size: int | None
) -> tuple[State, Settings, list[Acquisition]]:
    """The state after the history, the settings in full, and the passes that come after it."""
    for name in OUTPUTS:
        if (folder.path / name).exists():
            raise OutputError("state-foreign-files", folder.path / name)
    settings, offered = given.first(images)
    history = [one for one in offered if one.day and one.day < settings.first_day]
    days = sorted({one.day for one in history if one.day})
    if len(days) < FEWEST_DATES:
        since = settings.first_day
        raise InputError("monitor-short-history", count=len(days), since=since, least=FEWEST_DATES)
    cube = cube_of("The history", history, settings.reading)
    grid = cube.clipped.grid
    with holding():  # only so that a slip in these shows before the long work
        unit_of(grid, vars(settings))
        optional_zones(settings.zones, grid, settings.zone_field)
    kept = settings.kept({}) | settings.area_facts(cube.area)
    now = watching.learn(cube, kept, folder.draft(), chunk_size)
    now.passes = passes.with_taken([], history)
    tell("monitor-learnt", count=len(days), first=days[0], last=days[-1])
    if days[-1] - days[0] < datetime.timedelta(_YEAR) and now.normal.signal.optical:
        warn("monitor-under-a-year")
    return now, settings, offered[len(history) :]


def _watch(
    now: State, new: list[Acquisition], settings: Settings, folder: Folder, chunk_size: int | None
) -> None:
    """Take the passes in, a few at a time. The pixels of each step are a draft."""
    unit = unit_of(now.grid, vars(settings))
    with said_once():
        for start in range(0, len(new), _PASSES_AT_ONCE):
            some, earlier = new[start : start + _PASSES_AT_ONCE], now.pixels.path
            cube = passes.open_later(some, now.source, settings.reading)
            watching.watch(now, cube, folder.draft(), chunk_size, unit.least if unit else 0.0)
            now.passes = passes.with_taken(now.passes, some)
            folder.remove_draft(earlier)


def _publish(
    now: State,
    folder: Folder,
    found: Bulletin,
    tables: dict,
    warnings: list[Notice],
    *,
    commit: bool,
) -> None:
    """The outputs are written before the state is committed, and take their names just after."""
    from changekit.reports.alerts import write_alerts_report

    with ExitStack() as stack:
        raster, polygons, page = (
            stack.enter_context(atomic_output(folder.path / name, overwrite=True))
            for name in OUTPUTS
        )
        write_raster(now, raster)
        patches = patch_table(now)
        write_polygons(now, patches, polygons)
        said = list(dict.fromkeys(warning.text(flags=True) for warning in warnings))
        write_alerts_report(page, now, found, tables, patches, said)
        if commit:
            if now.pixels.path in folder.states:  # only the settings are new
                now.pixels = now.pixels.copied(folder.draft())
            now.save()
            folder.commit(now.pixels.path)
