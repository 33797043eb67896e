import json
import warnings

import dask.array as da
import numpy as np
import pytest
import shapely
import xarray as xr
from numpy.testing import assert_array_equal
from rasterio.warp import transform_geom

from changekit.imagery.mask_kinds import recognise
from changekit.imagery.sampling import sample_image
from changekit.io.arrays import open_raster
from changekit.io.opening import open_pair
from changekit.io.sources import open_source
from tests.helpers import TRANSFORM, refused, warned, write_tif
from tests.images import moved, named, terrain, told

pytestmark = pytest.mark.filterwarnings("error::changekit.errors.ChangekitWarning")

# The values of each product, from its guide: those that are kept, and those that are hidden.
PRODUCTS = {
    "Collection 1": ([322, 324, 386, 66, 68, 834], [1, 328, 336, 352, 480, 992, 72, 224]),
    "Collection 2": ([21824, 21952, 5440, 5504], [1, 30048, 21762, 22280, 23888, 54596, 5896]),
    "scene classes": ([2, 4, 5, 6, 7], [0, 1, 3, 8, 9, 10, 11]),
    "plain": ([0], [255]),
}


def hidden_by(tmp_path, mask, **options):
    path = write_tif(tmp_path / "a.tif", terrain())
    pair = open_pair(path, path, mask=mask, **options)
    gaps = np.isnan(pair.after.read(pair.grid.window))
    assert_array_equal(gaps, np.isnan(pair.before.read(pair.grid.window)))
    return gaps[0]


def scatter(values, dtype="uint16"):
    return np.random.default_rng(0).choice(values, (96, 120)).astype(dtype)


@pytest.mark.parametrize("product", PRODUCTS)
def test_products_are_recognised(tmp_path, product):
    kept, hidden = PRODUCTS[product]
    codes = scatter(kept + hidden)
    with told() as messages:
        found = hidden_by(tmp_path, write_tif(tmp_path / "m.tif", codes))
    assert_array_equal(found, np.isin(codes, hidden))
    assert product in messages[0] and f"{found.mean():.0%}" in messages[0]


@pytest.mark.parametrize(("name", "value"), [("m", 322), ("m", 21824), ("m", 0), ("x_SCL_20m", 4)])
def test_a_clear_scene_hides_nothing(tmp_path, name, value):
    assert not hidden_by(tmp_path, write_tif(tmp_path / f"{name}.tif", scatter([value]))).any()


@pytest.mark.parametrize(("values", "nodata"), [((0, 1), 0), ((255, 1), 255), ((0, 255), 255)])
def test_nodata_of_a_plain_mask(tmp_path, values, nodata):
    codes = scatter(values, "uint8")
    found = hidden_by(tmp_path, write_tif(tmp_path / "m.tif", codes, nodata=nodata))
    assert_array_equal(found, codes == values[1])


@pytest.mark.parametrize(
    ("kind", "hidden"), [("2,4", [2, 4]), ("0", [0]), ("SCL", [0, 1, 3]), ("nonzero", [1, 2, 3, 4])]
)
def test_explicit_kinds(tmp_path, kind, hidden):
    codes = scatter(range(5))
    path = write_tif(tmp_path / "m.tif", codes)
    assert_array_equal(hidden_by(tmp_path, f"{path}:{kind}"), np.isin(codes, hidden))


def test_doubtful_masks(tmp_path):
    path = tmp_path / "m.tif"
    with warned("mask-several-values"):
        hidden_by(tmp_path, write_tif(path, scatter(range(5))))
    with refused("mask-kind-unknown"):
        hidden_by(tmp_path, f"{path}:mist")
    causes = {
        "mask-unknown": scatter(range(100)),
        "mask-hides-all": scatter([1]),
        "mask-has-bands": terrain(),
    }
    for cause, codes in causes.items():
        with refused(cause):
            hidden_by(tmp_path, write_tif(path, codes))


