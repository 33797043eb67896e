"""A simulated C-band radar pair: a farmed valley before and during a flood."""

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from changekit.demo.landscape import Landscape, make_landscape, noise
from changekit.demo.pair import SimulatedPair

#: Backscatter in decibels.
_CROPS = (-15.0, -13.5, -12.5, -11.5, -10.5, -9.0, -8.0)
_WATER, _ROAD, _TREES, _GARDENS, _HOUSES = -21.5, -17.0, -7.0, -9.5, 1.5
#: The share of fields that are harvested, ploughed or grown between the dates.
_WORKED_SHARE = 0.14


def simulate(size: int = 512, seed: int = 0) -> SimulatedPair:
    """Simulate a flood's backscatter, as (y, x) in ``before`` and ``after``, with a ``reference``.

    Args:
        size: The side of the scene, from 64 to 2,048 pixels.
        seed: The same seed gives the same scene.
    """
    random = np.random.default_rng(seed)
    land = make_landscape(size, random)
    count = land.fields.max() + 1
    crops = random.choice(_CROPS, count) + random.normal(0, 0.4, count)
    worked = random.random(count) < _WORKED_SHARE
    # Bright crops are harvested and dark, bare fields grow. Rain has brightened them all a little.
    season = worked * np.where(crops > -12, -1, 1) * random.uniform(2, 5, count)
    later_crops = crops + season + random.normal(0.4, 0.4, count)

    lasting = _lasting_cover(land, random)
    texture = 0.45 * noise(size, 4, random) + _slope_shading(land.height)
    before, after = (
        np.where(np.isnan(lasting), levels[land.fields] + texture, lasting)
        for levels in (crops, later_crops)
    )
    before = np.where(land.river, _water(size, random), before)
    after = _inundate(after, land, random)
    return SimulatedPair(
        before=_observe(before, random),
        after=_observe(after, random),
        reference=land.flood.astype(np.uint8),
        river=land.river,
        seasonal=worked[land.fields] & np.isnan(lasting) & ~land.flood & ~land.river,
    )


def _lasting_cover(land: Landscape, random: Generator) -> np.ndarray:
    """The decibels of all that is not a field, and NaN in the fields."""
    size = len(land.fields)
    cover = np.full((size, size), np.nan)
    trees = land.woods | land.hedges
    cover[trees] = (_TREES + 1.4 * noise(size, 0.9, random))[trees]
    # The radar looks from the west, so trees cast a shadow to the east.
    cover[:, 1:][trees[:, :-1] & ~trees[:, 1:]] = _ROAD + 2
    cover[land.village] = _GARDENS
    houses = land.village & (noise(size, 0.7, random) > 0.55)
    cover[houses] = random.normal(_HOUSES, 3, houses.sum()) - 3
    cover[land.roads] = _ROAD
    return cover


def _slope_shading(height: np.ndarray) -> np.ndarray:
    """Slopes that face the radar are brighter."""
    slope = ndimage.gaussian_filter(height, 6, order=(0, 1))
    return 0.3 * slope / slope.std()


def _water(size: int, random: Generator) -> np.ndarray:
    """Calm water is dark; gusts roughen and brighten it in patches."""
    return _WATER + 1.1 * noise(size, 9, random)


def _inundate(ground: np.ndarray, land: Landscape, random: Generator) -> np.ndarray:
    """Crops show through shallow water, and hedges stand above all but the deepest."""
    size = len(ground)
    depth = np.maximum(-land.height, 0)
    showing = np.where(land.hedges, 0.5 * np.exp(-depth / 0.5), 0.22 * np.exp(-depth / 0.12))
    showing[land.river] = 0
    mixed = showing * 10 ** (ground / 10) + (1 - showing) * 10 ** (_water(size, random) / 10)
    return np.where(land.flood | land.river, 10 * np.log10(mixed), ground)


def _observe(decibels: np.ndarray, random: Generator) -> np.ndarray:
    """Add speckle and blur to about five looks, correlated between neighbours as in Sentinel-1."""
    intensity = 10 ** (decibels / 10) * random.gamma(2.5, 1 / 2.5, decibels.shape)
    # Three digits are more than speckle leaves meaningful, and files compress to half the size.
    return ndimage.gaussian_filter(intensity, 0.48).astype(np.float16).astype(np.float32)
