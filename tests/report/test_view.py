import numpy as np
import pytest
from affine import Affine
from skimage.measure import block_reduce

from changekit.labels.layer import open_classes
from changekit.reports import view as module
from changekit.reports.overlay import filled, outlined
from changekit.reports.stretch import describe_bands, shown_bands, stretch
from changekit.reports.view import view_of, views
from changekit.support.grid import Window
from tests.helpers import refused


@pytest.mark.parametrize("blocks", [(999, 999), (16, 32), (13, 21)])
def test_a_reduced_view_equals_a_whole_array_reduction(scene, monkeypatch, blocks):
    classes = np.random.default_rng(0).choice([0, 1, 255], (75, 98), p=[0.9, 0.02, 0.08])
    classes[:9, :9] = 255
    made = scene(classes)
    window = made.pair.grid.window
    monkeypatch.setattr(module, "windows_beside", lambda *_, **__: list(window.tiles(*blocks)))
    view = view_of(open_classes(made.change), made.dates, window, 30)

    changed, valid = block_reduce(classes == 1, 4), block_reduce(classes != 255, 4)
    np.testing.assert_array_equal(view.classes, np.where(valid, changed > 0, 255))
    np.testing.assert_allclose(view.share, changed / np.maximum(valid, 1), rtol=1e-6)
    with np.errstate(invalid="ignore"):
        means = block_reduce(np.nan_to_num(made.pair.read(window)[1][0]), 4) / valid
    np.testing.assert_allclose(
        view.dates[1], stretch(means[None], changed == 0).astype(int), atol=1
    )


def test_a_cell_shows_its_commonest_kind_of_change():
    classes = np.random.default_rng(0).choice([0, 1, 2, 7, 255], (64, 64)).astype(np.uint8)
    classes[:4, :4], classes[63, 63] = 2, 9
    view = view_of(open_classes(classes), (), Window(0, 0, 64, 64), 16)
    counts = np.array([block_reduce(classes == kind, 4) * (kind > 0) for kind in range(10)])
    np.testing.assert_array_equal(
        np.take_along_axis(counts, view.classes[None], 0)[0], counts.max(0)
    )
    assert list(view.kinds) == [1, 2, 7, 9]


@pytest.mark.parametrize("row_step", [-10, 10])
def test_one_changed_pixel_stays_visible_and_the_detail_finds_the_most(scene, row_step):
    classes = np.zeros((1300, 1700), np.uint8)
    classes[100, 200], classes[1000:1030, 1200:1230] = 2, 1
    made = scene(classes, transform=Affine(10, 0, 5e5, 0, row_step, 5e6))
    whole, detail = views(open_classes(made.change), made.dates, 800)
    assert (whole.step, detail.step, detail.share.sum()) == (4, 1, 900)

    def spot(window):
        left, top, width, height = whole.place(window)
        return int((top + height / 2) * 325), int((left + width / 2) * 425)

    assert (spot(Window(100, 200, 101, 201))[0] < 100) == (row_step < 0)  # north is up
    for overlay in (filled(whole), outlined(whole)):
        assert tuple(overlay[spot(Window(100, 200, 101, 201))]) == (*whole.colours[2], 255)
        assert tuple(overlay[spot(detail.window)]) == (*whole.colours[1], 255)
        assert (overlay[..., 3] > 0).mean() < 0.01


def test_scattered_pixels_do_not_paint_the_whole_picture():
    layer = open_classes(np.uint8(np.random.default_rng(0).random((400, 400)) < 0.03))
    view = view_of(layer, (), layer.grid.window, 50)
    assert (view.classes == 1).mean() > 0.8
    assert filled(view)[..., 3].mean() < 0.2 * 255


def test_shape_and_scale_are_those_on_the_ground(scene):
    made = scene(np.zeros((50, 100)), crs="EPSG:4326", transform=Affine(1e-3, 0, 9, 0, -1e-3, 60))
    (view,) = views(open_classes(made.change), (), 800)
    assert view.aspect == pytest.approx(1, abs=0.01)
    assert view.scale_bar() == (pytest.approx(1000 / 5580, rel=0.01), "1 km")


def test_a_pair_from_another_map_is_refused(scene, flood):
    with refused("map-other-size"):
        views(open_classes(flood[:30]), scene(flood).dates, 800)


@pytest.mark.parametrize(
    ("names", "bands", "words"),
    [
        ([None], [0], "band 1 in grey"),
        (["VV", "VH"], [0, 1], "bands VV and VH in grey"),
        ([None] * 3, [0, 1, 2], "bands 1, 2, 3 as red"),
        ([None] * 6, [2, 1, 0], "bands 3, 2, 1 as red"),
        ([None] * 7, [3, 2, 1], "bands 4, 3, 2 as red"),
        (["rededge", "near_infrared", "Blue", "Green", "Red"], [4, 3, 2], "natural colour"),
        (["B12", "B04_10m", "B02_10m", "B03_10m"], [1, 3, 2], "B04_10m, B03_10m, B02_10m"),
        (["SR_B2", "SR_B3", "SR_B4"], [2, 1, 0], "SR_B4, SR_B3, SR_B2"),
    ],
)
def test_bands_are_chosen_by_name_or_else_by_position(names, bands, words):
    assert shown_bands(names) == bands
    assert words in describe_bands(names)


def test_unchanged_ground_looks_alike_despite_gain_and_a_large_flood():
    before = np.random.default_rng(0).exponential(0.05, (1, 80, 80)) ** 1.5  # skewed, like radar
    steady = np.indices((80, 80))[0] < 30
    after = np.where(steady, 3 * before, 1e-6)
    first, second = (stretch(date, steady)[..., 0].astype(int) for date in (before, after))
    np.testing.assert_allclose(first[steady], second[steady], atol=1)
    assert 90 < np.median(first) < 140
    assert second[~steady].max() < 20


def test_flat_and_missing_images_can_be_stretched():
    steady = np.ones((2, 2), bool)
    assert stretch(np.full((3, 2, 2), 7.0), steady).tolist() == [[[115, 115, 115, 255]] * 2] * 2
    assert not stretch(np.full((1, 2, 2), np.nan), steady).any()
