"""Read the bands that a rule uses as physical quantities, as the date's radiometry says."""

from dataclasses import dataclass

import numpy as np

from changekit.features.filters import blur
from changekit.imagery.backscatter import LOOK_SIGMA
from changekit.imagery.radiometry import Meaning, Radiometry

#: Added to every reflectance, so that ratios of the darkest pixels are not all noise.
DARK = 0.01
#: Cross-polarised backscatter is about this much weaker, on land and on water.
CROSS_DB = 6.5


@dataclass(frozen=True)
class Reader:
    """Reads (band, y, x) blocks of one date."""

    radiometry: Radiometry
    #: The position of each role that the rule uses.
    roles: dict[str, int]

    @property
    def _meaning(self) -> Meaning:
        return self.radiometry[next(iter(self.roles.values()))]

    @property
    def calibrated(self) -> bool:
        """False for 8-bit stretches and raw counts, whose levels mean nothing."""
        return self._meaning.calibrated

    @property
    def in_decibels(self) -> bool:
        """Whether differences of `level` are decibels. Those of a stretch are not."""
        return self._meaning.quantity != "unknown"

    def value(self, date: np.ndarray, *roles: str) -> np.ndarray:
        """The reflectance or index of the first of these roles that the rule uses."""
        position = next(self.roles[role] for role in roles if role in self.roles)
        return self.radiometry.scaled(date, position)

    def reflectance(self, date: np.ndarray, *roles: str) -> np.ndarray:
        """Like `value`, but at least `DARK`."""
        values = self.value(date, *roles)
        np.maximum(values, 0, out=values)
        values += np.float32(DARK)
        return values

    def echo(self, date: np.ndarray, role: str) -> np.ndarray:
        """One polarisation in decibels."""
        return self.radiometry[self.roles[role]].decibels(date[self.roles[role]])

    def decibels(self, date: np.ndarray, role: str) -> np.ndarray:
        """One polarisation after a slight blur, raised to the level of VV if it is calibrated."""
        position = self.roles[role]
        decibels = self.radiometry[position].decibels(blur(date[position], LOOK_SIGMA))
        if self.calibrated and role in ("vh", "hv"):
            decibels += np.float32(CROSS_DB)
        return decibels

    def level(self, date: np.ndarray) -> np.ndarray:
        """The mean of the polarisations' `decibels`. A stretch is taken to be logarithmic."""
        if self.in_decibels:
            planes = [self.decibels(date, role) for role in self.roles]
        else:
            planes = [blur(date[position], LOOK_SIGMA) for position in self.roles.values()]
        return planes[0] if len(planes) == 1 else (planes[0] + planes[1]) / 2
