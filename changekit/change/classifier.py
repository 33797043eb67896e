"""From a pixel's features to the evidence for change, and its kind."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from changekit.change.corrections import Corrections, Ground
from changekit.change.drift import FAR, Distribution
from changekit.change.model import Layers, Model
from changekit.change.pixels import scene_pixels
from changekit.change.screen import POSITIVE, UNSURE, Screen
from changekit.change.start import HIDDEN, OPPOSED, STATUS, VERDICT, StartingMap
from changekit.change.training_set import TrainingSet
from changekit.features.columns import Columns
from changekit.features.filters import trim
from changekit.features.groups import FIXED_TILE, FeatureStack
from changekit.feedback import tell, warn
from changekit.imagery.pair import Pair
from changekit.support.grid import Window
from changekit.support.legend import NODATA
from changekit.svm.machine import Machine
from changekit.svm.scaling import Scaling

#: Batches whose columns and decisions stay in the CPU's cache.
_PIXELS_AT_ONCE, _DECISIONS_AT_ONCE = 2**15, 2**20
#: With more weight on the starting map, the labels taught little that holds elsewhere.
_MOSTLY_START = 0.9
_DRIFT_PIXELS, _FEWEST_PIXELS = 2_000, 500


@dataclass(frozen=True, eq=False)
class PixelClassifier(Model):
    """The starting map, an SVM and its corrections add up to the evidence for change.

    With several kinds of change, a second SVM tells which.
    """

    features: FeatureStack
    scaling: Scaling
    machine: Machine
    codes: tuple[int, ...] = (1,)
    kinds: Machine | None = None
    #: The first group's features over the scene of the training.
    usual: Distribution | None = None
    start_weight: float = 0.0
    corrections: Corrections | None = None
    screen: Screen | None = field(default=None, metadata={"stored": False})

    def __post_init__(self) -> None:
        machines = [machine for machine in (self.machine, self.kinds) if machine]
        widths = {len(self.scaling.centre), *(machine.vectors.shape[1] for machine in machines)}
        if self.corrections:
            widths.add(self.corrections.machine.vectors.shape[1] - 2)
        if not (
            widths == {len(self.features.names)}
            and self.machine.class_count == 2
            and 0 <= self.start_weight <= (1 if self.start else 0)
            and len(self.codes) == (self.kinds.class_count if self.kinds else 1)
            and all(code in range(1, 255) for code in self.codes)
        ):
            raise ValueError("the features, the SVM and the classes do not fit together")

    @property
    def start(self) -> Model | None:
        last = self.features.members[-1]
        return last.model if isinstance(last, StartingMap) else None

    @property
    def method(self) -> str:
        if self.start and self.start_weight == 1:
            return f"{self.start.method}, corrected by the labels"
        return "additive-kernel SVM" + (" on a starting map" if self.start_weight else "")

    @property
    def halo(self) -> int:
        return self.features.halo

    @property
    def alignment(self) -> int:
        return max(self.features.alignment, 1 if self.machine.compiled else FIXED_TILE)

    def decide(self, columns: np.ndarray, places: np.ndarray | None = None) -> np.ndarray:
        """The decision at each pixel of features, (column, pixel). Positive is change.

        ``places`` holds the row and the column of each, which corrections need.
        """
        rows = self.scaling(columns.T)
        decisions = self.machine.decide(rows)[0]
        if self.start_weight:
            decisions += self.start_weight * rows[:, VERDICT]
        if self.corrections:
            assert places is not None
            decisions += self.corrections.decide(rows, places)
        return decisions

    def evidence(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Of blocks that begin at the grid's corner."""
        return np.asarray(replace(self, screen=None).predict_block(before, after, 0.0).evidence)

    def predict_block(
        self, before: np.ndarray, after: np.ndarray, cut: float, window: Window | None = None
    ) -> Layers:
        top, left = window[:2] if window else (0, 0)
        if self.features.alignment <= FIXED_TILE:
            return self.classify(self.features.describe(before, after), cut, (top, left))
        classes = np.full(trim(before[0], self.halo).shape, NODATA, np.uint8)
        evidence = None if self.screen else np.full(classes.shape, np.nan)
        for (rows, columns), stack in self.features.pieces(before, after):
            found = self.classify(stack, cut, (top + rows.start, left + columns.start))
            classes[rows, columns] = found.change
            if evidence is not None:
                evidence[rows, columns] = found.evidence
        return Layers(classes, evidence)

    def classify(
        self, stack: np.ndarray | Columns, cut: float, corner: tuple[int, int], step: int = 1
    ) -> Layers:
        """`predict_block` from features, (column, y, x), ``step`` pixels apart from a corner on."""
        columns, evidence, known = Columns.of(stack), None, None
        if self.screen:
            down = corner[0] + step * np.arange(columns.height)
            across = corner[1] + step * np.arange(columns.width)
            place = self.corrections.bounds(down, across) if self.corrections else None
            classes, known = self.screen(columns, place)
        else:
            classes = np.full(columns.shape[1:], UNSURE, np.uint8)
            classes[np.isnan(columns.layer(0))] = NODATA
            evidence = np.full(classes.shape, np.nan)
        for batch, pixels, inside in _in_batches(classes == UNSURE, _PIXELS_AT_ONCE):
            places = inside * step + np.array(corner, np.int32)[:, None]
            table = columns.at(inside[0], inside[1], None if known is None else known[:, batch])
            decisions = self.decide(table, places.T)
            classes.ravel()[pixels] = decisions >= cut
            if evidence is not None:
                evidence.ravel()[pixels] = decisions
        if self.start:
            _apply_status(columns.layer(STATUS), classes, evidence)
        if self.kinds:
            most = min(_DECISIONS_AT_ONCE // len(self.kinds.intercepts), _PIXELS_AT_ONCE)
            for _, pixels, inside in _in_batches(classes == POSITIVE, most):
                winners = self.kinds.predict(self.scaling(columns.at(*inside).T))
                classes.ravel()[pixels] = np.take(self.codes, winners)
        elif self.codes != (POSITIVE,):
            classes[classes == POSITIVE] = self.codes[0]
        return Layers(classes, evidence)

    def for_scene(self, pair: Pair) -> "PixelClassifier":
        corrections = self.corrections
        if corrections and corrections.ground:
            mostly_corrections = corrections.anywhere is not None
            corner = corrections.ground.corner_of(pair)
            corrections = replace(corrections, corner=corner) if corner else corrections.elsewhere()
            if not corner and self.start_weight > _MOSTLY_START and mostly_corrections:
                warn("corrections-left-out", pair.name)
            elif not corner:
                tell("place-left-out", pair.name)
        features = self.features.for_scene(pair.sample())
        return replace(self, features=features, corrections=corrections)

    def remembering(self, pair: Pair, labelled: TrainingSet) -> "PixelClassifier":
        """With a record of where it was trained, against which other pairs are checked."""
        assert labelled.scene
        rows = labelled.scene.features[:, : len(self.features.members[0].names)]
        usual = Distribution.of(rows) if len(rows) >= _FEWEST_PIXELS else None
        corrections = self.corrections
        if corrections:
            corrections = replace(corrections, ground=Ground.of(pair, labelled.places))
        return replace(self, usual=usual, corrections=corrections)

    def is_strange(self, pair: Pair) -> bool:
        if self.usual is None:
            return False
        first = FeatureStack(self.features.members[:1]).for_scene(pair.sample())
        rows = scene_pixels(pair.sample(), first, _DRIFT_PIXELS).features
        return len(rows) >= _FEWEST_PIXELS and self.usual.distance(Distribution.of(rows)) > FAR

    def approximated(self, pair: Pair, cut: float) -> "PixelClassifier":
        # Fitting a screen costs about as much as mapping the sample twice.
        large = math.prod(pair.clipped.grid.shape) > 4 * sum(one[0].size for one, _ in pair.tiles)
        return replace(self, screen=Screen.fit(pair, self, cut)) if large else self

    def summary(self) -> dict[str, Any]:
        own = (m.summary() for m in self.features.members if hasattr(m, "summary"))
        return {key: value for summary in own for key, value in summary.items()} | {
            "window": getattr(self.features.members[0], "window", None),
            "support_vectors": len(self.machine.vectors),
            "columns": self.features.names,
            "start": self.start and {"method": self.start.method, "weight": self.start_weight},
            "place": self.corrections and self.corrections.summary(),
        }


def _in_batches(marked: np.ndarray, size: int) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """So many marked pixels at a time: their ranks, flat indices, and rows and columns."""
    every, width = np.flatnonzero(marked), marked.shape[1]
    for start in range(0, len(every), size):
        pixels = every[batch := slice(start, start + size)]
        rows = pixels.astype(np.int32) // width
        yield batch, pixels, np.array([rows, pixels - rows * width], np.int32)


def _apply_status(status: np.ndarray, classes: np.ndarray, evidence: np.ndarray | None) -> None:
    """No change goes against the direction, and ground under cloud is not called unchanged."""
    if not status.any():
        return
    opposed = (status == OPPOSED) & (classes != NODATA)
    hidden = (status == HIDDEN) & (classes == 0)
    classes[opposed], classes[hidden] = 0, NODATA
    if evidence is not None:
        evidence[opposed], evidence[hidden] = -np.inf, np.nan
