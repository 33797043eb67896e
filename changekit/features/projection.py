"""Reduce any number of bands at two dates to a few planes: brightness, colour and alteration."""

import math
from dataclasses import dataclass

import numpy as np

from changekit.compiled.jit import in_place
from changekit.compiled.simd import (
    WIDTH,
    at_most,
    copysign,
    load,
    log,
    multiply_add,
    scratch,
    sqrt,
    store,
    whole_lanes,
    zero_at_gaps,
    zeros,
)

#: The planes that come first; the colours follow.
VALID, ALTERATION, BEFORE, AFTER, COLOURS = range(5)

_KNEE = 0.7  # of a band's mean size
_MOST_COLOURS = 2  # for each date
_MAD_ROUNDS = 5
_LARGEST = 1e9  # in knees, so that its square is finite


@dataclass(frozen=True, eq=False)
class Projection:
    """matrix · (asinh(band / knee) − centre), over the bands of both dates.

    asinh is a logarithm above the knee, which suits speckle and illumination, and is linear round
    zero, which suits signed indices. The rows of the matrix are each date's brightness, then
    ``colours`` principal components of what is left of each date, then the variates of iteratively
    reweighted multivariate alteration detection (IR-MAD), of which only the size is kept.
    """

    knees: np.ndarray
    centre: np.ndarray
    matrix: np.ndarray
    colours: int

    def __post_init__(self) -> None:
        rows, bands = self.matrix.shape
        arrays = self.knees, self.centre, self.matrix
        if not (
            self.knees.shape == self.centre.shape == (bands,)
            and self.colours in range(rows - 2)
            and all(array.dtype == np.float32 and np.isfinite(array).all() for array in arrays)
        ):
            raise ValueError("the parts of the projection do not fit together")

    @classmethod
    def fit(cls, before: np.ndarray, after: np.ndarray) -> "Projection":
        """Fit to valid pixels, (band, pixel). No labels are involved."""
        bands = np.concatenate([before, after], dtype=np.float64)
        knees = _KNEE * np.array([typical_size(band) for band in bands])
        values = np.arcsinh(bands / knees[:, None])
        centre, variates = _alteration(values, len(before))
        dates = np.split(np.eye(len(bands)), [len(before)])
        brightness = np.array([date.mean(axis=0) for date in dates])
        # One spread serves both dates, so that their difference stays a log ratio.
        brightness /= np.sqrt((brightness @ values).var(axis=1).mean()) + 1e-12
        colours = np.concatenate([_colours(date, values) for date in dates])
        matrix = np.vstack([brightness, colours, variates])
        knees, centre, matrix = (array.astype(np.float32) for array in (knees, centre, matrix))
        return cls(knees, centre, matrix, len(colours))

    def __call__(self, before: np.ndarray, after: np.ndarray, spare: int = 0) -> np.ndarray:
        """The planes, (plane, y, x), with rows padded to whole lanes. All are zero at gaps.

        ``spare`` empty planes follow them.
        """
        if len(before) + len(after) != len(self.knees) or before.shape[1:] != after.shape[1:]:
            raise ValueError(f"expected {len(self.knees)} bands of one shape in all")
        height, width = before.shape[1:]
        planes = scratch(COLOURS + self.colours + spare, height, whole_lanes(width))
        row, values = scratch(len(self.knees), planes.shape[2]), scratch(len(self.knees), WIDTH)
        row[:, width:] = np.nan
        matrix = np.ascontiguousarray(self.matrix)
        dates = *_as_flat(before), *_as_flat(after), len(before), width
        own = planes[: COLOURS + self.colours]
        _project(*dates, 1 / self.knees, self.centre, matrix, row, values, own)
        return planes


def _as_flat(date: np.ndarray) -> tuple[np.ndarray, int, int]:
    """The memory behind a block, and its steps between bands and rows. A tile is not copied."""
    if date.dtype != np.float32 or date.strides[2] != 4 or min(date.strides) < 0:
        date = date.astype(np.float32, "C")
    band, row = date.strides[0] // 4, date.strides[1] // 4
    span = (len(date) - 1) * band + (date.shape[1] - 1) * row + date.shape[2]
    return np.lib.stride_tricks.as_strided(date, (span,), (4,), writeable=False), band, row


