"""All that training fixed: what a model file of scenes holds."""

from dataclasses import asdict, dataclass

import numpy as np

from changekit.imagery.trained import DOUBTFUL, times_outside
from changekit.kernels.samples import Samples
from changekit.notices import Notice, notice
from changekit.scenes.description import Describer
from changekit.scenes.neighbours import Neighbours
from changekit.svm.builder import Choice
from changekit.svm.machine import Machine


@dataclass(frozen=True, eq=False)
class SceneModel:
    describer: Describer
    classes: np.ndarray
    rule: Machine | Neighbours
    choice: Choice | None  # how the builder chose the machine's kernel
    levels: tuple[float, float]  # the least and the greatest `Describer.levels` in training

    def __post_init__(self) -> None:
        width = sum(map(len, self.describer.columns.values()))
        if (
            self.classes.shape != (self.rule.class_count,)
            or self.rule.vectors.shape[1] != width
            or len(self.levels) != 2
        ):
            raise ValueError("the classes, the signatures and the classifier do not fit together")

    def predict(self, rows: np.ndarray) -> np.ndarray:
        """The position in ``classes`` of each described image's class."""
        return self.rule.predict(Samples(rows))

    def unit_doubt(self, name: str, rows: np.ndarray) -> Notice | None:
        """A warning, if an image, given as rows of its parts, seems to be in other units."""
        level, (least, most) = float(np.median(self.describer.levels(rows))), self.levels
        if self.describer.space.lab or times_outside(level, least, most) <= DOUBTFUL:
            return None
        return notice("scenes-other-units", name, level=level, least=least, most=most)

    def summary(self) -> dict[str, object]:
        """The settings that a reader of the model would ask about, as plain values."""
        embedding = self.describer.embedding
        return {
            "kind": "scenes",
            "classes": self.classes.tolist(),
            "bands": self.describer.space.bands,
            "colours": "CIE Lab" if self.describer.space.lab else "square roots of the bands",
            "signatures": list(self.describer.signatures),
            "length": str(self.describer.clustering),
            "classifier": str(self.rule) if self.choice is None else "SVM",
        } | ({"backbone": asdict(embedding.weights)} if embedding else {})
