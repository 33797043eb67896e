"""The physical measures of each event: unsmoothed, by their published formulas."""

from dataclasses import dataclass

import numpy as np

from changekit.change.event_table import EVENTS, normalised_difference
from changekit.change.events.readers import Reader
from changekit.imagery.band_roles import POLARISATIONS

BURN_INDICES = "dNBR", "RdNBR", "RBR"


@dataclass(frozen=True)
class Indices:
    """Computes them from the bands of an event's rule."""

    event: str
    readers: tuple[Reader, Reader]

    @property
    def is_radar(self) -> bool:
        return next(iter(self.readers[0].roles)) in POLARISATIONS

    @property
    def are_physical(self) -> bool:
        """False for a stretched image, whose ratios are not those of the ground."""
        return all(one.in_decibels if self.is_radar else one.calibrated for one in self.readers)

    @property
    def names(self) -> tuple[str, ...]:
        roles = self.readers[0].roles
        if self.is_radar:
            return tuple(f"{role.upper()}_fall_dB" for role in roles)
        if self.event == "burn":
            return BURN_INDICES
        if self.event == "vegetation-loss":
            return ("dNDVI",)
        index = "MNDWI" if roles.keys() & {"swir16", "swir22"} else "NDWI"
        return f"{index}_before", f"{index}_after"

    def __call__(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Float32 (index, y, x) in the order of `names`, with NaN where one is undefined."""
        with np.errstate(divide="ignore", invalid="ignore"):
            planes = np.stack(self._planes(before, after))
        planes[~np.isfinite(planes)] = np.nan
        return planes

    def _planes(self, before: np.ndarray, after: np.ndarray) -> list[np.ndarray]:
        earlier, later = self.readers
        if self.is_radar:
            return [earlier.echo(before, role) - later.echo(after, role) for role in earlier.roles]
        was, now = self._index(earlier, before), self._index(later, after)
        if self.event == "flood":
            return [was, now]
        fall = was - now
        if self.event == "vegetation-loss":
            return [fall]
        return [fall, fall / np.sqrt(np.maximum(np.abs(was), 0.001)), fall / (was + 1.001)]

    def _index(self, read: Reader, date: np.ndarray) -> np.ndarray:
        """NBR, NDVI or the water index of one date."""
        if len(read.roles) == 1:  # the band is the index
            return read.value(date, *read.roles)
        roles = next(one.roles for one in EVENTS[self.event] if read.roles.keys() >= {*one.roles})
        bands = [read.value(date, role) for role in roles]
        # The table has what falls in a flood, which is the opposite of a water index.
        return normalised_difference(*(bands[::-1] if self.event == "flood" else bands))
