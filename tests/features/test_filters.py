import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from changekit.features.filters import gaussian_taps, smooth, trim


@given(st.floats(0.5, 3), st.sampled_from([0, 0.2]), st.integers(0, 9))
def test_smoothing_equals_scipy_and_ignores_where_the_block_starts(sigma, missing, cut):
    rng = np.random.default_rng(0)
    plane, taps = rng.random((40, 90), np.float32), gaussian_taps(sigma)
    plane[:9, :9][rng.random((9, 9)) < missing] = np.nan
    total, weight = (
        ndimage.correlate(z.astype(float), np.outer(taps, taps))
        for z in (np.nan_to_num(plane), ~np.isnan(plane))
    )
    found = smooth(plane, taps)
    np.testing.assert_allclose(found, trim(total / weight, len(taps) // 2), rtol=1e-5)
    np.testing.assert_array_equal(smooth(plane[cut:, cut:], taps), found[cut:, cut:])
