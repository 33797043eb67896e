"""All that fitting fixes: what a change model file holds."""

from dataclasses import asdict, dataclass
from typing import Any

from changekit.change.calibration import Calibration, Estimate
from changekit.change.classifier import PixelClassifier
from changekit.change.label_free import LabelFreeModel
from changekit.svm.builder import Choice


@dataclass(frozen=True)
class Training:
    """How a classifier came from its labels."""

    recipe: str
    choice: Choice
    #: The labelled pixels of each class, in the order of the codes.
    counts: tuple[int, ...]
    estimate: Estimate

    def __post_init__(self) -> None:
        if not (isinstance(self.choice, Choice) and isinstance(self.estimate, Estimate)):
            raise ValueError("the record of the training is incomplete")


@dataclass(frozen=True, eq=False)
class ChangeModel:
    rule: PixelClassifier | LabelFreeModel
    calibration: Calibration
    #: The name of each band, or None where it has none.
    before_bands: tuple[str | None, ...]
    after_bands: tuple[str | None, ...]
    #: In the order of the codes.
    names: tuple[str, ...] = ("unchanged", "changed")
    training: Training | None = None

    def __post_init__(self) -> None:
        expected = PixelClassifier if self.training else LabelFreeModel
        if not isinstance(self.rule, expected) or len(self.names) != len(self.codes):
            raise ValueError("the rule and the classes do not fit together")

    @property
    def codes(self) -> tuple[int, ...]:
        return (0, *self.rule.codes) if isinstance(self.rule, PixelClassifier) else (0, 1)

    @property
    def class_names(self) -> dict[int, str]:
        return dict(zip(self.codes, self.names, strict=True))

    @property
    def label_counts(self) -> dict[str, int] | None:
        return dict(zip(self.names, self.training.counts, strict=True)) if self.training else None

    @property
    def choice(self) -> Choice | None:
        return self.training.choice if self.training else None

    @property
    def method(self) -> str:
        if isinstance(self.rule, LabelFreeModel):
            return f"label-free, {self.rule.method}"
        assert self.training
        criterion = self.training.choice.criterion
        return f"additive-kernel SVM, {self.training.recipe} recipe, kernels chosen by {criterion}"

    def summary(self) -> dict[str, Any]:
        """Plain values for ``changekit inspect``."""
        summary: dict[str, Any] = {
            "kind": "change",
            "method": self.method,
            "classes": self.class_names,
            "bands": {"before": len(self.before_bands), "after": len(self.after_bands)},
            "threshold": float(self.calibration.score(0.0)),
        }
        if isinstance(self.rule, PixelClassifier) and self.training:
            summary |= {
                "recipe": self.training.recipe,
                "criterion": self.training.choice.criterion,
                "window": self.rule.features.window,
                "labelled_pixels": self.label_counts,
                "cross_validation": asdict(self.training.estimate),
                "support_vectors": len(self.rule.machine.vectors),
                "columns": self.rule.features.names,
            }
        return summary
