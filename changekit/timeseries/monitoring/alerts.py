"""The alerts: a table of the pixels that have one, and the patches that they make.

A pixel is pending from its first sight. It is ripe once its own passes confirm it, and confirmed
once enough ripe pixels touch. A patch's id is in its pixels, so it outlives growth and meetings.
"""

from dataclasses import dataclass, field

import numpy as np

from changekit.labels.patches import Patches
from changekit.support.grid import Window
from changekit.support.runs import Runs
from changekit.timeseries.monitoring.update import CONFIRMED, ENDED

#: A row of the table, each field of which is stored. Days are the state's, and 0 is none.
PIXEL = np.dtype(
    [
        ("row", "<i4"),
        ("column", "<i4"),
        #: How many confirmed alerts the pixel has had before this one.
        ("turn", "<u2"),
        ("first_seen", "<u2"),
        ("ripe_on", "<u2"),
        ("confirmed_on", "<u2"),
        ("withdrawn_on", "<u2"),
        #: The size of its departure, in units of the scene's noise.
        ("size", "<f2"),
        #: 0 while its patch is too small to be reported.
        ("patch", "<i4"),
        #: In square metres, or 1 if the grid has no CRS.
        ("area", "<f8"),
    ]
)
#: A change may go on for so long, and is still one alert of the pixel.
QUIET_DAYS = 90
#: A withdrawn patch stays in the table so long, and a ripe pixel waits so long for neighbours.
WITHDRAWN_DAYS, WAITING_DAYS = 30, 365

#: Smoothing spreads up to this share of a departure over the pixels round it.
_RIM_SHARE, _RIM_REACH = 0.45, 2
#: A key has so many bits for a row, and as many for a column.
_BITS = 24
_SIDES = (-1, 0), (0, -1), (0, 1), (1, 0)


def no_pixels() -> np.ndarray:
    return np.zeros(0, PIXEL)


