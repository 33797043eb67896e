"""What the whole scene shares of a new pass: a shift such as rain or the season gives, and haze.

It is measured on a fixed sample of pixels, which have records like any other.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from changekit.engine.workers import in_threads
from changekit.imagery.cube import Cube
from changekit.imagery.sampling import sample_tiles
from changekit.support.grid import Window
from changekit.timeseries.monitoring import record
from changekit.timeseries.monitoring.normal import Normal
from changekit.timeseries.monitoring.update import QUIETEST, Look, take_pass
from changekit.timeseries.scan import HISTORY
from changekit.timeseries.signal import REACH

#: Many small tiles, so that some lie between the clouds.
_TILES, _SIDE = 36, 16
#: Neighbours share their noise after smoothing, so only every other one is kept.
_STRIDE = 2
#: In a smaller sample one change could pass for weather, and fewer clear pixels show little.
_FEWEST, _FEWEST_CLEAR = 100, 20
#: The weight of a pass that the sample does not see.
_UNSEEN_WEIGHT = 0.2
#: The 60th percentile of χ² over its degrees of freedom, for one, two and three of them.
_USUAL_SQUARE = 0.708, 0.916, 0.982


class Step(NamedTuple):
    """How one pass is taken."""

    look: Look
    #: What is taken off each channel.
    offset: np.ndarray
    #: Whether it can raise alerts, and whether it is the first that can.
    alerting: bool = False
    first: bool = False


@dataclass(eq=False)
class Sample:
    #: On the scene's grid.
    windows: list[Window]
    records: np.ndarray
    last_clear: np.ndarray
    #: That of the latest pass which showed it well.
    offset: np.ndarray

    @classmethod
    def draw(cls, cube: Cube, normal: Normal, offset: np.ndarray) -> tuple["Sample", np.ndarray]:
        """A sample that has learnt nothing yet, and its values in the cube."""

        def read(tile: Window) -> tuple:
            # The tile is what is read, so that it needs few of a file's blocks.
            window = tile.grow(-REACH) if min(tile.shape) > _SIDE else tile
            values = _read(cube, normal, window)
            return np.fmax.reduce(values[:, :1]), window, values

        tiles = sample_tiles(read, cube.studied, 1, _TILES, _SIDE + 2 * REACH)
        values = np.concatenate([values for _, _, values in tiles], axis=2)
        nothing = np.empty((0, values.shape[2]), np.float16)
        records = record.with_orbits(nothing, normal.channels, normal.orbit_count)
        never = np.zeros(values.shape[2], np.uint16)
        return cls([window for _, window, _ in tiles], records, never, offset), values

    @staticmethod
    def size(windows: list[Window]) -> int:
        """The pixels that it keeps of these windows."""
        return sum(math.prod(-(-side // _STRIDE) for side in window.shape) for window in windows)

    def read(self, cube: Cube, normal: Normal) -> np.ndarray:
        """Its (date, channel, pixel) in a cube."""
        tiles = in_threads(lambda window: _read(cube, normal, window), self.windows)
        return np.concatenate(list(tiles), axis=2)

    def take(self, values: np.ndarray, step: Step, normal: Normal) -> None:
        """Learn from the (channel, pixel) values of a pass."""
        out, look = np.zeros((3, values.shape[1]), np.float16), step.look
        values = values - step.offset[:, None]
        take_pass(self.records, self.last_clear, values, look, normal.sense, normal.rules, out)
        if look.weight > 0.5 and look.unseen_since > look.day:
            self.offset = step.offset

    def weather(self, values: np.ndarray, look: Look) -> tuple[np.ndarray, float]:
        """The offset and the weight of a pass, given its (channel, pixel) values."""
        known = self.records[record.COUNT] >= HISTORY
        if known.sum() < _FEWEST:
            return self.offset, 1.0
        usable = known & np.isfinite(values[0]) & (self.records[record.AGE] == 0)
        if usable.sum() < _FEWEST_CLEAR:
            return self.offset, _UNSEEN_WEIGHT
        forecasts, variances = _forecasts(self.records[:, usable], look, len(values))
        residuals = values[:, usable] - forecasts

        def squares(offset: np.ndarray) -> np.ndarray:
            return ((residuals - offset[:, None]) ** 2).mean(axis=0) / variances

        # From the pixels that moved least to the mode round them: most of a scene may have changed.
        distances = squares(self.offset)
        offset = np.median(residuals[:, distances <= np.quantile(distances, 0.2)], axis=1)
        for _ in range(8):
            distances = squares(offset)
            near = distances <= max(9, np.quantile(distances, 0.1))
            offset = residuals[:, near].mean(axis=1)
        scatter = np.quantile(squares(offset)[near], 0.6) / _USUAL_SQUARE[len(values) - 1]
        weight = min(near.mean() / 0.8, 1) / max(scatter, 1)
        return offset.astype(np.float32), float(weight)


def _read(cube: Cube, normal: Normal, window: Window) -> np.ndarray:
    channels = normal.signal(cube.dates(window.grow(REACH)), len(cube.images), window.shape)
    return channels[..., ::_STRIDE, ::_STRIDE].reshape(*channels.shape[:2], -1)


def _forecasts(records: np.ndarray, look: Look, channels: int) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's forecast as (channel, pixel), and the variance of its residual."""
    level, cosine, sine = (
        record.terms(records, channels, term) for term in (record.LEVEL, record.COSINE, record.SINE)
    )
    rows = records.astype(float)
    d0, d1, d2, u01, u02, u12, noise = rows[: record.COUNT]
    bias_variance, *bias = rows[record.orbit_row(channels, look.orbit) :][: 1 + channels]
    doubt = d0 + d1 * (u01 + look.cosine) ** 2 + d2 * (u02 + u12 * look.cosine + look.sine) ** 2
    variances = (doubt + bias_variance + 1) * np.maximum(noise, QUIETEST)
    return level + cosine * look.cosine + sine * look.sine + bias, variances
