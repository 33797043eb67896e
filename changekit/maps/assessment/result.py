"""What an assessment found."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from changekit.maps.assessment.confusion import Figures
from changekit.maps.assessment.estimates import Estimate
from changekit.maps.assessment.mcnemar import McNemar
from changekit.support.notebook import Table


class Area(NamedTuple):
    """A class's area as mapped, and as estimated from a sample, with its 95% interval."""

    mapped: float
    estimate: float
    standard_error: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Assessment:
    """A map's agreement with a reference. A figure with nothing to divide by is NaN.

    ``accuracy`` and ``kappa`` cover all classes. ``precision``, ``recall``, ``f1`` and ``iou`` are
    those of change of any kind; for a map with no unchanged class, the means over its classes.
    From a labelled random sample, all are weighted by area, and so describe the whole map.

    Attributes:
        classes: The name of each class code, in the order of the confusion matrix.
        confusion: Pixels, with a row for each class of the reference and a column for each class of
            the map.
        per_class: The figures of each class, by name.
        mcnemar: The test of this map (first) against the one compared with it (second).
        areas: Only from a random sample: each class's area as ``mapped``, and its ``estimate``,
            ``standard_error``, ``low`` and ``high``.
        area_unit: The unit of those areas.
        accuracy_estimate: From a random sample too: the accuracy, with its interval.
        users_accuracy: Likewise, each class's precision.
        producers_accuracy: Likewise, each class's recall.
        zones: With zones: the ``areas`` of each, or None where it has too few points.
    """

    accuracy: float
    precision: float
    recall: float
    f1: float
    iou: float
    kappa: float
    classes: dict[int, str]
    confusion: np.ndarray
    per_class: dict[str, Figures]
    mcnemar: McNemar | None = None
    areas: dict[str, Area] | None = None
    area_unit: str | None = None
    accuracy_estimate: Estimate | None = None
    users_accuracy: dict[str, Estimate] | None = None
    producers_accuracy: dict[str, Estimate] | None = None
    zones: dict[str, dict[str, Area] | None] | None = None

    def class_table(self) -> Table:
        """A row of figures for each class."""
        return Table({"class": name, **own._asdict()} for name, own in self.per_class.items())

    def area_table(self) -> Table:
        """A row for each class of the whole map, and of each zone that has an estimate."""
        parts = [("whole map", self.areas), *(self.zones or {}).items()]
        return Table(
            {"zone": zone, "class": name, **area._asdict()}
            for zone, areas in parts
            for name, area in (areas or {}).items()
        )

    def _repr_html_(self) -> str:
        caption = f"Accuracy {self.accuracy:.3f}, kappa {self.kappa:.3f}"
        areas, figures = self.area_table(), self.class_table().html(caption)
        title = f"Areas ({self.area_unit}), with 95% intervals"
        return figures + areas.html(title) if areas else figures

    def to_dict(self) -> dict[str, Any]:
        """Plain values that are valid JSON: None stands for NaN."""
        tables = {"pixels": int(self.confusion.sum()), "confusion": self.confusion.tolist()}
        return _plain(vars(self) | tables | {"mcnemar": self.mcnemar and self.mcnemar.to_dict()})


def _plain(value: Any) -> Any:
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    return None if isinstance(value, float) and math.isnan(value) else value
