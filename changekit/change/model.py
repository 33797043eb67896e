"""What turns blocks into a map, and all else that a change model file holds."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from changekit.change.calibration import Calibration, CrossValidation
from changekit.feedback import warn
from changekit.imagery.image import Mapped
from changekit.imagery.pair import Pair
from changekit.imagery.trained import TrainedOn
from changekit.notices import Notice, notice
from changekit.support.grid import Window
from changekit.support.legend import NODATA
from changekit.svm.builder import Choice

#: With no labels, a margin of one cut gets a score of 0.998, and no difference at all 0.002.
STEEPNESS = 6.0


class Layers(NamedTuple):
    """What a model makes of a block, each (y, x)."""

    change: np.ndarray
    #: Positive for change, and NaN at nodata. None if a first stage spared some pixels the work.
    evidence: np.ndarray | None


class Model(ABC):
    """A decision rule. Write a frozen dataclass with ``halo``, ``method`` and ``evidence``."""

    #: The map's value for each kind of change.
    codes: tuple[int, ...] = (1,)

    @property
    @abstractmethod
    def halo(self) -> int:
        """The margin, in pixels, that a block needs on each side."""

    @property
    @abstractmethod
    def method(self) -> str:
        """Its name, in a few words."""

    @property
    def alignment(self) -> int:
        """The side of the tiles, fixed to the grid, that it must be given; or 1 for any block."""
        return 1

    @abstractmethod
    def evidence(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """For the inside of blocks that have a halo: positive is change, and NaN is nodata."""

    def predict_block(
        self, before: np.ndarray, after: np.ndarray, cut: float, window: Window | None = None
    ) -> Layers:
        """``window`` is where the inside of the blocks lies on the pair's grid, if that is known.

        Round an area of interest it may reach past any edge of the grid.
        """
        evidence = self.evidence(before, after)
        return Layers(np.where(np.isnan(evidence), np.uint8(NODATA), evidence >= cut), evidence)

    def for_scene(self, pair: Pair) -> "Model":
        """The rule as it should be for this pair, after any warning that the pair calls for."""
        return self

    def is_strange(self, pair: Pair) -> bool:
        """Whether the pair is unlike those that the rule was fitted on."""
        return False

    def approximated(self, pair: Pair, cut: float) -> "Model":
        """A quicker rule for this pair that gives nearly the same classes, if there is one."""
        return self

    def summary(self) -> dict[str, Any]:
        return {}


@dataclass(frozen=True)
class Training:
    """How a classifier came from its labels."""

    recipe: str
    choice: Choice
    #: The labelled pixels of each class, in the order of the codes.
    counts: tuple[int, ...]
    #: None if the labels only corrected the starting map.
    estimate: CrossValidation | None

    def __post_init__(self) -> None:
        if not (
            isinstance(self.choice, Choice) and isinstance(self.estimate, CrossValidation | None)
        ):
            raise ValueError("the record of the training is incomplete")

    @property
    def notice(self) -> Notice:
        """What the labels say of the model's accuracy."""
        if self.estimate is None:
            return notice("labels-correct-the-start")
        code = "estimate-by-patches" if self.estimate.whole_patches else "estimate-optimistic"
        code = "estimate-by-pairs" if self.estimate.whole_pairs else code
        return notice(code, kappa=self.estimate.kappa, accuracy=self.estimate.accuracy)


@dataclass(frozen=True, eq=False)
class ChangeModel:
    rule: Model
    calibration: Calibration = Calibration()  # noqa: RUF009 (frozen)
    #: In the order of the codes.
    names: tuple[str, ...] = ("unchanged", "changed")
    training: Training | None = None
    trained_on: TrainedOn = TrainedOn()  # noqa: RUF009 (frozen)

    def __post_init__(self) -> None:
        if not isinstance(self.rule, Model) or len(self.names) != 1 + len(self.rule.codes):
            raise ValueError("the rule and the classes do not fit together")

    def fitted_on(self, pair: Pair) -> "ChangeModel":
        """With the record of the pair's bands and units, against which other pairs are checked."""
        return replace(self, trained_on=TrainedOn.of(pair))

    def prepare(self, pair: Pair) -> tuple[Pair, Model]:
        """The pair with this model's bands, and the rule for it. Other units draw a warning."""
        pair = self.trained_on.match(pair)
        is_own_pair = TrainedOn.of(pair).levels == self.trained_on.levels
        is_strange = not is_own_pair and self.rule.is_strange(pair)
        if is_strange and (rescaled := self._rescaled(pair)):
            pair = rescaled
        elif not (is_own_pair or self.trained_on.doubt_units(pair)) and is_strange:
            warn("model-other-images", pair.name)
        return pair, self.rule.for_scene(pair)

    def _rescaled(self, pair: Pair) -> Pair | None:
        """The pair in the training's units, if one factor for both dates is all that differs."""
        factor = self.trained_on.common_factor(pair)
        if factor is None or "event" in self.rule.summary():  # an event has physical units
            return None
        divide = partial(np.multiply, np.float32(1 / factor))
        rescaled = pair.with_images([Mapped(one, divide, one.bands) for one in pair.images])
        if self.rule.is_strange(rescaled):
            return None
        warn("model-rescaled", pair.name, factor=factor)
        return rescaled

    @property
    def class_names(self) -> dict[int, str]:
        return dict(zip((0, *self.rule.codes), self.names, strict=True))

    @property
    def label_counts(self) -> dict[str, int] | None:
        return dict(zip(self.names, self.training.counts, strict=True)) if self.training else None

    @property
    def choice(self) -> Choice | None:
        return self.training.choice if self.training else None

    @property
    def method(self) -> str:
        if not (self.training and self.training.choice.selection):
            return self.rule.method
        criterion = self.training.choice.criterion
        return f"{self.rule.method}, {self.training.recipe} recipe, kernels chosen by {criterion}"

    def summary(self) -> dict[str, Any]:
        """Plain values for ``changekit inspect``."""
        before, after = self.trained_on.bands
        summary: dict[str, Any] = {
            "kind": "change",
            "method": self.method,
            "classes": self.class_names,
            "bands": {"before": len(before), "after": len(after)},
            "threshold": float(self.calibration.score(0.0)),
        }
        if self.training:
            summary |= {
                "recipe": self.training.recipe,
                "criterion": self.training.choice.criterion,
                "labelled_pixels": self.label_counts,
                "cross_validation": self.training.estimate and asdict(self.training.estimate),
            }
        return summary | self.rule.summary()