@dataclass(eq=False)
class Alerts:
    """The first two tables are in the order of their `keys`. A pass makes new ones of all three."""

    confirmed: np.ndarray = field(default_factory=no_pixels)
    pending: np.ndarray = field(default_factory=no_pixels)
    withdrawn: np.ndarray = field(default_factory=no_pixels)
    next_id: int = 1

    @classmethod
    def of(cls, pixels: np.ndarray, next_id: int) -> "Alerts":
        """From the three tables, one after another."""
        withdrawn = np.count_nonzero(pixels["withdrawn_on"])
        ends = np.count_nonzero(pixels["confirmed_on"]), len(pixels) - withdrawn
        return cls(pixels[: ends[0]], pixels[ends[0] : ends[1]], pixels[ends[1] :], next_id)

    @property
    def tables(self) -> tuple[np.ndarray, ...]:
        return self.confirmed, self.pending, self.withdrawn

    @property
    def provisional(self) -> np.ndarray:
        return self.pending[self.pending["patch"] > 0]

    def take(self, day: int, seen: np.ndarray, status: np.ndarray, least_area: float) -> None:
        """Take in the pixels of which a pass has something to say, each with its status."""
        before, order = self.provisional, np.argsort(keys(seen))
        seen, status = seen[order], status[order]
        is_quiet = self._set_turns(seen)
        ripe_on = self.pending["ripe_on"].astype(int)
        pending = self.pending[(ripe_on == 0) | (day - ripe_on <= WAITING_DAYS)]

        earlier = find(keys(seen), keys(pending))
        known = earlier >= 0
        is_waiting = np.zeros(len(seen), bool)
        is_waiting[known] = pending["ripe_on"][earlier[known]] > 0
        seen["patch"][known] = pending["patch"][earlier[known]]
        seen["ripe_on"] = np.where(status == CONFIRMED, day, 0)
        pending = np.delete(pending, earlier[known & ~is_waiting])
        seen = seen[(status != ENDED) & ~is_quiet & ~is_waiting]
        seen = seen[~self._is_rim(seen, pending, day)]

        self.pending = _in_order(pending, seen)
        self._confirm(day, least_area)
        self._report(least_area)
        self._withdraw(before, day)

    def _set_turns(self, seen: np.ndarray) -> np.ndarray:
        """Count each pixel's confirmed alerts, and say which have had one only lately."""
        known, is_quiet = keys(self.confirmed), np.zeros(len(seen), bool)
        while True:
            earlier = find(keys(seen), known)
            again = earlier >= 0
            if not again.any():
                return is_quiet
            ends = self.confirmed["ripe_on"][earlier[again]].astype(int) + QUIET_DAYS
            is_quiet[again] = seen["first_seen"][again] <= ends
            seen["turn"][again] += 1

    def _is_rim(self, seen: np.ndarray, pending: np.ndarray, day: int) -> np.ndarray:
        """Whether a pixel shows no more than smoothing spreads from a larger change beside it."""
        recent = self.confirmed.compress(self.confirmed["ripe_on"] >= max(day - 2 * QUIET_DAYS, 0))
        others = np.concatenate([seen, pending, recent])
        others["turn"] = 0
        others = _in_order(others)
        # The largest of many is too large by about its noise.
        spread = _RIM_SHARE * (others["size"].astype(np.float32) - 1)
        large = spread > seen["size"].min(initial=np.inf)
        known, spread = keys(others[large]), np.append(spread[large], 0)
        own, is_rim = keys(seen) % (1 << 2 * _BITS), np.zeros(len(seen), bool)
        for down, across in np.ndindex(2 * _RIM_REACH + 1, 2 * _RIM_REACH + 1):
            beside = find(own + _step(down - _RIM_REACH, across - _RIM_REACH), known)
            is_rim |= seen["size"] < spread[beside]
        return is_rim

    def _confirm(self, day: int, least_area: float) -> None:
        """Ripe pixels join the oldest confirmed patch that they touch, or make one of their own."""
        is_ripe = self.pending["ripe_on"] > 0
        ripe = self.pending[is_ripe]
        groups = _components(ripe)
        ids = _lowest(groups, self._confirmed_beside(ripe))
        passes = (ids > 0) | (np.bincount(groups, ripe["area"]) >= least_area)
        ids = self._numbered(np.where(ids > 0, ids, _lowest(groups, ripe["patch"])), passes)
        ripe["patch"], ripe["confirmed_on"] = ids[groups], day
        self.confirmed = _in_order(self.confirmed, ripe[passes[groups]])
        self.pending = np.delete(self.pending, np.flatnonzero(is_ripe)[passes[groups]])
        self.pending["patch"][np.isin(self.pending["patch"], ids)] = 0  # these ids are now taken

    def _report(self, least_area: float) -> None:
        """Pending pixels are provisional where enough of them touch."""
        pending, groups = self.pending, _components(self.pending)
        passes = np.bincount(groups, pending["area"]) >= least_area
        pending["patch"] = self._numbered(_lowest(groups, pending["patch"]), passes)[groups]

    def _withdraw(self, before: np.ndarray, day: int) -> None:
        """A patch is withdrawn when none of its pixels is reported any more."""
        remains = (find(keys(before), keys(self.provisional)) >= 0) | (
            find(keys(before), keys(self.confirmed)) >= 0
        )
        reported = np.concatenate([before["patch"][remains], self.pending["patch"]])
        reported = np.append(
            reported, self.confirmed["patch"][self.confirmed["confirmed_on"] == day]
        )
        gone = before[~np.isin(before["patch"], reported)]
        gone["withdrawn_on"] = day
        kept = day - self.withdrawn["withdrawn_on"].astype(int) <= WITHDRAWN_DAYS
        self.withdrawn = np.concatenate([self.withdrawn[kept], gone])

    def _confirmed_beside(self, pixels: np.ndarray) -> np.ndarray:
        """The lowest id among the confirmed pixels that touch each of these, or 0."""
        known, ids = keys(self.confirmed), np.append(self.confirmed["patch"], 0)
        beside = [ids[find(keys(pixels) + _step(*side), known)] for side in _SIDES]
        return _lowest(np.tile(np.arange(len(pixels)), len(_SIDES)), np.concatenate(beside))

    def _numbered(self, ids: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """The ids that are wanted, with new ones in place of 0, and 0 for the rest."""
        new = wanted & (ids == 0)
        ids = np.where(new, self.next_id + np.cumsum(new) - 1, ids * wanted)
        self.next_id += int(new.sum())
        return ids


def keys(pixels: np.ndarray) -> np.ndarray:
    """One number for each turn of each pixel, in order of turn, row and column."""
    rows = (pixels["turn"].astype(np.int64) << _BITS) + pixels["row"]
    return (rows << _BITS) + pixels["column"]


def find(wanted: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The position of each wanted key among the sorted ones, or -1."""
    if not len(known):
        return np.full(len(wanted), -1)
    positions = np.minimum(np.searchsorted(known, wanted), len(known) - 1)
    return np.where(known[positions] == wanted, positions, -1)


def _components(pixels: np.ndarray) -> np.ndarray:
    """Number from 0 the groups of sorted pixels that touch, and are of one turn."""
    rows, columns = pixels["row"].astype(np.int64), pixels["column"].astype(np.int64)
    return Patches(Runs(rows, columns, columns + 1, pixels["turn"]), Window(0, 0, 0, 0)).of_runs


def _step(down: int, across: int) -> int:
    return (down << _BITS) + across


def _in_order(*tables: np.ndarray) -> np.ndarray:
    # As plain bytes, since NumPy would copy field by field.
    pixels = np.concatenate([table.view(f"V{PIXEL.itemsize}") for table in tables]).view(PIXEL)
    return pixels.take(np.argsort(keys(pixels), kind="stable"))


def _lowest(groups: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """The lowest id but 0 in each group, or 0 if it has no other."""
    none = np.iinfo(np.int32).max
    lowest = np.full(groups.max(initial=-1) + 1, none, np.int32)
    np.minimum.at(lowest, groups[ids > 0], ids[ids > 0])
    return np.where(lowest == none, 0, lowest)
