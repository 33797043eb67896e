"""Weigh down uniform ground, such as sea or desert, so that it does not set the usual scatter."""

import numpy as np

from changekit.change.label_free.statistics import by_weight

DOMINANT = 0.4  # the share of the scene from which uniform ground is weighed down
KEPT_WEIGHT = 0.3  # the share of the total weight that it keeps
UNIFORM = 0.2  # of the scene's range
FEW = 0.03  # less other ground than this share is too little to learn from
REFERENCE_PIXELS = 48


def pixel_weights(dates: np.ndarray) -> np.ndarray:
    """The weight of each pixel of (date, band, pixel) values: 1, unless much ground is uniform."""
    distance = np.maximum(*map(_neighbour_distance, dates))
    uniform = distance < 1.5 * UNIFORM
    share = uniform.mean()
    if np.mean(distance < UNIFORM) < DOMINANT or share > 1 - FEW:
        return np.ones(len(uniform))
    return np.where(uniform, KEPT_WEIGHT / share, (1 - KEPT_WEIGHT) / (1 - share))


def _neighbour_distance(date: np.ndarray) -> np.ndarray:
    """The distance from each pixel's value that takes in `DOMINANT` of the scene. 1 is rare."""
    low, middle, high = np.quantile(date[:, ::4], [0.01, 0.5, 0.99], axis=1, keepdims=True)
    values = ((date - middle) / np.where(high > low, high - low, 1)).astype(np.float32)
    others = values[:, by_weight(np.ones(values.shape[1]), REFERENCE_PIXELS)]
    squares = (values**2).sum(axis=0)[:, None] + (others**2).sum(axis=0) - 2 * values.T @ others
    distance = np.sqrt(np.maximum(np.sort(squares, axis=1)[:, int(REFERENCE_PIXELS * DOMINANT)], 0))
    rare = np.quantile(distance, 1 - FEW)
    return distance / rare if rare > 0 else np.ones(len(distance))
