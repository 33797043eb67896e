"""Patches, the touching pixels of one class: found block by block and joined across the borders."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from changekit.support.grid import Window
from changekit.support.runs import Runs, ranges


class Border(NamedTuple):
    """All that joining needs of a block: some of its runs, and the patch that each belongs to."""

    runs: Runs
    #: The block's numbers of these patches, in order, and the position among them for each run.
    patches: np.ndarray
    positions: np.ndarray


class Patches:
    """The patches of one block, numbered from 0 in the order of their first pixels.

    Pixels touch through their sides, and with ``corners`` through those too.
    """

    def __init__(self, runs: Runs, window: Window, *, corners: bool = False) -> None:
        self.runs, self.window = runs, window
        #: The patch of each run.
        self.of_runs = _components(len(runs.rows), *_touching(runs, corners))

    def border(self, also: np.ndarray | slice = slice(0)) -> Border:
        """The runs on the block's sides, and ``also`` those at these positions."""
        (top, left, bottom, right), (rows, starts, stops, _) = self.window, self.runs
        kept = (rows == top) | (rows == bottom - 1) | (starts == left) | (stops == right)
        kept[also] = True
        return Border(self.runs.take(kept), *np.unique(self.of_runs[kept], return_inverse=True))


def join_borders(borders: Sequence[Border], *, corners: bool = False) -> list[np.ndarray]:
    """For the ``patches`` of each block's border, the patch of the whole map that holds them."""
    offsets = np.cumsum([0, *(len(border.patches) for border in borders)])
    parts = np.concatenate([b.positions + at for b, at in zip(borders, offsets, strict=False)])
    runs = Runs.joined([border.runs for border in borders])
    order = np.argsort(runs.places(), kind="stable")
    links = parts[order][_touching(runs.take(order), corners)]
    return np.split(_components(offsets[-1], *links), offsets[1:-1])


def _touching(runs: Runs, corners: bool) -> np.ndarray:
    """The pairs of runs of one class that touch, as a (2, n) array."""
    order = np.argsort(runs.classes, kind="stable")
    rows, starts, stops, classes = runs.take(order)
    # Lay each class's rows end to end on one line, with gaps that nothing reaches across.
    pitch = stops.max(initial=0) + 2
    offsets = (classes.astype(np.int64) * (rows.max(initial=0) + 2) + rows) * pitch
    starts, stops = starts + offsets, stops + offsets
    first = np.searchsorted(stops, starts - pitch - corners, side="right")
    below, above = ranges(first, np.searchsorted(starts, stops - pitch + corners, side="left"))
    cut = np.flatnonzero(stops[:-1] == starts[1:])  # by the side of a block
    return order[np.hstack([[above, below], [cut, cut + 1]])]


def _components(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Number the connected components of a graph, in the order of their lowest nodes."""
    roots = np.arange(count)
    while (apart := first != second).any():
        first, second = first[apart], second[apart]
        np.minimum.at(roots, np.maximum(first, second), np.minimum(first, second))
        while not np.array_equal(further := roots[roots], roots):
            roots = further
        first, second = roots[first], roots[second]
    return (np.cumsum(roots == np.arange(count)) - 1)[roots]
