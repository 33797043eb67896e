import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import changekit as ck
from changekit.features.pretrained.weights import Weights, open_network
from tests.helpers import refused, run
from tests.pairs import make_case

STORED = Path(__file__).parents[1] / "models" / "deep"


@pytest.fixture
def copy(tiny, tmp_path):
    return shutil.copytree(tiny, tmp_path / "copy")


def edit_config(folder, **settings):
    config = folder / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | settings))


def test_without_the_extra_there_is_one_line_with_the_remedy(tmp_path, monkeypatch):
    from changekit.features.pretrained import weights

    weights._open.cache_clear()
    monkeypatch.setitem(sys.modules, "torch", None)
    before, after, labels = make_case((40, 40)).write(tmp_path)
    detect = "detect", before, after, "-o", tmp_path / "map.tif"
    for options in ("--labels", labels, "--recipe", "deep"), ("--model", STORED / "change.ckm"):
        done = run(*detect, *options)
        assert done.exit_code == 1
        assert done.stderr.splitlines()[-1].endswith("pip install 'changekit[deep]'")
    assert not (tmp_path / "map.tif").exists()
    with refused("deep-extra-missing"):
        ck.EMDClassifier("deep").fit([np.zeros((8, 8))] * 2, [0, 1])
    for name in "change.ckm", "scenes.ckm":
        assert "tiny_resnet" in run("inspect", STORED / name).stdout


def test_stored_models_give_their_recorded_results(tiny, monkeypatch):
    monkeypatch.chdir(STORED)
    record = np.load("results.npz")
    score = ck.load_model("change.ckm").predict_score(record["before"], record["after"])
    np.testing.assert_allclose(score, record["score"], atol=2e-3)
    classifier = ck.load_model("scenes.ckm")
    assert classifier.predict(list(record["images"])).tolist() == record["classes"].tolist()
    row = classifier.model_.describer(np.moveaxis(record["images"][0], 2, 0).astype("f4"), 255)
    np.testing.assert_allclose(row[-len(record["pooled"]) :], record["pooled"], atol=1e-4)


def test_a_moved_folder_is_found_in_the_current_directory(copy, monkeypatch):
    weights = replace(Weights.find(copy), name="C:\\elsewhere\\copy")
    with refused("weights-moved"):
        weights.folder()
    monkeypatch.chdir(copy.parent)
    assert weights.folder().resolve() == copy.resolve()


@pytest.mark.parametrize("file", ["config.json", "model.safetensors", "preprocessor_config.json"])
def test_a_change_to_any_file_is_refused(copy, file):
    weights = Weights.find(copy)
    with (copy / file).open("ab") as opened:
        opened.write(b" ")
    with refused("weights-differ"):
        weights.folder()


def test_pickled_weights_are_not_read(copy):
    (copy / "model.safetensors").rename(copy / "pytorch_model.bin")
    with refused("weights-incomplete"):
        Weights.find(copy)


def test_code_beside_the_weights_is_not_run(copy):
    (copy / "own.py").write_text(f"open({str(copy / 'ran')!r}, 'w')\nclass Net: pass")
    edit_config(copy, auto_map={"AutoModel": "own.Net", "AutoConfig": "own.Net"})
    assert open_network(Weights.find(copy)).strides == (8, 16, 32)
    edit_config(copy, model_type="own")
    with pytest.raises(ck.InputError, match="code from a download is never run"):
        open_network(Weights.find(copy))
    assert not (copy / "ran").exists()


def test_missing_and_damaged_weights_are_not_drawn_at_random(copy):
    edit_config(copy, depths=[2, 1, 1, 1])
    with pytest.raises(ck.InputError, match="its weights lack encoder"):
        open_network(Weights.find(copy))
    (copy / "model.safetensors").write_bytes(b"cut short")
    with refused("network-cannot-run"):
        open_network(Weights.find(copy))


def test_a_network_for_text_is_refused(save_network):
    sizes = {"hidden_size": 8, "num_attention_heads": 1, "intermediate_size": 8, "vocab_size": 8}
    with refused("network-cannot-run"):
        open_network(Weights.find(save_network("bert", num_hidden_layers=1, **sizes)))


def test_a_mistyped_folder_and_a_file_are_named(tiny, tmp_path):
    with refused("weights-unknown"):
        Weights.find(tmp_path / "absent")
    with refused("weights-are-a-file"):
        Weights.find(Path(tiny, "model.safetensors"))


def test_offline_with_an_empty_cache(transformers, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with refused("weights-unreachable"):
        Weights("microsoft/resnet-18", "0" * 40, "0" * 64).folder()


def test_a_file_that_cannot_be_asked_for_offline_is_not_taken_to_be_absent(
    tiny, tmp_path, monkeypatch
):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    cached = tmp_path / "models--a--b" / "snapshots" / ("0" * 40)
    shutil.copytree(tiny, cached, ignore=shutil.ignore_patterns("preprocessor*"))
    (refs := tmp_path / "models--a--b" / "refs").mkdir()
    (refs / "main").write_text(cached.name)
    with refused("weights-unreachable"):
        Weights.find("a/b")


def test_the_default_network_gives_the_layers_that_transformers_does(transformers, monkeypatch):
    import torch

    try:
        weights = Weights.find("microsoft/resnet-18")
    except ck.InputError as error:
        pytest.skip(str(error))
    assert len(weights.revision) == 40
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    folder = replace(weights, revision="0" * 40).folder()  # the hash decides, not the revision
    image = np.random.default_rng(0).random((1, 3, 64, 96), np.float32)
    mean, deviation = np.float32([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    with torch.no_grad():
        plain = transformers.AutoModel.from_pretrained(folder)
        states = plain(torch.from_numpy((image - mean) / deviation), output_hidden_states=True)
    for found, state in zip(open_network(weights)(image), states.hidden_states[2:], strict=True):
        np.testing.assert_allclose(found, state.permute(0, 2, 3, 1), atol=1e-3)
