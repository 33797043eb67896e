"""The default recipe's features: each pixel in its context, at five scales."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from changekit.compiled.jit import in_place
from changekit.compiled.simd import (
    WIDTH,
    at_least,
    load,
    log,
    multiply_add,
    scratch,
    sqrt,
    store,
    whole_lanes,
)
from changekit.features.columns import CELL, Columns, Part
from changekit.features.means import Means, cell_sides
from changekit.features.projection import AFTER, ALTERATION, BEFORE, VALID, Projection
from changekit.features.stack import check_window
from changekit.imagery.sampling import SceneSample

#: The scales. LOCAL is the window that the user may choose; the others are 1, 3, 16 and 48 pixels.
PIXEL, NEAR, LOCAL, AREA, WIDE = range(5)

_FIT_PIXELS = 20_000
_ALTERATION_FLOOR = 0.1  # in deviations of the unchanged pixels; keeps the logarithm finite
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
    def _layers(self) -> "tuple[_Layers, _Layers]":
        """The order in which the fine and the coarse columns are computed: that of the planes."""
        planes, columns = (*_DATES, *self._colours, *_EDGES), list(self._columns)
        fine = (
            (PIXEL, _DATES),
            (NEAR, (*_DATES, *_RATIOS)),
            (LOCAL, ("alteration", *planes, *self._compared)),
        )
        coarse = (
            (AREA, ("alteration", *planes, *_MOMENTS, *self._compared)),
            (WIDE, (*planes, *_MOMENTS)),
        )
        return _Layers(fine, columns), _Layers(coarse, columns)

    def __call__(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        return self.describe(before, after)[..., :, :]

    def describe(self, before: np.ndarray, after: np.ndarray) -> Columns:
        """The columns of (band, y, x) blocks of whole cells, without their halo."""
        inside = np.subtract(before.shape[1:], 2 * self.halo)
        if inside.min() <= 0 or (inside % self.alignment).any():
            raise ValueError(f"blocks need whole cells, and a halo of {self.halo} pixels")
        planes = self.projection(before, after, spare=len(_EDGES))
        means = Means(planes[VALID], before.shape[2], self.halo)
        with np.errstate(all="ignore"):  # at gaps, and in lanes past the edge
            smooth_ratio = scratch(1, *planes.shape[1:])
            _compare_near(means.near(planes[BEFORE : AFTER + 1]), means.valid, planes, smooth_ratio)
            fine, coarse = self._fine(planes, smooth_ratio, means), self._coarse(planes, means)
        if self.alignment == CELL:
            return Columns(means.height, means.width, (fine,), (coarse,))
        at_pixels = Columns.of(coarse.values[:, : means.height, : means.width]).fine[0].values
        return Columns(means.height, means.width, (fine, Part(coarse.numbers, at_pixels)))

    def _fine(self, planes: np.ndarray, smooth_ratio: np.ndarray, means: Means) -> Part:
        layers = self._layers[0]
        out = means.new_layers(len(layers.numbers))
        dates = planes[BEFORE : AFTER + 1]
        means.of_pixels(dates, 1, out[layers.span(PIXEL, "before", "after")])
        means.of_pixels(dates, 3, near := out[layers.span(NEAR, "before", "after")])
        np.subtract(near[1], near[0], out[layers.at["ratio", NEAR]])
        means.of_pixels(smooth_ratio, 3, out[layers.span(NEAR, "smooth_ratio", "smooth_ratio")])
        local = out[layers.span(LOCAL, "alteration", "edges_after")]
        means.of_pixels(planes[ALTERATION:], int(self.window), local)
        self._finish(layers, LOCAL, out)
        return Part(layers.numbers, out)

    def _coarse(self, planes: np.ndarray, means: Means) -> Part:
        layers, cell = self._layers[1], self.alignment
        rows, columns = means.height // cell + 1, means.width // cell + 1
        out = scratch(len(layers.numbers), rows, whole_lanes(columns))
        plain = [(VALID, plane) for plane in range(len(planes))]
        pairs = np.array([*plain, (BEFORE, BEFORE), (AFTER, AFTER), (BEFORE, AFTER)])
        area = out[layers.span(AREA, "alteration", "correlation")]
        means.of_corners(planes, pairs, cell, area, out[layers.span(WIDE, "before", "correlation")])
        for scale in AREA, WIDE:
            _correlate(*(out[layers.at[measure, scale]] for measure in (*_DATES, *_MOMENTS)))
        self._finish(layers, AREA, out)
        return Part(layers.numbers, out)

    def _finish(self, layers: "_Layers", scale: int, out: np.ndarray) -> None:
        """Take the logarithm of a scale's alteration, and the differences of its means."""
        _logarithm(out[layers.at["alteration", scale]])
        for later, earlier in self._compared:
            measures = later, earlier, (later, earlier)
            np.subtract(*(out[layers.at[measure, scale]] for measure in measures))


class _Layers:
    """Where each measure lies in a stack that holds one scale after another."""

    def __init__(self, scales: tuple, columns: list[tuple[Measure, int]]) -> None:
        held = [(measure, scale) for scale, measures in scales for measure in measures]
        self.at = {column: layer for layer, column in enumerate(held)}
        self.numbers = np.array([columns.index(column) for column in held])

    def span(self, scale: int, first: str, last: str) -> slice:
        return slice(self.at[first, scale], self.at[last, scale] + 1)


@in_place
def _compare_near(
    near: np.ndarray, valid: np.ndarray, planes: np.ndarray, ratio: np.ndarray
) -> None:
    """From both dates' 3 × 3 means: their difference, and in the last two planes their edges.

    An edge is the length of the central difference. The outermost two pixels are left unwritten.
    """
    count, rows, stride = planes.shape
    for y in range(2, rows - 2):
        for x in range(2, stride, WIDTH):
            seen = load(valid, (y * stride if len(valid) > 1 else 0) + x)
            first = (y - 1) * stride + x - 1
            second = first + (rows - 2) * stride
            store(ratio, y * stride + x, (load(near, second) - load(near, first)) * seen)
            for date in range(2):
                at = second if date else first
                down = load(near, at + stride) - load(near, at - stride)
                across = load(near, at + 1) - load(near, at - 1)
                edge = sqrt(multiply_add(down, down, across * across)) * seen
                store(planes, ((count - 2 + date) * rows + y) * stride + x, edge)


@in_place
def _logarithm(alteration: np.ndarray) -> None:
    for run in range(0, alteration.size, WIDTH):
        store(alteration, run, log(load(alteration, run) + _ALTERATION_FLOOR))


@in_place
def _correlate(
    mean_a: np.ndarray, mean_b: np.ndarray, aa: np.ndarray, bb: np.ndarray, ab: np.ndarray
) -> None:
    """Turn the means of a², b² and ab into the two deviations and the correlation."""
    for run in range(0, ab.size, WIDTH):
        a, b = load(mean_a, run), load(mean_b, run)
        first, second = at_least(load(aa, run) - a * a, 0), at_least(load(bb, run) - b * b, 0)
        store(aa, run, sqrt(first))
        store(bb, run, sqrt(second))
        spread = sqrt((first + _VARIANCE_FLOOR) * (second + _VARIANCE_FLOOR))
        store(ab, run, (load(ab, run) - a * b) / spread)
