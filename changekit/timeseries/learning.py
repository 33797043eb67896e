"""A trained rule: steps are proposed in each history, and an SVM says which is the change."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from changekit.change.classifier import PixelClassifier
from changekit.change.event_table import EVENTS
from changekit.change.model import ChangeModel
from changekit.svm.builder import Choice
from changekit.timeseries import scan
from changekit.timeseries.background import Background, images_within
from changekit.timeseries.dating import LAYERS, NODATA, Candidates, Dating, in_context
from changekit.timeseries.history import HistoryFeatures, split_at_step

MOST_DIRECTIONS = 4
_FLOOR = 1.5
_RADAR_DAYS = 60.0


@dataclass(frozen=True, eq=False)
class SeriesModel:
    """All that a model file of a series holds."""

    change: ChangeModel
    #: The usual step of each common kind of change, as (kind, band) in units of noise.
    directions: np.ndarray
    #: The name of each band of the images, or None where it has none.
    bands: tuple[str | None, ...]
    event: str | None = None

    def __post_init__(self) -> None:
        members = self.classifier.features.members
        if not (
            len(members) == 1
            and isinstance(members[0], HistoryFeatures)
            and self.directions.shape[1:] == (len(members[0].quantities),)
            and 0 < len(self.directions) <= MOST_DIRECTIONS
            and np.isfinite(self.directions).all()
            and (
                self.event in EVENTS if self.event else len(self.bands) == self.directions.shape[1]
            )
        ):
            raise ValueError("the features, the directions and the bands do not fit together")

    @property
    def classifier(self) -> PixelClassifier:
        if not isinstance(self.change.rule, PixelClassifier):
            raise ValueError("the rule is no classifier")
        return self.change.rule

    @property
    def choice(self) -> Choice | None:
        return self.change.choice

    def for_scene(self, background: Background, wanted: np.ndarray) -> Dating:
        return LearntDating(background, wanted, model=self)

    def detector(self) -> "SeriesDetector":
        detector = SeriesDetector()
        detector.model_ = self
        return detector

    def summary(self) -> dict[str, Any]:
        own = {"kind": "series", "bands": len(self.bands), "event": self.event, "threshold": 0.5}
        return self.change.summary() | own


class SeriesDetector:
    """What ``series`` learnt from labels. Give it to ``save_model``, or back as ``model``."""

    model_: SeriesModel

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {}


@dataclass(frozen=True, eq=False, kw_only=True)
class LearntDating(Dating):
    model: SeriesModel

    @property
    def layers(self) -> tuple[str, ...]:  # type: ignore[override]
        return (*LAYERS, "class") if self.model.classifier.kinds else LAYERS

    @property
    def method(self) -> str:  # type: ignore[override]
        return f"{self.model.change.method}, on each pixel's history"

    def __call__(self, cube: np.ndarray) -> np.ndarray:
        classifier, proposals = self.model.classifier, propose(self, cube, self.model.directions)
        best = proposals[0].rows.copy()
        evidence, kinds = np.full(best.shape[1:], -np.inf), np.zeros(best.shape[1:], np.int32)
        # The evidence at which the strength, below, reaches the threshold.
        slope, excess = self.model.change.calibration.slope, self.threshold - 0.5
        cut = 4 * excess / (1 - 2 * abs(excess)) / slope if excess else 0.0
        for found in proposals:
            y, x = np.nonzero((found.rows[scan.SCORE] > 0) & ~found.rim)
            if not len(y):
                continue
            pair = split_at_step(cube, self.background, found, y, x)
            (classes,), (decisions,) = classifier.predict_block(*pair, cut)  # type: ignore[misc]
            better = decisions > evidence[y, x]
            y, x = y[better], x[better]
            evidence[y, x], kinds[y, x] = decisions[better], classes[better]
            best[:, y, x] = found.rows[:, y, x]
        margin = np.maximum(slope * evidence, -1e3)
        layers = self.as_layers(
            cube, best, evidence >= cut, 0.5 + margin / (4 + 2 * np.abs(margin))
        )
        if not classifier.kinds:
            return layers
        return np.concatenate([layers, [np.where(layers[0] == NODATA, NODATA, kinds)]])


def propose(rule: Dating, cube: np.ndarray, directions: np.ndarray) -> list[Candidates]:
    """The strongest step along each direction."""
    background = rule.background
    rules = background.rules._replace(floor=_FLOOR, least=0.0)
    if background.signal.speckled and rules.needed > 2:
        # No clouds are to be feared, and the labels will say how long a change lasts.
        brief = min(images_within(background.days, _RADAR_DAYS), rules.ahead)
        rules = rules._replace(needed=2, agreement=0.0, lasting=_RADAR_DAYS, brief=max(brief, 2))
    proposals = []
    for direction in directions @ np.linalg.pinv(background.noise_units):
        unit = (direction / max(np.linalg.norm(direction), 1e-9)).astype(np.float32)
        along = replace(background, offsets=(background.offsets @ unit)[:, None], rules=rules)
        projected = cube[:, :1] * unit[0]
        for channel in range(1, len(unit)):
            for plane, date in zip(projected, cube, strict=True):
                plane += date[channel] * unit[channel]
        rows = along.scan(projected, rule.wanted, np.ones(1))
        steps = unit[:, None, None] * rows[scan.STEP]
        proposals.append(in_context(np.concatenate([rows[: scan.STEP], steps]), background))
    return proposals
