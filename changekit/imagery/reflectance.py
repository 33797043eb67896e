"""Tell by their darkest values whether optical counts still hold an offset."""

import datetime
from collections.abc import Mapping, Sequence

import numpy as np

#: Most products store reflectance in ten-thousandths.
SCALE = 1e-4
#: Sentinel-2 adds this to each count, from processing baseline 04.00 on, which began on this day.
SENTINEL2_ZERO, FIRST_DAY = 1000, datetime.date(2022, 1, 25)
SENTINEL2_OFFSET = -0.1
#: Not even dark water is measured so far under zero, but for a few pixels.
IMPOSSIBLE, RARE = -0.025, 0.02
IMPOSSIBLE_COUNT = SENTINEL2_ZERO + IMPOSSIBLE / SCALE
#: Landsat Collection 2, Level 2, whose counts are never as low as the last.
LANDSAT_SCALE, LANDSAT_OFFSET, LANDSAT_FLOOR = 2.75e-5, -0.2, 4500

#: With the offset, hardly a pixel is darker than this. Without it, water, shadow or leaves are.
_FLOOR = 0.9 * SENTINEL2_ZERO
#: The darkest ground differs by less than this from date to date.
_WEATHER = 350

#: Sampled counts of the same pixels, by the role of their band.
Counts = Mapping[str, np.ndarray]


def scale_of(values: np.ndarray) -> float:
    """1 for values that are reflectance as they stand, or else `SCALE`."""
    are_fractions = np.quantile(values, 0.99) <= 2 and (values % 1).any()
    return 1.0 if are_fractions else SCALE


def has_offset(own: Counts, other_dates: Sequence[Counts] = ()) -> bool | None:
    """Whether a date has Sentinel-2's offset. None if neither it nor another date shows that."""
    if is_dark(own):
        return False
    for other in other_dates:
        shared = [role for role in own if role in other]
        lows, theirs = (np.array([darkest(date[role]) for role in shared]) for date in (own, other))
        if shared and _is_lifted(lows, theirs):
            return True
        if shared and is_dark(other):
            return _offset_or_haze(own, lows, theirs)
        if shared and _is_lifted(theirs, lows):
            return False
    for date in (own, *other_dates):
        if _has_bright_water(date) or _has_bright_leaves(date):
            return True
    return None


def lifted_among(samples: Sequence[np.ndarray], days: Sequence[datetime.date | None]) -> np.ndarray:
    """Which of several images have the offset that others lack, from their (band, pixel) counts."""
    valid = [sample[:, np.isfinite(sample).all(axis=0)] for sample in samples]
    lows = np.array([[darkest(band) for band in sample] for sample in valid])
    known = np.array([sample.shape[1] >= 20 for sample in valid])
    bright = known & (lows.min(axis=1) > _FLOOR)
    lifted = np.zeros(len(samples), bool)
    if (known & ~bright).any():
        usual = np.median(lows[known & ~bright], axis=0)
        lifted = bright & [_is_lifted(own, usual) for own in lows]
        if lifted.sum() < known.sum() / 10:  # a few hazy dates
            lifted[:] = False
    # Taken together, the dates on each side of the baseline's first day average out the weather.
    later = np.array([bool(day and day >= FIRST_DAY) for day in days])
    earlier = known & ~later & ~lifted
    if earlier.any() and (known & later).any() and bright[known & later].mean() >= 0.8:
        before, after = (np.median(lows[side], axis=0) for side in (earlier, known & later))
        if abs(np.median(after - before) - SENTINEL2_ZERO) < _WEATHER or _is_lifted(after, before):
            too_dark = known & (lows.min(axis=1) < IMPOSSIBLE_COUNT)
            lifted |= later & ~too_dark
    return lifted


def is_dark(counts: Counts) -> bool:
    return min(map(darkest, counts.values())) <= _FLOOR


def darkest(values: np.ndarray) -> float:
    """Zeros are left out, as they may be fill."""
    return float(np.quantile(values[values != 0], 0.002)) if values.any() else 0.0


def _is_lifted(lows: np.ndarray, reference: np.ndarray) -> bool:
    """Judged on the darkest bands, since the season moves the others."""
    dark = (reference < _FLOOR) & (reference <= np.sort(reference)[:3][-1])
    rises = (lows - reference)[dark] if dark.any() else lows - reference
    return bool((np.abs(rises - SENTINEL2_ZERO) < _WEATHER).all())


def _offset_or_haze(own: Counts, lows: np.ndarray, theirs: np.ndarray) -> bool | None:
    """`has_offset`, for a date with no dark ground where another date has some."""
    if _has_bright_water(own):
        return True
    if lows.min() < SENTINEL2_ZERO:
        return False
    rises = (lows - theirs)[theirs <= _FLOOR] - SENTINEL2_ZERO
    under_haze = rises.size and rises.min() > -_WEATHER and rises.max() < 2 * _WEATHER
    if under_haze or _has_bright_leaves(own):
        return True
    # Char or deep shadow with the offset is as bright as ground under smoke without it.
    is_overcast = lows.min() > SENTINEL2_ZERO + _FLOOR
    return False if is_overcast else None


def _has_bright_water(counts: Counts) -> bool:
    """Water is darker in the infrared than in green, and there it should be black."""
    infrared = [counts[role] for role in ("nir", "swir16", "swir22") if role in counts]
    if "green" not in counts or not infrared:
        return False
    brightest = np.max(infrared, axis=0)
    return bool(np.mean((brightest < counts["green"]) & (brightest < 2 * SENTINEL2_ZERO)) > 0.002)


def _has_bright_leaves(counts: Counts) -> bool:
    """Dense vegetation is far brighter in the near infrared than in red, which is under 0.1."""
    if not {"red", "nir"} <= counts.keys():
        return False
    leaves = counts["nir"] - counts["red"] > 1800
    return bool(leaves.mean() > 0.01 and np.percentile(counts["red"][leaves], 1) >= SENTINEL2_ZERO)
