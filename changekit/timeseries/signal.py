"""From a date's bands to a few smoothed channels, in which noise adds and has a size of 1."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from changekit.change.event_table import EVENTS, normalised_difference
from changekit.compiled.jit import in_place
from changekit.compiled.simd import WIDTH, copysign, load, log, sqrt, store, zero_at_gaps, zeros
from changekit.features.filters import gaussian_taps
from changekit.imagery.band_roles import POLARISATIONS, require_roles
from changekit.imagery.cube import Cube

#: The margin that smoothing uses up.
REACH = 3
_OF_LIGHT = "reflectance", "index"
_NEPERS = math.log(10) / 10  # of power, in a decibel


@dataclass(frozen=True, eq=False)
class Signal:
    #: The bands that are used. With ``index``, their normalised difference is the one quantity.
    positions: tuple[int, ...]
    index: bool
    #: Each quantity x becomes asinh(x / knee), a logarithm that bears zero; or stays, if it is 0.
    knees: np.ndarray
    #: From quantities to channels.
    matrix: np.ndarray
    speckled: bool
    #: An event's least fall, in the units of the first ``matrix``, and its observations.
    least: float = 0.0
    needed: int = 3
    #: Whether clouds may hide the ground, and leaves come and go.
    optical: bool = False
    #: The deviation, in pixels, with which speckle is smoothed.
    speckle_sigma: float = 1.1

    @classmethod
    def fit(cls, cube: Cube, event: str | None) -> "Signal":
        """With a channel for each quantity, in which 0.1 is a change of about a tenth."""
        first = cube.images[0]
        positions, least, needed = tuple(range(first.count)), 0.0, 3
        if event:
            indicators = {indicator.roles: indicator for indicator in EVENTS[event]}
            roles = require_roles(
                list(indicators),
                first.band_names,
                first.files,
                image=cube.name,
                event=event,
            )
            positions, indicator = tuple(roles.values()), indicators[tuple(roles)]
            least, needed = indicator.least_fall, indicator.observations
        index = bool(event) and len(positions) == 2
        meanings = [cube.radiometry[0][at] for at in positions]
        radar = any(one.role in POLARISATIONS or one.is_backscatter for one in meanings)
        if index:
            meanings[0].require()
        knees, gains = ([0.0], [1.0]) if index else _scales(cube, positions, radar)
        least *= _NEPERS if radar else 1
        signal = cls(positions, index, np.array(knees, "f4"), np.diag(gains).astype("f4"), radar)
        speckled = radar or (len(positions) < 3 and not index and _is_speckled(signal, cube))
        optical = not speckled or meanings[0].quantity in _OF_LIGHT
        return replace(signal, speckled=speckled, optical=optical, least=least, needed=needed)

    @cached_property
    def taps(self) -> np.ndarray:
        if self.speckled:
            return gaussian_taps(self.speckle_sigma, REACH / self.speckle_sigma)
        return np.pad(gaussian_taps(0.7), 1)

    def __call__(self, dates: Iterable[np.ndarray], count: int, shape: Sequence[int]) -> np.ndarray:
        """The (date, channel, y, x) of ``shape``, from (band, y, x) that are `REACH` wider."""
        height, width = shape
        channels, size = self.matrix.shape[1], (height + 2 * REACH) * (width + 2 * REACH)
        # Lanes run past the end of each plane.
        memory = np.empty(count * channels * height * width + WIDTH, np.float32)
        raw = np.zeros((len(self.knees), size + 2 * WIDTH), np.float32)
        mixed = np.zeros((channels + 1, size + 2 * WIDTH), np.float32)
        line = np.zeros((2, width + 2 * REACH + 2 * WIDTH), np.float32)
        for at, bands in enumerate(dates):
            raw[:, :size] = self.quantities(bands).reshape(-1, size)
            _mix(raw, self.knees, self.matrix, mixed)
            _smooth(mixed, self.taps, height, width, line, memory[at * channels * height * width :])
        return memory[:-WIDTH].reshape(count, channels, height, width)

    def quantities(self, bands: np.ndarray) -> np.ndarray:
        """The bands that are used, or their index, from (..., band, y, x)."""
        if self.positions == tuple(range(bands.shape[-3])) and not self.index:
            return bands
        chosen = bands[..., self.positions, :, :]
        return normalised_difference(*np.split(chosen, 2, axis=-3)) if self.index else chosen


def _scales(cube: Cube, positions: Sequence[int], radar: bool) -> tuple[list[float], list[float]]:
    """The knee and the gain of each band."""
    typical, knees, gains = [], [], []
    for at in positions:
        values = np.concatenate([tile[:, at, ::3, ::3].ravel() for tile in cube.tiles])
        values = values[np.abs(values) < 1e18]
        if not values.size:  # the data lies between the pixels that were taken
            values = np.concatenate([tile[:, at][np.isfinite(tile[:, at])] for tile in cube.tiles])
        low, middle, high = np.quantile(values, [0.02, 0.5, 0.98]).tolist()
        meaning = cube.radiometry[0][at]
        if meaning.quantity == "db":
            knee, gain = 0.0, _NEPERS * meaning.scale
        elif meaning.quantity == "index":
            knee, gain = 0.0, meaning.scale
        elif middle <= 0 or low < -0.25 * high:
            knee, gain = 0.0, 1 / (max(high, -low) or 1)
        else:
            knee, gain = 0.2 * middle, 2.0 if meaning.quantity == "amplitude" else 1.0
            typical.append(middle)
        knees.append(knee)
        gains.append(gain)
    if len(typical) > 2 and not radar and max(typical) < 50 * min(typical):
        # The visible bands of dark ground are mostly haze, which a logarithm would magnify.
        knees = [knee and 0.5 * float(np.median(typical)) for knee in knees]
    return knees, gains


def _is_speckled(signal: Signal, cube: Cube) -> bool:
    """Whether the differences between dates are unrelated two pixels apart."""
    agreeing = count = 0
    for tile in map(signal.quantities, cube.tiles):
        with np.errstate(all="ignore"):
            steps = np.diff(tile[:40, 0, :48, :48], axis=0)
            across = steps[..., 2:] - steps[..., :-2]
            # Scene-wide weather cancels in both; noise that is white gives the near one its size.
            near, far = np.abs(across[..., :-6]), np.abs(steps[..., 8:] - steps[..., :-8])
        both = np.isfinite(near + far) & (near != far)
        agreeing, count = agreeing + (near < far)[both].sum(), count + both.sum()
    return bool(count > 100 and agreeing < 0.56 * count)


@in_place
def _mix(raw: np.ndarray, knees: np.ndarray, matrix: np.ndarray, mixed: np.ndarray) -> None:
    """The channels, with 0 at gaps, and after them a row that is 1 where there is data."""
    length, channels = raw.shape[1], matrix.shape[1]
    for start in range(0, length - WIDTH, WIDTH):
        gaps = zeros(raw)
        for band in range(len(raw)):
            value = load(raw, band * length + start)
            gaps += value * value * 1e3 * 0  # NaN too for infinity, and fill such as -3.4e38
            if knees[band]:
                size = copysign(value, 1) * (1 / knees[band])
                store(
                    raw, band * length + start, copysign(log(size + sqrt(size * size + 1)), value)
                )
        for channel in range(channels):
            total = zeros(raw)
            for band in range(len(raw)):
                total += load(raw, band * length + start) * matrix[band, channel]
            store(mixed, channel * length + start, zero_at_gaps(total, gaps))
        store(mixed, channels * length + start, zero_at_gaps(zeros(raw) + 1, gaps))


@in_place
def _smooth(
    mixed: np.ndarray, taps: np.ndarray, height: int, width: int, line: np.ndarray, out: np.ndarray
) -> None:
    """Weighted means of what has data, and NaN at the gaps, as flat (channel, y, x)."""
    channels, length, wide = len(mixed) - 1, mixed.shape[1], width + 2 * REACH
    for channel in range(channels):
        for y in range(height):
            for x in range(0, wide, WIDTH):
                total = weight = zeros(mixed)
                for tap in range(2 * REACH + 1):
                    total += load(mixed, channel * length + (y + tap) * wide + x) * taps[tap]
                    weight += load(mixed, channels * length + (y + tap) * wide + x) * taps[tap]
                store(line[0], x, total)
                store(line[1], x, weight)
            for x in range(0, width, WIDTH):
                total = weight = zeros(mixed)
                for tap in range(2 * REACH + 1):
                    total += load(line[0], x + tap) * taps[tap]
                    weight += load(line[1], x + tap) * taps[tap]
                clear = load(mixed, channels * length + (y + REACH) * wide + x + REACH)
                store(out, (channel * height + y) * width + x, total * clear / (weight * clear))
