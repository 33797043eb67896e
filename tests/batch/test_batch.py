import json
import os
import shutil

import numpy as np
import pytest
import rasterio.shutil
from hypothesis import given
from hypothesis import strategies as st
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import cohen_kappa_score

import changekit as ck
from changekit.change import task
from changekit.jobs.batch import training
from changekit.kernels import RBF
from changekit.svm import least_squares
from tests import images
from tests.helpers import read_tif, refused, run, write_tif
from tests.pairs import make_case

pytestmark = pytest.mark.filterwarnings("ignore::changekit.ChangekitWarning")


@pytest.fixture(autouse=True, scope="module")
def few_pixels():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "PIXELS", 1500)
        patch.setattr(task, "_LANDMARKS", 120)
        yield


def lay_out(root, seeds, **options):
    """Pairs of other sizes, in which each date has a gain of its own."""
    for folder in ("A", "B", "label"):
        (root / folder).mkdir(parents=True)
    for seed in seeds:
        case = make_case((56 + 2 * seed, 64), share=0.1 + 0.01 * seed, seed=seed, **options)
        gains = np.random.default_rng(seed).uniform(0.4, 2.5, 2).astype(np.float32)
        write_tif(root / f"A/{seed}.tif", case.before * gains[0])
        write_tif(root / f"B/{seed}.tif", case.after * gains[1])
        write_tif(root / f"label/{seed}.tif", case.truth * (1 if options else 255))
    return root / "A", root / "B", root / "label"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    root = tmp_path_factory.mktemp("train")
    before, after, labels = lay_out(root, range(8))
    write_tif(labels / "7.tif", np.zeros((5, 5), np.uint8), transform=images.moved(900, 900))
    done = run("batch", "train", before, after, "--labels", labels, "-o", root / "m.ckm")
    assert "Left out of the training: 7: " in done.stderr
    assert "in 7 pairs" in done.stderr
    assert "whole pairs held out" in done.stderr
    return root / "m.ckm"


def test_a_model_carries_to_new_pairs_and_the_pixels_are_pooled(model, tmp_path):
    before, after, labels = lay_out(tmp_path, [10, 11, 12])
    maps = tmp_path / "out/maps"
    assert run("batch", "detect", before, after, "--model", model, "-o", maps).exit_code == 0
    write_tif(labels / "11.tif", np.roll(read_tif(labels / "11.tif"), 4, axis=0))
    result = json.loads(run("batch", "assess", maps, labels, "--json").stdout)
    truth, found = (
        np.concatenate([read_tif(folder / f"{n}.tif").ravel() > 0 for n in (10, 11, 12)])
        for folder in (labels, maps)
    )
    assert result["kappa"] == pytest.approx(cohen_kappa_score(truth, found))
    assert result["pairs"][0]["name"] == "11"
    assert min(pair["kappa"] for pair in result["pairs"][1:]) > 0.85
    assert "\n11 " in run("batch", "assess", maps, labels).stdout

    alone = tmp_path / "alone.tif"
    ck.detect(before / "10.tif", after / "10.tif", alone, model=model, chunk_size=23)
    np.testing.assert_array_equal(read_tif(alone), read_tif(maps / "10.tif"))


def test_labels_that_only_tell_the_pairs_apart_score_nothing(tmp_path):
    """Each pair is all one class. Folds that split pairs would score near 1."""
    before, after, labels = lay_out(tmp_path, range(12))
    for seed in range(12):
        write_tif(labels / f"{seed}.tif", np.full((56 + 2 * seed, 64), seed % 2, np.uint8))
    assert ck.batch.train(before, after, labels=labels).model_.training.estimate.kappa < 0.35


def test_kinds_are_joined_by_name_and_workers_do_not_matter(tmp_path):
    before, after, labels = lay_out(tmp_path, range(5), kinds=(1, 2))
    for seed in range(5):  # odd files number the kinds the other way round
        codes = np.uint8([0, 2, 1] if seed % 2 else [0, 1, 2])
        names = json.dumps(dict(zip(codes.tolist(), ("unchanged", "wet", "built"), strict=True)))
        path = labels / f"{seed}.tif"
        write_tif(path, codes[read_tif(path)], edit=lambda f, n=names: f.update_tags(class_names=n))
    learnt = []
    for count in (1, 2):
        with ck.workers(count):
            detector = ck.batch.train(before, after, labels=labels)
        learnt.append(detector.model_.rule.machine.coefficients)
    np.testing.assert_array_equal(*learnt)
    ck.batch.detect(before, after, tmp_path / "maps", model=detector)
    assert len(ck.batch.detect(before, after, tmp_path / "maps", model=detector).kept) == 5
    result = ck.batch.assess(tmp_path / "maps", labels).pooled
    assert list(result.per_class) == ["unchanged", "wet", "built"]
    assert result.kappa > 0.85


