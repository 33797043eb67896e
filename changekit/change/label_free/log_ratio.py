"""The measure for radar, whose noise and change are both multiplicative."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from changekit.change.label_free.background import Background
from changekit.change.label_free.match import Match, match_for, ratio_gain, require_floats
from changekit.change.label_free.sample import WIDE, Sample
from changekit.change.label_free.smoothing import CONTEXT_SIGMA, blur_in_context
from changekit.change.label_free.statistics import midway_cut, rms, robust_mode
from changekit.features.filters import blur, reach
from changekit.imagery.backscatter import LOOK_SIGMA

SIGMAS = (0.7, 1.5, 3.0)
DARK_SHARE = 0.15  # of the mean level: far below it, ratios are mostly sensor noise
LEAST_RATIO = 0.3  # as a natural logarithm: 2.6 dB of amplitude
SPECKLE_REACH = 6  # deviations; what lies further out than that is ground, not speckle
NOISE_REACH = 3.5  # deviations of unchanged ground, whose tails are heavier than normal


@dataclass(frozen=True, eq=False)
class LogRatio:
    """The root mean square over bands of the smoothed ln((after + dark) / (before + dark))."""

    match: Match
    dark: np.ndarray
    centre: np.ndarray
    sigma: float

    method = "log ratio of local means"

    def __post_init__(self) -> None:
        require_floats("dark", self.dark, self.match.gain.shape)
        require_floats("centre", self.centre, self.match.gain.shape)
        if not (self.dark > 0).all() or not 0 < self.sigma <= max(SIGMAS):
            raise ValueError(f"dark must be positive, and sigma from 0 to {max(SIGMAS)}")

    @property
    def halo(self) -> int:
        return reach(LOOK_SIGMA, self.sigma, CONTEXT_SIGMA)

    def ratios(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """The signed log ratio of each band, without the halo."""
        return np.stack([self._ratio(before[k], after[k], k) for k in range(len(before))])

    def strength(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        total = np.square(self._ratio(before[0], after[0], 0))
        for band in range(1, len(before)):
            total += np.square(self._ratio(before[band], after[band], band))
        total /= len(before)
        return np.sqrt(total, out=total)

    def _ratio(self, before: np.ndarray, after: np.ndarray, band: int) -> np.ndarray:
        ratio = self._level(after * self.match.gain[band] + self.match.offset[band], band)
        ratio /= self._level(before, band)
        ratio = blur_in_context(np.log(ratio, out=ratio), self.sigma)
        ratio -= self.centre[band]
        return ratio

    def _level(self, plane: np.ndarray, band: int) -> np.ndarray:
        level = blur(np.clip(plane, 0, self.match.ceiling[band]), LOOK_SIGMA)
        level += self.dark[band]
        return level


class _Fit(NamedTuple):
    measure: LogRatio
    cut: float
    clear: bool  # whether the change, rather than the noise, decided the cut
    found: float  # the summed strength above the cut: an area would grow by blurring alone


def fit_log_ratio(
    sample: Sample, background: Background, speckled: bool, shift: float
) -> tuple[LogRatio, float]:
    """The measure and its cut, with as little smoothing as the speckle allows."""
    every_band = len(sample.bands) == len(sample.before)
    before, after = np.maximum(sample.wide if every_band else sample.blurred(WIDE), 0)
    unchanged = background.unchanged_pixels()
    level = _mean_level(before)
    gain = ratio_gain(before[:, unchanged], after[:, unchanged])
    # Gain and noise are not measured in a flood, nor on water, whose speckle is damped.
    darker = (np.minimum(before, after * gain[:, None]) / level)[:, unchanged].mean(axis=0)
    unchanged = unchanged[darker >= 0.7 * darker.mean()]
    gain = ratio_gain(before[:, unchanged], after[:, unchanged])
    dark = (DARK_SHARE * level[:, 0]).astype(np.float32)
    measure = LogRatio(match_for(sample, gain, 0 * gain), dark, 0 * dark, SIGMAS[0])

    least = LEAST_RATIO
    if not speckled:  # haze squeezes an optical band into a few percent of its level
        spread = np.log(before + dark[:, None]).std(axis=1).mean()
        least = float(np.clip(spread, LEAST_RATIO / 10, LEAST_RATIO))

    if shift > 0.5:  # less stays under the least ratio anyway
        least = max(least, shift * _ratio_of_a_step(sample, measure))

    counted = background.counted_pixels()
    measures = [replace(measure, sigma=sigma) for sigma in SIGMAS]
    ratios = [sample.evaluate(one.ratios, one.halo) for one in measures]
    # Speckle is what smoothing removes. The widest Gaussian leaves about as much as it last took.
    removed = [1.48 * np.median(rms((own - ratios[-1])[:, unchanged])) for own in ratios[:-1]]
    speckles = [*removed, removed[-1]]
    fits = [
        _fit_cut(*trial, unchanged, counted, least)
        for trial in zip(measures, ratios, speckles, strict=True)
    ]
    most = max(fits, key=lambda fit: fit.found)
    chosen = next((fit for fit in fits if fit.clear), most)
    return chosen.measure, chosen.cut


def _ratio_of_a_step(sample: Sample, measure: LogRatio) -> float:
    """The strength that all but the sharpest edges stay under when BEFORE moves by a pixel."""
    ones = np.ones_like(measure.dark)
    plain = replace(measure, match=replace(measure.match, gain=ones))

    def strength(before: np.ndarray, _: np.ndarray) -> np.ndarray:
        still = before[:, :-1, :-1]
        strengths = []
        for moved in (before[:, 1:, :-1], before[:, :-1, 1:]):
            gaps = np.isnan(moved + still)  # both dates must have the same
            strengths.append(plain.strength(still, np.where(gaps, still, moved)))
        return np.maximum(*strengths)[1:, 1:]

    return float(np.quantile(sample.evaluate(strength, measure.halo + 1), 0.998))


def _mean_level(date: np.ndarray) -> np.ndarray:
    """Each band's mean, as a column. A few ships or roofs would swamp a plain mean of intensity."""
    level = np.minimum(date, np.quantile(date, 0.98, axis=1, keepdims=True)).mean(axis=1)
    return np.where(level > 0, level, 1)[:, None]


def _fit_cut(
    measure: LogRatio,
    ratios: np.ndarray,
    speckle: float,
    unchanged: np.ndarray,
    counted: np.ndarray,
    least: float,
) -> _Fit:
    """Centre the measure and place its cut."""
    centre, deviation = np.transpose([robust_mode(band[unchanged]) for band in ratios])
    ratios = ratios - centre[:, None]
    strength, noise = rms(ratios[:, counted]), float(rms(deviation))
    # Widespread change widens the mode too, but unlike speckle it survives smoothing.
    floor = max(least, min(NOISE_REACH * noise, max(LEAST_RATIO, SPECKLE_REACH * speckle)))
    cut = midway_cut(strength, float(floor))
    centred = replace(measure, centre=centre.astype(np.float32))
    return _Fit(centred, cut, cut > floor, strength[strength > cut].sum())
