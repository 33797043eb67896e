"""The block job: a model applied to dated images, one block and its halo at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from changekit.engine import chunks
from changekit.engine.cache import Walk, uncached
from changekit.engine.chunks import TILE, Chunks, Layout
from changekit.engine.graph import stream_windows
from changekit.engine.margins import Margins
from changekit.imagery.area import Area
from changekit.imagery.image import Image, map_windows
from changekit.support.grid import Grid, Window

if TYPE_CHECKING:
    import dask.array as da

#: Sees a part of the map while its dates are in hand. It gets the part, its layers, the dates as
#: they were read, and the row and column in those of the part's corner.
Glance = Callable[[Window, np.ndarray, list[np.ndarray], tuple[int, int]], Any]

#: A view, such as a widened mask, may read about so much more than it is asked for.
_VIEW_MARGIN = 16


class BlockModel(ABC):
    """What makes named layers of a block. It reaches each worker of a cluster once."""

    @property
    @abstractmethod
    def layers(self) -> Sequence[str]:
        """The name of each layer."""

    @property
    @abstractmethod
    def halo(self) -> int:
        """The margin, in pixels, that a block needs on each side."""

    @property
    def alignment(self) -> int:
        """Blocks begin at, and measure, multiples of this on the scene's grid."""
        return 1

    @property
    def dtype(self) -> type:
        return np.float32

    @property
    def nodata(self) -> float | Sequence[float]:
        """What the layers, or each of them, hold outside an area of interest."""
        return np.nan

    @property
    def pixel_bytes(self) -> int | None:
        """The memory that a pixel takes, if that is not just all its dates and layers."""
        return None

    @abstractmethod
    def map_block(self, dates: Iterator[np.ndarray], window: Window) -> np.ndarray:
        """The (layer, y, x) of a window of the map, from each date's (band, y, x) with the halo.

        A date is read when it is asked for. Round an area of interest, the window may reach past
        any edge of the map.
        """


@dataclass(frozen=True, eq=False)
class BlockJob:
    """A model's layers for a whole scene, or for an area of it, not yet computed."""

    model: BlockModel
    #: On the scene's grid, so that the halo of an area's edge is like any other.
    images: Sequence[Image]
    area: Area | None = None
    chunk_size: int | None = None

    @property
    def grid(self) -> Grid:
        return self.area.grid if self.area else self.images[0].grid

    @property
    def windows(self) -> list[Window]:
        """Those that `stream` visits. Each is whole tiles of an output."""
        return self._staggered or list(chunks.windows_of(chunks.whole_tiles(self._chunks)).values())

    def to_dask(self) -> "da.Array":
        task, count = self._task, len(self.model.layers)
        return map_windows(
            task, self.images, self._chunks, self.model.dtype, layers=count, needs=task.needs
        )

    def stream(
        self,
        reduce: Callable[..., Any],
        consume: Callable[[Window, Any], None],
        title: str,
        glance: Glance | None = None,
    ) -> None:
        """Reduce each window's layers on a worker, and consume the results here, one at a time.

        ``reduce`` also gets what ``glance`` made of each part that it was shown, if any.
        """
        if self._is_lazy:
            return stream_windows(reduce, self.windows, consume, title, arrays=[self.to_dask()])
        job = partial(_reduced, reduce, glance, self._task, self.images)
        reads = {window: self._task.needs(window).grow(_VIEW_MARGIN) for window in self.windows}
        walk = Walk({token for image in self.images for token in _tokens(image)}, reads)

        def release_and_consume(window: Window, result: Any) -> None:
            walk.finish(window)
            consume(window, result)

        stream_windows(job, list(reads), release_and_consume, title)

    @property
    def _is_lazy(self) -> bool:
        return any(image.lazy is not None for image in self.images)

    @property
    def _is_cached(self) -> bool:
        """No decoded cell would outlast the reading of many dates."""
        return len(self.images) <= 2

    @property
    def _layouts(self) -> list[Layout]:
        return [_layout(image) for image in self.images if image.files and image.lazy is None]

    @property
    def _pixel_bytes(self) -> int:
        inputs = np.float32().itemsize * sum(image.count for image in self.images)
        if self.model.pixel_bytes is None:
            return inputs + len(self.model.layers) * np.dtype(self.model.dtype).itemsize
        # Dask hands a task all its dates at once, in pieces that it must put together.
        return self.model.pixel_bytes + (3 * inputs if self._is_lazy else 0)

    @cached_property
    def _users_chunks(self) -> Chunks | None:
        """Those of a pair's dask array, if they are of a workable size."""
        if self.area or self.chunk_size or self.model.alignment > TILE or not self._is_cached:
            return None
        for array in (image.lazy for image in self.images if image.lazy is not None):
            block = array.chunksize[1:]
            if min(block) >= TILE and chunks.fits(block, self.model.halo, self._pixel_bytes):
                return array.chunks[1:]
        return None

    @cached_property
    def _block(self) -> tuple[int, int]:
        """The most that the model is given at once."""
        if self._users_chunks:
            return max(self._users_chunks[0]), max(self._users_chunks[1])
        if self.model.alignment > TILE:  # smaller blocks would each compute a whole tile
            return self.model.alignment, self.model.alignment
        shape, halo = self.grid.shape, self.model.halo
        height, width = chunks.best_block(
            shape, self._pixel_bytes, halo, self._layouts, cached=self._is_cached
        )
        return min(height, self.chunk_size or height), min(width, self.chunk_size or width)

    @cached_property
    def _chunks(self) -> Chunks:
        if self.chunk_size is not None:
            return chunks.square_chunks(self.grid.shape, self.chunk_size)
        blocks = self._users_chunks or chunks.regular_chunks(self._block, self.grid.shape)
        return blocks if self._is_lazy else chunks.whole_tiles(blocks)

    @cached_property
    def _staggered(self) -> list[Window] | None:
        is_set = self._is_lazy or self.chunk_size or self.model.alignment > TILE
        if is_set or not (self._is_cached and self.model.halo):
            return None
        top = self.area.window.top if self.area else 0
        return chunks.staggered_windows(chunks.whole_tiles(self._chunks), top, self._layouts)

    @cached_property
    def _task(self) -> "_Task":
        block, halo, margins = self._block, self.model.halo, None
        if self._staggered and block[0] == TILE and block[1] % (4 * TILE) == 0:
            block = 2 * TILE, block[1] // 2  # as high as those windows, which has less halo
        if not self._is_cached and chunks.margins_pay(block, self.grid.shape, halo, self._layouts):
            margins = Margins(block, halo)
        return _Task(self.model, block, self.area, self._is_cached, margins)


