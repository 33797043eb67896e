"""Fit a change model to labelled pixels."""

import math
from dataclasses import replace

import numpy as np

from changekit.assessment.confusion import Confusion
from changekit.change.calibration import Calibration, Estimate
from changekit.change.classifier import FeatureSet, PixelClassifier, weigh
from changekit.change.model import ChangeModel, Training
from changekit.change.pixels import features_at, scene_features
from changekit.change.recipes import Recipe
from changekit.errors import InputError
from changekit.feedback import warn
from changekit.kernels.samples import Samples
from changekit.raster.labels import Labels
from changekit.raster.pair import Pair
from changekit.svm.builder import Group, Settings, choose, train
from changekit.svm.folds import assign_folds, held_out_decisions
from changekit.svm.scaling import Scaling
from changekit.svm.solver import Problem

#: With more labelled pixels a sample is used: more would slow every map and add little.
TRAINING_PIXELS = 2_000
MAX_CLASSES = 64
_SCENE_PIXELS = 5_000


def fit_supervised(
    pair: Pair, labels: Labels, name: str, recipe: Recipe, settings: Settings, window: int
) -> ChangeModel:
    _check_classes(labels, "")
    features = recipe.features(pair, window)
    labels, table = _on_valid_pixels(pair, features, labels)
    codes = tuple(labels.counts)
    classes = np.searchsorted(codes, labels.classes)
    counts = np.array(list(labels.counts.values()))
    # A sample of many labels favours rare classes; these weights undo that.
    represented = (counts / np.bincount(classes))[classes]
    weights = represented * counts[classes] ** -recipe.balance
    weights /= weights[classes == counts.argmax()][0]

    scene = table[:0]
    if recipe.scale_by_scene or recipe.prior_shift:
        scene = scene_features(pair, features, _SCENE_PIXELS, settings.seed)
    scaling = Scaling.fit(np.concatenate([table, scene]) if recipe.scale_by_scene else table)
    samples = Samples(scaling(table))
    patches, whole_patches = _patches_to_hold_out(labels)
    groups = {g: Group(cs, recipe.candidates(len(cs))) for g, cs in features.groups.items()}
    choice = choose(samples, classes, groups, settings, weights=weights, patches=patches)
    choice = recipe.complete(choice, features.groups)
    machine = train(samples, classes, choice.kernel, settings, weights=weights)
    classifier = PixelClassifier(features, scaling, machine, codes)

    problem = Problem(choice.kernel(samples), classes, settings.C * weights)
    decisions = held_out_decisions(problem, assign_folds(classes, patches, settings.seed))
    evidence, kinds = weigh(decisions, codes)
    if recipe.prior_shift:
        excess = _excess_log_odds(1 - counts[0] / counts.sum(), classifier.judge(scene.T)[0])
        cut = _affordable(recipe.prior_shift * excess, evidence, classes > 0)
        classifier, evidence = _with_cut(classifier, cut), evidence - cut

    confusion = Confusion.from_labels(labels.classes, np.where(evidence >= 0, kinds, 0))
    estimate = Estimate(confusion.accuracy, confusion.kappa, whole_patches)
    return ChangeModel(
        classifier,
        Calibration.fit(evidence, classes > 0, represented),
        pair.before.band_names,
        pair.after.band_names,
        tuple(labels.names[code] for code in codes),
        Training(name, choice, tuple(labels.counts.values()), estimate),
    )


def _check_classes(labels: Labels, where: str) -> None:
    if len(labels.counts) > MAX_CLASSES:
        raise InputError(
            f"The labels hold {len(labels.counts)} classes, past the limit of {MAX_CLASSES}. "
            "Check that they are classes and not measurements, or name the field with --label-field."
        )
    if len(labels.counts) < 2 or 0 not in labels.counts:
        found = " and ".join(f"class {labels.names[code]!r}" for code in labels.counts)
        raise InputError(
            f"{where or 'In the image,'} the labels hold {f'only {found}' if found else 'no class'}. "
            "Label both changed and unchanged ground."
        )


def _on_valid_pixels(pair: Pair, features: FeatureSet, labels: Labels) -> tuple[Labels, np.ndarray]:
    """The labels that fall on data, and their features."""
    table = features_at(pair, features, labels.rows, labels.columns)
    valid = ~np.isnan(table).any(axis=1)
    if valid.all():
        return labels, table
    shares = {code: valid[labels.classes == code].mean() for code in labels.counts}
    counts = {code: round(labels.counts[code] * share) for code, share in shares.items() if share}
    lost = ", ".join(
        f"{count - counts.get(code, 0):,} of {count:,} {labels.names[code]}"
        for code, count in labels.counts.items()
        if shares[code] < 1
    )
    places = (part[valid] for part in (labels.rows, labels.columns, labels.classes, labels.patches))
    rows, columns, classes, patches = places
    labels = Labels(rows, columns, classes, patches, labels.names, counts)
    _check_classes(labels, "Where both dates have data,")
    warn(f"Labelled pixels on nodata or under a mask are left out: {lost}.")
    return labels, table[valid]


def _patches_to_hold_out(labels: Labels) -> tuple[np.ndarray, bool]:
    """The patches, and whether they are whole. One that is most of its class cannot be held out."""
    _, patches, sizes = np.unique(labels.patches, return_inverse=True, return_counts=True)
    dominant = sizes[patches] > 0.8 * np.bincount(labels.classes)[labels.classes]
    if not dominant.any():
        return patches, True
    for patch in np.unique(patches[dominant]):  # cut into bands of rows
        members = np.flatnonzero(patches == patch)
        patches[members] = patches.max() + 1 + np.arange(len(members)) * 10 // len(members)
    return patches, False


def _excess_log_odds(labelled_share: float, scene_evidence: np.ndarray) -> float:
    """People click on change far more often than it occurs, which bloats the map."""
    found = float(np.clip(np.mean(scene_evidence >= 0), 1e-3, 1 - 1e-3))
    return max(math.log(labelled_share / (1 - labelled_share) * (1 - found) / found), 0.0)


def _affordable(cut: float, held_out: np.ndarray, changed: np.ndarray) -> float:
    """Labels that crowd the boundary already pin it, and the more they do the less it moves."""
    crowding = np.mean(np.abs(held_out) < 0.5)
    return cut * max(1 - crowding / 0.3, 0.0)


def _with_cut(classifier: PixelClassifier, cut: float) -> PixelClassifier:
    intercepts = classifier.machine.intercepts.copy()
    intercepts[: len(classifier.codes) - 1] -= cut  # the pairs that hold class 0 come first
    return replace(classifier, machine=replace(classifier.machine, intercepts=intercepts))
