"""What every image offers, whether it is a file, an array or a view of another image."""

import copy
import datetime
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import itemgetter
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from changekit.engine.chunks import Chunks, square_chunks
from changekit.support.grid import Grid, Window

if TYPE_CHECKING:
    import dask.array as da

#: Chunk side of the dask arrays made from images.
CHUNK = 1024

Source = Literal["user", "metadata", "guess"]

_INDEX = re.compile(r"(?<![a-z])(m?nd[a-z]{2}|nbr2?|evi2?|m?savi)(?![a-z])", re.I)


@dataclass(frozen=True)
class Band:
    """What a source declares about one band."""

    name: str | None = None
    nodata: tuple[float, ...] = ()
    scale: float = 1.0
    offset: float = 0.0
    unit: str | None = None
    #: Stored as whole numbers, so never infinite.
    integer: bool = False
    #: Left out unless the user names it, like an alpha band.
    optional: bool = False
    #: Who gave its unit.
    source: Source = "metadata"
    #: Who gave its scale, and its offset.
    scale_source: Source = "metadata"
    offset_source: Source = "metadata"
    #: "db" or "power", if it was converted from that to amplitude.
    converted_from: str | None = None
    #: Stored values outside this range are missing.
    valid_range: tuple[float, float] | None = None
    #: Whether its stored type has negative numbers.
    signed: bool = True

    @property
    def is_index(self) -> bool:
        return bool(_INDEX.search(self.name or ""))


class Image(ABC):
    """Pixels on a grid, read on demand. Picklable, and safe to read from several threads."""

    name: str
    grid: Grid
    bands: tuple[Band, ...]
    #: The local files that are read, which no output may replace.
    files: tuple[str, ...]
    #: The blocks in which the pixels are stored. Strips have the full width.
    block_shape: tuple[int, int]
    #: The bytes of one stored value.
    itemsize: int = 4
    #: The JSON that names the values of a class map.
    class_names: str | None = None
    #: The days of acquisition, of which a composite has several.
    dates: tuple[datetime.date, ...] = ()
    orbit: str | None = None
    #: Whether its file says that its bands are several times.
    has_times: bool = False
    #: Whether a mask has been applied, and whether that was a product's mask of clouds.
    masked: bool = False
    cloud_masked: bool = False
    #: Whether reading it caches more than its stored bands: an alpha band, say, or its own result.
    extra_cells: bool = False
    #: What its own cells are cached under, if it has any.
    token: str | None = None

    @property
    def count(self) -> int:
        return len(self.bands)

    @property
    def date(self) -> datetime.date | None:
        return self.dates[0] if self.dates else None

    @property
    def band_names(self) -> tuple[str | None, ...]:
        return tuple(band.name for band in self.bands)

    @property
    def was_decibels(self) -> bool:
        return any(band.converted_from == "db" for band in self.bands)

    @property
    def lazy(self) -> "da.Array | None":
        """The same values as a (band, y, x) dask array, if they come from one."""
        return None

    def read(self, window: Window) -> np.ndarray:
        """Float32 (band, y, x), NaN where data is missing and past the edge."""
        out = np.empty((self.count, *window.shape), np.float32)
        self.read_into(out, window)
        return out

    def read_into(self, out: np.ndarray, window: Window) -> None:
        """Like `read`, into an array of the caller's."""
        inside = window.clip(self.grid.window)
        if 0 in inside.shape:
            out[...] = np.nan
            return
        rows, columns = inside.within(window)
        out[:, : rows.start] = out[:, rows.stop :] = np.nan
        out[:, :, : columns.start] = out[:, :, columns.stop :] = np.nan
        self._load(out[:, rows, columns], inside)

    def read_last_pixel(self) -> None:
        """Fail now for a file that was cut short, and so has lost it."""
        height, width = self.grid.shape
        self.read(Window(height - 1, width - 1, height, width))

    def read_bytes(self, window: Window) -> np.ndarray | None:
        """The stored (y, x) of a window inside the grid, if that is one plain band of uint8."""
        return None

    def select(self, indices: Sequence[int]) -> "Image":
        """The bands at these positions, counted from zero."""
        if list(indices) == list(range(self.count)):
            return self
        chosen = self._select(list(indices))
        return chosen.renamed([self.bands[index].name for index in indices])

    def renamed(self, names: Sequence[str | None]) -> "Image":
        if tuple(names) == self.band_names:
            return self
        return self.declaring([replace(b, name=n) for b, n in zip(self.bands, names, strict=True)])

    def declaring(self, bands: Iterable[Band]) -> "Image":
        """A copy that declares other bands. A file or an array also decodes its values by them."""
        image = copy.copy(self)
        image.bands = tuple(bands)
        vars(image).pop("lazy", None)
        return image

    def to_dask(self, chunk: int = CHUNK) -> "da.Array":
        """`lazy` if there is one, or else a dask array of reads."""
        if self.lazy is not None:
            return self.lazy
        return map_windows(self.read, (), square_chunks(self.grid.shape, chunk), layers=self.count)

    @abstractmethod
    def _load(self, out: np.ndarray, window: Window) -> None:
        """Fill ``out`` with a window that lies inside the grid and is not empty."""

    def _select(self, indices: list[int]) -> "Image":
        return Mapped(self, itemgetter(indices), [self.bands[index] for index in indices])


