"""The outlines of patches, traced from their runs in columns and rows.

Each run has a left side, which is walked down, and a right side, which is walked up. On the line
between two rows, the ends of a patch's sides pair off from left to right: each pair is a level
stretch of outline. Following the pairs gives the rings.
"""

from itertools import pairwise

import numpy as np
import shapely

from changekit.compiled.jit import in_place
from changekit.support.grid import Grid, apply_affine
from changekit.support.runs import Runs

_WKB_LITTLE_ENDIAN, _WKB_POLYGON = b"\1", 3


def trace(runs: Runs, patches: np.ndarray, grid: Grid | None = None) -> np.ndarray:
    """The WKB of one polygon for each patch, on a grid or else in columns and rows.

    The runs are in order of patch, row and column. The pixels of a patch join through their sides.
    """
    rows, starts, stops = runs[:3]
    # A run may have been cut in two, as by the side of a block.
    begins = np.ones(len(rows) + 1, bool)
    begins[1:-1] = (starts[1:] != stops[:-1]) | (np.diff(rows) != 0) | (np.diff(patches) != 0)
    first, last = begins[:-1], begins[1:]
    columns = np.column_stack([starts[first], stops[last]]).ravel()
    rows, patches = rows[first].repeat(2), patches[first].repeat(2)

    following = np.empty(len(rows), np.int64)
    _link(rows, columns, patches, following)
    corners = np.empty((3 * len(rows), 2))
    ring_ends, shells = np.zeros((2, len(rows) // 2 + 1), np.int64)
    rings, polygons = _follow(rows, columns, patches, following, corners, ring_ends, shells)
    corners = corners[: ring_ends[rings]]
    if grid:
        corners[:, 0], corners[:, 1] = apply_affine(grid.transform, *corners.T)
    return _as_wkb(corners, ring_ends[: rings + 1], shells[: polygons + 1])


def _as_wkb(corners: np.ndarray, ring_ends: np.ndarray, shells: np.ndarray) -> np.ndarray:
    """After its first byte, a polygon is 32-bit words: its type, its count of rings, and for each
    ring its count of corners and then those (OGC 06-103r4, section 8.2)."""
    words, rings = corners.astype("<f8", copy=False).view("<u4").ravel(), 4 * ring_ends
    firsts = rings[shells[:-1]]
    counts = np.full(len(firsts), _WKB_POLYGON), np.diff(shells), np.diff(ring_ends)
    content = np.insert(words, np.hstack([firsts, firsts, rings[:-1]]), np.hstack(counts))
    edges = rings[shells] + shells + 2 * np.arange(len(shells))
    parts = (content[start:stop].data for start, stop in pairwise(edges.tolist()))
    return np.array([_WKB_LITTLE_ENDIAN + part for part in parts], object)


def on_ground(outlines: np.ndarray, grid: Grid) -> np.ndarray:
    """From columns and rows to the grid's coordinates."""
    return shapely.transform(outlines, lambda xy: np.transpose(apply_affine(grid.transform, *xy.T)))


@in_place
def _link(rows: np.ndarray, columns: np.ndarray, patches: np.ndarray, out: np.ndarray) -> None:
    """The side that follows each side. Left sides have even positions, and right sides odd."""
    count = len(rows)
    # The next side whose bottom end, and the next whose top end, is to be paired.
    above, below, waiting = 0, 0, -1
    while above < count:
        # Where two pixels meet at a corner the left side goes first, so no ring touches itself.
        top_first = below < count and (
            (patches[below], rows[below], columns[below], below % 2)
            < (patches[above], rows[above] + 1, columns[above], above % 2)
        )
        side = below if top_first else above
        below += top_first
        above += not top_first
        if waiting < 0:
            waiting = side
            continue
        if top_first == (side % 2 == 0):  # the outline enters this side here
            out[waiting] = side
        else:
            out[side] = waiting
        waiting = -1


@in_place
def _follow(
    rows: np.ndarray,
    columns: np.ndarray,
    patches: np.ndarray,
    following: np.ndarray,
    corners: np.ndarray,
    ring_ends: np.ndarray,
    shells: np.ndarray,
) -> tuple[int, int]:
    """Fill in the closed rings, and count them and the polygons. A patch's first is its shell."""
    at = rings = polygons = 0
    for first in range(len(rows)):
        if following[first] < 0:
            continue
        if first == 0 or patches[first] != patches[first - 1]:
            shells[polygons] = rings
            polygons += 1
        side = first
        while following[side] >= 0:
            after = following[side]
            if columns[after] != columns[side]:
                corners[at, 0], corners[at + 1, 0] = columns[side], columns[after]
                corners[at, 1] = corners[at + 1, 1] = rows[side] + 1 - side % 2
                at += 2
            following[side] = -1
            side = after
        corners[at, 0], corners[at, 1] = corners[ring_ends[rings], 0], corners[ring_ends[rings], 1]
        at += 1
        rings += 1
        ring_ends[rings] = at
    shells[polygons] = rings
    return rings, polygons
