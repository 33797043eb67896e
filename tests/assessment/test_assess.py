"""`assess` and `sample`, from Python and from the command line."""

import json

import numpy as np
import pyogrio
import pyproj
import pytest
import rasterio
from sklearn import metrics

from changekit import assess, draw_sample
from changekit.io.arrays import as_dataarray
from changekit.support import runs
from changekit.support.grid import Grid
from tests.helpers import TRANSFORM, refused, run, warned, write_tif
from tests.layers import fill_in

pytestmark = pytest.mark.filterwarnings("ignore:A hand-picked")


def noisy(truth, share, seed):
    generator = np.random.default_rng(seed)
    wrong = generator.random(truth.shape) < share
    return np.where(wrong, generator.integers(3, size=truth.shape), truth).astype(np.uint8)


TRUTH = np.zeros((90, 100), np.uint8)
TRUTH[10:30, 10:50], TRUTH[60:70, 40:80] = 1, 2
FOUND = noisy(TRUTH, 0.1, seed=0)
FOUND[:2] = 255
MAPPED = FOUND != 255
NAMES = {0: "unchanged", 1: "flood", 2: "burn"}


def named(classes, names):
    attrs = {"class_names": json.dumps(names)}
    return as_dataarray(classes, Grid(classes.shape), nodata=255, attrs=attrs)


def labelled_sample(map, path, n=300, transform=TRANSFORM):
    """Draw a sample, answer it from the truth, and return its rows and columns."""
    draw_sample(map, n, path)
    fields = pyogrio.raw.read(path)[3]
    columns, rows = np.array(~transform @ np.array(fields[:2], float), int)
    fill_in(path, TRUTH[rows, columns].astype(str))
    return rows, columns


@pytest.fixture
def map_path(tmp_path):
    return write_tif(tmp_path / "map.tif", FOUND, nodata=255)


def test_figures_equal_those_of_the_whole_arrays(map_path, monkeypatch):
    monkeypatch.setattr(runs, "_MOST_STRIP_PIXELS", 700)
    training = np.full(TRUTH.shape, 255, np.uint8)
    training[5:40, 20:30] = 1
    other = noisy(TRUTH, 0.2, seed=1)
    result = assess(map_path, TRUTH, exclude=training, compare=other)
    truth, found, other = (x[MAPPED & (training == 255)] for x in (TRUTH, FOUND, other))
    assert np.array_equal(result.confusion, metrics.confusion_matrix(truth, found))
    assert result.kappa == pytest.approx(metrics.cohen_kappa_score(truth, found))
    assert result.precision == pytest.approx(metrics.precision_score(truth > 0, found > 0))
    assert result.iou == pytest.approx(metrics.jaccard_score(truth > 0, found > 0))
    assert result.per_class["class 2"].f1 == pytest.approx(metrics.f1_score(truth == 2, found == 2))
    assert result.mcnemar.only_first == ((found == truth) & (other != truth)).sum()
    assert result.mcnemar.only_second == ((found != truth) & (other == truth)).sum()
    assert result.areas is None


def test_classes_are_matched_by_name():
    swapped = named(np.array([0, 2, 1], np.uint8)[TRUTH], {0: "No change", 1: "Burn", 2: "flood"})
    result = assess(named(FOUND, NAMES).chunk(32), swapped, compare=swapped)
    assert result.classes == NAMES
    assert np.array_equal(result.confusion, assess(FOUND, TRUTH).confusion)
    assert result.mcnemar.only_first == 0


def test_kinds_of_change_are_merged_if_one_side_says_only_changed():
    expected = metrics.confusion_matrix(TRUTH[MAPPED] > 0, FOUND[MAPPED] > 0)
    assert np.array_equal(assess(named(FOUND, NAMES), TRUTH > 0).confusion, expected)
    binary = named(np.where(FOUND == 2, 1, FOUND), {0: "unchanged", 1: "changed"})
    assert np.array_equal(assess(binary, named(TRUTH, NAMES)).confusion, expected)


def test_a_map_of_scene_classes_has_no_unchanged_class(tmp_path):
    (tmp_path / "a.csv").write_text("row,col,class\n0,0,Forest\n12,12,water\n65,45,water\n0,9,ice")
    with warned("map-lacks-classes"):
        result = assess(named(TRUTH, {0: "forest", 1: "water", 2: "town"}), tmp_path / "a.csv")
    truth, found = [0, 1, 1, 3], [0, 1, 2, 0]
    assert result.f1 == pytest.approx(metrics.f1_score(truth, found, average="macro"))


def test_undefined_figures_are_null_in_json():
    result = assess(TRUTH * 0, TRUTH * 0).to_dict()
    assert json.loads(json.dumps(result, allow_nan=False)) == result
    assert (result["accuracy"], result["kappa"], result["precision"]) == (1, None, None)
    assert result["confusion"] == [[9000, 0], [0, 0]]


def test_a_hand_picked_reference_is_warned_about():
    with warned("reference-hand-picked"):
        assess(FOUND, np.where(np.arange(100) < 45, TRUTH, 255))


