import json

import dask.array as da
import numpy as np
import pytest
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from rasterio.crs import CRS
from scipy import ndimage

from changekit.io.arrays import as_dataarray
from changekit.io.coordinates import grid_of
from changekit.io.write import write_raster
from changekit.maps.sieve import sieve
from changekit.maps.spool import Spool, pack, unpack
from changekit.support.grid import Grid
from tests.helpers import TRANSFORM, refused

EQUAL_AREA = CRS.from_epsg(3035)


def reference(values, least, weights=None):
    result = values.copy()
    for kind in set(np.unique(values)) - {0, 255}:
        labels, _ = ndimage.label(values == kind)
        small = np.bincount(labels.ravel(), weights) < least
        result[small[labels] & (labels > 0)] = 0
    return result


def speckled(seed, shape=(30, 40)):
    rng = np.random.default_rng(seed)
    return rng.choice(np.uint8([0, 1, 2, 255]), shape, p=[0.2, 0.58, 0.2, 0.02])


def lazy(values, chunks, transform=TRANSFORM, crs=EQUAL_AREA, **options):
    return as_dataarray(
        da.from_array(values, chunks), Grid(values.shape, transform, crs), nodata=255, **options
    )


@given(
    st.integers(0, 99), st.integers(3, 31), st.integers(3, 41), st.sampled_from([1, 2, 9, 60, 9999])
)
def test_any_chunks_and_any_unit_equal_the_whole_array(seed, rows, columns, least):
    values = speckled(seed)
    if seed % 2:
        values[values == 1] = 2 * (values[0, 0] == 1)  # one kind of change only
    result = sieve(lazy(values, (rows, columns)), min_pixels=least)
    np.testing.assert_array_equal(result, reference(values, least))


@pytest.mark.parametrize("chunks", [1, 4, ((2, 7, 2), (10, 1))])
def test_a_patch_that_winds_through_every_block_is_measured_whole(chunks):
    snake = np.zeros((11, 11), np.uint8)
    snake[::2] = snake[1::4, -1] = snake[3::4, 0] = 1
    np.testing.assert_array_equal(sieve(lazy(snake, chunks), min_pixels=snake.sum()), snake)
    assert not sieve(lazy(snake, chunks), min_pixels=snake.sum() + 1).any()


@pytest.mark.parametrize("value", [0, 255])
def test_a_map_with_no_change_is_kept(value):
    blank = np.full((8, 8), value, np.uint8)
    np.testing.assert_array_equal(sieve(lazy(blank, 3), min_pixels=100), blank)


def test_a_patch_of_exactly_the_area_stays():
    values = speckled(0)
    np.testing.assert_array_equal(sieve(lazy(values, 7), min_area=0.05), reference(values, 5))


def test_areas_are_on_the_ground():
    values, radius = speckled(1), 6_371_000
    sphere = CRS.from_proj4(f"+proj=longlat +R={radius}")
    sines = np.sin(np.radians(80 - np.arange(31)))
    hectares = np.repeat(-np.diff(sines) * np.radians(1) * radius**2 / 1e4, 40)
    result = sieve(lazy(values, 8, Affine(1, 0, 0, 0, -1, 80), sphere), min_area=1.2e6)
    np.testing.assert_array_equal(result, reference(values, 1.2e6, hectares))


def test_a_file_keeps_its_grid_and_tags(tmp_path):
    values = speckled(2, (1100, 300))
    attrs = {"class_names": json.dumps({0: "unchanged", 1: "flood", 2: "burn"}), "recipe": "paper"}
    change = lazy(values, -1, attrs=attrs)
    write_raster(change, tmp_path / "m.tif")
    for source in (tmp_path / "m.tif", change, change.compute()):
        result = sieve(source, min_pixels=30)
        assert result.chunks and grid_of(result) == grid_of(change)
        assert attrs.items() <= result.attrs.items()
        np.testing.assert_array_equal(result, reference(values, 30))


@pytest.mark.parametrize(
    ("unit", "code"),
    [
        ({}, "one-mapping-unit"),
        ({"min_pixels": 2, "min_area": 1}, "one-mapping-unit"),
        ({"min_pixels": 0}, "min-pixels-range"),
        ({"min_area": float("nan")}, "min-area-range"),
        ({"min_area": 1}, "min-area-needs-crs"),
    ],
)
def test_a_unit_that_cannot_be_applied_is_refused(unit, code):
    with refused(code):
        sieve(lazy(speckled(0), 9, crs=None), **unit)


def test_a_spool_gives_its_blocks_back_in_order_and_leaves_no_file(tmp_path):
    blocks = [np.arange(size) for size in (5, 0, 70_000)]
    with Spool(tmp_path / "map.tif") as spool:
        for block in blocks:
            spool.add(pack(block))
        assert [unpack(one).tolist() for one in spool] == [block.tolist() for block in blocks]
    assert not list(tmp_path.iterdir())
    with refused("no-room-for-patches"), Spool(tmp_path / "missing" / "map.tif"):
        pass
