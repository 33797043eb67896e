"""However numbers are stored, asking for their quantity gives the same."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import changekit as ck
from tests.images import terrain

pytestmark = pytest.mark.filterwarnings("error::changekit.errors.ChangekitWarning")

GROUND = [terrain(bands=2, seed=seed) / 220 for seed in (0, 1)]


def asked(dates, question, band, **reading):
    pair = ck.open_pair(*dates, **reading)
    blocks = pair.read(pair.grid.window)
    dates = zip(pair.radiometry, blocks, strict=True)
    return [getattr(r[band], question)(block[r.roles[band]]) for r, block in dates]


@pytest.mark.parametrize(
    "store",
    [lambda x: x, lambda x: np.round(x * 1e4), lambda x: np.round((x + 0.2) / 2.75e-5)],
    ids=["fractions", "ten-thousandths", "landsat"],
)
def test_reflectance(store):
    true = [0.3 * date for date in GROUND]
    found = asked(map(store, true), "scaled", "nir", bands="red=1,nir=2")
    assert_allclose(found, [date[1] for date in true], atol=1e-4)


def test_an_offset_on_one_date():
    true = [0.3 * date for date in GROUND]
    stored = np.round(true[0] * 1e4), np.round(true[1] * 1e4) + 1000
    found = asked(stored, "scaled", "red", bands="red=1,nir=2")
    assert_allclose(found, [date[0] for date in true], atol=1e-4)


@pytest.mark.parametrize("factor", [1, 100, 10_000])
def test_an_index(factor):
    found = asked([date * factor for date in GROUND], "scaled", "ndvi", bands="ndvi=1")
    assert_allclose(found, [date[0] for date in GROUND], atol=1e-6)


@pytest.mark.parametrize(
    "store",
    [lambda x: x, lambda x: 10 ** (x / 10), lambda x: 10 ** (x / 20), lambda x: np.round(x * 100)],
    ids=["decibels", "power", "amplitude", "hundredths"],
)
def test_backscatter(store):
    true = [10 * date - np.float32([14, 21])[:, None, None] for date in GROUND]
    found = asked(map(store, true), "decibels", "vh", bands="vv=1,vh=2")
    assert_allclose(found, [date[1] for date in true], atol=0.01)


@pytest.mark.parametrize(("exponent", "quantity"), [(1, "power"), (0.5, "unknown")])
def test_speckle_tells_power_that_has_no_name(exponent, quantity):
    speckle = np.random.default_rng(0).gamma(5, 1 / 5, (2, 96, 120))
    pair = ck.open_pair(*(100 * GROUND[0][0] * speckle) ** exponent)
    assert [date[0].quantity for date in pair.radiometry] == [quantity] * 2
