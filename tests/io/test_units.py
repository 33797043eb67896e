import dask.array as da
import numpy as np
import pytest
import rioxarray
from numpy.testing import assert_allclose, assert_array_equal

from changekit.imagery.trained import TrainedOn
from changekit.io.arrays import open_raster
from changekit.io.opening import open_pair
from tests.helpers import refused, warned, write_tif
from tests.images import terrain, told, whole

pytestmark = pytest.mark.filterwarnings("error::changekit.errors.ChangekitWarning")


@pytest.fixture
def amplitude():
    values = terrain(bands=2) / 1000
    values[:, 40, 40:50], values[:, 41:43, 40:50] = 0, 0.002
    return values


def in_decibels(amplitude):
    with np.errstate(divide="ignore"):
        return 20 * np.log10(amplitude)


def test_decibels_become_amplitude_for_each_date(amplitude):
    with told() as messages:
        pair = open_pair(amplitude, da.from_array(in_decibels(amplitude), 50))
    before, after = pair.sample()[0]
    assert_allclose(after, before, rtol=1e-5)
    assert_array_equal(pair.after.lazy, after)
    assert len(messages) == 1 and "AFTER is read as decibels" in messages[0]


def test_only_the_bands_in_decibels_are_converted(amplitude):
    angle = terrain(bands=1) / 5
    found = whole(np.concatenate([in_decibels(amplitude), angle]))
    assert_allclose(found, np.concatenate([amplitude, angle]), rtol=1e-5)


@pytest.mark.parametrize(
    "signed",
    [
        lambda x: x / 110 - 1.1,  # an index
        lambda x: -x / 220,  # an index over water
        lambda x: x / 500 - 0.1,  # reflectance with noise below zero
        lambda x: np.round(x * 90 - 12_000),  # an index times 10,000
        lambda x: (x - x.mean()) / x.std(),
        lambda x: -x * 10,  # depths
    ],
)
def test_signed_values_are_not_decibels(signed):
    values = signed(terrain())
    assert_array_equal(whole(values), values)


def test_doubt_is_voiced_and_settled(tmp_path):
    bright = (terrain(bands=1) - 110) / 5
    with refused("units-doubtful"):
        whole(bright)
    assert_array_equal(whole(bright - 20, units="linear"), bright - 20)
    declared = write_tif(tmp_path / "a.tif", bright, edit=lambda out: out.set_band_unit(1, "dB"))
    by_other_date = open_pair(bright, bright - 15).sample()[0][0]
    for found in (whole(bright, units="dB"), whole(declared), by_other_date):
        assert_allclose(found, 10 ** (bright / 20), rtol=1e-5)


def declaring(**facts):
    def edit(out):
        for key, value in facts.items():
            setattr(out, key, [value] * out.count)

    return edit


@pytest.mark.parametrize("divisor", [10, 20])
def test_decibels_that_the_user_converted_are_not_converted_again(tmp_path, amplitude, divisor):
    path = write_tif(tmp_path / "a.tif", in_decibels(amplitude), edit=declaring(units="dB"))
    with rioxarray.open_rasterio(path) as array:
        converted = (10 ** (array / divisor)).assign_attrs(array.attrs)
    with warned("units-stale"):
        assert_array_equal(whole(converted), converted)


def test_linear_values_that_the_user_turned_into_decibels(amplitude):
    array = open_raster(amplitude + 0.01)
    assert_allclose(whole((20 * np.log10(array)).assign_attrs(array.attrs)), array, rtol=1e-5)
    signed = in_decibels(amplitude + 0.01)
    assert_array_equal(whole(open_raster(signed, units="linear")), signed)


@pytest.mark.parametrize("steps", [1, 10, 100])
def test_decibels_in_whole_steps(tmp_path, amplitude, steps):
    stored = (steps * in_decibels(amplitude + 0.01)).round().astype("int16")
    expected = 10 ** (stored / steps / 20)
    declared = write_tif(tmp_path / "a.tif", stored, edit=declaring(units="dB"))
    for found in whole(declared), whole(stored, units="db"), whole(stored, bands="vv=1,vh=2"):
        assert_allclose(found, expected, rtol=1e-5)
    with refused("units-doubtful"):
        whole(stored)
    as_stored = TrainedOn.of(open_pair(stored, stored, units="linear"))
    pair = as_stored.match(open_pair(stored, stored, units="db"))
    assert_allclose(pair.sample()[0][0], stored, rtol=1e-5)


