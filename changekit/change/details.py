"""What a map can say besides where the change is: its grade or kind, and its physical size."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from changekit.change.class_maps import ClassDifference
from changekit.change.events.indices import Indices
from changekit.change.events.model import EventModel
from changekit.change.events.severity import Cuts, Severity, parse_cuts
from changekit.change.from_to import FromTo
from changekit.change.model import Model
from changekit.errors import InputError
from changekit.feedback import tell
from changekit.imagery.pair import Pair

#: From two blocks, the code of each pixel if it changed. It has ``names`` and ``tags`` for the map.
Classes = Severity | FromTo


@dataclass(frozen=True)
class Details:
    """Which of these are wanted. They belong to a map, and no model stores them."""

    event: str | None = None
    cuts: Cuts | None = None
    indices: bool = False
    from_to: bool = False

    def __post_init__(self) -> None:
        if self.cuts and self.event != "burn":
            raise InputError("severity-needs-burn")
        if self.indices and not self.event:
            raise InputError("indices-need-event")

    @classmethod
    def of(cls, event: str | None, keywords: Mapping[str, Any]) -> "Details":
        """From the keywords that were given to ``detect``."""
        given: str | Sequence[float] | None = keywords.get("severity_cuts")
        cuts = parse_cuts(given) if keywords.get("severity") or given is not None else None
        from_to = bool(keywords.get("from_to"))
        if from_to and event:
            raise InputError("from-to-with", "event")
        return cls(event, cuts, "indices" in keywords, from_to)

    def for_scene(self, rule: Model, pair: Pair) -> tuple[Classes | None, Indices | None]:
        """The classes and the indices that are wanted, given the rule for this pair."""
        if self.from_to:
            if not (isinstance(rule, ClassDifference) and rule.transitions):
                raise InputError("from-to-needs-classes", pair.name)
            return FromTo(rule.transitions), None
        if not (self.event and (self.cuts or self.indices)):
            return None, None
        event = rule if isinstance(rule, EventModel) else EventModel(self.event)
        indices = event.indices(pair.sample())
        if not indices.are_physical:
            raise InputError(
                "not-physical", pair.name, option="severity" if self.cuts else "indices"
            )
        if not self.cuts:
            return None, indices
        if len(rule.codes) > 1:
            raise InputError("severity-of-several-classes", count=len(rule.codes))
        tell("severity-graded", self.cuts.index, moderate=self.cuts.moderate, high=self.cuts.high)
        return Severity(indices, self.cuts), indices if self.indices else None
