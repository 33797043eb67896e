"""The confusion matrix, McNemar's test and the stratified estimator, against references."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from benchmarks.interval_coverage import SCENES, coverage
from changekit.maps.assessment.confusion import Confusion
from changekit.maps.assessment.estimates import StratifiedSample
from changekit.maps.assessment.mcnemar import mcnemar
from changekit.scenes import Evaluation


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("abcd")), max_size=40))
def test_figures_equal_those_of_scikit_learn(pairs):
    truth, found = np.transpose([("a", "b"), *pairs])
    confusion = Evaluation(truth, found).confusion
    assert confusion.classes[:2] == ("a", "b")
    assert confusion.counts[0, 1] == 1 + pairs.count(("a", "b"))
    assert confusion.accuracy == pytest.approx(metrics.accuracy_score(truth, found))
    assert confusion.kappa == pytest.approx(metrics.cohen_kappa_score(truth, found))
    options = {"average": "macro", "zero_division": 0}
    means = metrics.precision_recall_fscore_support(truth, found, **options)[:3]
    assert (confusion.precision, confusion.recall, confusion.f1) == pytest.approx(means)
    assert confusion.iou == pytest.approx(metrics.jaccard_score(truth, found, **options))
    kappa = metrics.cohen_kappa_score(truth == "a", found == "a")
    assert confusion.per_class["a"].kappa == pytest.approx(kappa)


def test_kappa_of_a_mosaic_does_not_overflow():
    counts = np.array([[8, 1], [1, 2]])
    assert Confusion((0, 1), counts * 10**11).kappa == pytest.approx(
        Confusion((0, 1), counts).kappa
    )


@pytest.mark.parametrize(("only_first", "only_second"), [(30, 12), (20, 25), (0, 9)])
def test_mcnemar_is_near_the_exact_binomial_test(only_first, only_second):
    first, second = np.repeat([[1, 0], [0, 1], [1, 1]], [only_first, only_second, 50], axis=0).T
    test, exact = mcnemar(first, second), stats.binomtest(only_first, only_first + only_second)
    assert (test.only_first, test.only_second) == (only_first, only_second)
    assert test.p_value == pytest.approx(stats.chi2.sf(test.chi2, 1))
    assert test.p_value == pytest.approx(exact.pvalue, abs=0.005)
    assert test.significant == (exact.pvalue < 0.05)


def test_equal_classifiers_do_not_differ():
    assert mcnemar([1, 0], [1, 0]).p_value == 1


@given(st.lists(st.lists(st.integers(200, 900), min_size=3, max_size=3), min_size=3, max_size=3))
def test_estimates_equal_the_textbook_formulas(table):
    table, areas = np.array(table), np.array([18_000.0, 13_500, 580_500])
    strata, truth = (np.repeat(axis.ravel(), table.ravel()) for axis in np.indices((3, 3)))
    sample = StratifiedSample(dict(enumerate(areas)), strata, np.full(len(truth), 900.0))
    weights, sizes = areas / areas.sum(), table.sum(axis=1)
    for code in range(3):
        cells = weights * table[:, code] / sizes
        error = areas.sum() * np.sqrt(np.sum((weights * cells - cells**2) / (sizes - 1)))
        area = sample.area_where(truth == code)
        assert area[:2] == pytest.approx((areas.sum() * cells.sum(), error))
        assert area.high - area.low == pytest.approx(2 * 1.96 * error, rel=0.01)


def test_a_stratum_that_shows_no_error_is_still_uncertain():
    sample = StratifiedSample({0: 1000.0}, np.zeros(400, int), np.ones(400))
    exact = stats.binomtest(0, 400).proportion_ci()
    assert sample.area_where(np.zeros(400, bool)) == pytest.approx((0, 0, 0, 1000 * exact.high))


@pytest.mark.parametrize("scene", SCENES)
def test_intervals_cover_the_true_area_about_95_times_in_100(scene):
    assert 0.93 <= coverage(scene, n=500, trials=1500)[0] <= 0.985
