"""Find fill that a file does not declare as nodata, or declares for each colour of a picture."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from changekit.imagery.image import Band, Image, Mapped
from changekit.imagery.values import decode

#: No measurement has these values, so they are fill in any band.
MARKERS = (-9999, -32767, -32768, -99999, -999999, -(2**31), 2**31 - 1, 2**32 - 1)
#: These may also be dark water or a saturated roof. They are fill only where
#: the data does not fade into them.
EXTREMES = (0, 255, -999, 32767, 65535, -128, 127, -np.inf)
#: Unless values are bytes, these are fill in any shape if no data comes near them.
_USUAL = 0, 65535, -np.inf
#: The share of a tile's side that a border must run along, and the least such side.
_BORDER_LENGTH, _BORDER_SIDE = 0.25, 32
#: One band with no more values than this is a map of classes.
_MOST_CLASSES = 48


@dataclass(frozen=True)
class Fill:
    """The stored values that are fill."""

    #: Those that a sample showed.
    seen: tuple[float, ...] = ()
    #: Those that it did not show, but that cannot be data in this image.
    foreseen: tuple[float, ...] = ()
    #: A band and a value, where that band has fill that the others lack.
    of_one_band: tuple[tuple[int, float], ...] = ()

    @property
    def shown(self) -> tuple[float, ...]:
        """All that the sample showed."""
        return tuple(dict.fromkeys([*self.seen, *(value for _, value in self.of_one_band)]))

    def hide(self, values: np.ndarray, bands: Sequence[Band]) -> None:
        """Put NaN in its place among decoded (..., band, y, x) values."""
        stored = (*self.seen, *self.foreseen)
        markers = [_decoded(value, bands) for value in stored if value in MARKERS]
        if markers:
            lowest, highest = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
            for marker in markers:
                if ((lowest <= marker) & (marker <= highest)).any():
                    np.copyto(values, np.nan, where=values == marker)
        for value in stored:
            same = None if value in MARKERS else _in_all_bands(values, _decoded(value, bands))
            if same is not None:
                np.copyto(values, np.nan, where=same[..., None, :, :])
        for at, value in self.of_one_band:
            band = values[..., at, :, :]
            np.copyto(band, np.nan, where=band == _decoded(value, bands)[at])


def find_fill(bands: Sequence[Band], tiles: Sequence[np.ndarray]) -> Fill:
    """From decoded tiles of one image or of a series, each (band, y, x) or (date, band, y, x)."""
    tiles = [tile.reshape(-1, *tile.shape[-3:]) for tile in tiles]
    if not tiles:
        return Fill()
    lowest = min(np.nan_to_num(np.fmin.reduce(t, axis=None), neginf=-np.inf) for t in tiles)
    highest = max(np.nan_to_num(np.fmax.reduce(tile, axis=None)) for tile in tiles)
    pixels = _some_pixels(tiles)
    in_bytes = bool(lowest >= -128 and highest <= 255 and not (pixels % 1).any())
    of_classes = len(pixels) == 1 and len(np.unique(pixels)) <= _MOST_CLASSES
    seen, foreseen = [], []
    for stored in (*MARKERS, *EXTREMES):
        if of_classes and abs(stored) <= 255:
            continue
        value = _decoded(stored, bands)
        possible = ((lowest <= value) & (value <= highest)).any()
        if stored in MARKERS:
            found = possible and any((tile == value).any() for tile in tiles)
            # Decoding has hidden the limits of integers, and unsigned ones hold no other marker.
            expected = not in_bytes and any(band.signed for band in bands)
        else:
            expected = not in_bytes and stored in _USUAL and _share_near(pixels, value) == 0
            found = possible and any(_in_all_bands(tile, value) is not None for tile in tiles)
            found = found and (expected or _is_fill(tiles, pixels, value, stored, in_bytes))
        if found:
            seen.append(stored)
        elif expected and stored != -np.inf:
            foreseen.append(stored)
    alone = () if in_bytes or len(bands) == 1 else _fill_of_single_bands(bands, tiles, seen)
    return Fill(tuple(seen), tuple(foreseen), alone)


def _fill_of_single_bands(
    bands: Sequence[Band], tiles: list[np.ndarray], seen: Sequence[float]
) -> tuple[tuple[int, float], ...]:
    """The bands of a satellite end at different places, and each may be a file of its own."""
    found: list[tuple[int, float]] = []
    for at, band in enumerate(bands):
        values = {stored: _decoded(stored, [band]) for stored in (0, 65535)}
        held = [key for key in values if any((t[:, at] == values[key]).any() for t in tiles)]
        if not held:
            continue
        planes = []
        for tile in tiles:
            rest = tile.copy()
            Fill(tuple(seen)).hide(rest, bands)
            planes.append(rest[:, [at]])
        levels = np.unique(_some_pixels(planes))
        if len(levels) > _MOST_CLASSES:  # or it is empty, or of flags
            held = [stored for stored in held if not _is_next_step(values[stored].item(), levels)]
            found += [(at, stored) for stored in find_fill([band], planes).seen if stored in held]
    return tuple(found)


def _is_next_step(value: float, levels: np.ndarray) -> bool:
    """Whether a band has so few levels, as a count has, that the value is just the next of them."""
    others = levels[levels != value]
    return bool(len(others) <= 255 and np.abs(others - value).min() < 0.1 * np.ptp(others))


def _is_fill(
    tiles: list[np.ndarray], pixels: np.ndarray, value: np.ndarray, stored: float, in_bytes: bool
) -> bool:
    """Whether the pixels with this value in all bands are areas that end abruptly."""
    if stored in (255, 127, -128) and pixels.size and pixels.max() > 255:
        return False  # it is no extreme of these values
    if stored == 127 and not (pixels < 0).any():
        return False
    found = [(tile, _in_all_bands(tile, value)) for tile in tiles]
    areas = [(tile, same) for tile, same in found if same is not None]
    count = sum(same.sum() for _, same in areas)
    if count < 20 or sum((same & (_neighbours(same) > 0)).sum() for _, same in areas) < 0.8 * count:
        return False
    if not _ends_abruptly(areas, pixels, value):
        return False
    if not in_bytes:
        return True
    # Saturated radar ends as abruptly, so one band of bytes must have the shape of a border.
    share = count / sum(tile[:, 0].size for tile in tiles)
    if len(pixels) >= 3 and _share_near(pixels, value) < 0.02 * share:
        return True
    return any(_is_border(*date) for tile, same in areas for date in zip(tile, same, strict=True))


def _ends_abruptly(areas: list[tuple], pixels: np.ndarray, value: np.ndarray) -> bool:
    """Whether the ground beside the areas is like any other, and does not fade into the value."""
    rims, beyond, loose = [], [], 0
    for tile, same in areas:
        grown = [same]
        for _ in range(3):
            grown.append(grown[-1] | (_neighbours(grown[-1]) > 0))
        rims.append(np.moveaxis(tile, 1, 0)[:, grown[1] & ~same])
        beyond.append(np.moveaxis(tile, 1, 0)[:, grown[3] & ~grown[2]])
        loose += int(np.count_nonzero(same & (_neighbours(same) < 2)))
    rim, further, usual = (
        _contrast(p, value) for p in (np.hstack(rims), np.hstack(beyond), pixels)
    )
    if not (rim.size and further.size and usual.size) or np.median(rim) >= 0.4 * np.median(usual):
        return True
    # Fill may also lie beside dark water. Its edge is then clean, unlike that of clipped noise.
    return bool(loose < 0.1 * rim.size and np.median(rim) > 0.7 * np.median(further))


def _decoded(stored: float, bands: Sequence[Band]) -> np.ndarray:
    """What each band reads for a stored value, as (band, 1, 1). NaN if it is declared nodata."""
    shape = len(bands), 1, 1
    values = decode(np.full(shape, float(stored)), bands, np.empty(shape, np.float32))
    values[[band.scale == 0 for band in bands]] = np.nan  # there, all stored values read alike
    return values


def _some_pixels(tiles: list[np.ndarray]) -> np.ndarray:
    """A few thousand finite (band, pixel) values."""
    step = max(round((sum(tile[:, 0].size for tile in tiles) / 20_000) ** 0.5), 1)
    parts = [np.moveaxis(tile[..., ::step, ::step], 1, 0) for tile in tiles]
    pixels = np.hstack([part.reshape(len(part), -1) for part in parts])
    return pixels[:, np.isfinite(pixels).all(axis=0)]


def _in_all_bands(values: np.ndarray, value: np.ndarray) -> np.ndarray | None:
    """Where every band has its value, or None if that is nowhere."""
    same = values[..., 0, :, :] == value[0]
    for at in range(1, len(value)):
        if same.any():
            same &= values[..., at, :, :] == value[at]
    return same if same.any() else None


def _neighbours(marked: np.ndarray) -> np.ndarray:
    """For each pixel, how many of the four beside it are marked."""
    count = np.zeros(marked.shape, np.uint8)
    count[..., 1:, :] += marked[..., :-1, :]
    count[..., :-1, :] += marked[..., 1:, :]
    count[..., 1:] += marked[..., :-1]
    count[..., :-1] += marked[..., 1:]
    return count


def _contrast(pixels: np.ndarray, value: np.ndarray) -> np.ndarray:
    """How far from the value each of the other (band, pixel) values lies."""
    with np.errstate(over="ignore"):
        if np.isneginf(value).any():  # in decibels, which is an amplitude of zero
            distances = (10 ** (pixels / 20)).max(axis=0)
        else:
            distances = np.abs(pixels - value[:, 0]).max(axis=0)
    return distances[distances > 0]


def _share_near(pixels: np.ndarray, value: np.ndarray) -> float:
    """The share of the other pixels that come close to the value."""
    distances = _contrast(pixels, value)
    return float(np.mean(distances < 0.1 * np.median(distances))) if distances.size else 1.0


def _is_border(tile: np.ndarray, same: np.ndarray) -> bool:
    """Whether nearly all the marked pixels of a (band, y, x) tile run in from its sides."""
    if min(same.shape) < _BORDER_SIDE or not same.any():
        return False
    outer, is_long = np.zeros_like(same), False
    for turn in range(4):
        marked, data = np.rot90(same, turn), np.rot90(~same & ~np.isnan(tile[0]), turn)
        leading = marked & ~np.logical_or.accumulate(data, axis=1)
        is_long |= leading.any(axis=1).mean() >= _BORDER_LENGTH
        outer |= np.rot90(leading, -turn)
    return bool(is_long and outer.sum() >= 0.9 * same.sum())


def with_colour_nodata(image: Image, given: float | None, *, rgb: bool = False) -> Image:
    """In a picture, black or white is missing only where every band has it.

    A roof may saturate one channel, and a shadow empty one. ``rgb`` says that the bands are tagged
    as colours; otherwise only a value that the user has ``given`` is taken so.
    """
    data = [at for at, band in enumerate(image.bands) if not band.optional]
    fill = image.bands[0].nodata
    plain = all(
        (band.nodata, band.scale, band.offset, band.integer) == (fill, 1, 0, True)
        for band in image.bands
    )
    picture = rgb or given == 255 or (given == 0 and len(data) <= 4)
    if not (
        plain and picture and image.itemsize == 1 and len(data) >= 3 and fill in ((0,), (255,))
    ):
        return image
    image.bands = tuple(replace(band, nodata=()) for band in image.bands)
    return Mapped(image, partial(_without_colour, data, fill[0]), image.bands)


def _without_colour(bands: list[int], fill: float, values: np.ndarray) -> np.ndarray:
    missing = np.logical_and.reduce([values[at] == fill for at in bands])
    np.copyto(values, np.nan, where=missing)
    return values
