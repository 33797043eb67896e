"""The additive-kernel SVM as a scikit-learn estimator."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from changekit.errors import InputError
from changekit.kernels import Kernel
from changekit.kernels.samples import Samples
from changekit.svm.builder import PAPER_KERNELS, Group, Settings, build
from changekit.svm.scaling import Scaling
from changekit.svm.solver import count_votes


@dataclass(eq=False, repr=False)
class AdditiveKernelSVC(ClassifierMixin, BaseEstimator):
    """An SVM whose kernel is a sum, with one term chosen for each group of columns.

    Args:
        groups: Lists of column numbers, or a mapping from names to such lists. By default all
            columns form one group.
        candidates: The kernels to try on every group, or a mapping from each group's name to its
            own. By default linear, polynomial of degree 4 and RBF with γ = 0.5.
        criterion: ``loo``, ``misclassified``, ``kcost``, ``ktcost``, ``ktcost-log`` or ``cv``. The
            two ``ktcost`` criteria measure time, so their choice can vary from run to run.
        C: The cost of a sample inside the margin.
        weighting: ``equal`` for a plain sum, or ``alignment`` to weight the groups by their
            centred alignment with the classes.
        class_weight: Factors of C for each class, or ``balanced``, as in scikit-learn.
        standardize: Whether to scale each column to zero mean and unit variance. Turn it off for
            columns that hold signatures.
        rho: ρ of the ``loo`` criterion. 2 gives a true upper bound; SVM-light uses 1.
        seed: Seed of the folds of the ``cv`` criterion.

    Attributes:
        kernel_: The chosen sum, over the standardised columns.
        selection_: One record for each group and candidate, with ``group``, ``kernel``,
            ``errors``, ``support_vectors``, ``margin``, ``seconds``, ``cost``, ``converged`` and
            ``chosen``. ``pandas.DataFrame`` takes it as it is.
        classes_: The classes seen in training.
    """

    groups: Sequence[Sequence[int]] | Mapping[str, Sequence[int]] | None = None
    candidates: Sequence[Kernel] | Mapping[str, Sequence[Kernel]] | None = None
    criterion: str = "kcost"
    _: KW_ONLY
    C: float = 1.0
    weighting: str = "equal"
    class_weight: Mapping[Any, float] | str | None = None
    standardize: bool = True
    rho: float = 1.0
    seed: int = 0

    def fit(self, X: ArrayLike, y: ArrayLike, patches: ArrayLike | None = None) -> Self:
        """Choose the kernel and train.

        Args:
            X: A row of features for each sample.
            y: The class of each.
            patches: A number for each. Samples with the same number share a ``cv`` fold.
        """
        settings = Settings(self.criterion, self.C, self.weighting, self.rho, self.seed)
        rows, targets = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(targets)
        check_consistent_length(rows, patches)
        weights = compute_sample_weight(self.class_weight, targets)
        if not (weights > 0).all():
            raise InputError("svm-class-weights")
        self.classes_, classes = np.unique(targets, return_inverse=True)
        self._scaling = Scaling.fit(rows) if self.standardize else None
        self._machine, choice = build(
            Samples(self._scaled(rows)),
            classes,
            self._groups(rows.shape[1]),
            settings,
            weights=weights,
            patches=None if patches is None else np.asarray(patches),
        )
        self.kernel_, self.selection_ = choice.kernel, choice.selection
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """For two classes, positive means ``classes_[1]``. For more, each class's pairwise wins."""
        rows = self._checked(X)
        decisions = self._machine.decide(rows)
        if len(self.classes_) == 2:
            return decisions[0]
        return count_votes(decisions, len(self.classes_)).T.astype(float)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The class of each row."""
        rows = self._checked(X)
        return self.classes_[self._machine.predict(rows)]

    def _checked(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return self._scaled(validate_data(self, X, dtype=np.float64, reset=False))

    def _scaled(self, rows: np.ndarray) -> np.ndarray:
        return self._scaling(rows) if self._scaling else rows

    def _groups(self, width: int) -> dict[str, Group]:
        given = [range(width)] if self.groups is None else self.groups
        if not isinstance(given, Mapping):
            given = {f"group {number}": columns for number, columns in enumerate(given, 1)}
        candidates = PAPER_KERNELS if self.candidates is None else self.candidates
        if not given:
            raise InputError("svm-no-groups")
        groups = {}
        for name, columns in given.items():
            kernels = candidates.get(name, ()) if isinstance(candidates, Mapping) else candidates
            if not len(columns) or not all(column in range(width) for column in columns):
                raise InputError("svm-group-columns", name, last=width - 1, found=columns)
            if not kernels or not all(isinstance(kernel, Kernel) for kernel in kernels):
                raise InputError("svm-group-candidates", name)
            groups[name] = Group(tuple(map(int, columns)), tuple(kernels))
        return groups
