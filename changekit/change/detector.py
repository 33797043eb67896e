"""The estimator that fits and applies change models."""

from collections.abc import Sequence
from typing import Any, Self, Unpack

import xarray as xr
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from changekit.change.fitting import fit_model
from changekit.change.mapping import ChangeMap
from changekit.change.model import ChangeModel
from changekit.change.options import Options
from changekit.features.groups import FeatureGroup
from changekit.io.opening import open_dates, open_pair
from changekit.io.request import Reading
from changekit.kernels import Kernel
from changekit.svm.selection import Trial


class ChangeDetector(BaseEstimator):
    """Learns what change looks like between two images, with labels or without, and maps it.

    Images are paths, URLs, DataArrays, Datasets or NumPy arrays. A pair from ``open_pair`` may
    stand for both dates. The methods take the keywords of ``Reading``, which say how to read them.

    Args:
        recipe: ``default``; ``deep`` to add a pretrained network's features; or ``paper`` for
            the features and kernels of Habib et al.
        criterion: How each group's kernel is chosen; see ``AdditiveKernelSVC``.
        window: The side of the local window, an odd number of pixels. By default 5, or 7 for
            the paper's recipe.
        seed: Seed of all sampling.
        features: For the paper's recipe, the names of the window features to use in place of its
            twelve. They may include any from ``changekit.features.register_feature``.
        groups: The feature groups, in place of the recipe's: your own, and names of recipes
            for theirs, as in ``["default", MyGroup()]``.
        kernels: The kernels to try on each group, in place of the recipe's.
        event: ``flood``, ``burn`` or ``vegetation-loss``. With no labels, only that is mapped.
            With labels, it is the map that they correct, and one more feature group.
        direction: ``darker`` or ``brighter``, to map only such change, with labels or without.
        backbone: For the deep recipe, the network's name on Hugging Face, or its folder.
    """

    def __init__(
        self,
        recipe: str = "default",
        criterion: str = "kcost",
        window: int | None = None,
        seed: int = 0,
        features: Sequence[str] | None = None,
        *,
        groups: Sequence[FeatureGroup | str] | None = None,
        kernels: Sequence[Kernel] | None = None,
        event: str | None = None,
        direction: str | None = None,
        backbone: str | None = None,
    ) -> None:
        self.recipe = recipe
        self.criterion = criterion
        self.window = window
        self.seed = seed
        self.features = features
        self.groups = groups
        self.kernels = kernels
        self.event = event
        self.direction = direction
        self.backbone = backbone

    def fit(
        self,
        before: Any,
        after: Any = None,
        labels: Any = None,
        *,
        label_field: str | None = None,
        unchanged: str | int | None = None,
        **reading: Unpack[Reading],
    ) -> Self:
        """Train on ``labels``. With none, fit the event or the label-free method that suits.

        Args:
            before: The earlier image, or a pair from ``open_pair``.
            after: The later image.
            labels: A raster, an array, points or polygons, or a list of those. A few correct the
                map that there is without them, and a fair sample replaces it.
            label_field: The field of the labels that holds the class.
            unchanged: The class of the labels that means no change.
            **reading: How to read the images; see ``Reading``.
        """
        pair = open_pair(before, after, **reading)
        options = {name: getattr(self, name) for name in Options.__annotations__}
        self.model_ = fit_model(pair, Options(**options), labels, label_field, unchanged)
        return self

    def predict(
        self,
        before: Any,
        after: Any = None,
        *,
        threshold: float | None = None,
        exact: bool = False,
        chunk_size: int | None = None,
        **reading: Unpack[Reading],
    ) -> xr.DataArray:
        """The lazy uint8 map on BEFORE's grid: 0 unchanged, 1 to 254 change, 255 nodata.

        Args:
            before: The earlier image.
            after: The later image.
            threshold: The score, between 0 and 1, from which a pixel counts as changed.
            exact: Give every pixel of a large scene to the SVM, with no quick first stage.
            chunk_size: The side of the blocks. It never changes the result.
            **reading: How to read the images; see ``Reading``.
        """
        model = self._model()
        pair = open_dates(before, after, **model.trained_on.reading, **reading)
        return ChangeMap(
            model, pair, threshold=threshold, exact=exact, chunk_size=chunk_size
        ).arrays()[0]

    def predict_score(
        self,
        before: Any,
        after: Any = None,
        *,
        chunk_size: int | None = None,
        **reading: Unpack[Reading],
    ) -> xr.DataArray:
        """The lazy evidence for change, from 0 to 1.

        With a fair sample of labels, it is the probability of change among pixels like them.

        Args:
            before: The earlier image, or a pair from ``open_pair``.
            after: The later image.
            chunk_size: The side of the blocks. It never changes the result.
            **reading: How to read the images; see ``Reading``.
        """
        model = self._model()
        pair = open_dates(before, after, **model.trained_on.reading, **reading)
        return ChangeMap(model, pair, with_score=True, chunk_size=chunk_size).arrays()[1]

    @property
    def class_names_(self) -> dict[int, str]:
        """The name of each value of the map."""
        return self._model().class_names

    @property
    def kernel_(self) -> Kernel | None:
        """The additive kernel, or None for a label-free model."""
        return choice.kernel if (choice := self._model().choice) else None

    @property
    def selection_(self) -> tuple[Trial, ...]:
        """The selection table, as in ``AdditiveKernelSVC``. It is empty for a label-free model."""
        return choice.selection if (choice := self._model().choice) else ()

    def _model(self) -> ChangeModel:
        check_is_fitted(self, "model_")
        return self.model_
