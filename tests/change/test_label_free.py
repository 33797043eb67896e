import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, stats
from sklearn.metrics import cohen_kappa_score

from changekit.change.label_free.change_vector import SATURATION, SIGMA, ChangeVector
from changekit.change.label_free.fitting import fit_label_free
from changekit.change.label_free.log_ratio import LOOK_SIGMA, LogRatio
from changekit.change.label_free.relation import OUTLYING
from changekit.change.label_free.smoothing import CONTEXT_SHARE, CONTEXT_SIGMA
from changekit.change.label_free.statistics import midway_cut, robust_mode
from changekit.features.filters import reach
from changekit.io.opening import open_pair
from tests.helpers import read_tif, refused, warned

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:.*is shifted")
SIZE = 160


def fields(bands, seed=0):
    """Square fields of five covers, each with its own spectrum."""
    random = np.random.default_rng(seed)
    spectra = random.uniform(40, 200, (bands, 5))
    return spectra[:, random.integers(5, size=(10, 10)).repeat(16, 0).repeat(16, 1)]


def square(share):
    changed = np.zeros((SIZE, SIZE), bool)
    side = round(SIZE * share**0.5)
    changed[21 : 21 + side, 27 : 27 + side] = True
    return changed


def radar(share=0.0, factor=0.1, bands=1, looks=4, ground=None):
    random = np.random.default_rng(1)
    ground = fields(bands) if ground is None else ground
    dates = ground, 1.4 * ground * np.where(square(share), factor, 1)
    return [date * random.gamma(looks, 1 / looks, date.shape) for date in dates]


def optical(share=0.0, bands=4):
    random = np.random.default_rng(2)
    ground = fields(bands)
    later = np.where(square(share), np.resize([330, 5], bands)[:, None, None], ground)
    gain = np.linspace(0.7, 1.3, bands)[:, None, None]
    return [date + random.normal(0, 2, date.shape) for date in (ground, gain * later + 60)]


def padded(model, dates):
    margins = (0, 0), (model.halo,) * 2, (model.halo,) * 2
    return [np.pad(date, margins, constant_values=np.nan) for date in dates]


def fit_and_score(before, after, direction=None, **reading):
    pair = open_pair(before, after, **{"units": "linear", **reading})
    model = fit_label_free(pair, direction=direction)
    return model, model.evidence(*padded(model, pair.read(pair.grid.window)))


def changed(before, after, **reading):
    return fit_and_score(before, after, **reading)[1] > 0


def overlap(first, second):
    return (first & second).sum() / (first | second).sum()


@pytest.fixture(
    scope="module", params=[radar(0.1, bands=2), optical(0.1)], ids=["radar", "optical"]
)
def gappy(request):
    """A model, its two dates with gaps, and their score."""
    dates = np.array(request.param, np.float32)
    dates[..., 30:45, 20:60] = dates[..., 100, 100] = np.nan
    model, score = fit_and_score(*dates)
    return model, dates, score


@pytest.mark.parametrize("share", [0.005, 0.35])
@pytest.mark.parametrize(("factor", "bands"), [(0.1, 1), (8, 1), (8, 2), (0.1, 4)])
def test_rare_and_large_radar_change_is_found(share, factor, bands):
    model, score = fit_and_score(*radar(share, factor, bands))
    assert "log ratio" in model.method
    truth = square(share)
    # Local means may move an outline by a pixel, which is a third of the smallest square.
    outline = ndimage.morphological_gradient(truth.astype(int), 3) > 0
    assert ((score > 0) != truth)[~outline].sum() < 0.02 * truth.sum()


@pytest.mark.parametrize("share", [0.005, 0.35])
@pytest.mark.parametrize("bands", [1, 3, 13])
def test_rare_and_large_optical_change_is_found(share, bands):
    model, score = fit_and_score(*optical(share, bands))
    assert "change vector" in model.method
    assert overlap(score > 0, square(share)) > 0.85


