"""Runs, the stretches of one class along a row, of which labels and polygons have very few.

With them the pixels of a raster of any size are counted and sampled, a few rows at a time.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from changekit.support.grid import Grid, Window
from changekit.support.legend import NODATA

#: Gives the uint8 classes of a window that lies inside the grid, in an array of its own.
Read = Callable[[Window], np.ndarray]

#: No row or column has a longer number.
PLACE_BITS = 24
_STRIP_ROWS = 512
_MOST_STRIP_PIXELS = 2**24


class Runs(NamedTuple):
    """Columns ``starts:stops`` of ``rows``. A class may stand for a shape or a patch."""

    rows: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    classes: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["Runs"]) -> "Runs":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, which: np.ndarray) -> "Runs":
        return Runs(*(column[which] for column in self))

    def places(self) -> np.ndarray:
        """A number for each run that sorts them by row and then by column."""
        return self.rows << PLACE_BITS | self.starts

    def box(self) -> Window:
        """The smallest window that holds them all."""
        edges = self.rows.min(), self.starts.min(), self.rows.max() + 1, self.stops.max()
        return Window(*map(int, edges))


def ranges(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For every whole number in each range: the position of its range, and itself."""
    lengths = np.maximum(stops - starts, 0)
    which = np.repeat(np.arange(len(lengths)), lengths)
    return which, (starts - np.cumsum(lengths) + lengths)[which] + np.arange(len(which))


def strips(grid: Grid, block_rows: int) -> list[Window]:
    """Full-width windows from top to bottom: whole stored blocks, unless the grid is very wide."""
    rows, width = block_rows * max(_STRIP_ROWS // block_rows, 1), grid.shape[1]
    while rows > 1 and rows * width > _MOST_STRIP_PIXELS:
        rows = (rows + 1) // 2
    return list(grid.window.tiles(rows, width))


def find_runs(window: Window, block: np.ndarray, background: int = NODATA) -> Runs:
    """The runs of every class but ``background``, in row-major order."""
    flat, width = block.ravel(), window.shape[1]
    begins = np.empty(flat.size + 1, bool)
    np.not_equal(flat[1:], flat[:-1], out=begins[1:-1])
    begins[::width] = True
    edges = np.flatnonzero(begins)
    kept = np.flatnonzero(flat[edges[:-1]] != background)
    first = edges[kept]
    rows, starts = np.divmod(first, width)
    starts += window.left
    return Runs(rows + window.top, starts, starts + edges[kept + 1] - first, flat[first])


def overlay(runs: Runs) -> tuple[Runs, Runs]:
    """From runs that may overlap: where all that hold a pixel agree, and where they do not."""
    pitch = runs.stops.max(initial=0) + 1
    places = np.concatenate([runs.starts, runs.stops]) + np.tile(runs.rows * pitch, 2)
    order = np.argsort(places)
    codes, signs = np.tile(runs.classes.astype(np.int64), 2), np.repeat([1, -1], len(runs.rows))
    count, total, squares = (np.cumsum((signs * codes**power)[order]) for power in range(3))
    lengths = np.diff(places[order])
    held = np.flatnonzero((lengths > 0) & (count[:-1] > 0))
    count, total, squares = count[held], total[held], squares[held]
    rows, starts = np.divmod(places[order[held]], pitch)
    pieces = Runs(rows, starts, starts + lengths[held], (total // count).astype(np.uint8))
    agreed = count * squares == total**2  # their codes have no variance
    return pieces.take(agreed), pieces.take(~agreed)


def allocate(total: int, counts: Mapping[int, int], least: int) -> dict[int, int]:
    """Share ``total`` in proportion to the counts, but give each class ``least`` if it has them."""
    sizes = np.array(list(counts.values()), np.int64)
    if sizes.sum() <= total:
        return dict(counts)
    floors = np.minimum(sizes, min(least, total // len(sizes)))
    raised = np.zeros(len(sizes), bool)
    while True:
        rate = (total - floors[raised].sum()) / max(sizes[~raised].sum(), 1)
        shares = np.where(raised, floors, sizes * rate)
        if not (short := shares < floors).any():
            break
        raised |= short
    quotas = shares.astype(np.int64)
    quotas[np.argsort(quotas - shares, kind="stable")[: total - quotas.sum()]] += 1
    return dict(zip(counts, quotas.tolist(), strict=True))


class Picker:
    """Draws a simple random sample of each class from runs that arrive in order."""

    def __init__(self, counts: Mapping[int, int], quotas: Mapping[int, int], seed: int) -> None:
        generator = np.random.default_rng(seed)
        # For each class, how many of its pixels still to come lie before each chosen one.
        self._ranks = {
            code: np.sort(generator.choice(counts[code], quotas[code], replace=False))
            for code in sorted(counts)
        }

    def pick(self, runs: Runs) -> tuple[np.ndarray, np.ndarray]:
        """The run and the column of each chosen pixel, in row-major order."""
        which, columns = [runs.rows[:0]], [runs.rows[:0]]
        for code in np.flatnonzero(np.bincount(runs.classes)).tolist():
            own = np.flatnonzero(runs.classes == code)
            ends = np.cumsum(runs.stops[own] - runs.starts[own])
            ranks = self._ranks[code]
            here, later = np.split(ranks, [np.searchsorted(ranks, ends[-1])])
            self._ranks[code] = later - ends[-1]
            positions = np.searchsorted(ends, here, side="right")
            which.append(own[positions])
            columns.append(runs.stops[own[positions]] - (ends[positions] - here))
        chosen, across = np.concatenate(which), np.concatenate(columns)
        order = np.lexsort((across, chosen))
        return chosen[order], across[order]
