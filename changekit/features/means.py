"""Means of square windows that leave gaps out: round every pixel, or round the corners of cells.

Planes are float32 (plane, y, x) with a halo, rows padded to whole lanes, and zero at gaps. Sums
run in a fixed order round each pixel, so they do not depend on where a block begins.
"""

import numpy as np

from changekit.compiled.jit import in_place
from changekit.compiled.simd import WIDTH, load, multiply_add, scratch, store, whole_lanes, zeros

#: An area is the fewest whole cells that span so many pixels.
_AREA_SIDE = 15
#: A wide window is so many areas across.
_AREAS = 3


def cell_sides(cell: int) -> tuple[int, int]:
    """The pixels across an area, and across a wide window."""
    area = _AREA_SIDE + -_AREA_SIDE % cell
    return area, _AREAS * area


class Means:
    """What all the planes of one tile share. It is ``width`` wide with its halo, before padding."""

    def __init__(self, valid: np.ndarray, width: int, halo: int) -> None:
        self.height, self.width, self._halo = len(valid) - 2 * halo, width - 2 * halo, halo
        #: 1, or 0 at gaps. With none, one row stands for all.
        self.valid = valid[:1] if valid[:, :width].min() else valid
        self._line = scratch(valid.shape[1] + WIDTH)
        self._line[:] = 0

    def new_layers(self, count: int) -> np.ndarray:
        """An empty stack for results, which have no halo."""
        return scratch(count, self.height, whole_lanes(self.width))

    def of_pixels(self, planes: np.ndarray, side: int, out: np.ndarray) -> None:
        """The means round each pixel, without the halo. They are NaN at gaps."""
        corner, counts = self._halo - side // 2, self._row(side * side)
        if len(self.valid) > 1:
            counts, seen = self.new_layers(2)
            self._sum(self.valid[None], corner, side, counts[None])
            self._sum(self.valid[None], self._halo, 1, seen[None])
            np.copyto(counts, np.nan, where=seen == 0)
        self._sum(planes, corner, side, out, 1 / counts)

    def near(self, planes: np.ndarray) -> np.ndarray:
        """The 3 × 3 means, filled in next to gaps. Each lies a pixel up and to the left."""
        out, counts = scratch(len(planes), planes.shape[1] - 2, planes.shape[2]), self._row(9)
        if len(self.valid) > 1:
            counts = scratch(*out.shape[1:])
            self._sum(self.valid[None], 0, 3, counts[None])
        self._sum(planes, 0, 3, out, 1 / np.maximum(counts, 1))
        return out

    def of_corners(
        self, planes: np.ndarray, pairs: np.ndarray, cell: int, area: np.ndarray, wide: np.ndarray
    ) -> None:
        """The means of the products of ``pairs`` of planes, round each corner of a cell.

        The first product counts the valid pixels, and has no result. ``wide`` takes the last few.
        """
        across, rows = cell_sides(cell)[0] // cell, area.shape[1]
        corners = self.width // cell + 1
        cells = scratch(
            len(pairs), rows + _AREAS * across - 1, whole_lanes(corners + _AREAS * across)
        )
        cells[..., corners + _AREAS * across - 1 :] = 0
        first = self._halo - _AREAS * across // 2 * cell
        _sum_cells(planes, pairs, first, cell, corners + _AREAS * across - 1, self._line, cells)
        sums = scratch(len(pairs), rows + (_AREAS - 1) * across, cells.shape[2])
        self._sum(cells, 0, across, sums)
        counts = scratch(1, *area.shape[1:])
        for out, corner, taps in (area, across, 1), (wide, 0, _AREAS):
            self._sum(sums[:1], corner, taps, counts, gap=across)
            self._sum(sums[-len(out) :], corner, taps, out, 1 / np.maximum(counts[0], 1), across)

    def _row(self, value: float) -> np.ndarray:
        return np.full((1, len(self._line)), value, np.float32)

    def _sum(
        self,
        planes: np.ndarray,
        corner: int,
        taps: int,
        out: np.ndarray,
        shares: np.ndarray | None = None,
        gap: int = 1,
    ) -> None:
        shares = self._row(1) if shares is None else shares
        _sum_windows(planes, corner, taps, gap, shares, self._line, out)


@in_place
def _sum_windows(
    planes: np.ndarray,
    corner: int,
    taps: int,
    gap: int,
    shares: np.ndarray,
    line: np.ndarray,
    out: np.ndarray,
) -> None:
    """``shares`` times sums of taps × taps values, ``gap`` apart, from ``corner`` on."""
    rows, stride = planes.shape[1:]
    height, width = out.shape[1:]
    for plane in range(len(out)):
        for y in range(height):
            top, x = (plane * rows + corner + y) * stride, 0
            while x < stride:
                total, tap = load(planes, top + x), 1
                while tap < taps:
                    total, tap = total + load(planes, top + tap * gap * stride + x), tap + 1
                store(line, x, total)
                x += WIDTH
            share = y * width if len(shares) > 1 else 0
            for x in range(0, width, WIDTH):
                total, tap = load(line, corner + x), 1
                while tap < taps:
                    total, tap = total + load(line, corner + tap * gap + x), tap + 1
                store(out, (plane * height + y) * width + x, total * load(shares, share + x))


@in_place
def _sum_cells(
    planes: np.ndarray,
    pairs: np.ndarray,
    corner: int,
    cell: int,
    count: int,
    line: np.ndarray,
    out: np.ndarray,
) -> None:
    """The sums of products over rows of ``count`` cells. The first begins at ``corner``."""
    rows, stride = planes.shape[1:]
    for row in range(out.shape[1]):
        top = (corner + row * cell) * stride
        for pair in range(len(pairs)):
            first, second = pairs[pair, 0] * rows * stride, pairs[pair, 1] * rows * stride
            for x in range(0, stride, WIDTH):
                total, at = zeros(line), top + x
                while at < top + cell * stride:
                    total = multiply_add(load(planes, first + at), load(planes, second + at), total)
                    at += stride
                store(line, x, total)
            for x in range(0, stride, WIDTH):
                total, at = load(line, x), x + 1
                while at < x + cell:
                    total, at = total + load(line, at), at + 1
                store(line, x, total)
            sums = out[pair, row]
            for at in range(count):
                sums[at] = line[np.uintp(corner + at * cell)]
