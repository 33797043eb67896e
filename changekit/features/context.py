"""The default recipe's features: each pixel in its context, at five scales."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from changekit.compiled.jit import in_place
from changekit.compiled.simd import WIDTH, load, multiply_add, scratch, sqrt, store, whole_lanes
from changekit.features.columns import CELL, Columns, Part, Pending
from changekit.features.means import DIFFERENCE, LOGARITHM, LOGARITHM_FLOOR, MEAN, Means, cell_sides
from changekit.features.projection import AFTER, BEFORE, VALID, Projection
from changekit.features.stack import check_window
from changekit.imagery.sampling import SceneSample

#: The scales. LOCAL is the window that the user may choose; the others are 1, 3, 16 and 48 pixels.
PIXEL, NEAR, LOCAL, AREA, WIDE = range(5)

_FIT_PIXELS = 20_000
_VARIANCE_FLOOR = 0.003  # of the scene's; a flatter window has a correlation near zero

_DATES, _EDGES = ("before", "after"), ("edges_before", "edges_after")
_MOMENTS = "deviation_before", "deviation_after", "correlation"
_RATIOS = "ratio", "smooth_ratio"
#: The columns before the colours, in order: group, measures, and the scales of each measure.
_LAYOUT = (
    ("detail", _DATES, (PIXEL, NEAR, LOCAL)),
    ("surroundings", _DATES, (AREA, WIDE)),
    ("ratio", _RATIOS, (NEAR,)),
    ("alteration", ("alteration",), (LOCAL, AREA)),
    ("texture", _EDGES, (LOCAL, AREA, WIDE)),
    ("texture", _MOMENTS, (AREA, WIDE)),
)

#: What a column measures, or the later and the earlier measure of a difference.
Measure = str | tuple[str, str]


@dataclass(frozen=True, eq=False)
class ContextFeatures:
    """Window means of a few planes, so that the cost hardly grows with the number of bands."""

    projection: Projection
    window: int
    #: Whether the last columns are differences between the dates' means.
    differences: bool = True
    #: The two widest scales are measured once in so many pixels, down and across.
    alignment: int = CELL

    name, shift_invariant = "context", True

    def __post_init__(self) -> None:
        check_window(self.window)
        if not isinstance(self.projection, Projection) or self.alignment not in (1, CELL):
            raise ValueError("context features need a projection, and cells of a known size")

    @classmethod
    def fit(cls, sample: SceneSample, *, window: int = 5) -> "ContextFeatures":
        return cls(Projection.fit(*sample.pixels(_FIT_PIXELS)), window)

    @property
    def halo(self) -> int:
        """The widest window, and two pixels more for the gradient of a 3 × 3 mean."""
        return max(self.window, *cell_sides(self.alignment)) // 2 + 2

    @cached_property
    def names(self) -> tuple[str, ...]:
        sides = 1, 3, self.window, *cell_sides(self.alignment)
        return tuple(
            "_less_".join(f"{one}_{sides[scale]}" for one in np.atleast_1d(measure))
            for measure, scale in self._columns
        )

    @property
    def subgroups(self) -> dict[str, tuple[int, ...]]:
        groups: dict[str, tuple[int, ...]] = {}
        for column, group in enumerate(self._columns.values()):
            groups[group] = (*groups.get(group, ()), column)
        return groups

    @cached_property
    def _colours(self) -> tuple[str, ...]:
        return tuple(f"colour{number + 1}" for number in range(self.projection.colours))

    @cached_property
    def _compared(self) -> tuple[tuple[str, str], ...]:
        colours, half = self._colours, len(self._colours) // 2
        pairs = zip(colours[half:], colours[:half], strict=True) if len(colours) % 2 == 0 else ()
        return (("after", "before"), *pairs) if self.differences else ()

    @cached_property
    def _columns(self) -> dict[tuple[Measure, int], str]:
        """The measure and the scale of each column, and its group."""
        colours = "colour", self._colours, (LOCAL, AREA, WIDE)
        differences = "difference", self._compared, (LOCAL, AREA)
        return {
            (measure, scale): group
            for group, measures, scales in (*_LAYOUT, colours, differences)
            for measure in measures
            for scale in scales
        }

    @cached_property
    def _planes(self) -> tuple[str, ...]:
        return "valid", "alteration", *_DATES, *self._colours, *_EDGES, "smooth_ratio"

    @cached_property
    def _fine_steps(self) -> tuple[np.ndarray, np.ndarray]:
        """The numbers of the columns that are held at every pixel, and how each is made."""
        fine = [column for column in self._columns if column[1] < AREA]

        def step(measure: Measure, scale: int) -> tuple[int, ...]:
            if measure in self._planes:
                kind = LOGARITHM if measure == "alteration" else MEAN
                return kind, self._planes.index(measure), scale
            later, earlier = ("after", "before") if isinstance(measure, str) else measure
            return DIFFERENCE, fine.index((later, scale)), fine.index((earlier, scale))

        return self._numbers(fine), np.array([step(*column) for column in fine])

    @cached_property
    def _coarse_layers(self) -> dict[tuple[Measure, int], int]:
        """The order in which the coarse columns are computed, which is that of the planes."""
        plain = self._planes[BEFORE:-1]
        area: tuple[Measure, ...] = "alteration", *plain, *_MOMENTS, *self._compared
        held = [*((m, AREA) for m in area), *((m, WIDE) for m in (*plain, *_MOMENTS))]
        return {column: layer for layer, column in enumerate(held)}

    def _numbers(self, columns: Iterable[tuple[Measure, int]]) -> np.ndarray:
        numbers = {column: number for number, column in enumerate(self._columns)}
        return np.array([numbers[column] for column in columns])

    def __call__(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        return self.describe(before, after)[..., :, :]

    def describe(self, before: np.ndarray, after: np.ndarray) -> Columns:
        """The columns of (band, y, x) blocks of whole cells, without their halo."""
        inside = np.subtract(before.shape[1:], 2 * self.halo)
        if inside.min() <= 0 or (inside % self.alignment).any():
            raise ValueError(f"blocks need whole cells, and a halo of {self.halo} pixels")
        planes = self.projection(before, after, spare=len(_EDGES) + 1)
        means, (numbers, steps) = Means(planes[VALID], before.shape[2], self.halo), self._fine_steps
        height, width = means.height, means.width
        with np.errstate(all="ignore"):  # at gaps, and in lanes past the edge
            _compare_near(means.near(planes[BEFORE : AFTER + 1]), means.valid, planes)
            rows = means.of_pixels(planes, steps, (1, 3, int(self.window)))
            fine, coarse = Pending(numbers, rows, height), self._coarse(planes[:-1], means)
        if self.alignment == CELL:
            return Columns(height, width, (fine,), (coarse,))
        at_pixels = Columns.of(coarse.values[:, :height, :width]).fine[0].values
        return Columns(height, width, (fine, Part(coarse.numbers, at_pixels)))

    def _coarse(self, planes: np.ndarray, means: Means) -> Part:
        at, cell = self._coarse_layers, self.alignment
        out = scratch(len(at), means.height // cell + 1, whole_lanes(means.width // cell + 1))
        plain = [(VALID, plane) for plane in range(len(planes))]
        pairs = np.array([*plain, (BEFORE, BEFORE), (AFTER, AFTER), (BEFORE, AFTER)])
        means.of_corners(planes, pairs, cell, out[: len(pairs) - 1], out[at["before", WIDE] :])
        # Some measures are more than a mean.
        alteration = out[at["alteration", AREA]]
        np.log(alteration + LOGARITHM_FLOOR, alteration)
        for scale in AREA, WIDE:
            _correlate(*(out[at[measure, scale]] for measure in (*_DATES, *_MOMENTS)))
        for pair in self._compared:
            np.subtract(*(out[at[measure, AREA]] for measure in (*pair, pair)))
        return Part(self._numbers(at), out)


@in_place
def _compare_near(near: np.ndarray, valid: np.ndarray, planes: np.ndarray) -> None:
    """Fill the last three planes from both dates' 3 × 3 means: their edges, and their difference.

    An edge is the length of the central difference. The outermost two pixels are left unwritten.
    """
    count, rows, stride = planes.shape
    for y in range(2, rows - 2):
        for x in range(2, stride, WIDTH):
            seen = load(valid, (y * stride if len(valid) > 1 else 0) + x)
            first = (y - 1) * stride + x - 1
            second = first + (rows - 2) * stride
            ratio = (load(near, second) - load(near, first)) * seen
            store(planes, ((count - 1) * rows + y) * stride + x, ratio)
            for date in range(2):
                at = second if date else first
                down = load(near, at + stride) - load(near, at - stride)
                across = load(near, at + 1) - load(near, at - 1)
                edge = sqrt(multiply_add(down, down, across * across)) * seen
                store(planes, ((count - 3 + date) * rows + y) * stride + x, edge)


def _correlate(
    a: np.ndarray, b: np.ndarray, aa: np.ndarray, bb: np.ndarray, ab: np.ndarray
) -> None:
    """Turn the means of a², b² and ab into the two deviations and the correlation."""
    first, second = np.maximum(aa - a * a, 0), np.maximum(bb - b * b, 0)
    ab -= a * b
    ab /= np.sqrt((first + _VARIANCE_FLOOR) * (second + _VARIANCE_FLOOR))
    np.sqrt(first, aa)
    np.sqrt(second, bb)
