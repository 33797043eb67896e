"""The colours of classes, the same in a GeoTIFF, a picture and a report."""

import colorsys

from changekit.raster.classes.naming import is_change_map

Colour = tuple[int, int, int]

PALE_GREY: Colour = (235, 235, 235)
#: Okabe and Ito's set, then three of Paul Tol's: told apart with any common colour blindness.
_DISTINCT: tuple[Colour, ...] = (
    (213, 94, 0),
    (0, 114, 178),
    (0, 158, 115),
    (240, 228, 66),
    (204, 121, 167),
    (86, 180, 233),
    (230, 159, 0),
    (51, 34, 136),
    (136, 34, 85),
    (34, 85, 34),
)
_GOLDEN_RATIO = 0.618034


def class_colours(names: dict[int, str]) -> dict[int, Colour]:
    """Give each class a colour that follows from its number, so that maps can be compared.

    Class 0 is pale grey where it is named "unchanged". Past ten classes no set is safe for every
    reader; the rest differ from their neighbours in both hue and lightness.
    """
    first = int(is_change_map(names))
    return {value: _colour(value - first) if value >= first else PALE_GREY for value in names}


def _colour(position: int) -> Colour:
    if position < len(_DISTINCT):
        return _DISTINCT[position]
    lightness = (0.3, 0.5, 0.7)[position % 3]
    red, green, blue = colorsys.hls_to_rgb(position * _GOLDEN_RATIO % 1, lightness, 0.6)
    return round(255 * red), round(255 * green), round(255 * blue)
