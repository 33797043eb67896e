"""Change as a coloured, partly transparent layer."""

import numpy as np
from scipy import ndimage

from changekit.raster.naming import NODATA
from changekit.report.view import View

#: Change that touches less than this share of a reduced picture is drawn at full strength,
_SPARSE = 0.02
#: and where it touches less than this, enlarged.
_RARE = 0.002
_OUTLINED_SIDE = 1000


def filled(view: View) -> np.ndarray:
    """RGBA bytes in which no patch, however small, is lost by the reduction.

    A cell is as opaque as its share of change, so that scattered pixels do not paint a whole
    region, but never too faint to see.
    """
    classes, opacity = view.classes, view.share
    if view.step > 1 and (touched := (opacity > 0).mean()):
        opacity = np.where(opacity > 0, opacity.clip(np.clip(_SPARSE / touched, 0.15, 1), 1), 0)
        if touched < _RARE:
            grown = ndimage.maximum_filter(np.where(classes == NODATA, 0, classes), 5)
            classes = np.where(opacity > 0, classes, grown)
            opacity = ndimage.maximum_filter(opacity, 5)
    return _painted(view, classes, opacity)


def outlined(view: View) -> np.ndarray:
    """RGBA bytes with solid edges and a faint fill, through which the ground can be judged."""
    if view.step > 1:
        return filled(view)
    scale = max(_OUTLINED_SIDE // max(view.classes.shape), 1)
    classes, share = (one.repeat(scale, 0).repeat(scale, 1) for one in (view.classes, view.share))
    edge = ndimage.morphological_gradient(classes, 3) > 0
    return _painted(view, classes, share * np.where(edge, 1, 0.35))


def _painted(view: View, classes: np.ndarray, opacity: np.ndarray) -> np.ndarray:
    table = np.zeros((256, 3), np.uint8)
    for code in view.kinds:
        table[code] = view.colours[code]
    return np.dstack([table[classes], np.rint(255 * opacity).astype(np.uint8)])
