"""Find the background: the ground that did not change. It need not be most of the scene."""

from dataclasses import dataclass

import numpy as np

from changekit.change.label_free.normalisation import Normalisation, fit_normalisation, identity_for
from changekit.change.label_free.sample import Sample
from changekit.change.label_free.statistics import by_weight, rms
from changekit.features.splitting import otsu

FIT_PIXELS, INVARIANT_PIXELS = 3_000, 1_000
FAR_APART = 0.65  # as a log ratio: the halves differ about twofold
DARK = 0.5  # of the mean level
DECISIVE = 3.0  # odds; a stated direction is worth as much
SIGNS = {None: 0, "darker": -1, "brighter": 1}


@dataclass(frozen=True, eq=False)
class Background:
    """What the evidence says of each pixel of a sample."""

    weights: np.ndarray
    #: Whether it is taken as unchanged. All pixels are, unless they form two populations.
    unchanged: np.ndarray
    #: Whether it went in the direction that the user asked for, if any.
    wanted: np.ndarray
    normalisation: Normalisation
    #: The size of its log ratio with no normalisation.
    raw_ratios: np.ndarray
    #: How many times stronger the evidence is for the unchanged ground than for the rest, or 1.
    odds: float
    #: The share of the pixels that grew far brighter in every band, and have no weight.
    cloud: float

    def varied(self, pixels: np.ndarray) -> np.ndarray:
        """Those of these pixels that are not uniform ground, whose scatter says little."""
        weights = self.weights[pixels]
        return pixels[weights == weights.max()]

    def unchanged_pixels(self) -> np.ndarray:
        """Indices, each as often as its weight says."""
        return by_weight(self.weights * self.unchanged, FIT_PIXELS)

    def counted_pixels(self) -> np.ndarray:
        """The pixels that set a cut."""
        return np.flatnonzero(self.wanted & (self.weights > 0))


def find_background(
    sample: Sample, weights: np.ndarray, signed: bool, direction: str | None
) -> Background:
    """Normalise the dates on ground that kept its pattern, and see which ground that explains."""
    dates, drawn, sign = sample.wide, by_weight(weights, len(weights)), SIGNS[direction]
    invariance = sample.persistence**2 + 0.02  # where no pattern lasts, all ground is equal
    identity = identity_for(dates[0][:, drawn[::4]], signed)

    def normalise_on(ground: np.ndarray) -> Normalisation:
        return fit_normalisation(identity, dates[..., by_weight(ground, INVARIANT_PIXELS)])

    normalisation = normalise_on(weights * invariance)
    residuals, raw_ratios = normalisation.residuals(*dates), rms(identity.residuals(*dates))

    unchanged, odds, cloud = np.ones(len(weights), bool), 1.0, 0.0
    half = _one_of_two_populations(residuals, drawn)
    if half is not None:
        # The unchanged half tends to keep its pattern, to be the larger, and to keep its values.
        sides = drawn[half[drawn]], drawn[~half[drawn]]
        support = [invariance[side].sum() / (np.median(raw_ratios[side]) + 0.05) for side in sides]
        own, other = (residuals[:, side].mean(axis=1) for side in sides)
        unchanged = half
        odds = float(support[0] / support[1] * DECISIVE ** np.sign(sign * (other - own).mean()))
        if odds < 1:
            unchanged, odds, own, other = ~half, 1 / odds, other, own
        if rms(own) > rms(other):  # the dates were normalised on the half that changed
            normalisation = normalise_on(weights * invariance * unchanged)
        if len(own) > 2 and (other - own > FAR_APART).all():
            cloud, weights = float(np.mean(~unchanged)), weights * unchanged
        if not signed:  # water differs from date to date in its own way, and is still water
            unchanged = unchanged | ((dates / identity.level).mean(axis=1) < DARK).all(axis=0)

    brightness = residuals.mean(axis=0)
    usual = brightness[by_weight(weights * unchanged, INVARIANT_PIXELS)]
    wanted = sign * (brightness - np.quantile(usual, 0.5, method="lower")) >= 0
    return Background(weights, unchanged, wanted, normalisation, raw_ratios, odds, cloud)


def _one_of_two_populations(residuals: np.ndarray, drawn: np.ndarray) -> np.ndarray | None:
    """The pixels on one side, if the residuals fall in two along their main axis."""
    covariance = np.atleast_2d(np.cov(residuals[:, drawn], bias=True))
    along = np.linalg.eigh(covariance)[1][:, -1] @ residuals / np.sqrt(len(residuals))
    values = along[drawn]
    cut, explained = otsu(values)
    gap = values[values > cut].mean() - values[values <= cut].mean() if explained else 0.0
    return along > cut if gap > FAR_APART else None
