"""The measure for optical data: the difference of matched dates, in units of its usual scatter."""

from dataclasses import dataclass

import numpy as np

from changekit.change.label_free.background import Background
from changekit.change.label_free.match import Match, match_for, require_floats
from changekit.change.label_free.relation import fit_relation
from changekit.change.label_free.sample import Sample
from changekit.change.label_free.smoothing import CONTEXT_SIGMA, blur_in_context
from changekit.change.label_free.statistics import contrast, midway_cut, robust_mode
from changekit.compiled.jit import compiled
from changekit.features.filters import reach

SIGMA = 0.8
SHIFT = 0.3  # pixels of misregistration that are expected even of well aligned dates
# Distances are scaled so that unchanged ground has a root mean square of at most 1.
SATURATION = 4.5  # keeps extreme change from bleeding outwards and from hiding milder change
LEAST_CUT, HIGHEST_FLOOR = 1.3, 2.2


@dataclass(frozen=True, eq=False)
class ChangeVector:
    """The smoothed length of ``whitening`` (lower triangular) times the matched difference.

    A slight shift makes edges differ, so the length is discounted where both dates have the same
    gradient, by ``edge_weight`` for each band.
    """

    match: Match
    whitening: np.ndarray
    edge_weight: np.ndarray

    method = "reweighted change vector of brightness-matched bands"
    halo = 1 + reach(SIGMA, CONTEXT_SIGMA)

    def __post_init__(self) -> None:
        require_floats("whitening", self.whitening, self.match.gain.shape * 2)
        require_floats("edge_weight", self.edge_weight, self.match.gain.shape)

    def strength(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        match = self.match
        if not before.shape == after.shape == (len(match.gain), *before.shape[-2:]):
            raise ValueError(f"blocks of {before.shape} and {after.shape} do not fit the model")
        before, after = (np.ascontiguousarray(date, np.float32) for date in (before, after))
        distances = _distances(
            before, after, match.gain, match.offset, match.ceiling, self.whitening, self.edge_weight
        )
        return blur_in_context(distances, SIGMA)


def fit_change_vector(
    sample: Sample, background: Background, shift: float
) -> tuple[ChangeVector, float]:
    """The measure and its cut, for dates that lie up to ``shift`` pixels apart."""
    unchanged = background.unchanged_pixels()
    contrasts = contrast(
        sample.winsorised[..., background.varied(np.arange(len(background.weights)))]
    )
    before, after = sample.winsorised[..., unchanged]
    relation = fit_relation(before, after, contrasts)
    tolerated = max(SHIFT, shift)
    measure = ChangeVector(
        match_for(sample, relation.gain, relation.offset),
        relation.whitening.astype(np.float32),
        (tolerated / 2 / relation.deviation).astype(np.float32),  # a difference spans two pixels
    )
    strength = sample.evaluate(measure.strength, measure.halo)
    # Ground that varies from place to place, as farmland does, needs a higher cut than noise.
    centre, spread = robust_mode(np.log(np.maximum(strength[background.varied(unchanged)], 1e-3)))
    floor = np.clip(np.exp(centre + 2.5 * spread), LEAST_CUT, HIGHEST_FLOOR)
    return measure, midway_cut(strength[background.counted_pixels()], float(floor))


@compiled
def _distances(
    before: np.ndarray,
    after: np.ndarray,
    gain: np.ndarray,
    offset: np.ndarray,
    ceiling: np.ndarray,
    whitening: np.ndarray,
    edge_weight: np.ndarray,
) -> np.ndarray:
    """The discounted length at each pixel but the outermost."""
    bands, height, width = len(before), before.shape[1] - 2, before.shape[2] - 2
    distances = np.zeros((height, width), np.float32)
    difference = np.empty((bands, width), np.float32)
    variate, edges = np.empty(width, np.float32), np.empty(width, np.float32)
    lit = np.empty(width, np.bool_)  # zero fill at both dates must not differ by the offset
    for y in range(height):
        row = distances[y]
        lit[:], edges[:] = False, 0
        for band in range(bands):
            first, second, own = before[band, y + 1, 1:], after[band, y + 1, 1:], difference[band]
            scale, shift, top = gain[band], offset[band], ceiling[band]
            for x in range(width):
                own[x] = _at_most(scale * second[x] + shift, top) - _at_most(first[x], top)
            for x in range(width):
                lit[x] |= (first[x] != 0) | (second[x] != 0)
            _add_shared_edges(edges, before[band], after[band], y, edge_weight[band], scale)
            _add_squared_variate(row, variate, whitening[band, : band + 1], difference)
        for x in range(width):
            length = np.sqrt(row[x] / (np.float32(1) + max(edges[x], np.float32(0))))
            row[x] = _at_most(length, np.float32(SATURATION)) * np.float32(lit[x])
    return distances


@compiled
def _add_shared_edges(
    total: np.ndarray, first: np.ndarray, second: np.ndarray, y: int, weight: float, gain: float
) -> None:
    """Add the product of the dates' gradients along row ``y + 1``, where both are known."""
    for a, b, c, d in (
        (first[y, 1:], first[y + 2, 1:], second[y, 1:], second[y + 2, 1:]),
        (first[y + 1], first[y + 1, 2:], second[y + 1], second[y + 1, 2:]),
    ):
        for x in range(len(total)):
            product = (weight * (b[x] - a[x])) * (weight * gain * (d[x] - c[x]))
            total[x] += np.float32(0) if np.isnan(product) else product


@compiled
def _add_squared_variate(
    total: np.ndarray, variate: np.ndarray, weights: np.ndarray, difference: np.ndarray
) -> None:
    variate[:] = 0
    for band, weight in enumerate(weights):
        values = difference[band]
        for x in range(len(total)):
            variate[x] += weight * values[x]
    for x in range(len(total)):
        total[x] += variate[x] * variate[x]


@compiled
def _at_most(value: np.float32, top: np.float32) -> np.float32:
    return top if value > top else value  # NaN passes through
