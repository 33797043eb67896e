"""Labels choose among the changes, and their model can be kept."""

from dataclasses import replace

import numpy as np
import pytest

import changekit as ck
from changekit.errors import ModelError
from tests.helpers import refused, run
from tests.timeseries.stacks import code, found, quiet, read, simulated, write

FALLS, RISES = np.s_[4:18, 4:36], np.s_[24:36, 4:18]


def two_kinds(seed=0, at=10):
    cube = quiet(dates=20, seed=seed)
    cube.values[at:, *FALLS] -= 4
    cube.values[at + 3 :, *RISES] += 4
    return cube


def labelled(path, rises, day=""):
    places = {"loss": (6, 16, 6, 34), rises: (26, 34, 6, 16), "unchanged ": (24, 38, 24, 38)}
    lines = [
        f"{5e5 + 10 + 20 * x},{5e6 - 10 - 20 * y},{name.strip()},{day * (name == 'loss')}"
        for name, (top, bottom, left, right) in places.items()
        for y in range(top, bottom, 3)
        for x in range(left, right, 3)
    ]
    path.write_text("\n".join(["x,y,class,date", *lines]))
    return path


@pytest.mark.parametrize("day", ["", "2022-04-28"])
def test_only_the_labelled_kind_is_mapped_here_and_elsewhere(tmp_path, day):
    model, when = tmp_path / "loss.ckm", tmp_path / "when.tif"
    labels = labelled(tmp_path / "labels.csv", "unchanged", day)
    ck.series(cube := two_kinds(), when, labels=labels, save_model=model)
    again = found(cube, model=ck.load_model(model), chunk_size=27)
    np.testing.assert_array_equal(read(when), again.to_dataarray())
    other = two_kinds(seed=1, at=6)
    dates = found(10 ** (other / 10).drop_attrs(deep=False), model=model).date.values
    assert (dates[FALLS] == code(other, 6)).mean() > 0.8
    assert (dates[21:] > 0).mean() < 0.01
    assert "size_of_the_step" in run("inspect", model).stdout
    with refused("not-a-change-model", ModelError):
        ck.detect(cube[0], cube[1], tmp_path / "pair.tif", model=model)
    with refused("model-band-count"):
        found(simulated("optical").images, model=model)


def test_several_kinds_get_a_band_of_classes(tmp_path):
    labels, when = labelled(tmp_path / "labels.csv", "growth"), tmp_path / "when.tif"
    files, page = write(two_kinds(), tmp_path / "in"), tmp_path / "when.html"
    learnt = ck.series(files, when, labels=labels, report=page, min_pixels=5).detector.model_
    codes = {name: code for code, name in learnt.change.class_names.items()}
    assert (read(when)[6][FALLS] == codes["loss"]).mean() > 0.8
    assert (read(when)[6][RISES] == codes["growth"]).mean() > 0.8
    assert "Size of the step" in page.read_text()
    with pytest.raises(ValueError, match="do not fit"):
        replace(learnt, directions=np.ones((1, 3)))


def test_labels_dated_where_nothing_happened_are_refused(tmp_path):
    with refused("series-labels-show-nothing"):
        found(two_kinds(), labels=labelled(tmp_path / "labels.csv", "unchanged", "2019-01-01"))
