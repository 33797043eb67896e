"""The labelled pixels that a detector learns from."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from changekit import feedback
from changekit.errors import InputError
from changekit.io.vectors.layers import DATE_FIELD
from changekit.labels.layer import ClassLayer, open_classes
from changekit.labels.naming import no_unchanged, refuse_compression_noise
from changekit.labels.patches import Patches, join_borders
from changekit.support.grid import Grid, Window
from changekit.support.legend import complete_names
from changekit.support.runs import Picker, Runs, allocate

_MOST_RUNS_KEPT = 2**20  # with more, the layer is read a second time
#: Patches are sampled in four tiers of size, with these bounds in pixels. The first is "small".
_TIERS = 32, 512, 8_192
_SMALL_SHARE = 0.75  # of the sample, the most that small labels get if there are others
_RARE_SHARE = 0.5  # of an even split of the sample, the least that a class or a tier gets


@dataclass(frozen=True, eq=False)
class Labels:
    """Labelled pixels in row-major order. Touching pixels of one class share a patch id."""

    rows: np.ndarray
    columns: np.ndarray
    classes: np.ndarray
    patches: np.ndarray
    #: How many labelled pixels each stands for.
    weights: np.ndarray
    names: dict[int, str]
    #: The pixels of each class before any sampling.
    counts: dict[int, int]
    #: The datetime64[D] of each pixel's change, or NaT; None unless dates were wanted and found.
    dates: np.ndarray | None = None


def read_labels(
    sources: Any,
    grid: Grid,
    *,
    field: str | None = None,
    unchanged: str | int | None = None,
    seed: int = 0,
    limit: int = 20_000,
    clicks: bool = False,
    dated: bool = False,
    date_field: str | None = None,
) -> Labels:
    """Read one source of labels, or a list of them, onto a grid.

    Above ``limit`` pixels, a seeded random sample is kept, in which rare classes are favoured.
    If the labels may be ``clicks``, it holds the small ones whole and thins only the large ones.
    If ``dated``, the ``date_field`` is read too, and with no class field a date means change.
    """
    dated_by = date_field or (DATE_FIELD if dated else None)
    layer = open_classes(
        sources, grid, field=field, unchanged=unchanged, date_field=dated_by, may_be_clicks=clicks
    )
    of_runs, classes_of, sizes, kept = _find_patches(layer)
    totals = np.bincount(classes_of, sizes).astype(int)
    counts = {code: int(count) for code, count in enumerate(totals) if count}
    names = complete_names(counts, layer.names)
    if not counts:
        raise InputError("labels-empty", layer.name)
    refuse_compression_noise(layer.name, counts, layer.names)
    if len(counts) > 1 and 0 not in counts:
        raise no_unchanged(layer.name, (layer.names.get(code, code) for code in counts))
    summary = ", ".join(f"{count:,} {names[code]}" for code, count in counts.items())
    feedback.tell("labelled-pixels", summary)
    if totals.sum() > limit:
        feedback.tell("labels-thinned", used=limit)

    # Each patch falls in a stratum by its class and its tier.
    tiers = np.searchsorted(_TIERS, sizes) if clicks else len(_TIERS)
    strata = classes_of * (len(_TIERS) + 1) + tiers
    held = {at: int(count) for at, count in enumerate(np.bincount(strata, sizes)) if count}
    quotas = _quotas(held, limit)
    picker, picked = Picker(held, quotas, seed), []
    for (_, runs), patches in zip(kept or layer.runs("Sampling labels"), of_runs, strict=True):
        chosen, across = picker.pick(runs._replace(classes=strata[patches]))
        picked.append((runs.rows[chosen], across, runs.classes[chosen], patches[chosen]))
    rows, columns, classes, whole = map(np.hstack, zip(*picked, strict=True))
    weights = np.array([held[at] / quotas[at] for at in strata[whole].tolist()])
    _, first, ids = np.unique(whole, return_index=True, return_inverse=True)
    ids = np.argsort(np.argsort(first))[ids]  # in order of appearance
    dates = layer.dates_at(rows, columns)
    if dates is None and date_field:
        raise InputError("labels-no-date-field", layer.name, field=date_field)
    return Labels(rows, columns, classes, ids, weights, names, counts, dates)


def _quotas(held: dict[int, int], limit: int) -> dict[int, int]:
    """How many pixels to draw from each stratum."""

    def share(total: int, counts: dict[int, int]) -> dict[int, int]:
        return allocate(total, counts, max(int(_RARE_SHARE * total / max(len(counts), 1)), 1))

    small = {at: count for at, count in held.items() if at % (len(_TIERS) + 1) == 0}
    large = {at: count for at, count in held.items() if at not in small}
    quotas = share(max(limit - sum(large.values()), int(_SMALL_SHARE * limit)), small)
    return quotas | share(limit - sum(quotas.values()), large)


def _find_patches(
    layer: ClassLayer,
) -> tuple[list[np.ndarray], np.ndarray, np.ndarray, list[tuple[Window, Runs]]]:
    """Each strip's patch for each run; each patch's class and size; and the runs, if few."""
    of_runs, borders, classes, sizes, kept = [], [], [], [], []
    for window, runs in layer.runs("Reading labels"):
        patches = Patches(runs, window, corners=True)
        of_runs.append(patches.of_runs.astype(np.int32))
        borders.append(patches.border())
        sizes.append(np.bincount(patches.of_runs, runs.stops - runs.starts))
        classes.append(np.zeros(len(sizes[-1]), np.uint8))
        classes[-1][patches.of_runs] = runs.classes
        kept.append((window, runs))
        if sum(map(len, of_runs)) > _MOST_RUNS_KEPT:
            kept.clear()
    # Number the patches of all strips in turn, and then give those that touch one number.
    starts = np.cumsum([0, *map(len, sizes)])
    numbers = np.arange(starts[-1])
    for start, border, joined in zip(
        starts, borders, join_borders(borders, corners=True), strict=False
    ):
        numbers[start + border.patches] = starts[-1] + joined
    _, first, numbers = np.unique(numbers, return_index=True, return_inverse=True)
    of_runs = [
        numbers[start + own].astype(np.int32) for start, own in zip(starts, of_runs, strict=False)
    ]
    return (
        of_runs,
        np.hstack(classes)[first].astype(int),
        np.bincount(numbers, np.hstack(sizes)),
        kept,
    )
