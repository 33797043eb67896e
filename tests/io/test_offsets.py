"""Sentinel-2's offset is taken off wherever it is, and nowhere else."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import changekit as ck
from changekit.io.opening import open_cube
from tests.helpers import refused, warned, write_tif
from tests.images import moved, named, terrain, whole
from tests.products import builders as build

pytestmark = pytest.mark.filterwarnings("error::changekit.errors.ChangekitWarning")

BANDS = "red=1,nir=2"
GREEN = terrain(bands=1)[0] / 220
FOREST = np.round([1300 - 1100 * GREEN, 2000 + 1500 * GREEN])
DESERT = np.round([2000 + 900 * GREEN, 2600 + 1000 * GREEN])
DAYS = np.datetime64("2021-06-01", "ns") + np.arange(10) * np.timedelta64(60, "D")
LATER = np.datetime64("2022-01-25") <= DAYS


def red(before, after, **reading):
    pair = ck.open_pair(before, after, bands=BANDS, **reading)
    blocks = pair.read(pair.grid.window)
    return [one.scaled(block, "red") for one, block in zip(pair.radiometry, blocks, strict=True)]


def series(dates, **reading):
    stack = xr.DataArray(np.float32(dates), {"time": DAYS}, ("time", "band", "y", "x"))
    cube = open_cube(stack, bands=BANDS, **reading)
    return [cube.radiometry[0].scaled(date, "red") for date in cube.dates(cube.grid.window)]


@pytest.mark.parametrize("offsets", [(0, 0), (0, 1000), (1000, 0), (1000, 1000)])
@pytest.mark.parametrize("scale", [1, 1e-4])
def test_on_either_date_or_both(offsets, scale):
    found = red(*((FOREST + offset) * scale for offset in offsets))
    assert_allclose(found, [FOREST[0] / 1e4] * 2, atol=1e-6)


def test_smoke_is_no_offset_and_hides_none():
    smoky = FOREST + np.reshape([620, 200], (2, 1, 1))
    for offset in 0, 1000:
        assert_allclose(red(FOREST, smoky + offset)[1], smoky[0] / 1e4, atol=1e-6)


def test_deep_char_with_the_offset_cannot_be_told_from_smoke():
    scrub = np.round([600 + 600 * GREEN, 1700 + 500 * GREEN])
    char = np.round([20 + 600 * GREEN, 190 + 900 * GREEN])
    with refused("offset-unknown"):
        red(scrub, char + 1000)
    assert_allclose(red(scrub, char + 1000, offset="0,-1000")[1], char[0] / 1e4, atol=1e-6)
    assert_allclose(red(scrub, char)[1], char[0] / 1e4, atol=1e-6)
    assert_allclose(red(scrub, char + 3000)[1], char[0] / 1e4 + 0.3, atol=1e-6)  # overcast


def test_a_desert_needs_the_users_word_but_only_for_reflectance(tmp_path):
    with refused("offset-unknown"):
        red(DESERT, DESERT)
    assert_allclose(red(DESERT, DESERT + 1000), [DESERT[0] / 1e4] * 2, atol=1e-6)
    for word in {"offset": "0,-1000"}, {"scale": 1e-4, "offset": (0, -0.1)}:
        assert_allclose(red(DESERT, DESERT + 1000, **word), [DESERT[0] / 1e4] * 2, atol=1e-6)
    assert ck.detect(DESERT, DESERT + 5, tmp_path / "map.tif", bands=BANDS).pixels["changed"] == 0


@pytest.mark.parametrize("word", [{"offset": -0.1}, {"scale": 1e-4, "offset": -1000}])
def test_an_offset_in_the_wrong_unit(word):
    with refused("offset-in-other-units"):
        red(FOREST, FOREST, **word)


@pytest.mark.parametrize(
    "lifted", [LATER, np.arange(10) % 3 == 0, np.ones(10), np.zeros(10)], ids=str
)
def test_on_any_dates_of_a_series(lifted):
    found = series([FOREST + 1000 * own for own in lifted])
    assert_allclose(found, [FOREST[0] / 1e4] * 10, atol=1e-6)


def test_a_desert_that_crosses_the_baseline():
    found = series([DESERT + 1000 * own for own in LATER], offset=None, scale=1e-4)
    assert_allclose(found, [DESERT[0] / 1e4] * 10, atol=1e-6)


def test_landsats_counts_in_a_series():
    assert_allclose(series([(FOREST / 1e4 + 0.2) / 2.75e-5] * 10)[0], FOREST[0] / 1e4, atol=1e-6)


def test_passes_are_brought_together_and_tiles_in_other_units_are_refused(tmp_path):
    names = named("red", "nir")
    write_tif(tmp_path / "2022-01-10.tif", FOREST, edit=names)
    write_tif(tmp_path / "2022-02-10.tif", FOREST + 1000, edit=names)
    assert_allclose(whole(tmp_path / "2022*"), FOREST)
    write_tif(tmp_path / "part1.tif", FOREST, edit=names)
    for values, code in (
        (FOREST + 1000, "part-with-offset"),
        (FOREST / 1e4, "units-differ"),
        ((FOREST / 20).astype("uint8"), "parts-in-other-units"),
    ):
        write_tif(tmp_path / "part2.tif", values, edit=names, transform=moved(96))
        with refused(code):
            whole(tmp_path / "part*")


@pytest.mark.parametrize("stored", [np.sqrt, lambda power: 10 * np.log10(power)])
def test_tiles_of_radar_in_other_units_are_refused(tmp_path, stored):
    power = GREEN * np.reshape([0.1, 0.02], (2, 1, 1))
    write_tif(tmp_path / "1.tif", power, edit=named("VV", "VH"))
    write_tif(tmp_path / "2.tif", stored(power), edit=named("VV", "VH"), transform=moved(96))
    with pytest.raises(ck.InputError) as refusal:
        whole(tmp_path / "*.tif")
    assert refusal.value.notice.code in ("parts-in-other-units", "units-differ")


def write_loose(folder, values):
    for layer, band in zip(("B04", "B08"), values, strict=True):
        write_tif(folder / f"T33TWL_20190714T095031_{layer}_10m.tif", band.astype("uint16"))
    return folder


def test_loose_bands_go_by_their_values_and_not_by_another_scenes_metadata(tmp_path):
    other = build.write_safe(tmp_path / "other", build.reflectance()) / "MTD_MSIL2A.xml"
    (folder := tmp_path / "bands").mkdir()
    other.rename(folder / other.name)
    with warned("product-without-mask"):
        assert_allclose(whole(write_loose(folder, FOREST)), FOREST / 1e4, atol=1e-6)
    with warned("offset-guessed"):
        found = whole(write_loose(folder, FOREST + 1000), bands="red")
    assert_allclose(found, FOREST[:1] / 1e4, atol=1e-6)
    with refused("offset-unknown"):
        whole(write_loose(folder, DESERT))
