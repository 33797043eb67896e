"""Where to label next: pixels that the model is unsure of, and that are unlike each other."""

from collections.abc import Callable

import numpy as np

from changekit.change.model import Model
from changekit.change.pixels import pick
from changekit.engine.workers import walk
from changekit.errors import InputError
from changekit.features.context import ContextFeatures
from changekit.features.filters import trim
from changekit.features.groups import FeatureStack
from changekit.imagery.pair import Pair
from changekit.imagery.sampling import draw_pixels, evenly
from changekit.labels.layer import open_labelled
from changekit.support.grid import Window
from changekit.svm.scaling import Scaling

MAX_POINTS = 2_000
_CELL, _MOST_CELLS = 512, 96  # a larger scene is searched in so many cells, spread over it
CANDIDATES = 100_000
_SHORTLIST = 10  # for each point wanted
_ROUNDS = 8  # of k-means


def choose_points(
    pair: Pair,
    rule: Model | None,
    count: int,
    *,
    labels: object,
    label_field: str | None,
    seed: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows, columns and evidence of up to ``count`` pixels with no label, least certain first."""
    if not 1 <= count <= MAX_POINTS:
        raise InputError("suggestions-count", count, limit=MAX_POINTS)
    rng = np.random.default_rng(seed)
    # A rule that was trained has features of its own, and decides from them.
    trained = getattr(rule, "features", None)
    features = trained or FeatureStack((ContextFeatures.fit(pair.sample(seed=seed)),))
    mapped = pair.clipped
    labelled = None if labels is None else open_labelled(labels, mapped.grid, field=label_field)
    places, table, evidence = _candidates(mapped, rule, features, labelled, seed)
    if not len(places):
        raise InputError("suggestions-none-left")
    if rule is None:
        evidence = rough_evidence(features, table)
    picked = most_useful(table, evidence, count, rng, trained=bool(trained))
    return *places[picked].T, evidence[picked]


def most_useful(
    table: np.ndarray, evidence: np.ndarray, count: int, rng: np.random.Generator, *, trained: bool
) -> np.ndarray:
    """Up to ``count`` rows of a table of features, least certain first."""
    scaled, doubt = Scaling.fit(table, 4)(table), -np.abs(evidence)
    if trained:
        shortlist = np.argsort(-doubt, kind="stable")[: max(_SHORTLIST * count, len(doubt) // 100)]
        picked = shortlist[_varied(scaled[shortlist], count, rng)]
    else:
        picked = _first_points(scaled, evidence, count, rng)
    return picked[np.argsort(-doubt[picked], kind="stable")]


def rough_evidence(features: FeatureStack, table: np.ndarray) -> np.ndarray:
    """For different sensors, where alteration is all there is to go by."""
    alteration = table[:, features.subgroups.get("alteration", (0,))].mean(axis=1)
    return alteration - np.quantile(alteration, 0.9)


def _first_points(
    scaled: np.ndarray, evidence: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """With no labels yet the boundary is a guess, so cover both sides of it as well as its edge."""
    order = np.argsort(-evidence, kind="stable")
    guess = int(np.clip((evidence >= 0).sum(), len(order) // 20, len(order) // 3))
    strata = np.split(order, [guess // 2, 3 * guess // 2])
    quotas = np.diff(np.linspace(0, count, 4).round().astype(int))
    picked = []
    for stratum, quota in zip(strata, quotas, strict=True):
        stratum = rng.permutation(stratum)[: 5 * _SHORTLIST * quota]
        picked.append(stratum[_varied(scaled[stratum], quota, rng)])
    spare = np.setdiff1d(order, np.concatenate(picked), assume_unique=True)  # for a tiny image
    return np.concatenate([*picked, spare])[:count]


def _varied(rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """The row nearest each centre of k-means: each is typical of many, and unlike the others."""
    from scipy.spatial.distance import cdist  # deferred, or the labelling page would start later
    from sklearn.cluster import KMeans

    if count >= len(rows):
        return np.arange(len(rows))
    rows = rows[: 20_000_000 // count]  # bounds the table of distances
    centres = KMeans(count, n_init=1, max_iter=_ROUNDS, random_state=rng.integers(2**31)).fit(rows)
    picked: list[int] = []
    for distances in cdist(centres.cluster_centers_, rows):
        distances[picked] = np.inf
        picked.append(int(distances.argmin()))
    return np.array(picked)


def _candidates(
    pair: Pair, rule: Model | None, features: FeatureStack, labelled: Callable | None, seed: int
) -> tuple[np.ndarray, ...]:
    """The places, features and evidence of a random draw of valid pixels that have no label."""
    area = pair.studied.snap(features.alignment)
    cells = evenly(list(area.tiles(*[_CELL + -_CELL % features.alignment] * 2)), _MOST_CELLS)
    share = CANDIDATES / sum(cell.shape[0] * cell.shape[1] for cell in cells)

    def search(cell: Window) -> tuple[np.ndarray, ...]:
        dates = pair.read(cell.grow(features.halo))
        wanted = ~np.isnan(trim(dates[0][0], features.halo))
        if labelled:
            inside = cell.clip(pair.grid.window)
            wanted[inside.within(cell)] &= ~labelled(inside)
        [(ys, xs)] = draw_pixels([wanted], round(share * wanted.sum()), [seed, *cell])
        table = pick(features, *dates, ys, xs)
        ys, xs, table = (part[~np.isnan(table[:, 0])] for part in (ys, xs, table))
        places = np.column_stack([ys, xs]) + cell[:2]
        if rule is None:
            evidence = np.zeros(len(table))
        elif hasattr(rule, "decide"):
            evidence = rule.decide(table.T, places=places)
        else:
            evidence = rule.evidence(*pair.read(cell.grow(rule.halo)))[ys, xs]
        return places, table, evidence

    return tuple(map(np.concatenate, zip(*walk(search, cells, "Searching"), strict=True)))
