import json

import numpy as np
import pyogrio
import pyproj
import pytest
import rasterio.features
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from rasterio.crs import CRS
from scipy import ndimage

from changekit.io.arrays import as_dataarray
from changekit.maps import polygons as module
from changekit.maps.polygons import polygons
from changekit.support.grid import Grid
from changekit.support.grid.area import AreaTally
from tests.helpers import TRANSFORM, run, warned, write_tif

UTM = CRS.from_epsg(32633)


def read(path):
    meta, _, geometries, values = pyogrio.raw.read(path)
    return shapely.from_wkb(geometries), dict(zip(meta["fields"], values, strict=True))


def write_map(path, classes, names=None, **place):
    def name_classes(out):
        out.update_tags(class_names=json.dumps(names))

    return write_tif(path, np.uint8(classes), nodata=255, edit=names and name_classes, **place)


def speckle(seed, shape, share=0.6):
    """Near 60%, patches wind through the whole map and touch themselves at corners."""
    rest = (1 - share) / 3
    return np.random.default_rng(seed).choice(
        np.uint8([1, 0, 2, 255]), shape, p=[share, *[rest] * 3]
    )


def two_squares():
    classes = np.zeros((30, 40), np.uint8)
    classes[2:12, 2:12], classes[15:20, 20:30] = 1, 2
    return classes


def canonical(geometries, classes):
    return sorted(zip(shapely.to_wkb(shapely.normalize(geometries)), classes, strict=True))


@given(st.integers(0, 99), st.integers(5, 30), st.sampled_from([0.3, 0.6, 0.7, 0.9]))
def test_any_chunking_gives_the_polygons_of_the_whole_array(tmp_path_factory, seed, chunk, share):
    classes = speckle(seed, (23, 29), share)
    output = tmp_path_factory.mktemp("polygons") / "out.gpkg"
    change = as_dataarray(classes, Grid(classes.shape, TRANSFORM, UTM), nodata=255)
    count = polygons(change, output, chunk_size=chunk)

    found, fields = read(output)
    whole = list(rasterio.features.shapes(classes, np.isin(classes, [1, 2]), 4, TRANSFORM))
    expected = [shapely.geometry.shape(outline) for outline, _ in whole]
    assert canonical(found, fields["class"]) == canonical(expected, [code for _, code in whole])
    assert count == sum(ndimage.label(classes == code)[1] for code in (1, 2))
    assert shapely.is_valid(found).all()
    np.testing.assert_array_equal(shapely.area(found), 100 * fields["pixels"])


def test_many_batches_add_up(tmp_path, monkeypatch):
    change = write_map(tmp_path / "map.tif", speckle(0, (40, 40)))
    polygons(change, tmp_path / "one.gpkg")
    monkeypatch.setattr(module, "_BATCH_BYTES", 8000)
    polygons(change, tmp_path / "many.gpkg", chunk_size=10)
    (one, a), (many, b) = read(tmp_path / "one.gpkg"), read(tmp_path / "many.gpkg")
    assert canonical(one, a["area_ha"]) == canonical(many, b["area_ha"])


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        (4326, Affine(0.01, 0, 10, 0, -0.01, 70)),
        (3857, Affine(300, 0, 1e6, 0, -300, 9e6)),
        (2263, Affine(30, 17, 9e5, 17, -30, 2e5)),
        (32633, Affine(100, 0, 3e5, 0, 100, 5e6)),
    ],
)
def test_geojson_is_in_degrees_and_its_areas_sum_to_the_map(tmp_path, crs, transform):
    classes = speckle(1, (50, 60), 0.7)
    classes[:2] = 1
    grid = Grid(classes.shape, transform, CRS.from_epsg(crs))
    change = write_map(tmp_path / "map.tif", classes, crs=grid.crs, transform=transform)
    polygons(change, tmp_path / "out.geojson", chunk_size=16)

    found, fields = read(tmp_path / "out.geojson")
    tally = AreaTally(grid)
    tally.add(grid.window, classes)
    for code in (1, 2):
        total = fields["area_ha"][fields["class"] == code].sum()
        assert total == pytest.approx(tally.hectares[code], rel=1e-12)
    measure = pyproj.Geod(ellps="WGS84").geometry_area_perimeter
    geodesic = [
        measure(polygon)[0] / 1e4 for polygon in found
    ]  # positive if wound as RFC 7946 asks
    np.testing.assert_allclose(fields["area_ha"], geodesic, rtol=1e-3)
    assert shapely.is_valid(found).all()


