"""What each recipe measures, and the kernels that each method offers to the builder."""

from dataclasses import dataclass

import numpy as np

from changekit.errors import require_choice
from changekit.kernels import RBF, DiagonalShift, EmpiricalMap, Exponential, Kernel, Similarity
from changekit.kernels.samples import Samples
from changekit.scenes.description import SIGNATURES, STATISTICS, Describer
from changekit.scenes.emd import EMD
from changekit.scenes.landmarks import MOST_EXACT, build_on_landmarks, draw
from changekit.scenes.neighbours import Neighbours, check_voting, mean_distances
from changekit.scenes.standardised import Standardised
from changekit.svm.builder import Choice, Group, Settings, build
from changekit.svm.machine import Machine


@dataclass(frozen=True)
class Recipe:
    """The parts of an image's description, and the method used unless another is asked for."""

    parts: tuple[str, ...]
    method: str
    network: bool = False


RECIPES = {
    "default": Recipe((*SIGNATURES, *STATISTICS), "additive"),
    "deep": Recipe((*SIGNATURES, *STATISTICS), "additive", network=True),
    "paper": Recipe(("colour",), "exponential"),
}
USUAL_LENGTH = 10
#: The four classifiers that Zamolotskikh and Cunningham compare.
PAPER_METHODS = ("exponential", "shift", "empirical", "knn")
#: Each SVM's own C. All but the first are the paper's.
COSTS = {"additive": 10.0, "exponential": 5.0, "shift": 2.0, "empirical": 10.0}
#: The weight of the kernel on each pooled part of a network. All others have 1.
_POOLED = 5


@dataclass(frozen=True)
class Learner:
    """A method and its settings, which learns from described images."""

    method: str
    settings: Settings
    shift: float | None
    neighbours: int
    vote: str

    def __post_init__(self) -> None:
        require_choice("method", self.method, ("additive", *PAPER_METHODS))
        check_voting(self.neighbours, self.vote)

    def __call__(
        self, describer: Describer, samples: Samples, classes: np.ndarray
    ) -> tuple[Machine | Neighbours, Choice | None]:
        """All that is fixed here comes from ``samples``, not from the rest of their table."""
        signatures, exact = list(describer.signatures.values()), len(samples) <= MOST_EXACT
        if exact:
            for packed in signatures:  # first, so that each has its own progress bar
                samples.on(packed.columns).distances(packed.distance)
        if self.method == "knn":
            some = samples if exact else Samples(samples.values[draw(classes, self.settings.seed)])
            scales = mean_distances(some, signatures)
            known = samples.values, classes
            return Neighbours(tuple(signatures), scales, *known, self.neighbours, self.vote), None
        if exact:
            return build(samples, classes, self.groups(describer), self.settings)
        return build_on_landmarks(samples.values, classes, self.groups(describer), self.settings)

    def groups(self, describer: Describer) -> dict[str, Group]:
        groups = {
            name: Group(packed.columns, self._candidates(packed.distance))
            for name, packed in describer.signatures.items()
        }
        for name, columns in describer.columns.items():
            if self.method == "additive" and name not in groups:
                kernel = Standardised(RBF(0.25 / len(columns)))
                groups[name] = Group(columns, (kernel if name in STATISTICS else _POOLED * kernel,))
        return groups

    def _candidates(self, emd: EMD) -> tuple[Kernel, ...]:
        match self.method:
            case "exponential":
                return (Exponential(emd),)
            case "shift":
                return (DiagonalShift(Similarity(emd), self.shift),)
            case "empirical":
                return (EmpiricalMap(Similarity(emd)),)
        return Exponential(emd), Exponential(emd, width=2.0)
