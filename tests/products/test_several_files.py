import pickle
import warnings
from datetime import date

import numpy as np
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.merge import merge

import changekit as ck
from changekit.engine import spill
from changekit.imagery import views
from changekit.io.sources import open_source
from changekit.support.grid import Window
from tests.helpers import read_tif, refused, write_tif
from tests.images import moved, named, terrain, told
from tests.pairs import make_case
from tests.products import builders as build
from tests.products.builders import opened

SCENE = terrain((80, 100))


def write_tiles(folder, values, name="export-{:010}-{:010}.tif"):
    return [
        write_tif(
            folder / name.format(top, left),
            values[:, top : top + 64, left : left + 64],
            transform=moved(top, left),
        )
        for top in (0, 64)
        for left in (0, 64)
    ]


@given(st.integers(1, 16), st.integers(0, 99))
def test_the_median_is_numpys(count, seed):
    rng = np.random.default_rng(seed)
    layers = rng.normal(size=(count, 2, 9, 7)).astype("float32")
    layers[rng.random(layers.shape) < rng.random()] = np.nan
    with warnings.catch_warnings(action="ignore"):
        expected = np.nanmedian(layers, axis=0)
    assert_allclose(views.median(list(layers)), expected, rtol=1e-6)


def test_tiles_are_a_mosaic_however_they_are_given(tmp_path):
    paths = write_tiles(tmp_path, SCENE)
    for source in (f"{tmp_path}/export*", paths[::-1], ",".join(map(str, paths))):
        with told() as messages:
            values, image = opened(source)
        assert_array_equal(values, SCENE)
        assert image.grid.transform == moved()
        assert "mosaic of 4" in messages[0]
    assert_array_equal(opened(paths, bands=["3", "1"])[0], SCENE[[2, 0]])


def test_overlaps_and_gaps_are_those_of_rasterios_merge(tmp_path):
    paths = []
    for at, corner in enumerate([(0, 0), (-50, 70), (60, 30)]):
        values = terrain((80, 100), seed=at)
        values[:, 60:, 80:] = np.nan
        paths.append(
            write_tif(tmp_path / f"{at}.tif", values, transform=moved(*corner), nodata=np.nan)
        )
    expected, transform = merge(paths)
    values, image = opened(f"{tmp_path}/*.tif")
    assert_array_equal(values, expected)
    assert image.grid.transform == transform


def test_a_tile_in_another_zone_is_resampled(tmp_path):
    write_tif(tmp_path / "1.tif", np.full((50, 50), 3.0))
    (x,), (y,) = rasterio.warp.transform("EPSG:32633", "EPSG:32634", [500_500], [5_000_000])
    place = {"crs": "EPSG:32634", "transform": rasterio.Affine(10, 0, x, 0, -10, y)}
    write_tif(tmp_path / "2.tif", np.full((50, 50), 7.0), **place)
    values, image = opened(f"{tmp_path}/*.tif")
    assert image.grid.crs == "EPSG:32633"
    assert (values == 3).sum() == 2500
    assert np.isclose(values, 7).sum() == pytest.approx(2500, rel=0.06)


def test_band_files_in_tiles(tmp_path):
    for band, values in zip(("B2", "B10"), SCENE, strict=False):
        write_tiles(tmp_path, values[None], f"x_{band}_r{{}}c{{}}.tif")
    values, image = opened(f"{tmp_path}/*.tif")
    assert image.band_names == ("B2", "B10")
    assert_array_equal(values, SCENE[:2])


def write_passes(folder, names=("2024-06-01", "2024-06-11", "2024-06-21")):
    passes = np.stack([terrain((80, 100), seed=seed) for seed in range(len(names))])
    passes[0, :, :30], passes[1, :, :, :40] = np.nan, np.nan
    return passes, [write_tif(folder / f"{n}.tif", p) for n, p in zip(names, passes, strict=True)]


@pytest.mark.parametrize(
    "names", [("20240601", "20240611", "20240621"), ("1-6-2024", "2-6-2024", "3-6-2024")]
)
def test_dates_are_a_composite_whatever_the_window(tmp_path, monkeypatch, names):
    passes, _ = write_passes(tmp_path, names)
    with told() as messages:
        values, image = opened(f"{tmp_path}/*.tif")
    assert_allclose(values, np.nanmedian(passes, axis=0), rtol=1e-6)
    assert "composite of 3" in messages[0]
    monkeypatch.setattr(views, "BUDGET", 5000)
    monkeypatch.setattr(spill, "SMALL", 0)
    monkeypatch.setattr(spill, "MAX_CELLS", 1)
    anew = pickle.loads(pickle.dumps(image))
    anew.block_shape = 32, 48
    assert_array_equal(anew.read(Window(11, 17, 70, 90)), values[:, 11:70, 17:90])
    assert_array_equal(anew.select([2]).read(anew.grid.window), values[2:])


def test_a_composite_reads_each_pass_once_for_each_block(tmp_path, monkeypatch):
    write_passes(tmp_path)
    image, reads = open_source(f"{tmp_path}/*.tif"), []
    for source in image.sources:
        monkeypatch.setattr(source, "read", lambda w, read=source.read: reads.append(w) or read(w))
    for window in image.grid.window.tiles(7, 30):
        image.read(window.grow(3))
    assert len(reads) == 3 * len(set(reads))


