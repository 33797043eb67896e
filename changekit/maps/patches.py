"""The patches of change in a map, and their sizes: measured block by block, and then joined."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from changekit.engine.chunks import TILE
from changekit.labels.layer import ClassLayer
from changekit.labels.patches import Border, Patches, join_borders
from changekit.support.grid import Grid, Window
from changekit.support.grid.area import pixel_areas
from changekit.support.legend import NODATA
from changekit.support.runs import PLACE_BITS, Runs, find_runs

#: A survey can tell of so many of the largest patches.
LARGEST = 8


class Patch(NamedTuple):
    code: int
    #: In square metres, or with no CRS in pixels.
    size: float
    box: Window
    #: The row and column of a pixel on its edge, where it is wide.
    edge: tuple[int, int]


class Survey(NamedTuple):
    """The patches of a block that matter beyond it: those on its border, and the largest."""

    border: Border
    #: For each of the border's patches, its size within the block and its column of `_extents`.
    sizes: np.ndarray
    extents: np.ndarray


def runs_of_change(window: Window, keys: np.ndarray, background: int = 0) -> Runs:
    runs = find_runs(window, keys, background)
    return runs.take(runs.classes != NODATA)


def measure(grid: Grid | None, window: Window, block: np.ndarray) -> tuple[Patches, np.ndarray]:
    """The patches of a block, and the size of each, as `run_areas` gives it."""
    patches = Patches(runs_of_change(window, block), window)
    return patches, np.bincount(patches.of_runs, run_areas(grid, window, patches.runs))


def survey(patches: Patches, sizes: np.ndarray) -> Survey:
    """Of what `measure` found in a block. The block begins at a multiple of `TILE` columns."""
    largest = np.argsort(-sizes, kind="stable")[:LARGEST]
    first_runs = np.searchsorted(np.maximum.accumulate(patches.of_runs), largest)
    border = patches.border(also=first_runs)
    extents = _least(_extents(patches.runs), patches.of_runs, len(sizes))
    return Survey(border, sizes[border.patches], extents[:, border.patches])


def join(surveys: Sequence[Survey]) -> tuple[list[np.ndarray], np.ndarray]:
    """The whole map's patch for each patch of each survey, and the sizes of those whole ones."""
    wholes = join_borders([one.border for one in surveys])
    return wholes, np.bincount(np.hstack(wholes), np.hstack([one.sizes for one in surveys]))


def survey_map(layer: ClassLayer) -> list[Survey]:
    """Read a finished map for its surveys."""
    return list(layer.walk(lambda *block: survey(*measure(layer.grid, *block)), "Finding patches"))


def largest_patches(surveys: Sequence[Survey], least: float = 0) -> list[Patch]:
    """Those of at least this size, largest first. They are the patches that `polygons` traces."""
    wholes, sizes = join(surveys)
    extents = _least(np.hstack([one.extents for one in surveys]), np.hstack(wholes), len(sizes))
    found = []
    for at in np.lexsort((extents[-1], -sizes))[:LARGEST]:
        code, top, left, bottom, right, edge, _ = extents[:, at].tolist()
        row, column = divmod(edge % 4**PLACE_BITS, 2**PLACE_BITS)
        found.append(
            Patch(code, float(sizes[at]), Window(top, left, -bottom, -right), (row, column))
        )
    return [patch for patch in found if patch.size >= least]


def _extents(runs: Runs) -> list[np.ndarray]:
    """Values of which a patch has the least: its class, its box, its edge and its first pixel."""
    rows, starts, stops, classes = runs
    # A block's side may cut a run at any tile. So widths end there, and none begins there.
    widths = np.minimum(stops - starts, -starts % TILE)
    places = runs.places()
    return [classes, rows, starts, -1 - rows, -stops, places - (widths << 2 * PLACE_BITS), places]


def _least(rows: Sequence[np.ndarray] | np.ndarray, owners: np.ndarray, count: int) -> np.ndarray:
    """In each row, the least value of each of ``count`` owners."""
    found = np.full((len(rows), count), np.iinfo(np.int64).max)
    for least, values in zip(found, rows, strict=True):
        np.minimum.at(least, owners, values.astype(np.int64, copy=False))
    return found


def run_areas(grid: Grid | None, window: Window, runs: Runs) -> np.ndarray:
    """The square metres of each run, or with no grid or no CRS its pixels."""
    areas = pixel_areas(grid, window) if grid and len(runs.rows) else None
    return runs.stops - runs.starts if areas is None else run_sums(areas, window, runs)


def run_sums(values: np.ndarray, window: Window, runs: Runs) -> np.ndarray:
    """The sum over each run of the values that cover a window."""
    row_starts = (runs.rows - window.top) * window.shape[1] - window.left
    edges = (np.column_stack([runs.starts, runs.stops]) + row_starts[:, None]).ravel()
    return np.add.reduceat(values.ravel(), edges[edges < values.size], dtype=np.float64)[::2]
