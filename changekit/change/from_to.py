"""Count and name the transitions between two class maps."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from changekit.engine.workers import walk
from changekit.feedback import tell
from changekit.imagery.image import Image
from changekit.imagery.pair import Pair
from changekit.support.grid import Window
from changekit.support.legend import NODATA, UNCHANGED, parse_class_names

BLOCK = 1024
MOST_ROWS = 100
MOST_CODES = NODATA - 1

#: The class at the earlier date and at the later.
Transition = tuple[int, int]


def class_codes(values: np.ndarray) -> np.ndarray:
    """The one band, or the colour that a palette gave each class as one number."""
    return values[0] if len(values) == 1 else (values[0] * 256 + values[1]) * 256 + values[2]


def legend_of(image: Image) -> dict[int, str]:
    return parse_class_names(image.class_names, image.name)


@dataclass(frozen=True)
class Transitions:
    """The pixels of each transition in a pair, those from a class to itself included."""

    counts: Counter[Transition]
    class_names: Mapping[int, str]

    @classmethod
    def count(cls, pair: Pair) -> "Transitions":
        mapped = pair.clipped

        def in_block(window: Window) -> dict[Transition, int]:
            before, after = map(class_codes, mapped.read(window))
            valid = ~np.isnan(before)
            keys, counts = np.unique(_keys(before[valid], after[valid]), return_counts=True)
            return dict(zip(map(_transition, keys.tolist()), counts.tolist(), strict=True))

        total: Counter[Transition] = Counter()
        for counts in walk(in_block, list(mapped.studied.tiles(BLOCK, BLOCK)), "Counting classes"):
            total.update(counts)
        spelling = "#{:06x}" if pair.before.count == 3 else "{}"
        names = {code: spelling.format(code) for transition in total for code in transition}
        return cls(total, names | legend_of(pair.after) | legend_of(pair.before))

    @property
    def changes(self) -> list[Transition]:
        """The largest first."""
        changes = [(old, new) for old, new in self.counts if old != new]
        return sorted(changes, key=lambda change: (-self.counts[change], change))

    def tell_table(self) -> None:
        changes, total = self.changes, self.counts.total()
        if not changes:
            tell("classes-unchanged")
            return
        rows = [("from", "to", "pixels", "share")]
        for old, new in changes[:MOST_ROWS]:
            pixels, names = self.counts[old, new], self.class_names
            rows.append((names[old], names[new], f"{pixels:,}", f"{pixels / total:.2%}"))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.rjust, row, widths)) for row in rows]
        tell("classes-changed", table="".join(f"\n{line}" for line in lines))
        if rarer := changes[MOST_ROWS:]:
            tell("classes-rarer", pixels=sum(map(self.counts.__getitem__, rarer)), count=len(rarer))


class FromTo:
    """Gives each transition a code of the map, in the order of the classes' own codes."""

    def __init__(self, transitions: Transitions) -> None:
        changes = transitions.changes
        kept = sorted(changes if len(changes) <= MOST_CODES else changes[: MOST_CODES - 1])
        self._keys = _keys(*np.reshape(kept, (-1, 2)).T)
        ends = {
            code: [transitions.class_names[end] for end in change]
            for code, change in enumerate(kept, 1)
        }
        self.tags = {"transitions": json.dumps(ends)}
        self.names = {0: UNCHANGED}
        for (code, (old, new)), change in zip(ends.items(), kept, strict=True):
            self.names[code] = f"{old} to {new}"
            if list(ends.values()).count([old, new]) > 1:  # a legend gives two codes one name
                self.names[code] += f" ({change[0]} to {change[1]})"
        if len(kept) < len(changes):
            self.names[MOST_CODES] = "other"
            tell("from-to-other", kept=len(kept), count=len(changes))

    def __call__(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """The code that each pixel has if it changed."""
        keys = _keys(*(np.nan_to_num(class_codes(date)) for date in (before, after)))
        codes = np.searchsorted(self._keys, keys) + 1
        return np.where(np.isin(keys, self._keys), codes, MOST_CODES).astype(np.uint8)


def _keys(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """One number for each transition, which sorts as the two classes do."""
    return (before.astype(np.int64) << 32) + after.astype(np.int64) + 2**31


def _transition(key: int) -> Transition:
    return key >> 32, key % 2**32 - 2**31
