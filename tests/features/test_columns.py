import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from changekit.compiled.simd import scratch, whole_lanes
from changekit.features.columns import CELL, Columns, Part


@given(st.integers(1, 6), st.integers(1, 40))
def test_coarse_columns_are_interpolated_as_scipy_does_it(down, across):
    rng, height, width = np.random.default_rng(across), CELL * down, CELL * across
    corners = rng.normal(size=(2, down + 1, whole_lanes(across + 1))).astype("f4")
    fine = rng.normal(size=(3, height, width)).astype("f4")
    centres = (np.indices((height, width)) + 0.5) / CELL
    expected = [ndimage.map_coordinates(layer, centres, order=1) for layer in corners]

    coarse = Columns(height, width, (), (Part(np.array([1, 0]), corners),))
    columns = Columns.of(fine[:1]) + coarse + Columns.of(fine[1:])
    whole = columns[..., :, :]
    np.testing.assert_allclose(whole, [fine[0], *expected[::-1], *fine[1:]], atol=1e-5)
    np.testing.assert_array_equal(columns[..., 1::3, 2::5], whole[:, 1::3, 2::5])
    np.testing.assert_array_equal(columns.layer(-1), fine[-1])

    totals = scratch(2, height, whole_lanes(width))
    totals[:] = 1
    columns.add_interpolated(corners, totals)
    np.testing.assert_allclose(totals[..., :width], np.add(expected, 1), atol=1e-5)
