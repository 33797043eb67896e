"""The paper's recipe in scipy, scikit-image and scikit-learn: the baseline for our speed.

It is written as a competent user would write it: library filters on whole images, and kernels
evaluated against the support vectors only. It knows nothing of nodata, and its medians and
gradients mirror the image at the border, so it equals changekit everywhere but in that margin.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import ndimage
from skimage.filters import rank
from sklearn.metrics.pairwise import linear_kernel, rbf_kernel
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

LEVELS = 8
BATCH = 4096


def quartic_kernel(x, y):
    return np.square(np.square(x @ y.T))  # many times quicker than sklearn's polynomial_kernel


KERNELS = (linear_kernel, quartic_kernel, partial(rbf_kernel, gamma=0.5))


def features(before, after, window_features):
    """The twelve features of (band, y, x) images, as float32 (column, y, x).

    ``window_features`` supplies only the settings: the window, ε, the edges and the order.
    """
    settings = zip(before, after, window_features.epsilon, window_features.edges, strict=True)
    bands = [band_features(*band, window_features.window) for band in settings]
    return np.array([band[name] for name in window_features.features for band in bands], "float32")


def band_features(a, b, epsilon, edges, window):
    a, b = a.astype(float), b.astype(float)
    inside = ndimage.uniform_filter(np.ones(a.shape), window, mode="constant")
    footprint = np.ones((window, window), bool)

    def mean(values):
        return ndimage.uniform_filter(values, window, output=float, mode="constant") / inside

    def log_ratio(a, b):
        return np.log((b + epsilon) / (a + epsilon))

    mean_a, mean_b = mean(a), mean(b)
    var_a, var_b = mean(a * a) - mean_a**2, mean(b * b) - mean_b**2
    flat = np.minimum(var_a, var_b) < (1e-3 * epsilon) ** 2
    correlation = (mean(a * b) - mean_a * mean_b) / np.sqrt(np.where(flat, np.inf, var_a * var_b))
    var_a, var_b = np.maximum(var_a, epsilon**2), np.maximum(var_b, epsilon**2)
    shift = (mean_b - mean_a) ** 2

    level_a, level_b = np.digitize([a, b], edges, right=True).astype(np.uint8)
    joint = level_a * LEVELS + level_b
    h_a, h_b, h_joint = (rank.entropy(x, footprint) * np.log(2) for x in (level_a, level_b, joint))
    return {
        "difference": b - a,
        "ratio": log_ratio(a, b),
        "ratio_of_means": log_ratio(mean_a, mean_b),
        "ratio_of_medians": log_ratio(*(ndimage.median_filter(x, window) for x in (a, b))),
        "correlation": correlation,
        "mutual_information": h_a + h_b - h_joint,
        "entropy": h_joint,
        "energy": energy(joint, footprint),
        "mean_squares": mean((b - a) ** 2),
        "kullback_leibler": 0.5 * ((var_a + shift) / var_b + (var_b + shift) / var_a) - 1,
        "cardinality_match": mean(level_a == level_b),
        "gradient_difference": mean(ndimage.generic_gradient_magnitude(b - a, ndimage.sobel)),
    }


def energy(joint, footprint, rows=128):
    """Σ p², in strips, since the histograms take 512 bytes a pixel."""
    radius, strips = len(footprint) // 2, []
    for top in range(0, len(joint), rows):
        start = max(top - radius, 0)
        strip = joint[start : top + rows + radius]
        shares = rank.windowed_histogram(strip, footprint, n_bins=LEVELS**2)[top - start :][:rows]
        strips.append(np.einsum("yxb,yxb->yx", shares, shares))
    return np.vstack(strips)


@dataclass
class Model:
    scaler: StandardScaler
    terms: list  # a kernel and its columns, for each group
    training: np.ndarray
    svc: SVC

    def predict(self, rows):
        """The class of each row of features, from the support vectors alone."""
        vectors, svc = self.training[self.svc.support_], self.svc
        changed = [
            kernel @ svc.dual_coef_[0] + svc.intercept_[0] >= 0
            for kernel in self._kernels(rows, vectors)
        ]
        return svc.classes_[np.concatenate(changed).astype(int)]

    def predict_by_svc(self, rows):
        """The same through ``SVC.predict``, which wants the kernel against every training row."""
        return np.concatenate([self.svc.predict(k) for k in self._kernels(rows, self.training)])

    def _kernels(self, rows, against):
        for start in range(0, len(rows), BATCH):
            batch = self.scaler.transform(rows[start : start + BATCH].astype(float))
            yield additive_kernel(self.terms, batch, against)


def fit(rows, labels, groups):
    """Choose a kernel for each group of columns by KCost, and train on the sum. Two classes."""
    scaler = StandardScaler()
    rows = scaler.fit_transform(rows.astype(float))
    terms = []
    for columns in map(list, groups):
        part = rows[:, columns]
        terms.append((min(KERNELS, key=lambda kernel: kcost(kernel(part, part), labels)), columns))
    svc = train(additive_kernel(terms, rows, rows), labels)
    return Model(scaler, terms, rows, svc)


def additive_kernel(terms, x, y):
    return sum(kernel(x[:, columns], y[:, columns]) for kernel, columns in terms)


def train(gram, labels):
    return SVC(kernel="precomputed", max_iter=300 * len(labels)).fit(gram, labels)


def kcost(gram, labels):
    """Lowest wins: convergence, then errors × support vectors × ‖w‖, then the same less errors."""
    svc = train(gram, labels)
    alpha, support = svc.dual_coef_[0], svc.support_
    complexity = len(support) * np.sqrt(abs(alpha @ gram[np.ix_(support, support)] @ alpha))
    return svc.fit_status_, np.sum(svc.predict(gram) != labels) * complexity, complexity
