"""Totals by zone, and what is made of a map of dates."""

import csv
import json

import numpy as np
import pandas as pd
import pyogrio
import pyproj
import pytest
import rasterio
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

import changekit as ck
from changekit.io.arrays import as_dataarray
from changekit.io.vectors import scanlines
from changekit.maps import totals
from changekit.support.grid import Grid
from changekit.support.grid.area import pixel_areas
from tests.helpers import CRS, TRANSFORM, run, warned, write_tif
from tests.labels.test_vector_labels import write_layer
from tests.maps.test_polygons import read, speckle, two_squares, write_map

GRID = Grid((30, 40), TRANSFORM, rasterio.CRS.from_string(CRS))
NAMES = {0: "unchanged", 1: "burn", 2: "flood"}
HALVES = [shapely.box(0, 0, 20, 30), shapely.box(20, 0, 40, 30)]


def pixels(rows):
    return {(row["zone"], row["class"]): row["pixels"] for row in rows if row["pixels"]}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    classes = two_squares()
    classes[-1] = 255
    write_map("map.tif", classes, NAMES)
    write_layer(tmp_path / "zones.gpkg", HALVES, {"name": ["=1+1", "Süd\x1b[2J"], "n": [7, 7]})
    return tmp_path


@settings(max_examples=15)
@given(seed=st.integers(0, 999), side=st.integers(4, 45))
def test_overlapping_zones_equal_brute_force_in_any_blocks(tmp_path_factory, seed, side):
    classes, rng = speckle(seed, GRID.shape), np.random.default_rng(seed)
    centres = shapely.points(rng.uniform(0, (40, 30), (6, 2)))
    rings = shapely.difference(shapely.buffer(centres, 14), shapely.buffer(centres, 3))
    path = write_layer(tmp_path_factory.mktemp("zones") / "a.fgb", rings, {"n": range(6)})
    change = as_dataarray(classes, GRID, nodata=255, attrs={"class_names": json.dumps(NAMES)})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(totals, "_BLOCK", (side, side))
        patch.setattr(scanlines, "_BAND_ROWS", side + 3)
        patch.setattr(scanlines, "_CROSSINGS_AT_ONCE", 9 * side)
        found = {(r["zone"], r["class"]): r for r in ck.areas(change, zones=path, zone_field="n")}
    (y, x), sizes = np.indices(GRID.shape) + 0.5, pixel_areas(GRID, GRID.window)
    for zone, ring in enumerate(rings):
        for code, name in (NAMES | {255: "not seen"}).items():
            own, row = shapely.contains_xy(ring, x, y) & (classes == code), found[str(zone), name]
            assert row["pixels"] == own.sum()
            assert row["area_ha"] == pytest.approx(sizes[own].sum() / 10_000, abs=1e-6)


@pytest.mark.parametrize("crs", [CRS, "EPSG:4326", "EPSG:3857"])
def test_a_zones_rows_add_up_to_its_area_on_the_ground(folder, crs):
    shapes = [shapely.box(20, -70, 140, 30), shapely.box(900, 0, 950, 40), HALVES[0]]
    rows = ck.areas(
        "map.tif", zones=write_layer(folder / "z.shp", shapes, {"name": list("abc")}, crs)
    )
    to_degrees = pyproj.Transformer.from_crs(CRS, 4326, always_xy=True).transform
    for name, shape in zip("abc", shapes, strict=True):
        corners = to_degrees(*TRANSFORM @ shapely.get_coordinates(shape).T)
        true = abs(pyproj.Geod(ellps="WGS84").polygon_area_perimeter(*corners)[0]) / 10_000
        assert sum(r["area_ha"] for r in rows if r["zone"] == name) == pytest.approx(true, rel=1e-4)
    assert [row["zone"] for row in rows if row["class"] == "outside the map"] == ["a", "b"]


def test_the_command_prints_and_writes_the_same_totals(folder):
    rows = json.loads(
        run("areas", "map.tif", "--zones", "zones.gpkg", "-o", "t.csv", "--json").stdout
    )
    assert [row["pixels"] for row in rows] == [480, 100, 0, 20, 530, 0, 50, 20]
    with (folder / "t.csv").open(encoding="utf-8-sig") as file:
        table = list(csv.DictReader(file))
    assert [float(row["area_ha"]) for row in table] == [row["area_ha"] for row in rows]
    assert (rows[0]["zone"], table[0]["zone"], table[-1]["zone"][:3]) == ("=1+1", "'=1+1", "Süd")
    run("areas", "map.tif", "--zones", "zones.gpkg", "-o", "t.json")
    assert json.loads((folder / "t.json").read_text()) == rows
    printed = run("areas", "map.tif", "--zones", "zones.gpkg").stdout
    assert printed.splitlines()[2].split() == ["=1+1", "burn", "100", "1.00"]
    assert "Süd [2J" in printed


def test_features_of_one_name_are_one_zone_but_keep_their_own_rows_in_a_copy(folder):
    shapes, gap = [HALVES[0], shapely.box(5, 0, 40, 30)], np.array([False, True])
    fields = {
        "n": [7, 7],
        "fid": ["a", "b"],
        "HA_burn": [3, 0],
        "day": np.array(["2020-01-31", "NaT"], "M8[D]"),
    }
    path = write_layer(
        folder / "z.geojson", shapes, fields, "EPSG:4326", field_mask=[None, None, gap, None]
    )
    rows = ck.areas("map.tif", "copy.gpkg", zones=path, zone_field="n")
    assert [row["pixels"] for row in rows] == [row["pixels"] for row in ck.areas("map.tif")]
    (copied, found), info = read("copy.gpkg"), pyogrio.read_info("copy.gpkg")
    assert shapely.equals(copied, read(path)[0]).all() and info["crs"] == "EPSG:4326"
    assert found["ha_burn_"] == pytest.approx([1, 0.7], rel=1e-3)
    assert list(info["dtypes"][:4]) == list(pyogrio.read_info(path)["dtypes"])
    np.testing.assert_array_equal(found["HA_burn"], [3, np.nan])


