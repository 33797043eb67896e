"""A block job on its way into files. All that can be is measured while its blocks are in hand."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from changekit.change.mapping import Map
from changekit.engine.workers import walk
from changekit.io.geotiff import GeoTIFF, Header
from changekit.io.tiles import Tiles, compress
from changekit.maps.patches import Survey, largest_patches, measure, survey
from changekit.maps.sieve import Coding, Sieve, Unit
from changekit.maps.spool import Spool, pack, unpack
from changekit.support.grid import Grid, Window
from changekit.support.grid.area import AreaTally

if TYPE_CHECKING:
    from changekit.reports.sketch import Sketch


class _Finished(NamedTuple):
    """A block of the final map: its tiles, its part of the tally, and what a report wants of it."""

    tiles: Tiles
    totals: np.ndarray
    cells: Any
    patches: Survey | None


def write_map(
    found: Map, files: Sequence[GeoTIFF], unit: Unit | None, sketch: "Sketch | None", output: Path
) -> AreaTally:
    """Fill a file for each of the map's rasters, less any patches under the mapping unit."""
    grid, coding = found.job.grid, found.coding
    tally, surveys = AreaTally(grid, coding.size), dict[Window, Survey]()
    # The sieve's patches are the report's too, unless it joins grades or measures in pixels.
    is_shared = bool(unit and unit.grid and type(coding) is Coding)
    reduce = sketch.of_map if sketch else None
    finish = partial(_finish, coding, grid, reduce, bool(sketch) and not is_shared)

    def store(window: Window, block: _Finished) -> None:
        files[0].write(block.tiles)
        tally.totals += block.totals
        if sketch:
            sketch.add_map(window, block.cells)
        if block.patches:
            surveys[window] = block.patches

    if unit is None:
        _map_blocks(found, files, sketch, finish, store)
    else:
        # The map waits in a file until the sizes of all its patches are known.
        with Spool(output) as spool:

            def hold(window: Window, surveyed: tuple[Survey, bytes]) -> None:
                surveys[window] = surveyed[0]
                spool.add(surveyed[1])

            def sieve_and_finish(packed: bytes) -> tuple[Window, _Finished]:
                window, layers, small = unpack(packed)
                return window, finish(window, sieve(window, layers, small))

            _map_blocks(found, files, sketch, partial(_survey, unit, coding), hold)
            sieve = Sieve(unit, coding, surveys)
            for window, block in walk(sieve_and_finish, spool, "Sieving"):
                store(window, block)
    if sketch:
        sketch.tally = tally
        least = unit.least if unit and is_shared else 0
        sketch.patches = largest_patches(list(surveys.values()), least)
    return tally


def _map_blocks(
    found: Map,
    files: Sequence[GeoTIFF],
    sketch: "Sketch | None",
    work: Callable[[Window, np.ndarray], Any],
    keep: Callable[[Window, Any], None],
) -> None:
    """Write the rasters beside the map. Its own layers go to ``work``, whose result is kept."""

    def store(window: Window, encoded: tuple[Any, list[Tiles], Sequence[Any]]) -> None:
        result, beside, glances = encoded
        keep(window, result)
        for file, tiles in zip(files[1:], beside, strict=True):
            file.write(tiles)
        for part, means in glances:
            assert sketch
            sketch.add_dates(part, means)

    rasters = [(found.positions(name), header) for name, header in found.rasters.items()]
    glance = sketch.glance if sketch else None
    found.job.stream(partial(_encode, rasters, work), store, "Mapping", glance)


def _encode(
    rasters: Sequence[tuple[list[int], Header]],
    work: Callable[[Window, np.ndarray], Any],
    window: Window,
    block: np.ndarray,
    *glances: Any,
) -> tuple[Any, list[Tiles], Sequence[Any]]:
    own, *beside = (np.asarray(block[positions], header.dtype) for positions, header in rasters)
    return work(window, own), [compress(window, layers) for layers in beside], glances


def _survey(unit: Unit, coding: Coding, window: Window, layers: np.ndarray) -> tuple[Survey, bytes]:
    found, small = unit.survey(coding, window, layers)
    return found, pack((window, layers, small))


def _finish(
    coding: Coding,
    grid: Grid,
    reduce: Callable[[np.ndarray], Any] | None,
    with_patches: bool,
    window: Window,
    layers: np.ndarray,
) -> _Finished:
    return _Finished(
        compress(window, layers),
        AreaTally(grid, coding.size).measure(window, coding.codes(layers)),
        reduce(layers[0]) if reduce else None,
        survey(*measure(grid, window, layers[0])) if with_patches else None,
    )
