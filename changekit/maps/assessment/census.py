"""What a sample is drawn from: the pixels of each class of a map, and of each zone."""

import zlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from changekit.labels.layer import ClassLayer
from changekit.support.grid import Window
from changekit.support.grid.area import AreaTally
from changekit.support.legend import NODATA, complete_names
from changekit.support.painting import paint
from changekit.support.runs import Runs, find_runs

if TYPE_CHECKING:
    from changekit.maps.zone_layer import Zones


class Census:
    """The area of each class of a map and a checksum of its pixels, which is read for them."""

    def __init__(self, layer: ClassLayer) -> None:
        self.layer, tally = layer, AreaTally(layer.grid)
        checksum = zlib.crc32(np.array(layer.grid.shape, "<i8").tobytes())
        for window, block in layer.walk(lambda *piece: piece, "Measuring the map"):
            tally.add(window, block)
            checksum = zlib.crc32(np.ascontiguousarray(block).data, checksum)
        self.checksum = f"{checksum:08x}"
        self.pixels = {code: count for code, count in tally.pixels.items() if code != NODATA}
        self.names = complete_names(self.pixels, layer.names)
        self.unit = "pixels" if tally.hectares is None else "ha"
        self.areas = {code: float((tally.hectares or self.pixels)[code]) for code in self.pixels}


class Strata:
    """The classes of a map within each zone. A stratum's number is 256 × zone + class.

    Zones count from 1, and ground in none is zone 0. Where zones overlap, a pixel belongs to the
    smallest, so that a district has points of its own inside its province.
    """

    def __init__(self, census: Census, zones: "Zones | None") -> None:
        self._layer, self.names = census.layer, ["", *(zones.names if zones else ())]
        self._scanlines = zones and zones.scanlines()
        #: The pixels of each stratum.
        self.pixels = census.pixels
        if self._scanlines:
            self._sizes, counts = self._scanlines.counts(), np.zeros(256 * len(self.names), int)
            for runs in self.runs("Measuring the zones"):
                np.add.at(counts, runs.classes, runs.stops - runs.starts)
            self.pixels = {stratum: count for stratum, count in enumerate(counts.tolist()) if count}

    def runs(self, title: str) -> Iterator[Runs]:
        """The mapped pixels from top to bottom, with their strata as classes."""
        return self._layer.walk(lambda w, codes: find_runs(w, self._numbers(w, codes)), title)

    def at(self, row: int, column: int) -> int:
        pixel = Window(row, column, row + 1, column + 1)
        return int(self._numbers(pixel, self._layer.read(pixel))[0, 0])

    def _numbers(self, window: Window, codes: np.ndarray) -> np.ndarray:
        if not self._scanlines:
            return codes
        spans = self._scanlines.spans(window)
        zones = np.zeros(window.shape, np.int32)
        largest_first = spans.take(np.argsort(-self._sizes[spans.classes], kind="stable"))
        paint(largest_first, zones, window, largest_first.classes + 1)
        return np.where(codes == NODATA, NODATA, 256 * zones + codes)
