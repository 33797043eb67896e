"""An image as one row of numbers: its packed signatures, then its statistics.

A row depends on its own image and on nothing else, so folds can share rows and distances.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np
from scipy import ndimage
from skimage.transform import resize_local_mean

from changekit.features.windows import Shared
from changekit.scenes.colour import ColourSpace
from changekit.scenes.embedding import PATCHES, Embedding
from changekit.scenes.emd import EMD, pack_signatures
from changekit.scenes.signatures import Clustering
from changekit.scenes.texture import Texture

#: Larger images are averaged down to this many pixels on their longer side.
LONGEST_SIDE = 256
_SAMPLED_PIXELS = 4096
_QUANTILES = np.array([0.03, 0.15, 0.5, 0.85, 0.97])


class SampledImage:
    """An image's colours and texture at a random sample of its valid pixels."""

    def __init__(
        self, values: np.ndarray, white: float | None, space: ColourSpace, seed: int
    ) -> None:
        self.filled, valid = _without_gaps(values)
        self._space, self._colours = space, space.convert(self.filled, white)
        pixels = np.flatnonzero(valid)
        size = min(len(pixels), _SAMPLED_PIXELS)
        self._pixels = np.random.default_rng(seed).choice(pixels, size, replace=False)
        self.colours = self._colours.reshape(len(self._colours), -1)[:, self._pixels]

    @Shared
    def texture(self) -> Texture:
        return Texture(self._space.for_texture(self._colours, self.colours), self._pixels)


# The axes that a signature clusters. The factors give each axis a similar spread.


def colour(image: SampledImage) -> np.ndarray:
    return image.colours


def texture(image: SampledImage) -> np.ndarray:
    return np.vstack([image.texture.energy, 2 * abs(image.texture.direction)])


def layout(image: SampledImage) -> np.ndarray:
    """What lies how high in the image. A mirror image has the same layout."""
    (lightness, _, yellowness), direction = image.texture.channels, image.texture.direction[0]
    edges = image.texture.energy[0], 1.5 * direction.real, 1.5 * abs(direction.imag)
    return np.array([lightness / 25, yellowness / 15, *edges, 3 * image.texture.height])


# Statistics keep what a few clusters lose: the tails, and how measures vary together.


def quantiles(image: SampledImage) -> np.ndarray:
    coarsening = np.diff(image.texture.energy, axis=0)
    ranked = np.sort(np.vstack([image.colours, image.texture.measures, coarsening]), axis=1)
    return ranked[:, (_QUANTILES * ranked.shape[1]).astype(int)].ravel()


def correlations(image: SampledImage) -> np.ndarray:
    """Between each two measures, and then each measure's spread."""
    values = np.vstack([image.texture.channels, image.texture.measures])
    values -= values.mean(axis=1, keepdims=True, dtype=np.float64)
    # einsum, because the rounding of a BLAS product may vary with its threads.
    covariance = np.einsum("ip,jp->ij", values, values) / values.shape[1]
    spread = np.sqrt(covariance.diagonal()) + 0.01
    upper = np.triu_indices(len(spread), 1)
    return np.concatenate([(covariance / np.outer(spread, spread))[upper], np.log(spread)])


def patterns(image: SampledImage) -> np.ndarray:
    """Square roots of the patterns' shares, so that distances between them are Hellinger's."""
    shares = [np.bincount(codes, minlength=10) / len(codes) for codes in image.texture.patterns]
    return np.sqrt(shares).ravel()


def orientations(image: SampledImage) -> np.ndarray:
    """Harmonics of the edges' directions: one peak for furrows or a road, two for streets."""
    gradients = image.texture.gradients
    strength = abs(gradients)
    axis = (gradients / (strength + 1e-3)) ** 2
    harmonics = np.cumprod([axis] * 4, axis=0)  # (harmonic, scale, pixel)
    by_strength, by_energy = (
        (harmonics * weight).mean(axis=-1) / (weight.mean(axis=-1) + 1e-3)
        for weight in (strength, strength**2)
    )
    upright = by_strength[:2].real, harmonics[:2].mean(axis=-1).real
    return np.concatenate([abs(by_strength), abs(by_energy), *upright], axis=None)


