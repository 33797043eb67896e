"""The confusion matrix and the figures read from it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np


class Figures(NamedTuple):
    """One class against all the others. A figure with nothing to divide by is NaN."""

    precision: float
    recall: float
    f1: float
    iou: float
    kappa: float


@dataclass(frozen=True, eq=False)
class Confusion:
    """``counts[i, j]`` cases are truly ``classes[i]`` and were found as ``classes[j]``.

    The counts may be weights, such as areas. ``precision``, ``recall``, ``f1`` and ``iou`` are
    plain means over the classes that occur, in which an undefined figure counts as zero.
    """

    classes: tuple[Any, ...]
    counts: np.ndarray

    @property
    def accuracy(self) -> float:
        return _share(self.counts.trace(), self.counts.sum())

    @property
    def kappa(self) -> float:
        """Cohen's kappa: agreement beyond that of chance."""
        return _kappa(self.counts)

    @property
    def precision(self) -> float:
        return self.mean.precision

    @property
    def recall(self) -> float:
        return self.mean.recall

    @property
    def f1(self) -> float:
        return self.mean.f1

    @property
    def iou(self) -> float:
        return self.mean.iou

    @property
    def per_class(self) -> dict[Any, Figures]:
        return {label: self.figures([label]) for label in self.classes}

    @property
    def mean(self) -> Figures:
        occurs = self.counts.sum(axis=0) + self.counts.sum(axis=1) > 0
        each = np.array(list(self.per_class.values()))[occurs]
        return Figures(*np.nan_to_num(each).mean(axis=0).tolist())

    def figures(self, labels: Sequence[Any]) -> Figures:
        """The figures of these classes, taken as one, against the rest."""
        inside = np.array([label in labels for label in self.classes])
        sides = np.array([inside, ~inside], float)
        merged = sides @ self.counts @ sides.T
        (hits, misses), (false_alarms, _) = merged
        return Figures(
            precision=_share(hits, hits + false_alarms),
            recall=_share(hits, hits + misses),
            f1=_share(2 * hits, 2 * hits + misses + false_alarms),
            iou=_share(hits, hits + misses + false_alarms),
            kappa=_kappa(merged),
        )


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole else math.nan


def _kappa(counts: np.ndarray) -> float:
    counts = counts.astype(float)  # the square of a mosaic's pixel count overflows int64
    total, chance = counts.sum(), counts.sum(axis=0) @ counts.sum(axis=1)
    return _share(total * counts.trace() - chance, total**2 - chance)