@pytest.mark.windows
def test_a_bad_pair_is_listed_and_the_run_resumes(tmp_path):
    before, after, _ = lay_out(tmp_path, range(4))
    whole, maps = (after / "1.tif").read_bytes(), tmp_path / "maps"
    (after / "1.tif").write_bytes(whole[:40])
    done = run("batch", "detect", before, after, "-o", maps)
    assert (done.exit_code, done.stderr.count("Method:")) == (1, 1)
    assert "Error: 1: " in done.stderr

    (after / "1.tif").write_bytes(whole)
    (maps / "3.tif").unlink()
    resumed = ck.batch.detect(before, after, maps)
    assert (list(resumed.written), list(resumed.kept)) == (["1", "3"], ["0", "2"])

    shutil.copy(before / "2.tif", after / "2.tif")
    assert "other files or settings" in ck.batch.detect(before, after, maps).failed["2"]
    assert list(ck.batch.detect(before, after, maps, overwrite=True).written) == ["2"]
    assert len(ck.batch.detect(before, after, maps, threshold=0.9).failed) == 4


def test_an_event_from_a_table_with_a_mapping_unit(tmp_path):
    labels = lay_out(tmp_path, [3, 4])[2]
    (table := tmp_path / "pairs.csv").write_text(
        "name,before,after,labels\nup,A/3.tif,B/3.tif,label/3.tif\ndown,A/4.tif,B/4.tif,label/4.tif"
    )
    options = {"output": tmp_path / "maps", "event": "flood", "bands": "vv=1", "min_pixels": 5}
    options["units"] = "amplitude"  # as power, the simulated fall is too slight for water
    assert list(ck.batch.detect(table, **options).written) == ["up", "down"]
    assert len(ck.batch.detect(table, **options).kept) == 2
    result = ck.batch.assess(tmp_path / "maps", table).pooled
    assert result.confusion[1].sum() == sum((read_tif(f) > 0).sum() for f in labels.iterdir())
    assert result.kappa > 0.6


def test_a_slip_common_to_all_pairs_is_said_once(tmp_path):
    before, after, _ = lay_out(tmp_path, range(5))
    done = run("batch", "detect", before, after, "-o", tmp_path / "maps", "--min-area", -1)
    errors = [line for line in done.stderr.splitlines() if line.startswith("Error")]
    assert done.exit_code == 1 and len(errors) == 1
    assert "--min-area" in errors[0] and "every pair" in errors[0]
    failed = ck.batch.detect(before, after, tmp_path / "maps", min_area=-1).failed
    assert len(failed) == 5 and "min_area=" in failed["3"]


def test_maps_never_go_among_the_images(tmp_path):
    before, after, _ = lay_out(tmp_path, [0])
    with refused("maps-among-inputs"):
        ck.batch.detect(before, after, after, overwrite=True)


def test_on_all_its_pixels_the_fit_is_kernel_ridge_regression(monkeypatch):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(60, 3))
    classes, folds = (rows[:, 0] * rows[:, 1] > 0).astype(int), np.arange(60) % 4
    monkeypatch.setattr(least_squares, "PENALTIES", [0.01])
    ones = np.ones(60)
    machine, held_out = least_squares.least_squares(
        RBF(0.5), rows, rows, classes, ones, ones, folds
    )
    gram, kept = RBF(0.5)(rows) + 1e6, folds > 0  # the constant frees the intercept
    reference = KernelRidge(0.6, kernel="precomputed")
    cut = reference.fit(gram, 2 * classes - 1).predict(gram) - machine.decide(rows)[0]
    assert np.ptp(cut) < 1e-3
    reference.fit(gram[kept][:, kept], 2 * classes[kept] - 1)
    np.testing.assert_allclose(
        held_out[~kept] + cut[0], reference.predict(gram[~kept][:, kept]), atol=1e-3
    )


@given(seed=st.integers(0, 999))
def test_the_best_cut_agrees_with_brute_force(seed):
    rng = np.random.default_rng(seed)
    changed, weights = np.arange(12) % 3 == 0, rng.uniform(0.5, 2, 12)
    decisions = changed + rng.normal(size=12)
    cuts = np.sort(decisions)[1:]
    kappas = [cohen_kappa_score(changed, decisions >= cut, sample_weight=weights) for cut in cuts]
    assert least_squares.best_cut(decisions, changed, weights)[0] == pytest.approx(max(kappas))


