"""A block job made of a plain function of two dates."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from changekit.imagery.blocks import BlockJob, BlockModel
from changekit.imagery.pair import share_gaps


@dataclass(frozen=True)
class OfTwoDates(BlockModel):
    function: Callable
    halo: int = 0
    dtype: type = np.float32
    layers: tuple = ("only",)
    alignment: int = 1

    def map_block(self, dates, window):
        before, after = dates
        share_gaps(before, after)
        return self.function(before, after).reshape(len(self.layers), *window.shape)


def job_of(function, pair, *, chunk_size=None, **model):
    return BlockJob(OfTwoDates(function, **model), pair.images, pair.area, chunk_size)
