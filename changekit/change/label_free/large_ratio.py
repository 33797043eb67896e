"""Change so large and so widespread that it needs no comparison with the usual scatter."""

from dataclasses import dataclass, replace

import numpy as np

from changekit.change.label_free.background import Background
from changekit.change.label_free.match import Match, match_for, require_floats
from changekit.change.label_free.normalisation import log_ratio
from changekit.change.label_free.sample import Sample
from changekit.change.label_free.smoothing import CONTEXT_SIGMA, blur_in_context
from changekit.change.label_free.statistics import rms
from changekit.features.filters import reach
from changekit.features.splitting import otsu

SIGMA = 0.8
LEAST_RATIO = 0.55  # as a natural logarithm. Season and light seldom do so much to so much ground


@dataclass(frozen=True, eq=False)
class LargeRatio:
    """The smoothed root mean square of the log ratios of some bands."""

    bands: tuple[int, ...]
    #: Of all bands.
    match: Match
    #: The mean of each of ``bands``.
    level: np.ndarray
    cut: float

    method = "large ratio"
    halo = reach(SIGMA, CONTEXT_SIGMA)

    def __post_init__(self) -> None:
        require_floats("level", self.level, (len(self.bands),))
        if not all(isinstance(k, int) and 0 <= k < len(self.match.gain) for k in self.bands):
            raise ValueError("the bands must be among those of the match")
        if not ((self.level > 0).all() and 0 < self.cut < np.inf):
            raise ValueError("the levels and the cut must be positive")

    def strength(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """In units of the cut."""
        total, match = np.zeros(before.shape[1:], np.float32), self.match
        for band, level in zip(self.bands, self.level, strict=True):
            first = np.clip(before[band], 0, match.ceiling[band])
            second = after[band] * match.gain[band]
            second += match.offset[band]
            ratio = log_ratio(first, np.clip(second, 0, match.ceiling[band], out=second), level)
            total += np.square(ratio, out=ratio)
        if match.offset.any():  # zero fill at both dates must not differ by the offset
            total *= before.any(axis=0) | after.any(axis=0)
        total *= np.float32(1 / (len(self.bands) * self.cut**2))
        # A wild value must not spread over its neighbours.
        return blur_in_context(np.minimum(np.sqrt(total, out=total), 4, out=total), SIGMA)


def has_large_ratios(ratios: np.ndarray) -> bool:
    """Whether the sizes of a scene's log ratios fall into two classes at a large one."""
    return otsu(ratios)[0] >= LEAST_RATIO


def fit_large_ratio(sample: Sample, background: Background) -> LargeRatio | None:
    """The test, if the scene has such change."""
    normalisation, counted = background.normalisation, background.counted_pixels()
    if not has_large_ratios(rms(normalisation.residuals(*sample.wide))[counted]):
        return None
    gain, offset = np.ones(len(sample.before)), np.zeros(len(sample.before))
    gain[sample.bands] = normalisation.gain[:, 0]
    offset[sample.bands] = normalisation.offset[:, 0]
    bands, level = tuple(sample.bands.tolist()), normalisation.level[:, 0].astype(np.float32)
    measure = LargeRatio(bands, match_for(sample, gain, offset), level, 1.0)
    strength = sample.evaluate(measure.strength, measure.halo)
    return replace(measure, cut=max(otsu(strength[counted])[0], LEAST_RATIO))
