"""What label-free fitting fixes, and the score that follows from it."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from changekit.change.cloud import CLOUDY, CloudTest, fit_cloud_test
from changekit.change.label_free.change_vector import ChangeVector
from changekit.change.label_free.direction import Direction
from changekit.change.label_free.large_ratio import LargeRatio
from changekit.change.label_free.log_ratio import LogRatio
from changekit.change.model import STEEPNESS, Model
from changekit.errors import InputError
from changekit.features.filters import trim
from changekit.imagery.pair import Pair

#: Only stored models have a large ratio as their measure.
Measure = LogRatio | ChangeVector | LargeRatio


@dataclass(frozen=True, eq=False)
class LabelFreeModel(Model):
    """A measure of how far the dates differ, and the strength above which that is change."""

    measure: Measure
    cut: float
    #: A second test, which can only add change.
    large_ratio: LargeRatio | None = None
    direction: Direction | None = None
    #: Whether the values are taken for radar power, and compared as amplitude.
    power: bool = False
    #: Whether thick cloud counts as not seen, and the test for it in the pair at hand.
    hides_cloud: bool = False
    cloud: CloudTest | None = field(default=None, metadata={"stored": False})

    def __post_init__(self) -> None:
        if not isinstance(self.measure, Measure) or not 0 < self.cut < math.inf:
            raise ValueError("a label-free model needs a measure and a positive cut")
        shape = self.measure.match.gain.shape
        if self.large_ratio is not None and self.large_ratio.match.gain.shape != shape:
            raise ValueError("the large ratio is of other bands than the measure")
        if self.direction is not None and self.direction.level.shape != shape:
            raise ValueError("the direction is of other bands than the measure")

    @property
    def halo(self) -> int:
        return self.measure.halo + (self.cloud.halo if self.cloud else 0)

    @property
    def method(self) -> str:
        words = ["label-free", self.measure.method]
        if self.large_ratio:
            words.append("or a large ratio")
        if self.direction:
            words.append("only where " + ("brighter" if self.direction.brighter else "darker"))
        return ", ".join(words)

    def for_scene(self, pair: Pair) -> "LabelFreeModel":
        return replace(self, cloud=thick_cloud_test(pair)) if self.hides_cloud else self

    def evidence(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        bands = len(self.measure.match.gain)
        if not len(before) == len(after) == bands:
            raise InputError("free-model-bands", before=len(before), after=len(after), fitted=bands)
        if self.cloud:
            before, after = self.cloud.as_gaps(before, after)
        halo = self.measure.halo
        if self.power:
            before, after = amplitude(before), amplitude(after)
        score = self.measure.strength(before, after)
        score *= np.float32(STEEPNESS / self.cut)
        if self.large_ratio:
            spare = halo - self.large_ratio.halo
            large = self.large_ratio.strength(trim(before, spare), trim(after, spare))
            np.maximum(score, large * np.float32(STEEPNESS), out=score)
        if self.direction:
            score *= ~self.direction.opposed(before, after, self.measure.match, halo)
        score -= np.float32(STEEPNESS)
        return score


def thick_cloud_test(pair: Pair) -> CloudTest | None:
    """The test, if the pair is reflectance and has such cloud."""
    sample = pair.sample()
    dates = tuple(date.at_face_value() for date in sample.radiometry)
    test = fit_cloud_test(sample, dates, may_be_pale=(True, True))
    return test if test and test.shares(sample).max() > CLOUDY else None


def amplitude(power: np.ndarray) -> np.ndarray:
    values = np.maximum(power, 0)
    return np.sqrt(values, out=values)
