"""What a run has to say: the news since the run before, the totals, and what was seen when."""

from dataclasses import dataclass, field
from datetime import date
from typing import Any

import numpy as np

from changekit.engine.workers import in_threads
from changekit.io.vectors.scanlines import Scanlines
from changekit.maps.zone_layer import Zones
from changekit.support.grid import Window
from changekit.support.grid.area import SQUARE_METRES_PER_HECTARE, has_areas
from changekit.support.runs import ranges
from changekit.timeseries.monitoring.alerts import Alerts, find, keys
from changekit.timeseries.monitoring.state import NEVER, OUTSIDE, State

#: The fields of a `Bulletin` that are ground, and what they are called.
KINDS = {
    "new": "New",
    "newly_confirmed": "Newly confirmed",
    "withdrawn": "Withdrawn",
    "provisional": "All provisional",
    "confirmed": "All confirmed",
}
_BLOCK = 512, 2048


@dataclass(frozen=True)
class Extent:
    """Some of the alerted ground.

    Attributes:
        pixels: How many it covers.
        hectares: Its true ground area, or None if the images have no CRS.
        patches: How many patches have a part in it.
    """

    pixels: int
    hectares: float | None
    patches: int


@dataclass(frozen=True)
class Bulletin:
    """What ``monitor`` found.

    Attributes:
        passes: The days of the passes that this run took, without those of the history.
        latest: The day of the newest pass that the state has.
        new: The ground that has an alert, of either status, and had none before this run.
        newly_confirmed: The ground that this run confirmed.
        withdrawn: The ground that was provisional before this run, and now has no alert.
        provisional: All that is provisional now.
        confirmed: All that has ever been confirmed. Ground that alerted twice counts twice.
        last_clear: The share of the seen ground that was last clear on each day, newest first.
        zones: The same for each zone, by its name.
    """

    passes: tuple[date, ...]
    latest: date
    new: Extent
    newly_confirmed: Extent
    withdrawn: Extent
    provisional: Extent
    confirmed: Extent
    last_clear: dict[date, float]
    zones: "dict[str, Bulletin]" = field(default_factory=dict)

    TITLES = KINDS

    @property
    def extents(self) -> list[Extent]:
        return [getattr(self, kind) for kind in KINDS]

    @property
    def mostly_seen(self) -> date | None:
        """The day since which nine tenths of the seen ground have been clear at least once."""
        shares = zip(self.last_clear, np.cumsum(list(self.last_clear.values())), strict=True)
        return next((day for day, share in shares if share >= 0.9), None)

    def to_dict(self) -> dict[str, Any]:
        """Plain values, as ``--json`` prints them."""
        whole = {"passes": list(map(str, self.passes)), "latest": str(self.latest)}
        zones = {name: zone._figures() for name, zone in self.zones.items()}
        return whole | self._figures() | ({"zones": zones} if zones else {})

    def _figures(self) -> dict[str, Any]:
        seen = {str(day): round(share, 6) for day, share in self.last_clear.items()}
        return {kind: dict(vars(getattr(self, kind))) for kind in KINDS} | {"last_clear": seen}


def news(before: Alerts, now: Alerts) -> dict[str, np.ndarray]:
    """The pixels of each of the `KINDS`."""

    def less(pixels: np.ndarray, *others: np.ndarray) -> np.ndarray:
        for other in others:
            pixels = pixels[find(keys(pixels), keys(other)) < 0]
        return pixels

    newly_confirmed = less(now.confirmed, before.confirmed)
    new = less(np.concatenate([newly_confirmed, now.provisional]), before.provisional)
    withdrawn = less(before.provisional, now.provisional, now.confirmed)
    tables = new, newly_confirmed, withdrawn, now.provisional, now.confirmed
    return dict(zip(KINDS, tables, strict=True))


def bulletin(
    state: State, tables: dict[str, np.ndarray], passes: list[date], zones: Zones | None
) -> Bulletin:
    days = sorted({one.day for one in state.passes})
    names, lines = (zones.names, zones.scanlines()) if zones else ([], None)
    seen = _last_clear_counts(state, days, lines, len(names))
    hectare = SQUARE_METRES_PER_HECTARE if has_areas(state.grid) else None

    def of(own: dict[str, np.ndarray], counts: np.ndarray, **more: Any) -> Bulletin:
        extents: Any = {kind: _extent(pixels, hectare) for kind, pixels in own.items()}
        shares = zip(days[::-1], (counts[::-1] / max(counts.sum(), 1)).tolist(), strict=True)
        last_clear = {day: share for day, share in shares if share}
        return Bulletin(tuple(passes), days[-1], **extents, last_clear=last_clear, **more)

    if lines is None:
        return of(tables, seen[0])
    held = {kind: lines.holding(t["row"], t["column"], len(names)) for kind, t in tables.items()}
    each = {
        name: of({kind: tables[kind][held[kind][at]] for kind in KINDS}, seen[1 + at])
        for at, name in enumerate(names)
    }
    return of(tables, seen[0], zones=each)


def blocks(state: State) -> list[Window]:
    return list(state.grid.window.tiles(*_BLOCK))


def _extent(pixels: np.ndarray, hectare: float | None) -> Extent:
    hectares = float(pixels["area"].sum() / hectare) if hectare else None
    return Extent(len(pixels), hectares, len(np.unique(pixels["patch"])))


def _last_clear_counts(
    state: State, days: list[date], lines: Scanlines | None, zones: int
) -> np.ndarray:
    """The pixels that were last clear on each day, in the whole and then in each zone."""
    positions = np.zeros(OUTSIDE + 1, np.int32)
    positions[[(day - state.normal.epoch).days for day in days]] = range(len(days))
    positions[[NEVER, OUTSIDE]] = len(days)

    def count(window: Window) -> np.ndarray:
        block = state.pixels.read("last_clear", window)
        counts = np.zeros((1 + zones, len(days) + 1), np.int64)
        np.add.at(counts[0], positions, np.bincount(block.ravel(), minlength=len(positions)))
        if lines:
            spans = lines.spans(window)
            span, columns = ranges(spans.starts, spans.stops)
            own = block[spans.rows[span] - window.top, columns - window.left]
            np.add.at(counts[1:].ravel(), spans.classes[span] * (len(days) + 1) + positions[own], 1)
        return counts

    return np.asarray(sum(in_threads(count, blocks(state))))[:, :-1]