def test_faint_change_in_strong_speckle_gets_more_smoothing():
    faint, score = fit_and_score(*radar(0.1, factor=0.37, looks=1))
    assert faint.halo > fit_and_score(*radar(0.1))[0].halo
    assert overlap(score > 0, square(0.1)) > 0.7


def test_a_signed_index_is_differenced():
    before, after = (date / 200 - 0.7 for date in optical(0.1, bands=1))
    assert overlap(changed(before, after), square(0.1)) > 0.9


def test_constant_and_repeated_bands_do_no_harm():
    dates = [np.concatenate([date, 2 * date[:1], 0 * date[:1] + 7]) for date in optical(0.1)]
    assert overlap(changed(*dates), square(0.1)) > 0.9


@pytest.mark.parametrize("make", [radar, optical])
def test_zeros_over_most_of_both_dates_are_not_change(make):
    dates = np.array(make(0.02))
    dates[..., 60:, :] = 0
    assert overlap(changed(*dates, nodata="none"), square(0.02)) > 0.85


UNCHANGED = {
    "single look": radar(looks=1),
    "two polarisations": radar(bands=2),
    "mostly sea": radar(ground=np.where(square(0.2), 1, 0.01)[None]),
    "featureless": radar(ground=np.ones((1, SIZE, SIZE))),
    "gain and offset": optical(),
    "gain and offset in one band": optical(bands=1),
    "saturated": [fields(3).round(), np.minimum(1.5 * fields(3) + 20, 255).round()],
    "slightly shifted": [
        fields(3),
        ndimage.shift(fields(3), (0, 0.3, 0.3), order=1, mode="mirror"),
    ],
}


@pytest.mark.parametrize("name", UNCHANGED)
def test_an_unchanged_pair_gives_an_almost_empty_map(name):
    assert changed(*UNCHANGED[name]).mean() < 0.002


@given(
    shape=st.tuples(st.integers(1, 5), st.integers(1, 12), st.integers(1, 12)),
    scale=st.sampled_from([0, 1e-9, 1, 1e9]),
    lowest=st.sampled_from([-1, 0, 1000]),
)
def test_identical_images_give_an_empty_map(shape, scale, lowest):
    image = scale * (lowest + np.random.default_rng(0).random(shape))
    assert (fit_and_score(image, image)[1] < -5).all()


@pytest.mark.parametrize("make", [radar, optical])
def test_units_do_not_matter(make):
    before, after = make(0.1)
    assert overlap(changed(before * 1e-4, after * 1e-4), changed(before, after)) > 0.999


def test_the_score_is_nan_exactly_at_nodata(gappy):
    _, dates, score = gappy
    assert score.dtype == np.float32
    np.testing.assert_array_equal(np.isnan(score), np.isnan(dates[0, 0]))


@given(*[st.integers(0, SIZE - 1)] * 2, *[st.integers(1, 70)] * 2)
def test_any_block_scores_as_it_does_in_the_whole(gappy, top, left, height, width):
    model, dates, score = gappy
    rim = 2 * model.halo
    window = np.s_[:, top : top + height + rim, left : left + width + rim]
    block = pickle.loads(pickle.dumps(model)).evidence(*(d[window] for d in padded(model, dates)))
    np.testing.assert_array_equal(block, score[top : top + height, left : left + width])


def gaussian(plane, sigma):
    valid = ~np.isnan(plane)
    total, weight = (
        ndimage.gaussian_filter(values, sigma, mode="constant", radius=reach(sigma))
        for values in (np.where(valid, plane, 0.0), valid.astype(float))
    )
    return np.divide(total, weight, out=np.full(plane.shape, np.nan), where=valid)


def in_context(plane, sigma):
    fine = gaussian(plane, sigma)
    return (1 - CONTEXT_SHARE) * fine + CONTEXT_SHARE * gaussian(fine, CONTEXT_SIGMA)


def plain_log_ratio(measure, before, after):
    ratios = [
        in_context(
            np.log((gaussian(b, LOOK_SIGMA) + e) / (gaussian(a, LOOK_SIGMA) + e)), measure.sigma
        )
        for a, b, e in zip(before, after, measure.dark, strict=True)
    ]
    return np.sqrt(np.mean((ratios - measure.centre[:, None, None]) ** 2, axis=0))


