"""A cheap first stage that settles the pixels far from the boundary, so the SVM sees only the rest.

It is a quadratic in each feature, fitted to the SVM's own answers on the sample of the scene being
mapped. A sample misses much of a large scene, so imagined pixels round it and round the support
vectors count too. The screen settles a pixel only where all those show it to be right, and never
one that is stranger than almost all of the sample.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from changekit.change.classifier import PixelClassifier
from changekit.change.logistic import fit_logistic
from changekit.change.pixels import scene_features, tiles_of
from changekit.features.filters import with_halo
from changekit.jit import compiled
from changekit.raster.classes.naming import NODATA
from changekit.raster.pairs.pair import Pair
from changekit.simd import (
    WIDTH,
    aligned,
    at_least,
    at_most,
    load,
    multiply_add,
    store,
    whole_lanes,
)

#: The verdicts, beside NODATA. The first two are the values of a map.
SAME, CHANGED, UNSURE = 0, 1, 2

_RUN = 32 * WIDTH
_FIT_PIXELS, _IMAGINED_PIXELS = 20_000, 30_000
_FAMILIAR = 0.999  # the share of the sample that is near enough to its centre to be settled
_SAFETY = 0.1  # the band left to the SVM is widened on each side by this share of its width


@dataclass(frozen=True, eq=False)
class Screen:
    """Σ (linear·z + square·z²) of z = gain·x + offset, the rows of ``terms``, and its bounds."""

    terms: np.ndarray
    limit: float
    low: float = -math.inf
    high: float = math.inf
    radius: float = 0.0

    @classmethod
    def fit(cls, pair: Pair, classifier: PixelClassifier, cut: float) -> "Screen":
        scaling = classifier.scaling
        seen = scene_features(pair, classifier.features, _FIT_PIXELS, 0)
        vectors = classifier.machine.vectors * scaling.spread + scaling.centre
        imagined = _imagine(seen, vectors.astype(np.float32))
        rows = np.concatenate([seen, imagined])
        evidence = classifier.evidence(rows.T) - cut
        # Those near the boundary decide its shape, so only a few of the others are needed.
        kept = (np.abs(evidence) < 1) | (np.arange(len(rows)) % 8 == 0)
        z = scaling(rows[kept]).T
        beta = fit_logistic(np.vstack([z, z * z]), evidence[kept] >= 0, np.ones(kept.sum()), 1, 8)
        terms = [1 / scaling.spread, -scaling.centre / scaling.spread, *np.split(beta[1:], 2)]
        screen = cls(np.ascontiguousarray(np.transpose(terms), np.float32), scaling.limit)
        return screen._bounded(pair, classifier, cut, imagined.T, -beta[0])

    def __call__(self, columns: np.ndarray) -> np.ndarray:
        """The verdict on each pixel of the features, (column, pixel)."""
        return _sort(*self._measure(columns), self.low, self.high, self.radius)

    def _measure(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if len(columns) != len(self.terms):
            raise ValueError(f"expected {len(self.terms)} columns, got {len(columns)}")
        count = columns.shape[1]
        if count % WIDTH:
            columns = np.pad(columns, ((0, 0), (0, whole_lanes(count) - count)))
        values, radii = _measure(np.ascontiguousarray(columns, np.float32), self.terms, self.limit)
        return values[:count], radii[:count]

    def _bounded(
        self,
        pair: Pair,
        classifier: PixelClassifier,
        cut: float,
        imagined: np.ndarray,
        middle: float,
    ) -> "Screen":
        measured = [(*self._measure(imagined), classifier.evidence(imagined) >= cut)]
        for tile in pair.sample():
            for _, *dates in tiles_of(*with_halo(tile, classifier.halo), classifier.halo):
                columns = classifier.features(*dates).reshape(len(self.terms), -1)
                columns = columns.compress(~np.isnan(columns[0]), axis=1)
                measured.append((*self._measure(columns), classifier.evidence(columns) >= cut))
        values, radii, changed = map(np.concatenate, zip(*measured, strict=True))
        radius = float(np.quantile(radii[imagined.shape[1] :], _FAMILIAR))
        low = float(values[changed & (radii <= radius)].min(initial=middle))
        high = float(values[~changed & (radii <= radius)].max(initial=middle))
        low, high = low - _SAFETY * (high - low), high + _SAFETY * (high - low)
        return replace(self, low=low, high=high, radius=radius)


def _imagine(seen: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """The vectors, and real pixels or vectors moved by up to half the difference of two others."""
    rng = np.random.default_rng(0)
    pool = np.concatenate([rng.choice(rows, 2000) for rows in (seen, vectors)])
    start, first, second = rng.choice(pool, (3, _IMAGINED_PIXELS))
    shares = rng.random((_IMAGINED_PIXELS, 1), np.float32) / 2
    return np.concatenate([vectors, start + shares * (first - second)])


@compiled
def _measure(columns: np.ndarray, terms: np.ndarray, limit: float) -> np.ndarray:
    """The quadratic, and the squared distance from the centre."""
    count = columns.shape[1]
    out = aligned(2, count, columns)
    out[:] = 0
    # One column at a time over a run of pixels: reading them all at once defeats the prefetcher.
    for start in range(0, count, _RUN):
        for row in range(len(terms)):
            gain, offset, linear, square = (
                terms[row, 0],
                terms[row, 1],
                terms[row, 2],
                terms[row, 3],
            )
            for at in range(start, min(start + _RUN, count), WIDTH):
                z = multiply_add(load(columns, row * count + at), gain, offset)
                z = at_least(at_most(z, limit), -limit)
                store(out, at, multiply_add(multiply_add(z, square, linear), z, load(out, at)))
                store(out, count + at, multiply_add(z, z, load(out, count + at)))
    return out


@compiled
def _sort(
    values: np.ndarray, radii: np.ndarray, low: float, high: float, radius: float
) -> np.ndarray:
    verdicts = np.empty(len(values), np.uint8)
    for at in range(len(values)):
        verdict = SAME if values[at] < low else CHANGED if values[at] > high else UNSURE
        verdict = verdict if radii[at] <= radius else UNSURE
        verdicts[at] = NODATA if np.isnan(radii[at]) else verdict
    return verdicts
