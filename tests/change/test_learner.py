"""Labels correct the starting map, and enough of them replace it."""

import json
from dataclasses import dataclass

import numpy as np
import pytest
import rasterio
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, optimize
from sklearn.metrics import cohen_kappa_score

import changekit as ck
from changekit.change import start
from changekit.kernels import RBF
from changekit.labels.pixels import read_labels
from changekit.svm.solver import Problem, solve
from tests.helpers import TRANSFORM, read_tif, refused, run, warned, write_tif
from tests.pairs import make_case

SHAPE = 160, 240
#: Two floods, two fields that were harvested and so brightened, and a faint change.
FLOODS = np.s_[20:50, 20:60], np.s_[100:140, 170:215]
FIELDS = np.s_[100:130, 30:60], np.s_[25:55, 160:190]
FAINT = np.s_[65:95, 100:130]


def scene(seed=0):
    rng = np.random.default_rng(seed)
    ground = 100 * np.exp(2 * ndimage.gaussian_filter(rng.normal(size=SHAPE), 5))
    gain = np.ones(SHAPE)
    for boxes, factor in (FLOODS, 0.3), (FIELDS, 3.0), ([FAINT], 0.72):
        for box in boxes:
            gain[box] = factor
    speckle = rng.gamma(25, 1 / 25, (2, *SHAPE))
    return (ground * speckle * [np.ones(SHAPE), gain]).astype(np.float32)


BEFORE, AFTER = scene()


def clicks(*points, shape=SHAPE):
    """Squares of 3 × 3 at each (row, column, class)."""
    labels = np.full(shape, 255, np.uint8)
    for row, column, code in points:
        labels[row - 1 : row + 2, column - 1 : column + 2] = code
    return labels


def mapped(labels=None, **options):
    detector = ck.ChangeDetector(**options).fit(BEFORE, AFTER, labels)
    return detector.predict(BEFORE, AFTER).values


@pytest.fixture(scope="module")
def first():
    found = mapped()
    assert all(found[box].mean() > 0.95 for box in (*FLOODS, *FIELDS))
    assert found[FAINT].mean() < 0.2
    return found


def test_a_label_that_agrees_changes_next_to_nothing(first):
    assert (mapped(clicks((35, 40, 1), (80, 20, 0))) != first).mean() < 0.002


def test_one_click_removes_a_false_alarm_and_keeps_the_rest(first):
    found = mapped(clicks((115, 45, 0)))
    assert found[FIELDS[0]][8:-8, 8:-8].mean() < 0.5 and not found[114:117, 44:47].any()
    assert all(found[box].mean() > 0.95 for box in FLOODS)
    assert not (found > first).any()


def test_one_click_adds_what_was_missed(first):
    found = mapped(clicks((80, 115, 1)))
    assert found[FAINT][8:-8, 8:-8].mean() > 0.8
    outside = np.ones(SHAPE, bool)
    outside[FAINT] = False
    assert (found != first)[outside].mean() < 0.02


def test_a_correction_reaches_far_ground_that_is_like_it_and_no_other():
    def score(labels):
        return ck.ChangeDetector().fit(BEFORE, AFTER, labels).predict_score(BEFORE, AFTER).values

    fall = score(clicks((35, 40, 1))) - score(clicks((115, 45, 0), (108, 38, 0), (122, 52, 0)))
    inner = [fall[box][8:-8, 8:-8].mean() for box in (FIELDS[1], *FLOODS)]
    assert inner[0] > 0.01 and inner[0] > 10 * max(inner[1:])


def test_labels_of_another_kind_of_change_replace_the_start():
    truth = np.zeros(SHAPE, np.uint8)
    truth[FAINT] = 1
    rng = np.random.default_rng(0)
    inner = ndimage.minimum_filter(truth, 3) == ndimage.maximum_filter(truth, 3)
    inner[[0, -1]] = inner[:, [0, -1]] = False
    places = [rng.choice(np.argwhere(inner & (truth == c)), n) for c, n in ((0, 45), (1, 12))]
    found = mapped(clicks(*((y, x, truth[y, x]) for y, x in np.vstack(places))))
    assert cohen_kappa_score(truth.ravel(), found.ravel()) > 0.75
    assert all(found[box].mean() < 0.1 for box in (*FLOODS, *FIELDS))


