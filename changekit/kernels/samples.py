"""Samples are the rows of a table. Distances between them are computed once."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from changekit.compiled.jit import in_place
from changekit.errors import InputError

#: With more rows, a table of Euclidean distances is quicker to make again than it is worth keeping.
_MOST_ALWAYS_KEPT = 1_200


class Distance(ABC):
    """A distance between rows. Subclass it as a frozen dataclass, so that it can be hashed."""

    @abstractmethod
    def pairwise(self, x: np.ndarray, y: np.ndarray | None = None) -> np.ndarray:
        """The distance from each row of ``x`` to each row of ``y``, or of ``x`` itself."""

    def __str__(self) -> str:
        return type(self).__name__


@dataclass(frozen=True)
class Euclidean(Distance):
    """‖x − y‖, or its square."""

    squared: bool = False

    def pairwise(self, x: np.ndarray, y: np.ndarray | None = None) -> np.ndarray:
        x, columns = (
            np.array(a, float, order="C") for a in (x, np.transpose(x if y is None else y))
        )
        if x.shape[1] != len(columns):
            raise InputError("kernel-row-widths", first=x.shape[1], second=len(columns))
        _add_squares(x, columns, squares := np.zeros((len(x), columns.shape[1])))
        return squares if self.squared else np.sqrt(squares, out=squares)

    def __str__(self) -> str:
        return "‖x − y‖²" if self.squared else "‖x − y‖"


@in_place
def _add_squares(rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(rows)):
        for k in range(len(columns)):
            value = rows[i, k]
            for j in range(out.shape[1]):
                out[i, j] += (value - columns[k, j]) * (value - columns[k, j])


class Samples:
    """Some rows and columns of a table, which shares its pairwise distances with all its parts.

    Candidate kernels and cross-validation folds ask for the same distances many times. A distance
    depends on its two rows alone, so sharing it leaks nothing from one fold into another.
    """

    def __init__(self, table: ArrayLike) -> None:
        self._table = np.asarray(table, dtype=np.float64)
        if self._table.ndim != 2:
            raise InputError("kernel-sample-shape", shape=self._table.shape)
        self._rows = np.arange(len(self._table))
        self._columns = tuple(range(self._table.shape[1]))
        self._known: dict[tuple[Distance, tuple[int, ...]], np.ndarray] = {}

    @classmethod
    def of(cls, rows: "ArrayLike | Samples") -> "Samples":
        return rows if isinstance(rows, Samples) else cls(rows)

    def __len__(self) -> int:
        return len(self._rows)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Samples) and np.array_equal(self.values, other.values)

    def __hash__(self) -> int:
        return hash(self.values.tobytes())

    @property
    def values(self) -> np.ndarray:
        return self._table[np.ix_(self._rows, np.array(self._columns, int))]

    @property
    def width(self) -> int:
        return len(self._columns)

    def take(self, rows: np.ndarray) -> "Samples":
        part = copy.copy(self)
        part._rows = self._rows[rows]
        return part

    def find(self, values: np.ndarray) -> "Samples":
        """``values`` as rows of this table if they all are, so that known distances serve them."""
        table = self._table[:, self._columns] if self._known else ()
        places = {row.tobytes(): place for place, row in enumerate(table)}
        rows = [places.get(row.tobytes()) for row in values]
        if None in rows:
            return Samples(values)
        part = copy.copy(self)
        part._rows = np.array(rows)
        return part

    def on(self, columns: Sequence[int]) -> "Samples":
        if max(columns) >= self.width:
            raise InputError("kernel-column", max(columns), width=self.width)
        part = copy.copy(self)
        part._columns = tuple(self._columns[column] for column in columns)
        return part

    def distances(self, distance: Distance, other: "Samples | None" = None) -> np.ndarray:
        """The distances to ``other``, or between these rows. Do not write to the result."""
        other = self if other is None else other
        if other._known is not self._known or other._columns != self._columns:
            return distance.pairwise(self.values, other.values)
        key = (distance, self._columns)
        if key not in self._known:
            if isinstance(distance, Euclidean) and len(self._table) > _MOST_ALWAYS_KEPT:
                for own in [own for own in self._known if isinstance(own[0], Euclidean)]:
                    del self._known[own]
            self._known[key] = distance.pairwise(self._table[:, self._columns])
        matrix, everything = self._known[key], np.arange(len(self._table))
        for axis, rows in enumerate((self._rows, other._rows)):
            if not np.array_equal(rows, everything):
                matrix = matrix.take(rows, axis)
        return matrix
