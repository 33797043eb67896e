"""Whether a scene's features resemble those of the scene that a model was trained on."""

from dataclasses import dataclass

import numpy as np

#: From this distance on, models seldom keep half their kappa. Halves of a scene are mostly nearer.
FAR = 2.7
_RIDGE = 0.1  # of each column's variance: no direction counts as more exact than this


@dataclass(frozen=True, eq=False)
class Distribution:
    """The mean and covariance of the features of a scene's pixels."""

    mean: np.ndarray
    covariance: np.ndarray

    def __post_init__(self) -> None:
        if self.covariance.shape != self.mean.shape * 2 or not np.isfinite(self.covariance).all():
            raise ValueError("the mean and the covariance do not fit together")

    @classmethod
    def of(cls, rows: np.ndarray) -> "Distribution":
        return cls(rows.mean(axis=0, dtype=float), np.atleast_2d(np.cov(rows.T, bias=True)))

    def distance(self, other: "Distribution") -> float:
        """Mahalanobis' distance between the means, under the covariance of both.

        Unlike a check of each column, it notices speckle or a scale that breaks their relations.
        """
        pooled = (self.covariance + other.covariance) / 2
        pooled += np.diag(_RIDGE * self.covariance.diagonal() + 1e-6 * pooled.diagonal() + 1e-12)
        shift = other.mean - self.mean
        return float(np.sqrt(shift @ np.linalg.solve(pooled, shift)))
