"""A cheap first stage that settles the pixels far from the boundary, so the SVM sees only the rest.

It is a `Surrogate`, fitted to the SVM's own answers on the sample of the scene being
mapped. A sample misses much of a large scene, so synthetic pixels round it and round the support
vectors count too. The screen settles a pixel only where all those show it to be right, and never
one that is stranger than almost all of the sample. It errs least on ordinary unchanged ground, so
the pixels are sorted into rings by their distance from that, and each ring has its own bounds.

The term of place is not imitated. Near a label, the bounds widen by the most that it could do.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from changekit.change.pixels import scene_pixels
from changekit.change.surrogate import Surrogate, add_row
from changekit.compiled.jit import helper, in_place
from changekit.compiled.simd import WIDTH, load, scratch, store, where, zeros
from changekit.engine.workers import in_threads, single_threaded_libraries
from changekit.features.columns import Columns, Pending
from changekit.features.filters import with_halo
from changekit.features.groups import tiles_of
from changekit.features.means import Rows, make_row
from changekit.imagery.pair import Pair
from changekit.support.legend import NODATA

if TYPE_CHECKING:
    from changekit.change.classifier import PixelClassifier

#: The verdicts, beside NODATA. The first two are the values of a map.
NEGATIVE, POSITIVE, UNSURE = 0, 1, 2

_FIT_PIXELS, _SYNTHETIC_PIXELS = 20_000, 30_000
_RINGS = 0.5, 0.7, 0.8, 0.9, 0.95, 0.99, 0.999  # the share of the sample within each
_SAFETY = 0.15  # each band left to the SVM is widened on both sides by this share of the widest
_REACH = 0.6
_SPARE_WORK = 0.5  # support vectors for each pixel, on average, that may be spent on more safety
_FEWEST_UNCHANGED = 100  # to say what unchanged ground is like
#: The surrogate is rough far from the boundary, so it is allowed to move so many times too far.
_SLOPE = 2

_NO_PLANES, _NO_STEPS = np.empty((0, 0, 0), np.float32), np.empty((0, 3), int)
_NOTHING_PENDING = Pending(np.arange(0), Rows(_NO_PLANES, _NO_STEPS, _NO_STEPS, _NO_PLANES), 0)


@dataclass(frozen=True, eq=False)
class Screen:
    surrogate: Surrogate
    #: A row for each ring: its outer radius, and the lowest and highest values left to the SVM.
    rings: np.ndarray

    @classmethod
    def fit(cls, pair: Pair, classifier: "PixelClassifier", cut: float) -> "Screen":
        corrections = classifier.corrections
        placeless = replace(classifier, corrections=corrections and corrections.elsewhere())

        def decide(table: np.ndarray) -> np.ndarray:
            return placeless.decide(table, np.zeros((table.shape[1], 2), int)) - cut

        seen = scene_pixels(pair.sample(), classifier.features, _FIT_PIXELS).features
        synthetic = _synthetic_pixels(seen, _vectors(classifier))
        of_seen, of_synthetic = decide(seen.T), decide(synthetic.T)
        usual = seen[of_seen < 0] if (of_seen < 0).sum() >= _FEWEST_UNCHANGED else seen
        rows, evidence = np.vstack([seen, synthetic]), np.concatenate([of_seen, of_synthetic])
        with single_threaded_libraries():  # rounding would steer the fit
            surrogate = Surrogate.fit(classifier.scaling, rows, evidence, usual)

        def measure(tile: tuple[np.ndarray, np.ndarray]) -> list[np.ndarray]:
            parts = []
            for columns in _pieces(tile, classifier):
                valid = ~np.isnan(columns.layer(0))  # which leaves no part pending
                valid[1::2] = False  # the next row tells little more
                values, radii = surrogate(columns)[..., : columns.width]
                parts.append([values[valid], radii[valid], decide(columns.at(*valid.nonzero()))])
            return [np.array(part, np.float32) for part in parts]

        real = np.hstack(list(chain(*in_threads(measure, pair.tiles))))
        made_up = surrogate(Columns.of(synthetic.T[:, None]))[:, 0, : len(synthetic)]
        edges = np.quantile(real[1], _RINGS)
        values, radii, evidence = np.hstack([real, [*made_up, of_synthetic]], dtype=np.float32)
        rings = _rings(values, radii, evidence, edges)
        work = len(classifier.machine.vectors) + (corrections.work if corrections else 0)
        return cls(surrogate, _widened(rings, real[0], real[1], _SPARE_WORK / work))

    def __call__(
        self, columns: Columns, place: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The verdict on each pixel, (y, x), and the pending columns of the unsure pixels.

        ``place`` holds the bounds of the term of place. Pending columns are computed, added up and
        dropped a row at a time, which keeps them in the CPU's cache.
        """
        totals, part = self.surrogate(columns), columns.pending or _NOTHING_PENDING
        verdicts, width = np.empty(columns.shape[1:], np.uint8), totals.shape[2]
        bounds = scratch(2, 1 if place is None else columns.height, width)
        bounds[..., : columns.width] = 0 if place is None else place
        # Rows that were a power of two apart would compete for one place in the cache.
        kept = np.empty((len(part.numbers), verdicts.size + WIDTH), np.float32)
        line = scratch(max(part.rows.planes.shape[2], width) + WIDTH)
        space = scratch(len(part.numbers), 1, width), line, np.empty(width + 1, np.uint32)
        fitted = self.surrogate.table, self.surrogate.limit, self.rings
        count = _settle(part.numbers, part.rows, *fitted, totals, bounds, *space, verdicts, kept)
        return verdicts, kept[:, :count]


