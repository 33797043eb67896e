import json
import math

import numpy as np
import pytest
import rasterio
import rioxarray
import shapely
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from rasterio.features import geometry_mask
from rasterio.warp import transform_bounds, transform_geom

import changekit as ck
from changekit.errors import OutputError
from changekit.imagery.area import CONTEXT, Area
from changekit.io.vectors.regions import open_area, outline_in_degrees
from changekit.support.grid import Grid, Window
from tests.helpers import CRS, TRANSFORM, read_tif, refused, run, warned, write_tif
from tests.images import moved
from tests.pairs import make_case

CASE = make_case()
GRID = Grid((120, 150), TRANSFORM, rasterio.CRS.from_user_input(CRS))
TRIANGLE = shapely.Polygon([(500_303, 4_999_803), (501_197, 4_999_650), (500_500, 4_999_102)])
BOUNDS = np.s_[19:90, 30:120]


@pytest.fixture
def district(tmp_path):
    feature = {"type": "Feature", "geometry": transform_geom(CRS, "EPSG:4326", TRIANGLE)}
    path = tmp_path / "district.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": [feature]}))
    return path


def cut_by_hand(values, fill):
    outside = geometry_mask([TRIANGLE], GRID.shape, TRANSFORM)
    return np.where(outside, fill, values)[BOUNDS]


@pytest.mark.parametrize("labelled", [False, True])
def test_the_map_is_the_whole_map_cut_out(tmp_path, district, labelled):
    before, after, labels = CASE.write(tmp_path)
    labels = labels if labelled else None
    ck.detect(before, after, tmp_path / "all.tif", labels=labels, score=tmp_path / "all_score.tif")
    outputs = {"output": tmp_path / "map.tif", "score": tmp_path / "score.tif"}
    ck.detect(before, after, **outputs, labels=labels, aoi=district, chunk_size=32)
    assert_array_equal(
        read_tif(outputs["output"]), cut_by_hand(read_tif(tmp_path / "all.tif"), 255)
    )
    expected = cut_by_hand(read_tif(tmp_path / "all_score.tif"), np.nan)
    assert_array_equal(read_tif(outputs["score"]), expected)
    with rasterio.open(outputs["output"]) as written:
        assert written.transform == moved(19, 30)


def test_features_are_cut_out_too(tmp_path, district):
    before, after, _ = CASE.write(tmp_path)
    whole, part = (
        ck.compute_features(before, after),
        ck.compute_features(before, after, aoi=district),
    )
    assert_array_equal(part[0], cut_by_hand(whole[0].values, np.nan))


def test_dask_arrays_keep_their_coordinates(tmp_path, district):
    paths = CASE.write(tmp_path)
    with (
        rioxarray.open_rasterio(paths[0], chunks=50) as before,
        rioxarray.open_rasterio(paths[1], chunks=64) as after,
    ):
        whole, part = before.changekit.detect(after), before.changekit.detect(after, aoi=district)
        assert_array_equal(part, cut_by_hand(whole.values, 255))
        assert_array_equal(part.x, before.x[BOUNDS[1]])


def test_a_district_that_is_flooded_whole(tmp_path):
    rng = np.random.default_rng(0)
    before, after = rng.gamma(8, 12, (2, 2100, 2100)).astype("uint8")
    after[900:1200, 900:1200] //= 4
    paths = write_tif(tmp_path / "a.tif", before), write_tif(tmp_path / "b.tif", after)
    box = "509500,4988500,511500,4990500"
    assert run("detect", *paths, "--aoi", box, "-o", tmp_path / "map.tif").exit_code == 0
    found = read_tif(tmp_path / "map.tif")
    assert found.shape == (200, 200)
    assert (found == 1).mean() > 0.99


@given(st.integers(3000, 20_000), *[st.floats(0, 0.99)] * 2, *[st.integers(1, 3000)] * 2)
def test_surroundings_hold_the_area_and_follow_its_size(side, down, across, height, width):
    scene = Grid((side, side))
    top, left = int(down * side), int(across * side)
    window = Window(top, left, top + height, left + width).clip(scene.window)
    outer = Area(None, scene, window).surroundings(scene.window)
    assert window.clip(outer) == window
    assert outer.clip(scene.window) == outer
    assert math.prod(outer.shape) >= min(CONTEXT * math.prod(window.shape), side**2)
    assert math.prod(outer.shape) <= 9 * max(*window.shape, 512) ** 2


def test_a_box_however_it_is_typed():
    box = 500_200, 4_999_500, 500_700, 4_999_900
    degrees = transform_bounds(CRS, "EPSG:4326", *box)
    texts = [gap.join(map(str, degrees)) for gap in (",", ", ", " ", ";")]
    outline = shapely.box(*degrees)
    for aoi in (box, degrees, np.array(degrees), *texts, str(list(box)), outline):
        assert open_area(aoi, GRID, "a.tif").window == Window(10, 20, 50, 70)
    assert open_area(outline.__geo_interface__, GRID, "a.tif").window == Window(10, 20, 50, 70)
    assert open_area("20,10,70,50", Grid((120, 150)), "a.png").window == Window(10, 20, 50, 70)


@pytest.mark.parametrize(
    ("aoi", "message"),
    [
        ("15,45,16", "aoi-not-a-box"),
        ("15,001,45,149,15,005,45,152", "aoi-not-a-box"),
        ("15.005,45.149,15.001,45.152", "aoi-reversed"),
        ("45.149,15.001,45.152,15.005", "aoi-outside"),
        ("absent.gpkg", "features-missing"),
        (shapely.Point(15, 45.15), "no-polygons"),
    ],
)
def test_a_wrong_area_is_named(aoi, message):
    with refused(message):
        open_area(aoi, GRID, "a.tif")


def test_an_area_past_the_edge_or_under_cloud(tmp_path):
    with warned("aoi-past-edge"):
        area = open_area((499_000, 4_999_500, 500_700, 4_999_900), GRID, "a.tif")
    assert area.window == Window(10, 0, 50, 70)
    cloudy = CASE.after.copy()
    cloudy[:, *BOUNDS] = np.nan
    paths = write_tif(tmp_path / "a.tif", CASE.before), write_tif(tmp_path / "b.tif", cloudy)
    with refused("area-unseen"):
        ck.open_pair(*paths, aoi=TRIANGLE)


def test_the_polygons_cannot_be_an_output(tmp_path, district):
    before, after, _ = CASE.write(tmp_path)
    with refused("output-is-input", OutputError):
        ck.suggest(before, after, district, aoi=district, overwrite=True)


def test_an_outline_for_a_search(tmp_path):
    path = tmp_path / "utm.geojson"
    crs = {"type": "name", "properties": {"name": CRS}}
    feature = {"type": "Feature", "geometry": TRIANGLE.__geo_interface__}
    path.write_text(json.dumps({"type": "FeatureCollection", "crs": crs, "features": [feature]}))
    expected = shapely.geometry.shape(transform_geom(CRS, "EPSG:4326", TRIANGLE))
    assert outline_in_degrees(path).hausdorff_distance(expected) < 1e-5
    fiji = shapely.box(179, -17, 180, -16) | shapely.box(-180, -17, -179, -16)
    assert outline_in_degrees(fiji).bounds == (179, -17, 181, -16)
    assert outline_in_degrees("-180,-90,180,90").bounds == (-180, -90, 180, 90)
