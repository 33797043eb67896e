"""An event's evidence as features, for training with labels."""

from dataclasses import dataclass, replace

import numpy as np

from changekit.change.events.model import EventModel
from changekit.features.filters import blur, reach, trim
from changekit.imagery.sampling import SceneSample

_WIDE_SIGMA = 4.0
_RULE_HALO = 8  # the most that any rule needs
_LARGEST = 3.0


@dataclass(frozen=True, eq=False)
class EventFeatures:
    """Both margins of the event's rule and the lesser of them, here and round about."""

    model: EventModel

    halo = _RULE_HALO + reach(_WIDE_SIGMA)
    shift_invariant = True

    def __post_init__(self) -> None:
        if not isinstance(self.model, EventModel):
            raise ValueError("an event's features need its model")

    @property
    def name(self) -> str:
        return self.model.event

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(f"{self.name}_{column}" for column in ("first", "second", "both", "around"))

    def fit(self, sample: SceneSample) -> "EventFeatures":
        return EventFeatures(replace(self.model, seed=int(sample.seed)).fit(sample))

    def for_scene(self, sample: SceneSample) -> "EventFeatures":
        return EventFeatures(self.model.for_scene(sample.pair))

    def __call__(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        rule = self.model.rule
        margins = rule.margins(*(trim(date, _RULE_HALO - rule.halo) for date in (before, after)))
        planes = np.clip([*margins, np.minimum(*margins)], -_LARGEST, _LARGEST)
        around = blur(planes[2:], _WIDE_SIGMA)
        return np.concatenate([trim(planes, reach(_WIDE_SIGMA)), around])
