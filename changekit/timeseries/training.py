"""Learn from labels which steps are change, with the builder that trains the maps of pairs."""

from dataclasses import replace
from typing import Any

import numpy as np

from changekit.change.options import Options
from changekit.change.pixels import visit_cells
from changekit.change.recipes import default_recipe
from changekit.change.training import report, train
from changekit.change.training_set import TrainingSet, check_classes
from changekit.errors import InputError
from changekit.features.groups import FeatureStack
from changekit.feedback import tell, warn
from changekit.imagery.cube import FEWEST_DATES, Cube
from changekit.labels.pixels import Labels, read_labels
from changekit.support.grid import Window
from changekit.timeseries import scan
from changekit.timeseries.background import Background
from changekit.timeseries.dating import CONTEXT, Dating
from changekit.timeseries.history import HistoryFeatures, split_at_step
from changekit.timeseries.learning import MOST_DIRECTIONS, SeriesModel, propose
from changekit.timeseries.signal import REACH

TRAINING_PIXELS = 1_000
#: A step this near to a label's date, or at the first image after it, is the labelled one.
TOLERANCE_DAYS = 90
_SIDE = 2 * CONTEXT + 1
_TILE = 128


def learn(
    cube: Cube, background: Background, event: str | None, seed: int, **source: Any
) -> SeriesModel:
    """``source`` holds the labels, and the keywords that say how to read them."""
    given, field = source.pop("labels"), source.pop("label_field")
    labels = read_labels(
        given, cube.grid, field=field, seed=seed, limit=TRAINING_PIXELS, dated=True, **source
    )
    check_classes(labels)
    rule = Dating(background, np.ones(len(cube.days), bool))  # labels outside the period teach too
    bands = cube.images[0].band_names
    names = [event] if event else [name or f"band {at}" for at, name in enumerate(bands, 1)]
    stack, count = FeatureStack((HistoryFeatures(tuple(names)),)), len(labels.rows)
    block = _surroundings(cube, background, labels)
    pixels = np.zeros(count, int), np.arange(count) * _SIDE
    free = rule.candidates(block).rows[:, *pixels]
    seen = free[scan.SEEN] >= FEWEST_DATES
    if not seen.all():
        warn("series-labels-unseen", count=int((~seen).sum()))
    directions = _directions(free, _is_labelled_step(free, labels, rule), labels, rule)
    proposals = propose(rule, block, directions)
    pairs = [split_at_step(block, rule.background, found, *pixels) for found in proposals]
    table = np.array([stack(*pair)[:, 0].T for pair in pairs])
    weights = _weights([found.rows[:, *pixels] for found in proposals], labels, rule) * seen
    used, owners = weights > 0, np.nonzero(weights)[1]
    labelled = TrainingSet(
        stack,
        table[used],
        labels.classes[owners],
        weights[used],
        labels.patches[owners],
        np.zeros_like(owners),
        np.column_stack([labels.rows, labels.columns])[owners],
        labels.names,
    )
    # There is no starting map to correct, as the labels choose among steps and not among pixels.
    recipe = default_recipe(Options()).on_labels_alone()
    settings = replace(recipe.settings, C=1.0, seed=seed)
    change = train(labelled, replace(recipe, settings=settings, balance=1.0))
    report(change)
    return SeriesModel(change, directions, bands, event)


def _weights(proposals: list[np.ndarray], labels: Labels, rule: Dating) -> np.ndarray:
    """As (proposal, label). All steps of unchanged ground are examples, and one of a change."""
    scores = np.array([rows[scan.SCORE] for rows in proposals])
    right = np.array([_is_labelled_step(rows, labels, rule) for rows in proposals])
    changed, found = labels.classes > 0, right.any(axis=0)
    best = np.where(found, scores * right, scores).argmax(axis=0)
    # A step at another date is half right: the ground did change.
    weights = (np.arange(len(scores))[:, None] == best) * np.where(found, 1, 0.5) * (scores > 0)
    missed, total = int((changed & ~found).sum()), int(changed.sum())
    if missed:
        say = warn if missed > total / 2 else tell
        code = "series-labels-no-step" if labels.dates is None else "series-labels-no-dated-step"
        say(code, count=missed, total=total, days=TOLERANCE_DAYS)
    return np.where(changed, weights, 1 / len(scores)) * labels.weights


def _surroundings(cube: Cube, background: Background, labels: Labels) -> np.ndarray:
    """The channels round each label, side by side in one block in which none sees another's."""
    block = np.empty((*background.offsets.shape, _SIDE, len(labels.rows), _SIDE), np.float32)

    def read(members: np.ndarray, box: Window) -> None:
        window = box.grow(CONTEXT)
        channels = background.channels(cube.dates(window.grow(REACH)), window.shape)
        for at in members:
            y, x = labels.rows[at] - box.top, labels.columns[at] - box.left
            block[..., at, :] = channels[..., y : y + _SIDE, x : x + _SIDE]

    visit_cells(read, labels.rows, labels.columns, _TILE)
    return block.reshape(*block.shape[:3], -1)


def _is_labelled_step(rows: np.ndarray, labels: Labels, rule: Dating) -> np.ndarray:
    """Whether each label has a step, and about at its date if it has one."""
    found, days = rows[scan.SCORE] > 0, rule.background.days
    if labels.dates is None:
        return found
    at, before = (days[rows[row].astype(int)] for row in (scan.AT, scan.BEFORE))
    given = labels.dates.astype("datetime64[D]").astype(np.int64)
    near = (np.abs(given - at) <= TOLERANCE_DAYS) | ((before <= given) & (given <= at))
    return found & (near | np.isnat(labels.dates))


def _directions(rows: np.ndarray, right: np.ndarray, labels: Labels, rule: Dating) -> np.ndarray:
    """The mean step of each of the commonest kinds."""
    codes = sorted(labels.counts.keys() - {0}, key=lambda code: -labels.counts[code])
    steps = rows[scan.STEP :].T
    steps = steps / np.maximum(np.linalg.norm(steps, axis=1, keepdims=True), 1e-9)
    found = []
    for code in codes:
        own = steps[right & (labels.classes == code)]
        if len(own):
            along = own @ own.mean(axis=0) > 0  # one class may hold both rises and falls
            parts = own[along], own[~along]
            found += [part.mean(axis=0) for part in parts if len(part) >= 0.25 * len(own)]
    if not found:
        raise InputError("series-labels-show-nothing")
    return np.array(found[:MOST_DIRECTIONS], np.float32) @ rule.background.noise_units