def test_geojson_is_cut_at_the_date_line(tmp_path):
    place = {"crs": "EPSG:32660", "transform": Affine(1000, 0, 800_000, 0, -1000, 100_000)}
    polygons(write_map(tmp_path / "map.tif", np.ones((5, 80)), **place), tmp_path / "out.geojson")
    (found,), _ = read(tmp_path / "out.geojson")
    assert [part.area < 0.1 for part in found.geoms] == [True, True]


@pytest.mark.parametrize("name", ["out.gpkg", "out.geojson"])
def test_a_map_with_no_change_gives_an_empty_layer(tmp_path, name):
    result = run("polygons", write_map(tmp_path / "map.tif", [[0, 255]]), "-o", tmp_path / name)
    assert "Wrote 0 polygons" in result.stdout
    assert pyogrio.read_info(tmp_path / name)["features"] == 0


@pytest.mark.parametrize("name", ["out.gpkg", "out.geojson"])
def test_with_no_crs_there_are_pixels_only(tmp_path, name):
    change = write_map(tmp_path / "map.tif", two_squares(), crs=None, transform=None)
    assert "has no CRS" in run("polygons", change, "-o", tmp_path / name).stderr
    found, fields = read(tmp_path / name)
    assert list(fields) == ["class", "class_name", "pixels"]
    assert found[0].bounds == (2, 2, 12, 12)


@pytest.mark.parametrize("crs", ['LOCAL_CS["site",UNIT["metre",1]]', "+proj=geos +h=35785831"])
def test_change_off_the_earth_needs_a_geopackage(tmp_path, crs):
    place = {"crs": crs, "transform": Affine(1e6, 0, 0, 0, -1e6, 0)}
    change = write_map(tmp_path / "map.tif", np.ones((2, 6)), **place)
    assert "Write a .gpkg" in run("polygons", change, "-o", tmp_path / "out.geojson").stderr
    assert polygons(change, tmp_path / "out.gpkg") == 1


def test_masked_pixels_are_left_out_of_the_means(tmp_path):
    before = np.random.default_rng(0).uniform(99, 101, (30, 40))
    cloud = np.zeros((30, 40), np.uint8)
    cloud[:5] = 1
    files = {"before": before, "after": np.where(cloud, 900, before), "mask": cloud}
    words = [w for n, a in files.items() for w in (f"--{n}", write_tif(tmp_path / f"{n}.tif", a))]
    run(
        "polygons",
        write_map(tmp_path / "map.tif", two_squares()),
        "-o",
        tmp_path / "o.gpkg",
        *words,
    )
    np.testing.assert_allclose(read(tmp_path / "o.gpkg")[1]["mean_after"], 100, atol=1)


def test_class_names_are_kept_and_a_scene_map_has_a_class_zero(tmp_path):
    names = {0: "forêt", 1: "=1+1", 2: "it's <wet>"}
    polygons(write_map(tmp_path / "map.tif", two_squares(), names), tmp_path / "out.gpkg")
    _, fields = read(tmp_path / "out.gpkg")
    assert dict(zip(fields["class"], fields["class_name"], strict=True)) == names
    assert fields["pixels"].sum() == 30 * 40


