"""The report's tables of areas."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from changekit.labels.layer import ClassLayer
from changekit.maps.totals import add_up, totals_of
from changekit.support.grid.area import AreaTally, has_areas
from changekit.support.legend import NODATA, Colour, class_colours, complete_names

if TYPE_CHECKING:
    from changekit.maps.assessment.result import Area, Assessment

_ALL = "all change"
#: With more kinds of change than this, a zone gets only their total, and a summary the largest.
_MOST_KINDS = 8


class Row(NamedTuple):
    name: str
    colour: Colour | None
    pixels: int
    #: In hectares, or with no CRS in pixels.
    size: float


class Areas:
    """The size of each class of a map. ``outside`` is as in `Facts`.

    Without the ``tally`` of a pair's map, it is read.
    """

    def __init__(
        self, layer: ClassLayer, outside: Sequence[float], tally: AreaTally | None = None
    ) -> None:
        self.unit = "ha" if has_areas(layer.grid) else "pixels"
        measures = [0, 1] if self.unit == "ha" else [0, 0]
        totals = totals_of(tally) if tally else add_up(layer, "month")
        #: The pixels and the size of each `Key`.
        self.totals = {key: sums[measures, 0] for key, sums in totals.items()}
        codes = {0, *layer.names, *(key.code for key in self.totals)} - {NODATA}
        names = complete_names(codes, layer.names)
        colours = class_colours(names)
        kinds = [code for code in names if code]
        self.kinds = [self._row(names[code], colours[code], [code]) for code in kinds]
        least = sorted((row.size for row in self.kinds), reverse=True)[:_MOST_KINDS][-1:]
        self.largest = [row for row in self.kinds if row.size >= least[0]][:_MOST_KINDS]
        self.changed = self._row(_ALL, None, kinds)
        self.unchanged = self._row(names[0], None, [0])
        self.mapped = self._row("mapped area", None, list(names))
        gaps = np.subtract(self._row("", None, [NODATA])[2:], np.take(outside, measures))
        self.missing = Row("not seen", None, int(gaps[0]), float(gaps[1]))

    def _row(self, name: str, colour: Colour | None, codes: list[int]) -> Row:
        own = [sums for key, sums in self.totals.items() if key.code in codes]
        pixels, size = sum(own, np.zeros(2)).tolist()
        return Row(name, colour, int(pixels), size)


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float


def estimate_of_change(areas: "Mapping[str, Area]") -> Interval:
    """The checked area of all kinds of change together: what is left of the unchanged."""
    unchanged, *_ = areas.values()
    total = sum(area.estimate for area in areas.values())
    sizes = unchanged.estimate, unchanged.high, unchanged.low
    return Interval(*(max(total - size, 0) for size in sizes))


class ZoneTable:
    """Rows of `areas` as a row for each zone. Those with the most change come first."""

    def __init__(self, rows: Sequence[dict[str, Any]], check: "Assessment | None") -> None:
        sizes: dict[str, dict[str, float]] = defaultdict(dict)
        for row in rows:
            sizes[row["zone"]][row["class"]] = row["area_ha"] or row["pixels"]
        names = list(dict.fromkeys(row["class"] for row in rows))
        others = names[:1] + [name for name in ("not seen", "outside the map") if name in names]
        kinds = [name for name in names if name not in others]
        for own in sizes.values():
            own[_ALL] = sum(own[kind] for kind in kinds)
        shown = kinds if len(kinds) <= _MOST_KINDS else []
        self.columns = shown + [_ALL] * (len(kinds) > 1) + others
        self.rows = sorted(sizes.items(), key=lambda zone: -zone[1][_ALL])
        #: With a check: each zone's estimate of change, or None if it has too few points.
        self.checked = {
            zone: areas and estimate_of_change(areas)
            for zone, areas in ((check and check.zones) or {}).items()
        }


class Matrix(NamedTuple):
    earlier: list[str]
    later: list[str]
    sizes: dict[tuple[str, str], float]


def from_to_matrix(transitions: Mapping[int, tuple[str, str]], areas: Areas) -> Matrix:
    """The size of each transition. The classes that lost or gained the most come first."""
    sizes: dict[tuple[str, str], float] = defaultdict(float)
    lost, gained = defaultdict[str, float](float), defaultdict[str, float](float)
    for key, (_, size) in areas.totals.items():
        if key.code in transitions:
            earlier, later = transitions[key.code]
            sizes[earlier, later] += size
            lost[earlier] += size
            gained[later] += size
    earliers, laters = (sorted(own, key=own.__getitem__, reverse=True) for own in (lost, gained))
    return Matrix(earliers, laters, dict(sizes))
