"""Image classification by Earth Mover's Distance, as a scikit-learn estimator."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from changekit.engine.workers import walk
from changekit.errors import InputError, require_choice
from changekit.features.pretrained.weights import require_extra
from changekit.feedback import warn
from changekit.io.pictures import Picture, open_picture
from changekit.kernels.samples import Samples
from changekit.scenes.colour import ColourSpace
from changekit.scenes.description import Describer
from changekit.scenes.embedding import Embedding
from changekit.scenes.model import SceneModel
from changekit.scenes.recipes import COSTS, RECIPES, USUAL_LENGTH, Learner, Recipe
from changekit.scenes.signatures import LONGEST, SHORTEST, Clustering
from changekit.svm.builder import Settings
from changekit.svm.selection import Trial

MAX_IMAGES = 50_000  # their descriptions are all held in memory
MAX_CLASSES = 255  # a map has one byte for each pixel, and keeps a value for nodata


@dataclass(eq=False, repr=False)
class EMDClassifier(ClassifierMixin, BaseEstimator):
    """Classify whole images by the Earth Mover's Distance between their signatures.

    Images are paths, DataArrays, or arrays of (y, x) or (y, x, band). They may differ in size.

    Args:
        recipe: ``default`` measures colour, texture and layout. ``deep`` adds a pretrained
            network. ``paper`` measures colour alone, as Zamolotskikh and Cunningham (2007) do.
        method: ``additive`` lets the builder choose a kernel for each signature, and adds kernels
            on image statistics. ``"exponential"``, ``"shift"``, ``"empirical"`` and ``"knn"``
            are the paper's four classifiers, on the recipe's signatures. By default ``additive``,
            and ``exponential`` with the ``paper`` recipe.
        length: The clusters in a signature, from 2 to 20, or the least and the most of them. By
            default 10, or 2 to 20 if a ``length_rule`` is given.
        length_rule: How each image's length is chosen from a range: ``silhouette``, which is the
            default, ``stability`` or ``random``.
        C: The cost of an image inside the margin. By default 10, 5, 2 and 10 for the four SVMs.
        criterion: How ``additive`` chooses its kernels, as in ``AdditiveKernelSVC``.
        shift: What ``"shift"`` adds to the diagonal. By default, minus the smallest eigenvalue.
        neighbours: The k of ``knn``.
        vote: The vote of ``knn``: ``majority``, ``inverse`` or ``shepard``.
        seed: Seed of the pixel samples and of k-means.
        backbone: For the deep recipe, the network's name on Hugging Face, or its folder.

    Attributes:
        model_: All that training fixed.
    """

    recipe: str = "default"
    _: KW_ONLY
    method: str | None = None
    length: int | tuple[int, int] | None = None
    length_rule: str | None = None
    C: float | None = None
    criterion: str = "kcost"
    shift: float | None = None
    neighbours: int = 8
    vote: str = "shepard"
    seed: int = 0
    backbone: str | None = None

    def fit(self, X: Iterable[Any], y: ArrayLike) -> Self:
        """Learn from images and the class of each.

        Args:
            X: The images, as paths or arrays.
            y: The class of each.
        """
        learn = learner_of(self)
        pictures, labels, classes = open_examples(X, y)
        describer = describer_of(self, ColourSpace.of(pictures))
        rows = describe(pictures, describer)
        rule, choice = learn(describer, Samples(rows), classes)
        levels = describer.levels(rows)
        self.model_ = SceneModel(describer, labels, rule, choice, (levels.min(), levels.max()))
        return self

    def predict(self, X: Iterable[Any]) -> np.ndarray:
        """The class of each image."""
        check_is_fitted(self)
        pictures = _open_all(_listed(X))
        if not pictures:
            return self.classes_[:0]
        rows = describe(pictures, self.model_.describer)
        for picture, row in zip(pictures, rows, strict=True):
            if doubt := self.model_.unit_doubt(picture.name, row[None]):
                warn(doubt)
                break
        return self.classes_[self.model_.predict(rows)]

    @property
    def classes_(self) -> np.ndarray:
        """The classes seen in training."""
        return self.model_.classes

    @property
    def selection_(self) -> tuple[Trial, ...]:
        """The builder's record of each candidate kernel. It is empty for ``knn``."""
        return self.model_.choice.selection if self.model_.choice else ()


def learner_of(classifier: EMDClassifier) -> Learner:
    recipe = _recipe_of(classifier)
    if recipe.network:
        require_extra()
    elif classifier.backbone is not None:
        raise InputError("scenes-backbone-needs-deep")
    method, given = classifier.method or recipe.method, classifier.C
    cost = COSTS.get(method, 1.0) if given is None else given
    settings = Settings(classifier.criterion, cost, seed=classifier.seed)
    return Learner(method, settings, classifier.shift, classifier.neighbours, classifier.vote)


def describer_of(classifier: EMDClassifier, space: ColourSpace) -> Describer:
    rule, length = classifier.length_rule, classifier.length
    usual = (SHORTEST, LONGEST) if rule else USUAL_LENGTH
    lengths = np.ravel(usual if length is None else length).tolist()
    if len(lengths) not in (1, 2):
        raise InputError("scenes-length", found=lengths, least=SHORTEST, most=LONGEST)
    clustering = Clustering(lengths[0], lengths[-1], rule or "silhouette", classifier.seed)
    recipe = _recipe_of(classifier)
    embedding = Embedding.of(classifier.backbone) if recipe.network else None
    return Describer(space, clustering, recipe.parts, embedding)


def open_examples(
    images: Iterable[Any], y: ArrayLike
) -> tuple[list[Picture], np.ndarray, np.ndarray]:
    """The opened images, the distinct labels, and each image's position among those."""
    sources, targets = _listed(images), np.array(np.asarray(y).tolist())
    if targets.shape != (len(sources),):
        raise InputError("scenes-label-count", images=len(sources), labels=targets.size)
    if len(sources) > MAX_IMAGES:
        raise InputError("scenes-image-limit", count=len(sources), limit=MAX_IMAGES)
    if not all(map(_is_class, np.asarray(y, object))):
        raise InputError("scenes-labels-not-classes")
    labels, classes = np.unique(targets, return_inverse=True)
    if not 2 <= len(labels) <= MAX_CLASSES:
        raise InputError("scenes-class-count", count=len(labels), limit=MAX_CLASSES)
    return _open_all(sources), labels, classes


def describe(pictures: Sequence[Picture], describer: Describer) -> np.ndarray:
    """One row for each image."""

    def row(picture: Picture) -> np.ndarray:
        values = picture.read()
        if not np.isfinite(values).all(axis=0).any():
            raise InputError("scenes-empty-image", picture.name)
        return describer(values, picture.white)

    return np.array(list(walk(row, describer.space.admit(pictures), "Describing images")))


def _recipe_of(classifier: EMDClassifier) -> Recipe:
    require_choice("recipe", classifier.recipe, RECIPES)
    return RECIPES[classifier.recipe]


def _is_class(label: object) -> bool:
    return isinstance(label, str | np.bool_) or (isinstance(label, Real) and label % 1 == 0)


def _listed(images: Iterable[Any]) -> list[Any]:
    lone_array = isinstance(images, np.ndarray) and images.ndim == 3 and images.shape[-1] <= 4
    if lone_array or isinstance(images, str) or not isinstance(images, Iterable):
        raise InputError("scenes-not-a-list")
    return list(images)


def _open_all(sources: Sequence[Any]) -> list[Picture]:
    return [open_picture(source, f"image {number}") for number, source in enumerate(sources)]
