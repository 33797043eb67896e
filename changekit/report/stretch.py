"""Which bands to show, and how their values become colours."""

import re
from collections.abc import Sequence

import numpy as np

#: Red, green and blue: by common name, then as Sentinel-2 and Landsat 8 number them.
_COLOUR_NAMES = (("red", "green", "blue"), ("b0?4", "b0?3", "b0?2"))
_MID_GREY = 0.45


def shown_bands(names: Sequence[str | None]) -> list[int]:
    """The bands for red, green and blue, or the one or two that are shown in grey."""
    for colours in _COLOUR_NAMES:
        found = [band for colour in colours if (band := _band_named(colour, names)) is not None]
        if len(found) == 3:
            return found
    if len(names) <= 3:
        return list(range(len(names)))
    # Stacks run from short waves to long, and the longer ones begin with a coastal band.
    return [2, 1, 0] if len(names) < 7 else [3, 2, 1]


def describe_bands(names: Sequence[str | None]) -> str:
    """Say in a few words what ``shown_bands`` chose."""
    shown = [names[band] or str(band + 1) for band in shown_bands(names)]
    if len(shown) < 3:
        return f"band{'s' * (len(shown) - 1)} {' and '.join(shown)} in grey"
    if [name.lower() for name in shown] == ["red", "green", "blue"]:
        return "natural colour"
    return f"bands {', '.join(shown)} as red, green and blue"


def stretch(bands: np.ndarray, steady: np.ndarray) -> np.ndarray:
    """Turn (band, y, x) values into RGBA bytes, transparent where they are missing.

    The contrast is set on the ``steady`` pixels. Unchanged ground then looks alike at both dates
    whatever the light, and a large flood does not brighten everything around it.
    """
    valid = np.isfinite(bands).all(0)
    picture = np.zeros((*valid.shape, 4), np.uint8)
    if not valid.any():
        return picture
    values = bands[:, valid]
    basis = steady[valid] if steady[valid].mean() > 0.1 else np.ones(values.shape[1], bool)
    levels = np.array([_levels(band, band[basis]) for band in values])
    # Radar power, and ground beside clouds, crowd the dark end: lift the median to mid-grey.
    median = np.median(levels[:, basis]).clip(1e-3, _MID_GREY)
    levels **= max(np.log(_MID_GREY) / np.log(median), 0.25)
    if len(levels) < 3:
        levels = levels.mean(0, keepdims=True)
    picture[valid, :3] = np.rint(255 * levels.T)
    picture[valid, 3] = 255
    return picture


def _band_named(pattern: str, names: Sequence[str | None]) -> int | None:
    """The first band so named, allowing for a product's affixes, as in SR_B4 and B04_10m."""
    whole = re.compile(rf"(.*_)?{pattern}(_\d+m)?", re.IGNORECASE)
    return next((band for band, name in enumerate(names) if whole.fullmatch(name or "")), None)


def _levels(values: np.ndarray, basis: np.ndarray) -> np.ndarray:
    low, high = np.percentile(basis, [0.5, 99.5]).tolist()
    if low == high:
        low, high = float(values.min()), float(values.max())
    if low == high:
        return np.full_like(values, _MID_GREY)
    return ((values - low) / (high - low)).clip(0, 1)
