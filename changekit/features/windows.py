"""What a feature is computed from: one band of both dates, seen through a moving window."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from changekit.compiled.jit import compiled
from changekit.features.histograms import Histogram, grey_levels, joint_histogram, level_entropy
from changekit.features.medians import window_medians
from changekit.features.sums import halo_of, window_sums

Dates = tuple[np.ndarray, np.ndarray]
Value = TypeVar("Value")

#: A variance below this share of the squared mean is rounding error.
_FLAT = 1e-12


class Shared(Generic[Value]):
    """A cached property. On Python 3.11 the standard one makes all threads wait on one lock."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self.compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        return vars(instance).setdefault(self.compute.__name__, self.compute(instance))


@dataclass(frozen=True, eq=False)
class Footprint:
    """The pixels of a tile and its halo that windows may use. All bands share it."""

    valid: np.ndarray
    size: int

    @Shared
    def complete(self) -> bool:
        return bool(self.valid.all())

    @Shared
    def counts(self) -> np.ndarray:
        return self.sums(self.valid)

    @Shared
    def whole_counts(self) -> np.ndarray:
        return self.counts.astype(np.intp)

    @Shared
    def shares(self) -> np.ndarray | float:
        return 1 / (self.size**2 if self.complete else self.counts)

    def fill_gaps(self, values: np.ndarray, filler: float, dtype: type) -> np.ndarray:
        if values.shape != self.valid.shape:
            raise ValueError(f"expected values of shape {self.valid.shape}, got {values.shape}")
        filled = values if self.complete else np.where(self.valid, values, filler)
        return np.ascontiguousarray(filled, dtype)

    def sums(self, values: np.ndarray) -> np.ndarray:
        return window_sums(self.fill_gaps(values, 0, np.float64), self.size, halo_of(self.size))


@dataclass(frozen=True, eq=False)
class Windows:
    """One band of one tile, as a feature function receives it.

    ``before`` and ``after`` are float64, NaN where missing, and include a halo. ``centre``,
    ``mean`` and ``median`` take arrays of that shape and give one value for each pixel inside the
    halo, which is what a feature returns. The properties are computed once and shared between
    features, so do not modify them.
    """

    before: np.ndarray
    after: np.ndarray
    #: A small share of the band's typical level, to keep ratios finite.
    epsilon: float
    _edges: np.ndarray
    _footprint: Footprint

    def centre(self, values: np.ndarray) -> np.ndarray:
        """The value at each pixel."""
        halo = halo_of(self._footprint.size)
        return values[halo:-halo, halo:-halo]

    def mean(self, values: np.ndarray) -> np.ndarray:
        """The mean over the valid pixels of each window."""
        sums = self._footprint.sums(values)
        return np.multiply(sums, self._footprint.shares, out=sums)

    def median(self, values: np.ndarray) -> np.ndarray:
        """The median over the valid pixels of each window, of the values rounded to float32."""
        footprint = self._footprint
        kept = footprint.fill_gaps(values, np.inf, np.float32)[1:-1, 1:-1]
        return window_medians(kept, footprint.whole_counts, footprint.size)

    @Shared
    def difference(self) -> np.ndarray:
        """``after - before``, with the halo."""
        return self.after - self.before

    @Shared
    def means(self) -> Dates:
        """Each date's mean over the window."""
        return self.mean(self.before), self.mean(self.after)

    @Shared
    def variances(self) -> Dates:
        """Each date's variance over the window; exactly 0 where it is flat."""
        return self._variance(self.before, self.means[0]), self._variance(self.after, self.means[1])

    @Shared
    def levels(self) -> Dates:
        """Each date's grey level, from 0 to 7 where valid, with the halo."""
        return grey_levels(self.before, self._edges), grey_levels(self.after, self._edges)

    @Shared
    def entropies(self) -> Dates:
        """The entropy of each date's levels over the window."""
        before, after = self.levels
        counts, size = self._footprint.whole_counts, self._footprint.size
        return level_entropy(before, counts, size), level_entropy(after, counts, size)

    @Shared
    def joint(self) -> Histogram:
        """The ``entropy`` and ``energy`` of the pairs of levels in the window."""
        return joint_histogram(*self.levels, self._footprint.size)

    def _variance(self, values: np.ndarray, mean: np.ndarray) -> np.ndarray:
        return _variance(self.mean(values * values), mean)


@compiled
def _variance(squares: np.ndarray, means: np.ndarray) -> np.ndarray:
    for y in range(squares.shape[0]):
        for x in range(squares.shape[1]):
            variance = squares[y, x] - means[y, x] ** 2
            squares[y, x] = 0.0 if variance <= _FLAT * means[y, x] ** 2 else variance
    return squares
