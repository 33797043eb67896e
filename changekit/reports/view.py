"""A map and its dates reduced to pictures, in bounded memory."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy  # which loads ndimage only when it is used

from changekit.engine.workers import walk
from changekit.imagery.image import Image
from changekit.labels.layer import ClassLayer
from changekit.maps.beside import on_map, windows_beside
from changekit.reports import wording
from changekit.reports.sketch import Cells, Sketch, cell_means
from changekit.reports.stretch import shown_bands, stretch
from changekit.support.grid import Window
from changekit.support.grid.area import pixel_size
from changekit.support.legend import NODATA, Colour, class_colours, complete_names, is_change_map

_DETAIL_SHAPE = (512, 768)
_PIXEL_BYTES = 24


@dataclass(frozen=True, eq=False)
class Overview:
    """A window of the map, north up, in cells of ``step`` × ``step`` pixels."""

    window: Window
    step: int
    #: Each cell's commonest kind of change if it has any, or else 0 or nodata.
    classes: np.ndarray
    #: The share of each cell's pixels that have a kind of change.
    share: np.ndarray
    #: The classes that occur in the window, and those that the map names.
    names: dict[int, str]
    colours: dict[int, Colour]
    #: Before and after as RGBA bytes, or nothing.
    dates: tuple[np.ndarray, ...]
    #: A pixel's height and width on the ground, in metres.
    pixel_size: tuple[float, float] | None
    #: Whether the map's rows run from south to north, and are reversed here.
    flipped: bool

    @property
    def kinds(self) -> dict[int, str]:
        """The classes that are drawn: all but unchanged ground."""
        return {
            code: name for code, name in self.names.items() if code or not is_change_map(self.names)
        }

    @property
    def aspect(self) -> float:
        """Width over height on the ground."""
        height, width = np.multiply(self.classes.shape, self.pixel_size or 1)
        return float(width / height)

    def place(self, inner: Window) -> tuple[float, float, float, float]:
        """The left, top, width and height of a window of the map, as shares of the picture."""
        height, width = (cells * self.step for cells in self.classes.shape)
        rows, columns = inner.within(self.window)
        top = height - rows.stop if self.flipped else rows.start
        return columns.start / width, top / height, inner.shape[1] / width, inner.shape[0] / height

    def box(self, inner: Window) -> list[float]:
        """The left, top, right and bottom of a window of the map, in cells of the picture."""
        left, top, width, height = self.place(inner) * np.tile(self.classes.shape[::-1], 2)
        return np.round([left, top, left + width, top + height], 4).tolist()

    def scale_bar(self) -> tuple[float, str] | None:
        """A round distance, as a share of the picture's width and in words."""
        if not self.pixel_size:
            return None
        across = self.pixel_size[1] * self.step * self.classes.shape[1]
        power = 10 ** math.floor(math.log10(across / 4))
        metres = max(n * power for n in (1, 2, 5) if n == 1 or n * power <= across / 4)
        return metres / across, wording.distance(metres)


def views(layer: ClassLayer, dates: Sequence[Image], longest_side: int) -> list[Overview]:
    """The whole map and, if it had to be reduced, its busiest part at full resolution."""
    whole = view_of(layer, dates, layer.grid.window, longest_side)
    if whole.step == 1 or not whole.share.any():
        return [whole]
    return [whole, view_of(layer, dates, _busiest(whole), longest_side)]


def view_of(
    layer: ClassLayer,
    dates: Sequence[Image],
    window: Window,
    longest_side: int,
    colours: dict[int, Colour] | None = None,
    sketch: Sketch | None = None,
) -> Overview:
    """A window of the map, reduced to at most ``longest_side`` cells each way.

    Nothing is read if the ``sketch`` of that window is complete.
    """
    if not (sketch and sketch.means):
        sketch = Sketch(window, longest_side, 0 if is_change_map(layer.names) else NODATA)
        _fill(sketch, layer, [on_map(date, layer) for date in dates])
    flipped = layer.grid.is_south_up
    rows = slice(None, None, -1 if flipped else 1)
    classes, share = sketch.classes[rows], sketch.share[rows]
    pictures = tuple(stretch(date, sketch.share == 0)[rows] for date in sketch.means)
    names = complete_names({*sketch.kinds, *layer.names}, layer.names)
    colours, size = colours or class_colours(names), pixel_size(layer.grid, window)
    return Overview(window, sketch.step, classes, share, names, colours, pictures, size, flipped)


def _fill(sketch: Sketch, layer: ClassLayer, images: Sequence[Image]) -> None:
    window, step = sketch.window, sketch.step
    # Each cell goes whole to the block that holds its first pixel.
    edges = np.array(windows_beside(layer, images, pixel_bytes=_PIXEL_BYTES))
    edges += (window[:2] * 2 - edges) % step
    blocks = [Window(*own).clip(window) for own in edges.tolist()]
    blocks = [block for block in blocks if 0 not in block.shape]

    def reduce(block: Window) -> tuple[Cells, list[np.ndarray]]:
        classes = layer.read(block)
        dates = ((image.read(block), shown_bands(image.band_names)) for image in images)
        return sketch.of_map(classes), [cell_means(*date, step, classes) for date in dates]

    for block, (cells, means) in zip(blocks, walk(reduce, blocks, "Drawing"), strict=True):
        sketch.add_map(block, cells)
        sketch.add_dates(block, means)


def _busiest(whole: Overview) -> Window:
    """The window of a detail's size where change and unchanged ground mix the most."""
    share = whole.share[::-1] if whole.flipped else whole.share
    shape = np.minimum(_DETAIL_SHAPE, whole.window.shape)
    # Weighted to the middle, or a lone patch could end up in a corner.
    density = scipy.ndimage.gaussian_filter(
        share, shape / whole.step / 4, mode="constant", truncate=2
    )
    centre = np.unravel_index(np.argmax(density * (1 - density)), share.shape)
    corner = np.add(centre, 0.5) * whole.step - shape / 2
    top, left = corner.clip(0, whole.window.shape - shape).astype(int).tolist()
    return Window(top, left, top + int(shape[0]), left + int(shape[1]))
