"""A polynomial of each feature, whose sum imitates an SVM at a fraction of its cost."""

from dataclasses import dataclass

import numpy as np

from changekit.compiled.jit import helper, in_place
from changekit.compiled.simd import (
    WIDTH,
    at_least,
    at_most,
    load,
    multiply_add,
    scratch,
    store,
    whole_lanes,
)
from changekit.features.columns import Columns
from changekit.svm.scaling import Scaling

_DEGREE = 4  # as `add_row` spells out
_FITTED_ROWS, _RIDGE = 8_000, 0.01
#: The weight of a pixel far from the boundary, where one on it has 1, and its largest target.
_FAR_WEIGHT, _FARTHEST = 0.03, 3.0
_LEAST_SPREAD = 0.05


@dataclass(frozen=True, eq=False)
class Surrogate:
    """Of the scaled features z: the value Σ polynomial(z), and a radius Σ (stretch·z + shift)²."""

    #: A row for each column: the scaling's gain and offset, the radius's stretch and shift, and
    #: the polynomial's coefficients from the highest power to the first.
    table: np.ndarray
    intercept: float
    limit: float

    @classmethod
    def fit(
        cls, scaling: Scaling, rows: np.ndarray, decisions: np.ndarray, usual: np.ndarray
    ) -> "Surrogate":
        """To these rows' decisions, above all those near zero. Radii count from ``usual``."""
        targets = decisions.clip(-_FARTHEST, _FARTHEST)
        weights = _FAR_WEIGHT + np.exp(-2 * targets**2)
        drawn = np.random.default_rng(0).choice(len(rows), _FITTED_ROWS, p=weights / weights.sum())
        z = scaling(rows[drawn]).T.astype(float)
        powers = np.cumprod([z] * _DEGREE, axis=0)[::-1]
        design = np.vstack([*powers, np.ones(len(drawn))])
        normal = design @ design.T + _RIDGE * np.eye(len(design))
        *coefficients, intercept = np.linalg.solve(normal, design @ targets[drawn])

        usual = scaling(usual)
        stretch = 1 / (usual.std(axis=0) + _LEAST_SPREAD)
        scale = 1 / scaling.spread, -scaling.centre / scaling.spread
        radius = stretch, -stretch * usual.mean(axis=0)
        table = [*scale, *radius, *np.reshape(coefficients, (_DEGREE, -1))]
        return cls(np.stack(table, 1, dtype=np.float32), float(intercept), scaling.limit)

    def __call__(self, columns: Columns) -> np.ndarray:
        """The values and the radii, as (2, y, x) with rows of whole lanes, but for a pending part.

        The share of the coarse columns is found at the corners of cells, and interpolated.
        """
        if len(columns) != len(self.table):
            raise ValueError(f"expected {len(self.table)} columns, got {len(columns)}")
        totals = scratch(2, columns.height, whole_lanes(columns.width))
        totals[0], totals[1] = self.intercept, 0
        for part in columns.coarse:
            corners = scratch(2, *part.values.shape[1:])
            corners[:] = 0
            _add_part(part.numbers, part.values, self.table, self.limit, corners)
            columns.add_interpolated(corners, totals)
        for fine in columns.fine:
            if fine is not columns.pending:
                _add_part(fine.numbers, fine.values, self.table, self.limit, totals)
        return totals


@in_place
def _add_part(
    numbers: np.ndarray, values: np.ndarray, table: np.ndarray, limit: float, totals: np.ndarray
) -> None:
    for y in range(totals.shape[1]):
        add_row(numbers, values, y, table, limit, totals, y)


@helper
def add_row(
    numbers: np.ndarray,
    values: np.ndarray,
    source_y: int,
    table: np.ndarray,
    limit: float,
    totals: np.ndarray,
    y: int,
) -> None:
    """Add the shares of ``values[:, source_y]`` to ``totals[:, y]``."""
    height, width = totals.shape[1:]
    for layer in range(len(numbers)):
        row, source = table[numbers[layer]], (layer * values.shape[1] + source_y - y) * width
        gain, offset, stretch, shift = row[0], row[1], row[2], row[3]
        first, second, third, fourth = row[7], row[6], row[5], row[4]
        for at in range(y * width, (y + 1) * width, WIDTH):
            z = multiply_add(load(values, source + at), gain, offset)
            z = at_least(at_most(z, limit), -limit)
            factor = multiply_add(multiply_add(multiply_add(z, fourth, third), z, second), z, first)
            store(totals, at, multiply_add(factor, z, load(totals, at)))
            away, radius = multiply_add(z, stretch, shift), at + height * width
            store(totals, radius, multiply_add(away, away, load(totals, radius)))
