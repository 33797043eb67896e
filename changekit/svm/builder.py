"""Build an additive kernel (Habib et al., 2008): try, choose one for each group, sum, train."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from changekit.errors import InputError, require_choice
from changekit.feedback import progress, warn
from changekit.kernels.algebra import Kernel, Sum, require_positive
from changekit.kernels.samples import Samples
from changekit.kernels.vector import RBF, Linear, Polynomial
from changekit.svm.alignment import alignment
from changekit.svm.folds import assign_folds
from changekit.svm.machine import Machine
from changekit.svm.selection import CRITERIA, Trial, run_trial
from changekit.svm.solver import Problem, solve

#: The training matrix takes 8n² bytes, and so does each group's table of distances.
MAX_SAMPLES = 10_000
PAPER_KERNELS = (Linear(), Polynomial(degree=4), RBF(gamma=0.5))


@dataclass(frozen=True)
class Group:
    """Columns of one nature, and the kernels to try on them."""

    columns: tuple[int, ...]
    candidates: tuple[Kernel, ...]


@dataclass(frozen=True)
class Settings:
    criterion: str = "kcost"
    C: float = 1.0
    weighting: str = "equal"  # "equal": a plain sum; "alignment": weights that add up to 1
    rho: float = 1.0
    seed: int = 0
    squared: bool = False  # the final machine has the squared hinge loss

    def __post_init__(self) -> None:
        require_positive("C", self.C)
        require_positive("rho", self.rho)
        require_choice("criterion", self.criterion, CRITERIA)
        require_choice("weighting", self.weighting, ("equal", "alignment"))


@dataclass(frozen=True)
class Term:
    """One group's part in the sum."""

    group: str
    weight: float
    kernel: Kernel

    @property
    def weighted(self) -> Kernel:
        return self.kernel if self.weight == 1 else self.weight * self.kernel


@dataclass(frozen=True)
class Choice:
    """The additive kernel, and how it came about."""

    criterion: str
    terms: tuple[Term, ...]
    selection: tuple[Trial, ...]

    @property
    def kernel(self) -> Kernel:
        return Sum.of(*(term.weighted for term in self.terms))

    @property
    def weights(self) -> dict[str, float]:
        return {term.group: term.weight for term in self.terms}


def choose(
    samples: Samples,
    classes: np.ndarray,
    groups: Mapping[str, Group],
    settings: Settings,
    *,
    weights: np.ndarray | None = None,
    patches: np.ndarray | None = None,
) -> Choice:
    """Learn each group with each of its candidates, and sum the winners.

    ``classes`` count from 0. ``weights`` multiply C for each sample and are positive.
    """
    _check_size(classes)
    penalties = _penalties(settings, classes, weights)
    folds = assign_folds(classes, patches, settings.seed)
    terms, table = [], []
    with progress("Choosing kernels", sum(len(g.candidates) for g in groups.values())) as advance:
        for name, group in groups.items():
            tried = []
            for candidate in group.candidates:
                fitted = candidate.fit(own := samples.on(group.columns))
                problem = Problem(fitted(own), classes, penalties)
                trial = run_trial(
                    name, fitted, own, problem, settings.criterion, folds, settings.rho
                )
                weight = 1.0 if settings.weighting == "equal" else alignment(problem.gram, classes)
                tried.append((trial, Term(name, weight, fitted.on(group.columns))))
                advance(1)
            winner, term = min(tried, key=lambda pair: pair[0].rank)
            terms.append(term)
            table += [replace(trial, chosen=trial is winner) for trial, _ in tried]
    if stalled := [f"{t.kernel} on {t.group}" for t in table if not t.converged]:
        warn("svm-candidates-stalled", "; ".join(stalled))
    if settings.weighting == "alignment":
        terms = _normalised(terms)
    return Choice(settings.criterion, tuple(terms), tuple(table))


def train(samples: Samples, kernel: Kernel, problem: Problem) -> Machine:
    """Solve the problem that a fitted kernel poses on these samples."""
    solution = solve(problem)
    if not solution.converged:
        warn("svm-iteration-limit")
    vectors = samples.take(solution.support).values
    return Machine(kernel, vectors, solution.coefficients, solution.intercepts)


def build(
    samples: Samples,
    classes: np.ndarray,
    groups: Mapping[str, Group],
    settings: Settings,
    *,
    weights: np.ndarray | None = None,
    patches: np.ndarray | None = None,
) -> tuple[Machine, Choice]:
    """``choose``, then ``train``."""
    choice = choose(samples, classes, groups, settings, weights=weights, patches=patches)
    penalties = _penalties(settings, classes, weights)
    problem = Problem(choice.kernel(samples), classes, penalties, settings.squared)
    return train(samples, choice.kernel, problem), choice


def _penalties(settings: Settings, classes: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    return settings.C * (np.ones(len(classes)) if weights is None else weights)


def _check_size(classes: np.ndarray) -> None:
    if len(classes) > MAX_SAMPLES:
        raise InputError("svm-sample-limit", count=len(classes), limit=MAX_SAMPLES)
    if classes.max() == 0:
        raise InputError("svm-one-class")


def _normalised(terms: Sequence[Term]) -> list[Term]:
    """Weights that add up to 1. A group with no alignment drops out, unless all are so."""
    useful = [term for term in terms if term.weight > 0] or [replace(t, weight=1.0) for t in terms]
    total = sum(term.weight for term in useful)
    return [replace(term, weight=term.weight / total) for term in useful]
