"""Standardisation, fixed in training."""

import math
from dataclasses import dataclass

import numpy as np

from changekit.compiled.jit import in_place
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
            raise InputError("svm-standardise")

    @classmethod
    def fit(
        cls, rows: np.ndarray, limit: float = math.inf, weights: np.ndarray | None = None
    ) -> "Scaling":
        centre = np.average(rows.astype(float), 0, weights)
        spread = np.sqrt(np.average((rows - centre) ** 2, 0, weights))
        constant = spread <= len(rows) * np.finfo(float).eps * np.abs(centre)  # but for rounding
        return cls(centre, np.where(constant, 1.0, spread), limit)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """The scaled rows, stored column by column."""
        if rows.shape[1:] != self.centre.shape:
            raise InputError("model-columns", expected=len(self.centre), found=rows.shape[1])
        kind = rows.dtype.type
        centre, gain = self.centre.astype(kind), (1 / self.spread).astype(kind)
        if kind != np.float32:
            return ((np.asfortranarray(rows) - centre) * gain).clip(-self.limit, self.limit)
        columns = np.require(rows.T, requirements=["C", "W"])
        _scale(columns, centre, gain, kind(self.limit), scaled := np.empty_like(columns))
        return scaled.T


@in_place
def _scale(
    columns: np.ndarray, centre: np.ndarray, gain: np.ndarray, limit: float, out: np.ndarray
) -> None:
    for column in range(len(columns)):
        middle, factor = centre[column], gain[column]
        for at in range(columns.shape[1]):
            value = (columns[column, at] - middle) * factor
            value = limit if value > limit else value
            out[column, at] = -limit if value < -limit else value
