"""The events, and the bands that show each. Pairs and series both go by this table."""

from typing import NamedTuple

import numpy as np


class Indicator(NamedTuple):
    """A quantity that falls in an event: one band, or the normalised difference of two."""

    roles: tuple[str, ...]
    #: For a series: the least fall, in the index or in decibels, and how many looks must show it.
    least_fall: float
    observations: int
    #: For a pair: further bands that sharpen the rule, with the best choice first.
    helped_by: tuple[tuple[str, ...], ...] = ()


def normalised_difference(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Atmospheric correction leaves some dark pixels below zero, which would take it past ±1."""
    first, second = np.maximum(first, 0), np.maximum(second, 0)
    with np.errstate(all="ignore"):
        return (first - second) / (first + second)


#: The best indicator of each event comes first.
EVENTS: dict[str, tuple[Indicator, ...]] = {
    "flood": (
        Indicator(("vv",), 3.0, 1, helped_by=(("vh",),)),
        Indicator(("hh",), 3.0, 1, helped_by=(("hv",),)),
        Indicator(("vh",), 3.0, 1),
        Indicator(("hv",), 3.0, 1),
        Indicator(("swir16", "green"), 0.3, 2, helped_by=(("nir",),)),
        Indicator(("swir22", "green"), 0.3, 2, helped_by=(("nir",),)),
        Indicator(("nir", "green"), 0.3, 2),
    ),
    "burn": (
        Indicator(("nir", "swir22"), 0.1, 3, helped_by=(("red", "swir16"), ("red",), ("green",))),
        Indicator(("nir", "swir16"), 0.1, 3, helped_by=(("red",), ("green",))),
        Indicator(("nbr",), 0.1, 3),
    ),
    "vegetation-loss": (
        Indicator(("nir", "red"), 0.1, 3),
        Indicator(("ndvi",), 0.1, 3),
        Indicator(("vh",), 1.0, 3),
        Indicator(("hv",), 1.0, 3),
    ),
}