def test_a_double_star_recurses_into_folders_of_bands(tmp_path):
    for day, gain in (("2024/06/01", 1), ("2024/06/11", 3)):
        (tmp_path / day).mkdir(parents=True)
        for band, values in zip(("red", "nir"), SCENE, strict=False):
            write_tif(tmp_path / day / f"{band}.tif", values * gain)
    values, image = opened(f"{tmp_path}/**/*.tif", bands=["red"])
    assert_allclose(values, 2 * SCENE[:1], rtol=1e-6)
    assert image.dates == (date(2024, 6, 1), date(2024, 6, 11))


def test_each_pass_is_hidden_by_its_own_clouds(tmp_path):
    true = build.reflectance()
    for day, hidden in (("20210503", np.s_[:, :30]), ("20210519", np.s_[:, 30:])):
        cloudy = true.copy()
        cloudy[hidden] = np.nan
        build.write_landsat(tmp_path, cloudy, day=day)
    for source in (
        tmp_path,
        f"{tmp_path}/LC08*",
        sorted(tmp_path.iterdir()),
        f"{tmp_path}/**/*.TIF",
    ):
        assert_allclose(opened(source)[0], true, atol=2e-5)


def test_a_quality_file_masks_its_own_pass(tmp_path):
    for day, rows in (("2024-06-01", np.s_[:40]), ("2024-06-11", np.s_[40:])):
        classes, red = np.full(SCENE.shape[1:], 4, "uint8"), SCENE[0].copy()
        classes[:, :9] = 5
        classes[rows], red[rows] = 9, 9000
        write_tif(tmp_path / f"{day}_B04.tif", red), write_tif(tmp_path / f"{day}_SCL.tif", classes)
    assert_array_equal(opened(f"{tmp_path}/*.tif")[0], SCENE[:1])


def test_a_cloud_band_masks_its_own_pass(tmp_path):
    for day, rows in (("2024-06-01", np.s_[:40]), ("2024-06-11", np.s_[40:]), ("2024-06-21", ...)):
        values = np.stack([SCENE[0], np.zeros_like(SCENE[0])])
        values[:, rows] = np.arange(100) + 7
        write_tif(tmp_path / f"{day}.tif", values, edit=named("red", "CLM"))
    assert_array_equal(opened(f"{tmp_path}/*.tif")[0], SCENE[:1])


def test_a_list_still_stacks(tmp_path):
    passes, paths = write_passes(tmp_path)
    for source in (paths, ",".join(map(str, paths))):
        assert_array_equal(opened(source)[0], np.concatenate(passes))


def test_band_numbers_that_only_the_stack_has_choose_from_it(tmp_path):
    passes, _ = write_passes(tmp_path)
    assert_array_equal(opened(f"{tmp_path}/*.tif", bands=["1", "7"])[0], passes[::2, 0])


def test_a_model_that_stacked_files_keeps_doing_so(tmp_path):
    case = make_case((60, 70), bands=2)
    lists = []
    for name, values in (("before", case.before), ("after", case.after)):
        days = zip(("2024-01-01", "2024-01-13"), values, strict=True)
        lists.append([write_tif(tmp_path / f"{name}_{day}.tif", band) for day, band in days])
    ck.save_model(ck.detect(*lists, tmp_path / "listed.tif").detector, tmp_path / "model.ckm")
    patterns = f"{tmp_path}/before*", f"{tmp_path}/after*"
    ck.detect(*patterns, tmp_path / "map.tif", model=tmp_path / "model.ckm")
    assert_array_equal(read_tif(tmp_path / "map.tif"), read_tif(tmp_path / "listed.tif"))


@pytest.mark.parametrize(
    "names",
    [("B4_20240101", "B8_20240102"), ("ndvi", "slope"), ("2024-01-01_a", "2024-01-01_b"), "12"],
)
def test_band_files_stay_bands(tmp_path, names):
    for name, values in zip(names, SCENE, strict=False):
        write_tif(tmp_path / f"{name}.tif", values)
    with told() as messages:
        assert_array_equal(opened(f"{tmp_path}/*.tif")[0], SCENE[:2])
    assert "read as the bands" in messages[0]


@pytest.mark.parametrize(
    ("names", "count", "edit", "cause"),
    [
        (["first", "second"], 3, None, "files-alike"),
        (["first", "second"], 1, named("VV"), "files-same-bands"),
        (["2024-01-01", "final"], 1, None, "files-one-undated"),
        ([f"{number:04}" for number in range(20)], 1, None, "files-alike"),
    ],
)
def test_what_is_unclear_is_refused_with_the_choices(tmp_path, names, count, edit, cause):
    for name in names:
        write_tif(tmp_path / f"{name}.tif", SCENE[:count, :8, :8], edit=edit)
    with refused("files-unclear") as refusal:
        opened(f"{tmp_path}/*.tif")
    assert refusal.value.notice.values["doubt"].code == cause


def test_tiles_that_do_not_belong_together(tmp_path):
    write_tif(tmp_path / "a1.tif", SCENE)
    write_tif(tmp_path / "a2.tif", SCENE, transform=moved(9000, 9000))
    with refused("parts-far-apart"):
        opened(f"{tmp_path}/a*.tif")
    write_tif(tmp_path / "a2.tif", SCENE[:2], transform=moved(80))
    with refused("bands-differ"):
        opened(f"{tmp_path}/a*.tif")
