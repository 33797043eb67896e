from dataclasses import replace

import numpy as np
import pytest

import changekit as ck
from changekit.engine.cache import Cache
from changekit.features.filters import with_halo
from changekit.features.pretrained import group
from changekit.features.pretrained.group import NetworkFeatures
from changekit.imagery.sampling import SceneSample
from tests.helpers import local_cluster, read_tif, run
from tests.pairs import make_case

CASE = make_case((150, 200), labelled=200)
SMALL = {"hidden_size": 16, "num_attention_heads": 2, "intermediate_size": 16}


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr(group, "_PYRAMID_TILES", (128 + 32, 96))
    forget(monkeypatch)


def forget(monkeypatch):
    monkeypatch.setattr(group, "_kept", Cache(lambda: group._KEPT_BYTES))


def fitted(before, after, backbone):
    return NetworkFeatures.fit(SceneSample([(before, after)]), backbone)


def columns(features, *dates):
    stack = features(*with_halo(dates, features.halo, features.alignment))
    return stack[:, : dates[0].shape[1], : dates[0].shape[2]]


def test_train_inspect_and_detect(tiny, tmp_path):
    before, after, labels = CASE.write(tmp_path)
    model, output = tmp_path / "deep.ckm", tmp_path / "map.tif"
    options = "--labels", labels, "--recipe", "deep", "--backbone", tiny
    assert run("train", before, after, *options, "-o", model).exit_code == 0
    assert run("detect", before, after, "--model", model, "-o", output).exit_code == 0
    assert (read_tif(output) == CASE.truth).mean() > 0.96
    described = run("inspect", model).stdout
    assert all(word in described for word in ("sha256", "(layer3)", "(likeness)", "(texture)"))


def test_chunks_workers_a_cluster_and_the_cache_change_nothing(tiny, monkeypatch):
    before = CASE.before.copy()
    before[:, 40:70, 150:170] = before[:, :35] = np.nan
    with pytest.warns(ck.ChangekitWarning, match="left out"):
        detector = ck.ChangeDetector("deep", backbone=tiny).fit(before, CASE.after, CASE.labels)
    expected = detector.predict_score(before, CASE.after).values
    np.testing.assert_array_equal(np.isnan(expected), np.isnan(before[0]))
    for workers, size in (1, 130), (2, 100):
        forget(monkeypatch)
        with ck.workers(workers):
            found = detector.predict_score(before, CASE.after, chunk_size=size).values
        np.testing.assert_array_equal(found, expected)
    forget(monkeypatch)
    with local_cluster():
        np.testing.assert_array_equal(detector.predict_score(before, CASE.after).values, expected)


def test_training_and_mapping_share_one_pass(tiny, monkeypatch):
    fitted(CASE.before[:, :8, :8], CASE.after[:, :8, :8], tiny)  # opening a network runs it once
    from changekit.features.pretrained.network import Network  # it needs torch

    passes, forward = [], Network.__call__
    monkeypatch.setattr(Network, "__call__", lambda *given: passes.append(1) or forward(*given))
    ck.ChangeDetector("deep", backbone=tiny).fit(*CASE.inputs).predict(*CASE.inputs[:2]).compute()
    assert len(passes) == 2 * 2  # tiles and dates


def test_the_cache_is_bounded(monkeypatch):
    monkeypatch.setattr(group, "_KEPT_BYTES", 250)
    made = []
    for key in "abacab":
        cells = group._Cells([np.zeros(50, np.uint8)] * 2)
        group._kept.fetch(key, lambda key=key, cells=cells: made.append(key) or cells)
    assert made == list("abcb")


def test_tiles_agree_with_one_pass_over_the_whole_image(tiny):
    dates = make_case((64, 480)).inputs[:2]
    tiled = fitted(*dates, tiny)
    blocks = with_halo(dates, tiled.halo, tiled.alignment)
    middle = tiled(*(block[..., 160 : 320 + 2 * tiled.halo] for block in blocks))[:, :64, :]
    whole = columns(replace(tiled, alignment=512), *dates)[..., 160:320]
    np.testing.assert_allclose(middle, whole, atol=0.03)  # of columns with a deviation of 1


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("resnet", {"hidden_sizes": [8] * 4, "depths": [1] * 4, "layer_type": "basic"}),
        ("convnext", {"hidden_sizes": [8] * 4, "depths": [1] * 4}),
        ("dinov2", {"num_hidden_layers": 4, "patch_size": 14, "image_size": 28, **SMALL}),
        ("vit", {"num_hidden_layers": 2, "patch_size": 16, "image_size": 32, **SMALL}),
        ("swin", {"embed_dim": 8, "depths": [1] * 4, "num_heads": [1] * 4, "window_size": 2}),
    ],
)
def test_each_kind_of_network_puts_a_change_where_it_is(save_network, kind, settings):
    before = np.random.default_rng(0).uniform(90, 110, (3, 96, 128)).astype(np.float32)
    before[:, -4:] = 20
    after = before.copy()
    after[0, 32:48, 72:88] = 160
    features = fitted(before, before, save_network(kind, **settings))
    stack = columns(features, before, after)
    first, second = np.split(stack[list(features.subgroups["layer1"])], 2)
    strength = np.square(first - second).sum(axis=0)
    middle = np.argwhere(strength > strength.max() / 4).mean(axis=0)
    assert abs(middle - (39.5, 79.5)).max() < 4


@pytest.mark.parametrize(("shape", "bands"), [((9, 12), (1, 3)), ((40, 30), (13, 2))])
def test_small_images_and_unlike_dates(tiny, shape, bands):
    rng = np.random.default_rng(0)
    dates = [rng.normal(size=(count, *shape)).astype(np.float32) for count in bands]
    features = fitted(*dates, tiny)
    stack = columns(features, *dates)
    assert stack.shape == (len(features.names), *shape)
    assert np.isfinite(stack).all()


def test_parts_check_their_shapes(tiny):
    features = fitted(CASE.before[:, :32, :32], CASE.after[:, :32, :32], tiny)
    for part, wrong in [
        (features, {"halo": 5}),
        (features, {"renderings": features.renderings[:1]}),
        (features.layers[0], {"centre": np.zeros(1, np.float32)}),
        (features.renderings[0], {"mixture": np.ones((4, 9), np.float32)}),
    ]:
        with pytest.raises(ValueError, match="do not fit together"):
            replace(part, **wrong)
