import pickle

import dask.array as da
import numpy as np
import pytest
import rioxarray
import xarray as xr
from affine import Affine
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC

from changekit.io.arrays import as_dataarray, open_raster
from changekit.io.coordinates import grid_of
from changekit.io.opening import open_image, open_pair
from changekit.io.write import write_raster
from tests.helpers import TRANSFORM, refused, write_tif
from tests.images import moved, terrain, whole

pytestmark = pytest.mark.filterwarnings("error::changekit.errors.ChangekitWarning")


@pytest.fixture
def path(tmp_path):
    stored = terrain().astype("int16")
    stored[:, :4, :6] = -9999

    def declare(out):
        out.descriptions, out.scales, out.offsets = ("b", "g", "r"), (0.01,) * 3, (-0.1,) * 3

    return write_tif(tmp_path / "a.tif", stored, nodata=-9999, edit=declare)


@pytest.fixture
def opened(path):
    with rioxarray.open_rasterio(path) as array:
        yield array


def like_stackstac(array):
    """Corner coordinates, the CRS in an epsg coordinate, and the transform as an attribute."""
    values = np.where(array == -9999, np.nan, array * 0.01 - 0.1)[None]
    coords = {"band": ["b", "g", "r"], "y": array.y.values + 5, "x": array.x.values - 5}
    return xr.DataArray(
        da.from_array(values, 40),
        {**coords, "epsg": 32633},
        ("time", "band", "y", "x"),
        attrs={"transform": TRANSFORM},
    )


def like_odc(array):
    attrs = {"nodata": -9999, "scale_factor": 0.01, "add_offset": -0.1}
    bands = zip("bgr", array.values, strict=True)
    return xr.Dataset(
        {name: (("time", "y", "x"), band[None], attrs) for name, band in bands},
        {"y": array.y, "x": array.x, "spatial_ref": array.spatial_ref},
    ).chunk(50)


FORMS = {
    "as opened": lambda array: array,
    "transposed": lambda array: array.transpose("x", "band", "y"),
    "chunked": lambda array: array.chunk({"band": 1, "x": 50}).transpose("y", "x", "band"),
    "one time": lambda array: array.expand_dims(time=[np.datetime64("2020-01-01", "ns")]),
    "float32 coordinates": lambda array: array.assign_coords(x=array.x.astype("float32")),
    "stackstac": like_stackstac,
    "odc": like_odc,
}


@pytest.mark.parametrize("form", FORMS)
def test_arrays_read_as_their_file(path, opened, form):
    image = open_image(FORMS[form](opened), bands="r,b")
    expected = whole(path)[[2, 0]]
    assert image.grid == open_image(path).grid
    assert_allclose(image.read(image.grid.window), expected, atol=1e-6)
    assert (image.lazy is not None) == (form in ("chunked", "stackstac", "odc"))
    assert_array_equal(image.to_dask(), image.read(image.grid.window))


@pytest.mark.parametrize("option", ["masked", "mask_and_scale", "band_as_variable"])
def test_rioxarray_options_scale_once(path, option):
    with rioxarray.open_rasterio(path, **{option: True}) as array:
        assert open_image(array).band_names == ("b", "g", "r")
        assert_allclose(whole(array), whole(path), atol=1e-6)


def test_selections_keep_their_place_and_names(opened):
    assert open_image(opened.sel(band=[3, 1])).band_names == ("r", "b")
    assert grid_of(opened[:, 8:, 3:4]).transform == moved(8, 3)
    assert grid_of(opened.coarsen(x=2, y=2).mean()).transform == moved(scale=2)
    assert grid_of(like_stackstac(opened)[..., 8:, 3:]).transform == moved(8, 3)
    assert_allclose(*open_pair(opened, opened[:, ::-1]).sample()[0], atol=1e-6)


def test_plain_arrays():
    values = terrain()
    assert_array_equal(whole(values), values)
    assert_array_equal(whole(values[0]), values[:1])
    assert_array_equal(whole(np.moveaxis(values, 0, -1)), values)
    assert_array_equal(whole(list(values)), values)
    assert_array_equal(whole(da.from_array(values, 40)), values)
    assert_array_equal(np.isnan(whole(np.ma.masked_greater(values, 150))), values > 150)


def test_arrays_that_are_not_one_image(opened):
    causes = {
        "array-has-times": opened.expand_dims(time=2),
        "array-dimensions": opened.expand_dims(angle=2),
        "array-uneven": opened.isel(x=[0, 1, 5]),
        "array-not-an-image": np.arange(5),
        "array-not-pixels": np.full((4, 4), "a"),
        "image-wrong-type": {},
    }
    for cause, source in causes.items():
        with refused(cause):
            open_image(source)


def test_dask_arrays_are_not_computed_whole():
    computed = set()

    def block(block_id):
        computed.add(block_id)
        return np.random.default_rng(block_id).random((256, 256), "float32")

    lazy = da.map_blocks(block, chunks=((256,) * 30,) * 2, meta=np.empty((0, 0), "float32"))
    assert open_pair(lazy, lazy).before.lazy.shape == (1, 7680, 7680)
    assert len(computed) <= 25