def test_mean_score_and_direction_despite_dimmer_light(tmp_path):
    classes = two_squares()
    rng = np.random.default_rng(0)
    before = rng.uniform(90, 110, (3, 30, 40)).astype("f4")
    after = before * np.float32([0.5, 0.7, 0.2])[classes]
    score = rng.normal(-12, 3, classes.shape).astype("f4")
    score[3, 3] = np.nan
    files = {"score": score, "before": before, "after": after}
    words = [w for n, a in files.items() for w in (f"--{n}", write_tif(tmp_path / f"{n}.tif", a))]
    change = write_map(tmp_path / "map.tif", classes)
    assert run("polygons", change, "-o", tmp_path / "out.gpkg", *words).exit_code == 0
    paths = {name: tmp_path / f"{name}.tif" for name in files}
    polygons(change, tmp_path / "chunked.gpkg", chunk_size=7, **paths)

    for output in ("out.gpkg", "chunked.gpkg"):
        _, fields = read(tmp_path / output)
        assert list(fields["direction"]) == ["brighter", "darker"]
        for name, values in files.items():
            expected = [np.nanmean(values[..., classes == code]) for code in (1, 2)]
            np.testing.assert_allclose(fields[f"mean_{name}"], expected, rtol=1e-5)


def test_different_sensors_have_no_direction(tmp_path):
    rng = np.random.default_rng(0)
    before, after = rng.uniform(1, 2, (1, 30, 40)), rng.uniform(1, 2, (3, 30, 40))
    with warned("no-direction"):
        polygons(two_squares(), tmp_path / "out.gpkg", before=before, after=after)
    assert list(read(tmp_path / "out.gpkg")[1])[-2:] == ["mean_before", "mean_after"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("map.tif -o out.dxf", ".gpkg or .geojson"),
        ("map.tif -o old.gpkg", "--overwrite"),
        ("missing.tif -o out.gpkg", "missing.tif"),
        ("score.tif -o out.gpkg", "whole numbers"),
        ("map.tif -o out.gpkg --score small.tif", "differ in size"),
        ("map.tif -o out.gpkg --score moved.tif", "different places"),
        ("map.tif -o out.gpkg --score bands.tif", "a score has one"),
        ("map.tif -o out.gpkg --before small.tif --after small.tif", "differ in size"),
        ("map.tif -o out.gpkg --before score.tif", "AFTER"),
        ("map.tif -o out.gpkg --nodata 0", "--nodata applies to the dates"),
        ("map.tif -o out.gpkg --after score.tif", "BEFORE"),
    ],
)
def test_mistakes_get_one_line_and_leave_nothing(tmp_path, monkeypatch, words, cause):
    monkeypatch.chdir(tmp_path)
    score = np.random.default_rng(0).random((30, 40), "f4")
    write_map("map.tif", two_squares())
    write_tif("score.tif", score)
    write_tif("small.tif", score[:20])
    write_tif("bands.tif", [score, score])
    write_tif("moved.tif", score, transform=TRANSFORM @ Affine.translation(5, 0))
    (tmp_path / "old.gpkg").write_text("kept")
    files = set(tmp_path.iterdir())

    result = run("polygons", *words.split())
    assert result.exit_code == 1
    assert cause in result.stderr.splitlines()[-1]
    assert set(tmp_path.iterdir()) == files
    assert (tmp_path / "old.gpkg").read_text() == "kept"


def test_the_map_of_a_part_of_the_dates_reads_that_part(tmp_path):
    values = np.random.default_rng(0).uniform(1, 2, (2, 50, 60)).astype("f4")
    before, after = (write_tif(tmp_path / f"{at}.tif", date) for at, date in enumerate(values))
    corner = TRANSFORM @ Affine.translation(7, 3)
    change = write_map(tmp_path / "map.tif", two_squares(), transform=corner)
    polygons(change, tmp_path / "out.gpkg", before=before, after=after)
    assert read(tmp_path / "out.gpkg")[1]["mean_after"][0] == pytest.approx(
        values[1, 5:15, 9:19].mean()
    )
