"""What `detect` and `series` return and say: tables, dates, and the ground that was not seen."""

import re

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely

import changekit as ck
from changekit.reports import page, sketch, view
from tests.helpers import CRS, read_tif, refused, run, write_tif
from tests.pairs import make_case
from tests.timeseries.stacks import BOX, cleared, found, read, write

CUBE = cleared(at=7, dates=12)


def test_a_detection_is_a_table_whose_names_stay_text(tmp_path):
    before, after, _ = make_case().write(tmp_path)
    result = ck.detect(before, after, tmp_path / "map.tif")
    frame = result.to_pandas().set_index("class")
    changed = (read_tif(tmp_path / "map.tif") == 1).sum()
    assert frame.pixels["changed"] == changed
    assert frame.area_ha["changed"] == pytest.approx(changed / 100, rel=1e-2)
    shown = ck.Detection(result.detector, {"<b>wet": 3}, None)._repr_html_()
    assert "<td>&lt;b&gt;wet</td><td>3</td>" in "".join(shown.split())


def test_a_timeline_gives_datetimes_by_date_and_by_pixel(tmp_path):
    result = ck.series(CUBE, tmp_path / "when.tif")
    codes = read(tmp_path / "when.tif")[0]
    wanted = pd.to_datetime(codes.ravel().astype(str), format="%Y%m%d", errors="coerce")
    for dates in result.dates(), CUBE.changekit.series().changekit.dates():
        assert dates.chunks and dates.rio.crs == CUBE.rio.crs
        np.testing.assert_array_equal(dates.values.ravel(), wanted.to_numpy())
    frame = result.to_pandas()
    assert frame.date.dtype.kind == pd.DataFrame(result.table).date.dtype.kind == "M"
    assert dict(zip(frame.date, frame.pixels, strict=True)) == wanted.value_counts().to_dict()
    assert "<td>2022-03-28</td>" in result._repr_html_()


def test_dates_that_float32_has_rounded_are_refused():
    with refused("series-map-rounded"):
        found(CUBE).date.astype("float32").changekit.dates()


@pytest.mark.parametrize("threshold", [0.4, 0.7])
def test_a_series_is_change_from_the_strength_that_is_asked(threshold):
    cube = CUBE.copy(deep=True)
    cube.values[7:, 26:38, 4:36] -= np.linspace(0, 2.5, 32)  # from no step to a plain one
    usual, asked = found(cube), found(cube, threshold=threshold)
    changed = asked.date.values > 0
    np.testing.assert_array_equal(changed, asked.strength >= round(100 * threshold))
    assert changed.sum() != (usual.date > 0).sum()
    if threshold > 0.5:
        np.testing.assert_array_equal(changed, usual.strength >= 70)
    else:
        assert changed[usual.date > 0].all()


def test_a_series_report_totals_by_zone(tmp_path):
    left, top = 5e5 + 20 * BOX[1].start, 5e6 - 20 * BOX[0].start
    shapes = [shapely.box(left, top - 100, left + 100, top)]
    geopandas.GeoDataFrame({"district": ["Kachin"]}, geometry=shapes, crs=CUBE.rio.crs).to_file(
        zones := tmp_path / "zones.gpkg"
    )
    outputs = "-o", tmp_path / "when.tif", "--report", tmp_path / "when.html"
    images = write(CUBE, tmp_path / "in")
    assert (
        run("series", images, *outputs, "--zones", zones, "--zone-field", "district").exit_code == 0
    )
    assert "Kachin" in (tmp_path / "when.html").read_text()


def test_the_ground_that_was_not_seen_is_told_without_that_outside_the_area(tmp_path):
    case = make_case()
    before, after, _ = case.write(tmp_path)
    words = "detect", before, after, "-o", tmp_path / "map.tif", "--overwrite"
    corners = [(500_000, 5_000_000), (500_400, 5_000_000), (500_000, 4_999_600)]
    area = geopandas.GeoDataFrame(geometry=[shapely.Polygon(corners)], crs=CRS)
    area.to_file(tmp_path / "area.gpkg")
    assert "Not seen" not in run(*words, "--aoi", tmp_path / "area.gpkg").stderr
    cloud = np.zeros(case.truth.shape, np.uint8)
    cloud[:10, :10] = 1
    masked = *words, "--mask", write_tif(tmp_path / "cloud.tif", cloud)
    assert "Not seen: 1.0 ha" in run(*masked, "--aoi", tmp_path / "area.gpkg").stderr


@pytest.mark.parametrize("options", [{}, {"min_pixels": 9, "chunk_size": 256}])
def test_a_report_decodes_no_whole_date_again_and_has_the_same_pictures(
    tmp_path, monkeypatch, options
):
    for module in sketch, page:
        monkeypatch.setattr(module, "LONGEST_SIDE", 150)
    case = make_case((301, 530), bands=2)
    case.before[:, 250:270, 100:301] = np.nan
    before, after, _ = case.write(tmp_path)
    steps = []

    def noting(date, bands, step, classes):
        steps.append(step)
        return sketch.cell_means(date, bands, step, classes)

    monkeypatch.setattr(view, "cell_means", noting)
    ck.detect(before, after, tmp_path / "map.tif", report=tmp_path / "with.html", **options)
    in_passing = len(steps)
    ck.report(tmp_path / "map.tif", tmp_path / "after.html")
    assert len(steps) - in_passing > in_passing, "only the details are read for the first report"
    first, second = (
        re.findall(r"data:image[^\"']+", (tmp_path / name).read_text())
        for name in ("with.html", "after.html")
    )
    assert first and first == second
