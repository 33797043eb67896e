"""The window features of a whole scene, for those who want to see or reuse them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import xarray as xr

from changekit.features.stack import WindowFeatures
from changekit.imagery.blocks import BlockJob, BlockModel
from changekit.imagery.pair import share_gaps
from changekit.io.arrays import as_dataarray
from changekit.io.opening import open_pair
from changekit.io.request import Reading
from changekit.support.grid import Window


def compute_features(
    before: Any,
    after: Any = None,
    *,
    names: Sequence[str] | None = None,
    window: int = 7,
    chunk_size: int | None = None,
    **reading: Unpack[Reading],
) -> xr.DataArray:
    """A lazy float32 (band, y, x) array with one named band for each feature and input band.

    Args:
        before: The earlier image, or a pair from ``open_pair``.
        after: The later image.
        names: The features wanted. By default, the twelve of Habib et al.
        window: The side of the window, an odd number of pixels.
        chunk_size: The side of the blocks. It never changes the result.
        **reading: How to read the images.
    """
    pair = open_pair(before, after, **reading)
    features = WindowFeatures.fit(pair.sample(), window=window, features=names)
    return as_dataarray(
        BlockJob(_Describing(features), pair.images, pair.area, chunk_size).to_dask(),
        pair.clipped.grid,
        name="features",
        nodata=np.nan,
        bands=features.names,
        coords=pair.clipped.coords,
        files=pair.files,
        attrs={"window": str(window)},
    )


@dataclass(frozen=True, eq=False)
class _Describing(BlockModel):
    features: WindowFeatures

    @property
    def layers(self) -> Sequence[str]:
        return self.features.names

    @property
    def halo(self) -> int:
        return self.features.halo

    def map_block(self, dates: Iterator[np.ndarray], window: Window) -> np.ndarray:
        before, after = dates
        share_gaps(before, after)
        return self.features(before, after)
