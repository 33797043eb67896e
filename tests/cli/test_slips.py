"""Slips that would otherwise cost an input, or give a wrong result in silence."""

import numpy as np
import pyogrio.raw
import pytest
import rasterio.shutil
import shapely

import changekit as ck
from changekit.io.opening import open_image
from changekit.labels.layer import open_classes
from tests.helpers import CRS, read_tif, refused, run, warned, write_tif
from tests.images import terrain

PAIR = "before.tif", "after.tif"
TRUTH = np.zeros((96, 120), np.uint8)
TRUTH[10:40, 10:50], TRUTH[55:85, 70:110] = 1, 2
BEFORE = terrain()
AFTER = BEFORE * np.choose(TRUTH, [1, 0.2, 3]).astype("float32")
ROWS, COLUMNS = np.mgrid[2:96:6, 2:120:6].reshape(2, -1)
CODES = TRUTH[ROWS, COLUMNS]
NAMES = np.array(["no change", "flood", "burn"], object)[CODES]


def write_points(path, fields):
    points = shapely.to_wkb(shapely.points(500_005 + 10 * COLUMNS, 4_999_995 - 10 * ROWS))
    pyogrio.raw.write(
        path, points, list(fields.values()), list(fields), geometry_type="Point", crs=CRS
    )


def on_few_rows(codes):
    """Training on every pixel takes seconds."""
    few = np.full_like(codes, 255)
    few[2::12] = codes[2::12]
    return few


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, values in zip((*PAIR, "truth.tif"), (BEFORE, AFTER, TRUTH), strict=True):
        write_tif(name, values)
    write_points("labels.shp", {"class": NAMES})
    return tmp_path


@pytest.mark.parametrize(
    "words",
    [
        ("train", *PAIR, "--labels", "labels.shp", "-o", "labels.dbf"),
        ("detect", *PAIR, "--labels", "labels.shp", "-o", "labels.prj"),
        ("detect", *PAIR, "--labels", "truth.vrt", "-o", "truth.tif"),
        ("detect", "before.tif,truth.tif", "after.tif", "--bands", "1", "-o", "truth.tif"),
    ],
)
def test_no_part_of_an_input_is_replaced(folder, words):
    rasterio.shutil.copy("truth.tif", "truth.vrt", driver="VRT")
    content = (folder / words[-1]).read_bytes()
    assert "is also an input" in run(*words, "--overwrite").stderr
    assert (folder / words[-1]).read_bytes() == content


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("-o", "map.png"), "would hold a GeoTIFF"),
        (("--score", "score.gpkg"), "would hold a GeoTIFF"),
        (("--report", "report.pdf"), "would hold a web page"),
        (("--label-field", "state"), "--label-field says how to read labels"),
        (("--model", "any.ckm", "--unchanged", "0"), "--unchanged says how to read labels"),
        (("--mask", "labels.shp"), "holds no polygons"),
    ],
)
def test_what_cannot_be_honoured_is_refused_at_the_start(folder, words, cause):
    result = run("detect", *PAIR, "-o", "map.tif", *words)
    assert result.exit_code == 1 and cause in result.stderr
    assert len(result.stderr.splitlines()) == 1 and not list(folder.glob("map.*"))


def test_counts_are_not_taken_for_decibels():
    write_tif("counts.tif", (BEFORE * 10).astype("uint16"))
    result = run("detect", "counts.tif", "counts.tif", "--units", "db", "-o", "map.tif")
    assert "cannot be decibels" in result.stderr


def test_a_model_warns_of_values_on_another_scale():
    run("train", *PAIR, "--labels", "labels.shp", "-o", "model.ckm")
    other_scale = "other.tif has values up to"
    for gain, doubt in (1, None), (2, "do not resemble"), (1e-4, other_scale), (40, other_scale):
        write_tif("other.tif", AFTER * gain)
        words = "before.tif", "other.tif", "--model", "model.ckm", "-o", f"{gain}.tif"
        stderr = run("detect", *words).stderr
        assert (doubt in stderr) if doubt else ("Warning" not in stderr)
        assert "before.tif has values" not in stderr


