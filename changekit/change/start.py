"""The starting map, which labels correct or replace, and how far they do which."""

from dataclasses import dataclass

import numpy as np

from changekit.change.model import STEEPNESS, Model
from changekit.features.groups import FeatureStack
from changekit.imagery.sampling import SceneSample

#: The start's evidence at which it counts as sure: one margin of the SVM.
SURE = 3.0
#: The two columns of the group, which is the last of a stack.
VERDICT, STATUS = -2, -1
#: The status of a pixel: ordinary, under cloud that the start recognises, or changed against the
#: direction that was asked for.
OPEN, HIDDEN, OPPOSED = 0, 1, 2

#: A patch counts as one label for each so many pixels across it, and at least as one.
_LABEL_SIDE = 8


@dataclass(frozen=True, eq=False)
class StartingMap:
    """A map without labels as a feature group. Its verdict runs from −1, no change, to 1."""

    model: Model

    name, names, shift_invariant = "starting map", ("start", "start_status"), True

    def __post_init__(self) -> None:
        if not isinstance(self.model, Model):
            raise ValueError("a starting map needs a model")

    @property
    def halo(self) -> int:
        return self.model.halo

    def for_scene(self, sample: SceneSample) -> "StartingMap":
        return StartingMap(self.model.for_scene(sample.pair))

    def summary(self) -> dict[str, str]:
        return self.model.summary()

    def __call__(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        evidence = self.model.evidence(before, after)
        columns = np.empty((2, *evidence.shape), np.float32)
        # fmax turns NaN into the lower bound.
        np.minimum(np.fmax(evidence * np.float32(1 / SURE), -1), 1, out=columns[VERDICT])
        columns[STATUS] = np.isnan(evidence) * np.float32(HIDDEN)
        if getattr(self.model, "direction", None):
            columns[STATUS, evidence <= -STEEPNESS] = OPPOSED
        return columns


def verdicts(stack: FeatureStack, table: np.ndarray) -> np.ndarray:
    """The start's verdict in a (pixel, column) table. With no start, nothing has changed."""
    if StartingMap.name in stack.subgroups:
        return table[:, VERDICT]
    return np.full(len(table), -1, table.dtype)


def label_shares(patches: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """How much of a label each pixel is. Those of a click add up to 1, of a polygon to more."""
    sizes = np.bincount(patches, weights)[patches]
    return weights / sizes * np.maximum(np.sqrt(sizes) / _LABEL_SIDE, 1)


def enough(changed: np.ndarray, shares: np.ndarray) -> float:
    """How far the labels are enough to be called a sample, from 0 to 1."""
    return _ramp(shares.sum(), 8, 14) * _ramp(_fewer(changed, shares), 0, 2)


def plenty(changed: np.ndarray, shares: np.ndarray) -> float:
    """How far the labels are enough to replace any starting map, from 0 to 1."""
    return _ramp(shares.sum(), 60, 200) * _ramp(_fewer(changed, shares), 1, 4)


def trust(changed: np.ndarray, shares: np.ndarray, start: np.ndarray, scene: np.ndarray) -> float:
    """How far the labels can teach a map of their own, from 0 to 1.

    A fair sample of the scene can. Clicks on the errors of a map cannot: they show only its
    exceptions. ``start`` and ``scene`` are the start's verdicts at the labels and at random pixels.
    """
    if changed.all() or not changed.any():
        return 0.0
    # Unchanged ground is most of a scene, so a fair sample of it ranks near the scene's middle.
    ordered = np.sort(scene)
    ranks = (ordered.searchsorted(start) + ordered.searchsorted(start, "right")) / (2 * len(scene))
    # One or two ranks are mostly chance, so three middling ones are counted with them.
    rank = np.average([*ranks[~changed], 0.5], weights=[*shares[~changed], 3])
    # Even a useless start agrees with half of a fair sample. It agrees with few corrections.
    fair = _ramp(_agreement(changed, shares, start), 0.35, 0.48) * _ramp(rank, 0.72, 0.58)
    # Even corrections teach something, once there are dozens.
    return max(
        fair * enough(changed, shares),
        0.25 * _ramp(_fewer(changed, shares), 2, 20),
        plenty(changed, shares),
    )


def confirmation(changed: np.ndarray, shares: np.ndarray, start: np.ndarray) -> float:
    """How far the labels only confirm the starting map, and give no reason to leave it."""
    return _ramp(_agreement(changed, shares, start), 0.9, 1)


def _agreement(changed: np.ndarray, shares: np.ndarray, start: np.ndarray) -> float:
    return float(np.average((start >= 0) == changed, weights=shares))


def _fewer(changed: np.ndarray, shares: np.ndarray) -> float:
    """How many labels the rarer of change and no change has."""
    return min(shares[changed].sum(), shares[~changed].sum())


def _ramp(value: float, zero: float, one: float) -> float:
    """0 at one bound and 1 at the other, with a straight line between."""
    return float(np.clip((value - zero) / (one - zero), 0, 1))
