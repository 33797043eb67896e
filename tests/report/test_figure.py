import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from PIL import Image

import changekit as ck
from changekit.errors import OutputError
from changekit.reports.figure import plot, write_quicklook
from changekit.support.legend import class_colours
from tests.helpers import refused


def legend_of(owner):
    return [text.get_text() for text in owner.get_texts()]


def test_the_quicklook_shows_change_in_the_last_panel_without_pyplot(scene, flood, tmp_path):
    made = scene(flood, bands=(1, 3))
    figures = pyplot.get_fignums()
    write_quicklook(tmp_path / "look.png", made.change, made.pair, overwrite=False)
    assert pyplot.get_fignums() == figures

    picture = np.asarray(Image.open(tmp_path / "look.png").convert("RGB"))
    changed = (picture == class_colours({1: "changed"})[1]).all(-1)
    before, after, change = (third.mean() for third in np.array_split(changed, 3, axis=1))
    assert max(before, after) < 0.01 < 0.2 < change < 1 / 3


def test_names_stay_text(scene, flood, tmp_path):
    names = {0: "unchanged", 1: r"$\nosuch{ costs $5", 2: "_private", 3: "洪水"}
    made = scene(flood, names)
    figure = plot(made.change, made.pair)
    pyplot.close(figure)
    assert [ax.get_title() for ax in figure.axes] == ["Before", "After", "Change"]
    assert legend_of(figure.legends[0]) == [names[1], names[2], names[3], "no data"]
    write_quicklook(tmp_path / "look.png", made.change)  # a formula would fail to draw


def test_a_map_alone_is_drawn_on_the_given_axes():
    figure = Figure()
    ax = figure.subplots()
    assert plot(np.zeros((5, 5), np.uint8), ax=ax) is figure
    assert len(ax.images) == 1
    assert legend_of(ax.get_legend()) == ["no change was found"]


@pytest.mark.parametrize("shape", [(1, 1), (3, 1200), (1200, 3), (20, 400)])
def test_any_shape_and_many_classes_give_a_picture_of_sensible_size(tmp_path, shape):
    write_quicklook(tmp_path / "look.png", np.random.default_rng(0).integers(0, 60, shape))
    assert all(100 < side < 3000 for side in Image.open(tmp_path / "look.png").size)


def test_bad_outputs_are_refused(scene, flood, tmp_path):
    made = scene(flood)
    (tmp_path / "old.png").write_text("kept")
    with refused("quicklook-format"):
        ck.detect(made.pair, None, tmp_path / "map.tif", quicklook=tmp_path / "look.jpg")
    with pytest.raises(OutputError):
        write_quicklook(tmp_path / "old.png", made.change, made.pair)
    assert (tmp_path / "old.png").read_text() == "kept"
