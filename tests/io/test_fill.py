"""Fill that a file does not declare is not seen, and dark or bright ground is."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from changekit.io.opening import open_cube, open_pair
from tests.helpers import write_tif
from tests.images import moved, terrain, told, whole

pytestmark = pytest.mark.filterwarnings("error::changekit.errors.ChangekitWarning")

ROWS, COLUMNS = np.indices((96, 120))
AREAS = {
    "border": COLUMNS > 112,
    "corner": ROWS + 2 * COLUMNS < 60,
    "collar": (np.minimum(ROWS, 95 - ROWS) < 9) | (np.minimum(COLUMNS, 119 - COLUMNS) < 9),
    "stripes": (ROWS + COLUMNS // 7) % 32 < 5,
    "hole": (abs(ROWS - 40) < 10) & (abs(COLUMNS - 55) < 15),
}
COUNTS = (20 * terrain()).round()


def gaps(*dates, **reading):
    pair = open_pair(*dates, **reading)
    return np.isnan(pair.read(pair.grid.window)[0][0])


def filled(values, area, fill):
    return np.where(AREAS[area], fill, values).astype(values.dtype)


@pytest.mark.parametrize("area", AREAS)
@pytest.mark.parametrize(
    ("dtype", "fill"),
    [("uint16", 0), ("uint16", 65535), ("int16", -9999), ("int16", 32767), ("float32", -(2**31))],
)
@pytest.mark.parametrize("bands", [1, 3])
def test_fill_of_any_shape_is_not_seen(area, dtype, fill, bands):
    before = COUNTS[:bands].astype(dtype)
    with told() as messages:
        assert_array_equal(gaps(before, filled(before, area, fill)), AREAS[area])
    assert len(messages) == 1
    assert not gaps(before, filled(before, area, fill), nodata="none", units="linear").any()


@pytest.mark.parametrize("area", ["border", "corner", "collar"])
@pytest.mark.parametrize(("dtype", "fill"), [("uint8", 0), ("uint8", 255), ("int8", -128)])
@pytest.mark.parametrize("bands", [1, 3])
def test_a_collar_of_bytes(area, dtype, fill, bands):
    before = (terrain(bands=bands) / 2).astype(dtype)
    assert_array_equal(gaps(before, filled(before, area, fill)), AREAS[area])


def test_the_stripes_of_landsat_7_in_bytes():
    before = terrain().astype("uint8")
    assert_array_equal(gaps(before, filled(before, "stripes", 0)), AREAS["stripes"])


@pytest.mark.parametrize("area", ["border", "hole"])
@pytest.mark.parametrize("fill", [-np.inf, -9999, 0])
@pytest.mark.parametrize("units", [None, "db"])
def test_fill_in_decibels(area, fill, units):
    before = 20 * np.log10(terrain(bands=1) / 1000)
    assert_array_equal(gaps(before, filled(before, area, fill), units=units), AREAS[area])


@pytest.mark.parametrize("gain", [1, 20, 1 / 255])
def test_dark_water_and_bright_cloud_are_not_fill(gain):
    ramp = np.linspace(-250, 300, 120, dtype="float32")
    values = np.clip(terrain(bands=1) / 4 + ramp, 0, 255).round() * np.float32(gain)
    assert (values[..., 0] == 0).all()
    assert not gaps(values, values).any()


@pytest.mark.parametrize("widths", [(0, 30, 0), (20, 24, 28)])
def test_bands_that_end_at_different_places(widths):
    before = COUNTS.astype("uint16")
    after = np.where(np.reshape(widths, (3, 1, 1)) > COLUMNS, 0, before)
    assert_array_equal(gaps(before, after), max(widths) > COLUMNS)
    assert not gaps(before, before * np.reshape([1, 0, 1], (3, 1, 1))).any()


def test_the_zeros_of_a_share_in_coarse_steps_are_data():
    values = COUNTS.astype("float32")
    values[1] = (np.random.default_rng(0).geometric(0.1, values[1].shape).clip(max=61) - 1) / 60
    assert not gaps(values, values).any()


def test_a_swath_edge_in_the_sea():
    speckle = np.random.default_rng(0).gamma(5, 0.2, (1, 96, 120))
    power = np.float32(speckle * np.where(COLUMNS > 90, 0.002, 0.1))
    assert_array_equal(gaps(power, filled(power, "border", 0)), AREAS["border"])


def test_classes_and_clipped_noise_are_not_fill():
    classes = np.where(AREAS["border"], 0, terrain(bands=1) // 50 + 1).astype("int16")
    echoes = np.random.default_rng(0).gamma(1, 0.05, (1, 96, 120)).astype("float32")
    for values in classes, np.maximum(echoes - 0.005, 0):
        assert not gaps(values, values).any()


def test_fill_between_the_sampled_tiles():
    before = np.tile(COUNTS[:2].astype("int16"), (1, 16, 13))
    after = before.copy()
    after[:, 200:210, 200:210], after[0, 220, 220] = 0, -9999
    pair = open_pair(before, after)
    assert not any(np.isnan(tile).any() for tile, _ in pair.tiles)
    assert np.isnan(pair.after.read(pair.grid.window)[0]).sum() == 101


@pytest.mark.parametrize("fill", [0, -9999])
def test_fill_in_one_part_hides_no_other(tmp_path, fill):
    counts = COUNTS.astype("int16")
    write_tif(tmp_path / "2024-06-01.tif", filled(counts, "corner", fill))
    write_tif(tmp_path / "2024-06-11.tif", counts)
    assert_array_equal(whole(tmp_path / "2024*"), counts)
    write_tif(tmp_path / "part1.tif", filled(counts, "border", fill))
    write_tif(tmp_path / "part2.tif", counts[..., 100:], transform=moved(0, 100))
    assert_array_equal(whole(tmp_path / "part*"), counts)


@pytest.mark.parametrize("area", ["corner", "stripes"])
def test_fill_on_some_dates_of_a_series(area):
    dates = np.array([filled(COUNTS, area, 0) if at == 3 else COUNTS for at in range(8)])
    days = np.datetime64("2020-01-01", "ns") + np.arange(8) * np.timedelta64(9, "D")
    cube = open_cube(xr.DataArray(dates, {"time": days}, ("time", "band", "y", "x")))
    assert_array_equal(list(cube.dates(cube.grid.window)), np.where(dates == 0, np.nan, dates))


@pytest.mark.parametrize("packing", [{}, {"scale_factor": 0.1, "add_offset": 2.0}])
def test_values_outside_the_valid_range(tmp_path, packing):
    stored = filled((terrain(bands=1) / 2.2).astype("int16"), "hole", 250)[0]
    stored[0, 0] = 100
    attrs = {"valid_range": np.int16([0, 100]), **packing}
    place = {"y": -np.arange(96.0), "x": np.arange(120.0)}
    array = xr.DataArray(stored, place, ("y", "x"), "lai", attrs)
    array.to_netcdf(tmp_path / "a.nc", engine="scipy")
    tags = {"valid_range": "0, 100"}
    tagged = write_tif(tmp_path / "a.tif", stored, edit=lambda out: out.update_tags(1, **tags))
    with xr.open_dataarray(tmp_path / "a.nc", engine="scipy") as unpacked:
        for source in array, unpacked, tmp_path / "a.nc", tagged:
            assert_array_equal(np.isnan(whole(source)[0]), AREAS["hole"])
        assert_allclose(
            whole((unpacked * 9.5).assign_attrs(unpacked.attrs))[0], unpacked * 9.5, 1e-6
        )


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "uint64"])
def test_the_limits_of_wide_integers_are_missing(dtype):
    stored = terrain(bands=1).astype(dtype)
    stored[0, 0, :2] = np.iinfo(dtype).max, np.iinfo(dtype).min
    assert np.flatnonzero(np.isnan(whole(stored))).tolist() == [0] + [1] * (dtype[0] == "i")


@pytest.mark.parametrize("fill", [0, 255])
def test_in_a_picture_only_all_channels_together_are_nodata(tmp_path, fill):
    stored = terrain().astype("uint8")
    stored[:, :, :10] = stored[0, 50:60] = fill
    collar = np.broadcast_to(np.arange(120) < 10, stored.shape)
    declared = write_tif(tmp_path / "a.tif", stored, nodata=fill, photometric="RGB")
    assert_array_equal(np.isnan(whole(declared)), collar)
    assert_array_equal(np.isnan(whole(declared, bands=1)), collar[:1])
    for source in (stored, write_tif(tmp_path / "b.tif", stored, photometric="MINISBLACK")):
        assert_array_equal(np.isnan(whole(source, nodata=fill)), collar)
    # The bands of a satellite end at different places.
    assert_array_equal(np.isnan(whole(stored.astype("uint16"), nodata=fill)), stored == fill)
