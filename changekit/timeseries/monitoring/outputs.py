"""The alerts of a state as a raster and as polygons."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely

from changekit.engine.workers import walk
from changekit.io.geotiff import Header, open_outputs
from changekit.io.tiles import Tiles, compress
from changekit.io.vectors.vector_output import write_features
from changekit.labels.patches import Patches
from changekit.maps.outlines import on_ground, trace
from changekit.support.grid import Window
from changekit.support.grid.align import is_located
from changekit.support.grid.area import SQUARE_METRES_PER_HECTARE, has_areas
from changekit.support.runs import Runs
from changekit.timeseries.dating import NODATA, date_codes
from changekit.timeseries.monitoring.bulletin import blocks
from changekit.timeseries.monitoring.state import NEVER, OUTSIDE, State
from changekit.version import __version__

BANDS = "first_seen", "confirmed_on", "last_clear"
#: What is gathered over a patch: the column of the table of alerts, and how.
_SUMS: dict[str, tuple[str, np.ufunc]] = {
    "first_seen": ("first_seen", np.minimum),
    "last_seen": ("first_seen", np.maximum),
    "confirmed_on": ("confirmed_on", np.minimum),
    "last_confirmed": ("confirmed_on", np.maximum),
    "withdrawn_on": ("withdrawn_on", np.maximum),
    "area": ("area", np.add),
}


def write_raster(state: State, path: Path) -> None:
    """Each pixel's first confirmed alert, or else its provisional one."""
    last = (state.passes[-1].day - state.normal.epoch).days
    codes = np.full(OUTSIDE + 1, NODATA, np.int32)
    codes[1 : last + 1] = date_codes(state.normal.days(np.arange(1, last + 1)))
    # Both are in order of turn, and then of row.
    tables = state.alerts.provisional, state.alerts.confirmed
    rows = [table["row"][table["turn"] == 0] for table in tables]

    def encode(window: Window) -> Tiles:
        last_clear = state.pixels.read("last_clear", window)
        block = np.empty((len(BANDS), *window.shape), np.int32)
        codes.take(last_clear, out=block[2], mode="clip")
        block[:2] = np.minimum(block[2], 0)
        for table, first_rows in zip(tables, rows, strict=True):
            own = table[slice(*np.searchsorted(first_rows, np.array(window[::2], np.int32)))]
            own = own.compress((window.left <= own["column"]) & (own["column"] < window.right))
            place = own["row"] - window.top, own["column"] - window.left
            block[0, *place] = codes[own["first_seen"]]
            block[1, *place] = np.where(own["confirmed_on"] == NEVER, 0, codes[own["confirmed_on"]])
        return compress(window, block)

    tags = {"software": f"changekit {__version__}", "CHANGEKIT_KIND": "alerts"}
    header = Header(state.grid, np.int32, NODATA, BANDS, tags, len(BANDS))
    with open_outputs({path: header}) as (file,):
        for tiles in walk(encode, blocks(state), "Writing"):
            file.write(tiles)


class PatchTable(NamedTuple):
    #: In order of patch, row and column, with the patch's id as their class.
    runs: Runs
    #: Those of alerts.gpkg, in order of id.
    fields: dict[str, np.ndarray]


def patch_table(state: State) -> PatchTable:
    each = [_runs(table) for table in state.alerts.tables]
    runs = {name: np.concatenate([own[name] for own in each]) for name in each[0]}
    order = np.argsort(runs["patch"], kind="stable")[np.count_nonzero(runs["patch"] == 0) :]
    runs = {name: values[order] for name, values in runs.items()}
    ids, starts = np.unique(runs["patch"], return_index=True)
    sums = {name: reduce.reduceat(runs[name], starts) for name, (_, reduce) in _SUMS.items()}

    is_confirmed, dates = sums["confirmed_on"] > 0, state.normal.days
    status = np.where(sums["withdrawn_on"], "withdrawn", "provisional")
    hectares = sums["area"] / SQUARE_METRES_PER_HECTARE
    fields = {
        "id": ids,
        "status": np.where(is_confirmed, "confirmed", status),
        "first_seen": dates(sums["first_seen"]),
        "confirmed_on": dates(sums["confirmed_on"]),
        "last_grown": dates(np.where(is_confirmed, sums["last_confirmed"], sums["last_seen"])),
        "withdrawn_on": dates(sums["withdrawn_on"]),
        "area_ha": np.ma.array(hectares, mask=np.full(len(ids), not has_areas(state.grid))),
        "pixels": np.add.reduceat(runs["stop"] - runs["start"], starts).astype(np.int32),
    }
    return PatchTable(Runs(runs["row"], runs["start"], runs["stop"], runs["patch"]), fields)


def write_polygons(state: State, patches: PatchTable, path: Path) -> None:
    outlines = on_ground(_outlines(patches), state.grid)
    crs = state.grid.crs if is_located(state.grid) else None
    batches = [(outlines, patches.fields)]
    write_features(path, batches, geometry_type="MultiPolygon", crs=crs, overwrite=False)


def _runs(pixels: np.ndarray) -> dict[str, np.ndarray]:
    """The stretches of one patch along a row in a table, each with its `_SUMS`."""
    rows, columns, ids = pixels["row"], pixels["column"], pixels["patch"]
    begins = np.ones(len(pixels), bool)
    begins[1:] = (np.diff(columns) != 1) | (np.diff(rows) != 0) | (np.diff(ids) != 0)
    first = np.flatnonzero(begins)
    starts = columns[first].astype(np.int64)
    stops = starts + np.diff(first, append=len(pixels))
    runs = {
        "row": rows[first].astype(np.int64),
        "start": starts,
        "stop": stops,
        "patch": ids[first],
    }
    for name, (column, reduce) in _SUMS.items():
        runs[name] = reduce.reduceat(pixels[column], first)
    return runs


def _outlines(patches: PatchTable) -> np.ndarray:
    """The multipolygon of each patch, in columns and rows."""
    runs = patches.runs
    if not len(runs.rows):
        return np.empty(0, object)
    pieces = Patches(runs, Window(0, 0, 0, 0)).of_runs
    order = np.argsort(pieces, kind="stable")
    owners = runs.classes[np.unique(pieces, return_index=True)[1]]
    polygons = shapely.from_wkb(trace(runs.take(order), pieces[order]))
    return shapely.multipolygons(polygons, indices=np.searchsorted(patches.fields["id"], owners))
