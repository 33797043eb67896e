"""k-nearest-neighbour classification on the Earth Mover's Distance."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from changekit.errors import InputError, require_choice
from changekit.kernels.samples import Samples
from changekit.scenes.description import Packed

#: A neighbour's vote, from its distance as a multiple of h, the mean distance in training.
VOTES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "majority": np.ones_like,
    "inverse": lambda distances: 1 / np.maximum(distances, 1e-12),
    # Counted from the nearest, which changes no winner and cannot underflow.
    "shepard": lambda distances: np.exp(distances[:, :1] - distances),
}
_DISTANCES_AT_ONCE = 2**22


def check_voting(count: int, vote: str) -> None:
    if not (isinstance(count, Integral) and count >= 1):
        raise InputError("scenes-at-least", "neighbours", least=1, found=count)
    require_choice("vote", vote, VOTES)


@dataclass(frozen=True, eq=False)
class Neighbours:
    """The training rows. Several signatures count alike: the distance is the mean of EMD/h."""

    signatures: tuple[Packed, ...]
    scales: tuple[float, ...]
    vectors: np.ndarray
    classes: np.ndarray
    count: int
    vote: str

    def __post_init__(self) -> None:
        check_voting(self.count, self.vote)
        if not (
            0 < len(self.signatures) == len(self.scales)
            and all(scale > 0 for scale in self.scales)
            and self.vectors.ndim == 2
            and self.classes.shape == self.vectors.shape[:1]
            and self.classes.dtype.kind == "i"
            and self.classes.min() >= 0
        ):
            raise ValueError("the neighbours and their classes do not fit together")

    @property
    def class_count(self) -> int:
        return int(self.classes.max()) + 1

    def predict(self, rows: Samples) -> np.ndarray:
        """The class with most votes. A tie goes to the class of the nearer neighbour."""
        known, step = rows.find(self.vectors), _DISTANCES_AT_ONCE // len(self.vectors) + 1
        batches = np.split(np.arange(len(rows)), range(step, len(rows), step))
        return np.concatenate([self._poll(rows.take(batch), known) for batch in batches])

    def _poll(self, rows: Samples, known: Samples) -> np.ndarray:
        terms = zip(self.signatures, self.scales, strict=True)
        distances = np.mean([_distances(part, rows, known) / h for part, h in terms], axis=0)
        nearest = np.argsort(distances, axis=1, kind="stable")[:, : self.count]
        votes = VOTES[self.vote](np.take_along_axis(distances, nearest, axis=1))
        voters, each = self.classes[nearest], np.arange(len(rows))
        totals = np.zeros((len(rows), self.class_count))
        np.add.at(totals, (each[:, None], voters), votes)
        return voters[each, np.take_along_axis(totals, voters, axis=1).argmax(axis=1)]

    def __str__(self) -> str:
        return f"{self.count} nearest neighbours, {self.vote} vote"


def mean_distances(samples: Samples, parts: Sequence[Packed]) -> tuple[float, ...]:
    """Each signature's h."""
    pairs = len(samples) * (len(samples) - 1)
    return tuple(float(_distances(part, samples, samples).sum()) / pairs or 1.0 for part in parts)


def _distances(signature: Packed, x: Samples, y: Samples) -> np.ndarray:
    return x.on(signature.columns).distances(signature.distance, y.on(signature.columns))
