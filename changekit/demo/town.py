"""A simulated optical pair: villages that spread over the fields round them."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from changekit.demo.landscape import make_landscape, noise
from changekit.demo.pair import SimulatedPair
from changekit.demo.spectra import BUILT, CROP, FOREST, STUBBLE, WATER, as_column, mix, observe

COVERS = {10: "trees", 40: "crop", 50: "built", 80: "water"}
#: The share of the fields that is built on, of those within so many pixels of a village.
_BUILT_SHARE, _REACH = 0.45, 70
_HARVESTED_SHARE, _FELLED_SHARE = 0.2, 0.25


@dataclass(frozen=True, eq=False)
class SimulatedTown(SimulatedPair):
    #: The code in ``COVERS`` of each pixel, at both dates.
    covers: tuple[np.ndarray, np.ndarray]


def simulate_town(size: int = 512, seed: int = 0) -> SimulatedTown:
    """Simulate six bands of reflectance. Harvests and felling look much like the new estates."""
    random = np.random.default_rng(seed)
    land = make_landscape(size, random)
    count = land.fields.max() + 1

    def some_fields(share: float) -> np.ndarray:
        return (random.random(count) < share)[land.fields]

    built = (land.roads | land.village) & ~land.river
    trees = (land.woods | land.hedges) & ~built
    farmed = ~(built | trees | land.river)
    distance = ndimage.distance_transform_edt(~land.village)
    near = ndimage.minimum(distance, land.fields, np.arange(count))[land.fields] < _REACH
    estates = some_fields(_BUILT_SHARE) & near & ~built & ~land.river
    harvested = some_fields(_HARVESTED_SHARE) & farmed & ~estates
    felled = some_fields(_FELLED_SHARE) & land.woods & trees & ~estates

    houses = mix(CROP, BUILT, 0.75 + 0.35 * noise(size, 0.7, random))
    before = np.where(built, houses, mix(CROP, STUBBLE, random.beta(0.8, 1.6, count)[land.fields]))
    before[:, trees], before[:, land.river] = as_column(FOREST), as_column(WATER)
    after = np.where(estates, houses, before)
    after[:, harvested | felled] = as_column(STUBBLE)
    light = 1 + 0.03 * noise(size, 1, random)

    earlier = np.select([land.river, built, trees], [80, 50, 10], 40).astype(np.uint8)
    later = earlier.copy()
    later[estates], later[felled] = 50, 40
    return SimulatedTown(
        before=observe(before * light, random),
        after=observe(after * light * 0.97, random),
        reference=estates.astype(np.uint8),
        river=land.river,
        seasonal=harvested | felled,
        covers=(earlier, later),
    )
