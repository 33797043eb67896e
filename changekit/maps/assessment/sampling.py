"""Draw a stratified random sample of a map."""

from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np

from changekit import feedback
from changekit.errors import InputError
from changekit.io.vectors.points import point_features
from changekit.io.vectors.vector_output import as_frame, vector_driver, write_features
from changekit.labels.layer import open_classes
from changekit.maps.assessment import allocation
from changekit.maps.assessment.answers import CHECKSUM_FIELD, with_checksum
from changekit.maps.assessment.census import Census, Strata
from changekit.maps.assessment.scoring import assess_with_answers
from changekit.maps.zone_layer import optional_zones
from changekit.maps.zones import as_cell
from changekit.support.files import PathLike, check_outputs
from changekit.support.legend import is_change_map
from changekit.support.runs import Picker

if TYPE_CHECKING:
    import geopandas

MOST_POINTS = 100_000
_POINTS, _POINTS_A_ZONE = 500, 100
#: The precision and the recall that a map is taken to have, if nothing is known.
_ACCURACY = 0.8

#: The stratum of each pixel that a pilot has answered, by its row and column.
Taken = dict[tuple[int, int], int]


def draw_sample(
    map: Any,
    n: int | None = None,
    output: PathLike | None = None,
    *,
    zones: Any = None,
    zone_field: str | None = None,
    target_error: float | None = None,
    pilot: Any = None,
    precision: float | None = None,
    recall: float | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> "dict[str, int] | geopandas.GeoDataFrame":
    """Draw random pixels of a map, as points to label for ``assess``.

    The map's classes are the strata. Each gets points in proportion to its pixels, but a rare one
    gets at least half an even share, up to 100. The points are shuffled, so that those labelled
    from the top down are a random sample however early one stops.

    Args:
        map: A raster file, a DataArray or an array.
        n: The number of points. By default 500, or 100 for each zone if that is more.
        output: A ``.gpkg``, ``.geojson`` or ``.csv`` file.
        zones: Polygons, each of which then gets enough points for an interval of its own.
        zone_field: The field that names the zones.
        target_error: In place of ``n``: draw enough for the 95% interval of the area of change to
            reach this many percent of it either way, in each zone if there are zones.
        pilot: An answered sample of this map, from which ``target_error`` learns its accuracy.
            If it has the same zones, only the further points are drawn: assess both together.
        precision: With no pilot, the share of the mapped change that is real. By default 0.8.
        recall: With no pilot, the share of the real change that is mapped. By default 0.8.
        seed: Chooses the points.
        overwrite: Replace ``output`` if it exists.

    Returns:
        How many points each class got, or with no ``output`` the points as a GeoDataFrame.
    """
    if output is not None:
        vector_driver(output)
    _check_size(n, target_error, pilot=pilot, precision=precision, recall=recall)
    layer = open_classes(map)
    check_outputs([output], overwrite=overwrite, inputs=[map, layer.files, zones, pilot])
    zones = optional_zones(zones, layer.grid, zone_field)
    census = Census(layer)
    if not census.pixels:
        raise InputError("nothing-to-sample", layer.name)
    strata = Strata(census, zones)
    if target_error is None:
        quotas, taken = _shared(n, strata, layer.name), Taken()
    else:
        quotas, taken = _for_target(map, census, strata, target_error, pilot, precision, recall)
    seed += len(taken)  # or the pilot's own seed would choose pixels beside its points
    rows, columns, numbers = _pick(strata, quotas, taken, seed, by_zone=zones is not None).T
    designs = [f"map{census.checksum}-n{len(rows)}-s{seed}"] * len(rows)
    fields = {"stratum": numbers % 256}
    if zones is not None:
        is_table = output is not None and vector_driver(output) == "CSV"
        names = [as_cell(name) if is_table else name for name in strata.names]
        fields["zone"] = np.array(names, object)[numbers // 256]
        designs = [f"{designs[0]}-z{k // 256}-p{strata.pixels[k]}" for k in numbers.tolist()]
    places = zip(designs, rows.tolist(), columns.tolist(), strict=True)
    fields[CHECKSUM_FIELD] = np.array([with_checksum(*place) for place in places])
    points, crs = point_features(layer.grid, rows, columns, fields), layer.grid.crs
    if output is None:
        return as_frame(points, crs)
    write_features(output, [points], geometry_type="Point", crs=crs, overwrite=overwrite)
    return {name: int((numbers % 256 == code).sum()) for code, name in census.names.items()}


def _check_size(n: int | None, target_error: float | None, **basis: Any) -> None:
    given = [name for name, value in basis.items() if value is not None]
    if target_error is None and given:
        raise InputError("option-needs-target", given[0])
    if target_error is not None and n is not None:
        raise InputError("size-or-target")
    if "pilot" in given and given[1:]:
        raise InputError("pilot-or-accuracy", given[1])
    if target_error is not None and not 1 <= target_error <= 100:
        raise InputError("target-range", target_error)
    for name in ("precision", "recall"):
        if name in given and not 0 < basis[name] <= 1:
            raise InputError("accuracy-range", name, value=basis[name])
    if n is not None and n > MOST_POINTS:
        raise InputError("sample-too-large", n, most=MOST_POINTS)


def _shared(n: int | None, strata: Strata, name: str) -> dict[int, int]:
    fewest = sum(allocation.fewest_points(strata.pixels).values())
    zones = len(allocation.by_zone(strata.pixels).keys() - {0})
    if fewest > MOST_POINTS:
        raise InputError("too-many-zones", zones, least=fewest, most=MOST_POINTS)
    if n is None:
        n = min(max(_POINTS, _POINTS_A_ZONE * zones, fewest), MOST_POINTS)
    if n < fewest and zones:
        raise InputError("too-few-for-zones", zones, each=allocation.ZONE_POINTS, least=fewest)
    if n < fewest:
        raise InputError("sample-too-small", name, classes=len(strata.pixels), least=fewest)
    if n > sum(strata.pixels.values()):
        feedback.warn("sample-of-every-pixel", name, pixels=sum(strata.pixels.values()))
    return allocation.share_points(n, strata.pixels)


def _for_target(
    map: Any,
    census: Census,
    strata: Strata,
    percent: float,
    pilot: Any,
    precision: float | None,
    recall: float | None,
) -> tuple[dict[int, int], Taken]:
    """The points still to draw in each stratum, and those that the pilot has answered."""
    if not is_change_map(census.names) or not census.pixels.keys() - {0}:
        raise InputError("target-needs-change", census.layer.name)
    answered, taken = Counter[int](), Taken()
    if pilot is not None:
        answers = assess_with_answers(map, pilot)[1]
        if answers is None or not answers.cover_the_map:
            raise InputError("pilot-unusable", census.layer.name)
        precision, recall = answers.cautious_accuracy()
        taken = {(row, column): strata.at(row, column) for row, column in answers.places.tolist()}
        numbers = list(taken.values())
        # Its points replace new ones only if they were drawn from the same strata.
        if np.array_equal([strata.pixels[number] for number in numbers], answers.stratum_pixels):
            answered.update(numbers)
    precision, recall = precision or _ACCURACY, recall or _ACCURACY
    needed = allocation.points_for_error(percent / 100, precision, recall, strata.pixels)
    quotas = {stratum: max(count - answered[stratum], 0) for stratum, count in needed.items()}
    total = sum(quotas.values())
    if total > MOST_POINTS:
        raise InputError("target-too-fine", percent, points=total, most=MOST_POINTS)
    if not total:
        raise InputError("target-already-met", percent)
    feedback.tell("points-for-target", percent, points=total, precision=precision, recall=recall)
    if answered:
        feedback.tell("pilot-counts", answered.total())
    return quotas, taken


def _pick(
    strata: Strata, quotas: dict[int, int], taken: Taken, seed: int, *, by_zone: bool
) -> np.ndarray:
    """The row, column and stratum of each point, shuffled. None is a pixel that is ``taken``."""
    spare = Counter(taken.values())
    drawn = {one: min(count + spare[one], strata.pixels[one]) for one, count in quotas.items()}
    picker, picked = Picker(strata.pixels, drawn, seed), []
    for runs in strata.runs("Drawing the sample"):
        chosen, across = picker.pick(runs)
        picked.append(np.column_stack([runs.rows[chosen], across, runs.classes[chosen]]))
    points = np.random.default_rng([seed, 1]).permutation(np.concatenate(picked))
    if taken:
        points = points[[(row, column) not in taken for row, column, _ in points.tolist()]]
        kept = [np.flatnonzero(points[:, 2] == one)[:count] for one, count in quotas.items()]
        points = points[np.sort(np.concatenate(kept))]
    if not by_zone:
        return points
    # One point of every stratum comes first, so that none is left out by stopping early.
    is_later = np.ones(len(points), bool)
    is_later[np.unique(points[:, 2], return_index=True)[1]] = False
    return points[np.argsort(is_later, kind="stable")]
