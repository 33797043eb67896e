"""What `detect` tells the report."""

import html
import re

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from skimage.measure import label, regionprops

import changekit as ck
from changekit.io.dataset import as_crs
from changekit.io.opening import open_pair
from changekit.io.vectors.vector_output import write_features
from changekit.jobs.facts import dates_of, provenance
from changekit.jobs.report import ReportOptions
from changekit.labels import layer as layers
from changekit.maps.patches import largest_patches, survey_map
from changekit.notices import notice
from changekit.reports.facts import Facts
from tests.helpers import CRS, refused, warned, write_tif
from tests.layers import fill_in


def write_pair(folder, *names):
    before = np.random.default_rng(0).gamma(30, 3, (60, 80)).astype(np.float32)
    after = np.random.default_rng(1).gamma(30, 3, (60, 80)).astype(np.float32)
    after[20:40, 10:50] /= 8
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
    return [
        write_tif(folder / name, date) for name, date in zip(names, (before, after), strict=True)
    ]


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        (None, ("5 March 2024", "")),
        ("2023-01-02/2024-12-31", ("2 January 2023", "31 December 2024")),
        ("2019 / 2024-03", ("2019", "March 2024")),
        ("20240305/2024", ("5 March 2024", "2024")),
    ],
)
def test_dates_come_from_the_flag_or_the_names(tmp_path, flag, words):
    assert dates_of(open_pair(*write_pair(tmp_path, "vv_20240305.tif", "b.tif")), flag) == words


@pytest.mark.parametrize("flag", ["2024", "05/03/2024", "2025/2024", "a/b"])
def test_unclear_dates_are_refused(flag):
    with pytest.raises(ck.InputError, check=lambda error: error.notice.subject == "dates"):
        ReportOptions("report.html", dates=flag)


@pytest.mark.parametrize(
    ("names", "shown"),
    [(["my work/a.tif", "b.tif"], ["a.tif", "b.tif"]), (["x/2020/a.tif", "x/2024/a.tif"], None)],
)
def test_folders_are_left_out_unless_they_tell_files_apart(tmp_path, names, shown):
    pair, mask = open_pair(*write_pair(tmp_path, *names)), tmp_path / "qa" / "clouds.tif"
    warning = f"{pair.before.name} and/or {mask} may be off."
    tags = provenance(pair, None, {"mask": (mask,)}, [notice(warning)], tmp_path / "map.tif")
    facts = Facts.from_tags(tags, "map.tif")
    shown = shown or ["2020/a.tif", "2024/a.tif"]
    assert (list(facts.inputs.values()), facts.settings) == (shown, {"mask": "clouds.tif"})
    assert facts.warnings == [f"{shown[0]} and/or clouds.tif may be off."]


@given(arrays(np.uint8, (12, 9), elements=st.sampled_from([0, 0, 1, 1, 2, 255])), st.integers(1, 5))
def test_the_largest_patches_are_those_of_scikit_image(classes, rows):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(layers, "_PIECE_PIXELS", 9 * rows)
        found = largest_patches(survey_map(layers.open_classes(classes)))
    regions = regionprops(label(classes * (classes != 255), connectivity=1))
    assert [one.size for one in found] == sorted((r.area for r in regions), reverse=True)[:8]
    for one in found:
        [own] = [region for region in regions if list(one.edge) in region.coords.tolist()]
        assert (one.box, one.size, one.code) == (own.bbox, own.area, classes[one.edge])


def text_of(path):
    page = re.sub(r"(?s)<(script|style).*?</\1>|<[^>]*>", " ", path.read_text())
    return " ".join(html.unescape(page).split())


def test_zones_and_an_area_of_interest(tmp_path):
    """The corner that the area leaves out of its box is not called unseen."""
    dates, page = write_pair(tmp_path, "a.tif", "b.tif"), tmp_path / "report.html"
    halves = shapely.box([500_400, 500_000], 4_999_400, [500_800, 500_400], 5_000_000)
    layer = {"geometry_type": "Polygon", "crs": as_crs(CRS), "overwrite": False}
    write_features(zones := tmp_path / "zones.gpkg", [(halves, {"name": ["E", "<W>"]})], **layer)
    area = shapely.union(halves[1], shapely.box(500_400, 4_999_400, 500_800, 4_999_900))
    found = ck.detect(*dates, tmp_path / "map.tif", report=page, zones=zones, aoi=area)
    text = text_of(page)
    table = re.search(r"not seen <W> (\S+) (\S+) 0 E (\S+) (\S+) 4 ", text)
    west, rest_of_west, east, rest_of_east = map(float, table.groups())
    assert (west, east) == pytest.approx((6, 2), abs=0.4)
    assert west + east == pytest.approx(found.hectares["changed"], abs=0.02)
    assert (west + rest_of_west, east + rest_of_east) == pytest.approx((24, 20), abs=0.1)
    assert "was not seen" not in text


def test_a_sample_of_another_map_gives_no_checked_figure(tmp_path):
    dates, page = write_pair(tmp_path, "a.tif", "b.tif"), tmp_path / "report.html"
    other = write_tif(tmp_path / "other.tif", np.uint8(np.eye(60, 80)))
    ck.draw_sample(other, 8, points := tmp_path / "points.gpkg")
    fill_in(points, ["unchanged", "changed"] * 4)
    with warned("sample-of-another-map"):
        ck.detect(*dates, tmp_path / "map.tif", report=page, check=points)
    assert "Not checked" in text_of(page)
    assert " points.gpkg was drawn from another map" in text_of(page)


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"check": "missing.gpkg"}, "check-missing"),
        ({"zone_field": "name"}, "zone-field-needs-zones"),
    ],
)
def test_a_slip_in_the_reports_options_is_found_before_the_map_is_made(options, code):
    with refused(code):
        ReportOptions("report.html", **options)
