"""The feature group of a pretrained network: its layers at each date, and their likeness."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from changekit.engine.cache import Cache
from changekit.engine.workers import walk
from changekit.features.filters import trim, with_halo
from changekit.features.groups import tiles_of
from changekit.features.pretrained.layers import Components
from changekit.features.pretrained.rendering import Rendering, without_gaps
from changekit.features.pretrained.weights import STEP, Weights, open_network
from changekit.imagery.sampling import SceneSample, evenly
from changekit.support.grid import Window

#: The side of a tile and its halo. A transformer's cost grows with the square of a tile's area.
_PYRAMID_TILES, _TRANSFORMER_TILES = (1024, 96), (256, 32)
_FIT_PIXELS, _FIT_TILES, _FIT_CELLS = 20_000, 32, 8_000
#: Enough for the tiles of 8,192² pixels, so that training and mapping share one forward pass.
_KEPT_BYTES = 144 * 2**20
#: The cells of the tiles seen last, by their content. A hit never changes a result.
_kept = Cache(lambda: _KEPT_BYTES)


@dataclass(frozen=True, eq=False)
class NetworkFeatures:
    """A network sees each date of a whole tile. The pixel's own bands restore the sharp edges."""

    weights: Weights
    renderings: tuple[Rendering, ...]
    layers: tuple[Components, ...]
    alignment: int
    halo: int

    name = "network"

    def __post_init__(self) -> None:
        if not (
            isinstance(self.weights, Weights)
            and [type(part) for part in self.renderings] == [Rendering] * 2
            and {type(part) for part in self.layers} == {Components}
            and self.alignment in range(STEP, 4097, STEP)
            and self.halo in range(0, 513, STEP)
        ):
            raise ValueError("the network, its layers and its tiles do not fit together")

    @classmethod
    def fit(cls, sample: SceneSample, backbone: str) -> "NetworkFeatures":
        """Fit each date's rendering and each layer's components. No labels are involved."""
        network = open_network(weights := Weights.find(backbone))
        renderings = tuple(map(Rendering.fit, sample.pixels(_FIT_PIXELS), sample.bands))
        side, halo = _TRANSFORMER_TILES if network.patch else _PYRAMID_TILES
        views = [
            _View.of(renderings, before, after)
            for tile in evenly(list(sample), _FIT_TILES)
            for _, before, after in tiles_of(*with_halo(tile, halo, side), halo, side)
        ]
        outputs = list(walk(lambda view: view.layers(network), views, "Running the network"))
        layers = []
        for at, stride in enumerate(network.strides):
            seen = zip(views, outputs, strict=True)
            cells = np.vstack([date[view.valid(stride)] for view, o in seen for date in o[at]])
            drawn = np.random.default_rng(sample.seed).permutation(len(cells))[:_FIT_CELLS]
            layers.append(Components.fit(cells[drawn], stride, network.centred * (stride - 1) / 2))
        group = cls(weights, renderings, tuple(layers), side, halo)
        for view, output in zip(views, outputs, strict=True):
            group._cells(view, output)
        return group

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(name for _, name in self._columns())

    @cached_property
    def subgroups(self) -> dict[str, tuple[int, ...]]:
        groups: dict[str, tuple[int, ...]] = {}
        for column, (group, _) in enumerate(self._columns()):
            groups[group] = (*groups.get(group, ()), column)
        return groups

    def for_scene(self, sample: SceneSample) -> "NetworkFeatures":
        """Nothing is refitted. Missing weights show here, before any map is begun."""
        open_network(self.weights)
        return self

    def summary(self) -> dict[str, Any]:
        return {"backbone": asdict(self.weights)}

    def __call__(self, before: np.ndarray, after: np.ndarray) -> "Columns":
        view = _View.of(self.renderings, before, after)
        dates = trim(before, self.halo), trim(after, self.halo)
        return Columns(self, dates, self._cells(view), view.box)

    def _columns(self) -> Iterator[tuple[str, str]]:
        """The subgroup and the name of each column."""
        for number, layer in enumerate(self.layers, 1):
            for date in "before", "after":
                for part in range(1, layer.count + 1):
                    yield f"layer{number}", f"layer{number}_{date}_{part}"
            yield "likeness", f"layer{number}_cosine"
        for date, rendering in zip(("before", "after"), self.renderings, strict=True):
            for band in range(1, rendering.broad_count + 1):
                yield "pixel", f"pixel_{date}_{band}"

    @cached_property
    def _identity(self) -> str:
        return _hash(*(a for layer in self.layers for a in (layer.axes, layer.centre)))

    def _cells(self, view: "_View", output: list[Any] | None = None) -> list[np.ndarray]:
        def compute() -> _Cells:
            layers = output or view.layers(open_network(self.weights))
            return _Cells(layer(*dates) for layer, dates in zip(self.layers, layers, strict=True))

        return _kept.fetch((self.weights, self._identity, _hash(*view.pictures)), compute).result()


class _View(NamedTuple):
    """What the network sees of a block: the part that holds data, in whole steps."""

    box: Window
    pictures: list[np.ndarray]

    @classmethod
    def of(cls, renderings: tuple[Rendering, ...], *dates: np.ndarray) -> "_View":
        valid = ~np.isnan(dates[0][0])
        rows, columns = (np.flatnonzero(valid.any(axis=axis)).tolist() or [0] for axis in (1, 0))
        box = Window(rows[0], columns[0], rows[-1] + 1, columns[-1] + 1).snap(STEP)
        inside = np.s_[:, box.top : box.bottom, box.left : box.right]
        return cls(box, [r.picture(d[inside]) for r, d in zip(renderings, dates, strict=True)])

    def valid(self, stride: int) -> np.ndarray:
        """The cells of a layer that hold any data."""
        gaps = np.isnan(self.pictures[0][0])
        return ~gaps.reshape(len(gaps) // stride, stride, -1, stride).all(axis=(1, 3))

    def layers(
        self, network: Callable[[np.ndarray], list[np.ndarray]]
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each layer's (y, x, channel) at both dates."""
        first, second = (network(without_gaps(picture)[None]) for picture in self.pictures)
        return [(before[0], after[0]) for before, after in zip(first, second, strict=True)]


@dataclass(frozen=True, eq=False)
class Columns:
    """A tile's (column, y, x), made when sliced: the whole would take hundreds of megabytes."""

    group: NetworkFeatures
    dates: tuple[np.ndarray, np.ndarray]
    cells: list[np.ndarray]
    box: Window  # where the cells lie in the block with its halo

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.group.names), *self.dates[0].shape[1:]

    def __getitem__(self, index: tuple[slice, slice, slice]) -> np.ndarray:
        _, height, width = self.shape
        rows, columns = range(height)[index[1]], range(width)[index[2]]
        down, across = self.group.halo - self.box.top, self.group.halo - self.box.left
        window = Window(
            rows.start + down, columns.start + across, rows.stop + down, columns.stop + across
        )
        stack, at = np.empty((self.shape[0], *window.shape), np.float32), 0
        for layer, cells in zip(self.group.layers, self.cells, strict=True):
            layer.enlarge(cells, window, stack[at : (at := at + len(cells))])
        for rendering, date in zip(self.group.renderings, self.dates, strict=True):
            bands = rendering.broad_bands(date[:, *index[1:]])
            stack[at : (at := at + len(bands))] = bands
        return stack[index[0]]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:, :, :], dtype)


class _Cells(list[np.ndarray]):
    """The (column, y, x) of each layer for one tile."""

    @property
    def nbytes(self) -> int:
        return sum(layer.nbytes for layer in self)


def _hash(*arrays: np.ndarray) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(str(array.shape).encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
