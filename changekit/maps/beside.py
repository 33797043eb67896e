"""What is read beside a finished map: its score, and the images that it was made from."""

from collections.abc import Sequence

from changekit.engine.chunks import Layout, default_chunks, square_chunks, windows_of
from changekit.errors import InputError
from changekit.imagery.image import Image
from changekit.io.warp import Cropped
from changekit.labels.layer import ClassLayer
from changekit.support.grid import Window
from changekit.support.grid.align import same_grid, whole_pixel_offset

#: With no image to cache, blocks are large: there is little work on each pixel.
_BLOCK_ALONE = 512, 2048


def offset_in(image: Image, layer: ClassLayer) -> tuple[int, int]:
    """The image's row and column of the map's corner. The map may be of a part of the image."""
    if same_grid(image.grid, layer.grid):
        return 0, 0
    is_placed = not layer.grid.transform.is_identity
    offset = whole_pixel_offset(image.grid, layer.grid) if is_placed else None
    if offset is not None:
        window = layer.grid.window.shift(*offset)
        if window.clip(image.grid.window) == window:
            return offset
    if image.grid.shape == layer.grid.shape:
        raise InputError("map-elsewhere", image.name, map=layer.name)
    raise InputError(
        "map-other-size", image.name, shape=image.grid.shape, map=layer.name, own=layer.grid.shape
    )


def on_map(image: Image, layer: ClassLayer) -> Image:
    """The part of an image that the map covers."""
    offset = offset_in(image, layer)
    return image if image.grid.shape == layer.grid.shape else Cropped(image, layer.grid, offset)


def windows_beside(
    layer: ClassLayer, images: Sequence[Image], *, pixel_bytes: int, size: int | None = None
) -> list[Window]:
    """Blocks in which to read a map, and images that are on its grid.

    ``pixel_bytes`` is the memory that the work on one pixel takes, apart from its values.
    """
    if size is None and not images:
        return list(layer.grid.window.tiles(*_BLOCK_ALONE))
    if size is None:
        sources = [Layout(image.block_shape, image.count * image.itemsize) for image in images]
        pixel_bytes += 4 * sum(image.count for image in images)
        chunks = default_chunks(layer.grid.shape, pixel_bytes, sources=sources)
    else:
        chunks = square_chunks(layer.grid.shape, size)
    return list(windows_of(chunks).values())