POINTS = [GroundControlPoint(r, c, 10 + c / 100, 50 - r / 100, 0) for r in (0, 9) for c in (0, 9)]
ONE = [1.0] + [0.0] * 19
PLACES = {
    "north up": {},
    "rotated": {"transform": Affine(8, 3, 500_000, 3, -8, 5_000_000)},
    "nowhere": {"crs": None, "transform": None},
    "control points": {"crs": "EPSG:4326", "transform": None, "gcps": POINTS},
    "rpcs": {
        "crs": None,
        "transform": None,
        "rpcs": RPC(0, 1, 0, 1, ONE, ONE, 0, 1, 0, 1, ONE, ONE, 0, 1),
    },
}


@pytest.mark.parametrize("place", PLACES)
def test_open_raster_keeps_the_grid(tmp_path, place):
    path = write_tif(tmp_path / "a.tif", terrain(), **PLACES[place])
    array, grid = open_raster(path), open_image(path).grid
    found = grid_of(array)
    assert array.chunks and found == grid and found.rpcs == grid.rpcs
    assert bool(found.gcps) == (place == "control points")
    assert_array_equal(*open_pair(path, array).sample()[0])


def test_sliced_rotated_array(tmp_path):
    with rioxarray.open_rasterio(
        write_tif(tmp_path / "a.tif", terrain(), **PLACES["rotated"])
    ) as a:
        assert grid_of(a[:, 2:, 1:]).transform.almost_equals(
            Affine(8, 3, 500_014, 3, -8, 4_999_987)
        )


def test_results_line_up_with_the_users_array():
    coords = {"lat": 50.1 - 0.001 * np.arange(96), "lon": 7.3 + 0.001 * np.arange(120)}
    before = xr.DataArray(terrain()[0], coords, ("lat", "lon"))
    pair = open_pair(before, before)
    result = as_dataarray(np.ones((96, 120), "uint8"), pair.grid, nodata=255, coords=pair.coords)
    assert (result * before).shape == before.shape
    assert (result.rio.crs, result.rio.nodata, grid_of(result)) == ("EPSG:4326", 255, pair.grid)


def test_a_class_map_keeps_its_classes_and_their_names(tmp_path):
    names = '{"0": "unchanged", "1": "flood"}'

    def describe(out):
        out.write_colormap(1, {0: (200, 200, 200), 1: (0, 0, 255)})
        out.update_tags(class_names=names)

    classes = np.array([[0, 1, 255]], "uint8")
    path = write_tif(tmp_path / "a.tif", classes, nodata=255, photometric="PALETTE", edit=describe)
    array = open_raster(path)
    assert array.attrs["class_names"] == names
    assert_array_equal(array, [[[0, 1, np.nan]]])


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (lambda array: array, TRANSFORM),
        (lambda array: array.drop_attrs(), TRANSFORM),
        (lambda array: array[..., 8:, 3:], moved(8, 3)),
        (lambda array: array.coarsen(x=2, y=2).mean(), moved(scale=2)),
        (lambda array: array.sortby("y"), (10, 0, 500_000, 0, 10, 5_000_000 - 960)),
    ],
)
def test_a_result_with_corner_coordinates_is_written_in_its_place(tmp_path, opened, edit, expected):
    array = edit(like_stackstac(opened))
    change = array.changekit.detect(array)
    assert_array_equal(change.x, array.x)
    assert grid_of(change[2:]).transform.f == expected[5] + 2 * expected[4]
    write_raster(change, tmp_path / "map.tif")
    assert open_image(tmp_path / "map.tif").grid.transform[:6] == expected[:6]


@pytest.mark.parametrize("rows", [1, -1])
def test_netcdf_with_bare_coordinates_is_not_read_upside_down(tmp_path, opened, rows):
    values = terrain(bands=1)
    plain = xr.DataArray(values[0], {"y": opened.y.values, "x": opened.x.values}, name="red")
    plain[::rows].to_netcdf(tmp_path / "red.nc", engine="scipy")
    assert open_image(tmp_path / "red.nc").grid.transform == TRANSFORM
    assert_array_equal(whole(tmp_path / "red.nc"), values)


def test_an_opened_raster_has_a_median_and_is_otherwise_a_plain_dask_array(path):
    array = open_raster(path)
    values = array.values
    assert array.median() == np.nanmedian(values)
    assert_array_equal(array.fillna(0).median("band"), np.median(np.nan_to_num(values), axis=0))
    for derived in array + 1, array[0], array.chunk(x=7), array.median("band"):
        assert type(derived.data) is da.Array
    assert_array_equal(pickle.loads(pickle.dumps(array)), values)
    assert_array_equal(np.concatenate([array.data, da.from_array(values)]), [*values, *values])
