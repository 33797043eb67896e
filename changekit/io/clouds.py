"""Hide what masks mark, and find the band that marks an image's own clouds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from changekit.errors import InputError
from changekit.feedback import tell
from changekit.imagery.band_roles import is_auxiliary, words_of
from changekit.imagery.image import Image
from changekit.imagery.mask_kinds import KINDS, MaskKind, cloud_rank, recognise
from changekit.imagery.sampling import evenly, sample_image
from changekit.imagery.views import Buffered, Masked
from changekit.io.request import MAX_BUFFER, Request
from changekit.io.warp import onto

#: Thin cloud reaches about this far past a tight mask: in metres, and at least in pixels.
RIM_METRES, RIM_PIXELS = 100, 4
_METRES_A_DEGREE = 111_000


def hide(image: Image, masks: Sequence[Image], buffer: int | None = 0) -> Image:
    """The image without what the masks mark, nor anything within ``buffer`` pixels of that."""
    placed = [onto(mask, image.grid, image.name, categories=True, quiet=True) for mask in masks]
    if buffer:
        placed = [Buffered(mask, buffer) for mask in placed]
    return Masked(image, *placed) if placed else image


def own_masks(kind: MaskKind, codes: Image, request: Request) -> list[Image]:
    """The mask that comes with an image, and the rims of its clouds unless a buffer is given."""
    if request.mask_buffer is not None or not kind.tight_clouds:
        return [kind.of(codes)]
    pixels, crs = RIM_PIXELS, codes.grid.crs
    if crs and (crs.is_projected or crs.is_geographic):
        unit = _METRES_A_DEGREE if crs.is_geographic else crs.linear_units_factor[1]
        metres = unit * codes.grid.pixel_area**0.5
        pixels = min(max(RIM_METRES / metres, RIM_PIXELS), MAX_BUFFER)
    return [kind.of(codes), Buffered(kind.tight_clouds.of(codes), pixels)]


def cloud_band(images: Sequence[Image]) -> Image | None:
    """The stored codes of the band, among those of one acquisition, that best marks its clouds."""
    ranked = [
        (rank, number, at)
        for number, image in enumerate(images)
        for at, rank in enumerate(map(cloud_rank, image.band_names))
        if rank is not None
    ]
    names = [name for image in images for name in image.band_names]
    if not ranked or all(map(is_auxiliary, names)):  # then the masks themselves are compared
        return None
    _, number, at = min(ranked)
    codes = images[number].select([at])
    return codes.declaring([replace(codes.bands[0], scale=1.0, offset=0.0, valid_range=None)])


def cloud_masks(bands: Sequence[Image | None], request: Request) -> list[list[Image]]:
    """The masks that each `cloud_band` stands for. Bands of one name are judged together."""
    by_name = defaultdict(list)
    for band in filter(None, bands):
        by_name[band.band_names].append(band)
    kinds = {name: _kind(alike, request) for name, alike in by_name.items()}
    masks = []
    for codes in bands:
        kind = kinds[codes.band_names] if codes else None
        masks.append(own_masks(kind, codes, request) if kind and codes else [])
    return masks


def _kind(alike: list[Image], request: Request) -> MaskKind | None:
    name = str(alike[0].band_names[0])
    if words_of(name) == ["clm"]:  # any bit is a cloud or a shadow
        kind = KINDS["nonzero"]
    else:
        samples = [sample_image(codes, tiles=4).ravel() for codes in evenly(alike, 8)]
        try:
            kind = recognise(alike[0], np.hstack(samples))
        except InputError:
            if request.masks:  # which presumably say how to read it
                return None
            raise InputError("cloud-band-unknown", alike[0].name, band=name) from None
    tell("cloud-band", name, kind=kind.description)
    return replace(kind, of_clouds=True)
