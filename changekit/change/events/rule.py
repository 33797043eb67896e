"""What the rule for each event has in common."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

import numpy as np

from changekit.change.events.readers import Reader
from changekit.change.model import STEEPNESS, Model
from changekit.imagery.dates import days_of
from changekit.imagery.sampling import SceneSample


class Rule(Model):
    """Two conditions, which must both hold. A rule is fitted to one pair, and is never stored."""

    @abstractmethod
    def margins(self, before: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """By how much each holds: 0 at its boundary, about ±1 where sure, and NaN at gaps."""

    def evidence(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        return np.float32(STEEPNESS) * np.minimum(*self.margins(before, after))


@dataclass(frozen=True)
class Scene:
    """A pair's sample, and how to read it."""

    sample: SceneSample
    readers: tuple[Reader, Reader]
    #: Which revision of the rules to fit; see ``EventModel``.
    revision: int
    #: Takes a function of two blocks and their halo, and gives its values at the pixels to fit on.
    at_pixels: Callable[[Callable, int], np.ndarray]

    @property
    def days(self) -> tuple[date, date] | None:
        """The middle day of each date, if both are known."""
        before, after = (sorted(days_of(image)) for image in self.sample.images)
        return (before[len(before) // 2], after[len(after) // 2]) if before and after else None
