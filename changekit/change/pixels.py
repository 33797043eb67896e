"""Features of some pixels only: those that have labels, or a sample of the scene."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from changekit.engine.workers import in_threads, walk
from changekit.features.filters import with_halo
from changekit.features.groups import FeatureStack, tiles_of
from changekit.imagery.pair import Pair
from changekit.imagery.sampling import SceneSample
from changekit.support.grid import Window

#: Labels in one square share a read. Squares are small if that takes at most so many times more.
_LARGE, _SMALL, _MORE_READS = 512, 64, 6


class Pixels(NamedTuple):
    """Features as (pixel, column), and the row and the column of each pixel on the scene's grid."""

    features: np.ndarray
    places: np.ndarray


def features_at(
    pair: Pair, features: FeatureStack, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """(pixel, column), exactly as a map would compute them. NaN where the pair has no data."""
    table = np.empty((len(rows), len(features.names)), np.float32)

    def describe(members: np.ndarray, box: Window) -> None:
        box = box.snap(features.alignment)
        ys, xs = rows[members] - box.top, columns[members] - box.left
        table[members] = pick(features, *pair.read(box.grow(features.halo)), ys, xs)

    large, small = (side + -side % features.alignment for side in (_LARGE, _SMALL))
    few, many = (len(np.unique(_cells(rows, columns, side))) for side in (large, small))
    visit_cells(describe, rows, columns, small if many <= _MORE_READS * few else large)
    return table


def visit_cells(visit: Callable, rows: np.ndarray, columns: np.ndarray, side: int) -> None:
    """Give ``visit`` the positions of the pixels in each cell, and the window round them."""
    cells = _cells(rows, columns, side)

    def in_cell(cell: int) -> None:
        members = np.flatnonzero(cells == cell)
        ys, xs = rows[members], columns[members]
        visit(members, Window(int(ys.min()), int(xs.min()), int(ys.max()) + 1, int(xs.max()) + 1))

    list(walk(in_cell, np.unique(cells).tolist(), "Reading pixels"))


def _cells(rows: np.ndarray, columns: np.ndarray, side: int) -> np.ndarray:
    return (rows // side).astype(np.int64) << 32 | columns // side


def scene_pixels(sample: SceneSample, features: FeatureStack, count: int) -> Pixels:
    """Up to ``count`` valid pixels of the sample."""
    drawn = sample.draw(count)

    def describe(at: int) -> np.ndarray:
        dates = with_halo(sample[at], features.halo, features.alignment)
        return pick(features, *dates, *drawn[at])

    table = np.concatenate(list(in_threads(describe, range(len(sample)))))
    tiles = zip(drawn, sample.pair.tiles.windows, strict=True)
    places = np.vstack([np.column_stack(inside) + window[:2] for inside, window in tiles])
    valid = ~np.isnan(table[:, 0])
    return Pixels(table[valid], places[valid])


def pick(
    features: FeatureStack,
    before: np.ndarray,
    after: np.ndarray,
    ys: np.ndarray,
    xs: np.ndarray,
) -> np.ndarray:
    """(pixel, column) at these places inside aligned blocks that have a halo."""
    table = np.full((len(ys), len(features.names)), np.nan, np.float32)
    for (rows, columns), *dates in tiles_of(before, after, features.halo, features.alignment):
        if _inside(ys, xs, rows, columns).any():
            y, x = ys - rows.start, xs - columns.start
            for place, stack in features.pieces(*dates):
                own = _inside(y, x, *place)
                table[own] = stack.at(y[own] - place[0].start, x[own] - place[1].start).T
    return table


def _inside(ys: np.ndarray, xs: np.ndarray, rows: slice, columns: slice) -> np.ndarray:
    return (ys >= rows.start) & (ys < rows.stop) & (xs >= columns.start) & (xs < columns.stop)
