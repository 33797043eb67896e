import numpy as np
import pytest
import rasterio
import rasterio.shutil
from numpy.testing import assert_allclose, assert_array_equal

from changekit.errors import InputError
from changekit.io.opening import open_image, open_pair
from tests.helpers import refused, warned, write_tif
from tests.images import moved, named, terrain, whole

pytestmark = pytest.mark.filterwarnings("error::changekit.errors.ChangekitWarning")


@pytest.fixture
def stored():
    return terrain().astype("uint16")


@pytest.fixture
def band_files(tmp_path, stored):
    names = ("x_B2.tif", "x_B4.tif", "x_B10.tif")
    return [write_tif(tmp_path / name, band) for name, band in zip(names, stored, strict=True)]


def test_one_file_for_each_band(tmp_path, band_files, stored):
    (tmp_path / "x_B2.tif.aux.xml").write_text("<PAMDataset/>")
    for source in (band_files, ", ".join(map(str, band_files)), tmp_path / "x_B*"):
        assert open_image(source).band_names == ("B2", "B4", "B10")
        assert_array_equal(whole(source), stored)
    assert_array_equal(whole(band_files, bands="b10,B02"), stored[[2, 0]])


def test_band_files_go_onto_the_finest_grid(tmp_path, band_files, stored):
    coarse = write_tif(tmp_path / "c.tif", np.full((48, 60), 7, "uint16"), transform=moved(scale=2))
    found = whole([coarse, band_files[0]])
    assert_allclose(found, [np.full(stored.shape[1:], 7), stored[0]], rtol=1e-6)


def test_a_path_that_exists_is_not_a_list_or_a_pattern(tmp_path, stored):
    assert_array_equal(whole(write_tif(tmp_path / "après, 洪水 [1].tif", stored)), stored)


def test_lists_and_patterns_that_find_nothing(tmp_path):
    with refused("pattern-matches-nothing"):
        open_image(tmp_path / "*.tif")
    with refused("no-band-files"):
        open_image([])


def test_netcdf_variables_are_bands(tmp_path, stored):
    path = tmp_path / "a.nc"
    rasterio.shutil.copy(write_tif(tmp_path / "a.tif", stored.astype("int16")), path, "netCDF")
    assert_array_equal(whole(path), stored)
    assert_array_equal(whole(path, bands="Band2"), stored[1:2])
    assert_array_equal(whole(f'NETCDF:"{path}":Band3'), stored[2:])
    assert open_image(path).files == (str(path.resolve()),)


@pytest.mark.parametrize("bands", ["3,1", " NIR , Green", [3, "green"], np.array([3, 1])])
def test_bands_by_number_or_name(tmp_path, stored, bands):
    path = write_tif(tmp_path / "a.tif", stored, edit=named("green", "red", "nir"))
    assert_array_equal(whole(path, bands=bands), stored[[2, 0]])


@pytest.mark.parametrize(
    "options",
    [{"bands": b} for b in ("0", "4", "swir", "1,1", "1,,2", [])]
    + [{"nodata": "x"}, {"units": "x"}, {"scale": 0}, {"offset": "0,1"}],
)
def test_bad_settings_name_their_option(stored, options):
    with pytest.raises(InputError) as refusal:
        open_image(stored, **options)
    assert f"--{next(iter(options))}" in refusal.value.notice.text(flags=True)


def test_too_many_bands():
    cube = np.ones((257, 20, 20), "uint8")
    with refused("bands-too-many"):
        open_image(cube)
    assert open_image(cube, bands="1,257").count == 2


@pytest.mark.parametrize("bands", [None, "1,2", "red"])
def test_dates_are_matched_by_name(tmp_path, stored, bands):
    before = write_tif(tmp_path / "a.tif", stored, edit=named("green", "red", "nir"))
    after = write_tif(tmp_path / "b.tif", stored[::-1], edit=named("NIR", "Red", "Green"))
    assert_array_equal(*open_pair(before, after, bands=bands).sample()[0])


def test_only_shared_bands_are_compared(tmp_path, stored):
    before = write_tif(tmp_path / "a.tif", stored, edit=named("green", "red", "nir"))
    after = write_tif(tmp_path / "b.tif", stored[:0:-1], edit=named("nir", "red"))
    with warned("bands-partly-shared"):
        assert_array_equal(open_pair(before, after).sample()[0], [stored[1:]] * 2)


def test_matching_a_model(tmp_path, stored):
    path = write_tif(tmp_path / "a.tif", stored, edit=named("green", "red", "nir"))
    pair = open_pair(path, path)
    assert pair.with_model_bands((None,) * 3, (None,) * 3) is pair
    assert_array_equal(pair.with_model_bands(*[("nir", "red")] * 2).sample()[0][1], stored[[2, 1]])
    others = ("B3", "B4", "B8")
    for names, code in ((None, None), "model-band-count"), (others, "model-band-names"):
        with refused(code):
            pair.with_model_bands(names, names)
    assert open_pair(path, path, bands="1,2,3").with_model_bands(others, others).after.count == 3


@pytest.mark.parametrize("bands", ["nir=3, red=1", {"nir": 3, "red": 1}])
def test_bands_can_be_given_names(band_files, stored, bands):
    for source in (stored, band_files):
        pair = open_pair(source, source, bands=bands)
        assert pair.before.band_names == pair.after.band_names == ("nir", "red")
        assert pair.after.select([1]).band_names == ("red",)
        assert_array_equal(pair.sample()[0][1], stored[[2, 0]])
    with refused("bands-repeated"):
        open_image(stored, bands="red=1,RED=2")


@pytest.mark.parametrize(
    ("side", "code"), [(2 * 10**9, "file-too-large"), (10**6, "scene-too-large")]
)
def test_a_raster_past_the_limit_is_refused(tmp_path, side, code):
    band = '<VRTRasterBand dataType="Byte"/>'
    path = tmp_path / "huge.vrt"
    path.write_text(f'<VRTDataset rasterXSize="{side}" rasterYSize="{side}">{band}</VRTDataset>')
    for opening in (open_image, lambda path: open_pair(path, path)):
        with refused(code):
            opening(path)
