"""Where pixels are: a grid on the ground, and windows of it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from affine import Affine

if TYPE_CHECKING:
    from rasterio.crs import CRS


class Window(NamedTuple):
    """Rows ``top:bottom`` and columns ``left:right``. It may reach past the edge of a grid."""

    top: int
    left: int
    bottom: int
    right: int

    @property
    def shape(self) -> tuple[int, int]:
        return max(self.bottom - self.top, 0), max(self.right - self.left, 0)

    @property
    def ranges(self) -> tuple[tuple[int, int], tuple[int, int]]:
        """Its rows and its columns, as rasterio takes a window."""
        return (self.top, self.bottom), (self.left, self.right)

    def grow(self, margin: int) -> "Window":
        top, left, bottom, right = self
        return Window(top - margin, left - margin, bottom + margin, right + margin)

    def shift(self, down: int, across: int) -> "Window":
        top, left, bottom, right = self
        return Window(top + down, left + across, bottom + down, right + across)

    def snap(self, step: int) -> "Window":
        """The smallest window round this one whose edges are multiples of ``step``."""
        top, left, bottom, right = self
        return Window(
            top - top % step, left - left % step, bottom + -bottom % step, right + -right % step
        )

    def clip(self, other: "Window") -> "Window":
        """The part inside ``other``; its shape holds a zero if there is none."""
        top, left = max(self.top, other.top), max(self.left, other.left)
        bottom, right = min(self.bottom, other.bottom), min(self.right, other.right)
        return Window(top, left, max(bottom, top), max(right, left))

    def within(self, outer: "Window") -> tuple[slice, slice]:
        """The slices that cut this window out of an array that covers ``outer``."""
        return (
            slice(self.top - outer.top, self.bottom - outer.top),
            slice(self.left - outer.left, self.right - outer.left),
        )

    def tiles(self, height: int, width: int) -> Iterator["Window"]:
        """Cover the window row by row."""
        for top in range(self.top, self.bottom, height):
            for left in range(self.left, self.right, width):
                yield Window(top, left, top + height, left + width).clip(self)


@dataclass(frozen=True)
class Grid:
    """A raster's size and place. With no georeferencing the transform is the identity."""

    shape: tuple[int, int]
    transform: Affine = field(default_factory=Affine.identity)
    crs: "CRS | None" = None
    #: Control points and their CRS, or RPCs, as rasterio gives them. Outputs carry them on.
    gcps: Any = field(default=None, compare=False)
    rpcs: Any = field(default=None, compare=False)

    @property
    def window(self) -> Window:
        return Window(0, 0, *self.shape)

    @property
    def pixel_area(self) -> float:
        """In the units of its CRS. Of two grids, the finer has the smaller."""
        return abs(self.transform.determinant)

    @property
    def is_south_up(self) -> bool:
        """Whether its rows run from south to north, so that a picture of it must be turned over."""
        return bool(self.crs) and self.transform.e > 0


def cell_side(shape: tuple[int, int], longest_side: int) -> int:
    """The pixels across one cell of a picture that has at most ``longest_side`` cells each way.

    It is a power of two, so that cells seldom straddle blocks.
    """
    return 2 ** max(math.ceil(math.log2(max(shape) / longest_side)), 0)


def apply_affine(transform: Affine, x: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
    """Not a matrix product, whose rounding may differ between two copies of one point."""
    a, b, c, d, e, f = transform[:6]
    return a * x + b * y + c, d * x + e * y + f


def moved(transform: Affine, rows: float, columns: float) -> Affine:
    """The transform whose first pixel is this far down and to the right."""
    x, y = apply_affine(transform, columns, rows)
    return Affine(transform.a, transform.b, x, transform.d, transform.e, y)
