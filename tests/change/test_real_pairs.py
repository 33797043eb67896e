"""The accuracy that the documentation claims, on the real imagery."""

import json

import numpy as np
import pytest

import changekit as ck


def kappa(folder, labels, **parameters):
    pair = ck.open_pair(folder / "before.tif", folder / "after.tif")
    labels = labels and folder / labels
    change = ck.ChangeDetector(**parameters).fit(pair, labels=labels).predict(pair).compute()
    return ck.assess(change, folder / "reference.tif", exclude=labels).kappa


@pytest.mark.filterwarnings("ignore::changekit.ChangekitWarning")
@pytest.mark.parametrize(("mode", "target"), [("random", 0.87), ("patches", 0.79), ("free", 0.70)])
def test_mean_kappa(real_data, mode, target):
    peers = json.loads((real_data / "peers.json").read_text())[mode]
    files = [None] if mode == "free" else [f"labels_{mode}_{draw}.tif" for draw in (0, 1)]
    ours = {name: np.mean([kappa(real_data / "pairs" / name, f) for f in files]) for name in peers}
    assert np.mean(list(ours.values())) >= target
    if mode != "free":
        assert all(ours[name] >= peers[name]["expert_forest"] - 0.03 for name in peers)


@pytest.mark.filterwarnings("ignore:These candidates")
@pytest.mark.parametrize("criterion", ["loo", "misclassified", "kcost", "ktcost"])
def test_the_paper_recipe_on_ottawa(real_data, criterion):
    folder = real_data / "pairs/ottawa"
    assert kappa(folder, "labels_random_0.tif", recipe="paper", criterion=criterion) >= 0.90
