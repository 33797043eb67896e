"""A date's own clouds, their rims and snow are not seen, however the flags come."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import changekit as ck
from changekit.io.coordinates import grid_of
from changekit.io.opening import open_cube
from tests.helpers import refused, write_tif
from tests.images import moved, named, terrain, told, whole
from tests.products import builders as build

pytestmark = pytest.mark.filterwarnings("error::changekit.errors.ChangekitWarning")

SCENE = (10 * terrain((60, 60), 6)).astype("uint16")
DAYS = (np.datetime64("2020-03-01") + 16 * np.arange(6)).tolist()
CLOUD = np.zeros((60, 60), bool)
CLOUD[:12, :18] = True


def gaps(before, after, **reading):
    pair = ck.open_pair(before, after, **reading)
    return np.isnan(pair.read(pair.grid.window)[0][0])


def dates_of(stack, **reading):
    cube = open_cube(stack, **reading)
    return np.array(list(cube.dates(cube.grid.window)))


def within(distance):
    return ndimage.distance_transform_edt(~CLOUD) <= distance


@pytest.mark.parametrize(("metres", "rim"), [(10, 10), (120, 4)])
def test_the_band_of_scene_classes_hides_cloud_its_rim_and_snow(tmp_path, metres, rim):
    classes = np.where(CLOUD, 9, 4).astype("uint16")
    classes[50:] = 11
    place = {"transform": moved(scale=metres / 10), "edit": named("B4", "B8", "QA60", "SCL")}
    path = write_tif(tmp_path / "a.tif", [*SCENE[:2], 0 * classes, classes], **place)
    assert_array_equal(gaps(path, path), within(rim) | (classes == 11))
    assert_array_equal(gaps(path, path, mask_buffer=0), classes != 4)
    with pytest.warns(ck.ChangekitWarning):
        assert not gaps(path, path, mask="none").any()
    assert_array_equal(gaps(ck.open_raster(path), path), gaps(path, path))


def test_the_rim_beside_a_products_mask(tmp_path):
    safe = build.write_safe(tmp_path, build.reflectance())
    hidden = gaps(safe, safe)
    assert hidden[within(8)].all() and not hidden[~within(11)].any()
    assert_array_equal(np.isnan(whole(safe)[0]), CLOUD)


def test_a_band_of_clouds_that_is_not_understood_is_refused_until_it_is_explained(tmp_path):
    path = write_tif(tmp_path / "a.tif", [SCENE[0], SCENE[1] * CLOUD], edit=named("red", "cloud"))
    with refused("cloud-band-unknown"):
        gaps(path, path)
    assert_array_equal(gaps(path, path, mask=f"{path}:band=cloud:nonzero"), CLOUD)


@pytest.mark.parametrize(
    ("image", "flags", "clear", "cloudy"),
    [
        ("MOD13Q1.061__250m_16_days_NDVI_doy{:%Y%j}_aid0001", "pixel_reliability", 1, 3),
        ("{:%Y%m%d}_101512_42_2439_3B_NDVI_clip", "udm2", 1, 0),
        ("SENTINEL-2_MSI_20LKP_NDVI_{}", "CLOUD", 0, 1),
    ],
)
def test_a_file_of_flags_for_each_date(tmp_path, image, flags, clear, cloudy):
    for at, day in enumerate(DAYS):
        write_tif(tmp_path / f"{image.format(day)}.tif", SCENE[0])
        codes = np.where(CLOUD & (at == 2), cloudy, clear).astype("uint8")
        codes = [codes, *[1 - codes] * 7] if flags == "udm2" else codes
        write_tif(tmp_path / f"{image.format(day).replace('NDVI', flags)}.tif", codes)
    expected = np.float32([SCENE[:1]] * 6)
    expected[2, :, CLOUD] = np.nan
    assert_array_equal(dates_of(tmp_path), expected)
    assert open_cube(tmp_path).radiometry[0]["ndvi"].scale == 1e-4


def test_dated_masks_hide_their_own_pass_of_a_composite(tmp_path):
    (tmp_path / "clouds").mkdir()
    for day, cloud in zip(DAYS, (0 * CLOUD, CLOUD, CLOUD[::-1]), strict=False):
        write_tif(tmp_path / f"{day}.tif", SCENE + np.uint16(5000 * cloud))
        write_tif(tmp_path / f"clouds/{day}.tif", np.uint8(cloud))
    dates = tmp_path / f"{DAYS[0]}.tif", tmp_path / "2020-0[34]-[01][27].tif"
    pair = ck.open_pair(*dates, mask=tmp_path / "clouds/*.tif")
    assert_array_equal(pair.read(pair.grid.window), [SCENE] * 2)


def test_landsats_saturation_hides_the_bands_that_it_flags(tmp_path):
    product = build.write_landsat(tmp_path, build.reflectance(), sensor="LT05")
    flags = np.zeros((60, 60), "uint16")
    flags[40:] = 1
    write_tif(product / f"{product.name}_QA_RADSAT.TIF", flags)
    assert_array_equal(np.isnan(whole(product, bands="blue")[0]), CLOUD | (flags == 1))
    assert_array_equal(np.isnan(whole(product, bands="red")[0]), CLOUD)


def test_landsat_7_and_8_are_matched_by_what_their_bands_measure(tmp_path):
    paths = []
    for at, day in enumerate(DAYS):
        seven, eight = [*SCENE[:5], SCENE[0], SCENE[5]], [SCENE[5], *SCENE]
        sensor, values = ("LE07", seven) if at < 3 else ("LC08", eight)
        names = named(*(f"B{number}" for number in range(1, 8)))
        paths.append(write_tif(tmp_path / f"{sensor}_197026_{day:%Y%m%d}.tif", values, edit=names))
    assert_array_equal(dates_of(paths), [SCENE] * 6)
    assert_array_equal(ck.open_pair(paths[0], paths[-1]).sample()[0], [SCENE] * 2)


def test_of_a_band_at_two_resolutions_the_finest_is_read(tmp_path):
    write_tif(tmp_path / "x_B04_10m.tif", SCENE[0]), write_tif(tmp_path / "x_B08_10m.tif", SCENE[1])
    write_tif(tmp_path / "x_B04_20m.tif", SCENE[2, ::2, ::2], transform=moved(scale=2))
    with told() as messages:
        assert_array_equal(whole(tmp_path / "x_*"), SCENE[:2])
    assert "B04" in messages[0]


def test_axes_in_kilometres_are_where_those_in_metres_are(tmp_path):
    def array(metres, units):
        mapping = {"grid_mapping_name": "lambert_conformal_conic", "standard_parallel": 45.0}
        mapping |= {"longitude_of_central_meridian": -75.0, "latitude_of_projection_origin": 45.0}
        mapping |= {"false_easting": 400_000 / metres}
        places = (np.arange(60) + 0.5) * 1000
        axes = {"y": 200_000 - places, "x": 500_000 + places}
        coords = {name: (name, axes[name] / metres, {"units": units}) for name in axes}
        coords["crs"] = (), 0, mapping
        return xr.DataArray(SCENE[0], coords, ("y", "x"), "lai", {"grid_mapping": "crs"})

    pair = ck.open_pair(array(1, "m"), array(1000, "km"))
    assert_allclose(*pair.sample()[0])
    change = array(1000, "km").changekit.detect(array(1, "m"))
    assert grid_of(change).transform.a == 1000
    assert (change.x == array(1000, "km").x).all()
