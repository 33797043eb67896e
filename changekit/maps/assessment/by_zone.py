"""Each zone's areas, from the points of a random sample that lie in it.

A zone is a subpopulation. The area of each mapped class within it is known, so its points are
post-stratified by those classes, and each keeps the weight that it has in the whole sample.
"""

from collections.abc import Iterator

import numpy as np

from changekit import feedback
from changekit.maps.assessment.answers import Answers
from changekit.maps.assessment.estimates import StratifiedSample
from changekit.maps.totals import add_up
from changekit.maps.zone_layer import Zones
from changekit.support.legend import NODATA

#: With fewer answers than this, a zone gets no estimate.
FEWEST_ANSWERS = 10


def zone_samples(
    answers: Answers, zones: Zones
) -> Iterator[tuple[str, tuple[StratifiedSample, np.ndarray] | None]]:
    """Each zone's name with its sample and their true classes, or None if it has too few points."""
    census, scanlines, lacking = answers.census, zones.scanlines(), []
    totals = add_up(census.layer, None, scanlines, len(zones.names))
    members = scanlines.holding(answers.places[:, 0], answers.places[:, 1], len(zones.names))
    covered = answers.cover_the_map
    for zone, name in enumerate(zones.names):
        own = {key.code: sums[:, zone] for key, sums in totals.items() if key.code != NODATA}
        pixels = {code: count for code, (count, _) in own.items() if count}
        areas = {code: own[code][int(census.unit == "ha")] for code in pixels}
        inside, sample = members[zone], None
        enough = pixels and len(inside) >= min(FEWEST_ANSWERS, sum(pixels.values()))
        if enough and (covered or answers.cover(pixels, inside)):
            sample = answers.sample_of(areas, pixels, inside)
        if sample is None:
            lacking.append(f"{name!r} ({len(inside)})")
        yield name, sample
    if lacking:
        feedback.warn("zones-too-few-points", feedback.listed(lacking), fewest=FEWEST_ANSWERS)