@dataclass(frozen=True, eq=False)
class _Task:
    """Computes a window of the map. It holds no image, as one may be a dask array."""

    model: BlockModel
    block: tuple[int, int]
    area: Area | None
    cached: bool
    margins: Margins | None

    def needs(self, window: Window) -> Window:
        return self._in_scene(window).snap(self.model.alignment).grow(self.model.halo)

    def __call__(self, window: Window, *images: Image, glance: Glance | None = None) -> np.ndarray:
        model = self.model
        layers: np.ndarray = np.empty((len(model.layers), *window.shape), model.dtype)
        for part in window.tiles(*self.block):
            out, place = layers[:, *part.within(window)], self._in_scene(part)
            inside = self.area.region.burn(place) if self.area else np.True_
            if inside.any():
                aligned = place.snap(model.alignment)
                on_map = aligned.shift(part.top - place.top, part.left - place.left)
                with nullcontext() if self.cached else uncached():
                    dates = list(self._dates(aligned, images)) if glance else []
                    found = model.map_block(iter(dates or self._dates(aligned, images)), on_map)
                out[...] = found[:, *place.within(aligned)]
            if not inside.all():
                out[:, ~inside] = np.reshape(model.nodata, (-1, 1))
            if glance and inside.any():
                read = aligned.grow(model.halo)
                glance(part, out, dates, (place.top - read.top, place.left - read.left))
        return layers

    def _in_scene(self, window: Window) -> Window:
        return self.area.in_scene(window) if self.area else window

    def _dates(self, window: Window, images: Sequence[Image]) -> Iterator[np.ndarray]:
        for date, image in enumerate(images):
            if self.margins:
                yield self.margins.read(date, image, window)
            else:
                yield image.read(window.grow(self.model.halo))


def _reduced(
    reduce: Callable, glance: Glance | None, task: _Task, images: Sequence[Image], window: Window
) -> Any:
    seen: list[Any] = []
    layers = task(window, *images, glance=glance and (lambda *part: seen.append(glance(*part))))
    return reduce(window, layers, *seen)


def _tokens(image: Image) -> Iterator[str | None]:
    """Of the image and those of its sources whose cells lie on its grid."""
    yield image.token
    for source in getattr(image, "sources", ()):
        if source.grid == image.grid:
            yield from _tokens(source)


def is_as_stored(image: Image) -> bool:
    """Whether its layout tells of all the cells that reading it puts in the cache."""
    sources = getattr(image, "sources", ())
    alike = all(_layout(one) == _layout(image) and is_as_stored(one) for one in sources)
    return alike and len(image.files) == 1 and not (image.masked or image.extra_cells)


def _layout(image: Image) -> Layout:
    return Layout(image.block_shape, image.count * image.itemsize)
