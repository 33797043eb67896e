"""From a pair and any labels to a model: the starting map, and the labels' work on it."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from changekit import feedback
from changekit.change.class_maps import fit_class_maps
from changekit.change.classifier import PixelClassifier
from changekit.change.events.group import EventFeatures
from changekit.change.events.model import EventModel
from changekit.change.label_free.fitting import fit_label_free
from changekit.change.model import ChangeModel
from changekit.change.options import Options, check_labels
from changekit.change.pixels import Pixels, features_at, scene_pixels
from changekit.change.recipes import recipe_for
from changekit.change.start import StartingMap, label_shares, plenty
from changekit.change.training import report, train
from changekit.change.training_set import TrainingSet, check_classes
from changekit.engine.workers import single_threaded_libraries
from changekit.errors import InputError
from changekit.features.groups import FeatureStack
from changekit.imagery.pair import Pair
from changekit.labels.pixels import Labels, read_labels
from changekit.notices import Notice
from changekit.support.legend import CHANGED, UNCHANGED

#: With more labelled pixels the large labels are thinned: more would slow training and add little.
TRAINING_PIXELS = 2_000
_SCENE_PIXELS = 5_000
_MOST_PIXELS_KEPT = 50_000


def fit_model(
    pair: Pair, options: Options, labels: Any, label_field: str | None, unchanged: str | int | None
) -> ChangeModel:
    """Labels count outside an area of interest too."""
    check_labels(labels, label_field, unchanged)
    recipe_for(options, labelled=labels is not None)
    # Threaded BLAS sums in another order, and the model would depend on the number of cores.
    with single_threaded_libraries():
        if labels is None:
            model = starting_map(pair, options)
        else:
            learner = Learner(pair, options)
            model = learner.fit(learner.read_labels(labels, label_field, unchanged))
    feedback.tell("method-chosen", model.method)
    return model.fitted_on(pair)


def starting_map(pair: Pair, options: Options) -> ChangeModel:
    """The map with no labels: of the event, of two class maps, or of whatever changed."""
    if options.event:
        return _of_event(EventModel(options.event, int(options.seed)).for_scene(pair))
    if of_classes := fit_class_maps(pair, options.direction):
        return of_classes
    rule = fit_label_free(pair, options.seed, options.direction)
    return ChangeModel(rule, names=(UNCHANGED, options.direction or CHANGED))


def _of_event(rule: EventModel) -> ChangeModel:
    return ChangeModel(rule, names=(UNCHANGED, rule.event.replace("-", " ")))


class Learner:
    """Trains on one pair. What does not depend on the labels is kept for the next fit."""

    def __init__(self, pair: Pair, options: Options) -> None:
        self.pair, self.options, self.recipe = pair, options, recipe_for(options)
        #: What the starting map has against itself. That matters only while the labels lean on it.
        self.doubts: list[Notice] = []
        self._sample = pair.sample(seed=options.seed)
        self._described: dict[FeatureStack, dict[tuple[int, int], np.ndarray]] = {}
        self._scenes: dict[FeatureStack, Pixels] = {}

    @cached_property
    def groups(self) -> FeatureStack:
        return FeatureStack.fit(self.recipe.groups, self._sample)

    @cached_property
    def start(self) -> ChangeModel | None:
        """None where there can be no map without labels, as between two sensors."""
        if self.options.event:
            members = self.groups.members
            return _of_event(next(m.model for m in members if isinstance(m, EventFeatures)))
        self.pair.radiometry  # noqa: B018 (what this says is not a doubt of the start)
        required = () if self.options.direction else (InputError,)
        with feedback.holding() as held, suppress(*required):
            self.doubts = held.warnings
            return starting_map(self.pair, self.options)
        return None

    @cached_property
    def stack(self) -> FeatureStack:
        """The recipe's groups, and then the starting map if the recipe has a use for it."""
        if (self.recipe.corrects or self.options.direction) and self.start:
            return FeatureStack((*self.groups.members, StartingMap(self.start.rule)))
        return self.groups

    def read_labels(self, source: Any, field: str | None, unchanged: str | int | None) -> Labels:
        grid, seed = self.pair.grid, self.options.seed
        return read_labels(
            source,
            grid,
            field=field,
            unchanged=unchanged,
            seed=seed,
            limit=TRAINING_PIXELS,
            clicks=True,
        )

    def training_set(self, labels: Labels) -> TrainingSet:
        """Only pixels that are new are read and described."""
        shares = label_shares(labels.patches, labels.weights)
        replace_start = plenty(labels.classes > 0, shares) == 1 and not self.options.direction
        stack = self.groups if replace_start else self.stack
        # One class over most of a scene is no correction, but a raster that lacks its nodata.
        few = 2 * sum(labels.counts.values()) < math.prod(self.pair.grid.shape)
        corrects = self.recipe.corrects and stack is not self.groups and few
        check_classes(labels, one_will_do=corrects)
        if stack not in self._scenes:
            self._scenes[stack] = scene_pixels(self._sample, stack, _SCENE_PIXELS)
        labelled = TrainingSet.of(stack, labels, np.array(list(self._describe(labels, stack))))
        names = self.start.class_names if corrects and self.start else {}
        return replace(labelled, names=names | labels.names, scene=self._scenes[stack])

    def fit(self, labels: Labels) -> ChangeModel:
        """A model to keep, which can tell its own pair from others."""
        labelled = self.training_set(labels)
        model = train(labelled, self.recipe)
        report(model, self.doubts)
        assert isinstance(model.rule, PixelClassifier)
        return replace(model, rule=model.rule.remembering(self.pair, labelled))

    def _describe(self, labels: Labels, stack: FeatureStack) -> Iterator[np.ndarray]:
        known = self._described.setdefault(stack, {})
        if len(known) > _MOST_PIXELS_KEPT:
            known.clear()
        pixels = list(zip(labels.rows.tolist(), labels.columns.tolist(), strict=True))
        if new := [pixel for pixel in pixels if pixel not in known]:
            known.update(zip(new, features_at(self.pair, stack, *np.transpose(new)), strict=True))
        return (known[pixel] for pixel in pixels)
