"""Layers of a scene of any size, in cells of any power of two pixels, each computed once."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from changekit.engine.cache import Cache
from changekit.features.filters import trim
from changekit.features.groups import tiles_of
from changekit.imagery.pair import Pair
from changekit.reports.sketch import cell_means
from changekit.support.grid import Window

#: Float32 (layer, y, x) for a window in cells of so many pixels. The window begins on a cell.
Compute = Callable[[Window, int], np.ndarray]
#: From two blocks with their halo: parts of their inside, as (layer, y, x), each with its place.
#: Gives (layer, y, x) in parts, each an array or something that can be sliced like one.
Pieces = Callable[[np.ndarray, np.ndarray], Iterable[tuple[tuple[slice, slice], Any]]]

#: The side of the blocks that are read at once.
BLOCK = 512
#: The side of the part of each cell that a sketch looks at.
SKETCH = 8
_PATIENCE = 0.5  # seconds that a request waits, holding one of the browser's few connections


class NotReadyError(Exception):
    """Ask again soon."""


class Pyramid:
    """Holds the whole scene in ``values``, in cells of ``step``. Finer cells are made on demand.

    The survey fills it row by row. Of the finer ones, the latest ``kept_bytes`` stay in memory.
    """

    def __init__(
        self, compute: Compute, scene: Window, layers: int, step: int, kept_bytes: int
    ) -> None:
        self.scene, self.step = scene, step
        self.values = np.empty((layers, *in_cells(scene, step).shape), np.float32)
        self._compute, self._kept_bytes = compute, kept_bytes
        self.forget()
        self._filled_rows, self._changed = 0, threading.Condition()
        self._at_work = threading.BoundedSemaphore(2)

    @property
    def complete(self) -> bool:
        return self._filled_rows >= self.scene.bottom

    def fill(self, block: Window) -> None:
        cells = in_cells(block, self.step)
        self.values[:, cells.top : cells.bottom, cells.left : cells.right] = self._compute(
            block, self.step
        )

    def filled(self, rows: int) -> None:
        """Say that all above this row is there."""
        with self._changed:
            self._filled_rows = rows
            self._changed.notify_all()

    def read(self, window: Window, step: int) -> np.ndarray:
        """Do not write to the result. A cell coarser than ``self.step`` is one of those in it."""
        if step < self.step:
            return self._kept.fetch((window, step), lambda: self._on_demand(window, step)).result()
        with self._changed:
            if not self._changed.wait_for(lambda: self._filled_rows >= window.bottom, _PATIENCE):
                raise NotReadyError
        return thinned(self.values, self.step, window, step)

    def forget(self) -> None:
        self._kept = Cache(lambda: self._kept_bytes)

    def _on_demand(self, window: Window, step: int) -> np.ndarray:
        if not self._at_work.acquire(timeout=_PATIENCE):
            raise NotReadyError
        try:
            return self._compute(window, step)
        finally:
            self._at_work.release()


def step_for(scene: Window, cells: float) -> int:
    """The least power of two at which a scene has at most so many cells."""
    return 2 ** max(math.ceil(math.log2(math.prod(scene.shape) / cells) / 2), 0)


def in_cells(window: Window, step: int) -> Window:
    return Window(*(edge // step for edge in window.snap(step)))


def thinned(values: np.ndarray, own_step: int, window: Window, step: int) -> np.ndarray:
    """A window of a whole scene's cells, of which only so many are kept as ``step`` asks for."""
    (top, left, bottom, right), every = in_cells(window, own_step), step // own_step
    return values[..., top:bottom:every, left:right:every]


def means(pair: Pair) -> Compute:
    """The mean of each cell, in every band of one date and then of the other."""

    def compute(window: Window, step: int) -> np.ndarray:
        cells = in_cells(window, step)
        out = np.empty((pair.before.count + pair.after.count, *cells.shape), np.float32)
        for block in window.tiles(*[max(BLOCK, step)] * 2):
            # Each date keeps its own gaps, so that a cloud shows at the date that it hid.
            all_seen = np.zeros(block.shape, np.uint8)
            dates = [
                cell_means(one.read(block), range(one.count), step, all_seen) for one in pair.images
            ]
            out[:, *in_cells(block, step).within(cells)] = np.concatenate(dates)
        return out

    return compute


def centres(pair: Pair, pieces: Pieces, layers: int, halo: int, alignment: int) -> Compute:
    """The values at the middle pixel of each cell, just as a map computes them."""
    # Round an area of interest, the halo and the alignment are those of its scene.
    down, across = pair.area.window[:2] if pair.area else (0, 0)
    side = max(BLOCK // alignment, 1) * alignment

    def placed(window: Window) -> Iterator[tuple[Window, np.ndarray]]:
        for block in window.shift(down, across).snap(alignment).tiles(side, side):
            for tile, *dates in tiles_of(*pair.read(block.grow(halo)), halo, alignment):
                for piece, values in pieces(*dates):
                    top = block.top + tile[0].start + piece[0].start - down
                    left = block.left + tile[1].start + piece[1].start - across
                    height, width = values.shape[-2:]
                    yield Window(top, left, top + height, left + width), values

    def compute(window: Window, step: int) -> np.ndarray:
        cells, middle = in_cells(window, step), step // 2
        out = np.full((layers, *cells.shape), np.nan, np.float32)
        for place, values in placed(window):
            own = Window(*(-((middle - edge) // step) for edge in place.clip(window)))
            top, left = np.multiply(own[:2], step) + middle - place[:2]
            if 0 not in own.shape:
                values = values[..., top::step, left::step]
                out[:, *own.within(cells)] = values[..., : own.shape[0], : own.shape[1]]
        if pair.area:
            inside = pair.area.region.burn(pair.area.in_scene(window.snap(step)))
            out[:, ~inside[middle::step, middle::step]] = np.nan
        return out

    return compute


def sketched(pair: Pair, function: Callable[..., np.ndarray], halo: int) -> Compute:
    """Like `centres` but quicker, as only the middles of the cells are laid side by side.

    Each value has its true neighbours close by, and farther off those of the next cells.
    """
    margin = math.ceil(halo / SKETCH)

    def middles(values: np.ndarray, step: int) -> np.ndarray:
        bands, height, width = values.shape
        kept = slice((step - SKETCH) // 2, (step + SKETCH) // 2)
        cells = values.reshape(bands, height // step, step, width // step, step)
        cells = cells[:, :, kept, :, kept]
        return trim(cells.reshape(bands, height // step * SKETCH, -1), margin * SKETCH - halo)

    def compute(window: Window, step: int) -> np.ndarray:
        dates = pair.clipped.read(window.snap(step).grow(margin * step))
        values = function(*(np.ascontiguousarray(middles(date, step)) for date in dates))
        return values[..., SKETCH // 2 :: SKETCH, SKETCH // 2 :: SKETCH]

    return compute
