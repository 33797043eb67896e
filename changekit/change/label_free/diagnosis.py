"""What kind of imagery a sample holds."""

from dataclasses import dataclass

import numpy as np

from changekit.change.label_free.match import ratio_gain
from changekit.change.label_free.relation import fit_relation
from changekit.change.label_free.sample import Sample
from changekit.imagery.backscatter import is_signed, relative_detail

SPECKLE = 0.08  # optical images stay under about 0.07, and unfiltered radar is over 0.1


@dataclass(frozen=True)
class Diagnosis:
    """Traits that most bands share. Pairs of values are for BEFORE and AFTER."""

    grain: np.ndarray  # the median departure of a pixel from its neighbours, over their level
    dark_grain: np.ndarray  # the same, but on the darkest ground, which cloud is not
    structured: np.ndarray  # whether a date shows more than noise
    shared_grain: float  # the dates' correlation in fine detail: texture repeats, speckle does not
    shared_layout: float  # their correlation in local means, in the band where it is highest
    persistent: float  # the share of the ground that plainly kept its pattern
    signed: bool
    one_or_two_bands: bool
    needs_offset: bool

    @property
    def speckled(self) -> bool:
        return not self.signed and self.grain.max() > SPECKLE and self.shared_grain < 0.5

    @property
    def suits_ratio(self) -> bool:
        """Filtered radar looks like an optical band, so few bands get a ratio if it can work."""
        return (self.speckled or self.one_or_two_bands) and not (self.signed or self.needs_offset)

    @property
    def radar_and_optical(self) -> bool:
        smooth, rough = np.argsort(self.grain)
        lacks_grain = 0 < 2.5 * self.grain[smooth] < self.grain[rough]
        all_over = 1.5 * self.dark_grain[smooth] < self.grain[rough]
        unlike = self.shared_layout < 0.5 and self.persistent < 0.02
        return self.speckled and lacks_grain and all_over and self.structured[smooth] and unlike


def diagnose(sample: Sample) -> Diagnosis:
    dates, bands, fine, wide = sample.winsorised, sample.bands, sample.fine, sample.wide
    detail = dates[:, bands] - fine
    relative = relative_detail(dates[:, bands], fine)
    # Speckle grows with the signal. Other noise looks like it only on dark ground.
    bright = wide >= np.quantile(wide, 0.5, axis=2, keepdims=True)
    dark = wide <= np.quantile(wide, 0.15, axis=2, keepdims=True)
    grain, dark_grain = (_median_where(half, np.abs(relative)) for half in (bright, dark))
    structured = wide.std(axis=2) > 0.5 * detail.std(axis=2) + 1.1e-4 * np.abs(fine).mean(axis=2)
    return Diagnosis(
        grain=grain,
        dark_grain=dark_grain,
        structured=structured.mean(axis=1) > 0.5,
        shared_grain=float(np.median(list(map(correlation, *relative)))),
        shared_layout=max(map(correlation, *wide)),
        persistent=float(np.mean(sample.persistence > 0.7)),
        signed=is_signed(dates),
        one_or_two_bands=len(sample.before) <= 2 or bool((dates == dates[:, :1]).all()),
        needs_offset=2 * sum(map(_needs_offset, *fine[..., ::4])) >= len(bands),
    )


def _median_where(chosen: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each date, the median over the bands of the median of their chosen pixels."""
    medians = np.empty(values.shape[:2])
    for band in np.ndindex(medians.shape):
        medians[band] = np.median(values[band][chosen[band]])
    return np.median(medians, axis=1)


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.corrcoef(first, second)[0, 1]) if first.std() and second.std() else 0.0


def _needs_offset(before: np.ndarray, after: np.ndarray) -> bool:
    """Whether a gain alone, which is all that a ratio forgives, fits the dates much worse."""
    relation = fit_relation(before[None], after[None])
    gain = ratio_gain(before[None], after[None])[0]

    def misfit(gain: float, offset: float) -> float:
        return np.quantile(np.abs(gain * after + offset - before), 0.6) / np.sqrt(gain)

    rounding = 1e-5 * np.abs(before).mean() / np.sqrt(gain)
    return bool(misfit(relation.gain[0], relation.offset[0]) + rounding < 0.6 * misfit(gain, 0))
