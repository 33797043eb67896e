"""Standardisation, fixed in training."""

import math
from dataclasses import dataclass

import numpy as np
from sklearn.preprocessing import StandardScaler

from changekit.errors import InputError


@dataclass(frozen=True, eq=False)
class Scaling:
    """(x − centre) / spread, column by column, held within ±limit."""

    centre: np.ndarray
    spread: np.ndarray
    limit: float = math.inf

    def __post_init__(self) -> None:
        shaped = self.centre.ndim == 1 and self.centre.shape == self.spread.shape
        if not (
            shaped and np.isfinite(self.centre).all() and (self.spread > 0).all() and self.limit > 0
        ):
            raise InputError("The features cannot be standardised. Look for undeclared nodata.")

    @classmethod
    def fit(cls, rows: np.ndarray, limit: float = math.inf) -> "Scaling":
        scaler = StandardScaler().fit(rows.astype(np.float64))
        return cls(scaler.mean_, scaler.scale_, limit)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """Scaled rows, of the same float type and memory order."""
        scaled = rows - self.centre.astype(rows.dtype)
        scaled /= self.spread.astype(rows.dtype)
        return scaled if self.limit == math.inf else scaled.clip(-self.limit, self.limit, scaled)
