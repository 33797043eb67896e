import dask.array as da
import numpy as np
import pyproj
import pytest
import rasterio
import rasterio.shutil
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.control import GroundControlPoint

from changekit.io.arrays import as_dataarray
from changekit.io.opening import open_image, open_pair
from changekit.io.warp import onto
from changekit.support.grid import Grid, Window
from changekit.support.grid.align import same_grid
from tests.helpers import CRS, TRANSFORM, refused, warned, write_tif
from tests.images import moved, terrain, told

pytestmark = pytest.mark.filterwarnings("error::changekit.errors.ChangekitWarning")

GRID = Grid((540, 560), TRANSFORM, rasterio.CRS.from_string(CRS))
OTHERS = {
    "next zone": Grid((700, 700), Affine(10, 0, 28_000, 0, -10, 5_018_000), "EPSG:32634"),
    "degrees": Grid((400, 400), Affine(2e-4, 0, 14.998, 0, -2e-4, 45.16), "EPSG:4326"),
    "rotated": Grid((800, 800), Affine(9.5, 2, 498_500, 2, -9.5, 5_000_100), CRS),
    "south up": Grid((540, 560), Affine(10, 0, 500_000, 0, 10, 4_994_600), CRS),
    "coarse": Grid((200, 200), moved(-9, -9, 3), CRS),
    "half a pixel": Grid((550, 570), moved(-2.5, -1.5), CRS),
}


def waves(grid):
    """A smooth function of the position on the ground."""
    rows, columns = np.indices(grid.shape) + 0.5
    a, b, c, d, e, f = grid.transform[:6]
    x, y = a * columns + b * rows + c, d * columns + e * rows + f
    x, y = pyproj.Transformer.from_crs(grid.crs, CRS, always_xy=True).transform(x, y)
    return (3 + np.sin(x / 300) + np.cos(y / 200)).astype("float32")


@pytest.mark.parametrize("kind", OTHERS)
def test_after_lands_on_the_same_ground(kind):
    after = open_image(as_dataarray(da.from_array(waves(OTHERS[kind]), 300), OTHERS[kind]))
    with told() as messages:
        placed = onto(after, GRID, "BEFORE")
    found = placed.read(GRID.window)[0]
    assert "resampled" in messages[0] and np.isfinite(found).mean() > 0.9
    assert np.nanmax(np.abs(found - waves(GRID))[2:-2, 2:-2]) < 0.06
    assert np.nanmean(np.abs(found - waves(GRID))) < 0.002
    assert_array_equal(placed.lazy[0], found)


@pytest.fixture(scope="module")
def noisy():
    grid = OTHERS["next zone"]
    image = open_image(as_dataarray(terrain(grid.shape, 1), grid))
    return image, onto(image, GRID, "BEFORE").read(GRID.window.grow(600))


@given(st.integers(-50, 539), st.integers(-50, 559), st.integers(1, 200), st.integers(1, 200))
def test_warped_values_do_not_depend_on_the_window(noisy, top, left, height, width):
    image, expected = noisy
    window = Window(top, left, top + height, left + width)
    found = onto(image, GRID, "BEFORE").read(window)
    assert_array_equal(found, expected[:, *window.within(GRID.window.grow(600))])


def test_finer_pixels_are_averaged(tmp_path):
    fine = terrain((120, 90), 2)
    coarse = fine.reshape(2, 40, 3, 30, 3).mean(axis=(2, 4))
    before = write_tif(tmp_path / "a.tif", coarse, transform=moved(scale=3))
    assert_allclose(*open_pair(before, write_tif(tmp_path / "b.tif", fine)).sample()[0], rtol=1e-5)


def test_gaps_survive_resampling_in_their_own_band(tmp_path):
    coarse = terrain((40, 30), 2)
    coarse[1, 10:20, 10:20] = np.nan
    after = write_tif(tmp_path / "b.tif", coarse, transform=moved(scale=2))
    found, _ = open_pair(write_tif(tmp_path / "a.tif", terrain((80, 60), 2, 1)), after).sample()[0]
    assert np.isnan(found[:, 20:40, 20:40]).all() and np.isnan(found[0]).sum() <= 22 * 22


def test_other_extent_is_cut_exactly(tmp_path):
    values = terrain()
    before = write_tif(tmp_path / "a.tif", values[:, :, 10:], transform=moved(0, 10))
    after = as_dataarray(da.from_array(values[:, 30:], 40), Grid((66, 120), moved(30, 0), CRS))
    pair = open_pair(before, after)
    expected = values[:, :, 10:].copy()
    expected[:, :30] = np.nan
    assert_array_equal(pair.read(pair.grid.window), [expected] * 2)
    assert_array_equal(pair.after.lazy, expected)


def test_rounding_and_spelling_are_not_another_grid():
    spelt = rasterio.CRS.from_proj4("+proj=utm +zone=33 +ellps=WGS84")
    assert same_grid(GRID, Grid(GRID.shape, moved(1e-3, -1e-4, 1 + 1e-9), spelt))
    assert same_grid(GRID, Grid(GRID.shape))
    assert not same_grid(GRID, Grid(GRID.shape, moved(0.3), GRID.crs))
    assert not same_grid(GRID, Grid(GRID.shape, TRANSFORM, rasterio.CRS.from_epsg(32634)))


@pytest.mark.parametrize(
    ("place", "cause"),
    [
        ({"transform": moved(0, 120)}, "images-apart"),
        ({"crs": "EPSG:32718"}, "images-apart"),
        ({"crs": "EPSG:4326"}, "images-apart"),
        ({"crs": 'LOCAL_CS["site",UNIT["metre",1]]'}, "no-way-between-crs"),
        ({"crs": None, "transform": None}, "sizes-differ"),
        ({"transform": moved(scale=1 / 600)}, "pixels-too-fine"),
    ],
)
def test_dates_that_cannot_be_aligned(tmp_path, place, cause):
    before = write_tif(tmp_path / "a.tif", terrain())
    with refused(cause):
        open_pair(before, write_tif(tmp_path / "b.tif", terrain((90, 90)), **place))


def test_doubtful_georeferencing_is_pointed_out(tmp_path):
    before = write_tif(tmp_path / "a.tif", terrain())
    with warned("crs-assumed"):
        open_pair(before, write_tif(tmp_path / "b.tif", terrain(), crs=None))
    points = [GroundControlPoint(r, c, c, -r) for r in (0, 9) for c in (0, 9)]
    with warned("located-differently"):
        open_pair(before, write_tif(tmp_path / "c.tif", terrain(), transform=None, gcps=points))
