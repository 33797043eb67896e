"""What is recorded about each patch: values for each of its runs, and the fields made of them."""

import datetime
from collections.abc import Sequence

import numpy as np

from changekit import feedback
from changekit.errors import InputError
from changekit.imagery.image import Image
from changekit.labels.layer import ClassLayer
from changekit.maps.patches import run_areas, run_sums
from changekit.support.grid import Window
from changekit.support.grid.area import SQUARE_METRES_PER_HECTARE, has_areas
from changekit.support.legend import complete_names, parse_transitions, severity_ranges
from changekit.support.runs import Runs

#: The dates' brightness is compared in up to this many windows, of this side.
_LIGHT_WINDOWS, _LIGHT_SIDE = 25, 256
_DIRECTIONS = np.array([None, "brighter", "darker"])


class PatchFields:
    def __init__(self, layer: ClassLayer, score: Image | None, dates: Sequence[Image]) -> None:
        self._layer, self._transitions = layer, parse_transitions(layer.tags, layer.name)
        self._ranges = severity_ranges(layer.tags, layer.name)
        self.images = {"mean_score": score} if score else {}
        self.images |= zip(("mean_before", "mean_after"), dates, strict=False)
        self._gain = _light_gain(layer, *dates) if dates else None

    def sums(self, window: Window, runs: Runs) -> np.ndarray:
        """A row for each run: its square metres, then a total and a count for each image."""
        columns = [run_areas(self._layer.grid, window, runs)]
        for image in self.images.values():
            means = image.read(window).mean(0, dtype=np.float64)
            seen = ~np.isnan(means)
            columns += [run_sums(values, window, runs) for values in (np.nan_to_num(means), seen)]
        return np.column_stack(columns)

    def fields(self, runs: Runs, patches: np.ndarray, sums: np.ndarray) -> dict[str, np.ndarray]:
        """Of patches numbered from 0, whose runs are in that order and hold their keys by day."""
        lengths, firsts = runs.stops - runs.starts, np.flatnonzero(np.diff(patches, prepend=-1))
        areas, *rest = np.add.reduceat(sums, firsts).T
        codes = (runs.classes[firsts] & 255).astype(np.int32)
        # One at a time, so that a made-up name does not depend on what else is in the batch.
        names = {c: complete_names([c], self._layer.names)[c] for c in set(codes.tolist())}
        fields = {
            "class": codes,
            "class_name": np.array([names[code] for code in codes.tolist()], object),
            "pixels": np.add.reduceat(lengths, firsts),
        }
        if self._ranges:
            fields["severity"] = np.array([*map(self._ranges.get, fields["class_name"])], object)
        if self._transitions:
            ends = [self._transitions.get(code, (None, None)) for code in codes.tolist()]
            fields["from_class"], fields["to_class"] = np.array(ends, object).reshape(-1, 2).T
        if has_areas(self._layer.grid):
            fields["area_ha"] = areas / SQUARE_METRES_PER_HECTARE
        if self._layer.series:
            fields |= self._dates(runs.classes >> 9, patches, lengths, fields["pixels"])
            fields["confirmed"] = np.logical_and.reduceat(runs.classes & 256 > 0, firsts)
        for name, total, count in zip(self.images, rest[::2], rest[1::2], strict=True):
            # Single precision is what was read, and hides the order in which parts were added.
            fields[name] = (total / np.where(count, count, np.nan)).astype(np.float32)
        if self._gain:
            rise = fields["mean_after"] - self._gain * fields["mean_before"]
            fields["direction"] = _DIRECTIONS[(rise > 0) + 2 * (rise < 0)]
        return fields

    def _dates(
        self, dates: np.ndarray, patches: np.ndarray, lengths: np.ndarray, pixels: np.ndarray
    ) -> dict[str, np.ndarray]:
        """The median date of each patch's pixels, which is one that occurs, and its ends."""
        codes, positions = np.unique(dates, return_inverse=True)
        try:
            days = np.array([datetime.date.fromisoformat(str(code)) for code in codes], "M8[D]")
        except ValueError as error:
            raise InputError("damaged-dates", self._layer.name) from error
        order = np.lexsort((dates, patches))
        passed, ends = np.cumsum(lengths[order]), np.cumsum(pixels)
        ranks = {"date": ends - pixels / 2, "first_date": ends - pixels + 1, "last_date": ends}
        days = days[positions[order]]
        return {name: days[np.searchsorted(passed, rank)] for name, rank in ranks.items()}


def _light_gain(layer: ClassLayer, before: Image, after: Image) -> float | None:
    """How much brighter unchanged ground is at the later date, or None if that has no meaning."""
    if before.count != after.count:
        feedback.warn("no-direction", before.name, other=after.name)
        return None
    windows = list(layer.grid.window.tiles(_LIGHT_SIDE, _LIGHT_SIDE))
    totals, signed = np.zeros(2), False
    for at in np.random.default_rng(0).permutation(len(windows))[:_LIGHT_WINDOWS]:
        steady = layer.read(windows[at]) == 0
        dates = np.array([date.read(windows[at]).mean(0)[steady] for date in (before, after)])
        totals += dates[:, np.isfinite(dates).all(0)].sum(1, dtype=np.float64)
        signed |= (dates < 0).sum() > 0.05 * dates.size  # an index, for which a gain means nothing
    return float(totals[1] / totals[0]) if totals.min() > 0 and not signed else 1.0
