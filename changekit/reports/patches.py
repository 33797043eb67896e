"""Where to look at a patch."""

import numpy as np

from changekit.labels.layer import ClassLayer
from changekit.labels.patches import Patches
from changekit.maps.patches import Patch, runs_of_change
from changekit.reports.overlay import widened
from changekit.support.grid import Window
from changekit.support.painting import paint

#: A point this many pixels from the edge of its patch is well inside it.
_DEEP_ENOUGH = 16


def surroundings(
    patch: Patch, scene: Window, least: tuple[int, int], most: tuple[int, int]
) -> Window:
    """The patch with a margin. Of one too large for ``most`` rows and columns, a part."""
    box = patch.box
    shape = np.minimum(np.clip(2 * np.array(box.shape), least, most), scene.shape)
    middle = np.add(box[:2], box[2:]) // 2 if np.less_equal(box.shape, most).all() else patch.edge
    corner = np.clip(middle - shape // 2, 0, scene.shape - shape)
    return Window(*corner.tolist(), *(corner + shape).tolist())


def pixels_of(patch: Patch, layer: ClassLayer, window: Window) -> np.ndarray:
    """Which pixels of its `surroundings` are its own."""
    patches = Patches(runs_of_change(window, layer.read(window)), window)
    numbers = paint(patches.runs, np.full(window.shape, -1), window, patches.of_runs)
    return numbers == numbers[patch.edge[0] - window.top, patch.edge[1] - window.left]


def middle_of(pixels: np.ndarray) -> tuple[int, int]:
    """The row and column of one of these pixels that is well away from all the others."""
    for _ in range(_DEEP_ENOUGH):
        near_others = widened(np.pad(~pixels, 1, constant_values=True), 1)[1:-1, 1:-1]
        if near_others.all():
            break
        pixels = ~near_others
    rows, columns = np.nonzero(pixels)
    return int(rows[len(rows) // 2]), int(columns[len(rows) // 2])