def test_a_reference_numbered_from_one_needs_its_unchanged_class_named():
    binary = named(np.minimum(TRUTH, 1), {0: "unchanged", 1: "changed"})
    with refused("reference-without-zero"):
        assess(binary, TRUTH + 1)
    assert assess(binary, TRUTH + 1, unchanged=1).kappa == 1


def test_nothing_to_score_is_refused():
    with refused("reference-all-excluded"):
        assess(FOUND, TRUTH, exclude=TRUTH)


def test_a_labelled_sample_gives_the_stratified_estimates(map_path, tmp_path):
    rows, columns = labelled_sample(map_path, tmp_path / "a.csv")
    strata, truth = FOUND[rows, columns], TRUTH[rows, columns]
    assert np.bincount(strata).tolist() == [200, 50, 50]
    assert len({*zip(rows, columns, strict=True)}) == 300
    result = assess(map_path, tmp_path / "a.csv")
    hectares = 0.01 / 0.9996**2  # UTM's scale on its central meridian
    weights = (np.bincount(FOUND[MAPPED]) / [200, 50, 50])[strata]
    area = result.areas["class 1"]
    assert area.estimate == pytest.approx(weights[truth == 1].sum() * hectares)
    assert area.mapped == pytest.approx((FOUND == 1).sum() * hectares)
    assert area.low < (TRUTH == 1).sum() * hectares < area.high
    kappa = metrics.cohen_kappa_score(truth, strata, sample_weight=weights)
    assert result.kappa == pytest.approx(kappa)
    assert result.accuracy_estimate.value == pytest.approx(result.accuracy)
    assert np.array_equal(result.confusion, metrics.confusion_matrix(truth, strata))


def test_estimates_use_the_ground_area_of_each_pixel(tmp_path):
    transform = rasterio.Affine(0.5, 0, 0, 0, -0.5, 85)
    path = write_tif(tmp_path / "a.tif", FOUND, crs="EPSG:4326", transform=transform)
    labelled_sample(path, tmp_path / "a.csv", n=int(MAPPED.sum()), transform=transform)
    longitudes = np.linspace(5, 25, 500)
    outline = [*longitudes, *longitudes[::-1]], [70] * 500 + [80] * 500
    square_metres, _ = pyproj.Geod(ellps="WGS84").polygon_area_perimeter(*outline)
    area = assess(path, tmp_path / "a.csv").areas["class 1"]
    assert area.estimate == pytest.approx(square_metres / 10_000, rel=1e-4)


def test_a_sample_of_another_map_gives_no_intervals(map_path, tmp_path):
    labelled_sample(map_path, tmp_path / "a.csv")
    mirrored = write_tif(tmp_path / "other.tif", FOUND[:, ::-1])
    with warned("sample-of-another-map"):
        assert assess(mirrored, tmp_path / "a.csv").areas is None


def test_moved_and_deleted_points_are_left_out(map_path, tmp_path):
    path = tmp_path / "a.csv"
    labelled_sample(map_path, path)
    header, first, *others = path.read_text().splitlines()
    moved = "500005,4999105," + first.split(",", 2)[2]
    path.write_text("\n".join([header, moved, *others[:-9]]))
    with warned("sample-incomplete") as said:
        assert assess(map_path, path).confusion.sum() == 290
    assert said[0].values == {"missing": 10, "drawn": 300}
    path.write_text("\n".join([header, *others[:3]]))
    with warned("too-few-answers"):
        assert assess(map_path, path).areas is None


def test_a_sample_depends_on_the_seed_and_not_on_the_storage(map_path, tmp_path, monkeypatch):
    paths = [tmp_path / f"{name}.csv" for name in "abc"]
    draw_sample(map_path, 50, paths[0])
    draw_sample(map_path, 50, paths[1], seed=1)
    monkeypatch.setattr(runs, "_MOST_STRIP_PIXELS", 700)
    draw_sample(map_path, 50, paths[2])
    assert paths[0].read_text() == paths[2].read_text() != paths[1].read_text()


def test_the_commands_go_from_a_map_to_areas(tmp_path):
    map = write_tif(tmp_path / "map.tif", FOUND, crs=None, transform=None)
    points = tmp_path / "sample.gpkg"
    assert run("sample", map, "-n", 60, "-o", points).exit_code == 0
    fill_in(points, pyogrio.raw.read(points, columns=["stratum"])[3][0].astype(str))
    said = run("assess", map, points, "--compare", map).stdout
    assert "area (pixels)" in said
    assert "95% interval" in said
    assert "no significant difference" in said
    result = json.loads(run("assess", map, points, "--json").stdout)
    assert result["areas"]["unchanged"]["estimate"] == pytest.approx((FOUND == 0).sum())


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["-n", 5, "-o", "a.gpkg"], "Ask for 6"),
        (["-n", 10**7, "-o", "a.gpkg"], "at most 100,000"),
        (["-o", "a.xlsx"], ".gpkg"),
    ],
)
def test_a_sample_that_cannot_be_drawn_is_refused(map_path, monkeypatch, words, cause):
    monkeypatch.chdir(map_path.parent)
    done = run("sample", map_path, *words)
    assert done.exit_code == 1
    assert cause in done.stderr
    assert list(map_path.parent.iterdir()) == [map_path]