def _rings(
    values: np.ndarray, radii: np.ndarray, evidence: np.ndarray, edges: np.ndarray
) -> np.ndarray:
    """Bounds well beyond every mistake in each ring or a nearer one."""
    # A pixel on the other side counts too, by as much as the term of place would have to move it.
    too_low = values - _SLOPE * np.minimum(evidence, 0)
    too_high = values - _SLOPE * np.maximum(evidence, 0)
    lows = np.array([too_low[(too_low < 0) & (radii <= edge)].min(initial=0) for edge in edges])
    highs = np.array([too_high[(too_high > 0) & (radii <= edge)].max(initial=0) for edge in edges])
    safety = _SAFETY * (highs[-1] - lows[-1])
    return np.stack([edges, lows - safety, highs + safety], 1, dtype=np.float32)


def _widened(rings: np.ndarray, values: np.ndarray, radii: np.ndarray, share: float) -> np.ndarray:
    """The rings, leaving this share more of the sample to the SVM, equally at each of their bounds.

    That widens most the outer rings, which hold few pixels, and where unseen ground will fall.
    """
    extra, owners = int(share * len(values) / (2 * len(rings))), rings[:, 0].searchsorted(radii)
    for ring, (_, low, high) in enumerate(rings.tolist()):
        own = np.concatenate([[-np.inf], np.sort(values[owners == ring]), [np.inf]])
        first, last = np.add(own.searchsorted([low, high]), [-extra - 1, extra])
        rings[ring, 1:] = own.take([first, last], mode="clip")
    return rings


def _pieces(
    tile: tuple[np.ndarray, np.ndarray], classifier: "PixelClassifier"
) -> Iterator[Columns]:
    """The features of a tile of the sample, a part at a time."""
    frame = classifier.halo, classifier.features.alignment
    for _, *dates in tiles_of(*with_halo(tile, *frame), *frame):
        yield from (columns for _, columns in classifier.features.pieces(*dates))


def _vectors(classifier: "PixelClassifier") -> np.ndarray:
    """The features of the support vectors, those of the corrections included."""
    rows, scaling = classifier.machine.vectors, classifier.scaling
    if classifier.corrections:
        rows = np.vstack([rows, classifier.corrections.machine.vectors[:, :-2]])
    return (rows * scaling.spread + scaling.centre).astype(np.float32)


def _synthetic_pixels(seen: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """The vectors, and real pixels or vectors moved by part of the difference of two others."""
    rng, rows, count = np.random.default_rng(0), np.vstack([vectors, seen]), len(vectors)
    pool = np.concatenate([rng.integers(0, count, 2000), rng.integers(count, len(rows), 2000)])
    start, first, second = rng.choice(pool, (3, _SYNTHETIC_PIXELS))
    shares = rng.random((_SYNTHETIC_PIXELS, 1), np.float32) * _REACH
    return np.vstack([vectors, rows[start] + shares * (rows[first] - rows[second])])


@in_place
def _settle(
    numbers: np.ndarray,
    rows: Rows,
    table: np.ndarray,
    limit: float,
    rings: np.ndarray,
    totals: np.ndarray,
    bounds: np.ndarray,
    row: np.ndarray,
    line: np.ndarray,
    unsure: np.ndarray,
    verdicts: np.ndarray,
    kept: np.ndarray,
) -> int:
    count = 0
    for y in range(len(verdicts)):
        make_row(rows, y, line, row, 0)
        add_row(numbers, row, 0, table, limit, totals, y)
        _sort(totals, bounds, y, rings, line)
        own, found = verdicts[y], 0
        for x in range(len(own)):
            own[x] = np.int32(line[x])
        for x in range(len(own)):
            unsure[np.uintp(found)] = x
            found += own[x] == UNSURE
        for layer in range(len(numbers)):
            source, out = row[layer, 0], kept[layer, count:]
            for at in range(found):
                out[at] = source[unsure[at]]
        count += found
    return count


@helper
def _sort(
    totals: np.ndarray, bounds: np.ndarray, y: int, rings: np.ndarray, verdicts: np.ndarray
) -> None:
    height, width = totals.shape[1:]
    rise = min(y, bounds.shape[1] - 1) * width
    fall = rise + bounds.shape[1] * width
    for x in range(0, width, WIDTH):
        radius = load(totals, (height + y) * width + x)
        low, high = zeros(totals) - np.inf, zeros(totals) + np.inf
        for ring in range(len(rings) - 1, -1, -1):
            outside = radius - rings[ring, 0]
            low, high = where(outside, low, rings[ring, 1]), where(outside, high, rings[ring, 2])
        value = load(totals, y * width + x)
        highest = value + _SLOPE * load(bounds, rise + x)
        lowest = value - _SLOPE * load(bounds, fall + x)
        verdict = where(low - highest, NEGATIVE, where(lowest - high, POSITIVE, UNSURE))
        store(verdicts, x, where(radius + 1, verdict, NODATA))
