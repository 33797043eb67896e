"""Points and polygons as labels, their class names, and the layers written to be filled in."""

import json
import logging
import signal

import numpy as np
import pyogrio
import pyproj
import pytest
import rasterio
import shapely

from changekit.errors import ChangekitWarning
from changekit.feedback import collect_warnings
from changekit.io.vectors.points import point_features
from changekit.io.vectors.vector_output import write_features
from changekit.labels.pixels import read_labels
from changekit.support.grid import Grid
from tests.helpers import CRS, TRANSFORM, refused, warned
from tests.layers import fill_in

pytestmark = pytest.mark.filterwarnings("error::changekit.errors.ChangekitWarning")

GRID = Grid((30, 40), TRANSFORM, rasterio.CRS.from_string(CRS))
SHAPES = [shapely.box(3, 2, 9, 8), shapely.box(30, 20, 35, 24), shapely.Point(15.2, 12.9)]
PICTURE = np.full(GRID.shape, 255, np.uint8)
PICTURE[2:8, 3:9], PICTURE[20:24, 30:35], PICTURE[12, 15] = 0, 1, 0


def write_layer(path, shapes, fields, crs=CRS, *, declared=True, **options):
    """``shapes`` are in columns and rows. A list stands for the field "class"."""
    fields = fields if isinstance(fields, dict) else {"class": fields}
    reproject = pyproj.Transformer.from_crs(CRS, crs, always_xy=True).transform
    shapes = shapely.transform(shapes, lambda xy: np.transpose(reproject(*TRANSFORM @ xy.T)))
    pyogrio.raw.write(
        path,
        shapely.to_wkb(shapes),
        [np.array(values) for values in fields.values()],
        list(fields),
        crs=crs,
        geometry_type="Unknown",
        **options,
    )
    if not declared and path.suffix == ".shp":
        path.with_suffix(".prj").unlink()
    elif not declared:
        path.write_text(path.read_text().replace('"crs"', '"ignored"'))
    return path


def dots(path, classes, row=0):
    return write_layer(path, shapely.points(np.arange(len(classes)) + 0.5, row + 0.5), classes)


def assert_is_the_picture(labels):
    expected = read_labels(PICTURE, GRID)
    for field in ("rows", "columns", "classes", "patches"):
        assert np.array_equal(getattr(labels, field), getattr(expected, field))
    assert (labels.names, labels.counts) == (expected.names, expected.counts)


@pytest.mark.parametrize("crs", [CRS, "EPSG:4326", "EPSG:3035"])
@pytest.mark.parametrize("suffix", [".gpkg", ".geojson", ".shp"])
def test_every_format_and_crs_gives_the_labels_of_the_raster(tmp_path, suffix, crs):
    shapes = [shapely.multipolygons([SHAPES[0], SHAPES[2].buffer(0.6)]), SHAPES[1]]
    assert_is_the_picture(
        read_labels(write_layer(tmp_path / f"a{suffix}", shapes, [0, 1], crs), GRID)
    )


@pytest.mark.parametrize("crs", [CRS, "EPSG:4326"])
@pytest.mark.parametrize("suffix", [".geojson", ".shp"])
def test_an_undeclared_crs_is_the_one_that_fits(tmp_path, suffix, crs):
    shapes = [*SHAPES[:2], SHAPES[2].buffer(0.6)]
    path = write_layer(tmp_path / f"a{suffix}", shapes, [0, 1, 0], crs, declared=False)
    assert_is_the_picture(read_labels(path, GRID))


@pytest.mark.parametrize(
    ("fields", "options"),
    [
        ({"Class": ["No change", "CHANGE", " no_change "], "type": [1, 2, 3]}, {}),
        ({"id": [7, 8, 9], "whatever": [False, True, False]}, {}),
        ({"label": ["0", "1.0", "unchanged"], "area": [1.5, 2, 3]}, {}),
        ({"class": [5, 6, 7], "kind": [0.0, 1.0, 0.0]}, {"field": "KIND"}),
        ({"class": ["Dry", "change", "dry"]}, {"unchanged": "DRY"}),
        ({"class": [1, 2, 1]}, {"unchanged": "1"}),
        ({"class": [1, 0, 1]}, {"unchanged": "1"}),
        ({"stable": ["yes", "no", "yes"]}, {"unchanged": "yes"}),
    ],
)
def test_classes_as_people_write_them(tmp_path, fields, options):
    path = write_layer(tmp_path / "a.gpkg", SHAPES, fields)
    assert_is_the_picture(read_labels(path, GRID, **options))