def test_a_quality_band_among_the_band_files_hides_its_clouds():
    for date, values in ("a", BEFORE), ("b", AFTER):
        write_tif(f"{date}_B04.tif", values[0])
        write_tif(f"{date}_SCL.tif", np.where(TRUTH > 0, 3, 4).astype("uint8"))
    words = "detect", "a_*.tif", "b_*.tif", "--overwrite", "-o", "m.tif"
    for bands in (), ("--bands", "B04"):
        assert "SCL" in run(*words, *bands).stderr
        np.testing.assert_array_equal(read_tif("m.tif") == 255, TRUTH > 0)


def test_assess_says_how_it_reads_numbers_against_named_kinds():
    run("detect", *PAIR, "--labels", "labels.shp", "-o", "map.tif")
    write_points("numbers.gpkg", {"class": CODES})
    for reference in "truth.tif", "numbers.gpkg":
        assert "taken to be 1 = burn, 2 = flood" in run("assess", "map.tif", reference).stderr
    assert "taken to be" not in run("assess", "map.tif", "labels.shp").stderr


def test_polygons_keep_their_names_as_labels():
    run("detect", *PAIR, "--labels", "labels.shp", "-o", "map.tif")
    run("polygons", "map.tif", "-o", "patches.gpkg")
    grid = open_image("before.tif").grid
    layer, change = open_classes("patches.gpkg", grid), read_tif("map.tif")
    assert layer.names == {1: "burn", 2: "flood"}
    np.testing.assert_array_equal(layer.read(grid.window), np.where(change, change, 255))


def test_a_corrected_number_outranks_the_name_beside_it():
    corrected = np.where(ROWS < 20, CODES * 2, CODES).astype(np.uint8)
    write_points("edited.gpkg", {"class": corrected, "class_name": NAMES})
    grid = open_image("before.tif").grid
    found = open_classes("edited.gpkg", grid).read(grid.window)
    np.testing.assert_array_equal(found[ROWS, COLUMNS], corrected)


def test_zeros_that_become_a_kind_of_change_are_pointed_out():
    write_tif("some.tif", on_few_rows(TRUTH), nodata=255)
    result = run("train", *PAIR, "--labels", "some.tif", "--unchanged", "1", "-o", "model.ckm")
    assert "the zeros of some.tif become a kind of change" in result.stderr


def test_a_model_doubts_a_map_of_nothing_but_change():
    run("train", *PAIR, "--labels", "labels.shp", "-o", "model.ckm")
    write_tif("offset.tif", AFTER + 250)
    for after, doubted in ("after.tif", False), ("offset.tif", True):
        result = run("detect", "before.tif", after, "--model", "model.ckm", "-o", f"map-{after}")
        assert ("nearly everywhere" in result.stderr) == doubted


def test_a_model_of_decibels_warns_of_linear_values():
    for name, values in zip(PAIR, (BEFORE, AFTER), strict=True):
        write_tif(f"power-{name}", values / 1000)
        write_tif(name, 10 * np.log10(values / 1000))
    run("train", *PAIR, "--labels", "labels.shp", "-o", "model.ckm")
    words = "--model", "model.ckm", "--overwrite", "-o", "map.tif"
    assert "Warning" not in run("detect", *PAIR, *words).stderr
    assert "--units power" in run("detect", "power-before.tif", "power-after.tif", *words).stderr


