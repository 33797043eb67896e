"""A tile's features, of which the wide ones are held only at the corners of cells.

A wide window's mean hardly moves from one pixel to the next. It is taken once for every cell of
4 × 4 pixels, and interpolated between the corners of cells, so that outlines show no steps.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from changekit.compiled.jit import in_place
from changekit.compiled.simd import WIDTH, load, multiply_add, scratch, store, whole_lanes
from changekit.features.means import Rows, make_rows

#: The side of a cell. Cells are fixed to the scene's grid.
CELL = 4
#: How far each pixel of a cell lies between its two corners.
_ALONG = (np.arange(CELL, dtype=np.float32) + 0.5) / CELL


@dataclass(frozen=True, eq=False)
class Part:
    """Some columns: their numbers, and their float32 (column, y, x) with rows of whole lanes."""

    numbers: np.ndarray
    values: np.ndarray


@dataclass(eq=False)
class Pending:
    """A `Part` that is computed only if it is asked for. The first stage takes it row by row."""

    numbers: np.ndarray
    rows: Rows
    height: int
    _values: np.ndarray | None = None

    @property
    def is_computed(self) -> bool:
        return self._values is not None

    @property
    def values(self) -> np.ndarray:
        if self._values is None:
            self._values = scratch(len(self.numbers), self.height, self.rows.shares.shape[2])
            make_rows(self.rows, scratch(self.rows.planes.shape[2] + WIDTH), self._values)
        return self._values


@dataclass(frozen=True, eq=False)
class Columns:
    """Stands for an array of (column, y, x). A pixel's columns are put together on request."""

    height: int
    width: int
    #: Those that are held at every pixel.
    fine: tuple[Part | Pending, ...]
    #: Those that are held at every corner of a cell.
    coarse: tuple[Part, ...] = ()

    @classmethod
    def of(cls, stack: "np.ndarray | Columns") -> "Columns":
        if isinstance(stack, Columns):
            return stack
        count, height, width = stack.shape
        if width % WIDTH:
            stack = np.pad(stack, ((0, 0), (0, 0), (0, whole_lanes(width) - width)))
        values = np.require(stack, np.float32, ["C", "W"])
        return cls(height, width, (Part(np.arange(count), values),))

    def __len__(self) -> int:
        return sum(len(part.numbers) for part in (*self.fine, *self.coarse))

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self), self.height, self.width

    def __add__(self, more: "Columns") -> "Columns":
        """These columns, and then more of the same pixels."""
        fine = (replace(part, numbers=part.numbers + len(self)) for part in more.fine)
        coarse = (replace(part, numbers=part.numbers + len(self)) for part in more.coarse)
        return Columns(self.height, self.width, (*self.fine, *fine), (*self.coarse, *coarse))

    @property
    def pending(self) -> Pending | None:
        """The part that has not been computed."""
        return next((p for p in self.fine if isinstance(p, Pending) and not p.is_computed), None)

    def layer(self, column: int) -> np.ndarray:
        """The (y, x) of a fine column. The first is one, and is NaN where nothing can be mapped."""
        for part in self.fine:
            for at in np.flatnonzero(part.numbers == column % len(self)):
                return part.values[at, :, : self.width]
        raise IndexError(f"column {column} is not held at every pixel")

    def at(self, ys: np.ndarray, xs: np.ndarray, known: np.ndarray | None = None) -> np.ndarray:
        """The (column, pixel) of pixels in the tile. Those of the pending part may be ``known``."""
        table = np.empty((len(self), len(ys)), np.float32)
        ys, xs = ys.astype(np.uint32), xs.astype(np.uint32)
        for part in self.fine:
            if known is not None and part is self.pending:
                table[part.numbers] = known
            else:
                layers, stride = part.values.reshape(len(part.numbers), -1), part.values.shape[2]
                _gather(part.numbers, layers, ys * stride + xs, table)
        for part in self.coarse:
            layers, stride = part.values.reshape(len(part.numbers), -1), part.values.shape[2]
            corners = ys // CELL * stride + xs // CELL
            down, across = ((a & CELL - 1).astype(np.float32) / CELL + _ALONG[0] for a in (ys, xs))
            _interpolate(part.numbers, layers, stride, corners, down, across, table)
        return table

    def __getitem__(self, index: tuple[Any, slice, slice]) -> np.ndarray:
        """All columns of ``[..., rows, columns]``, as an array."""
        rows, columns = np.arange(self.height)[index[1]], np.arange(self.width)[index[2]]
        table = self.at(np.repeat(rows, len(columns)), np.tile(columns, len(rows)))
        return table.reshape(len(self), len(rows), len(columns))

    def add_interpolated(self, corners: np.ndarray, totals: np.ndarray) -> None:
        """Add layers that are held like coarse columns to some that are held like fine ones."""
        lines = scratch(2, totals.shape[2])
        lines[:] = 0
        _add_interpolated(corners, self.width // CELL, lines, totals)


@in_place
def _gather(numbers: np.ndarray, layers: np.ndarray, pixels: np.ndarray, table: np.ndarray) -> None:
    for at in range(len(numbers)):
        layer, out = layers[at], table[numbers[at]]
        for pixel in range(len(pixels)):
            out[pixel] = layer[pixels[pixel]]


@in_place
def _interpolate(
    numbers: np.ndarray,
    layers: np.ndarray,
    stride: int,
    corners: np.ndarray,
    down: np.ndarray,
    across: np.ndarray,
    table: np.ndarray,
) -> None:
    """``corners`` holds the flat index of the upper left corner of each pixel's cell."""
    for at in range(len(numbers)):
        layer, out = layers[at], table[numbers[at]]
        right, below, diagonal = layer[1:], layer[stride:], layer[stride + 1 :]
        for pixel in range(len(corners)):
            corner = corners[pixel]
            upper = layer[corner] + across[pixel] * (right[corner] - layer[corner])
            lower = below[corner] + across[pixel] * (diagonal[corner] - below[corner])
            out[pixel] = upper + down[pixel] * (lower - upper)


@in_place
def _add_interpolated(
    corners: np.ndarray, cells: int, lines: np.ndarray, totals: np.ndarray
) -> None:
    height, stride = totals.shape[1:]
    for layer in range(len(totals)):
        for row in range(height // CELL + 1):
            # Each row of corners is spread along a line, which takes the place of the last but one.
            source, line = corners[layer, row], lines[row & 1]
            for cell in range(cells):
                left, rise = source[cell], source[cell + 1] - source[cell]
                for x in range(CELL):
                    line[CELL * cell + x] = left + _ALONG[x] * rise
            for x in range(0, stride if row else 0, WIDTH):
                upper = load(lines, (~row & 1) * stride + x)
                fall = load(lines, (row & 1) * stride + x) - upper
                for y in range(CELL):
                    at = (layer * height + (row - 1) * CELL + y) * stride + x
                    store(totals, at, load(totals, at) + multiply_add(fall, _ALONG[y], upper))
