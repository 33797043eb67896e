"""Label rasters and arrays, sampling and patches."""

import json
import logging
import subprocess
import sys

import dask.array as da
import numpy as np
import pytest
import rasterio
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from rasterio import Affine
from rasterio.vrt import WarpedVRT
from skimage.measure import label

from changekit.io.arrays import as_dataarray
from changekit.labels import layer
from changekit.labels import pixels as labels_module
from changekit.labels.layer import open_classes
from changekit.labels.pixels import read_labels
from changekit.support import runs
from changekit.support.grid import Grid, Window
from tests.helpers import CRS, TRANSFORM, refused, warned, write_tif

GRID = Grid((30, 40), TRANSFORM, rasterio.CRS.from_string(CRS))
PICTURE = np.full(GRID.shape, 255, np.uint8)
PICTURE[2:8, 3:9], PICTURE[20:24, 30:35], PICTURE[12, 15] = 0, 1, 0


def painted(labels):
    picture = np.full(GRID.shape, 255, np.uint8)
    picture[labels.rows, labels.columns] = labels.classes
    return picture


def filled(value, dtype):
    return np.where(PICTURE == 255, value, PICTURE.astype(float)).astype(dtype)


def tagged(path, picture, names):
    def tag(out):
        out.update_tags(class_names=json.dumps(names))

    return write_tif(path, picture, nodata=255, edit=tag)


