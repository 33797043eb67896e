import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage.measure import block_reduce

from changekit.app import pyramid
from changekit.app.pyramid import NotReadyError, Pyramid, centres, means, sketched
from changekit.io.opening import open_pair
from changekit.support.grid import Window

DATES = np.random.default_rng(0).gamma(9, 9, (2, 75, 98)).astype(np.float32)
PAIR = open_pair(*DATES)


def local_maximum(before, after):
    yield np.s_[0:, 0:], ndimage.maximum_filter(np.nan_to_num(after[0]), 3)[1:-1, 1:-1]


@given(
    st.sampled_from([1, 2, 8, 32]), st.sampled_from([1, 24]), st.integers(0, 2), st.integers(0, 2)
)
def test_cells_hold_the_value_at_their_middle(step, alignment, row, column):
    window = Window(32 * row, 32 * column, 32 * row + 64, 32 * column + 64).clip(PAIR.grid.window)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pyramid, "BLOCK", 32)
        [found] = centres(PAIR, local_maximum, 1, 1, alignment)(window, step)
    whole = ndimage.maximum_filter(DATES[1], 3)[window.within(PAIR.grid.window)]
    beyond = np.pad(whole, [(0, -side % step) for side in whole.shape], constant_values=np.nan)
    np.testing.assert_array_equal(found, beyond[step // 2 :: step, step // 2 :: step])


@pytest.mark.parametrize("gap", [0, 5])
def test_means_skip_gaps_and_the_edge(gap):
    dates = DATES.copy()
    dates[0, :gap] = np.nan
    found = means(open_pair(*dates))(PAIR.grid.window, 8)
    np.testing.assert_allclose(found, block_reduce(dates, (1, 8, 8), np.nanmean, np.nan), rtol=1e-5)


def test_fine_cells_are_computed_once_and_coarse_ones_wait_for_the_survey(monkeypatch):
    monkeypatch.setattr(pyramid, "_PATIENCE", 0)
    calls, scene, corner = [], PAIR.grid.window, Window(0, 0, 16, 16)
    layers = Pyramid(lambda *at: calls.append(at) or means(PAIR)(*at), scene, 2, 4, 2 * 16 * 16 * 4)
    for step in 1, 1, 2, 1:  # there is room for only one
        layers.read(corner, step)
    assert [step for _, step in calls] == [1, 2, 1]
    with pytest.raises(NotReadyError):
        layers.read(corner, 4)
    layers.fill(scene)
    layers.filled(scene.bottom)
    np.testing.assert_array_equal(layers.read(corner, 8), means(PAIR)(corner, 4)[:, ::2, ::2])


def test_a_sketch_is_exact_for_a_small_window():
    window = Window(0, 32, 64, 96)
    found = sketched(PAIR, lambda *dates: next(local_maximum(*dates))[1], 1)(window, 16)
    np.testing.assert_array_equal(found, ndimage.maximum_filter(DATES[1], 3)[8:64:16, 40:96:16])