def test_a_file_that_is_no_map_is_not_called_a_stale_one(tmp_path):
    before, after, labels = lay_out(tmp_path, [1])
    assert "is no map" in run("batch", "detect", before, after, "-o", labels).stderr


def with_an_ignored_border(labels, *, unchanged):
    """Labels of 0 and 1 under a strip of 255. One tile has no change. Gives the pixels of 1."""
    for path in labels.iterdir():
        classes = ((read_tif(path) > 0) & (path.stem != unchanged)).astype("uint8")
        classes[:5] = 255
        write_tif(path, classes)
    return sum(int((read_tif(path) == 1).sum()) for path in labels.iterdir())


def test_255_is_ignored_in_every_tile_if_one_has_it_beside_a_class(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "PIXELS", 20_000)
    before, after, labels = lay_out(tmp_path, range(4))
    marked = with_an_ignored_border(labels, unchanged="2")
    detector = ck.batch.train(before, after, labels=labels)
    assert detector.model_.label_counts["changed"] == marked
    ck.batch.detect(before, after, tmp_path / "maps", model=detector)
    assert ck.batch.assess(tmp_path / "maps", labels).pooled.confusion[1].sum() == marked
    with refused("255-beside-classes"):
        ck.batch.assess(tmp_path / "maps", labels, label_255="change")


@pytest.mark.parametrize("other", [[0, 1], [0, 156, 255]])
def test_a_set_that_does_not_tell_what_255_means_is_refused_until_told(tmp_path, other):
    for folder in ("maps", "label"):
        (tmp_path / folder).mkdir()
    for name, values in ("a", [0, 255]), ("b", other):
        write_tif(tmp_path / f"label/{name}.tif", np.resize(np.uint8(values), (6, 6)))
        write_tif(tmp_path / f"maps/{name}.tif", np.zeros((6, 6), np.uint8), nodata=255)
    folders = tmp_path / "maps", tmp_path / "label"
    with refused("255-unclear"):
        ck.batch.assess(*folders)
    assert ck.batch.assess(*folders, label_255="ignore").pairs["a"].confusion.sum() == 18
    if 255 not in other:
        assert ck.batch.assess(*folders, label_255="change").pairs["a"].confusion[1].sum() == 18


def test_a_map_is_made_again_when_its_mask_changes(tmp_path):
    before, after, _ = lay_out(tmp_path, [0])
    for rows in (5, 30):
        cloud = (np.arange(56)[:, None] < rows) * np.ones(64, np.uint8)
        mask = f"{write_tif(tmp_path / 'cloud.tif', cloud)}:1"
        ck.batch.detect(before, after, tmp_path / "maps", mask=mask, overwrite=True)
    assert (read_tif(tmp_path / "maps/0.tif") == 255).sum() == 30 * 64
    assert ck.batch.detect(before, after, tmp_path / "maps", mask=mask).kept


@pytest.mark.parametrize("change", ["folder", "pixels", "file behind", "side file"])
def test_no_map_is_kept_for_other_inputs_of_like_names_sizes_and_times(tmp_path, change):
    before, after, _ = lay_out(tmp_path, [0])
    image, maps = after / "0.tif", tmp_path / "maps"
    if change == "file behind":
        image = image.rename(tmp_path / "behind.tif")
        rasterio.shutil.copy(image, after / "0.vrt", driver="VRT")
    assert ck.batch.detect(before, after, maps).written
    stamp = image.stat()
    if change == "folder":
        after = shutil.copytree(after, tmp_path / "later")
    elif change == "side file":
        (after / "0.tif.aux.xml").write_text("<PAMDataset/>")
    else:
        write_tif(image, read_tif(image)[::-1])
        os.utime(image, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
        assert image.stat().st_size == stamp.st_size
    assert ck.batch.detect(before, after, maps).causes[0].values["said"].code == "map-stale"
    assert ck.batch.detect(before, after, maps, overwrite=True).written


@pytest.mark.windows
def test_a_project_that_is_moved_whole_resumes(tmp_path):
    before, after, _ = lay_out(tmp_path / "here", [0])
    ck.batch.detect(before, after, tmp_path / "here/maps")
    there = (tmp_path / "here").rename(tmp_path / "there")
    assert ck.batch.detect(there / "A", there / "B", there / "maps").kept