Measure = Callable[[SampledImage], np.ndarray]
SIGNATURES: dict[str, Measure] = {f.__name__: f for f in (colour, texture, layout)}
STATISTICS: dict[str, Measure] = {
    f.__name__: f for f in (quantiles, correlations, patterns, orientations)
}


@dataclass(frozen=True)
class Packed:
    """Where a signature lies in a row, and the distance that reads it."""

    columns: tuple[int, ...]
    distance: EMD


@dataclass(frozen=True)
class Describer:
    """Turns (band, y, x) values, NaN where missing, into a row that holds the named parts."""

    space: ColourSpace
    clustering: Clustering
    names: tuple[str, ...]
    #: A network, whose parts follow the named ones.
    embedding: Embedding | None = None

    def __post_init__(self) -> None:
        known = SIGNATURES | STATISTICS
        if self.names[:1] != ("colour",) or not set(self.names) <= set(known):
            raise ValueError(f"a description is colour and then any of {', '.join(known)}")

    def __call__(self, values: np.ndarray, white: float | None) -> np.ndarray:
        image = SampledImage(values, white, self.space, self.clustering.seed)
        parts = [self._part(name, image) for name in self.names]
        if self.embedding:
            learned = self.embedding(image.filled, white, self.space)
            parts += [self._signature(learned.pop(PATCHES)), *learned.values()]
        return np.concatenate(parts)

    @cached_property
    def columns(self) -> dict[str, tuple[int, ...]]:
        """The columns of each part."""
        widths = {name: len(self._part(name, self._blank)) for name in self.names}
        if self.embedding:
            widths[PATCHES] = self.clustering.longest * (1 + self.embedding.patch_axes)
            widths |= self.embedding.statistics
        spans = pairwise(accumulate(widths.values(), initial=0))
        return {name: tuple(range(*span)) for name, span in zip(widths, spans, strict=True)}

    @property
    def signatures(self) -> dict[str, Packed]:
        return {
            name: Packed(columns, EMD(len(columns) // self.clustering.longest - 1))
            for name, columns in self.columns.items()
            if name in (*SIGNATURES, PATCHES)
        }

    def levels(self, rows: np.ndarray) -> np.ndarray:
        """The mean square of each image's colours, read off its signature."""
        clusters = rows[:, self.columns["colour"]].reshape(len(rows), self.clustering.longest, -1)
        return (clusters[..., :1] * clusters[..., 1:] ** 2).sum(axis=(1, 2))

    @cached_property
    def _blank(self) -> SampledImage:
        return SampledImage(
            np.zeros((self.space.bands, 1, 1), np.float32), None, self.space, seed=0
        )

    def _part(self, name: str, image: SampledImage) -> np.ndarray:
        if name in STATISTICS:
            return STATISTICS[name](image)
        return self._signature(SIGNATURES[name](image))

    def _signature(self, axes: np.ndarray) -> np.ndarray:
        return pack_signatures([self.clustering(axes.T)], self.clustering.longest)[0]


def _without_gaps(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The image cropped to its valid pixels, filled and reduced; and which pixels are valid."""
    valid = np.isfinite(values).all(axis=0)
    rows, columns = ndimage.find_objects(valid.view(np.uint8))[0]
    values, valid = values[:, rows, columns], valid[rows, columns]
    if (excess := max(valid.shape) / LONGEST_SIDE) > 1:
        shape = [max(round(side / excess), 1) for side in valid.shape]
        share = resize_local_mean(valid.astype(np.float32), shape)
        sums = [resize_local_mean(np.where(valid, band, 0), shape) for band in values]
        valid = share >= share.max() / 2
        values = np.array(sums) / np.where(valid, share, 1)
    if not valid.all():  # the nearest valid value draws no edge round a gap
        nearest = ndimage.distance_transform_edt(
            ~valid, return_distances=False, return_indices=True
        )
        values = values[:, *nearest]
    return np.ascontiguousarray(values, np.float32), valid
