"""Choose the measure that suits a pair, and fit it."""

from dataclasses import replace

import numpy as np

from changekit.change.cloud import clear_ground
from changekit.change.label_free.background import find_background
from changekit.change.label_free.change_vector import fit_change_vector
from changekit.change.label_free.diagnosis import diagnose
from changekit.change.label_free.direction import Direction
from changekit.change.label_free.doubts import warn_of_doubts
from changekit.change.label_free.large_ratio import fit_large_ratio
from changekit.change.label_free.log_ratio import fit_log_ratio
from changekit.change.label_free.model import LabelFreeModel, amplitude, thick_cloud_test
from changekit.change.label_free.sample import Sample
from changekit.change.label_free.uniform_ground import pixel_weights
from changekit.errors import InputError
from changekit.imagery.pair import Pair
from changekit.imagery.registration import glance

SHIFT_MARGIN = 1.5  # half of the scene is shifted by more than its usual length
ENOUGH_TO_JUDGE = 1000  # pixels; with fewer, a correlation is mostly chance


def fit_label_free(pair: Pair, seed: int = 0, direction: str | None = None) -> LabelFreeModel:
    """Fit on the pair's bounded sample. ``direction`` keeps only "darker" or "brighter" change."""
    if pair.before.count != pair.after.count:
        raise InputError(
            "free-band-counts", pair.name, before=pair.before.count, after=pair.after.count
        )
    hides_cloud = direction != "brighter"  # or else new snow may be just what is sought
    cloud = thick_cloud_test(pair) if hides_cloud else None
    tiles: list[tuple[np.ndarray, np.ndarray]] = pair.sample()
    if cloud:
        tiles = [
            (np.where(clear, before, np.nan), np.where(clear, after, np.nan))
            for (before, after), clear in zip(
                tiles, clear_ground(pair.sample(), cloud), strict=True
            )
        ]
    sample = Sample(tiles, seed)
    diagnosis = diagnose(sample)
    judged = sample.before.shape[1] >= ENOUGH_TO_JUDGE
    if judged and diagnosis.radar_and_optical:
        raise InputError("free-two-sensors", pair.name)
    power = diagnosis.suits_ratio and all(date[0].quantity == "power" for date in pair.radiometry)
    if power:
        sample = Sample([(amplitude(before), amplitude(after)) for before, after in tiles], seed)

    # A ratio's noise is alike on all ground that is bright enough, so it needs no weights.
    weights = (
        np.ones(len(sample.persistence)) if diagnosis.suits_ratio else pixel_weights(sample.wide)
    )
    background = find_background(sample, weights, diagnosis.signed, direction)
    shift = SHIFT_MARGIN * glance(tiles).usual_length
    if diagnosis.suits_ratio:
        model = LabelFreeModel(*fit_log_ratio(sample, background, diagnosis.speckled, shift))
    else:
        large_ratio = None if diagnosis.signed else fit_large_ratio(sample, background)
        model = LabelFreeModel(*fit_change_vector(sample, background, shift), large_ratio)
    if direction:
        level = np.maximum(np.abs(sample.winsorised[0]).mean(axis=1), 1e-12).astype(np.float32)
        model = replace(model, direction=Direction(direction == "brighter", level))

    if judged:
        marked = sample.evaluate(model.evidence, model.halo) > 0
        warn_of_doubts(pair.name, sample, diagnosis, background, marked)
    return replace(model, power=power, hides_cloud=hides_cloud, cloud=cloud)
