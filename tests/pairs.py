"""Small simulated pairs, with their truth and some labels."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from tests.helpers import write_tif


class Case(NamedTuple):
    before: np.ndarray
    after: np.ndarray
    truth: np.ndarray
    labels: np.ndarray

    @property
    def inputs(self):
        return self.before, self.after, self.labels

    def write(self, folder):
        """The paths of BEFORE, AFTER and the labels."""
        return (
            write_tif(folder / "before.tif", self.before),
            write_tif(folder / "after.tif", self.after),
            write_tif(folder / "labels.tif", self.labels, nodata=255),
        )


def make_case(shape=(120, 150), *, bands=1, share=0.15, kinds=(1,), labelled=400, seed=0):
    """Speckled ground with blobs that darken; those of a second kind brighten."""
    rng = np.random.default_rng(seed)

    def smooth_noise(sigma):
        field = ndimage.gaussian_filter(rng.normal(size=shape), sigma)
        return field / field.std()

    ground = 100 * np.exp(0.3 * np.array([smooth_noise(4) for _ in range(bands)]))
    blobs, truth, gain = smooth_noise(7), np.zeros(shape, np.uint8), np.ones(shape)
    for code, side, factor in zip(kinds, (blobs, -blobs), (0.35, 2.8), strict=False):
        inside = side > np.quantile(side, 1 - share)
        truth[inside], gain[inside] = code, factor
    speckle = rng.gamma(8, 1 / 8, (2, bands, *shape))
    labels = np.full(shape, 255, np.uint8)
    picked = rng.choice(truth.size, labelled, replace=False)
    labels.flat[picked] = truth.flat[picked]
    before, after = (ground * speckle * [[np.ones(shape)], [gain]]).astype(np.float32)
    return Case(before, after, truth, labels)
