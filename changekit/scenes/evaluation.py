"""Cross-validation of several classifiers on the same folds."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import StratifiedKFold

from changekit.errors import InputError
from changekit.kernels.samples import Samples
from changekit.maps.assessment.confusion import Confusion
from changekit.maps.assessment.mcnemar import McNemar, mcnemar
from changekit.scenes.classifier import (
    EMDClassifier,
    describe,
    describer_of,
    learner_of,
    open_examples,
)
from changekit.scenes.colour import ColourSpace

Name = TypeVar("Name", bound=Hashable)


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Each image's true class, and the class found by a model that was trained without it."""

    truth: np.ndarray
    found: np.ndarray

    @property
    def confusion(self) -> Confusion:
        """Has ``accuracy``, ``precision``, ``recall``, ``f1``, ``kappa`` and ``per_class``."""
        classes = np.union1d(self.truth, self.found)
        return Confusion(tuple(classes.tolist()), confusion_matrix(self.truth, self.found))

    def against(self, other: "Evaluation") -> McNemar:
        """McNemar's test of this classifier against another, on the same images."""
        return mcnemar(self.found == self.truth, other.found == other.truth)


def cross_validate(
    classifiers: Mapping[Name, EMDClassifier],
    images: Iterable[Any],
    y: ArrayLike,
    *,
    folds: int = 5,
    seed: int = 0,
) -> dict[Name, Evaluation]:
    """Evaluate each named classifier on the same shuffled, stratified folds.

    The result is that of fitting on each fold's training images and predicting the rest. It is
    much quicker: signatures and distances are computed once, for all folds and for all classifiers
    that share them.

    Args:
        classifiers: The unfitted classifiers, by the names that the result will have.
        images: Paths or arrays.
        y: The class of each image.
        folds: How many folds.
        seed: Seed of the shuffling.
    """
    learners = {name: learner_of(classifier) for name, classifier in classifiers.items()}
    pictures, labels, classes = open_examples(images, y)
    splits = _split(labels, classes, folds, seed)
    space = ColourSpace.of(pictures)
    describers = {name: describer_of(c, space) for name, c in classifiers.items()}
    found = {name: np.empty_like(classes) for name in classifiers}
    for describer in dict.fromkeys(describers.values()):
        samples = Samples(describe(pictures, describer))
        for name in (name for name in classifiers if describers[name] == describer):
            for kept, held in splits:
                rule, _ = learners[name](describer, samples.take(kept), classes[kept])
                found[name][held] = rule.predict(samples.take(held))
    return {name: Evaluation(labels[classes], labels[found[name]]) for name in classifiers}


def _split(
    labels: np.ndarray, classes: np.ndarray, folds: int, seed: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    sizes = np.bincount(classes)
    if sizes.min() < 2:
        raise InputError("scenes-lone-image", labels[sizes.argmin()])
    if not 2 <= folds <= sizes.max():
        raise InputError("scenes-folds", folds=folds, most=sizes.max())
    return list(StratifiedKFold(folds, shuffle=True, random_state=seed).split(classes, classes))
