"""The tiles that the page draws: the two dates, and the map."""

import io
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from PIL import Image

from changekit.app.pyramid import Pyramid, means, step_for
from changekit.change.model import Model
from changekit.errors import InputError
from changekit.features.filters import with_halo
from changekit.imagery.pair import Pair
from changekit.reports.stretch import Stretch
from changekit.support.grid import Window
from changekit.support.legend import NODATA

#: The side of a tile, in cells.
TILE = 256
_WHOLE_BYTES, _KEPT_BYTES = 96 * 2**20, 24 * 2**20
_WHOLE_CELLS = 2_000_000
_FIT_PIXELS, _FIT_SIDE = 50_000, 512
_UNSEEN, _DOUBT = ("#1d2329", "#dfe5ea"), "#ff00d0"


class Pictures:
    """Both dates in any bands, under one contrast for all tiles."""

    def __init__(self, pair: Pair, guess: Model | None) -> None:
        self._pair, self._guess = pair, guess
        layers, scene = pair.before.count + pair.after.count, pair.clipped.grid.window
        step = step_for(scene, min(_WHOLE_CELLS, _WHOLE_BYTES / 4 / layers))
        self.pyramid = Pyramid(means(pair.clipped), scene, layers, step, _KEPT_BYTES)
        self._stretch = lru_cache(maxsize=64)(self._fit)
        self._sample = lru_cache(maxsize=2)(self._draw)

    def tile(
        self,
        date: int,
        window: Window,
        step: int,
        bands: tuple[int, ...],
        clip: float,
        within: Window | None,
    ) -> bytes:
        """A picture with ``clip`` per cent lost at either end, of the scene or of ``within``."""
        count = (self._pair.before, self._pair.after)[date].count
        if not (1 <= len(bands) <= 3 and set(bands) <= set(range(count)) and 0 <= clip < 50):
            raise InputError("page-bands", count=count)
        layers = np.add(bands, date * self._pair.before.count)
        values = self.pyramid.read(window, step)[layers]
        picture = Image.fromarray(self._stretch(date, bands, clip, within)(values))
        if step == 1 or np.isnan(values).any():
            return _encoded(picture, "PNG", compress_level=1)
        return _encoded(picture.convert("RGB"), "JPEG", quality=90)

    def _fit(
        self, date: int, bands: tuple[int, ...], clip: float, within: Window | None
    ) -> Stretch:
        *dates, steady = self._sample(within)
        return Stretch.fit(dates[date][list(bands)], steady | (clip == 0), clip)

    def _draw(self, within: Window | None) -> list[np.ndarray]:
        """Some pixels of both dates, as (band, pixel), and whether each seems unchanged."""
        tiles = list(self._pair.sample())
        if within:
            excess = np.maximum(np.subtract(within.shape, _FIT_SIDE), 0) // 2
            tiles = [self._pair.clipped.read(Window(*np.add(within, [*excess, *-excess]).tolist()))]
        every = sum(tile[0][0].size for tile in tiles) // _FIT_PIXELS + 1
        drawn = []
        for tile in tiles:
            steady = np.ones(tile[0].shape[1:], bool)
            if (guess := self._guess) and guess.alignment == 1:
                steady = guess.evidence(*with_halo(tile, guess.halo)) < 0
            drawn.append(
                [one.reshape(*one.shape[:-2], -1)[..., ::every] for one in (*tile, steady)]
            )
        return [np.concatenate(parts, axis=-1) for parts in zip(*drawn, strict=True)]


def map_tile(classes: np.ndarray, colours: Sequence[str]) -> bytes:
    """A PNG of the kinds of change: clear where there is none, and striped where not seen."""
    stripes = np.indices(classes.shape).sum(axis=0) // 2 % 2
    places = np.where(classes == NODATA, len(colours) + stripes, classes)
    picture = Image.fromarray(places.astype(np.uint8))
    picture.putpalette(b"".join(bytes.fromhex(colour[1:]) for colour in (*colours, *_UNSEEN)))
    return _encoded(picture, "PNG", compress_level=1, transparency=0)


def doubt_tile(log_odds: np.ndarray) -> bytes:
    """A PNG that is opaque where change is as likely as not, and clears as the model grows sure."""
    against = np.exp(-np.abs(np.nan_to_num(log_odds, nan=np.inf)))
    doubt = 2 * against / (1 + against)
    picture = Image.new("RGBA", doubt.shape[::-1], _DOUBT)
    picture.putalpha(Image.fromarray((255 * doubt**2).astype(np.uint8)))
    return _encoded(picture, "PNG", compress_level=1)


def _encoded(picture: Image.Image, kind: str, **options: int) -> bytes:
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()
