"""A map and its dates in the cells of a picture, gathered block by block."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from changekit.compiled.jit import helper, in_place
from changekit.engine.chunks import TILE
from changekit.imagery.blocks import BlockJob, Glance
from changekit.imagery.pair import Pair
from changekit.maps.patches import Patch
from changekit.reports.stretch import shown_bands
from changekit.support.grid import Window, cell_side
from changekit.support.grid.area import AreaTally
from changekit.support.legend import NODATA

#: Of the report's picture of the whole scene, in cells.
LONGEST_SIDE = 1500

#: Each cell's commonest kind of change and its share of change, and all the kinds that occur.
Cells = tuple[np.ndarray, np.ndarray, list[int]]


class Sketch:
    """A window in cells of ``step`` × ``step`` pixels. Each block must begin on a cell."""

    def __init__(self, window: Window, longest_side: int, background: int = 0) -> None:
        self.window, self.step = window, cell_side(window.shape, longest_side)
        shape = _in_cells(window.shape, self.step)
        self.classes, self.share = np.zeros(shape, np.uint8), np.zeros(shape, np.float32)
        self.kinds = {0}
        #: For each date, the (band, y, x) means of its shown bands. It is empty until some come.
        self.means: list[np.ndarray] = []
        #: For a worker: from a block of the map to what `add_map` takes.
        self.of_map = partial(_map_cells, self.step, background)
        #: For the job that makes the map: from its dates to what `add_dates` takes.
        self.glance: Glance | None = None
        #: What that job has learnt of the whole map, once it has ended.
        self.tally: AreaTally | None = None
        self.patches: list[Patch] = []

    @classmethod
    def of(cls, pair: Pair, job: BlockJob) -> "Sketch | None":
        """For a report, to fill while the map is made. None if a cell would straddle blocks."""
        sketch = cls(job.grid.window, LONGEST_SIDE)
        if TILE % sketch.step:
            return None
        is_aligned = (
            math.gcd(job.chunk_size or 0, max(job.model.alignment, TILE)) % sketch.step == 0
        )
        # A model may be given other bands or units than the reader is shown.
        if is_aligned and tuple(job.images) == pair.images:
            shown = [shown_bands(image.band_names) for image in pair.images]
            sketch.glance = partial(_glance, shown, sketch.step)
        return sketch

    def add_map(self, block: Window, cells: Cells) -> None:
        self.classes[self._place(block)], self.share[self._place(block)], kinds = cells
        self.kinds.update(kinds)

    def add_dates(self, block: Window, means: Sequence[np.ndarray]) -> None:
        if not self.means:
            self.means = [np.full((len(one), *self.share.shape), np.nan, "f4") for one in means]
        for whole, part in zip(self.means, means, strict=True):
            whole[:, *self._place(block)] = part

    def _place(self, block: Window) -> tuple[slice, ...]:
        sides = block.within(self.window)
        return tuple(slice(*_in_cells((side.start, side.stop), self.step)) for side in sides)


def cell_means(
    date: np.ndarray,
    bands: Sequence[int],
    step: int,
    classes: np.ndarray,
    corner: tuple[int, int] = (0, 0),
) -> np.ndarray:
    """Some bands' means over the pixels that both they and a map have, or NaN with none.

    The map's ``classes`` begin at this ``corner`` of the (band, y, x) of the date.
    """
    date, classes = np.ascontiguousarray(date), np.ascontiguousarray(classes, np.uint8)
    means = np.empty((len(bands), *_in_cells(classes.shape, step)), np.float32)
    sums, counts = np.empty((2, classes.shape[1]), np.float32)
    for band, out in zip(bands, means, strict=True):
        _means(date[band], *corner, classes, step, sums, counts, out)
    return means


def _in_cells(lengths: Sequence[int], step: int) -> list[int]:
    return [-(-length // step) for length in lengths]


def _glance(
    shown: list[list[int]],
    step: int,
    part: Window,
    layers: np.ndarray,
    dates: list[np.ndarray],
    corner: tuple[int, int],
) -> tuple[Window, list[np.ndarray]]:
    return part, [
        cell_means(*one, step, layers[0], corner) for one in zip(dates, shown, strict=True)
    ]


def _map_cells(step: int, background: int, classes: np.ndarray) -> Cells:
    classes, shape = np.ascontiguousarray(classes), _in_cells(classes.shape, step)
    commonest, share = np.empty(shape, np.uint8), np.empty(shape, np.float32)
    columns, counts = np.empty((4, classes.shape[1]), np.int32), np.zeros(256, np.int64)
    found = np.zeros(256, bool)
    for row in range(len(share)):
        rows = classes[row * step : (row + 1) * step]
        _summarise(rows, step, background, columns, counts, commonest[row], share[row], found)
    return commonest, share, np.flatnonzero(found).tolist()


@in_place
def _summarise(
    rows: np.ndarray,
    step: int,
    background: int,
    columns: np.ndarray,
    counts: np.ndarray,
    commonest: np.ndarray,
    share: np.ndarray,
    found: np.ndarray,
) -> None:
    """For a row of cells, fill in the commonest kinds and the shares, and mark the kinds found."""
    seen, changed, lowest, highest = columns[0], columns[1], columns[2], columns[3]
    for x in range(len(seen)):
        seen[x], changed[x], lowest[x], highest[x] = 0, 0, NODATA, 0
    for y in range(len(rows)):
        for x in range(len(seen)):
            code = rows[y, x]
            is_change = (code != NODATA) & (code != background)
            seen[x] += code != NODATA
            changed[x] += is_change
            lowest[x] = min(lowest[x], code if is_change else NODATA)
            highest[x] = max(highest[x], code if is_change else 0)
    for cell in range(len(share)):
        left, right = cell * step, min((cell + 1) * step, len(seen))
        pixels, change, low, kind = 0, 0, NODATA, 0
        for x in range(left, right):
            pixels, change = pixels + seen[x], change + changed[x]
            low, kind = min(low, lowest[x]), max(kind, highest[x])
        found[kind] |= change > 0
        if low < kind:
            kind = _commonest(rows[:, left:right], background, counts, found)
        commonest[cell], share[cell] = kind if pixels else NODATA, change / max(pixels, 1)


@helper
def _commonest(cell: np.ndarray, background: int, counts: np.ndarray, found: np.ndarray) -> int:
    """Of the kinds of change in a cell that has several. The ``counts`` are left at 0."""
    most = kind = 0
    for code in cell.flat:
        counts[code] += 1
        if code not in (NODATA, background):
            found[code] = True
            if counts[code] > most:
                most, kind = counts[code], code
    for code in cell.flat:
        counts[code] = 0
    return kind


@in_place
def _means(
    band: np.ndarray,
    top: int,
    left: int,
    classes: np.ndarray,
    step: int,
    sums: np.ndarray,
    counts: np.ndarray,
    out: np.ndarray,
) -> None:
    """A row of cells is first added up by columns, as the processor takes many of those at once."""
    height, width = classes.shape
    for row in range(out.shape[0]):
        for x in range(width):
            sums[x] = counts[x] = 0
        for y in range(row * step, min((row + 1) * step, height)):
            values, codes = band[top + y, left : left + width], classes[y]
            for x in range(width):
                seen = (codes[x] != NODATA) & (values[x] == values[x])
                sums[x] += values[x] if seen else np.float32(0)
                counts[x] += np.float32(1) if seen else np.float32(0)
        for column in range(out.shape[1]):
            total = count = np.float32(0)
            own_sums, own_counts = sums[column * step :][:step], counts[column * step :][:step]
            for x in range(len(own_sums)):
                total += own_sums[x]
                count += own_counts[x]
            out[row, column] = total / count
