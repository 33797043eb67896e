"""A class map as polygons, traced block by block and joined across the borders."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import numpy as np
import shapely

from changekit import feedback
from changekit.engine.workers import in_threads, walk
from changekit.errors import InputError
from changekit.imagery.image import Image
from changekit.io.opening import open_image, open_pair
from changekit.io.request import Reading
from changekit.io.vectors.vector_output import (
    IN_DEGREES,
    POLYGON_FILES,
    Batch,
    as_frame,
    vector_driver,
    write_features,
)
from changekit.labels.layer import ClassLayer, open_classes
from changekit.labels.patches import Border, Patches, join_borders
from changekit.maps.beside import on_map, windows_beside
from changekit.maps.outlines import on_ground, trace
from changekit.maps.patch_fields import PatchFields
from changekit.maps.patches import runs_of_change
from changekit.maps.place import degrees
from changekit.maps.spool import Spool, pack, unpack
from changekit.maps.totals import PERIODS, period_of, read_keys
from changekit.support.files import PathLike, check_outputs
from changekit.support.grid import Grid, Window
from changekit.support.grid.align import is_located
from changekit.support.legend import NODATA, is_change_map
from changekit.support.runs import Runs

if TYPE_CHECKING:
    import geopandas

_PIXEL_BYTES = 40  # the runs of a speckled map
#: The bytes of WKB that are written at once.
_BATCH_BYTES = 16 * 2**20
#: The longest straight edge, in pixels, that may be reprojected by its ends alone.
_LONGEST_EDGE = 32


class _Parts(NamedTuple):
    """Runs in any order, with the patch and the `PatchFields.sums` of each."""

    runs: Runs
    patches: np.ndarray
    sums: np.ndarray

    def take(self, which: np.ndarray) -> "_Parts":
        return _Parts(self.runs.take(which), self.patches[which], self.sums[which])


def polygons(
    change: Any,
    output: PathLike | None = None,
    *,
    by: str | None = None,
    score: Any = None,
    before: Any = None,
    after: Any = None,
    overwrite: bool = False,
    chunk_size: int | None = None,
    **reading: Unpack[Reading],
) -> "int | geopandas.GeoDataFrame":
    """Make one polygon for each patch of change.

    A patch is the pixels of one kind of change that are connected through their sides. In a map
    made by `series`, they are also of one month, and all confirmed or all not. Each patch then
    gets its median, first and last date.

    Args:
        change: A map, as a file or a DataArray.
        output: A ``.gpkg`` or ``.shp`` in the map's CRS, or a ``.geojson`` or ``.kml`` in WGS 84.
        by: For a map from `series`, split touching change by ``"day"``, ``"month"`` (the default)
            or ``"year"``, or with ``"all"`` not by date.
        score: The map's score layer. It adds the field ``mean_score``.
        before: The earlier date. With ``after`` it adds ``mean_before``, ``mean_after`` and
            ``direction``.
        after: The later date.
        overwrite: Replace ``output`` if it exists.
        chunk_size: The side of the blocks that are read. The polygons do not depend on it.
        **reading: How to read the dates, as when the map was made.

    Returns:
        How many polygons were written, or with no ``output`` a GeoDataFrame of them.
    """
    driver = None if output is None else vector_driver(output, POLYGON_FILES)
    check_outputs([output], overwrite=overwrite, inputs=[change, score, before, after])
    layer = open_classes(change)
    by = period_of(layer, by, list(PERIODS))
    dates = [on_map(date, layer) for date in _open_dates(before, after, reading)]
    fields = PatchFields(layer, _open_score(score, layer), dates)
    images = list(fields.images.values())
    windows = windows_beside(layer, images, pixel_bytes=_PIXEL_BYTES, size=chunk_size)
    check_outputs([output], overwrite=overwrite, inputs=[layer.files, [i.files for i in images]])
    grid, count = layer.grid, 0
    crs = grid.crs if is_located(grid) else None
    to_degrees = bool(crs) and driver in IN_DEGREES
    if not crs:
        feedback.tell("sizes-in-pixels", layer.name)

    build = partial(_polygons, fields, None if to_degrees else grid)

    def batches() -> Iterator[Batch]:
        nonlocal count
        for outlines, table in _batched(_whole_patches(layer, windows, fields, by, build, spool)):
            count += len(outlines)
            yield _for_degrees(outlines, layer) if to_degrees else outlines, table

    with Spool(output) as spool:
        if output is None:
            outlines, table = _joined(list(batches()))
            return as_frame((shapely.from_wkb(outlines), table), crs)
        write_features(output, batches(), geometry_type="Polygon", crs=crs, overwrite=overwrite)
    return count


def _open_score(score: Any, layer: ClassLayer) -> Image | None:
    if score is None:
        return None
    image = open_image(score, units="linear")
    if image.count != 1:
        raise InputError("score-band-count", image.name, count=image.count)
    return on_map(image, layer)


def _open_dates(before: Any, after: Any, reading: Reading) -> Sequence[Image]:
    if before is not None:
        return open_pair(before, after, **reading).clipped.images
    if after is not None:
        raise InputError("after-without-before")
    if reading:
        raise InputError("option-needs-dates", min(reading))
    return ()


def _whole_patches(
    layer: ClassLayer,
    windows: Sequence[Window],
    fields: PatchFields,
    by: str | None,
    build: Callable[[Sequence[_Parts]], Batch],
    spool: Spool,
) -> Iterator[Batch]:
    """The patches inside each block as it is read, and then those that cross blocks."""
    # In a map of scene classes, 0 is a class like the others.
    background = 0 if is_change_map(layer.names) else NODATA

    def split(window: Window) -> tuple[Batch, Border, bytes]:
        runs = runs_of_change(window, read_keys(layer, "day", window), background)
        kinds = runs.classes & 255 if by == "all" else runs.classes
        if by:  # the periods are kept small, as their numbers get multiplied
            kinds = (kinds >> 9) // PERIODS[by] % 2**20 << 9 | kinds & 511
        patches = Patches(runs._replace(classes=kinds), window)
        parts, border = _Parts(runs, patches.of_runs, fields.sums(window, runs)), patches.border()
        on_border = np.isin(patches.of_runs, border.patches)
        return build([parts.take(~on_border)]), border, pack(parts.take(on_border))

    borders = []
    for inside, border, packed in walk(split, windows, "Tracing polygons"):
        borders.append(border)
        spool.add(packed)
        yield inside
    with feedback.progress("Joining polygons", len(borders)) as advance:
        for joined in in_threads(build, _gathered(borders, spool)):
            yield joined
            advance(1)


def _gathered(borders: Sequence[Border], spool: Spool) -> Iterator[list[_Parts]]:
    """For each block, all parts of the patches that end there. Only unfinished ones are held."""
    wholes = join_borders(borders)
    last_block = np.zeros(sum(map(len, wholes)), int)
    for block, patches in enumerate(wholes):
        last_block[patches] = block
    waiting: dict[int, list[_Parts]] = defaultdict(list)
    for block, parts in enumerate(map(unpack, spool)):
        patches = wholes[block][np.searchsorted(borders[block].patches, parts.patches)]
        parts, ends = parts._replace(patches=patches), last_block[patches]
        for end in {block, *last_block[wholes[block]].tolist()}:
            waiting[end].append(parts.take(ends == end))
        yield waiting.pop(block)


def _polygons(fields: PatchFields, grid: Grid | None, lots: Sequence[_Parts]) -> Batch:
    """The outlines and the fields of the patches that these parts make up."""
    runs, *others = zip(*lots, strict=True)
    parts = _Parts(Runs.joined(runs), *map(np.concatenate, others))
    order = np.lexsort((parts.runs.places(), parts.patches))
    runs, patches, sums = parts.take(order)
    patches = np.cumsum(np.diff(patches, prepend=-1) > 0) - 1
    return trace(runs, patches, grid), fields.fields(runs, patches, sums)


def _batched(lots: Iterator[Batch]) -> Iterator[Batch]:
    """Gather small lots, since each write opens the file."""
    held: list[Batch] = []
    size = 0
    for lot in lots:
        if size >= _BATCH_BYTES:
            yield _joined(held)
            held, size = [], 0
        held.append(lot)
        size += sum(map(len, lot[0]))
    yield _joined(held)


def _joined(lots: Sequence[Batch]) -> Batch:
    outlines, tables = zip(*lots, strict=True)
    table = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
    return np.concatenate(outlines), table


def _for_degrees(outlines: np.ndarray, layer: ClassLayer) -> np.ndarray:
    """Placed, with edges short enough to reproject. They must have longitudes and latitudes."""
    outlines = shapely.segmentize(shapely.from_wkb(outlines), _LONGEST_EDGE)
    columns, rows = shapely.get_coordinates(outlines).T
    if np.isnan(degrees(layer.grid, rows, columns)).any():
        raise InputError("polygons-off-the-earth", layer.name)
    return on_ground(outlines, layer.grid)
