"""Relative radiometric normalisation: what happens to the values of unchanged ground."""

from dataclasses import dataclass, replace

import numpy as np

from changekit.change.label_free.match import ratio_gain
from changekit.change.label_free.relation import fit_relation
from changekit.change.label_free.statistics import contrast, rms

#: Of a band's mean level. Ratios far below the first are sensor noise. Ground that stays below
#: the second is water or shadow, where a little haze or glint is a large ratio.
DARK_SHARE, DIM_SHARE = 0.02, 0.3
CLOSE = 0.15  # the median log ratio that a close fit leaves on pseudo-invariant pixels


def log_ratio(before: np.ndarray, after: np.ndarray, level: np.ndarray) -> np.ndarray:
    """ln(after / before), once both are lifted out of the dark. Neither may be negative.

    Stored models use it, so it must not change.
    """
    lift = DIM_SHARE * level - np.maximum(before, after)
    np.maximum(lift, DARK_SHARE * level, out=lift)
    ratio = after + lift
    lift += before
    ratio /= lift
    return np.log(ratio, out=ratio)


@dataclass(frozen=True, eq=False)
class Normalisation:
    """Unchanged ground has before ≈ gain · after + offset. Each array is a column of bands."""

    gain: np.ndarray
    offset: np.ndarray
    level: np.ndarray
    #: For signed values, which have no ratio: the difference that counts as a log ratio of 1.
    unit: np.ndarray | None
    #: The median log ratio that the best fit leaves on pseudo-invariant pixels.
    misfit: float = 0.0
    fits_closely: bool = False

    def residuals(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Each band's log ratio, (band, pixel)."""
        after = self.gain * after + self.offset
        if self.unit is not None:
            return (after - before) / self.unit
        return log_ratio(np.maximum(before, 0), np.maximum(after, 0), self.level)


def identity_for(before: np.ndarray, signed: bool) -> Normalisation:
    """A gain of 1 and no offset."""
    level = np.maximum(np.abs(before).mean(axis=1, keepdims=True), 1e-12)
    unit = 4 * contrast(before)[:, None] if signed else None
    return Normalisation(np.ones_like(level), np.zeros_like(level), level, unit)


def fit_normalisation(identity: Normalisation, invariant: np.ndarray) -> Normalisation:
    """The simplest of the identity, a gain, and a gain with an offset, that fits these pixels."""
    gain = ratio_gain(*invariant)[:, None] if identity.unit is None else identity.gain
    affine = fit_relation(*invariant)
    candidates = [
        identity,
        replace(identity, gain=gain),
        replace(identity, gain=affine.gain[:, None], offset=affine.offset[:, None]),
    ]
    misfits = np.array([np.median(rms(one.residuals(*invariant))) for one in candidates]) + 1e-5
    # Each further parameter is penalised, or it would explain the change away.
    close = misfits <= CLOSE * np.array([1, 1, 0.5])
    if close.any():
        best = np.where(close, misfits * [1, 1.3, 2.2], np.inf).argmin()
        return replace(candidates[best], misfit=float(misfits[best]), fits_closely=True)
    # A factor that all bands share may still be light or units. A change of colour is change.
    shared = identity.gain * np.clip(1, gain.min(), gain.max())
    return replace(identity, gain=shared, misfit=float(misfits.min()))
