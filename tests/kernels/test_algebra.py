import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import linear_kernel, polynomial_kernel, rbf_kernel
from sklearn.svm import SVC

from changekit.errors import InputError
from changekit.kernels import (
    RBF,
    DiagonalShift,
    Distance,
    EmpiricalMap,
    Euclidean,
    Exponential,
    Linear,
    Polynomial,
    Similarity,
)
from changekit.kernels.samples import Samples
from tests.strategies import vector_kernels

X, Y = np.random.default_rng(0).normal(size=(2, 40, 4))


@dataclass(frozen=True)
class Chebyshev(Distance):
    """A metric whose exponential is not positive semi-definite."""

    def pairwise(self, x, y=None):
        return cdist(x, x if y is None else y, "chebyshev")


def lowest(matrix):
    return np.linalg.eigvalsh(matrix)[0]


def test_sums_products_weights_and_columns_match_scikit_learn():
    kernel = Linear().on([0, 1]) + 0.5 * RBF(0.3).on([2, 3]) * Polynomial(3, 0.7, 1.0)
    expected = linear_kernel(X[:, :2], Y[:, :2]) + 0.5 * rbf_kernel(
        X[:, 2:], Y[:, 2:], 0.3
    ) * polynomial_kernel(X, Y, 3, 0.7, 1.0)
    np.testing.assert_allclose(kernel(X, Y), expected)


def test_a_kernel_is_a_callable_for_svc():
    classes = X[:, 0] * X[:, 1] > 0
    ours, theirs = SVC(kernel=RBF(0.5)).fit(X, classes), SVC(gamma=0.5).fit(X, classes)
    np.testing.assert_allclose(ours.decision_function(Y), theirs.decision_function(Y), atol=1e-6)


def test_kernels_are_values_and_print_as_formulas():
    a, b, c = Linear().on([0, 1, 2, 5]), RBF(2.0), Polynomial(2)
    assert (a + b) + c == a + (b + c) == sum([a, b, c])
    assert a + b != a * b
    assert np.float64(2) * b == 2 * b
    assert len({a + b, pickle.loads(pickle.dumps(a + b))}) == 1
    assert str(0.5 * (a + b) * b) == "0.5·(Linear[0–2, 5] + RBF(γ=2)) × RBF(γ=2)"


@given(vector_kernels(4))
def test_every_vector_kernel_is_symmetric_and_semi_definite(kernel):
    matrix = kernel(X)
    np.testing.assert_allclose(matrix, matrix.T, atol=1e-12 * abs(matrix).max())
    assert lowest(matrix) > -1e-10 * abs(matrix).max()


@pytest.mark.parametrize(
    "make",
    [
        lambda: -1 * Linear(),
        lambda: RBF(float("nan")),
        lambda: Polynomial(0),
        lambda: Linear().on([]),
        lambda: Linear().on([9])(X),
        lambda: Exponential(Euclidean())(X),
    ],
)
def test_invalid_kernels_are_refused(make):
    with pytest.raises(InputError):
        make()


def test_exponential_takes_h_from_the_training_rows():
    h = cdist(X, X).sum() / (40 * 39)
    np.testing.assert_allclose(Exponential(Euclidean()).fit(X)(Y, X), np.exp(-cdist(Y, X) / h))


def test_an_indefinite_exponential_is_repaired_on_training_rows_only():
    rows = np.random.default_rng(1).normal(size=(200, 4))
    raw = Exponential(Chebyshev(), h=20.0)
    assert lowest(raw(rows)) < -1e-3
    assert lowest(raw.fit(rows)(rows)) == pytest.approx(0, abs=1e-9)
    np.testing.assert_array_equal(raw.fit(rows)(Y, rows), raw(Y, rows))


def test_diagonal_shift_and_empirical_map_follow_their_formulas():
    scale = cdist(X, X, "chebyshev").max()
    train, test = (np.maximum(1 - cdist(z, X, "chebyshev") / scale, 0) for z in (X, Y))
    shifted = DiagonalShift(Similarity(Chebyshev())).fit(X)
    np.testing.assert_allclose(shifted(X), train - lowest(train) * np.eye(40))
    np.testing.assert_allclose(shifted(Y, X), test)
    squared = EmpiricalMap(Similarity(Chebyshev())).fit(X)
    np.testing.assert_allclose(squared(X), train @ train)
    np.testing.assert_allclose(squared(Y, X), test @ train)


@given(st.permutations(range(40)))
def test_shared_distances_equal_fresh_ones(order):
    samples, first, second = Samples(X).on([3, 1]), np.array(order[:9]), np.array(order[9:])
    shared = samples.take(first).distances(Euclidean(), samples.take(second))
    np.testing.assert_array_equal(shared, cdist(X[first][:, [3, 1]], X[second][:, [3, 1]]))