def test_counts_cannot_be_decibels():
    with refused("units-not-decibels"):
        whole(terrain() * 20, units="db")


@pytest.mark.parametrize(("scale", "offset"), [(1e-4, 0), (2.75e-5, -0.2), (0.02, 0)])
def test_a_scale_is_applied_once(tmp_path, scale, offset):
    stored = (terrain() * 20 + 9000).astype("uint16")
    path = write_tif(tmp_path / "a.tif", stored, edit=declaring(scales=scale, offsets=offset))
    expected = stored * scale + offset
    with rioxarray.open_rasterio(path, masked=True) as array:
        for counts in (array * 1.0, array.where(array > 0), array + 0.001):
            assert_allclose(whole(counts.assign_attrs(array.attrs)), expected, rtol=1e-5)
        scaled = (array * scale + offset).assign_attrs(array.attrs)
    if scale < 0.01:  # 0.02 leaves a range that counts could have
        scaled.rio.to_raster(tmp_path / "b.tif")
        for source in (scaled, scaled.chunk(50), tmp_path / "b.tif"):
            with warned("scale-applied-already"):
                assert_allclose(open_raster(source), expected, rtol=1e-5)


def test_an_offset_that_was_removed_already(tmp_path):
    counts, edit = (terrain() * 8).astype("uint16"), declaring(scales=1e-4, offsets=-0.1)
    before = write_tif(tmp_path / "a.tif", counts + 1000, edit=edit)
    after = write_tif(tmp_path / "b.tif", counts, edit=edit)
    with warned("offset-removed-already"):
        assert_allclose(open_pair(before, after).sample()[0], [counts * 1e-4] * 2, atol=1e-7)
    assert_allclose(whole(after, units="linear"), counts * 1e-4 - 0.1, atol=1e-7)


@pytest.mark.parametrize("order", [1, -1])
def test_power_beside_decibels(amplitude, order):
    dates = [amplitude**2, in_decibels(amplitude)][::order]
    for units in (None, ",".join(["power", "dB"][::order])):
        pair = open_pair(*dates, units=units)
        assert_allclose(pair.sample()[0], [amplitude] * 2, rtol=1e-5)
        assert {band.unit for band in pair.before.bands + pair.after.bands} == {"amplitude"}
    with refused("units-beside-known"):
        open_pair(*[amplitude * 5, in_decibels(amplitude)][::order])


def test_declared_power_is_amplitude_except_for_a_model_that_saw_power(tmp_path, amplitude):
    path = write_tif(tmp_path / "a.tif", amplitude**2, edit=declaring(units="power"))
    pair = open_pair(path, open_raster(path))
    assert_allclose(pair.sample()[0], [amplitude] * 2, rtol=1e-6)
    assert TrainedOn.of(pair).match(pair) is pair
    on_power = TrainedOn.of(open_pair(amplitude**2, amplitude**2))
    assert_allclose(on_power.match(pair).sample()[0], [amplitude**2] * 2, rtol=1e-6)


def test_the_users_scale_and_offset_replace_the_declared(tmp_path):
    counts, edit = (terrain() * 8).astype("uint16"), declaring(scales=0.5, offsets=7)
    before = write_tif(tmp_path / "a.tif", counts, edit=edit)
    pair = open_pair(before, counts + 1000, scale=1e-4, offset="0,-0.1")
    assert_allclose(pair.sample()[0], [counts * 1e-4] * 2, atol=1e-7)
    assert_allclose(open_raster(before, offset=-1), counts * 0.5 - 1)


def test_a_pair_in_other_units_than_its_models(amplitude):
    trained = TrainedOn.of(open_pair(amplitude, amplitude))
    assert not trained.doubt_units(open_pair(amplitude, 4 * amplitude))
    with warned("model-other-units"):
        assert trained.doubt_units(open_pair(amplitude, amplitude / 10))
    with refused("model-other-units"):
        trained.doubt_units(open_pair(50 * amplitude, amplitude))
