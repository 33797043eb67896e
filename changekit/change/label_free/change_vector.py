"""The measure for optical data: the difference of matched dates, in units of its usual scatter."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from changekit.change.label_free.radiometry import Match, match_for, require_floats
from changekit.change.label_free.sample import Sample
from changekit.change.label_free.smoothing import CONTEXT_SIGMA, blur_in_context, reach
from changekit.change.label_free.statistics import bulk, contrast, midway_cut
from changekit.jit import compiled

SIGMA = 0.8
TOLERANCE = 0.15  # of a band's contrast: smaller differences are noise, however clean the pair
CORE = 0.55  # the share of the scene that is taken to be unchanged
FIT_PIXELS = 10_000
# Distances are scaled so that unchanged ground has a root mean square of at most 1.
SATURATION = 6.0  # keeps glaring change from bleeding outwards and from hiding milder change
LEAST_CUT, HIGHEST_FLOOR = 1.4, 2.2


@dataclass(frozen=True, eq=False)
class ChangeVector:
    """The smoothed length of ``whitening`` (lower triangular) times the matched difference."""

    match: Match
    whitening: np.ndarray

    def __post_init__(self) -> None:
        require_floats("whitening", self.whitening, self.match.gain.shape * 2)

    @property
    def method(self) -> str:
        return "reweighted change vector, with brightness matched between the dates"

    @property
    def halo(self) -> int:
        return reach(SIGMA, CONTEXT_SIGMA)

    def strength(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        match = self.match
        if not before.shape == after.shape == (len(match.gain), *before.shape[-2:]):
            raise ValueError(f"blocks of {before.shape} and {after.shape} do not fit the model")
        dates = (np.ascontiguousarray(date, np.float32) for date in (before, after))
        distance = _distances(*dates, match.gain, match.offset, match.ceiling, self.whitening)
        return blur_in_context(distance, SIGMA)


class Relation(NamedTuple):
    """How the dates relate on some pixels, and how far every pixel lies from that."""

    gain: np.ndarray
    offset: np.ndarray
    whitening: np.ndarray
    distance: np.ndarray

    @property
    def tightness(self) -> float:
        """Minus half the log determinant of the scatter, in units that favour neither date."""
        return float(np.log(np.diag(self.whitening) * np.sqrt(self.gain)).sum())


def fit_change_vector(sample: Sample) -> tuple[ChangeVector, float]:
    """The measure and its cut."""
    gain, offset, whitening, _ = relate(sample.before, sample.after)
    measure = ChangeVector(match_for(sample, gain, offset), whitening.astype(np.float32))
    strength = sample.evaluate(measure.strength, measure.halo)
    # Ground that varies from place to place, as farmland does, needs a higher cut than noise.
    centre, deviation = bulk(np.log(np.maximum(strength, 1e-3)))
    floor = np.clip(np.exp(centre + 2.5 * deviation), LEAST_CUT, HIGHEST_FLOOR)
    return measure, midway_cut(strength, float(floor))


def relate(before: np.ndarray, after: np.ndarray) -> Relation:
    """Fit (band, pixel) values on their unchanged part, as in a minimum covariance determinant."""
    step = -(-before.shape[1] // FIT_PIXELS)
    before, after = before[:, ::step], after[:, ::step]
    contrasts = _contrast_or_level(before), _contrast_or_level(after)

    def refit(distance: np.ndarray, limit: float) -> Relation:
        return _relate_on(before, after, distance <= limit, contrasts)

    def concentrate(distance: np.ndarray) -> Relation:
        for _ in range(8):
            relation = refit(distance, np.quantile(distance, CORE))
            distance = relation.distance
        return relation

    # A large change can capture a fit that starts from all pixels, so also start from no gain.
    difference = (after - before) / contrasts[0][:, None]
    difference -= np.array([bulk(band)[0] for band in difference])[:, None]
    starts = np.zeros(before.shape[1]), np.linalg.norm(difference, axis=0)
    relation = max(map(concentrate, starts), key=lambda found: found.tightness)

    # The core understates the scatter, so take back all that is plausibly unchanged.
    widening = np.sqrt(special.chdtri(len(before), 0.01) / special.chdtri(len(before), 0.5))
    for _ in range(3):
        relation = refit(relation.distance, max(widening * np.quantile(relation.distance, 0.4), 1))
    return relation


def _contrast_or_level(date: np.ndarray) -> np.ndarray:
    """Never zero, and never so small that float32 rounding would count as change."""
    least = np.maximum(0.1 * date.std(axis=1), 1e-4 * np.abs(date).mean(axis=1))
    return np.maximum(contrast(date), np.maximum(least, 1e-12))


def _relate_on(
    before: np.ndarray, after: np.ndarray, kept: np.ndarray, contrasts: tuple[np.ndarray, ...]
) -> Relation:
    first, second = before[:, kept].std(axis=1), after[:, kept].std(axis=1)
    varies = (first > 1e-3 * contrasts[0]) & (second > 1e-3 * contrasts[1])
    gain = np.divide(first, second, out=np.ones_like(first), where=varies)
    difference = gain[:, None] * after - before
    offset = -difference[:, kept].mean(axis=1)
    difference += offset[:, None]
    tolerance = TOLERANCE**2 * (contrasts[0] ** 2 + (gain * contrasts[1]) ** 2) / 2
    scatter = np.cov(difference[:, kept], bias=True) + np.diag(tolerance)
    whitening = np.tril(np.linalg.inv(np.linalg.cholesky(scatter * len(before))))
    return Relation(gain, offset, whitening, np.linalg.norm(whitening @ difference, axis=0))


@compiled
def _distances(
    before: np.ndarray,
    after: np.ndarray,
    gain: np.ndarray,
    offset: np.ndarray,
    ceiling: np.ndarray,
    whitening: np.ndarray,
) -> np.ndarray:
    bands, height, width = before.shape
    distances = np.zeros((height, width), np.float32)
    difference = np.empty((bands, width), np.float32)
    variate, lit = np.empty(width, np.float32), np.empty(width, np.bool_)
    for y in range(height):
        row = distances[y]
        lit[:] = False
        for band in range(bands):
            first, second, own = before[band, y], after[band, y], difference[band]
            scale, shift, top = gain[band], offset[band], ceiling[band]
            for x in range(width):
                own[x] = _at_most(scale * second[x] + shift, top) - _at_most(first[x], top)
            for x in range(width):
                lit[x] |= (first[x] != 0) | (second[x] != 0)
            variate[:] = 0
            for other in range(band + 1):
                weight, values = whitening[band, other], difference[other]
                for x in range(width):
                    variate[x] += weight * values[x]
            for x in range(width):
                row[x] += variate[x] * variate[x]
        for x in range(width):  # fill of zeros at both dates would otherwise differ by the offset
            row[x] = _at_most(np.sqrt(row[x]), np.float32(SATURATION)) * np.float32(lit[x])
    return distances


@compiled
def _at_most(value: float, top: float) -> float:
    return top if value > top else value  # NaN passes through