def test_several_masks_on_other_grids(tmp_path):
    coarse = scatter([4, 5, 9])[:20, :60]
    path = write_tif(tmp_path / "m.tif", coarse, transform=moved(scale=2))
    plain = scatter([0, 0, 0, 1], bool)
    expected = plain.copy()
    expected[:40] |= np.kron(coarse == 9, np.ones((2, 2), bool))
    assert_array_equal(hidden_by(tmp_path, [path, plain]), expected)
    image = tmp_path / "a.tif"
    pair = open_pair(image, image, mask=[path, da.from_array(plain, 50)])
    assert_array_equal(np.isnan(pair.after.lazy[0]), expected)
    assert str(path.resolve()) in pair.files


@pytest.mark.parametrize("lazy", [False, True])
def test_a_buffer_hides_a_disc_round_each_masked_pixel(lazy):
    image, mask = np.ones((60, 70), np.float32), np.zeros((60, 70), np.uint8)
    mask[1, 30] = mask[40, 41] = 1
    pair = open_pair(image, image, mask=da.from_array(mask, 20) if lazy else mask, mask_buffer=5)
    y, x = np.indices(mask.shape)
    expected = (np.hypot(y - 1, x - 30) <= 5) | (np.hypot(y - 40, x - 41) <= 5)
    np.testing.assert_array_equal(np.isnan(pair.before.to_dask(16)[0]), expected)


HLS = [64, 96, 128, 192], [144, 66, 68, 72, 130, 78, 255]
# The file's name and nodata value, and from its specification the values kept and hidden.
NAMED = [
    ("scene_fmask", 0, [1, 5], [0, 2, 3, 4]),
    ("scene_fmask", None, [1, 5], [2, 3]),
    ("ga_ls8c_oa_fmask", 0, [1], [2, 3]),
    ("LC08_Fmask4", None, [0, 1], [2, 3, 4]),
    ("scene_fmask", 255, [0, 1], [255]),
    ("scene_cfmask", None, [0, 1], [2, 3, 4, 255]),
    ("HLS.S30.T13RCN.2024128T173909.v2.0.Fmask", 255, *HLS),
    ("HLS.L30.T06WVS.2024120T211159.v2.0.Fmask", 255, [96], [66, 130]),  # valid in pixel_qa too
    ("HLS.L30.T06WVS.2018001.v1.4.Fmask", 255, [0], [2, 4]),
    ("renamed", 255, *HLS),
    ("LC08_BQA", None, [2720], [3744, 1, 2800, 2976, 6816]),
    ("MOD13Q1_pixel_reliability", None, [0, 1], [2, 3]),
    ("MOD13Q1_pixel_reliability", 255, [0, 1], [255]),
    ("MSK_CLDPRB", None, [0, 5, 39], [40, 100]),
    ("QA60", 0, [0], [1024, 2048]),
    ("cloud_from_scl", None, [0], [1]),
    ("cloud_from_fmask", None, [0], [1]),
    ("T33_SCL_20m", None, [2, 4, 5], [1, 3]),
]


@pytest.mark.parametrize(("name", "nodata", "kept", "hidden"), NAMED)
def test_a_product_is_read_by_its_own_specification(tmp_path, name, nodata, kept, hidden):
    codes = scatter(kept + hidden, "uint16" if max(hidden) > 255 else "uint8")
    path = write_tif(tmp_path / f"{name}.tif", codes, nodata=nodata)
    assert_array_equal(hidden_by(tmp_path, path), np.isin(codes, hidden))


@pytest.mark.parametrize(("name", "values"), [("m", [1, 2, 3, 5]), ("x_fmask", [0, 1, 2, 3, 4])])
def test_values_that_fit_two_products_are_refused_with_the_choices(tmp_path, name, values):
    with refused("mask-ambiguous"):
        hidden_by(tmp_path, write_tif(tmp_path / f"{name}.tif", scatter(values, "uint8")))


