"""Score a map against a reference, strip by strip."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from changekit import feedback
from changekit.errors import InputError
from changekit.feedback import listed
from changekit.io.vectors.layers import is_vector
from changekit.labels.layer import ClassLayer, open_classes, open_labelled
from changekit.labels.naming import refuse_compression_noise, warn_of_numbered_kinds
from changekit.maps.assessment.answers import Answers, recognise, sample_points
from changekit.maps.assessment.census import Census
from changekit.maps.assessment.confusion import Confusion
from changekit.maps.assessment.estimates import Estimate, StratifiedSample
from changekit.maps.assessment.mcnemar import McNemar
from changekit.maps.assessment.result import Area, Assessment
from changekit.support.grid import Window
from changekit.support.legend import (
    CHANGED,
    NODATA,
    UNCHANGED,
    complete_names,
    is_change_map,
    name_key,
)
from changekit.support.lists import as_list
from changekit.support.runs import Read

_WHOLE = 0.99  # the share of a map from which a reference counts as covering it


def assess(
    map: Any,
    reference: Any,
    *,
    exclude: Any = None,
    compare: Any = None,
    label_field: str | None = None,
    unchanged: str | int | None = None,
    zones: Any = None,
    zone_field: str | None = None,
) -> Assessment:
    """Compare a class map with a reference, wherever both have a class.

    Args:
        map: A raster file, a DataArray or an array.
        reference: Anything that can be given as labels. If it is a labelled sample of this map
            from ``draw_sample``, the result has area estimates with 95% intervals.
        exclude: Labels, such as those used in training, whose pixels are left out.
        compare: A second map, to test against the first by McNemar's test.
        label_field: The field of the reference that holds the class.
        unchanged: The class of the reference that means no change.
        zones: Polygons. From a labelled sample, each gets its own areas and intervals.
        zone_field: The field that names them.
    """
    if zones is not None or zone_field:
        from changekit.maps.zone_layer import optional_zones  # it brings pyogrio

        zones = optional_zones(zones, open_classes(map).grid, zone_field)
    result, answers = assess_with_answers(map, reference, exclude, compare, label_field, unchanged)
    if zones is None:
        return result
    if answers is None:
        raise InputError("zones-need-sample")
    from changekit.maps.assessment.by_zone import zone_samples

    merge = _merging(list(result.classes) == [0, 1])
    areas = {
        zone: sample and _areas(*sample, merge, result.classes)
        for zone, sample in zone_samples(answers, zones)
    }
    return replace(result, zones=areas, area_unit=answers.census.unit)


def assess_with_answers(
    map: Any,
    reference: Any,
    exclude: Any = None,
    compare: Any = None,
    label_field: str | None = None,
    unchanged: str | int | None = None,
) -> tuple[Assessment, Answers | None]:
    """The assessment of the whole map, and the reference as a random sample if it is one."""
    found = open_classes(map)
    grid = found.grid
    truth = open_classes(reference, grid, field=label_field, unchanged=unchanged, names=found.names)
    other = None
    if compare is not None:
        other = open_classes(compare, grid, names=truth.names | found.names, is_map=True)
    excluded = open_labelled(exclude, grid, field=label_field) if as_list(exclude) else None
    drawn = sample_points(truth)
    tally = _Tally(found, truth, other, excluded, drawn)
    tally.tell_what_is_left_out()
    merged, names = _match_classes(found, reference, truth, tally.counts[:NODATA, :NODATA])
    merge = _merging(merged)
    counts = _confusion(names, merge[:, None], merge[None, :], tally.counts)
    result, answers = assessment_of(counts, names), None
    if drawn:
        answers = recognise(Census(found), drawn, tally.answers, truth.name)
    else:
        tally.explain_lack_of_intervals()
    if answers and answers.cover_the_map and (sample := answers.whole()):
        if len(answers.truth) < counts.counts.sum():
            feedback.warn("points-moved", truth.name)
        result = replace(_estimated(*sample, merge, names), area_unit=answers.census.unit)
    test = tally.comparison(merged=merged or bool(other and _says_only_changed(other)))
    return replace(result, mcnemar=test), answers


class _Tally:
    """Counts each pair of true and mapped codes, nodata included."""

    def __init__(
        self,
        found: ClassLayer,
        truth: ClassLayer,
        other: ClassLayer | None,
        excluded: Read | None,
        points: Collection[tuple[int, int]],
    ) -> None:
        self._found, self._truth, self._other, self._excluded = found, truth, other, excluded
        self._points = np.array(sorted(points), int).reshape(-1, 2)
        self.counts = np.zeros((256, 256), np.int64)
        #: The true and the mapped code at each of ``points`` that has both.
        self.answers: dict[tuple[int, int], tuple[int, int]] = {}
        #: The pixels where neither map is right, only the second, only the first, and both.
        #: In the second row, all kinds of change count as one.
        self._right, self._left_out = np.zeros((2, 4), np.int64), 0
        for pairs, counts, answers, right, left_out in found.walk(self._count, "Assessing", truth):
            self.counts.flat[pairs] += counts
            self.answers |= {(y, x): (a, b) for y, x, a, b in answers if NODATA not in (a, b)}
            self._right += right
            self._left_out += left_out

    def _count(self, window: Window, found: np.ndarray, truth: np.ndarray) -> tuple:
        right, left_out = np.zeros((2, 4), np.int64), 0
        if self._excluded:
            training = self._excluded(window)
            left_out = int(np.count_nonzero(truth[training] != NODATA))
            truth[training] = found[training] = NODATA
        counts = np.bincount((truth.astype(np.uint16) << 8 | found).ravel())
        y, x = self._points[slice(*self._points[:, 0].searchsorted(window[::2]))].T
        answers = np.column_stack([y, x, truth[y - window.top, x], found[y - window.top, x]])
        if self._other:
            other = self._other.read(window)
            scored = np.maximum(np.maximum(truth, found), other) != NODATA
            codes = np.array([truth[scored], found[scored], other[scored]])
            for row, (true, first, second) in enumerate((codes, codes > 0)):
                right[row] = np.bincount(2 * (first == true) + (second == true), minlength=4)
        return np.flatnonzero(counts), counts[counts > 0], answers.tolist(), right, left_out

    def comparison(self, *, merged: bool) -> McNemar | None:
        if self._other is None:
            return None
        if not self._right.any():
            raise InputError("nothing-to-compare", self._other.name)
        return McNemar(*self._right[int(merged), [2, 1]].tolist())

    def tell_what_is_left_out(self) -> None:
        reference, unmapped = self._truth.name, self.counts[:NODATA, NODATA].sum()
        if not self.counts[:NODATA, :NODATA].any():
            code = "reference-all-excluded" if self._left_out else "reference-misses-map"
            raise InputError(code, reference, map=self._found.name)
        if self._excluded:
            feedback.tell("reference-excluded", pixels=self._left_out)
        if unmapped:
            feedback.tell("reference-unmapped", pixels=unmapped)

    def explain_lack_of_intervals(self) -> None:
        if self.counts[:NODATA, :NODATA].sum() >= _WHOLE * self.counts[:, :NODATA].sum():
            feedback.tell("reference-covers-map")
        else:
            feedback.warn("reference-hand-picked")


def _merging(merged: bool) -> np.ndarray:
    """The table of codes in which all kinds of change are one, or else each is itself."""
    table = np.arange(256, dtype=np.uint8)
    if merged:
        table[1:NODATA] = 1
    return table


def _says_only_changed(layer: ClassLayer) -> bool:
    kinds = {name_key(name) for name in layer.names.values()} - {UNCHANGED}
    return kinds == {CHANGED} and is_change_map(layer.names)


def _match_classes(
    found: ClassLayer, reference: Any, truth: ClassLayer, counts: np.ndarray
) -> tuple[bool, dict[int, str]]:
    """Whether all kinds of change count as one, and the name of each class that is then left."""
    mapped = {*found.names, *np.flatnonzero(counts.any(axis=0)).tolist()}
    true = set(np.flatnonzero(counts.any(axis=1)).tolist())
    refuse_compression_noise(truth.name, true, truth.names)
    names = truth.names | found.names
    if len(true) > 1 and 0 not in true and not truth.names and is_change_map(names):
        # They may be the map's own kinds of change. If not, one of them must mean no change.
        if not true <= mapped:
            raise InputError("reference-without-zero", truth.name, values=listed(sorted(true)))
        feedback.warn("reference-without-zero", truth.name, values=listed(sorted(true)))
    kinds = true - {0}
    # A burn graded by severity is still a burn, and any transition is a change.
    is_subdivided = bool({"severity", "transitions"} & found.tags.keys())
    is_one_kind = len(kinds) == 1 and (not kinds & mapped if truth.names else kinds == {1})
    if _says_only_changed(found) or _says_only_changed(truth) or (is_subdivided and is_one_kind):
        if max(len(mapped - {0}), len(kinds)) > 1:
            feedback.tell("kinds-merged")
        return True, {0: UNCHANGED, 1: CHANGED}
    codes = mapped | true
    names = complete_names(codes | {0, 1} if codes <= {0, 1} else codes, names)
    if not truth.names:
        warn_of_numbered_kinds(truth.name, true, found.names)
    if not found.names and len(kinds & truth.names.keys()) > 1:
        order = listed(f"{code} = {name}" for code, name in truth.names.items())
        if is_vector(reference):  # whose names have no numbers but those of the alphabet
            raise InputError("map-without-names", found.name, kinds=listed(truth.names.values()))
        feedback.tell("map-named-by-reference", found.name, order=order)
    elif (unmatched := true - mapped) and len(mapped) > 1:
        missing = listed(repr(names[code]) for code in sorted(unmatched))
        feedback.warn("map-lacks-classes", found.name, missing=missing)
    elif true <= {0, 1} and not truth.names.get(1) and len(mapped - {0}) > 1:
        feedback.warn("reference-of-one-kind", truth.name, kind=names.get(1))
    return False, names


def _confusion(
    classes: Collection[int], truth: np.ndarray, found: np.ndarray, weights: np.ndarray
) -> Confusion:
    totals = np.zeros((256, 256), weights.dtype)
    np.add.at(totals, (truth, found), weights)
    return Confusion(tuple(classes), totals[np.ix_(list(classes), list(classes))])


def assessment_of(confusion: Confusion, names: dict[int, str]) -> Assessment:
    if is_change_map(names):
        overall = confusion.figures([code for code in names if code])
    else:
        overall = confusion.mean
    return Assessment(
        **overall._replace(kappa=confusion.kappa)._asdict(),
        accuracy=confusion.accuracy,
        classes=names,
        confusion=confusion.counts,
        per_class={names[code]: figures for code, figures in confusion.per_class.items()},
    )


def _estimated(
    sample: StratifiedSample, truth: np.ndarray, merge: np.ndarray, names: dict[int, str]
) -> Assessment:
    """The figures of the whole map, in which each point counts for the area it stands for."""
    areas = _areas(sample, truth, merge, names)
    truth, found, weights = merge[truth], merge[sample.strata], sample.weights()
    correct = np.divide(sample.area_where(truth == found), sample.area)
    sides = {name: (truth == code, found == code) for code, name in names.items()}
    return replace(
        assessment_of(_confusion(names, truth, found, weights), names),
        confusion=_confusion(names, truth, found, np.ones(len(truth), int)).counts,
        areas=areas,
        accuracy_estimate=Estimate(*correct.tolist()),
        users_accuracy={name: sample.precision(*own) for name, own in sides.items()},
        producers_accuracy={name: sample.recall(*own) for name, own in sides.items()},
    )


def _areas(
    sample: StratifiedSample, truth: np.ndarray, merge: np.ndarray, names: dict[int, str]
) -> dict[str, Area]:
    mapped = np.bincount(merge[sample.strata], sample.weights(), 256).tolist()
    return {
        name: Area(mapped[code], *sample.area_where(merge[truth] == code))
        for code, name in names.items()
    }
