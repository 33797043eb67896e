"""Tell radar power from amplitude, and the scale of decibels, where nothing declares them.

The best evidence is another date whose unit is known. Calibrated polarisations show it in their
level. Of other values, only the speckle tells.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np

from changekit.imagery.sampling import evenly
from changekit.support.grid import Window

Linear = Literal["power", "amplitude"]

LOOK_SIGMA = 0.7  # averaging before the logarithm fills the deep fades of speckle
#: As an amplitude -35 dB, which is under the noise of the instrument.
_NOISE_FLOOR = 0.018
#: As an amplitude, three quarters of any land are brighter; as power, little but towns.
_BRIGHT = {"vv": 0.2, "hh": 0.2, "vh": 0.08, "hv": 0.08}
#: The median relative departure of a pixel from its neighbours: in power of ten looks, and in the
#: grainiest amplitude.
_POWER_GRAIN, _SINGLE_LOOK_GRAIN = 0.17, 0.34
_PATCH, _PATCHES = 48, 48


def scale_of_decibels(median: float) -> float:
    """1, or 0.1 or 0.01 for decibels that are stored in tenths or hundredths."""
    return 1.0 if median > -45 else 0.1 if median > -400 else 0.01


def by_other_date(values: np.ndarray, known_decibels: float) -> Linear | None:
    """The unit that brings (band, pixel) values to another date's `level`, if only one does."""
    as_power = float(np.mean([level(band, "power") for band in values]))
    misfits = abs(as_power - known_decibels), abs(2 * as_power - known_decibels)
    if min(misfits) < 4 and abs(misfits[0] - misfits[1]) > 2:
        return "power" if misfits[0] < misfits[1] else "amplitude"
    return None


def level(values: np.ndarray, unit: str) -> float:
    """The decibels of the brighter ground, which a flood over half of it hardly moves."""
    values = values[(values > -99) & (values != 0)]
    bright = float(np.percentile(values, 75)) if values.size else math.nan
    if unit == "db":
        return bright
    return (10 if unit == "power" else 20) * math.log10(bright) if bright > 0 else math.nan


def by_level(dates: Sequence[Mapping[str, np.ndarray]]) -> Linear:
    """From the calibrated pixels of each polarisation on the brightest date, which is driest."""
    echoes = []
    for date in filter(None, dates):
        positive = np.all([values > 0 for values in date.values()], axis=0)
        if positive.any():
            echoes.append({role: values[positive] for role, values in date.items()})
    if not echoes:
        return "power"
    roles = list(echoes[0])[:2]
    echoes = [date for date in echoes if set(roles) <= set(date)]
    brightest = max(echoes, key=lambda date: np.median(date[roles[-1]]))
    upper = [np.quantile(brightest[role], 0.75) for role in roles]
    bright = upper[-1] / _BRIGHT[roles[-1]]
    if len(roles) == 2:  # land has three to ten times the power in VV that it has in VH
        return "amplitude" if bright > 0.5 and upper[0] / upper[1] < 3.1 else "power"
    darkest = min(np.quantile(date[roles[0]], 0.05) for date in echoes)
    floor = _NOISE_FLOOR / 2 if roles[0] in ("vh", "hv") else _NOISE_FLOOR
    return "amplitude" if bright > 1 and darkest > floor else "power"


def is_signed(values: np.ndarray) -> bool:
    """Whether any row is. Removing thermal noise leaves radar a few slightly negative values."""
    return bool((np.minimum(values, 0).sum(axis=-1) < -0.01 * np.abs(values).sum(axis=-1)).any())


def relative_detail(values: np.ndarray, means: np.ndarray) -> np.ndarray:
    """How far each of (..., pixel) departs from the mean of its neighbours, over their level."""
    level = np.abs(means) + 0.1 * np.abs(means).mean(axis=-1, keepdims=True)
    return np.divide(values - means, level, out=np.zeros_like(level), where=level > 0)


def has_speckle_of_power(tiles: Sequence[np.ndarray]) -> bool:
    """Amplitude is as grainy only with few looks. It is less skewed, and often stored whole."""
    patches = []
    for tile in tiles:
        whole = Window(0, 0, *tile.shape[1:])
        patches += [tile[0, *part.within(whole)] for part in whole.tiles(_PATCH, _PATCH)]
    patches = evenly([patch for patch in patches if np.isfinite(patch).any()], _PATCHES)
    measured = [_against_neighbours(patch) for patch in patches]
    values, fine, wide = np.hstack(measured or [np.empty((3, 0))])
    if not values.size or is_signed(values):
        return False
    # Speckle grows with the signal. Other noise looks like it only on dark ground.
    bright = (wide >= np.median(wide)) & (wide > 0)
    if not bright.any():
        return False
    grain = np.median(np.abs(relative_detail(values, fine))[bright])
    low, middle, high = np.quantile(values[bright] / wide[bright], [0.05, 0.5, 0.95])
    skewed = high + low - 2 * middle > 0.8 * grain * (high - low)
    likely = grain > _POWER_GRAIN and skewed and (values % 1).any()
    return bool(likely or grain > _SINGLE_LOOK_GRAIN)


def _against_neighbours(patch: np.ndarray) -> np.ndarray:
    """The valid pixels of a patch, with their Gaussian means at a fine and at a wide scale."""
    valid = np.isfinite(patch)
    values = np.where(valid, patch, 0).astype(float)
    found = [values[valid]]
    for sigma in (1.0, 2.5):
        down, across = (_gaussian_matrix(side, sigma) for side in patch.shape)
        found.append((down @ values @ across)[valid] / (down @ valid @ across)[valid])
    return np.array(found)


def _gaussian_matrix(side: int, sigma: float) -> np.ndarray:
    distances = np.subtract.outer(np.arange(side), np.arange(side))
    return np.exp(-0.5 * (distances / sigma) ** 2)
