"""Bring an image onto another grid, lazily."""

import math
import uuid
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import rasterio
from affine import Affine
from rasterio.crs import CRS
from rasterio.enums import Resampling
from rasterio.io import DatasetWriter
from rasterio.warp import reproject

from changekit.engine.cache import read_cached
from changekit.engine.chunks import Chunks, square_chunks
from changekit.errors import InputError
from changekit.feedback import tell, warn
from changekit.imagery.image import Image, View
from changekit.imagery.views import Stack
from changekit.io.dataset import no_georeferencing_warning
from changekit.notices import notice
from changekit.support.grid import Grid, Window, align, moved

WARP_TILE = 512
#: Tiles shrink so that each reads no more source pixels across than this.
SOURCE_SPAN = 2048
#: The most source pixels across one target pixel.
MAX_REDUCTION = 512


def onto(image: Image, grid: Grid, owner: str, **options: bool) -> Image:
    """The image on ``grid``, which belongs to ``owner``. The user is told what that takes."""
    return placement(image, grid, owner, **options)(image)


def on_finest_grid(stack: Stack, **options: bool) -> Stack:
    """Put the parts of a stack of bands on the grid of the finest, in place."""
    finest = min(stack.sources, key=lambda part: part.grid.pixel_area)
    stack.grid, stack.block_shape = finest.grid, finest.block_shape
    stack.sources = tuple(onto(one, finest.grid, finest.name, **options) for one in stack.sources)
    return stack


def placement(
    image: Image,
    grid: Grid,
    owner: str,
    *,
    categories: bool = False,
    repeat: bool = False,
    quiet: bool = False,
) -> Callable[[Image], Image]:
    """Check and report once, and give a function that puts any view of the image on ``grid``.

    Coarse pixels that the grid divides exactly are repeated, if they are ``categories`` or if that
    is asked for.
    """
    if image.grid == grid and _control(image.grid) == _control(grid):
        return lambda view: view
    if not (align.is_located(image.grid) and align.is_located(grid)):
        _check_pixel_for_pixel(image, grid, owner)
        return partial(Cropped, grid=grid, offset=(0, 0))
    if 0 in align.footprint(image.grid, grid).shape:
        raise InputError(
            "images-apart", image.name, place=_place(image.grid), other=owner, its=_place(grid)
        )
    if bool(image.grid.crs) != bool(grid.crs):
        warn("crs-assumed", image.name, other=owner)
    if offset := align.whole_pixel_offset(image.grid, grid):
        if not quiet and (offset != (0, 0) or image.grid.shape != grid.shape):
            tell("image-cut", image.name, other=owner)
        return partial(Cropped, grid=grid, offset=offset)
    reduction = _reduction(image.grid, grid)
    if reduction > MAX_REDUCTION:
        raise InputError(
            "pixels-too-fine", image.name, other=owner, times=reduction, limit=MAX_REDUCTION
        )
    smooth = Resampling.average if reduction > 1.5 else Resampling.bilinear
    resampling = Resampling.nearest if categories else smooth
    if not quiet:
        tell("image-resampled", image.name, other=owner, method=resampling.name)
    factor = _enlargement(image.grid, grid) if categories or repeat else 0
    if factor:
        return partial(Enlarged, grid=grid, factor=factor)
    return partial(Warped, grid=grid, resampling=resampling, reduction=reduction)


def translated(image: Image, rows: float, columns: float) -> Image:
    """The image with each pixel taken from this far down and to the right."""
    grid = image.grid
    plane = Grid(grid.shape, Affine.scale(2, -2))  # GDAL would take the identity for no transform
    sampled = replace(plane, transform=moved(plane.transform, rows, columns))
    if offset := align.whole_pixel_offset(plane, sampled):
        return Cropped(image, grid, offset)
    return Warped(image, grid, Resampling.bilinear, frames=(plane, sampled))


class Cropped(View):
    """The same pixels in another frame, whose corner is at ``offset`` in the source."""

    def __init__(self, source: Image, grid: Grid, offset: tuple[int, int]) -> None:
        super().__init__(source)
        self.grid, self.offset = grid, offset
        if source.block_shape[1] >= source.grid.shape[1]:
            self.block_shape = source.block_shape[0], grid.shape[1]

    def _load(self, out: np.ndarray, window: Window) -> None:
        self.sources[0].read_into(out, self.needs(window))

    def needs(self, window: Window) -> Window:
        return window.shift(*self.offset)