def typical_size(band: np.ndarray) -> float:
    """The mean size, with wild values such as undeclared fill held down."""
    sizes = np.abs(band)
    if not sizes.any():
        return 1.0
    return max(float(np.minimum(sizes, 100 * np.median(sizes[sizes > 0])).mean()), 1e-30)


def _colours(date: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Rows that give the main ways in which a date's bands depart from their mean."""
    departures = date - date.mean(axis=0)
    spread = np.atleast_2d(np.cov(departures @ values, bias=True))
    variances, axes = np.linalg.eigh(spread)
    # Grey stored as RGB has no colour, and standardising would blow up its rounding errors.
    real = variances > 1e-8 * (date @ values).var(axis=1).mean() + 1e-20
    return axes.T[real][::-1][:_MOST_COLOURS] @ departures


def _alteration(values: np.ndarray, split: int) -> tuple[np.ndarray, np.ndarray]:
    """The centre of the unchanged pixels, and rows that give MAD variates of unit variance."""
    weights = np.ones(values.shape[1])
    for _ in range(_MAD_ROUNDS):
        centre = values @ weights / weights.sum()
        centred = values - centre[:, None]
        spread = (centred * weights) @ centred.T / weights.sum()
        spread += np.diag(1e-4 * spread.diagonal() + 1e-8)
        first = np.linalg.inv(np.linalg.cholesky(spread[:split, :split]))
        second = np.linalg.inv(np.linalg.cholesky(spread[split:, split:]))
        cross = first @ spread[:split, split:] @ second.T
        left, correlations, right = np.linalg.svd(cross, full_matrices=False)
        rows = np.hstack([left.T @ first, -right @ second])
        rows /= np.sqrt(2 * (1 - correlations))[:, None]
        weights = chi_squared_tail(len(rows), ((rows @ centred) ** 2).sum(axis=0))
    return centre, rows


def chi_squared_tail(freedom: int, values: np.ndarray) -> np.ndarray:
    """P(χ² > value) to about 1e-5, from the density of χ. SciPy is slow to import."""
    lengths = np.linspace(1e-9, math.sqrt(freedom) + 8, 2048)
    logarithm = (freedom - 1) * np.log(lengths) - lengths**2 / 2
    density = np.exp(logarithm - logarithm.max())[::-1]
    tail = (np.cumsum(density) - density / 2)[::-1]
    return np.interp(np.sqrt(values), lengths, tail / tail[0])


@in_place
def _project(
    before: np.ndarray,
    before_band: int,
    before_row: int,
    after: np.ndarray,
    after_band: int,
    after_row: int,
    split: int,
    width: int,
    gains: np.ndarray,
    centre: np.ndarray,
    matrix: np.ndarray,
    bands: np.ndarray,
    values: np.ndarray,
    planes: np.ndarray,
) -> None:
    height, stride, kept = planes.shape[1], planes.shape[2], len(planes) - 2
    size = height * stride
    for y in range(height):
        for band in range(len(gains)):
            date = before if band < split else after
            first = band * before_band + y * before_row
            first = first if band < split else (band - split) * after_band + y * after_row
            for x in range(width):
                bands[band, x] = date[np.uintp(first + x)]
        for x in range(0, stride, WIDTH):
            at = y * stride + x
            marker, squares = zeros(gains), zeros(gains)
            for band in range(len(gains)):
                pixels = load(bands, band * stride + x)
                length = at_most(copysign(pixels, 1) * gains[band], _LARGEST)
                value = copysign(log(length + sqrt(multiply_add(length, length, 1))), pixels)
                store(values, band * WIDTH, value - centre[band])
                marker = marker + value
            for row in range(len(matrix)):
                total = zeros(gains)
                for band in range(len(gains)):
                    if matrix[row, band] != 0:  # many rows are of one date
                        total = multiply_add(load(values, band * WIDTH), matrix[row, band], total)
                if row < kept:
                    store(planes, (BEFORE + row) * size + at, zero_at_gaps(total, marker))
                else:
                    squares = multiply_add(total, total, squares)
            alteration = sqrt(squares * (1 / (len(matrix) - kept)))
            store(planes, ALTERATION * size + at, zero_at_gaps(alteration, marker))
            store(planes, VALID * size + at, zero_at_gaps(zeros(gains) + 1, marker))
