"""Which pixels shapes hold, and polygons as a region of a grid."""

import pickle

import numpy as np
import pyproj
import pytest
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from rasterio.crs import CRS
from rasterio.features import rasterize

from changekit.io.vectors.regions import Region
from changekit.io.vectors.scanlines import Scanlines
from changekit.support.grid import Grid, Window, apply_affine
from changekit.support.painting import paint
from changekit.support.runs import Runs, overlay
from tests.helpers import refused

TALL = Window(0, 0, 1100, 30)


def held(scanlines, window, owner):
    spans = scanlines.spans(window)
    return paint(spans.take(spans.classes == owner), np.zeros(window.shape, np.uint8), window, 1)


@given(st.integers(0, 999), st.integers(-9, 900), st.integers(-9, 25))
def test_any_window_of_any_polygon_is_what_gdal_burns(seed, top, left):
    corners = np.random.default_rng(seed).uniform((-9, -90), (40, 1200), (3, 7, 2))
    shapes = shapely.polygons(corners)  # which cross themselves and each other
    scanlines, window = Scanlines(shapes, TALL), Window(top, left, top + 600, left + 17)
    for owner, shape in enumerate(shapes):
        whole = rasterize(
            [shapely.affinity.translate(shape, 1)], TALL.shape, transform=Affine.translation(1, 0)
        )
        expected = np.pad(whole, 600)[window.within(TALL.grow(600))]
        assert np.array_equal(held(scanlines, window, owner), expected)
        assert scanlines.counts()[owner] == whole.sum()


def test_cells_whose_edges_run_through_centres_share_no_pixel():
    x, y = np.mgrid[0.5:30:5, 0.5:30:5].reshape(2, -1)
    assert set(Scanlines(shapely.box(x, y, x + 5, y + 5), Window(0, 0, 40, 40)).counts()) == {25}


@given(st.integers(0, 999))
def test_overlaid_runs_keep_the_pixels_that_all_agree_on(seed):
    rng = np.random.default_rng(seed)
    rows, starts, lengths, classes = rng.integers((0, 0, 1, 0), (3, 15, 6, 3), (14, 4)).T
    holds = np.zeros((3, 3, 20), bool)
    for row, start, length, code in zip(rows, starts, lengths, classes, strict=True):
        holds[code, row, start : start + length] = True
    agreed, contested = overlay(Runs(rows, starts, starts + lengths, classes))
    window = Window(0, 0, 3, 20)
    assert np.array_equal(
        paint(agreed, np.full(window.shape, 255), window, agreed.classes),
        np.where(holds.sum(0) == 1, holds.argmax(0), 255),
    )
    assert np.array_equal(paint(contested, np.zeros(window.shape), window, 1), holds.sum(0) > 1)


GRIDS = {
    "UTM": Grid((90, 80), Affine(2000, 0, 740_000, 0, -2000, 8_200_000), CRS.from_epsg(32760)),
    "past 180": Grid((90, 80), Affine(0.02, 0, 179.2, 0, -0.02, -16.2), CRS.from_epsg(4326)),
    "below -180": Grid((90, 80), Affine(0.02, 0, -180.8, 0, -0.02, -16.2), CRS.from_epsg(4326)),
}
FIJI = {
    "cut": shapely.MultiPolygon(
        [shapely.box(179.5, -17.5, 180, -17), shapely.box(-180, -17.5, -179.7, -17)]
    ),
    "jumping": shapely.box(179.5, -17.5, -179.7, -17),
    "running on": shapely.box(179.5, -17.5, 180.3, -17),
}


def degrees_of(grid):
    rows, columns = np.indices(grid.shape) + 0.5
    to_degrees = pyproj.Transformer.from_crs(grid.crs, 4326, always_xy=True)
    return to_degrees.transform(*apply_affine(grid.transform, columns, rows))


@pytest.mark.parametrize("form", FIJI)
@pytest.mark.parametrize("grid", GRIDS)
def test_a_box_across_the_antimeridian_however_it_is_written(grid, form):
    region = pickle.loads(pickle.dumps(Region(FIJI[form], GRIDS[grid])))
    lon, lat = degrees_of(GRIDS[grid])
    expected = (abs(lon % 360 - 179.9) < 0.4) & (abs(lat + 17.25) < 0.25)
    assert np.array_equal(region.burn(GRIDS[grid].window.grow(2)), np.pad(expected, 2))
    assert not region.beyond and region.window.clip(region.bounds) == region.window
    rows, columns = np.nonzero(expected)
    assert region.window == (rows.min(), columns.min(), rows.max() + 1, columns.max() + 1)


@pytest.mark.parametrize("grid", GRIDS)
def test_half_of_the_world_is_cut_along_its_parallel(grid):
    region = Region(shapely.box(-180, -17, 180, 90), GRIDS[grid])
    assert np.array_equal(region.burn(GRIDS[grid].window), degrees_of(GRIDS[grid])[1] > -17)


def test_polygons_elsewhere_hold_nothing_and_points_are_refused():
    region = Region(shapely.box(0, 0, 1, 1), GRIDS["UTM"])
    assert region.beyond and 0 in region.bounds.shape
    assert 0 in region.window.shape and not region.burn(GRIDS["UTM"].window).any()
    with refused("no-polygons"):
        Region(shapely.Point(179.9, -17), GRIDS["UTM"])
