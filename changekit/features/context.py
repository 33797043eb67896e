"""The default recipe's features: each pixel in its context, at five scales."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from changekit.features.projection import AFTER, ALTERATION, BEFORE, COLOURS, VALID, Projection
from changekit.features.pyramid import (
    AREA,
    LOCAL,
    NEAR,
    PIXEL,
    WIDE,
    Pyramid,
    halo_of,
    sides_of,
)
from changekit.features.stack import check_window
from changekit.jit import compiled
from changekit.simd import WIDTH, at_least, load, log, sqrt, store

_FIT_PIXELS = 20_000
_ALTERATION_FLOOR = 0.1  # in deviations of the unchanged pixels; keeps the logarithm finite
_VARIANCE_FLOOR = 0.003  # of the scene's; a flatter window has a correlation near zero

#: The columns before the colours, in order: group, measures, and the scales of each measure.
_LAYOUT = (
    ("detail", ("before", "after"), (PIXEL, NEAR, LOCAL)),
    ("surroundings", ("before", "after"), (AREA, WIDE)),
    ("ratio", ("ratio", "smooth_ratio"), (NEAR,)),
    ("alteration", ("alteration",), (LOCAL, AREA)),
    ("texture", ("edges_before", "edges_after"), (LOCAL, AREA, WIDE)),
    ("texture", ("deviation_before", "deviation_after", "correlation"), (AREA, WIDE)),
)
_COLOUR_SCALES = LOCAL, AREA, WIDE


@dataclass(frozen=True, eq=False)
class ContextFeatures:
    """Window means of a few planes, so that the cost hardly grows with the number of bands."""

    projection: Projection
    window: int

    def __post_init__(self) -> None:
        check_window(self.window)
        if not isinstance(self.projection, Projection):
            raise ValueError("context features need a projection")

    @classmethod
    def fit(
        cls, tiles: Sequence[tuple[np.ndarray, np.ndarray]], *, window: int = 5
    ) -> "ContextFeatures":
        """Fit the projection to ``(before, after)`` tiles spread over the scene."""
        rng, share = np.random.default_rng(0), _FIT_PIXELS // len(tiles)
        dates: tuple[list, list] = [], []
        for tile in tiles:
            valid = np.flatnonzero(~np.isnan(tile[0][0]))
            picked = rng.choice(valid, min(share, len(valid)), replace=False)
            for pixels, date in zip(dates, tile, strict=True):
                pixels.append(date.reshape(len(date), -1)[:, picked])
        return cls(Projection.fit(*map(np.hstack, dates)), window)

    @property
    def halo(self) -> int:
        return halo_of(self.window)

    @property
    def names(self) -> tuple[str, ...]:
        sides = sides_of(self.window)
        return tuple(f"{measure}_{sides[scale]}" for _, measure, scale in self._columns())

    @property
    def groups(self) -> dict[str, tuple[int, ...]]:
        groups: dict[str, tuple[int, ...]] = {}
        for column, (group, _, _) in enumerate(self._columns()):
            groups[group] = (*groups.get(group, ()), column)
        return groups

    @np.errstate(all="ignore")  # the padding of each row holds anything
    def __call__(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Turn (band, y, x) blocks with their halo into float32 (column, y, x) without it."""
        columns = self._columns()
        at: dict[str, dict[int, int]] = {}
        for column, (_, measure, scale) in enumerate(columns):
            at.setdefault(measure, {})[scale] = column

        planes = self.projection(before, after)
        pyramid = Pyramid(planes[VALID], before.shape[2], self.window)
        out = pyramid.layers(len(columns))
        dates = {"before": planes[BEFORE], "after": planes[AFTER]}
        near = {date: pyramid.near_mean(plane) for date, plane in dates.items()}
        for date, plane in dates.items():
            pyramid.means(plane, out, at[date])
            pyramid.means(pyramid.gradient(near[date]), out, at[f"edges_{date}"])
            pyramid.means(plane * plane, out, at[f"deviation_{date}"])
        pyramid.means(dates["before"] * dates["after"], out, at["correlation"])
        pyramid.means(pyramid.difference(near["after"], near["before"]), out, at["smooth_ratio"])
        pyramid.means(planes[ALTERATION], out, at["alteration"])
        for number, plane in enumerate(planes[COLOURS:], 1):
            pyramid.means(plane, out, at[f"colour{number}"])

        for scale, column in at["ratio"].items():
            np.subtract(out[at["after"][scale]], out[at["before"][scale]], out=out[column])
        for column in at["alteration"].values():
            _take_logarithm(out[column])
        moments = "before", "after", "deviation_before", "deviation_after", "correlation"
        for scale in at["correlation"]:
            _finish_texture(*(out[at[measure][scale]] for measure in moments))
        return out[..., : before.shape[2] - 2 * self.halo]

    def _columns(self) -> list[tuple[str, str, int]]:
        colours = tuple(f"colour{number + 1}" for number in range(self.projection.colours))
        return [
            (group, measure, scale)
            for group, measures, scales in (*_LAYOUT, ("colour", colours, _COLOUR_SCALES))
            for measure in measures
            for scale in scales
        ]


@compiled
def _take_logarithm(alteration: np.ndarray) -> None:
    for at in range(0, alteration.size, WIDTH):
        store(alteration, at, log(load(alteration, at) + _ALTERATION_FLOOR))


@compiled
def _finish_texture(
    mean_a: np.ndarray, mean_b: np.ndarray, aa: np.ndarray, bb: np.ndarray, ab: np.ndarray
) -> None:
    """Turn the means of a², b² and ab into the two deviations and the correlation, in place."""
    for at in range(0, ab.size, WIDTH):
        a, b = load(mean_a, at), load(mean_b, at)
        first, second = at_least(load(aa, at) - a * a, 0), at_least(load(bb, at) - b * b, 0)
        store(aa, at, sqrt(first))
        store(bb, at, sqrt(second))
        spread = sqrt((first + _VARIANCE_FLOOR) * (second + _VARIANCE_FLOOR))
        store(ab, at, (load(ab, at) - a * b) / spread)
