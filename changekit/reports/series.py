"""What the report adds for a map of dates: colours by date, areas over time, and histories.

Places in a chart are in percent of its frame, from the left and from the top.
"""

from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.ticker import MaxNLocator

from changekit.imagery.cube import Cube
from changekit.imagery.image import Image
from changekit.labels.layer import ClassLayer
from changekit.maps.beside import offset_in
from changekit.maps.totals import PERIODS, period_names
from changekit.reports import wording
from changekit.reports.tables import Areas
from changekit.support.grid import Window
from changekit.support.legend import NODATA
from changekit.timeseries.mapping import code_dates
from changekit.timeseries.seasons import SEASONS_KNOWN

_MOST_MONTHS, _MOST_TICKS = 96, 6
#: A history is read within so many pixels of the middle of its patch.
_REACH = 48
_DAY, _MONTH = np.timedelta64(1, "D"), np.timedelta64(1, "M")
_INDICES = {"NDVI": ("nir", "red"), "NBR": ("nir", "swir22")}


class Chart(NamedTuple):
    across: list[tuple[float, str]]
    down: list[tuple[float, str]]
    marks: dict[str, Any]


class History(NamedTuple):
    """Of one patch: its date in words, images from before and after that, and its chart."""

    when: str
    dates: list[Image]
    names: list[str]
    quantity: str
    chart: Chart


