import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import map_coordinates
from sklearn.decomposition import PCA

from changekit.features.pretrained.layers import Components
from changekit.features.pretrained.rendering import Rendering, rgb_mixture, without_gaps
from changekit.support.grid import Window


@pytest.mark.parametrize("cells", [30, 400])
def test_components_are_those_of_scikit_learn(cells):
    rng = np.random.default_rng(0)
    layer = (rng.normal(size=(cells, 1, 60)) * np.arange(1, 61)).astype(np.float32)
    found = Components.fit(layer[:, 0], 8, 0)(layer, -3 * layer)[..., 0].astype(float)
    expected = PCA(16, svd_solver="full").fit_transform(layer[:, 0].astype(float))
    np.testing.assert_allclose(abs(found[:16].T), abs(expected / expected.std(axis=0)), atol=0.01)
    np.testing.assert_allclose(found[-1], -1, atol=1e-3)


def test_a_flat_layer_has_no_components():
    layer = np.full((5, 5, 20), 0.1, np.float32)
    assert not Components.fit(layer.reshape(25, 20), 8, 0)(layer, layer + 1)[:-1].any()


@given(st.sampled_from([4, 8, 32]), st.booleans(), st.integers(-40, 150), st.integers(1, 70))
def test_enlarging_is_bilinear(stride, centred, start, size):
    cells = np.random.default_rng(0).normal(size=(2, 5, 7)).astype(np.float16)
    offset = centred * (stride - 1) / 2
    layer = Components(np.zeros((1, 1), "f4"), np.zeros(1, "f4"), stride, offset)
    window = Window(start, 3, start + size, 60)
    layer.enlarge(cells, window, found := np.empty((2, *window.shape), np.float32))
    places = (np.mgrid[start : start + size, 3:60] - offset) / stride
    expected = [map_coordinates(c.astype(float), places, order=1, mode="nearest") for c in cells]
    np.testing.assert_allclose(found, expected, atol=1e-5)


@given(st.integers(1, 14), st.floats(1e-4, 1e4))
def test_a_picture_does_not_depend_on_the_unit(count, gain):
    bands = np.random.default_rng(count).gamma(4, size=(count, 20, 20)).astype(np.float32)
    first, second = (
        Rendering.fit(b.reshape(count, -1), ()).picture(b) for b in (bands, gain * bands)
    )
    np.testing.assert_allclose(first, second, atol=1e-4)
    np.testing.assert_allclose(first.mean(axis=(1, 2)), 0.45, atol=0.01)


@pytest.mark.parametrize(
    ("names", "bands"),
    [
        (["B02", "B03", "B04", "B08", "B12"], [[2], [1], [0]]),
        ([None] * 6, [[4, 5], [2, 3], [0, 1]]),
        ([None] * 3, [[0], [1], [2]]),
        (["vv", "vh"], [[0], [0, 1], [1]]),
        ([None], [[0], [0], [0]]),
    ],
)
def test_which_bands_become_red_green_and_blue(names, bands):
    assert [np.flatnonzero(row).tolist() for row in rgb_mixture(names)] == bands


@given(st.integers(1, 40), st.integers(1, 40), st.floats(0, 0.95))
def test_gaps_are_filled_from_the_data(height, width, share):
    rng = np.random.default_rng(0)
    picture = rng.uniform(0.7, 0.8, (3, height, width)).astype(np.float32)
    gaps = rng.random((height, width)) < share
    gaps[0, 0] = False
    filled = without_gaps(np.where(gaps, np.nan, picture))
    np.testing.assert_array_equal(filled[:, ~gaps], picture[:, ~gaps])
    assert filled.dtype == np.float32
    assert (abs(filled - 0.75) < 0.0501).all()
