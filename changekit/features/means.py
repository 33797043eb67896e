"""Means of square windows that leave gaps out: round every pixel, or round the corners of cells.

Planes are float32 (plane, y, x) with a halo, rows padded to whole lanes, and zero at gaps. Sums
run in a fixed order round each pixel, so they do not depend on where a block begins.
"""

from typing import NamedTuple

import numpy as np

from changekit.compiled.jit import helper, in_place
from changekit.compiled.simd import (
    WIDTH,
    load,
    log,
    multiply_add,
    scratch,
    store,
    whole_lanes,
    zeros,
)

#: An area is the fewest whole cells that span so many pixels.
_AREA_SIDE = 15
#: A wide window is so many areas across.
_AREAS = 3


def cell_sides(cell: int) -> tuple[int, int]:
    """The pixels across an area, and across a wide window."""
    area = _AREA_SIDE + -_AREA_SIDE % cell
    return area, _AREAS * area


#: How a fine column is made: as a window's mean, as the logarithm of one, or as a difference.
MEAN, LOGARITHM, DIFFERENCE = range(3)
#: Keeps a logarithm finite. It is in deviations of the unchanged pixels' alteration.
LOGARITHM_FLOOR = 0.1


class Rows(NamedTuple):
    """All that `make_row` needs to compute columns of window means."""

    planes: np.ndarray
    #: A row for each column: its kind, and then its plane and its scale, or two earlier columns.
    steps: np.ndarray
    #: A row for each scale: where its first window begins, down and across; how many values a
    #: window has on a side; and how far apart they are.
    windows: np.ndarray
    #: (scale, y, x): one over a window's valid pixels, NaN at gaps. With none, there is one row.
    shares: np.ndarray


class Means:
    """What all the planes of one tile share. It is ``width`` wide with its halo, before padding."""

    def __init__(self, valid: np.ndarray, width: int, halo: int) -> None:
        self.height, self.width, self._halo = len(valid) - 2 * halo, width - 2 * halo, halo
        #: 1, or 0 at gaps. With none, one row stands for all.
        self.valid = valid[:1] if valid[:, :width].min() else valid
        self._line = scratch(valid.shape[1] + WIDTH)
        self._line[:] = 0

    def of_pixels(self, planes: np.ndarray, steps: np.ndarray, sides: tuple[int, ...]) -> Rows:
        """Columns of means round each pixel, to be computed as they are needed."""
        has_gaps = len(self.valid) > 1
        counts = scratch(len(sides), self.height if has_gaps else 1, whole_lanes(self.width))
        if has_gaps:
            for scale, side in enumerate(sides):
                self._sum(self.valid[None], self._halo - side // 2, side, counts[scale, None])
            np.copyto(counts, np.nan, where=counts[0] == 0)  # the first window is the pixel itself
        else:
            counts[:] = np.square(sides)[:, None, None]
        windows = np.array([(self._halo - side // 2, side, 1) for side in sides])
        return Rows(planes, steps, windows, np.reciprocal(counts, counts))

    def near(self, planes: np.ndarray) -> np.ndarray:
        """The 3 × 3 means, filled in next to gaps. Each lies a pixel up and to the left."""
        out, counts = scratch(len(planes), planes.shape[1] - 2, planes.shape[2]), self._row(9)
        if len(self.valid) > 1:
            counts = scratch(1, *out.shape[1:])
            self._sum(self.valid[None], 0, 3, counts)
        self._sum(planes, 0, 3, out, 1 / np.maximum(counts, 1))
        return out

    def of_corners(
        self, planes: np.ndarray, pairs: np.ndarray, cell: int, area: np.ndarray, wide: np.ndarray
    ) -> None:
        """The means of the products of ``pairs`` of planes, round each corner of a cell.

        The first product counts the valid pixels, and has no result. ``wide`` takes the last few.
        """
        across, rows = cell_sides(cell)[0] // cell, area.shape[1]
        # Cells are summed as far out as the wide windows reach, then areas of them, then of those.
        widest = _AREAS * across
        count, first = self.width // cell + widest, self._halo - widest // 2 * cell
        cells = scratch(len(pairs), rows + widest - 1, whole_lanes(count + 1))
        cells[..., count:] = 0
        _sum_cells(planes, pairs, first, cell, count, self._line, cells)
        sums = scratch(len(pairs), rows + (_AREAS - 1) * across, cells.shape[2])
        self._sum(cells, 0, across, sums)
        counts = scratch(1, *area.shape[1:])
        for out, corner, taps in (area, across, 1), (wide, 0, _AREAS):
            self._sum(sums[:1], corner, taps, counts, gap=across)
            self._sum(sums[-len(out) :], corner, taps, out, 1 / np.maximum(counts, 1), across)

    def _row(self, value: float) -> np.ndarray:
        return np.full((1, 1, len(self._line)), value, np.float32)

    def _sum(
        self,
        planes: np.ndarray,
        corner: int,
        taps: int,
        out: np.ndarray,
        shares: np.ndarray | None = None,
        gap: int = 1,
    ) -> None:
        """The sums of one kind of window in each plane, times any ``shares``."""
        steps = np.array([(MEAN, plane, 0) for plane in range(len(out))])
        shares = self._row(1) if shares is None else shares
        make_rows(Rows(planes, steps, np.array([(corner, taps, gap)]), shares), self._line, out)


@helper
def make_row(rows: Rows, y: int, line: np.ndarray, out: np.ndarray, out_y: int) -> None:
    """Write row ``y`` of every column into ``out[:, out_y]``. ``line`` is a row and a lane long."""
    planes, steps, windows, shares = rows
    stride, width, size = planes.shape[2], out.shape[2], out.shape[1] * out.shape[2]
    for column in range(len(steps)):
        kind, first, second = steps[column, 0], steps[column, 1], steps[column, 2]
        start = out_y * width
        if kind == DIFFERENCE:
            for x in range(start, start + width, WIDTH):
                difference = load(out, first * size + x) - load(out, second * size + x)
                store(out, column * size + x, difference)
            continue
        corner, taps, gap = windows[second, 0], windows[second, 1], windows[second, 2]
        top = (first * planes.shape[1] + corner + y) * stride
        share = (second * shares.shape[1] + (y if shares.shape[1] > 1 else 0)) * width
        for x in range(0, stride, WIDTH):  # down
            total, tap = load(planes, top + x), 1
            while tap < taps:
                total, tap = total + load(planes, top + tap * gap * stride + x), tap + 1
            store(line, x, total)
        for x in range(0, width, WIDTH):  # across
            total, tap = load(line, corner + x), 1
            while tap < taps:
                total, tap = total + load(line, corner + tap * gap + x), tap + 1
            mean = total * load(shares, share + x)
            if kind == LOGARITHM:
                mean = log(mean + LOGARITHM_FLOOR)
            store(out, column * size + start + x, mean)


@in_place
def make_rows(rows: Rows, line: np.ndarray, out: np.ndarray) -> None:
    for y in range(out.shape[1]):
        make_row(rows, y, line, out, y)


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