def test_real_hls_masks(real_data):
    paths = list(real_data.glob("products/hls/*/*Fmask.tif"))
    for path in paths:
        codes = open_source(path, codes=True)
        assert recognise(codes, np.unique(np.nan_to_num(sample_image(codes), nan=255))).bits == 31
    assert paths


def test_planets_masks(tmp_path):
    classes = scatter(range(7))  # the last is not imaged
    bands = np.stack([*(classes == at for at in range(6)), classes * 0 + 90, classes == 6])
    bands = bands.astype("uint8")
    names = named(
        "clear", "snow", "shadow", "haze_light", "haze_heavy", "cloud", "confidence", "udm1"
    )
    unnamed = write_tif(tmp_path / "m.tif", bands)
    for mask in (
        write_tif(tmp_path / "x_udm2_clip.tif", bands, nodata=0),
        write_tif(tmp_path / "n.tif", bands, edit=names),
        f"{unnamed}:udm2",
    ):
        assert_array_equal(hidden_by(tmp_path, mask), classes > 0)
    clear = write_tif(tmp_path / "c.tif", bands[:1], edit=named("clear"))
    for mask in (clear, f"{unnamed}:band=1:0", f"{tmp_path}/n.tif:0:band=CLEAR"):
        assert_array_equal(hidden_by(tmp_path, mask), classes > 0)
    assert_array_equal(hidden_by(tmp_path, f"{unnamed}:band=6"), classes == 5)
    with refused("mask-may-be-inverted"):
        hidden_by(tmp_path, write_tif(tmp_path / "valid_pixels.tif", bands[0]))


def test_bits_and_ranges(tmp_path):
    codes = scatter(range(256))
    path = write_tif(tmp_path / "m.tif", codes, nodata=0)
    assert_array_equal(hidden_by(tmp_path, f"{path}:bits=1,4-5"), codes & 0b110010 > 0)
    assert_array_equal(hidden_by(tmp_path, f"{path}:0,40-255"), (codes >= 40) | (codes == 0))
    for rule, cause in (
        ("bits=30", "mask-bits"),
        ("1:scl", "mask-two-rules"),
        ("udm2", "mask-lacks-bands"),
    ):
        with refused(cause):
            hidden_by(tmp_path, f"{path}:{rule}")


def test_a_mask_among_other_bands_or_variables(tmp_path):
    codes = scatter([2, 3, 4, 5], "int16")
    stack = write_tif(tmp_path / "s.tif", np.stack([codes * 99, codes]), edit=named("B4", "SCL"))
    place = open_raster(stack).coords
    layers = {"red": (("y", "x"), codes * 99), "SCL": (("y", "x"), codes)}
    dataset = xr.Dataset(layers, {"y": place["y"].values, "x": place["x"].values})
    dataset.to_netcdf(nc := tmp_path / "s.nc", engine="scipy")
    for mask in (stack, f"{stack}:scl", nc, f"NETCDF:{nc}:SCL", f'NETCDF:"{nc}":SCL:3', dataset):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Only one of")
            assert_array_equal(hidden_by(tmp_path, mask), codes == 3)


def test_polygons_are_a_mask(tmp_path):
    corners = [TRANSFORM @ corner for corner in ((10, 5), (50, 5), (50, 25), (10, 25), (10, 5))]
    shape = transform_geom("EPSG:32633", "EPSG:4326", {"type": "Polygon", "coordinates": [corners]})
    (path := tmp_path / "lake.geojson").write_text(json.dumps(shape))
    expected = np.zeros((96, 120), bool)
    expected[5:25, 10:50] = True
    assert_array_equal(hidden_by(tmp_path, path), expected)
    assert_array_equal(hidden_by(tmp_path, shapely.geometry.shape(shape)), expected)
    assert hidden_by(tmp_path, path, mask_buffer=1).sum() == 22 * 42 - 4