class Warped(View):
    """Resampled in fixed tiles, so that no value depends on the window that was asked for.

    ``frames`` are the grids to warp from and to, if not the source's and this view's own.
    ``reduction`` is the number of source pixels across one of the result.
    """

    def __init__(
        self,
        source: Image,
        grid: Grid,
        resampling: Resampling,
        reduction: float = 1.0,
        frames: tuple[Grid, Grid] | None = None,
    ) -> None:
        super().__init__(source)
        self.resampling, self.margin = resampling, 2 + math.ceil(reduction)
        self.origin, self.target = frames or (source.grid, grid)
        side = min(WARP_TILE, 2 ** int(math.log2(SOURCE_SPAN / reduction)))
        self.grid, self.block_shape, self.extra_cells = grid, (side, side), True
        self.token = uuid.uuid4().hex

    def needs(self, window: Window) -> Window:
        corners = align.project(align.lattice(window, 9), self.target, self.origin)
        return align.bounding_window(corners).grow(self.margin).clip(self.origin.window)

    def _chunks(self, source: object) -> Chunks:
        return square_chunks(self.grid.shape, self.block_shape[0])

    def _read_from(self, window: Window, *sources: Image) -> np.ndarray:
        return self._warp(sources[0], window)  # each chunk is one tile, so needs no cache

    def _load(self, out: np.ndarray, window: Window) -> None:
        warp = partial(self._warp, self.sources[0])
        out[...] = read_cached((self.token,), self.block_shape, self.grid.shape, window, warp)

    def _warp(self, image: Image, tiles: Window) -> np.ndarray:
        out = np.full((self.count, *tiles.shape), np.nan, np.float32)
        for tile in tiles.tiles(*self.block_shape):
            window = self.needs(tile)
            values = image.read(window)
            if np.isnan(values).all():
                continue
            with (
                self._in_memory(self.origin, window) as source,
                self._in_memory(self.target, tile) as target,
            ):
                source.write(values)
                reproject(
                    rasterio.band(source, list(source.indexes)),
                    rasterio.band(target, list(target.indexes)),
                    resampling=self.resampling,
                    XSCALE=1,  # or GDAL widens its kernel by a guess that differs between tiles
                    YSCALE=1,
                )
                out[:, *tile.within(tiles)] = target.read()
        return out

    def _in_memory(self, grid: Grid, window: Window) -> DatasetWriter:
        """Given plain arrays, `reproject` changes the warning filters, which threads share."""
        # Within one CRS only the transforms matter, but GDAL insists on having a CRS.
        crs = grid.crs if self.origin.crs and self.target.crs else CRS.from_epsg(3857)
        transform = moved(grid.transform, window.top, window.left)
        height, width = window.shape
        with no_georeferencing_warning():
            return rasterio.open(
                "tile", "w+", "MEM", width, height, self.count, crs, transform, "float32", np.nan
            )


def _reduction(source: Grid, target: Grid) -> float:
    points = align.lattice(align.footprint(source, target), 5)
    here = align.project(points, target, source)
    steps = [align.project(points + step, target, source) - here for step in np.eye(2)[..., None]]
    lengths = np.linalg.norm(steps, axis=1).max(axis=0)
    lengths = lengths[np.isfinite(lengths)]
    return float(np.median(lengths)) if lengths.size else 1.0


def _check_pixel_for_pixel(image: Image, grid: Grid, owner: str) -> None:
    """Without a transform on both sides, only equal sizes say how the pixels correspond."""
    unplaced, name = (grid, owner) if align.is_located(image.grid) else (image.grid, image.name)
    by_points = unplaced.gcps or unplaced.rpcs
    lack = notice("located-by-points" if by_points else "not-located", name)
    if image.grid.shape != grid.shape:
        raise InputError(
            "sizes-differ",
            image.name,
            shape=image.grid.shape,
            other=owner,
            its=grid.shape,
            lack=lack,
        )
    if _control(image.grid) != _control(grid) and all(map(_has_position, (image.grid, grid))):
        warn("located-differently", image.name, other=owner, lack=lack)
    elif _has_position(image.grid) != _has_position(grid):
        tell("one-is-located", image.name, other=owner)


def _has_position(grid: Grid) -> bool:
    return bool(align.is_located(grid) or grid.gcps or grid.rpcs)


def _control(grid: Grid) -> tuple:
    points = [(p.row, p.col, p.x, p.y) for p in grid.gcps[0]] if grid.gcps else None
    return points, grid.rpcs.to_dict() if grid.rpcs else None


def _place(grid: Grid) -> str:
    centre = moved(grid.transform, grid.shape[0] / 2, grid.shape[1] / 2)
    code = grid.crs and grid.crs.to_epsg()
    return f"centre {centre.c:.8g}, {centre.f:.8g}" + (f" in EPSG:{code}" if code else "")


class Enlarged(View):
    """Each pixel repeated. Unlike interpolation, it reads no stored block beyond the window."""

    def __init__(self, source: Image, grid: Grid, factor: int) -> None:
        super().__init__(source)
        self.grid, self.factor = grid, factor
        self.block_shape = source.block_shape[0] * factor, source.block_shape[1] * factor

    def needs(self, window: Window) -> Window:
        return Window(*(edge // self.factor for edge in window.snap(self.factor)))

    def _load(self, out: np.ndarray, window: Window) -> None:
        coarse = self.sources[0].read(self.needs(window))
        fine = coarse.repeat(self.factor, axis=2).repeat(self.factor, axis=1)
        out[...] = fine[:, *window.within(window.snap(self.factor))]


def _enlargement(coarse: Grid, fine: Grid) -> int:
    """How many fine pixels lie across a coarse one, or 0 unless they fill it exactly."""
    corners = align.lattice(coarse.window, 2)
    there = align.project(corners, coarse, fine)
    factor = round(float(np.nan_to_num(there[0, -1])) / coarse.shape[0])
    exact = coarse.crs == fine.crs and np.abs(there - factor * corners).max() < align.TOLERANCE
    return factor if exact and factor > 1 else 0
