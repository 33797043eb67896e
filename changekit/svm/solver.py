"""The one call to libsvm, and what can be read off its solution."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

from changekit.errors import SolverError

#: A well-scaled problem needs a few iterations for each sample; a badly scaled one, millions.
ITERATIONS_PER_SAMPLE = 300
MIN_ITERATIONS = 100_000


def class_pairs(count: int) -> list[tuple[int, int]]:
    """The two classes of each one-against-one machine. A positive decision means the second."""
    return list(combinations(range(count), 2))


def count_votes(decisions: np.ndarray, count: int) -> np.ndarray:
    """Each class's wins, (classes, ...), from the decisions, (pairs, ...)."""
    votes = np.zeros((count, *decisions.shape[1:]), np.int16)
    for decision, (first, second) in zip(decisions, class_pairs(count), strict=True):
        votes[first] += decision < 0
        votes[second] += decision >= 0
    return votes


@dataclass(frozen=True, eq=False)
class Problem:
    """A training matrix, classes numbered from 0 with none missing, and each sample's C."""

    gram: np.ndarray
    classes: np.ndarray
    penalties: np.ndarray

    @property
    def class_count(self) -> int:
        return int(self.classes.max()) + 1


@dataclass(frozen=True, eq=False)
class Solution:
    problem: Problem
    support: np.ndarray
    coefficients: np.ndarray  # αᵢyᵢ, (pairs, support vectors)
    intercepts: np.ndarray
    converged: bool

    def decide(self, against_training: np.ndarray) -> np.ndarray:
        """Decisions, (pairs, rows), from the rows' kernel values against the training samples."""
        return self.coefficients @ against_training[:, self.support].T + self.intercepts[:, None]

    @cached_property
    def training_decisions(self) -> np.ndarray:
        return self.decide(self.problem.gram)

    @property
    def errors(self) -> int:
        found = count_votes(self.training_decisions, self.problem.class_count).argmax(axis=0)
        return int((found != self.problem.classes).sum())

    @property
    def margin(self) -> float:
        """1/‖w‖, with the machines of all pairs of classes taken as one vector."""
        projections = self.training_decisions[:, self.support] - self.intercepts[:, None]
        squared_norm = float((self.coefficients * projections).sum())
        return max(squared_norm, 1e-24) ** -0.5


def solve(problem: Problem) -> Solution:
    """Train in a bounded number of iterations. The solution says whether that was enough."""
    limit = max(MIN_ITERATIONS, ITERATIONS_PER_SAMPLE * len(problem.classes))
    svc = SVC(kernel="precomputed", max_iter=limit)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        try:
            svc.fit(problem.gram, problem.classes, sample_weight=problem.penalties)
        except ValueError as error:
            raise SolverError(
                "The SVM has no finite solution with this kernel. Standardise the features, or "
                "choose a kernel with smaller values."
            ) from error

    # libsvm packs the coefficients into classes − 1 rows. Its decisions favour the first class of
    # a pair, and scikit-learn turns that round for two classes only.
    sign = 1 if problem.class_count == 2 else -1
    owners, pairs = problem.classes[svc.support_], class_pairs(problem.class_count)
    coefficients = np.zeros((len(pairs), len(owners)))
    for row, (first, second) in zip(coefficients, pairs, strict=True):
        row[owners == first] = sign * svc.dual_coef_[second - 1, owners == first]
        row[owners == second] = sign * svc.dual_coef_[first, owners == second]
    return Solution(problem, svc.support_, coefficients, sign * svc.intercept_, not svc.fit_status_)
