"""Any bands, in any unit, as the kind of RGB picture that a network was trained on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from changekit.features.projection import typical_size
from changekit.imagery.band_roles import band_roles

MOST_BANDS = 6
_KNEE = 0.7  # of a band's mean size
_LIMIT = 3.0  # deviations
_GREY, _CONTRAST = 0.45, 0.225  # the mean and the deviation of photographs


@dataclass(frozen=True, eq=False)
class Rendering:
    """(asinh(band / knee) − centre) / spread, and two ways to average those.

    asinh tames speckle and glints. Each date has its own rendering, which evens out their light.
    """

    #: Rows of knees, centres and spreads, with a column for each band.
    stretch: np.ndarray
    #: The weights of the bands in red, green and blue, and then in each of a few broad bands.
    mixture: np.ndarray

    def __post_init__(self) -> None:
        arrays = self.stretch, self.mixture
        if not (
            all(a.ndim == 2 and a.dtype == np.float32 and np.isfinite(a).all() for a in arrays)
            and self.stretch.shape == (3, self.mixture.shape[1])
            and len(self.mixture) > 3
            and (self.stretch[::2] > 0).all()
        ):
            raise ValueError("the parts of the rendering do not fit together")

    @classmethod
    def fit(cls, pixels: np.ndarray, names: Sequence[str | None]) -> "Rendering":
        """Fit to valid (band, pixel). The bands' names may be left out."""
        knees = _KNEE * np.array([typical_size(band) for band in pixels])
        values = np.arcsinh(pixels / knees[:, None])
        values = np.clip(values, *np.quantile(values, [0.001, 0.999], axis=1, keepdims=True))
        stretch = [knees, values.mean(axis=1), np.maximum(values.std(axis=1), 1e-3)]
        each = np.eye(len(pixels))
        broad = [run.mean(axis=0) for run in np.array_split(each, min(len(each), MOST_BANDS))]
        mixture = [*rgb_mixture(names or [None] * len(pixels)), *broad]
        return cls(np.array(stretch, np.float32), np.array(mixture, np.float32))

    @property
    def broad_count(self) -> int:
        return len(self.mixture) - 3

    def picture(self, bands: np.ndarray) -> np.ndarray:
        """(3, y, x), from about 0 to 1, and NaN at gaps."""
        return _GREY + _CONTRAST * self._mix(bands, self.mixture[:3])

    def broad_bands(self, bands: np.ndarray) -> np.ndarray:
        return self._mix(bands, self.mixture[3:])

    def _mix(self, bands: np.ndarray, mixture: np.ndarray) -> np.ndarray:
        mixed = np.zeros((len(mixture), *bands.shape[1:]), np.float32)
        for band, (knee, centre, spread), weights in zip(
            bands, self.stretch.T, mixture.T, strict=True
        ):
            if weights.any():
                with np.errstate(over="ignore"):
                    level = np.clip((np.arcsinh(band / knee) - centre) / spread, -_LIMIT, _LIMIT)
                for row in np.flatnonzero(weights):
                    mixed[row] += weights[row] * level
        return mixed


def rgb_mixture(names: Sequence[str | None]) -> np.ndarray:
    """(colour, band) weights: true colour if the names allow, and else the bands in thirds."""
    roles, each = band_roles(names), np.eye(len(names))
    if roles.keys() >= {"red", "green", "blue"}:
        return each[[roles["red"], roles["green"], roles["blue"]]]
    if len(names) <= 3:
        return np.array([each[0], each[1] if len(names) == 3 else each.mean(axis=0), each[-1]])
    return np.array([third.mean(axis=0) for third in np.array_split(each, 3)][::-1])


def without_gaps(picture: np.ndarray) -> np.ndarray:
    """Gaps take the mean of the nearest data, so that they draw neither edges nor specks."""
    gaps = np.isnan(picture)
    if not gaps.any() or gaps.all():
        return np.where(gaps, np.float32(_GREY), picture)
    _, height, width = picture.shape
    even = np.pad(picture, ((0, 0), (0, height % 2), (0, width % 2)), "edge")
    corners = np.array([even[:, y::2, x::2] for y in (0, 1) for x in (0, 1)])
    with np.errstate(invalid="ignore"):
        halved = np.nansum(corners, axis=0) / (~np.isnan(corners)).sum(axis=0, dtype=np.float32)
    coarse = without_gaps(halved).repeat(2, axis=1).repeat(2, axis=2)
    return np.where(gaps, coarse[:, :height, :width], picture)
