"""A simulated optical pair: wooded hills above a farmed valley, before and after a fire."""

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from changekit.demo.landscape import Landscape, make_landscape, noise
from changekit.demo.pair import SimulatedPair
from changekit.demo.spectra import (
    BUILT,
    CHAR,
    CROP,
    FOREST,
    SCRUB,
    STUBBLE,
    WATER,
    as_column,
    mix,
    observe,
)

_HILL_SHARE, _HARVESTED_SHARE = 0.6, 0.2
#: Of the scene, the share that the fire could reach if all of it were fuel.
_REACHED_SHARE = 0.2


def simulate_burn(size: int = 512, seed: int = 0) -> SimulatedPair:
    """Simulate six bands of surface reflectance, as (band, y, x), at both dates."""
    random = np.random.default_rng(seed)
    land = make_landscape(size, random)
    built = land.roads | (land.village & (noise(size, 0.7, random) > 0.2))
    hills = land.height > np.quantile(land.height, 1 - _HILL_SHARE)
    wild = (hills | land.woods | land.hedges) & ~land.village & ~land.river & ~built
    farmed = ~(wild | built | land.river)

    count = land.fields.max() + 1
    ripeness = random.beta(0.8, 1.6, count)[land.fields]
    harvested = (random.random(count) < _HARVESTED_SHARE)[land.fields] & farmed
    openness = 0.4 + 0.35 * noise(size, 14, random) + 0.2 * noise(size, 1.2, random)
    before = np.where(wild, mix(FOREST, SCRUB, openness), mix(CROP, STUBBLE, ripeness))
    before[:, built], before[:, land.river] = as_column(BUILT), as_column(WATER)
    after = before.copy()
    after[:, harvested] = as_column(STUBBLE)

    burnt = _fire(land, wild, random)
    charred = 0.62 + 0.22 * noise(size, 9, random) + 0.06 * noise(size, 1.5, random)
    after += burnt * charred.clip(0.25, 1) * (as_column(CHAR)[..., None] - after)
    light = 1 + 0.1 * hills * noise(size, 7, random) + 0.02 * noise(size, 1, random)
    return SimulatedPair(
        before=observe(before * light, random),
        after=observe(after * light * 0.97, random),
        reference=burnt.astype(np.uint8),
        river=land.river,
        seasonal=harvested,
    )


def _fire(land: Landscape, fuel: np.ndarray, random: Generator) -> np.ndarray:
    """It starts deep in the hills, runs with the wind, jumps roads and leaves some islands."""
    size = len(fuel)
    depth = ndimage.distance_transform_edt(np.pad(fuel | land.roads, 1))[1:-1, 1:-1]
    row, column = np.unravel_index(depth.argmax(), depth.shape)
    y, x = np.indices(fuel.shape)
    effort = np.hypot(1.3 * (y - row), x - column) / size
    effort += 0.04 * noise(size, size / 30, random) + 0.012 * noise(size, size / 130, random)
    reached = (effort < np.quantile(effort, _REACHED_SHARE)) & (fuel | land.roads)
    burning = ndimage.binary_propagation(depth == depth.max(), mask=reached)
    return burning & fuel & (noise(size, 5, random) < 1.8)