def test_suggest_goes_on_when_no_answer_so_far_is_change():
    write_tif(
        "first.tif", np.where(np.indices(TRUTH.shape)[0] < 8, 0, 255).astype("u1"), nodata=255
    )
    assert (
        run("suggest", *PAIR, "--labels", "first.tif", "--workers", 1, "-o", "next.gpkg").exit_code
        == 0
    )
    x, y = shapely.get_coordinates(shapely.from_wkb(pyogrio.raw.read("next.gpkg")[2])).T
    rows, columns = ((5_000_000 - y) // 10).astype(int), ((x - 500_000) // 10).astype(int)
    assert rows.min() >= 8 and TRUTH[rows, columns].any()


def test_an_open_pair_takes_no_second_date_or_reading_option():
    pair = ck.open_pair(*PAIR)
    with refused("pair-and-after"):
        ck.ChangeDetector().fit(pair, "labels.shp")
    with refused("pair-already-open"):
        ck.ChangeDetector().fit(pair, mask=TRUTH > 0)


@pytest.mark.parametrize("bands", ["3,1", "2,3,1"])
def test_a_model_remembers_the_numbers_of_its_bands(bands):
    run("train", *PAIR, "--labels", "labels.shp", "--bands", bands, "-o", "model.ckm")
    words = "detect", *PAIR, "--model", "model.ckm", "--score"
    assert "As in training" not in run(*words, "a.tif", "-o", "1.tif", "--bands", bands).stderr
    assert f"the bands {bands} are used" in run(*words, "b.tif", "-o", "2.tif").stderr
    np.testing.assert_array_equal(read_tif("a.tif"), read_tif("b.tif"))


def test_a_lazy_result_never_replaces_what_it_reads():
    detector = ck.ChangeDetector().fit(*PAIR)
    chained = ck.open_raster("before.tif").changekit.detect(ck.open_raster("after.tif"))
    lazy = detector.predict(*PAIR), detector.predict_score(*PAIR), ck.compute_features(*PAIR)
    for result in (*lazy, chained):
        with refused("output-is-input", ck.OutputError):
            ck.write_raster(result, "after.tif", overwrite=True)


def test_an_unfitted_detector_is_fitted_anew_for_each_pair():
    detector = ck.ChangeDetector()
    assert ck.detect(*PAIR, "1.tif", model=detector).pixels["changed"] > 2000
    assert ck.detect(BEFORE, BEFORE * 3, "2.tif", model=detector).pixels["changed"] == 0


def test_255_in_an_array_is_change_only_in_a_lone_mask():
    grid = open_image("before.tif").grid
    zeros = np.where(TRUTH == 1, 0, 255).astype(np.uint8)
    np.testing.assert_array_equal(open_classes(zeros).read(grid.window), zeros)
    both = open_classes([zeros, np.where(TRUTH == 2, 1, 255)], grid).read(grid.window)
    np.testing.assert_array_equal(both, np.choose(TRUTH, [255, 0, 1]))
    with warned("labels-255-is-change"):
        np.testing.assert_array_equal(open_classes(zeros, grid).read(grid.window), zeros > 0)


def test_band_numbers_of_two_satellites_are_paired_as_listed():
    files = [
        [write_tif(f"{name}_SR_B{first + at}.tif", band) for at, band in enumerate(BEFORE)]
        for name, first in (("old", 3), ("new", 4))
    ]
    with warned("bands-numbered-differently"):
        np.testing.assert_array_equal(ck.open_pair(*files).sample()[0], [BEFORE, BEFORE])


def test_class_0_of_a_scene_map_is_not_taken_for_unchanged():
    tag = '{"0": "changed", "1": "unchanged"}'
    for name, classes in ("found.tif", TRUTH != 1), ("true.tif", TRUTH == 0):
        write_tif(name, classes.astype("u1"), edit=lambda out: out.update_tags(class_names=tag))
    assert ck.assess("found.tif", "true.tif").per_class["changed"].recall == 0.5
    with refused("sieve-scene-classes"):
        ck.sieve("found.tif", min_pixels=5)


def test_labels_that_cannot_be_learned_draw_a_warning():
    background = np.zeros_like(TRUTH)
    background[ROWS, COLUMNS] = 1 + (CODES > 0)
    write_tif("burnt.tif", on_few_rows(background), nodata=255)
    for labels, is_warned in ("burnt.tif", True), ("labels.shp", False):
        result = run("train", *PAIR, "--labels", labels, "-o", f"{labels}.ckm")
        assert ("hardly be told apart" in result.stderr) == is_warned
