"""Two class maps: their codes are names, so only whether they differ has a meaning."""

from dataclasses import dataclass, field

import numpy as np

from changekit.change.from_to import Transitions, class_codes, legend_of
from changekit.change.model import ChangeModel, Model
from changekit.errors import InputError
from changekit.imagery.image import Image
from changekit.imagery.pair import Pair
from changekit.support.legend import name_key

FEW_CLASSES, MOST_CLASSES = 12, 150
CERTAIN = 12.0  # as evidence: a score of 0 or 1


@dataclass(frozen=True, eq=False)
class ClassDifference(Model):
    """Change is wherever the class is another."""

    #: Those of the pair that it is prepared for.
    transitions: Transitions | None = field(default=None, metadata={"stored": False})

    halo = 0
    method = "comparison of two class maps"

    def evidence(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        evidence = np.where(
            (before != after).any(axis=0), np.float32(CERTAIN), np.float32(-CERTAIN)
        )
        evidence[np.isnan(before[0])] = np.nan
        return evidence

    def for_scene(self, pair: Pair) -> "ClassDifference":
        if not _are_class_maps(pair):
            raise InputError("classes-model-on-images", pair.name)
        transitions = Transitions.count(pair)
        transitions.tell_table()
        return ClassDifference(transitions)


def fit_class_maps(pair: Pair, direction: str | None) -> ChangeModel | None:
    """None if the dates are images, and not class maps."""
    if not _are_class_maps(pair):
        return None
    if direction:
        raise InputError("classes-have-no-direction", pair.name)
    return ChangeModel(ClassDifference())


def _are_class_maps(pair: Pair) -> bool:
    """Raises where they are such but cannot be compared."""
    images, sample = (pair.before, pair.after), pair.sample()
    if not sample or {pair.before.count, pair.after.count} not in ({1}, {3}):
        return False
    values = sample.pixels(2_000)
    found = [
        _is_class_map(image, drawn, tiles)
        for image, drawn, tiles in zip(images, values, zip(*sample, strict=True), strict=True)
    ]
    if not any(found):
        return False
    before, after = map(class_codes, values)
    shared = min(np.isin(before, after).mean(), np.isin(after, before).mean())
    declared = [bool(image.class_names) for image in images]
    if all(found) and (shared > 0.5 or all(declared) or np.mean(before == after) > 0.1):
        _require_one_legend(pair)
        return True
    if found[0] and shared > 0.3 and (values[1] % 1).any():
        raise InputError("classes-blended", pair.name, after=pair.after.name)
    if any(declared):
        raise InputError("classes-in-one-date", pair.name)
    if all(found) and len(values[0]) == 1:
        raise InputError("classes-in-two-legends", pair.name)
    return False


def _is_class_map(image: Image, drawn: np.ndarray, tiles: tuple[np.ndarray, ...]) -> bool:
    """Whole numbers: very few, or in patches whose neighbours are not just the next level up."""
    if (drawn % 1).any() or (len(drawn) == 3 and not 0 <= drawn.min() <= drawn.max() <= 255):
        return False
    if image.class_names:
        return True
    if len(np.unique(class_codes(drawn))) > MOST_CLASSES:
        return False
    planes = [class_codes(tile[:, :: -(-tile.shape[1] // 100)]) for tile in tiles]
    left, right = (
        np.concatenate([p[:, part].ravel() for p in planes]) for part in (np.s_[:-1], np.s_[1:])
    )
    valid = ~np.isnan(left + right)
    classes, ranks = np.unique([left[valid], right[valid]], return_inverse=True)
    steps = np.abs(np.subtract(*ranks.reshape(2, -1)))
    if len(classes) <= FEW_CLASSES and len(drawn) == 1:
        return True
    edges = steps[steps > 0]
    in_patches = len(edges) < 0.5 * len(steps) and np.sum(edges == 1) <= 0.5 * len(edges)
    return bool(len(classes) <= MOST_CLASSES and in_patches)


def _require_one_legend(pair: Pair) -> None:
    first, second = legend_of(pair.before), legend_of(pair.after)
    for code in first.keys() & second.keys():
        if name_key(first[code]) != name_key(second[code]):
            dates = {"before": pair.before.name, "after": pair.after.name}
            raise InputError(
                "classes-named-differently", code, first=first[code], second=second[code], **dates
            )
