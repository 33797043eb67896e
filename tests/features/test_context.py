from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.special import chdtrc

from changekit.features.context import ContextFeatures
from changekit.features.filters import with_halo
from changekit.features.projection import chi_squared_tail
from changekit.imagery.sampling import SceneSample
from tests.pairs import make_case


def computed(features, before, after):
    stack = features(*with_halo((before, after), features.halo, features.alignment))
    return stack[:, : before.shape[1], : before.shape[2]]


def reference(features, before, after):
    """Every column, by scipy in float64."""
    projection, valid = features.projection, ~np.isnan(before[0])
    bands = np.arcsinh(
        np.concatenate([before, after]) / projection.knees[:, None, None].astype(float)
    )
    a, b, *rest = np.tensordot(projection.matrix, bands - projection.centre[:, None, None], 1)
    colours, variates = rest[: projection.colours], rest[projection.colours :]

    def mean(plane, side, pad=0):
        """An even window lies round the upper left corner of its pixel."""
        pad = pad if side % 2 else (0, 8)
        layers = np.where(valid, plane, 0), valid * 1.0
        total, count = (
            ndimage.uniform_filter(np.pad(z, pad), side, mode="constant") for z in layers
        )
        return total / np.maximum(count, 1e-9)

    def edges(plane):
        near = mean(plane, 3, pad=1)
        return np.hypot(near[2:, 1:-1] - near[:-2, 1:-1], near[1:-1, 2:] - near[1:-1, :-2])

    def variance(plane, side):
        return np.maximum(mean(plane * plane, side) - mean(plane, side) ** 2, 0)

    measures = {
        "before": lambda s: mean(a, s),
        "after": lambda s: mean(b, s),
        "ratio": lambda s: mean(b - a, s),
        "smooth_ratio": lambda s: mean(mean(b - a, s), s),
        "alteration": lambda s: np.log(0.1 + mean(np.sqrt(np.square(variates).mean(0)), s)),
        "edges_before": lambda s: mean(edges(a), s),
        "edges_after": lambda s: mean(edges(b), s),
        "deviation_before": lambda s: np.sqrt(variance(a, s)),
        "deviation_after": lambda s: np.sqrt(variance(b, s)),
        "correlation": lambda s: (
            (mean(a * b, s) - mean(a, s) * mean(b, s))
            / np.sqrt((variance(a, s) + 0.003) * (variance(b, s) + 0.003))
        ),
        **{f"colour{n}": lambda s, c=c: mean(c, s) for n, c in enumerate(colours, 1)},
    }

    def column(name):
        if "_less_" in name:
            return np.subtract(*map(column, name.split("_less_")))
        measure, side = name.rsplit("_", 1)
        values = measures[measure](int(side))
        if int(side) % 2:
            return values
        return ndimage.map_coordinates(
            values[::4, ::4], (np.indices(valid.shape) + 0.5) / 4, order=1
        )

    return np.where(valid, [column(name) for name in features.names], np.nan)


@pytest.mark.parametrize("cell", [1, 4])
@pytest.mark.parametrize(
    ("first", "second", "window"), [(1, 1, 5), (1, 3, 9), (6, 6, 51), (2, 2, 3)]
)
def test_each_column_equals_scipy_with_gaps_and_at_the_borders(first, second, window, cell):
    case = make_case((70, 83), bands=6)
    before, after = case.before[:first] - 40, case.after[:second]
    gaps = np.random.default_rng(0).random((70, 83)) < 0.1
    gaps[20:30, 40:] = True
    before[:, gaps] = after[:, gaps] = np.nan
    features = ContextFeatures.fit(SceneSample([(before, after)]), window=window)
    features = replace(features, alignment=cell)
    found, expected = computed(features, before, after), reference(features, before, after)
    np.testing.assert_allclose(found[:, ~gaps], expected[:, ~gaps], atol=1e-4)
    np.testing.assert_array_equal(np.isnan(found[0]), gaps)


CASE = make_case((112, 192), bands=2)
FEATURES = ContextFeatures.fit(SceneSample([CASE[:2]]))


@given(st.tuples(st.integers(0, 14), st.integers(0, 34), st.integers(1, 35)))
def test_a_block_of_whole_cells_equals_the_same_pixels_of_the_whole(cells):
    top, left, width = np.multiply(cells, FEATURES.alignment)
    whole, right = FEATURES(*CASE[:2]), left + width + 2 * FEATURES.halo
    block = FEATURES(*(date[:, top:, left:right] for date in CASE[:2]))
    np.testing.assert_array_equal(block, whole[:, top:, left : left + width])


def test_a_gain_on_both_dates_changes_nothing():
    scaled = CASE.before * np.float32(1e-4), CASE.after * np.float32(1e-4)
    np.testing.assert_allclose(
        ContextFeatures.fit(SceneSample([scaled]))(*scaled), FEATURES(*CASE[:2]), atol=2e-3
    )


@pytest.mark.parametrize("value", [0, -5, 3e38])
def test_flat_and_extreme_images_give_finite_features(value):
    flat = np.full((3, 9, 9), value, np.float32)
    wild = flat.copy()
    wild[:, 4, 4] = -3e38
    assert np.isfinite(computed(ContextFeatures.fit(SceneSample([(flat, wild)])), flat, wild)).all()


def test_grey_stored_as_rgb_has_no_colour():
    grey = tuple(date[[0, 0, 0]] for date in CASE[:2])
    assert "colour" not in ContextFeatures.fit(SceneSample([grey])).subgroups


@pytest.mark.parametrize("freedom", [1, 2, 6, 256])
def test_the_tail_of_chi_squared_is_that_of_scipy(freedom):
    values = np.linspace(0, 3 * freedom + 40, 500)
    np.testing.assert_allclose(
        chi_squared_tail(freedom, values), chdtrc(freedom, values), atol=5e-5
    )