class Series:
    """A map of dates by month, or by year if it is long, and the cube that it was made from."""

    def __init__(self, layer: ClassLayer, cube: Cube, areas: Areas) -> None:
        assert layer.series
        self._map, self._dates, self.cube = layer, layer.series, cube
        months = period_names(layer, areas.totals, "month")
        self.by = "month" if len(months) <= _MOST_MONTHS else "year"
        divisor = PERIODS[self.by] // PERIODS["month"]
        self._periods = np.unique([month // divisor for month in months])
        self.names = [months[p] if self.by == "month" else str(p) for p in self._periods.tolist()]
        #: As (unconfirmed or confirmed, period).
        self.sizes = np.zeros((2, len(self.names)))
        self._months = dict.fromkeys(months.values(), 0.0)
        for key, (_, size) in areas.totals.items():
            if key.period:
                self._months[months[key.period]] += size
                self.sizes[int(key.confirmed), self._periods == key.period // divisor] += size
        # Without the ramp's darkest ends, which would vanish on the imagery.
        ramp = colormaps["turbo"](np.linspace(0.08, 0.94, len(self.names)), bytes=True)
        self.colours = {code: tuple(rgba[:3]) for code, rgba in enumerate(ramp.tolist(), 1)}
        #: The map with a class for each period.
        self.layer = layer.recoded(self._read_periods, dict(enumerate(self.names, 1)))
        self.period = [
            wording.days([day]) for day in self._dates.period or cube.days[[0, -1]].tolist()
        ]
        self.is_short = np.ptp(cube.days).astype(int) < SEASONS_KNOWN
        length = _MONTH if self.by == "month" else np.timedelta64(1, "Y")
        periods = np.array(self.names, "datetime64")
        self._edges = np.append(periods, periods[-1] + length).astype("datetime64[D]")

    def _read_periods(self, window: Window) -> np.ndarray:
        dates, codes = self._dates.read_dates(window), self._map.read(window)
        periods = 1 + np.searchsorted(self._periods, dates // PERIODS[self.by])
        return np.where(dates > 0, periods.clip(max=NODATA - 1), codes).astype(np.uint8)

    @property
    def busy(self) -> tuple[np.datetime64, np.datetime64]:
        """The first and last day of the periods that hold the middle four fifths of the change."""
        passed = np.cumsum(self.sizes.sum(0))
        if not passed[-1]:
            return self._edges[0], self._edges[-1]
        first, last = np.searchsorted(passed, [0.1 * passed[-1], 0.9 * passed[-1]])
        return self._edges[first], self._edges[last + 1] - _DAY

    def peaks(self) -> list[tuple[str, float]]:
        """The year with the most change, if there are several, and such a month, in words."""
        peaks = []
        for unit, form in ("Y", "{:%Y}"), ("M", "{:%B %Y}"):
            periods = np.array(list(self._months), "datetime64[M]").astype(f"datetime64[{unit}]")
            own, positions = np.unique(periods, return_inverse=True)
            sizes = np.bincount(positions, list(self._months.values()))
            if len(own) > 1 or unit == "M":
                peaks.append((form.format(own[sizes.argmax()].item()), sizes.max()))
        return peaks

    def around(
        self, first: np.datetime64, last: np.datetime64, clear: np.ndarray | None = None
    ) -> tuple[list[Image], list[str]]:
        """The clear images just before one day and from another on, and their dates in words.

        ``clear`` says how much each date shows; by default, of the scene.
        """
        if clear is None:
            clear = np.sum([np.isfinite(tile[:, 0]).sum((1, 2)) for tile in self.cube.tiles], 0)
        days, chosen = self.cube.days, []
        sides = np.flatnonzero(days < first)[::-1], np.flatnonzero(days >= last)
        for side, end in zip(sides, (0, len(days) - 1), strict=True):
            good = side[clear[side] >= 0.9 * clear[side].max(initial=0)]
            chosen.append(good[0] if len(good) else end)
        names = [wording.days([day]) for day in days[chosen].tolist()]
        return [self.cube.images[at] for at in chosen], names

    def area_chart(self) -> Chart:
        """A bar for each period: its left and width, the heights of all and of confirmed change."""
        totals, edges = self.sizes.sum(0), self._edges
        ticks = _ticks(0, totals.max())
        places = 100 * (edges - edges[0]) / np.ptp(edges)
        heights = 100 * np.array([totals, self.sizes[1]]) / ticks[-1]
        bars = np.column_stack([places[:-1], np.diff(places), *heights]).round(2).tolist()
        return Chart(_time_axis(edges[0], edges[-1]), _value_axis(ticks), {"bars": bars})

    def history(self, around: Window, inside: np.ndarray, middle: tuple[int, int]) -> History:
        """``inside`` holds a patch's pixels in the window ``around``."""
        codes = np.sort(self._dates.read_dates(around)[inside])
        first, day, last = code_dates(codes[[0, len(codes) // 2, -1]]).astype("datetime64[D]")
        window = Window(*middle, *middle).grow(_REACH).clip(around)
        unchanged = self._dates.read_dates(window) == 0
        names, means, clear = self._means(window, inside[window.within(around)], unchanged)
        days = self.cube.days
        best = _clearest_step(means[0], days < day)
        when = "first seen " + wording.days(np.array([first, last]).tolist())
        chart = _history_chart(days, means[..., best], day)
        return History(when, *self.around(first, last, clear), names[best], chart)

    def _means(self, window: Window, *parts: np.ndarray) -> tuple[list[str], Any, np.ndarray]:
        """The name of each band and index, their (part, date, band) means, and the clear pixels."""
        image, radiometry = self.cube.images[0], self.cube.radiometry[0]
        roles = radiometry.roles
        indices = {name: own for name, own in _INDICES.items() if set(own) <= set(roles)}
        names = [
            (name or f"band {at + 1}") + " (dB)" * (radiometry[at].quantity == "db")
            for at, name in enumerate(image.band_names)
        ] + list(indices)
        means = np.full((len(parts), len(self.cube.days), len(names)), np.nan)
        counts = np.zeros(len(self.cube.days))
        for at, bands in enumerate(self.cube.dates(window.shift(*offset_in(image, self._map)))):
            clear = np.isfinite(bands).all(0)
            counts[at] = clear.sum()
            for mean, pixels in zip(means, parts, strict=True):
                if (pixels & clear).sum() > 0.3 * pixels.sum():
                    mean[at, : image.count] = bands[:, pixels & clear].mean(1)
        for at in range(image.count):
            means[..., at] = means[..., at] * radiometry[at].scale + radiometry[at].offset
        for at, own in enumerate(indices.values(), image.count):
            high, low = (means[..., roles[role]] for role in own)
            means[..., at] = (high - low) / np.where(high + low > 0, high + low, np.nan)
        return names, means, counts


def _clearest_step(means: np.ndarray, earlier: np.ndarray) -> int:
    """The column of (date, band) whose step after the ``earlier`` dates stands out the most."""
    seen = np.isfinite(means).all(1)
    before, after = means[seen & earlier][-10:], means[seen & ~earlier][:5]
    if not (len(before) and len(after)):
        return 0
    noise = np.median(np.abs(np.diff(means[seen], axis=0)), axis=0) + 1e-9
    return int(np.argmax(np.abs(np.median(after, axis=0) - np.median(before, axis=0)) / noise))


def _history_chart(days: np.ndarray, means: np.ndarray, day: np.datetime64) -> Chart:
    """``means`` is (patch or surroundings, date)."""
    known = means[np.isfinite(means)]
    ticks = _ticks(known.min(), known.max()) if known.size else _ticks(0, 1)
    across = 100 * (np.append(days, day) - days[0]) / np.ptp(days)
    down = 100 * (ticks[-1] - means) / np.ptp(ticks)
    patch, ground = (np.c_[across[:-1], own][np.isfinite(own)].round(2).tolist() for own in down)
    marks = {"patch": patch, "ground": ground, "day": round(across[-1], 2)}
    return Chart(_time_axis(days[0], days[-1]), _value_axis(ticks), marks)


def _ticks(low: float, high: float) -> np.ndarray:
    return np.asarray(MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(low, high))


def _value_axis(ticks: np.ndarray) -> list[tuple[float, str]]:
    places = (100 * (ticks[-1] - ticks) / np.ptp(ticks)).round(2)
    return list(zip(places.tolist(), map(wording.figure, ticks.round(10)), strict=True))


def _time_axis(first: np.datetime64, last: np.datetime64) -> list[tuple[float, str]]:
    start, stop = np.array([first - _DAY, last], "datetime64[M]") + _MONTH
    months = np.arange(start, stop, _MONTH)
    step = next((n for n in (1, 2, 3, 6, 12, 24, 60) if len(months) <= n * _MOST_TICKS), 120)
    starts = months[months.astype(int) % step == 0].astype("datetime64[D]")
    form = "%Y" if step >= 12 else "%b %Y"
    return [
        (round(100 * (day - first) / (last - first), 2), f"{day.item():{form}}") for day in starts
    ]
