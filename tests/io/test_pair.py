import pickle
from itertools import combinations

import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import ndimage

from changekit.errors import InputError
from changekit.feedback import collect_warnings
from changekit.imagery.registration import search_shift
from changekit.imagery.sampling import sample_tiles
from changekit.io.opening import open_pair
from changekit.support.grid import Window
from tests.helpers import refused, warned, write_tif
from tests.images import terrain, told

pytestmark = pytest.mark.filterwarnings("error::changekit.errors.ChangekitWarning")


def test_gaps_are_shared_by_all_bands_of_both_dates(tmp_path):
    before, after = terrain().astype("int16"), terrain(bands=1)
    before[1, :9], after[0, :, :5] = -9999, np.nan
    pair = open_pair(write_tif(tmp_path / "a.tif", before, nodata=-9999), after)
    gaps = np.pad((before[1] == -9999) | np.isnan(after[0]), 2, constant_values=True)
    for date in pair.read(pair.grid.window.grow(2)):
        assert date.flags.c_contiguous and (np.isnan(date) == gaps).all()
    assert open_pair(pair) is pair


def test_pairs_with_nothing_to_compare():
    left, right = terrain(), terrain()
    left[..., 60:] = right[..., :60] = np.nan
    with refused("no-shared-pixels"):
        open_pair(left, right)
    with refused("no-valid-pixels"):
        open_pair(left, left * np.nan)
    with refused("no-after"):
        open_pair(left)
    with pytest.raises(TypeError, match="masks"):
        open_pair(left, left, masks=[])


def test_sample_ignores_the_layout_and_is_not_pickled(tmp_path):
    values = terrain((1100, 1000), 1)
    strips = write_tif(tmp_path / "a.tif", values)
    tiles = write_tif(tmp_path / "b.tif", values, tiled=True)
    pair, other = open_pair(strips, strips), open_pair(tiles, da.from_array(values, 300))
    assert pair.sample()[0] is pair.sample()[0] and 9 <= len(pair.sample()) <= 25
    assert_array_equal(pair.sample(), other.sample())
    assert len(pickle.dumps(pair)) < 20_000


@given(st.integers(1, 20_000), st.integers(1, 20_000), st.integers(1, 30), st.integers(16, 300))
def test_sample_is_bounded_and_counts_no_pixel_twice(height, width, tiles, size):
    area = Window(7, 0, 7 + height, width)
    found = sample_tiles(lambda window: (np.ones((1, 1)), window), area, 1, tiles, size)
    windows = [window for _, window in found]
    assert 0 < sum(np.prod(window.shape) for window in windows) <= tiles * size**2
    assert all(window.clip(area) == window for window in windows)
    assert all(0 in a.clip(b).shape for a, b in combinations(windows, 2))


def test_sample_finds_a_small_island_of_data():
    values = np.full((1500, 1500), np.nan, "float32")
    values[200:240, 200:240] = terrain((40, 40), 1)
    assert sum(np.isfinite(a).sum() for a, _ in open_pair(values, values).sample()) == 1600


def displaced(values, rows, columns):
    noise = np.random.default_rng(1).normal(0, 1, values.shape)
    return ndimage.shift(values, (0, rows, columns), mode="reflect") + noise.astype("float32")


def test_shift_is_reported_even_with_inverted_contrast():
    before = terrain((260, 260))
    with warned("shifted"):
        open_pair(before, 250 - displaced(before, 3, -2))


def test_no_word_of_a_shift_that_is_small_or_uncertain():
    before = terrain((260, 260))
    unrelated = terrain((260, 260), seed=5)
    with told() as messages:
        for after in (displaced(before, 0.2, 0.2), unrelated):
            open_pair(before, after)
    assert not messages
    with warned("shift-not-found"):
        open_pair(before, unrelated, coregister=True)


@pytest.mark.parametrize("seed", range(4))
def test_a_repeating_pattern_is_no_shift(seed):
    fields = np.random.default_rng(seed).uniform(20, 200, (2, 1, 12, 12))
    with collect_warnings() as warnings:
        open_pair(*np.kron(fields, np.ones((16, 16))))
    assert not warnings


@pytest.mark.parametrize("shift", [(0, 0), (0, 2), (0.5, -0.3), (-7.4, 21.7)])
def test_coregister_undoes_the_shift(shift):
    before = terrain((260, 260))
    pair = open_pair(before, da.from_array(displaced(before, *shift), 100), coregister=True)
    a, b = pair.sample()[0]
    assert np.nanmean(np.abs(a - b)) < 2 and np.isfinite(a).mean() > 0.85
    assert_array_equal(pair.after.lazy, pair.after.read(pair.grid.window))


def test_real_pairs_raise_no_false_alarm(real_data):
    # The photographs of szada do lie 0.8 pixels apart.
    folders = [path for path in sorted((real_data / "pairs").iterdir()) if path.name != "szada"]
    with collect_warnings() as warnings, told() as messages:
        for folder in folders:
            open_pair(folder / "before.tif", folder / "after.tif")
    assert folders and not warnings and not messages


def test_awkward_files_equal_themselves_or_are_refused(real_data):
    unread = set()
    for path in (real_data / "awkward").iterdir():
        try:
            pair = open_pair(path, path)
        except InputError:
            unread.add(path.name)
        else:
            assert_array_equal(*pair.read(pair.grid.window))
    assert unread == {"all-nodata.tif", "PLANET_SCOPE_3D.nc"}


def test_the_sample_of_an_almost_empty_scene_is_no_mere_sliver():
    values = np.full((2600, 2600), np.nan, np.float32)
    values[1030:1130, 1200:1275] = terrain((100, 75), 1)[0]  # mostly between the usual places
    tiles = open_pair(values, values).sample()
    assert sum(np.isfinite(before).sum() for before, _ in tiles) == 100 * 75


def test_coregister_finds_a_shift_under_heavy_speckle(real_data):
    dates = [real_data / "pairs" / "goma" / name for name in ("before.tif", "after.tif")]
    before, after = open_pair(*dates).sample()[0]
    found = search_shift([(before[:, 2:, 2:], after[:, :-2, :-2])])
    assert found[:2] == pytest.approx((2, 2), abs=0.6)
