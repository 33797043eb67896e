"""The part of a decision that holds near the labels, on ground that is like them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from changekit.change.training_set import TrainingSet
from changekit.imagery.pair import Pair
from changekit.imagery.sampling import evenly
from changekit.kernels import RBF, Kernel
from changekit.kernels.algebra import Product
from changekit.kernels.samples import Euclidean
from changekit.support.grid import Window
from changekit.svm.machine import Machine
from changekit.svm.scaling import Scaling
from changekit.svm.solver import Problem, solve

#: A group's weight in the likeness of two pixels, by its columns.
Likeness = dict[tuple[int, ...], float]

#: The reach of the term of place, in spacings of the labels.
_REACH = 0.5
#: Labels that are few or bunched are taken to be spread over at least a square of this side.
_LEAST_SIDE = 300
#: Past this many reaches a label weighs under 1 in 500, and is passed over.
_REACHES = 2.5
#: The bounds of the term of place are in steps of one over this.
_STEPS = 256
_MARKS = 8
_SCENE_STEP = 3


@dataclass(frozen=True, eq=False)
class Ground:
    """Enough of the pair that was labelled to know it again."""

    transform: tuple[float, ...]
    #: For a few labelled pixels: the row, the column, and the first band of each date.
    marks: np.ndarray

    def __post_init__(self) -> None:
        if len(self.transform) != 6 or self.marks.shape[1:] != (4,):
            raise ValueError("the ground needs a transform and marks")

    @classmethod
    def of(cls, pair: Pair, places: np.ndarray) -> "Ground":
        marks = [(*place, *_first_bands(pair, *place)) for place in evenly(places.tolist(), _MARKS)]
        return cls(tuple(pair.grid.transform[:6]), np.array(marks))

    def corner_of(self, pair: Pair) -> tuple[int, int] | None:
        """Where the pair's grid begins on the labelled one, if it shows the very same images."""
        own = np.reshape([*self.transform, 0, 0, 1], (3, 3))
        relative = np.linalg.solve(own, np.array(pair.grid.transform[:9]).reshape(3, 3))
        left, top = relative[:2, 2].round().astype(int).tolist()
        if not np.allclose(relative[:2], [[1, 0, left], [0, 1, top]], atol=1e-3, rtol=0):
            return None
        found = [_first_bands(pair, row - top, col - left) for row, col in self.marks[:, :2]]
        seen = ~np.isnan(found).any(axis=1)
        if not (seen.any() and np.allclose(np.array(found)[seen], self.marks[seen, 2:], 1e-3)):
            return None
        down, across = pair.area.window[:2] if pair.area else (0, 0)
        return top + down, left + across


def _first_bands(pair: Pair, row: float, column: float) -> list[float]:
    pixel = Window(0, 0, 1, 1).shift(int(row), int(column))
    return [float(date[0, 0, 0]) for date in pair.read(pixel)]


