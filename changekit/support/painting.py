"""From runs back to pixels. It is apart from `runs`, whose users need not wait for numba."""

import numpy as np

from changekit.compiled.jit import in_place
from changekit.support.grid import Window
from changekit.support.runs import Runs


def paint(runs: Runs, block: np.ndarray, window: Window, values: np.ndarray | int) -> np.ndarray:
    """Set the pixels of runs, in their order, in a block that covers a window, and return it."""
    values, left = np.broadcast_to(values, runs.rows.shape).astype(block.dtype), window.left
    _paint(block, runs.rows - window.top, runs.starts - left, runs.stops - left, values)
    return block


@in_place
def _paint(
    block: np.ndarray, rows: np.ndarray, starts: np.ndarray, stops: np.ndarray, values: np.ndarray
) -> None:
    for run in range(len(rows)):
        pixels, value = block[rows[run], starts[run] : stops[run]], values[run]
        for at in range(len(pixels)):  # counted from 0, so that it vectorises
            pixels[at] = value
