"""Whatever tells change from no change is a feature group. The additive builder weighs them."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from typing import Any, NamedTuple, Protocol

import numpy as np

from changekit.errors import InputError
from changekit.features.columns import CELL, Columns
from changekit.features.filters import trim
from changekit.imagery.sampling import SceneSample
from changekit.support.grid import Window

#: Others' code may round differently wherever a block begins, so it gets tiles fixed to the grid.
FIXED_TILE = 128
#: By alignment, the shape of the tiles that keep features in cache. Those in cells take less room.
_CACHE_TILES = {1: (256, 512), CELL: (512, 512)}


class FeatureGroup(Protocol):
    """Columns of one nature, which share a kernel. Any class with these members will do.

    Three more are optional. Tiles begin at, and measure, multiples of ``alignment`` pixels.
    ``subgroups`` maps names to column numbers, to give each part its own kernel.
    ``for_scene(sample)`` returns the group as it should be for a pair that is about to be mapped.
    """

    @property
    def name(self) -> str:
        """The group's name in the kernel."""

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each column."""

    @property
    def halo(self) -> int:
        """The margin, in pixels, that a block needs on each side."""

    def fit(self, sample: SceneSample) -> "FeatureGroup":
        """The group fitted to a list of ``(before, after)`` tiles spread over the scene."""

    def __call__(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Turn float32 (band, y, x) blocks with their halo into (column, y, x) without it.

        The blocks are NaN at gaps and past the edge. A pixel with a NaN column is not mapped.
        """


class Unfitted(NamedTuple):
    """A group whose columns are not known until it has seen the scene."""

    fit: Callable[[SceneSample], Any]


@dataclass(frozen=True, eq=False)
class FeatureStack:
    """Fitted groups side by side. The first column is NaN wherever a pixel cannot be mapped.

    A member that is ``shift_invariant`` gives the same bits wherever an aligned block begins, and
    NaN just at gaps, so it needs neither fixed tiles nor checks. It may ``describe`` a block as
    `Columns`, which are quicker than an array.
    """

    members: tuple[Any, ...]

    def __post_init__(self) -> None:
        for member in self.members:
            if lacks := [n for n in ("name", "names", "halo", "__call__") if n not in dir(member)]:
                raise InputError("group-incomplete", type(member).__name__, lacks=lacks[0])
        if not self.members or len(self.subgroups) < sum(map(len, map(_parts, self.members))):
            raise InputError("group-names")

    @classmethod
    def fit(cls, groups: Iterable[FeatureGroup | Unfitted], sample: SceneSample) -> "FeatureStack":
        return cls(tuple(group.fit(sample) for group in groups))

    def for_scene(self, sample: SceneSample) -> "FeatureStack":
        adapted = (m.for_scene(sample) if hasattr(m, "for_scene") else m for m in self.members)
        return FeatureStack(tuple(adapted))

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(name for member in self.members for name in member.names)

    @cached_property
    def halo(self) -> int:
        return max(member.halo for member in self.members)

    @cached_property
    def alignment(self) -> int:
        """The side of a cell or of the fixed tiles. Blocks are made of whole ones."""
        step = math.lcm(*(getattr(member, "alignment", 1) for member in self.members))
        return step if all(map(_is_trusted, self.members)) else step * math.ceil(FIXED_TILE / step)

    @cached_property
    def subgroups(self) -> dict[str, tuple[int, ...]]:
        """The columns that share each kernel."""
        found, start = dict[str, tuple[int, ...]](), 0
        for member in self.members:
            found |= {name: tuple(start + c for c in own) for name, own in _parts(member).items()}
            start += len(member.names)
        return found

    def __call__(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        return self.describe(before, after)[..., :, :]

    def describe(self, before: np.ndarray, after: np.ndarray) -> Columns:
        return self._join([self._columns(m, before, after) for m in self.members], before)

    def pieces(
        self, before: np.ndarray, after: np.ndarray
    ) -> Iterator[tuple[tuple[slice, slice], Columns]]:
        """The columns of a tile of any size in small pieces that hold data, each with its place.

        A group with large tiles may return an object that has ``shape`` and can be sliced.
        """
        wholes = [None if _is_trusted(m) else self._columns(m, before, after) for m in self.members]
        for place, *dates in tiles_of(before, after, self.halo):
            stacks = [
                self._columns(member, *dates) if whole is None else whole[:, *place]
                for member, whole in zip(self.members, wholes, strict=True)
            ]
            yield place, self._join(stacks, dates[0])

    def _join(self, stacks: list[Any], before: np.ndarray) -> Columns:
        unchecked = [at for at, member in enumerate(self.members) if not _is_trusted(member)]
        for at in unchecked:
            stacks[at] = np.array(stacks[at], np.float32)
        joined = reduce(add, map(Columns.of, stacks))
        for at in unchecked:
            gaps = np.isnan(trim(before[0], self.halo)) | ~np.isfinite(stacks[at]).all(axis=0)
            np.copyto(joined.layer(0), np.nan, where=gaps)
        return joined

    def _columns(self, member: FeatureGroup, *dates: np.ndarray) -> Any:
        blocks = [trim(date, self.halo - member.halo) for date in dates]
        if _is_trusted(member):
            return getattr(member, "describe", member)(*blocks)
        stack = member(*(block.copy() for block in blocks))  # it may work in place
        if np.shape(stack) != (shape := (len(member.names), *trim(dates[0][0], self.halo).shape)):
            raise InputError("group-shape", member.name, found=np.shape(stack), expected=shape)
        return stack


def tiles_of(
    before: np.ndarray, after: np.ndarray, halo: int, alignment: int = 1
) -> Iterator[tuple[tuple[slice, slice], np.ndarray, np.ndarray]]:
    """Cut blocks that have a halo into tiles that have one and hold data, each with its place."""
    inside = Window(0, 0, before.shape[1] - 2 * halo, before.shape[2] - 2 * halo)
    for tile in inside.tiles(*_CACHE_TILES.get(alignment, (alignment, alignment))):
        rows, columns = tile.grow(halo).within(inside.grow(halo))
        own = before[0, *tile.within(inside.grow(halo))]
        if not (np.isnan(own[0, 0]) and np.isnan(own).all()):
            yield tile.within(inside), before[:, rows, columns], after[:, rows, columns]


def _is_trusted(group: FeatureGroup) -> bool:
    return getattr(group, "shift_invariant", False)


def _parts(group: FeatureGroup) -> dict[str, Iterable[int]]:
    return getattr(group, "subgroups", None) or {group.name: range(len(group.names))}