def test_geojson_may_mix_types_and_spellings(tmp_path):
    path = write_layer(tmp_path / "a.geojson", SHAPES, [0, 1, 0])
    collection = json.loads(path.read_text())
    answers = [{"class": 0}, {"class": "change"}, {"Class": "no change"}]
    for feature, properties in zip(collection["features"], answers, strict=True):
        feature["properties"] = properties
    path.write_text(json.dumps(collection), encoding="utf-8-sig")
    assert_is_the_picture(read_labels(path, GRID))


def test_a_geojson_entry_that_gdal_drops_is_reported(tmp_path):
    path = dots(tmp_path / "a.geojson", [0, 1, 0])
    path.write_text(path.read_text().replace('"Feature"', '"feature"', 1))
    with warned("geojson-entries-skipped"):
        read_labels(path, GRID)


@pytest.mark.parametrize(
    ("fields", "options", "code", "values"),
    [
        ({"a": [0, 1, 0], "b": [1, 0, 1]}, {}, "layer-class-field-unclear", {"fields": "'a', 'b'"}),
        ({"class": [0, 1, 0]}, {"field": "clas"}, "layer-lacks-field", {"field": "clas"}),
        ({"class": ["dry", "wet", "dry"]}, {}, "labels-no-unchanged", {"classes": "'dry', 'wet'"}),
        ({"class": ["dry"] * 3}, {"unchanged": "x"}, "labels-no-such-unchanged", {"name": "x"}),
        ({"class": [0, 1.5, 0]}, {}, "labels-bad-class", {"feature": "feature 2", "value": "1.5"}),
        ({"class": [0, 1, 300]}, {}, "labels-bad-class", {"feature": "feature 3", "value": "300"}),
    ],
)
def test_doubtful_classes_are_refused(tmp_path, fields, options, code, values):
    with refused(code, **values):
        read_labels(write_layer(tmp_path / "a.gpkg", SHAPES, fields), GRID, **options)


def test_codes_do_not_depend_on_the_order_of_files(tmp_path):
    first = dots(tmp_path / "a.gpkg", ["flood", "no change"])
    second = dots(tmp_path / "b.geojson", ["flood", "burn", "stable"], row=5)
    for paths in ([first, second], [second, first]):
        labels = read_labels(paths, GRID)
        assert labels.names == {0: "unchanged", 1: "burn", 2: "flood"}
        assert labels.classes.tolist() == [2, 0, 2, 1, 0]


def test_the_only_named_change_is_class_one_of_a_raster(tmp_path):
    labels = read_labels([PICTURE, dots(tmp_path / "a.gpkg", ["flood"])], GRID)
    assert (labels.names, labels.counts) == ({0: "unchanged", 1: "flood"}, {0: 37, 1: 21})
    with warned("labels-numbers-and-names"):
        labels = read_labels([PICTURE, dots(tmp_path / "b.gpkg", ["flood", "burn"])], GRID)
    assert labels.names == {0: "unchanged", 1: "class 1", 2: "burn", 3: "flood"}


def test_a_misspelt_class_is_pointed_out(tmp_path):
    with warned("labels-misspelt"):
        read_labels(dots(tmp_path / "a.gpkg", ["no change", "no chnage", "change"]), GRID)


def test_every_feature_left_out_is_named(tmp_path):
    extra = {
        "feature 4: no readable geometry": (None, 1),
        "feature 5: no class": (shapely.Point(1, 1), np.nan),
        "feature 6: outside the image": (shapely.box(50, 50, 60, 60), 1),
        "feature 7: too small": (shapely.box(0.6, 0.6, 1.4, 9), 1),
        "feature 8: a line": (shapely.LineString([(0, 0), (9, 9)]), 1),
        "contested between different classes in features 9, 10,": (shapely.box(0, 25, 2, 27), 0),
    }
    shapes, classes = zip(*extra.values(), (shapely.box(0, 25, 2.2, 27), 1), strict=True)
    path = write_layer(tmp_path / "a.gpkg", [*SHAPES, *shapes], [0, 1, 0, *classes])
    with pytest.warns(ChangekitWarning), collect_warnings() as said:
        assert_is_the_picture(read_labels(path, GRID))
    assert len(said) == len(extra)
    assert [part for part in extra if part not in "\n".join(map(str, said))] == []


