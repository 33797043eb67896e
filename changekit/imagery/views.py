"""Views that join images as bands, tiles or passes, and that hide parts of them."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from changekit.engine.cache import Cache, cell_shape
from changekit.engine.spill import Spilled, room_for_cells
from changekit.imagery.image import Image, View
from changekit.support.grid import Window

_WIDEST = 2**14

#: The bytes of all the passes that are sorted at once. More would fall out of the CPU's cache.
BUDGET = 2**21
#: Up to this many passes, exchanging whole layers is quicker than sorting pixel by pixel.
_FEW = 12


class Mosaic(View):
    """Each pixel from the first source that has it in every band.

    The sources are on one grid, and have no data outside their ``footprints``.
    """

    def __init__(self, sources: Sequence[Image], footprints: Sequence[Window]) -> None:
        super().__init__(*sources)
        self.footprints = tuple(footprints)
        if self.block_shape[1] > _WIDEST:  # strips across a long row of tiles
            self.block_shape = 512, 512
        self.dates = tuple(sorted({day for source in sources for day in source.dates}))
        self.orbit = self.orbit if len({source.orbit for source in sources}) == 1 else None

    def _covering(self, window: Window) -> Iterator[tuple[Image, Window]]:
        for source, footprint in zip(self.sources, self.footprints, strict=True):
            if 0 not in (part := window.clip(footprint)).shape:
                yield source, part

    def _load(self, out: np.ndarray, window: Window) -> None:
        out[...] = np.nan
        empty = np.ones(window.shape, bool)
        for source, part in self._covering(window):
            where = part.within(window)
            if empty[where].any():
                values = source.read(part)
                taken = empty[where] & ~np.isnan(values).any(axis=0)
                np.copyto(out[:, *where], values, where=taken)
                empty[where] &= ~taken

    def _select(self, indices: list[int]) -> Image:
        chosen = type(self)([source.select(indices) for source in self.sources], self.footprints)
        chosen.name, chosen.bands = self.name, tuple(self.bands[index] for index in indices)
        return chosen


class Composite(Mosaic):
    """The median, in each band, of the sources that have the pixel.

    Many passes overflow the cache of decoded blocks, and would be decoded and fetched again for
    every read. So the median is taken once for each whole block, and kept.
    """

    def __init__(self, sources: Sequence[Image], footprints: Sequence[Window]) -> None:
        super().__init__(sources, footprints)
        self.block_shape = cell_shape(self.block_shape, self.grid.shape)
        # Of a dask array, a task has only the window that it asked for.
        is_lazy = any(source.lazy is not None for source in sources)
        self._cells = None if is_lazy else Cache(room_for_cells)

    def _load(self, out: np.ndarray, window: Window) -> None:
        if self._cells is None:
            out[...] = self._median(window)
            return
        height, width = self.block_shape
        (top, _, bottom, _), (_, left, _, right) = window.snap(height), window.snap(width)
        for cell in Window(top, left, bottom, right).clip(self.grid.window).tiles(height, width):
            part = cell.clip(window)
            rows, columns = part.within(cell)
            kept = self._cells.fetch(cell, partial(self._spilled, cell)).result()
            out[:, *part.within(window)] = kept.rows(rows)[..., columns]

    def _spilled(self, cell: Window) -> Spilled:
        return Spilled(self._median(cell))

    def _median(self, window: Window) -> np.ndarray:
        out = np.full((self.count, *window.shape), np.nan, np.float32)
        reads = (source.read(window) for source, _ in self._covering(window))
        passes = [Spilled(values) for values in reads if not np.isnan(values).all()]
        if passes:
            height = max(BUDGET // (len(passes) * out[:, 0].nbytes), 1)
            for strip in window.tiles(height, window.shape[1]):
                rows = strip.within(window)[0]
                out[:, rows] = median([values.rows(rows) for values in passes])
        return out


def median(layers: list[np.ndarray]) -> np.ndarray:
    """Like `np.nanmedian` along the list, which it reorders."""
    seen = sum((~np.isnan(layer)).astype(np.int16) for layer in layers)
    if len(layers) > _FEW:
        layers = list(np.moveaxis(np.sort(np.stack(layers, axis=-1)), -1, 0))
    else:
        # `fmin` passes over NaN and `maximum` keeps it, so the gaps sink to the end.
        for last in range(1, len(layers)):
            for at in range(last, 0, -1):
                low, high = layers[at - 1 : at + 1]
                layers[at - 1 : at + 1] = np.fmin(low, high), np.maximum(low, high)
    low, high = layers[0].copy(), layers[0].copy()
    for at in range(1, len(layers) // 2 + 1):
        np.copyto(low, layers[at], where=seen > 2 * at)
        np.copyto(high, layers[at], where=seen >= 2 * at)
    return low / 2 + high / 2


class Stack(View):
    """The bands of several images."""

    def __init__(self, *parts: Image) -> None:
        super().__init__(*parts)
        self.bands, self.class_names = tuple(band for part in parts for band in part.bands), None

    def _load(self, out: np.ndarray, window: Window) -> None:
        for part in self.sources:
            part.read_into(out[: part.count], window)
            out = out[part.count :]

    def _select(self, indices: list[int]) -> Image:
        places = [(part, index) for part in self.sources for index in range(part.count)]
        chosen = Stack(*(places[at][0].select([places[at][1]]) for at in indices))
        # Files whose bands were not chosen are still the user's inputs.
        chosen.name, chosen.files, chosen.block_shape = self.name, self.files, self.block_shape
        chosen.dates, chosen.orbit = self.dates, self.orbit
        return chosen


class Buffered(View):
    """A mask that also hides all within ``distance`` pixels of what it hides."""

    def __init__(self, source: Image, distance: float) -> None:
        super().__init__(source)
        self.distance = distance

    def needs(self, window: Window) -> Window:
        return window.grow(int(self.distance))

    def _load(self, out: np.ndarray, window: Window) -> None:
        near = self.sources[0].read(self.needs(window))[0] == 1
        if near.any() and not near.all():
            from scipy import ndimage

            near = ndimage.distance_transform_edt(~near) <= self.distance
        out[0] = near[window.within(self.needs(window))]


class Masked(View):
    """An image with NaN wherever a mask is 1. Outside a mask's extent nothing is hidden."""

    def __init__(self, source: Image, *masks: Image) -> None:
        super().__init__(source, *masks)
        self.itemsize, self.masked = source.itemsize, True

    def _load(self, out: np.ndarray, window: Window) -> None:
        self.sources[0].read_into(out, window)
        for mask in self.sources[1:]:
            np.copyto(out, np.nan, where=mask.read(window) == 1)

    def _select(self, indices: list[int]) -> Image:
        chosen = Masked(self.sources[0].select(indices), *self.sources[1:])
        chosen.name, chosen.dates, chosen.orbit = self.name, self.dates, self.orbit
        return chosen
