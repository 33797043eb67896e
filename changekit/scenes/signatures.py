"""From pixels to a signature, of a fixed length or of one chosen for the image."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.metrics import silhouette_score

from changekit.errors import InputError, require_choice
from changekit.scenes.emd import Signature
from changekit.scenes.kmeans import kmeans, nearest_centre

SHORTEST, LONGEST = 2, 20
_CLUSTERED_PIXELS = 1024
_SILHOUETTE_PIXELS = 256
_STABILITY_SPLITS = 4


def by_silhouette(points: np.ndarray, lengths: range, seed: int) -> int:
    """The length whose clusters have the highest mean Silhouette (Rousseeuw, 1987)."""
    judged = points[:_SILHOUETTE_PIXELS]
    distances = cdist(judged, judged)

    def silhouette(length: int) -> float:
        labels = kmeans(points, length, seed)[1][: len(judged)]
        defined = 1 < len(np.unique(labels)) < len(labels)
        return silhouette_score(distances, labels, metric="precomputed") if defined else -1.0

    return max(lengths, key=silhouette)


def by_stability(points: np.ndarray, lengths: range, seed: int) -> int:
    """The length on which two halves of the pixels agree best (Lange et al., 2004).

    One half is labelled by its own clusters and by those of the other half. Their disagreement is
    divided by that of random labels, which grows with the length.
    """

    def instability(length: int) -> float:
        random, found, chance = np.random.default_rng(seed), 0.0, 0.0
        for _ in range(_STABILITY_SPLITS):
            first, second = np.array_split(random.permutation(points), 2)
            carried = nearest_centre(second, kmeans(first, length, seed)[0])
            found += _disagreement(carried, kmeans(second, length, seed)[1], length)
            guesses = random.integers(length, size=(2, len(second)))
            chance += _disagreement(guesses[0], guesses[1], length)
        return found / chance if chance else np.inf

    return min(lengths, key=instability) if len(points) > 1 else lengths[0]


def at_random(points: np.ndarray, lengths: range, seed: int) -> int:
    """Any length. The pixels seed the draw, so an image gets the same one wherever it is listed."""
    return int(np.random.default_rng([seed, zlib.crc32(points.tobytes())]).choice(lengths))


LENGTH_RULES: dict[str, Callable[[np.ndarray, range, int], int]] = {
    "silhouette": by_silhouette,
    "stability": by_stability,
    "random": at_random,
}


@dataclass(frozen=True)
class Clustering:
    """Signatures of ``shortest`` to ``longest`` clusters, with the rule that chooses among them."""

    shortest: int
    longest: int
    rule: str
    seed: int

    def __post_init__(self) -> None:
        whole = isinstance(self.shortest, Integral) and isinstance(self.longest, Integral)
        if not (whole and SHORTEST <= self.shortest <= self.longest <= LONGEST):
            given = " to ".join(map(repr, dict.fromkeys((self.shortest, self.longest))))
            raise InputError("scenes-length", found=given, least=SHORTEST, most=LONGEST)
        require_choice("length rule", self.rule, LENGTH_RULES)
        if not (isinstance(self.seed, Integral) and self.seed >= 0):
            raise InputError("scenes-at-least", "seed", least=0, found=self.seed)

    def __call__(self, points: np.ndarray) -> Signature:
        """The signature of (pixel, dimension) values that come in random order."""
        points, length = points[:_CLUSTERED_PIXELS], self.shortest
        if self.longest > length:
            length = LENGTH_RULES[self.rule](points, range(length, self.longest + 1), self.seed)
        centres, labels = kmeans(points, length, self.seed)
        return Signature(centres, np.bincount(labels, minlength=len(centres)))

    def __str__(self) -> str:
        if self.shortest == self.longest:
            return str(self.longest)
        return f"{self.shortest} to {self.longest} ({self.rule})"


def _disagreement(first: np.ndarray, second: np.ndarray, length: int) -> float:
    """The share of labels that differ under the best matching of the clusters."""
    shared = np.bincount(first * length + second, minlength=length**2).reshape(length, length)
    return 1 - shared[linear_sum_assignment(shared, maximize=True)].sum() / len(first)