class View(Image):
    """An image derived from others of one grid, and like the first unless it says otherwise.

    A view says which window of its sources it `needs`, and `_load` reads no more than that from
    ``self.sources``. Its dask array is derived from those two.
    """

    def __init__(self, *sources: Image) -> None:
        self.sources, first = sources, sources[0]
        self.name, self.grid, self.bands = first.name, first.grid, first.bands
        self.block_shape, self.class_names = first.block_shape, first.class_names
        self.dates, self.orbit = first.dates, first.orbit
        self.itemsize = max(source.itemsize for source in sources)
        self.files = tuple(dict.fromkeys(file for source in sources for file in source.files))
        self.has_times = any(source.has_times for source in sources)
        self.masked = any(source.masked for source in sources)
        self.cloud_masked = any(source.cloud_masked for source in sources)

    def needs(self, window: Window) -> Window:
        return window

    @cached_property
    def lazy(self) -> "da.Array | None":
        arrays = [source.lazy for source in self.sources if source.lazy is not None]
        if not arrays:
            return None
        bare = copy.copy(self)  # what goes to the workers must hold no dask array
        bare.sources = ()
        job, chunks = bare._read_from, self._chunks(arrays[0])
        return map_windows(job, self.sources, chunks, layers=self.count, needs=bare.needs)

    def _chunks(self, source: "da.Array") -> Chunks:
        same = source.shape[1:] == self.grid.shape
        return source.chunks[1:] if same else square_chunks(self.grid.shape, CHUNK)

    def _read_from(self, window: Window, *sources: Image) -> np.ndarray:
        view = copy.copy(self)
        view.sources = sources
        return view.read(window)


class Mapped(View):
    """``function`` of each window of the source, which gives these bands."""

    def __init__(
        self, source: Image, function: Callable[[np.ndarray], np.ndarray], bands: Sequence[Band]
    ) -> None:
        super().__init__(source)
        self.function, self.bands = function, tuple(bands)

    def _load(self, out: np.ndarray, window: Window) -> None:
        out[...] = self.function(self.sources[0].read(window))


def _itself(window: Window) -> Window:
    return window


def map_windows(
    job: Callable[..., np.ndarray],
    images: Sequence[Image],
    chunks: Chunks,
    dtype: DTypeLike = np.float32,
    *,
    layers: int | None = None,
    needs: Callable[[Window], Window] = _itself,
) -> "da.Array":
    """The dask array of ``job(window, *images)``, which may read ``needs(window)`` of each image.

    A task must not compute a dask array, so that part of such an image arrives through the graph.
    """
    from changekit.engine.graph import from_windows

    arrays = [image.lazy for image in images if image.lazy is not None]
    if arrays:
        needs = partial(_inside, needs, images[0].grid.window)
    direct = [image if image.lazy is None else _Part(image.grid, image.bands) for image in images]
    task = partial(_with_parts, job, direct, needs if arrays else None)
    return from_windows(task, chunks, dtype, layers=layers, arrays=arrays, needs=needs)


@dataclass(eq=False)
class _Part(Image):
    """Stands in for a lazy image inside a task, and holds one window of it."""

    grid: Grid
    bands: tuple[Band, ...]
    held: Any = None

    def _load(self, out: np.ndarray, window: Window) -> None:
        extent, values = self.held
        out[...] = values[:, *window.within(extent)]


def _inside(needs: Callable[[Window], Window], extent: Window, window: Window) -> Window:
    inside = needs(window).clip(extent)
    return Window(0, 0, 1, 1) if 0 in inside.shape else inside  # a task takes no empty window


def _with_parts(job: Callable, images: list, needs: Any, window: Window, *values: Any) -> Any:
    held = ((needs(window), part) for part in values)
    images = [replace(one, held=next(held)) if isinstance(one, _Part) else one for one in images]
    return job(window, *images)
