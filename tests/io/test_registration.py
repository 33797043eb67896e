import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import interpolate, ndimage

from changekit.feedback import collect_warnings
from changekit.imagery.displacement import Displacement
from changekit.io.opening import open_pair
from changekit.support.grid import Window
from tests.helpers import warned
from tests.images import terrain

SIDE = 260
Y, X = np.indices((SIDE, SIDE)) / SIDE
FIELDS = {
    "rotation": (9 + 5 * (X - 0.5), -5 * (Y - 0.5)),
    "waves": (2 * np.sin(6 * X), 2 * np.cos(6 * Y)),
}


def bent(values, down, right):
    places = [SIDE * Y - down, SIDE * X - right]
    return np.stack([ndimage.map_coordinates(band, places, mode="mirror") for band in values])


def test_the_check_starts_at_half_a_pixel():
    before = terrain((SIDE, SIDE))
    with collect_warnings() as warnings:
        open_pair(before, bent(before, 0, 0.25))
    assert not warnings
    with warned("shifted"):
        open_pair(before, bent(before, 0, 0.5))


@pytest.fixture(scope="module", params=FIELDS)
def uneven(request):
    before = terrain((SIDE, SIDE))
    after = bent(before, *FIELDS[request.param])
    return before, after, open_pair(before, after, coregister=True)


def test_an_uneven_shift_is_reported_and_undone(uneven):
    before, after, pair = uneven
    with warned("shifted"):
        open_pair(before, after)
    a, b = pair.read(pair.grid.window)
    half_a_pixel = np.abs(before - bent(before, 0, 0.5)).mean()
    assert np.nanmean(np.abs(a - b)) < 0.7 * half_a_pixel
    assert np.isfinite(a).mean() > 0.9


@given(*[st.integers(0, SIDE - 40)] * 2, *[st.integers(1, 40)] * 2)
def test_any_window_is_moved_as_the_whole_is(uneven, top, left, height, width):
    pair, window = uneven[2], Window(top, left, top + height, left + width)
    whole = pair.sample()[0][1]
    assert_array_equal(pair.read(window)[1], whole[:, *window.within(pair.grid.window)])


def test_a_lazy_array_is_moved_alike():
    before = terrain((SIDE, SIDE), 1)
    after = da.from_array(bent(before, *FIELDS["waves"]), (1, 130, 130))
    pair = open_pair(before, after, coregister=True)
    assert_array_equal(pair.after.lazy, pair.after.read(pair.grid.window))


def test_nodes_are_interpolated_as_scipy_does():
    nodes = np.random.default_rng(0).normal(size=(2, 3, 5))
    rows, columns = np.arange(10, 50), np.arange(7, 90)
    found = Displacement(nodes, Window(10, 7, 50, 90)).at(rows, columns)
    axes = np.linspace(10, 49, 3), np.linspace(7, 89, 5)
    places = np.dstack(np.meshgrid(rows, columns, indexing="ij"))
    assert_allclose(found, [interpolate.interpn(axes, plane, places) for plane in nodes])
