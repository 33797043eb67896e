"""The features by name: the twelve of Habib et al., and any that a user adds.

The paper names them without formulas. Ours are set out in docs/methods/features.md.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from changekit.compiled.jit import compiled
from changekit.errors import InputError
from changekit.features.sums import sobel_magnitude
from changekit.features.windows import Dates, Windows


class Feature(NamedTuple):
    function: Callable[[Windows], np.ndarray]
    group: str


def difference(band: Windows) -> np.ndarray:
    return band.centre(band.difference)


def ratio(band: Windows) -> np.ndarray:
    return band.centre(_log_ratio(band.before, band.after, band.epsilon))


def ratio_of_means(band: Windows) -> np.ndarray:
    return _log_ratio(*band.means, band.epsilon)


def ratio_of_medians(band: Windows) -> np.ndarray:
    return _log_ratio(band.median(band.before), band.median(band.after), band.epsilon)


def correlation(band: Windows) -> np.ndarray:
    return _pearson(band.mean(band.before * band.after), band.means, band.variances)


def mutual_information(band: Windows) -> np.ndarray:
    return np.maximum(band.entropies[0] + band.entropies[1] - band.joint.entropy, 0)


def entropy(band: Windows) -> np.ndarray:
    return band.joint.entropy


def energy(band: Windows) -> np.ndarray:
    return band.joint.energy


def mean_squares(band: Windows) -> np.ndarray:
    return band.mean(band.difference**2)


def kullback_leibler(band: Windows) -> np.ndarray:
    """The symmetric divergence between the two dates' windows, taken as Gaussian."""
    return _divergence(band.means, band.variances, band.epsilon**2)


def cardinality_match(band: Windows) -> np.ndarray:
    return band.mean(band.levels[0] == band.levels[1])


def gradient_difference(band: Windows) -> np.ndarray:
    return band.mean(sobel_magnitude(band.difference))  # ∇b − ∇a is ∇(b − a)


_CATALOGUE = {
    "difference": Feature(difference, "intensity"),
    "ratio": Feature(ratio, "intensity"),
    "ratio_of_means": Feature(ratio_of_means, "intensity"),
    "ratio_of_medians": Feature(ratio_of_medians, "intensity"),
    "correlation": Feature(correlation, "dependence"),
    "mutual_information": Feature(mutual_information, "dependence"),
    "entropy": Feature(entropy, "dependence"),
    "energy": Feature(energy, "dependence"),
    "mean_squares": Feature(mean_squares, "distance"),
    "kullback_leibler": Feature(kullback_leibler, "distance"),
    "cardinality_match": Feature(cardinality_match, "distance"),
    "gradient_difference": Feature(gradient_difference, "distance"),
}
#: Taken before any user's feature is added.
PAPER_FEATURES = tuple(_CATALOGUE)


def register_feature(
    name: str, function: Callable[[Windows], np.ndarray], *, group: str = "custom"
) -> None:
    """Make a feature of your own available by name. Registering it again replaces it.

    A model file holds only the name, so register the feature again before loading a model that
    uses it.

    Args:
        name: The name by which ``features=`` and ``names=`` choose it.
        function: It takes the ``Windows`` of one band, and returns a value for each pixel.
        group: Features of one group share a kernel.
    """
    if name in PAPER_FEATURES:
        raise InputError("feature-built-in", name)
    if not (isinstance(name, str) and name.isidentifier() and callable(function)):
        raise InputError("feature-registration", name)
    _CATALOGUE[name] = Feature(function, group)


def look_up(name: str) -> Feature:
    if name not in _CATALOGUE:
        raise InputError("feature-unknown", name, known=", ".join(_CATALOGUE))
    return _CATALOGUE[name]


def _log_ratio(before: np.ndarray, after: np.ndarray, epsilon: float) -> np.ndarray:
    quotient = _quotient(before.ravel(), after.ravel(), epsilon)
    return np.log(quotient, out=quotient).reshape(before.shape)


@compiled
def _quotient(before: np.ndarray, after: np.ndarray, epsilon: float) -> np.ndarray:
    """(b + ε) / (a + ε), continued so that its logarithm is odd in each date.

    Negative values, as in an index or over dark water, thus keep their order and stay finite.
    """
    quotient = np.empty(len(before))
    for i in range(len(before)):
        a, b = before[i], after[i]
        gain = (max(b, 0.0) + epsilon) * (max(-a, 0.0) + epsilon)
        loss = (max(a, 0.0) + epsilon) * (max(-b, 0.0) + epsilon)
        quotient[i] = gain / loss
    return quotient


@compiled
def _pearson(products: np.ndarray, means: Dates, variances: Dates) -> np.ndarray:
    result = np.empty_like(products)
    (mean_a, mean_b), (variance_a, variance_b) = means, variances
    for y in range(result.shape[0]):
        for x in range(result.shape[1]):
            spread = np.sqrt(variance_a[y, x] * variance_b[y, x])
            r = (products[y, x] - mean_a[y, x] * mean_b[y, x]) / spread
            result[y, x] = min(max(r, -1.0), 1.0) if spread > 0 else 0.0
    return result


@compiled
def _divergence(means: Dates, variances: Dates, floor: float) -> np.ndarray:
    result = np.empty_like(means[0])
    (mean_a, mean_b), (variance_a, variance_b) = means, variances
    for y in range(result.shape[0]):
        for x in range(result.shape[1]):
            a, b = max(variance_a[y, x], floor), max(variance_b[y, x], floor)
            shift = (mean_b[y, x] - mean_a[y, x]) ** 2
            result[y, x] = 0.5 * ((a + shift) / b + (b + shift) / a) - 1
    return result