def test_polygons_hold_the_pixels_whose_centres_are_inside(tmp_path):
    ring = shapely.Point(8, 9).buffer(11.3).difference(shapely.Point(9, 9).buffer(3.3))
    bow_tie = shapely.Polygon([(25.1, 3), (38, 16.3), (38, 3), (25.1, 16.2)])
    neighbours = [shapely.box(20, 22, 25.2, 28), shapely.box(25.2, 22, 30, 28)]
    shapes = [ring, bow_tie, *neighbours]
    labels = read_labels(write_layer(tmp_path / "a.gpkg", shapes, [0, 1, 2, 3]), GRID)
    rows, columns = np.indices(GRID.shape) + 0.5
    for code, shape in enumerate(shapely.make_valid(shapes)):
        own = labels.classes == code
        expected = np.nonzero(shapely.contains_xy(shape, columns, rows))
        assert np.array_equal(expected, [labels.rows[own], labels.columns[own]])


def test_a_package_of_several_layers_is_read_only_if_one_has_classes(tmp_path):
    path = write_layer(tmp_path / "a.gpkg", SHAPES[:1], {"name": ["site"]}, layer="outline")
    write_layer(path, SHAPES, [0, 1, 0], layer="training")
    assert_is_the_picture(read_labels(path, GRID))
    write_layer(path, SHAPES, [1, 1, 0], layer="validation")
    with refused("several-layers"):
        read_labels(path, GRID)


def test_unusable_files_are_refused(tmp_path):
    (tmp_path / "cut.geojson").write_text('{"type": "FeatureCollection", "features": [{')
    far = write_layer(tmp_path / "far.gpkg", shapely.points([[900, 900]]), [0])
    codes = "features-unreadable", "features-missing", "layer-outside-image"
    for path, code in zip(("cut.geojson", "no.shp", far), codes, strict=True):
        with refused(code):
            read_labels(tmp_path / path, GRID)
    with refused("layer-needs-image-crs"):
        read_labels(far, Grid(GRID.shape))


def test_points_placed_in_qgis_on_an_image_with_no_georeferencing(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("x,y,class\n3.5,-2.5,0\n7.2,-20.9,1\n")
    labels = read_labels(path, Grid(GRID.shape))
    assert (labels.rows.tolist(), labels.columns.tolist()) == ([2, 20], [3, 7])


GRIDS = {
    "projected": GRID,
    "rotated": Grid(GRID.shape, TRANSFORM @ rasterio.Affine.rotation(20), GRID.crs),
    "degrees": Grid(
        GRID.shape, rasterio.Affine(1e-6, 0, 9, 0, -1e-6, 4), rasterio.CRS.from_epsg(4326)
    ),
    "no CRS": Grid(GRID.shape, TRANSFORM),
    "not located": Grid(GRID.shape),
}


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("suffix", [".gpkg", ".geojson", ".csv"])
def test_written_points_come_back_on_their_pixels(tmp_path, suffix, grid, caplog):
    path, fields = tmp_path / f"a{suffix}", {"type": ["a", "b", "c"], "score": [0.1, 0.2, 0.3]}
    write_points(path, GRIDS[grid], [29, 5, 0], [39, 6, 0], fields)
    assert [file.name for file in tmp_path.iterdir()] == [path.name]
    with refused("labels-empty"):
        read_labels(path, GRIDS[grid])
    fill_in(path, ["flood", None, "no change"])
    with caplog.at_level(logging.INFO, "changekit"):
        labels = read_labels(path, GRIDS[grid])
    assert np.array_equal([labels.rows, labels.columns, labels.classes], [[0, 29], [0, 39], [0, 1]])
    assert "2 of 3 points are answered" in caplog.text


def test_one_label_field_serves_a_file_and_the_points_suggested_for_it(tmp_path):
    first = write_layer(tmp_path / "a.gpkg", SHAPES, {"mine": [0, 1, 0], "other": [4, 5, 6]})
    write_points(tmp_path / "b.gpkg", GRID, [0], [0], {})
    assert_is_the_picture(read_labels([first, tmp_path / "b.gpkg"], GRID, field="mine"))
    fill_in(tmp_path / "b.gpkg", ["change"])
    assert read_labels([first, tmp_path / "b.gpkg"], GRID, field="mine").counts == {0: 37, 1: 21}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("suffix", "room"), [(".gpkg", 50_000), (".gpkg", 200_000), (".geojson", 550_000)]
)
def test_a_full_disk_leaves_the_old_layer(tmp_path, suffix, room):
    resource = pytest.importorskip("resource")
    path = tmp_path / f"a{suffix}"
    path.write_text("old")
    batch = shapely.points(5e5 + np.arange(2000), 5e6), {"a_long_name" * 6: np.arange(2000)}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with refused("output-failed"):
            write_features(path, [batch] * 2, geometry_type="Point", crs=GRID.crs, overwrite=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def write_points(path, grid, rows, columns, fields):
    points = point_features(grid, rows, columns, fields)
    write_features(path, [points], geometry_type="Point", crs=grid.crs, overwrite=False)