FORMS = {
    "uint8": lambda path: write_tif(path, PICTURE, nodata=255),
    "undeclared 255": lambda path: write_tif(path, PICTURE),
    "int16": lambda path: write_tif(path, filled(-9999, "int16"), nodata=-9999),
    "int8": lambda path: write_tif(path, filled(-1, "int8"), nodata=-1),
    "nan": lambda path: write_tif(path, filled(np.nan, "float32")),
    "float nodata": lambda path: write_tif(path, filled(-3.4e38, "float32"), nodata=-3.4e38),
    "mask band": lambda path: write_tif(
        path, filled(7, "uint8"), edit=lambda out: out.write_mask(PICTURE != 255)
    ),
    "grey as RGB": lambda path: write_tif(path, [PICTURE] * 3, nodata=255),
    "not located": lambda path: write_tif(path, PICTURE, crs=None, transform=None),
    "finer": lambda path: write_tif(
        path, PICTURE.repeat(3, 0).repeat(3, 1), transform=TRANSFORM @ Affine.scale(1 / 3)
    ),
    "cropped": lambda path: write_tif(
        path, PICTURE[2:25, 1:], transform=TRANSFORM @ Affine.translation(1, 2)
    ),
    "south up": lambda path: write_tif(
        path, PICTURE[::-1], transform=TRANSFORM @ Affine(1, 0, 0, 0, -1, 30)
    ),
    "array": lambda path: PICTURE.astype(int)[None],
    "masked array": lambda path: np.ma.masked_equal(filled(9, "uint8"), 9),
    "fill_value": lambda path: xr.DataArray(filled(9, "uint8"), attrs={"fill_value": 9}),
    "dask array": lambda path: da.from_array(PICTURE, 7),
    "DataArray": lambda path: as_dataarray(filled(-1, "int16"), GRID, nodata=-1).T.chunk(9),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_raster_gives_the_same_labels(tmp_path, form):
    labels = read_labels(FORMS[form](tmp_path / "labels.tif"), GRID)
    assert np.array_equal(np.nonzero(PICTURE != 255), [labels.rows, labels.columns])
    assert np.array_equal(painted(labels), PICTURE)
    assert (labels.rows.dtype, labels.classes.dtype) == (np.int64, np.uint8)
    assert labels.names == {0: "unchanged", 1: "changed"}
    assert labels.counts == {0: 37, 1: 20}


def test_a_raster_in_another_crs_lands_on_the_same_pixels(tmp_path):
    fine = FORMS["finer"](tmp_path / "fine.tif")
    missing = {"src_nodata": 255, "nodata": 255}
    with rasterio.open(fine) as source, WarpedVRT(source, crs="EPSG:32632", **missing) as other:
        path = write_tif(tmp_path / "a.tif", other.read(), crs=other.crs, transform=other.transform)
    assert np.array_equal(painted(read_labels(path, GRID)), PICTURE)


def test_a_raster_that_reaches_outside_the_image_is_cut_with_a_warning(tmp_path):
    path = write_tif(tmp_path / "a.tif", np.tile(PICTURE, 2))
    with warned("labels-outside-image"):
        assert np.array_equal(painted(read_labels(path, GRID)), PICTURE)


def test_0_and_255_are_a_mask_only_if_no_nodata_is_declared(tmp_path):
    mask = np.where(PICTURE == 1, 255, 0).astype(np.uint8)
    assert read_labels(write_tif(tmp_path / "a.tif", mask), GRID).counts == {0: 1180, 1: 20}
    assert read_labels(write_tif(tmp_path / "b.tif", mask, nodata=255), GRID).counts == {0: 1180}
    assert read_labels(mask > 0, GRID).counts == {0: 1180, 1: 20}


def test_classes_numbered_from_one_need_the_unchanged_one_named(tmp_path):
    path = write_tif(tmp_path / "a.tif", PICTURE + 1, nodata=0)
    with warned("labels-zero-is-nodata"), refused("labels-no-unchanged"):
        read_labels(path, GRID)
    assert np.array_equal(painted(read_labels(path, GRID, unchanged="1")), PICTURE)
    assert read_labels(path, GRID, unchanged=2).counts == {0: 20, 1: 37}


@pytest.mark.parametrize(
    ("picture", "options", "code"),
    [
        (filled(-9999, "int16"), {}, "labels-raster-value"),
        (filled(0.5, "float32"), {}, "labels-raster-value"),
        (filled(300, "uint16"), {}, "labels-raster-value"),
        ([PICTURE, PICTURE[::-1]], {}, "labels-bands-differ"),
        (PICTURE[:9], {"crs": None, "transform": None}, "sizes-differ"),
        (PICTURE, {"transform": TRANSFORM @ Affine.translation(900, 0)}, "images-apart"),
        (PICTURE * 0 + 255, {"nodata": 255}, "labels-empty"),
    ],
)
def test_unusable_rasters_are_refused(tmp_path, picture, options, code):
    with refused(code) as refusal:
        read_labels(write_tif(tmp_path / "bad.tif", picture, **options), GRID)
    assert refusal.value.notice.subject.endswith("bad.tif")
    if code == "labels-raster-value":
        assert refusal.value.notice.values["value"] in picture


def test_named_classes_of_two_rasters_are_matched_by_name(tmp_path, caplog):
    second = np.full(GRID.shape, 255, np.uint8)
    second[0, :3] = 1, 2, 2
    paths = [
        tagged(tmp_path / "a.tif", PICTURE, {0: "unchanged", 1: "flood"}),
        tagged(tmp_path / "b.tif", second, {1: "landslide", 2: "Flood"}),
    ]
    with caplog.at_level(logging.INFO, "changekit"):
        labels = read_labels(paths, GRID)
    assert labels.counts == {0: 37, 1: 22, 2: 1}
    assert "37 unchanged, 22 flood, 1 landslide" in caplog.text.lower()


def test_pixels_that_sources_disagree_on_are_left_out():
    other = PICTURE.copy()
    other[12, 15] = 1
    with warned("labels-contested") as said:
        labels = read_labels([PICTURE, other, PICTURE], GRID)
    assert said[0].values == {"count": 1, "places": "(12, 15)"}
    assert labels.counts == {0: 36, 1: 20}


def test_a_window_past_the_edge_is_nodata():
    block = open_classes(PICTURE).read(GRID.window.grow(2))
    assert np.array_equal(block, np.pad(PICTURE, 2, constant_values=255))
    assert (open_classes(PICTURE).read(Window(50, 50, 52, 53)) == 255).all()


def test_a_sample_keeps_rare_classes_and_follows_its_seed():
    dense = np.zeros((200, 200), np.uint8)
    dense[:20], dense[100, :30] = 1, 2
    first, again, other = (
        read_labels(dense, Grid(dense.shape), limit=600, seed=seed) for seed in (1, 1, 2)
    )
    assert np.bincount(first.classes).tolist() == [470, 100, 30]
    assert first.counts == {0: 35_970, 1: 4000, 2: 30}
    assert np.array_equal(dense[first.rows, first.columns], first.classes)
    assert np.array_equal(first.columns, again.columns)
    assert not np.array_equal(first.columns, other.columns)


@given(
    arrays(
        np.uint8,
        array_shapes(min_dims=2, max_dims=2, max_side=14),
        elements=st.sampled_from([0, 1, 2, 255]),
        fill=st.nothing(),
    ),
    st.integers(1, 40),
    st.integers(3, 200),
)
def test_patches_are_those_of_the_whole_picture_however_it_is_read(picture, piece, limit):
    picture[0, 0] = 0
    source, grid = np.ma.masked_equal(picture, 255), Grid(picture.shape)
    whole = read_labels(source, grid, limit=limit)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(layer, "_PIECE_PIXELS", piece)
        patch.setattr(runs, "_MOST_STRIP_PIXELS", 2 * piece)
        patch.setattr(labels_module, "_MOST_RUNS_KEPT", piece)
        found = read_labels(source, grid, limit=limit)
    for field in ("rows", "columns", "classes", "patches"):
        assert np.array_equal(getattr(found, field), getattr(whole, field))
    expected = label(picture, background=255)[found.rows, found.columns]
    assert np.array_equal(expected[:, None] == expected, found.patches[:, None] == found.patches)
    assert len(found.rows) == min(limit, (picture != 255).sum())


@given(st.lists(st.integers(1, 5000), min_size=1, max_size=8), st.integers(8, 900))
def test_an_allocation_adds_up_and_fits_each_class(sizes, total):
    quotas = np.array(list(runs.allocate(total, dict(enumerate(sizes)), least=50).values()))
    assert quotas.sum() == min(total, sum(sizes))
    assert (quotas <= sizes).all()
    assert (quotas >= np.minimum(sizes, min(50, total // len(sizes)))).all()


def test_a_geotiff_of_labels_needs_no_slow_import(tmp_path):
    script = (
        "import sys, changekit.maps.assessment.confusion, changekit.labels.pixels as p\n"
        "p.read_labels(sys.argv[1], p.open_classes(sys.argv[1]).grid)\n"
        "print(*{'pyogrio', 'shapely', 'pyproj', 'scipy'} & set(sys.modules))"
    )
    path = FORMS["uint8"](tmp_path / "a.tif")
    assert not subprocess.check_output([sys.executable, "-c", script, path]).split()