def plain_change_vector(measure, before, after):
    length = np.linalg.norm(np.tensordot(measure.whitening, after - before, 1), axis=0)
    products = np.multiply(*(np.gradient(date, axis=(1, 2)) for date in (before, after)))
    edges = np.tensordot((2 * measure.edge_weight) ** 2, np.nan_to_num(products).sum(axis=0), 1)
    return in_context(np.minimum(length / np.sqrt(1 + np.maximum(edges, 0)), SATURATION), SIGMA)


def test_the_strength_equals_a_plain_reference(gappy):
    model, dates, _ = gappy
    measure, (before, after) = model.measure, padded(model, dates)
    plain = {LogRatio: plain_log_ratio, ChangeVector: plain_change_vector}[type(measure)]
    matched = after * measure.match.gain[:, None, None] + measure.match.offset[:, None, None]
    inside = slice(model.halo, -model.halo)
    expected = plain(measure, before.astype(float), matched.astype(float))[inside, inside]
    np.testing.assert_allclose(measure.strength(before, after), expected, atol=1e-4)


def test_a_model_refuses_other_bands(gappy):
    model, dates, _ = gappy
    with refused("free-model-bands"):
        model.evidence(*dates[:, :1])


def test_a_damaged_model_is_refused(gappy):
    model = gappy[0]
    array = "dark" if isinstance(model.measure, LogRatio) else "whitening"
    with pytest.raises(ValueError, match=array):
        replace(model.measure, **{array: getattr(model.measure, array)[:1]})
    with pytest.raises(ValueError, match="offset"):
        replace(model.measure.match, offset=model.measure.match.offset * np.nan)
    with pytest.raises(ValueError, match="cut"):
        replace(model, cut=0.0)


def test_different_band_counts_need_labels():
    with refused("free-band-counts"):
        changed(fields(1), fields(3))


def test_radar_against_optical_needs_labels():
    with refused("free-two-sensors"):
        changed(radar()[0], 250 - optical(bands=1)[0])


def test_filtered_against_unfiltered_radar_is_accepted():
    before, after = radar(0.05)
    assert overlap(changed(ndimage.gaussian_filter(before, 1.5), after), square(0.05)) > 0.8


def test_dates_with_nothing_in_common_get_a_warning():
    with warned("free-unrelated"):
        changed(fields(3), fields(3, seed=1))


def test_bulk_ignores_a_large_second_mode():
    random = np.random.default_rng(0)
    values = np.concatenate([random.normal(3, 2, 6000), random.normal(20, 2, 4000)])
    assert robust_mode(values) == pytest.approx((3, 2), abs=0.15)


def test_the_cut_rises_to_midway_and_never_falls():
    strength = np.repeat([1.0, 9.0], [995, 5])
    assert [midway_cut(strength, floor) for floor in (2, 7, 12)] == [5, 7, 12]


def test_the_limits_of_outliers_are_those_of_chi_squared():
    for dimensions, limit in OUTLYING.items():
        outlying, median = stats.chi2.isf([1e-4, 0.5], dimensions)
        assert limit == pytest.approx((outlying / median) ** 0.5, abs=1e-3)


def test_change_in_one_hazy_band_is_found(real_data):
    folder = real_data / "pairs" / "taizhou"
    found = changed(folder / "before.tif", folder / "after.tif", bands=1)
    truth = read_tif(folder / "reference.tif")
    assert cohen_kappa_score(truth[truth != 255] == 1, found[truth != 255]) > 0.75


@pytest.mark.parametrize(("name", "least"), [("ottawa", 0.92), ("taizhou", 0.94)])
def test_real_pairs(real_data, name, least):
    folder = real_data / "pairs" / name
    found = changed(folder / "before.tif", folder / "after.tif")
    truth = read_tif(folder / "reference.tif")
    assert cohen_kappa_score(truth[truth != 255] == 1, found[truth != 255]) > least
