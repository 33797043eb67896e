"""A simulated stack of dates: forest and grassland through the seasons, with dated clearings."""

from typing import NamedTuple

import numpy as np
import xarray as xr
from affine import Affine
from scipy import ndimage

from changekit.errors import InputError, require_choice
from changekit.io.arrays import as_dataarray
from changekit.support.grid import Grid
from changekit.timeseries.dating import date_codes

_BANDS = {"radar": ["VV", "VH"], "optical": ["red", "nir", "swir22"]}
#: For each sensor, as (cover, band): the level of forest, grass and cleared ground, and its rise
#: in summer. Radar is in decibels, and optical in reflectance.
_LEVELS = {
    "radar": [[-7.5, -13.5], [-11.0, -18.0], [-9.5, -16.5]],
    "optical": [[0.03, 0.28, 0.06], [0.07, 0.30, 0.13], [0.11, 0.22, 0.20]],
}
_SUMMERS = {
    "radar": [[0.2, 0.3], [0.6, 1.0], [0.4, 0.6]],
    "optical": [[-0.003, 0.03, 0.0], [-0.02, 0.08, -0.02], [-0.01, 0.03, 0.0]],
}
_LOOKS = 9


class SimulatedStack(NamedTuple):
    #: As (time, band, y, x), with NaN under the clouds that a mask would have found.
    images: xr.DataArray
    #: The first image that can show each clearing, as YYYYMMDD, or 0.
    truth: xr.DataArray


def simulate_stack(
    sensor: str = "radar", *, size: int = 128, dates: int = 60, seed: int = 0
) -> SimulatedStack:
    """Images every 12 days from 2021, with seasons, weather, speckle or clouds, and clearings.

    Args:
        sensor: ``"radar"`` or ``"optical"``.
        size: The side of the scene, in pixels.
        dates: How many images.
        seed: The same seed gives the same scene.
    """
    require_choice("sensor", sensor, _BANDS)
    if size < 16 or dates < 8:
        raise InputError("demo-stack-size")
    random = np.random.default_rng(seed)
    days = np.datetime64("2021-01-05") + np.timedelta64(12, "D") * np.arange(dates)
    cover = (_field(random, size, 10) > 0.6).astype(np.intp)
    onsets = _clearings(random, cover == 0, dates)
    levels, summers = (np.array(table[sensor], np.float32).T for table in (_LEVELS, _SUMMERS))
    texture = _field(random, size, 1.5)
    images = np.empty((dates, len(levels), size, size), np.float32)
    for at, day in enumerate(days.astype(int)):
        summer = np.float32(-np.cos(2 * np.pi * (day - 20) / 365.25))
        ground = (levels + summer * summers).take(np.where(onsets <= at, 2, cover), axis=1)
        images[at] = (_radar if sensor == "radar" else _optical)(random, ground, texture)
    grid = Grid((size, size), Affine(20, 0, 500_000, 0, -20, 5_400_000), "EPSG:32633")
    truth = as_dataarray(np.append(date_codes(days), 0)[onsets].astype(np.int32), grid, name="date")
    coords = {**truth.coords, "time": days.astype("datetime64[ns]"), "band": _BANDS[sensor]}
    attrs = {"units": "dB"} if sensor == "radar" else {}
    return SimulatedStack(
        xr.DataArray(images, coords, ("time", "band", "y", "x"), attrs=attrs), truth
    )


def _field(random: np.random.Generator, size: int, scale: float) -> np.ndarray:
    """Smooth noise with a deviation of about 1."""
    noise = random.standard_normal((size, size), np.float32)
    return ndimage.gaussian_filter(noise, scale, mode="wrap") * np.float32(3.54 * scale)


def _clearings(random: np.random.Generator, forest: np.ndarray, dates: int) -> np.ndarray:
    """The date at which each pixel is cleared, by its position. ``dates`` means never."""
    size, onsets = len(forest), np.full(forest.shape, dates)
    for _ in range(max(size**2 // 1500, 2)):
        height, width = random.integers(6, min(24, size // 2), 2)
        top, left = random.integers(size - height), random.integers(size - width)
        box = np.s_[top : top + height, left : left + width]
        at = random.integers(max(dates // 3, 4), dates - 3)
        onsets[box] = np.where(forest[box], np.minimum(onsets[box], at), onsets[box])
    return onsets


def _radar(random: np.random.Generator, ground: np.ndarray, texture: np.ndarray) -> np.ndarray:
    speckle = random.standard_gamma(_LOOKS, ground.shape, np.float32) / _LOOKS
    return ground + texture + np.float32(random.normal(0, 0.7)) + 10 * np.log10(speckle)


def _optical(random: np.random.Generator, ground: np.ndarray, texture: np.ndarray) -> np.ndarray:
    image = ground * (1 + 0.08 * texture) * random.normal(1, 0.04) + random.normal(0, 0.003)
    image += 0.003 * random.standard_normal(ground.shape, np.float32)
    clouds = _field(random, len(texture), 8) + random.normal(-0.8, 0.8) > 0
    missed = random.random() < 0.1
    return np.where(clouds, 0.4 if missed else np.nan, image)
