"""What held-out labels say about a classifier: how often it is right, and how sure it may be."""

import math
from dataclasses import dataclass

import numpy as np

from changekit.errors import InputError

_ROUNDS, _RIDGE = 25, 1e-3


@dataclass(frozen=True)
class Calibration:
    """score = logistic(slope · evidence + intercept)"""

    slope: float = 1.0
    intercept: float = 0.0

    def __post_init__(self) -> None:
        if not (0 < self.slope < math.inf and math.isfinite(self.intercept)):
            raise ValueError("a calibration must rise with the evidence")

    @classmethod
    def fit(cls, evidence: np.ndarray, changed: np.ndarray, weights: np.ndarray) -> "Calibration":
        """Platt's method. Its softened targets keep the slope finite when no label is wrong."""
        positives, negatives = changed.sum(), (~changed).sum()
        targets = np.where(changed, (positives + 1) / (positives + 2), 1 / (negatives + 2))
        intercept, slope = _fit_logistic(evidence, targets, weights / weights.mean())
        return cls(max(float(slope), 1e-2), float(intercept))

    def score(self, evidence: np.ndarray | float) -> np.ndarray:
        return _expit(self.slope * evidence + self.intercept)

    def cut(self, threshold: float | None) -> float:
        """The evidence that has this score. With none, the classifier's own boundary."""
        if threshold is None:
            return 0.0
        check_threshold(threshold)
        return (math.log(threshold / (1 - threshold)) - self.intercept) / self.slope


def _expit(x: np.ndarray | float) -> np.ndarray:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-x))


def _fit_logistic(evidence: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The intercept and the slope, by Newton's method. scikit-learn takes no fractional targets."""
    design, beta = np.vstack([np.ones(len(evidence)), evidence]), np.zeros(2)
    for _ in range(_ROUNDS):
        p = _expit(beta @ design)
        curvature = (design * (weights * p * (1 - p))) @ design.T + _RIDGE * np.eye(2)
        beta += np.linalg.solve(curvature, design @ (weights * (targets - p)) - _RIDGE * beta)
    return beta


def check_threshold(threshold: float | None) -> None:
    if threshold is not None and not 0 < threshold < 1:
        raise InputError("threshold-out-of-range", threshold)


@dataclass(frozen=True)
class CrossValidation:
    """Cross-validated agreement with the labels."""

    accuracy: float
    kappa: float
    #: False if a class is almost all one patch, which then had to be split between folds.
    whole_patches: bool
    #: Whether each pair of many was held out whole.
    whole_pairs: bool = False