def test_with_many_labels_the_start_is_not_computed():
    case = make_case()
    assert ck.ChangeDetector().fit(*case.inputs).model_.summary()["start"] is None


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_the_direction_holds_whatever_the_labels_say(recipe):
    case = make_case(kinds=(1, 2))
    labels = np.where(case.labels == 2, 1, case.labels)
    detector = ck.ChangeDetector(recipe, direction="darker").fit(case.before, case.after, labels)
    found = detector.predict(case.before, case.after).values
    assert found[case.truth == 1].mean() > 0.85
    assert found[case.truth == 2].mean() < 0.01


def test_one_class_needs_a_map_to_correct():
    labels = clicks((35, 40, 1))
    with refused("labels-one-class"):
        ck.ChangeDetector("paper").fit(BEFORE, AFTER, labels)
    with refused("labels-one-class"):  # two sensors
        ck.ChangeDetector().fit(BEFORE, np.stack([AFTER] * 3), labels)
    with refused("labels-one-class"):  # a raster that has no nodata
        ck.ChangeDetector().fit(BEFORE, AFTER, np.zeros(SHAPE, np.uint8))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A folder with the pair, a model of two corrections, and the map of `detect --labels`."""
    folder = tmp_path_factory.mktemp("corrected")
    dates = [write_tif(folder / name, date) for name, date in (("a.tif", BEFORE), ("b.tif", AFTER))]
    labels = write_tif(folder / "l.tif", clicks((115, 45, 0), (80, 115, 1)), nodata=255)
    assert run("train", *dates, "--labels", labels, "-o", folder / "m.ckm").exit_code == 0
    ck.detect(*dates, folder / "map.tif", labels=labels)
    return folder


def test_a_stored_model_gives_the_map_of_its_labels_in_any_blocks(trained, tmp_path):
    dates = trained / "a.tif", trained / "b.tif"
    ck.detect(*dates, tmp_path / "map.tif", model=trained / "m.ckm", chunk_size=37)
    np.testing.assert_array_equal(read_tif(tmp_path / "map.tif"), read_tif(trained / "map.tif"))
    described = json.loads(run("inspect", trained / "m.ckm", "--json").stdout)
    assert described["start"]["weight"] == 1 and described["place"]["vectors"] == 2
    assert described["cross_validation"] is None


def test_corrections_stay_in_place_in_an_area_and_in_a_crop(trained, tmp_path):
    whole, model = read_tif(trained / "map.tif"), trained / "m.ckm"
    area = shapely.box(*TRANSFORM @ (10, 150), *TRANSFORM @ (150, 50))
    aoi = pytest.importorskip("geopandas").GeoDataFrame(geometry=[area], crs=32633)
    ck.detect(trained / "a.tif", trained / "b.tif", tmp_path / "area.tif", model=model, aoi=aoi)
    np.testing.assert_array_equal(read_tif(tmp_path / "area.tif"), whole[50:150, 10:150])

    moved = TRANSFORM @ rasterio.Affine.translation(0, 32)  # by whole cells
    crops = [
        write_tif(tmp_path / name, date[32:], transform=moved)
        for name, date in (("a.tif", BEFORE), ("b.tif", AFTER))
    ]
    ck.detect(*crops, tmp_path / "crop.tif", model=model)
    np.testing.assert_array_equal(read_tif(tmp_path / "crop.tif")[28:], whole[60:])


@pytest.mark.parametrize("east, seed", [(50_000, 0), (0, 1)], ids=["other place", "other dates"])
def test_on_other_images_the_term_of_place_is_left_out(trained, tmp_path, east, seed):
    moved = rasterio.Affine.translation(east, 0) @ TRANSFORM
    dates = [
        write_tif(tmp_path / f"{n}.tif", d, transform=moved) for n, d in enumerate(scene(seed))
    ]
    with warned("corrections-left-out"):
        ck.detect(*dates, tmp_path / "map.tif", model=trained / "m.ckm")
    assert read_tif(tmp_path / "map.tif")[FIELDS[0]].mean() > 0.9


def test_the_reach_follows_the_labels_and_not_the_scene():
    case = make_case()
    grow = (0, 0), (0, 200), (0, 300)
    larger = [np.pad(date, grow, "symmetric") for date in (case.before, case.after)]
    labels = np.pad(case.labels, grow[1:], constant_values=255)
    fits = ck.ChangeDetector().fit(*case.inputs), ck.ChangeDetector().fit(*larger, labels)
    assert fits[0].model_.rule.corrections.reach == fits[1].model_.rule.corrections.reach


def test_looking_only_at_near_labels_gives_the_whole_sum():
    case = make_case((300, 420))
    corrections = ck.ChangeDetector().fit(*case.inputs).model_.rule.corrections
    rng, vectors = np.random.default_rng(0), corrections.machine.vectors
    table = (rng.choice(vectors, 500) + rng.normal(0, 0.1, (500, vectors.shape[1]))).astype("f4")
    places = (table[:, -2:] + rng.integers(-25, 25, (500, 2))).astype(int)
    table[:, -2:] = places
    expected = corrections.machine.kernel(table, vectors) @ corrections.machine.coefficients[0]
    assert np.abs(expected).max() > 0.2
    np.testing.assert_allclose(corrections.decide(table[:, :-2], places), expected, atol=0.01)


@given(st.integers(0, 99), st.integers(1, 12))
def test_an_svm_with_offsets_agrees_with_scipy(seed, count):
    rng = np.random.default_rng(seed)
    gram, classes = RBF(0.5)(rng.normal(size=(count, 2))), rng.integers(0, 2, count)
    offsets, sides = rng.normal(size=count), 2 * classes - 1
    solution = solve(Problem(gram, classes, np.full(count, 2.0), True, offsets))
    curvature = np.outer(sides, sides) * gram + np.eye(count) / 4
    root = np.linalg.cholesky(curvature)
    alphas = optimize.nnls(root.T, np.linalg.solve(root, 1 - sides * offsets))[0]
    np.testing.assert_allclose(solution.decide(gram)[0], gram @ (alphas * sides), atol=0.01)


def test_a_sample_is_trusted_and_corrections_are_not():
    rng = np.random.default_rng(0)
    verdicts = np.clip(rng.normal(-0.8, 0.7, 3_000), -1, 1)
    changed, shares = np.arange(24) < 8, np.ones(24)
    marked, clear = verdicts[verdicts > 0], verdicts[verdicts < 0]
    assert start.trust(changed, shares, np.r_[marked[:8], clear[:16]], verdicts) == 1
    assert start.trust(changed, shares, np.r_[clear[:8], marked[:16]], verdicts) < 0.15


def test_above_the_cap_every_small_label_is_kept():
    labels = np.full((1200, 700), 255, np.uint8)
    labels[:600, :300], labels[100:1000, 400:500], labels[700:730, :40] = 0, 1, 1
    points = np.s_[1100, 5:605:10]
    labels[points] = np.arange(60) % 2
    grid = ck.open_pair(*np.random.default_rng(0).random((2, *labels.shape))).grid
    found = read_labels(labels, grid, limit=2_000, clicks=True)
    assert len(found.rows) == 2_000
    assert found.columns[found.rows == 1100].tolist() == list(range(5, 605, 10))
    assert ((found.rows >= 700) & (found.rows < 730) & (found.columns < 40)).sum() > 100
    # Each patch, across the strips in which it was read, stands for its own pixels.
    sizes = np.sort(np.bincount(found.patches, found.weights))
    np.testing.assert_allclose(sizes, [1] * 60 + [1_200, 90_000, 180_000])


def test_one_column_is_enough():
    @dataclass(frozen=True)
    class Fall:
        name, names, halo = "fall", ("fall",), 0

        def fit(self, sample):
            return self

        def __call__(self, before, after):
            return np.log(before / after)

    case = make_case()
    found = ck.ChangeDetector(groups=[Fall()]).fit(*case.inputs).predict(*case[:2]).values
    assert cohen_kappa_score(case.truth.ravel(), found.ravel()) > 0.5


def test_unchanged_clicks_in_a_raster_with_no_nodata_are_clicks(first, tmp_path):
    labels = write_tif(tmp_path / "labels.tif", clicks((80, 20, 0)))
    assert (mapped(labels) != first).mean() < 0.002
