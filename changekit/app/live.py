"""The map that follows the labels: refitted after each edit from features that are kept."""

from collections.abc import Generator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from affine import Affine

from changekit.app.classes import Classes
from changekit.app.pyramid import (
    BLOCK,
    SKETCH,
    Compute,
    Pyramid,
    centres,
    sketched,
    step_for,
    thinned,
)
from changekit.change.classifier import PixelClassifier
from changekit.change.fitting import Learner
from changekit.change.model import ChangeModel, Model
from changekit.change.training import train
from changekit.change.training_set import TrainingSet
from changekit.engine.workers import in_threads, single_threaded_libraries
from changekit.feedback import warn
from changekit.imagery.pair import Pair
from changekit.jobs.arguments import Setup
from changekit.labels.pixels import Labels
from changekit.support.grid import Grid, Window
from changekit.support.grid.area import SQUARE_METRES_PER_HECTARE, has_areas, pixel_areas
from changekit.support.legend import NODATA

#: The cells whose features are held: those of the whole scene, and those of a screen or so.
_WHOLE_CELLS, _KEPT_CELLS = 600_000, 1_100_000
#: The most that either may take, for recipes of many columns.
_WHOLE_BYTES, _KEPT_BYTES = 300 * 2**20, 700 * 2**20


@dataclass(frozen=True, eq=False)
class Fit:
    """A model, or with none an empty map."""

    model: ChangeModel | None
    classes: Classes
    #: Once the survey has ended, for its cells: the place in ``classes``, and the evidence.
    whole: np.ndarray | None = None
    evidence: np.ndarray | None = None

    @property
    def trained(self) -> bool:
        return bool(self.model and self.model.training)


class LiveMap:
    def __init__(self, pair: Pair, setup: Setup) -> None:
        self._pair, self._grid, self._setup = pair, pair.clipped.grid, setup
        self.unit = "ha" if has_areas(self._grid) else "pixels"
        self._learner = Learner(pair, setup.options)
        with single_threaded_libraries():
            self.stack, start = self._learner.stack, self._learner.start
        for doubt in self._learner.doubts:
            warn(doubt)
        #: The starting map, which is shown alone until there are labels.
        self.guess = guess = start and start.fitted_on(pair)
        stack = self.stack
        scene, columns = self._grid.window, len(stack.names)
        self.step = step_for(scene, min(_WHOLE_CELLS, _WHOLE_BYTES / 4 / columns))
        compute = centres(pair, stack.pieces, columns, stack.halo, stack.alignment)
        kept = min(4 * columns * _KEPT_CELLS, _KEPT_BYTES)
        self.features = Pyramid(compute, scene, columns, self.step, kept)
        self.guesses = self.guess_rule = None
        if guess:
            self.guess_rule = rule = guess.prepare(pair)[1]
            self.guesses = Pyramid(_guessing(pair, rule), scene, 2, self.step, 8 * _KEPT_CELLS)

    def survey(self, pictures: Pyramid, *, labelled: bool) -> Generator[float, None, None]:
        """Fill the pyramids, those of the first view first. Yields the share that is done."""
        first, second = [self.guesses] if self.guesses else [], [self.features]
        if labelled and self._learner.recipe.name != "deep":  # a network would hold the pictures up
            first, second = second, first
        passes = [pictures, *first], second
        scene, done = self._grid.window, 0
        blocks = list(scene.tiles(*[max(BLOCK, self.step, pictures.step)] * 2))
        for pyramids in passes:

            def fill(block: Window, pyramids: list[Pyramid] = pyramids) -> Window:
                for pyramid in pyramids:
                    pyramid.fill(block)
                return block

            for block in in_threads(fill, blocks):
                for pyramid in pyramids if block.right == scene.right else ():
                    pyramid.filled(block.bottom)
                yield (done := done + 1) / (len(passes) * len(blocks))

    def read_labels(self, source: object = None) -> Labels:
        """Those of the job's file, or of a ``source`` that spells its classes as the file does."""
        naming = self._setup.labels
        source = naming["labels"] if source is None else source
        return self._learner.read_labels(source, naming["label_field"], naming["unchanged"])

    def training_set(self, labels: Labels) -> TrainingSet:
        return self._learner.training_set(labels)

    def train(self, labelled: TrainingSet) -> ChangeModel:
        return train(labelled, self._learner.recipe)

    def apply(self, model: ChangeModel | None, classes: Classes) -> Fit:
        """A model on the whole scene, if that has been surveyed."""
        fit = Fit(model, classes)
        source = self.features if fit.trained else self.guesses
        if not (source and source.complete):
            return fit
        return Fit(model, classes, *self._decide(fit, source, source.scene, self.step))

    def tile(self, fit: Fit, window: Window, step: int) -> tuple[np.ndarray, np.ndarray]:
        """A window's places in the list of classes, and its evidence: 0 where that is undecided."""
        if fit.whole is not None and fit.evidence is not None and step >= self.step:
            places, evidence = fit.whole, fit.evidence
            return thinned(places, self.step, window, step), thinned(
                evidence, self.step, window, step
            )
        if source := self.features if fit.trained else self.guesses:
            return self._decide(fit, source, window, step)
        return np.zeros((1, 1), np.uint8), np.full((1, 1), np.nan, np.float32)

    def sizes(self, fit: Fit) -> list[float] | None:
        """The hectares of each class, or with no CRS its pixels, as the cells estimate them."""
        if fit.whole is None:
            return None
        sums = np.bincount(fit.whole.ravel(), self._cell_sizes, NODATA + 1)
        return sums[: len(fit.classes)].tolist()

    @cached_property
    def _cell_sizes(self) -> np.ndarray:
        grid, (_, height, width) = self._grid, self.features.values.shape
        if not has_areas(grid):
            return np.full(height * width, float(self.step**2))
        (a, b, c, d, e, f), step = grid.transform[:6], self.step
        cells = Grid(
            (height, width), Affine(a * step, b * step, c, d * step, e * step, f), grid.crs
        )
        return np.ravel(np.asarray(pixel_areas(cells, cells.window)) / SQUARE_METRES_PER_HECTARE)

    def _decide(
        self, fit: Fit, source: Pyramid, window: Window, step: int
    ) -> tuple[np.ndarray, np.ndarray]:
        assert fit.model
        values = source.read(window, step)
        if isinstance(rule := fit.model.rule, PixelClassifier):
            # The rule knows places on the whole scene. With many labels it has no starting map.
            area = self._pair.area
            top, left = (window.shift(*area.window[:2]) if area else window)[:2]
            middle = top + step // 2, left + step // 2
            codes, evidence = rule.classify(values[: len(rule.features.names)], 0.0, middle, step)
        else:
            codes, evidence = np.fmin(values[0], NODATA).astype(np.uint8), values[1]
        places = np.full(NODATA + 1, NODATA, np.uint8)
        for code, name in fit.model.class_names.items():
            places[code] = fit.classes.of_map(code, name)
        assert evidence is not None  # no first stage spares these rules any pixel
        return places[codes], evidence


def _guessing(pair: Pair, rule: Model) -> Compute:
    """A label-free rule's classes and evidence."""

    def predict(before: np.ndarray, after: np.ndarray) -> np.ndarray:
        return np.array(rule.predict_block(before, after, 0.0), np.float32)

    exact = centres(
        pair, lambda *dates: [(np.s_[0:, 0:], predict(*dates))], 2, rule.halo, rule.alignment
    )
    rough = sketched(pair, predict, rule.halo) if rule.alignment == 1 else exact
    return lambda window, step: (rough if step > SKETCH else exact)(window, step)