@pytest.mark.parametrize("suffix", [".shp", ".kml", ".geojson"])
def test_a_copy_of_a_frame_in_any_format_serves_as_zones_again(folder, suffix):
    frame = pytest.importorskip("geopandas").read_file("zones.gpkg").assign(name=["<a&b>", "Süd"])
    rows = ck.areas("map.tif", f"copy{suffix}", zones=frame)
    assert pixels(ck.areas("map.tif", zones=f"copy{suffix}")) == pixels(rows)


def test_a_map_with_no_crs_has_pixels_only():
    assert ck.areas(np.zeros((3, 4), np.uint8)) == [
        {"zone": "whole map", "class": name, "pixels": count, "area_ha": None}
        for name, count in [("unchanged", 12), ("changed", 0), ("not seen", 0)]
    ]


def test_a_zone_between_the_centres_of_pixels_is_pointed_out(folder):
    path = write_layer(folder / "z.gpkg", [HALVES[0], shapely.box(1, 1, 1.4, 9)], {"n": [1, 2]})
    with warned("zones-without-pixels") as said:
        ck.areas("map.tif", zones=path)
    assert said[0].values["which"] == "'feature 2'"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--zones zones.gpkg --zone-field nam", "are 'name', 'n'"),
        ("--zones zones.gpkg -o zones.gpkg --overwrite", "also an input"),
        ("--zones *.gpkg", "does not exist"),
        ("--zone-field name", "Give --zones"),
        ("-o a.gpkg", "give --zones"),
        ("--by year", "has no dates"),
    ],
)
def test_mistakes_get_one_line(folder, words, cause):
    result = run("areas", "map.tif", *words.split())
    assert result.exit_code == 1 and cause in result.stderr.splitlines()[-1]


@pytest.fixture
def when(tmp_path):
    dates = np.zeros(GRID.shape, np.int32)
    dates[2:12, 2:12], dates[2:4, 2:12], dates[11, 2:12] = 20200101, 20191231, 20200301
    dates[20:22, 30:35], dates[-1] = 20191117, -1

    def describe(out):
        out.descriptions = "date", "confirmed"
        out.update_tags(
            CHANGEKIT_KIND="series", CHANGEKIT_FIRST="2019-10-05", CHANGEKIT_LAST="2020-04-01"
        )

    return write_tif(
        tmp_path / "when.tif", [dates, (dates > 0) & (dates < 20200301)], nodata=-1, edit=describe
    )


def test_dates_are_totalled_by_month_or_year(when):
    months = {row["class"]: row["pixels"] for row in ck.areas(when)}
    titles = [
        "unchanged",
        "2019-10",
        "2019-11",
        "2019-12",
        "2020-01",
        "2020-02",
        "2020-03",
        "2020-04",
        "not seen",
    ]
    assert list(months.items()) == list(
        zip(titles, [1050, 0, 10, 20, 70, 0, 10, 0, 40], strict=True)
    )
    assert [row["pixels"] for row in ck.areas(when, by="year")] == [1050, 30, 80, 40]
    table = pd.DataFrame(ck.areas(when, by="year"))
    assert table.confirmed_pixels.tolist() == [0, 30, 70, 0]
    assert table.confirmed_ha.tolist() == pytest.approx([0, 0.3, 0.7, 0], rel=1e-3)


@pytest.mark.parametrize(("size", "suffix"), [(None, ".gpkg"), (3, ".shp"), (7, ".geojson")])
def test_each_patch_gets_its_dates_to_the_day(when, tmp_path, size, suffix):
    source = when if size else pytest.importorskip("rioxarray").open_rasterio(when).load()
    ck.polygons(source, tmp_path / f"a{suffix}", by="all", chunk_size=size)
    fields = read(tmp_path / f"a{suffix}")[1]
    found = zip(
        *(fields[k].astype(str) for k in ("pixels", "first_date", "date", "last_date")), strict=True
    )
    assert sorted(found) == [
        ("10", *["2019-11-17"] * 3),
        ("100", "2019-12-31", "2020-01-01", "2020-03-01"),
    ]


@pytest.mark.parametrize("size", [None, 5])
def test_touching_change_of_other_months_is_split_as_areas_splits_it(when, size):
    patches = ck.polygons(when, chunk_size=size).sort_values("date")
    assert patches.pixels.tolist() == [10, 20, 70, 10]
    assert patches.confirmed.tolist() == [True, True, True, False]
    assert (patches.first_date == patches.last_date).all() and patches.crs == CRS


def test_overlapping_features_of_a_zone_count_once_outside_the_map(folder):
    shapes = [shapely.box(0, 0, 50, 30), shapely.box(10, 0, 60, 30), shapely.box(45, 0, 55, 30)]
    path = write_layer(folder / "z.gpkg", shapes, {"name": ["a", "a", "b"]})
    rows = ck.areas("map.tif", zones=path, zone_field="name")
    outside = [row["area_ha"] for row in rows if row["class"] == "outside the map"]
    assert outside == pytest.approx([6, 3], rel=1e-3)


def test_a_table_shows_itself_with_names_as_text(folder):
    write_map("odd.tif", two_squares(), {0: "unchanged", 1: "<b>&"})
    assert "<td>&lt;b&gt;&amp;</td><td>100</td>" in "".join(
        ck.areas("odd.tif")._repr_html_().split()
    )
