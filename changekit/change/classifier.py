"""From a pixel's features to the evidence for change, and its kind."""

from dataclasses import dataclass

import numpy as np

from changekit.features.context import ContextFeatures
from changekit.features.stack import WindowFeatures
from changekit.svm.machine import Machine
from changekit.svm.scaling import Scaling
from changekit.svm.solver import count_votes

FeatureSet = ContextFeatures | WindowFeatures

_DECISIONS_AT_ONCE = 2**20


@dataclass(frozen=True, eq=False)
class PixelClassifier:
    """Features, their scaling and the SVM. ``codes`` are its classes' map values, 0 first."""

    features: FeatureSet
    scaling: Scaling
    machine: Machine
    codes: tuple[int, ...]

    def __post_init__(self) -> None:
        if not (
            len(self.features.names) == len(self.scaling.centre) == self.machine.vectors.shape[1]
            and len(self.codes) == self.machine.class_count
            and self.codes[0] == 0
            and all(code in range(1, 255) for code in self.codes[1:])
        ):
            raise ValueError("the features, the SVM and the classes do not fit together")

    @property
    def halo(self) -> int:
        return self.features.halo

    def judge(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For valid pixels' features, (column, pixel): the evidence, and the likeliest change."""
        count = columns.shape[1]
        evidence, kinds = np.empty(count), np.empty(count, np.uint8)
        step = _DECISIONS_AT_ONCE // len(self.machine.intercepts)
        for batch in (slice(start, start + step) for start in range(0, count, step)):
            decisions = self.machine.decide(self.scaling(columns[:, batch].T))
            evidence[batch], kinds[batch] = weigh(decisions, self.codes)
        return evidence, kinds


def weigh(decisions: np.ndarray, codes: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray | int]:
    """The evidence is the best decision of any kind of change against no change.

    The kinds then vote among themselves, so that moving the cut never turns one into another.
    """
    kinds = len(codes) - 1
    if kinds == 1:
        return decisions[0], codes[1]
    winners = count_votes(decisions[kinds:], kinds).argmax(axis=0)
    return decisions[:kinds].max(axis=0), np.take(codes[1:], winners)