@dataclass(frozen=True, eq=False)
class Corrections:
    """An SVM on the scaled features and two more columns: the pixel's row and its column."""

    machine: Machine
    #: The reach of the term of place, in pixels.
    reach: float
    #: The term that has no place in it. With none, a pixel need look only at the labels round it.
    anywhere: Kernel | None = None
    ground: Ground | None = None
    #: Where the grid that is being mapped begins on the labelled one.
    corner: tuple[int, int] = field(default=(0, 0), metadata={"stored": False})

    def __post_init__(self) -> None:
        if not (self.machine.class_count == 2 and 1 <= self.reach < math.inf):
            raise ValueError("corrections need two classes and a reach")

    @classmethod
    def fit(
        cls,
        labelled: TrainingSet,
        scaling: Scaling,
        decide: Callable[[np.ndarray], np.ndarray],
        likeness: Likeness,
        trust: float,
    ) -> "Corrections | None":
        """Mend what ``decide``, a function of (column, pixel), gets wrong at the labels.

        Labels that are not trusted to teach the whole map also hold, more faintly, on ground
        anywhere that is very like them.
        """
        rows, decisions = scaling(labelled.features), decide(labelled.features.T)
        width, reach = rows.shape[1], _REACH * spacing(labelled)

        def alike(gamma: float) -> Kernel:
            return Product.of(*(RBF(gamma * w / len(own)).on(own) for own, w in likeness.items()))

        near = alike(1.1) * RBF(reach**-2).on((width, width + 1))
        anywhere = 0.3 * (1 - trust) * alike(5.0) if trust < 1 else None
        kernel = near + anywhere if anywhere else near

        parts = _parts_of_patches(labelled, decisions)
        table = np.column_stack([rows, labelled.places, labelled.classes > 0, decisions])
        means = np.array([np.bincount(parts, column) for column in table.T]) / np.bincount(parts)
        vectors, classes, offsets = means[:-2].T, means[-2].round().astype(int), means[-1]
        # A sliver of a click counts for less than a whole one.
        sizes = np.bincount(parts, labelled.weights)
        shares = np.bincount(parts, labelled.weights / labelled.patch_sizes)
        slacks = 0.07 * (1 + 6 * trust) / np.maximum(shares, np.minimum(sizes / 9, 1))
        gram = kernel(vectors)
        if trust < 1 and labelled.scene:
            # A label that would overturn much of the map is only just obeyed.
            features, places = (part[::_SCENE_STEP] for part in labelled.scene)
            marked, scene = decide(features.T) >= 0, np.column_stack([scaling(features), places])
            swayed = (kernel(vectors, scene) > 0.45 * gram[0, 0]) & (marked != classes[:, None])
            sway = swayed.mean(axis=1) / max(marked.mean(), 0.06)
            own = kernel(table[:, :-2], vectors)[np.arange(len(parts)), parts] / gram[0, 0]
            most = gram[0, 0] * _most_slack(own, parts, offsets * (1 - 2 * classes))
            slacks = np.maximum(slacks, (1 - trust) * np.minimum(2 * sway, most))
        solution = solve(Problem(gram, classes, 0.5 / slacks, True, offsets))
        if not len(solution.support):
            return None
        machine = Machine(kernel, vectors[solution.support], solution.coefficients, np.zeros(1))
        return cls(machine, reach, anywhere)

    def elsewhere(self) -> "Corrections | None":
        """What is left without the term of place."""
        if self.anywhere is None:
            return None
        return replace(self, machine=replace(self.machine, kernel=self.anywhere), ground=None)

    @property
    def work(self) -> int:
        """About how many vectors a pixel has to look at."""
        count = len(self.machine.vectors)
        return count if self.anywhere else min(count, 20)

    def summary(self) -> dict[str, object]:
        machine = self.machine
        return {"reach": self.reach, "vectors": len(machine.vectors), "kernel": str(machine.kernel)}

    def decide(self, rows: np.ndarray, places: np.ndarray) -> np.ndarray:
        """What to add to the decisions at these scaled ``rows`` and (row, column) ``places``."""
        columns, places = rows.T, (places + self.corner).T
        if self.anywhere is not None:
            return _decide(self.machine, columns, places)
        added = np.zeros(len(rows))
        if not len(rows) or not len(
            self._reaching(places.min(axis=1), places.max(axis=1), self._cell)
        ):
            return added
        cells = places // self._cell
        keys = cells[0] * 2**32 + cells[1]
        order = np.argsort(keys, kind="stable")
        for own in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
            if machine := self._of_cell(*cells[:, own[0]].tolist()):
                added[own] = _decide(machine, columns.take(own, axis=1), places[:, own])
        return added

    def bounds(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray | None:
        """The most that the term of place can add, and take off, as (2, row, column).

        That is what it does to ground just like each label. None if no label reaches these pixels.
        """
        if self.machine.kernel is self.anywhere:
            return None
        places, coefficients = self.machine.vectors[:, -2:], self.machine.coefficients[0]
        axes = rows + self.corner[0], columns + self.corner[1]
        first, last = ([axis[end] for axis in axes] for end in (0, -1))
        gaps = np.abs(places - np.clip(places, first, last))
        near = np.flatnonzero(np.exp(-((gaps.max(axis=1) / self.reach) ** 2)) > 0.4 / _STEPS)
        if not len(near):
            return None
        down, across = (
            np.exp(-(((axis - places[near, at, None]) / self.reach) ** 2))
            for at, axis in enumerate(axes)
        )
        # Rounded, the sums are exact in any order, and far labels add nothing in any block.
        down, across = (np.round(factor * _STEPS) / _STEPS for factor in (down, across))
        sizes = np.maximum(np.outer([1, -1], coefficients[near]), 0)
        down = np.ceil(sizes[:, None] * down.T * _STEPS) / _STEPS
        return down.astype(np.float32) @ across.astype(np.float32)

    @cached_property
    def _cell(self) -> int:
        """Cells are fixed to the labelled grid, so that no result depends on the blocks."""
        return max(math.ceil(4 * self.reach), 128)

    @cached_property
    def _machines(self) -> dict[tuple[int, int], Machine | None]:
        return {}

    def _of_cell(self, down: int, across: int) -> Machine | None:
        """The machine with only those vectors that reach this cell."""
        if (down, across) not in self._machines:
            whole, first = self.machine, np.array([down, across]) * self._cell
            near = self._reaching(first, first + self._cell)
            own = {"vectors": whole.vectors[near], "coefficients": whole.coefficients[:, near]}
            self._machines[down, across] = replace(whole, **own) if len(near) else None
        return self._machines[down, across]

    def _reaching(self, first: np.ndarray, last: np.ndarray, margin: int = 0) -> np.ndarray:
        """The vectors that reach the box between these corners, once it has grown by a margin."""
        places = self.machine.vectors[:, -2:]
        gaps = places - np.clip(places, first - margin, last + margin)
        return np.flatnonzero(np.hypot(*gaps.T) < _REACHES * self.reach)


def _decide(machine: Machine, columns: np.ndarray, places: np.ndarray) -> np.ndarray:
    table = np.concatenate([columns, places], dtype=np.float32)
    # A correction is only added to a decision, and is next to zero at most pixels.
    if machine.compiled:
        return machine.compiled(table, signs=False)[0]
    return machine.decide(table.T)[0]


def spacing(labelled: TrainingSet) -> float:
    """The usual distance between labels, in pixels, whatever the size of the scene."""
    centres = labelled.centres
    least = max(_LEAST_SIDE / math.sqrt(len(centres)), 4.0)
    if len(centres) == 1:
        return least
    # Among points spread at random, the k-th nearest is about √k / 2 spacings away.
    k = min(2, len(centres) - 1)
    nearest = np.partition(Euclidean().pairwise(centres), k, axis=1)[:, k]
    return max(2 * float(np.median(nearest)) / math.sqrt(k), least)


def _most_slack(likeness: np.ndarray, parts: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """The slack at which a vector still turns its own pixels, whose ``likeness`` to it is given.

    Alone, it moves the decision at itself by (1 + error) / (1 + slack).
    """
    least = np.ones(len(errors))
    np.minimum.at(least, parts, likeness)
    errors = np.maximum(errors, 0)
    return np.clip(least * (1 + errors) / (errors + 0.05) - 1, 0.2, 0.6)


def _parts_of_patches(labelled: TrainingSet, decisions: np.ndarray) -> np.ndarray:
    """Number the pixels that can share one vector: close in one patch, and decided alike."""
    corners = np.full((labelled.patches.max() + 1, 2), np.iinfo(int).max)
    np.minimum.at(corners, labelled.patches, labelled.places)
    sides = np.maximum(np.sqrt(labelled.patch_sizes) / 5, 4)
    cells = (labelled.places - corners[labelled.patches]) // sides[:, None]
    keys = np.column_stack([labelled.patches, cells, decisions >= 0])
    return np.unique(keys, axis=0, return_inverse=True)[1].ravel()
