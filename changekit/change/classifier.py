"""From a pixel's features to the evidence for change, and its kind."""

from dataclasses import dataclass

import numpy as np

from changekit.features.context import ContextFeatures
from changekit.features.stack import WindowFeatures
from changekit.svm.machine import Machine
from changekit.svm.scaling import Scaling

FeatureSet = ContextFeatures | WindowFeatures

_DECISIONS_AT_ONCE = 2**20


@dataclass(frozen=True, eq=False)
class PixelClassifier:
    """One SVM tells change from no change. With several kinds of change, a second tells which."""

    features: FeatureSet
    scaling: Scaling
    machine: Machine
    #: The map's value for each kind of change.
    codes: tuple[int, ...] = (1,)
    kinds: Machine | None = None

    def __post_init__(self) -> None:
        machines = [machine for machine in (self.machine, self.kinds) if machine]
        widths = {len(self.scaling.centre), *(machine.vectors.shape[1] for machine in machines)}
        if not (
            widths == {len(self.features.names)}
            and self.machine.class_count == 2
            and len(self.codes) == (self.kinds.class_count if self.kinds else 1)
            and all(code in range(1, 255) for code in self.codes)
        ):
            raise ValueError("the features, the SVM and the classes do not fit together")

    @property
    def halo(self) -> int:
        return self.features.halo

    def evidence(self, columns: np.ndarray, pixels: np.ndarray | None = None) -> np.ndarray:
        """The decision at all or some pixels of features, (column, pixel). Positive is change."""
        return self.machine.decide(self.scaling(columns.T, pixels))[0]

    def kind(self, columns: np.ndarray, pixels: np.ndarray) -> np.ndarray:
        """The code of each of these changed pixels."""
        winners = np.zeros(len(pixels), np.intp)
        if self.kinds:
            step = _DECISIONS_AT_ONCE // len(self.kinds.intercepts)
            for start in range(0, len(pixels), step):
                batch = slice(start, start + step)
                winners[batch] = self.kinds.predict(self.scaling(columns.T, pixels[batch]))
        return np.take(self.codes, winners)
