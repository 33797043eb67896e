"""Which pixels points and polygons hold, as spans along rows.

The cost follows the length of the outlines, whatever the area, the holes and the overlaps.
"""

import itertools

import numpy as np
import shapely

from changekit.support.grid import Window
from changekit.support.runs import Runs, ranges

_BAND_ROWS = 512
_CROSSINGS_AT_ONCE = 2**18


class Scanlines:
    """Shapes in columns and rows, ready to be read in any window of ``extent``.

    A polygon holds the pixels whose centres are inside it, by the even-odd rule, so it need not be
    valid. A centre on an edge that two polygons share goes to just one. A point holds its pixel.
    Shapes with the same one of ``owners`` count as one.
    """

    def __init__(
        self, shapes: np.ndarray, extent: Window, owners: np.ndarray | None = None
    ) -> None:
        parts, whole = single_parts(shapes)
        self.extent, self._count = extent, len(shapes)
        self._owners = whole if owners is None else owners[whole]
        self._sides = np.floor(shapely.bounds(parts)[:, ::2])
        ends, of_part = _edges(parts)
        rows = np.ceil(ends[:, :, 1] - 0.5).clip(extent.top, extent.bottom).astype(np.int64)
        # An edge is listed once for each band of rows that it crosses, so a window finds its own.
        bands = (rows - (0, 1)) // _BAND_ROWS + (0, 1)
        edges, band = ranges(bands[:, 0], np.where(rows[:, 1] > rows[:, 0], bands[:, 1], 0))
        order = np.argsort(band, kind="stable")
        edges, self._bands = edges[order], band[order]
        top = self._bands[:, None] * _BAND_ROWS
        self._rows = rows[edges].clip(top, top + _BAND_ROWS)
        self._ends, self._parts = ends[edges], of_part[edges]

    def bands(self) -> list[Window]:
        """Full-width windows, from top to bottom, that hold all the spans."""
        _, left, _, right = self.extent
        lots = np.cumsum(np.diff(self._rows)) // _CROSSINGS_AT_ONCE
        firsts = np.unique(self._bands[np.flatnonzero(np.diff(lots, prepend=-1))])
        edges = (np.append(firsts, self._bands[-1:] + 1) * _BAND_ROWS).tolist()
        return [Window(a, left, b, right).clip(self.extent) for a, b in itertools.pairwise(edges)]

    def spans(self, window: Window) -> Runs:
        """Those inside a window, with their owners as classes. One owner's do not overlap."""
        top, left, bottom, right = window = window.clip(self.extent)
        bands = top // _BAND_ROWS, (bottom - 1) // _BAND_ROWS + 1
        near = np.arange(*self._bands.searchsorted(bands))
        west, east = self._sides[self._parts[near]].T
        near = near[(west < right) & (east >= left)]
        edges, rows = ranges(*self._rows[near].clip(top, bottom).T)
        edges = near[edges]
        x0, y0, x1, y1 = self._ends[edges].reshape(-1, 4).T
        columns = np.floor((rows + 0.5 - y0) * (x1 - x0) / (y1 - y0) + x0 + 0.5).clip(left, right)
        # Lay each shape's rows end to end on one line, where crossings alternate in and out.
        pitch, size = window.shape[1] + 1, max(window.shape[0], 1) * (window.shape[1] + 1)
        places = (rows - top) * pitch + columns.astype(np.int64) - left
        crossings = np.sort(self._parts[edges] * size + places).reshape(-1, 2)
        parts, places = np.divmod(crossings[crossings[:, 0] < crossings[:, 1]], size)
        starts, stops = _merged(*(self._owners[parts] * size + places).T)
        owners, places = np.divmod(starts, size)
        rows, columns = np.divmod(places, pitch)
        return Runs(rows + top, columns + left, columns + left + stops - starts, owners)

    def hull(self) -> Window:
        """The smallest window that holds all the spans."""
        sides = [spans.box() for spans in map(self.spans, self.bands()) if len(spans.rows)]
        tops, lefts, bottoms, rights = np.transpose(sides or [Window(0, 0, 0, 0)]).tolist()
        return Window(min(tops), min(lefts), max(bottoms), max(rights))

    def holding(self, rows: np.ndarray, columns: np.ndarray, count: int) -> list[np.ndarray]:
        """For each of ``count`` owners, the positions of those of these pixels that it holds."""
        pitch = self.extent.right + 1
        places = rows.astype(np.int64) * pitch + columns
        order, found = np.argsort(places), [np.empty((2, 0), np.int64)]
        for spans in map(self.spans, self.bands()):
            ends = spans.rows * pitch + np.array([spans.starts, spans.stops])
            which, ranks = ranges(*np.searchsorted(places[order], ends))
            found.append(np.array([spans.classes[which], order[ranks]]))
        owners, held = np.hstack(found)
        by_owner = np.argsort(owners, kind="stable")
        return np.split(held[by_owner], np.searchsorted(owners[by_owner], range(1, count)))

    def counts(self) -> np.ndarray:
        """The pixels that each shape holds."""
        counts = np.zeros(max(self._count, self._owners.max(initial=-1) + 1), np.int64)
        for _, starts, stops, owners in map(self.spans, self.bands()):
            np.add.at(counts, owners, stops - starts)
        return counts


def single_parts(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The points, lines and polygons of these shapes, and the position of each one's shape."""
    owners = np.arange(len(shapes))
    while (shapely.get_type_id(shapes) >= shapely.GeometryType.MULTIPOINT).any():
        shapes, parents = shapely.get_parts(shapes, return_index=True)
        owners = owners[parents]
    present = shapely.is_geometry(shapes) & ~shapely.is_empty(shapes)
    return shapes[present], owners[present]


def _edges(parts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (x, y) of each edge's upper and lower end, and its part. A point has its pixel's."""
    rings, of_ring = shapely.get_rings(parts, return_index=True)
    corners, ring = shapely.get_coordinates(rings, return_index=True)
    first = np.flatnonzero(ring[:-1] == ring[1:])
    rising = corners[first, 1] > corners[first + 1, 1]
    ends = corners[np.column_stack([first + rising, first + ~rising])]
    points = np.flatnonzero(shapely.get_dimensions(parts) == 0)
    left = np.floor(shapely.get_coordinates(parts[points]))[:, None] + np.array([[0, 0], [0, 1]])
    right = left + np.array([1, 0])
    return np.concatenate([ends, left, right]), np.hstack([of_ring[ring[first]], points, points])


def _merged(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The union of intervals, in order."""
    starts, stops = np.sort(starts), np.sort(stops)
    apart = np.ones(len(starts) + 1, bool)
    apart[1:-1] = starts[1:] > stops[:-1]
    return starts[apart[:-1]], stops[apart[1:]]
