"""Estimate how far the content of AFTER lies from that of BEFORE.

Patches are matched by phase correlation of their edge strength, which survives changes of
season and sensor. The estimate is trusted only if patches from all over the scene agree.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from changekit.imagery.sampling import evenly
from changekit.notices import Notice, notice
from changekit.support.grid import Window

PATCH = 192
MIN_PATCH = 32
MAX_PATCHES = 16
#: A peak counts when it stands this many standard deviations above its surface.
MIN_PEAK = 8.0
#: Nor may another reach this share of it, as with the repeating pattern of fields or streets.
MAX_RIVAL = 0.7
#: A peak's place is uncertain by about this many pixels, divided by its height.
BLUR = 3.0
#: The share of the patches with a peak that must lie near the estimate: within a pixel,
#: or two for a long shift.
MIN_AGREEMENT = 0.7
#: The estimate is rounded to this share of a pixel.
STEP = 0.05
#: The logarithmic scale starts at this share of a band's mean size.
KNEE = 0.3
#: Half a pixel, less the amount by which matching falls short of it.
NOTICEABLE = 0.38

Tiles = Sequence[tuple[np.ndarray, ...]]


class Shift(NamedTuple):
    """How far down and to the right things appear in AFTER, in pixels."""

    rows: float
    columns: float
    #: How uncertain that is.
    error: float

    @property
    def noticeable(self) -> bool:
        return self.length - self.error > NOTICEABLE

    @property
    def length(self) -> float:
        return math.hypot(self.rows, self.columns)

    @property
    def described(self) -> Notice:
        across, down = "right" if self.columns >= 0 else "left", "down" if self.rows >= 0 else "up"
        return notice("shift", x=abs(self.columns), across=across, y=abs(self.rows), down=down)


class Matches(NamedTuple):
    """The shifts of those patches that match, out of so many tried."""

    shifts: list[Shift]
    tried: int

    @property
    def common(self) -> Shift | None:
        """The one shift that they agree on, if they do."""
        if len(self.shifts) < max(2, self.tried / 4):
            return None
        found = np.array(self.shifts)
        centre = np.median(found[:, :2], axis=0)
        distances = np.hypot(*(found[:, :2] - centre).T)
        if np.mean(distances <= np.clip(np.hypot(*centre) / 2, 1, 2)) < MIN_AGREEMENT:
            return None
        rows, columns = (np.round(centre / STEP) * STEP).tolist()
        spread = max(np.quantile(distances, MIN_AGREEMENT), np.median(found[:, 2]))
        return Shift(rows, columns, float(spread / math.sqrt(len(found))))

    @property
    def usual_length(self) -> float:
        """How far apart half of the patches surely lie, in any direction; 0 if few match."""
        if len(self.shifts) < max(2, self.tried / 2):
            return 0.0
        return float(np.median([max(shift.length - shift.error, 0) for shift in self.shifts]))


def glance(tiles: Tiles) -> Matches:
    """A few small patches. They rule out a shift in most pairs, which saves matching the rest."""
    return match_patches(tiles, most=5, crop=96)


def match_patches(tiles: Tiles, most: int = MAX_PATCHES, crop: int = PATCH) -> Matches:
    """Match patches spread over the sampled (before, after) tiles."""
    # One patch can match by chance, so a small scene is cut into several.
    side = min(PATCH, math.ceil(max(tiles[0][0].shape[1:]) / 2)) if len(tiles) == 1 else PATCH
    patches = [(a[:, *cut], b[:, *cut]) for a, b in tiles for cut in _patches(a, side)]
    patches = evenly(patches, most)
    matches = (match(a[:, :crop, :crop], b[:, :crop, :crop]) for a, b in patches)
    return Matches([shift for shift in matches if shift], len(patches))


def search_shift(tiles: Tiles) -> Shift | None:
    """The common shift, with a second try on a logarithmic scale, where speckle drowns less."""
    return (
        match_patches(tiles).common
        or match_patches([tuple(map(logarithmic, t)) for t in tiles]).common
    )


def logarithmic(tile: np.ndarray) -> np.ndarray:
    knees = KNEE * np.nanmean(np.abs(tile), axis=(1, 2), keepdims=True)
    return np.arcsinh(tile / np.where(knees > 0, knees, 1))


def has_data(patch: np.ndarray) -> bool:
    return bool(np.isnan(patch[0, ::4, ::4]).mean() < 0.6)


def match(before: np.ndarray, after: np.ndarray) -> Shift | None:
    """One patch's shift, if it is plain."""
    shape = before.shape[1:]
    down, across, weight = _frequencies(*shape)
    cross = np.fft.rfft2(_edges(after)) * np.fft.rfft2(_edges(before)).conj()
    if not cross.any():
        return None
    cross *= weight / np.maximum(np.abs(cross), np.finfo(np.float32).tiny)
    surface = np.fft.irfft2(cross, shape)
    row, column = np.unravel_index(surface.argmax(), shape)
    peak = surface[row, column] / surface.std()
    rival = np.roll(surface, (3 - row, 3 - column), (0, 1))
    rival[:7, :7] = 0
    if peak < MIN_PEAK or rival.max() > MAX_RIVAL * surface.max():
        return None
    near = np.arange(-1, 1 + STEP, STEP)
    rows, columns = (
        (at + n // 2) % n - n // 2 + near for at, n in zip((row, column), shape, strict=True)
    )
    cross[:, 1:] *= 2  # these stand for the negative frequencies too
    turn = 2j * np.pi
    fine = np.exp(turn * np.outer(rows, down)) @ cross @ np.exp(turn * np.outer(across, columns))
    row, column = np.unravel_index(fine.real.argmax(), fine.shape)
    return Shift(float(rows[row]), float(columns[column]), float(BLUR / peak))


def _patches(tile: np.ndarray, side: int) -> list[tuple[slice, slice]]:
    """Equal parts of a tile, without those that are mostly gaps."""
    whole = Window(0, 0, *tile.shape[1:])
    height, width = (size // math.ceil(size / side) for size in whole.shape)
    if min(height, width) < MIN_PATCH:
        return []
    cuts = [
        part.within(whole) for part in whole.tiles(height, width) if part.shape == (height, width)
    ]
    return [cut for cut in cuts if has_data(tile[:, *cut])]


@lru_cache(4)
def _frequencies(height: int, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Down and across, and their weights: the highest hold mostly speckle and aliasing."""
    down, across = np.fft.fftfreq(height), np.fft.rfftfreq(width)
    return down, across, np.exp(-(down[:, None] ** 2 + across**2) / (2 * 0.2**2)).astype(np.float32)


def _edges(patch: np.ndarray) -> np.ndarray:
    """Edge strength, tapered to the sides. Gaps are neutral: both dates share their outline."""
    bands = patch[:: math.ceil(len(patch) / 3)]
    down, across = np.gradient(bands, axis=(1, 2))
    strength = np.sqrt(down * down + across * across)
    valid = np.isfinite(strength[0])
    if not valid.any():
        return np.zeros(valid.shape, np.float32)
    strength[:, ~valid] = 0
    typical = np.maximum(strength.mean(axis=(1, 2), keepdims=True), np.finfo(np.float32).tiny)
    edges = np.sqrt((strength / typical).sum(axis=0))
    taper = np.outer(*(np.hanning(size).astype(np.float32) for size in valid.shape))
    return (edges - edges[valid].mean()) * valid * taper
