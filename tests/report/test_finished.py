"""`changekit report`: the page of a map that is already made."""

import json
import shutil

import geopandas
import numpy as np
import pytest
import rasterio
import shapely

import changekit as ck
from tests.helpers import CRS, read_tif, refused, run, write_tif
from tests.report.test_facts import text_of, write_pair
from tests.timeseries.stacks import write
from tests.timeseries.test_stacks import CUBE

pytestmark = pytest.mark.filterwarnings("ignore::changekit.ChangekitWarning")


def test_a_moved_project_gives_the_page_that_its_run_wrote(tmp_path):
    dates = write_pair(tmp_path, "old/in/a.tif", "old/in/b.tif")
    labels = np.full((60, 80), 255, np.uint8)
    labels[25:30, 20:30], labels[45:50, 20:30] = 1, 0
    settings = {"labels": labels, "min_pixels": 4, "dates": "2019/2020", "bands": "vv=1"}
    ck.detect(*dates, tmp_path / "old/map.tif", report=tmp_path / "old/run.html", **settings)
    new = (tmp_path / "old").rename(tmp_path / "new")
    assert run("report", new / "map.tif", "-o", new / "later.html").exit_code == 0
    assert (new / "later.html").read_text() == (new / "run.html").read_text()
    assert "Learned from 100 labelled pixels" in text_of(new / "later.html")


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"min_area": 0.3, "chunk_size": 256},
        {"min_pixels": 30, "chunk_size": 333},
        {"min_area": 0.3, "aoi": shapely.Point(508_000, 4_998_500).buffer(7_900)},
    ],
)
def test_what_a_run_gathers_from_its_blocks_is_what_its_files_hold(tmp_path, settings):
    """The scene is reduced, has gaps, and has patches that are too long to be shown whole."""
    rng, change = np.random.default_rng(0), tmp_path / "map.tif"
    before = rng.integers(90, 110, (330, 1610)).astype(np.float32)
    after = before + rng.integers(-3, 4, before.shape)
    after[250:262, 100:1400] = after[40:90, 200:300] = after[254:258, 1534:1538] = 400
    after[100:131, 501:540] = np.nan
    dates = write_tif(tmp_path / "a.tif", before), write_tif(tmp_path / "b.tif", after)
    ck.detect(*dates, change, report=tmp_path / "run.html", **settings)
    ck.report(change, tmp_path / "later.html")
    assert (tmp_path / "later.html").read_bytes() == (tmp_path / "run.html").read_bytes()
    assert "reduced 2 times" in text_of(tmp_path / "run.html")


def test_a_series_gives_the_page_that_its_run_wrote(tmp_path):
    when, stack = tmp_path / "when.tif", write(CUBE, tmp_path / "in")
    ck.series(stack, when, report=tmp_path / "run.html")
    ck.report(when, tmp_path / "later.html")
    assert (tmp_path / "later.html").read_text() == (tmp_path / "run.html").read_text()
    shutil.move(tmp_path / "in", tmp_path / "moved")
    with refused("stack-not-found"):
        ck.report(when, tmp_path / "moved.html")
    with refused("wrong-kind-of-images"):
        ck.report(when, tmp_path / "moved.html", before=when)
    ck.report(when, tmp_path / "moved.html", images=tmp_path / "moved")


def test_a_series_without_change_has_a_page(tmp_path):
    ck.series(CUBE, tmp_path / "when.tif", report=tmp_path / "page.html", min_pixels=10_000)
    assert "No lasting change was found" in text_of(tmp_path / "page.html")


def test_a_map_of_the_first_release_names_its_images_in_plain_tags(tmp_path, flood):
    before, after = write_pair(tmp_path, "a.tif", "b.tif")
    tags = {"before": "a.tif", "after": "elsewhere/b.tif", "method": "label-free, log ratio"}
    change = write_tif(tmp_path / "map.tif", flood[:, :80], edit=lambda f: f.update_tags(**tags))
    ck.report(change, page := tmp_path / "page.html")
    assert "16 ha mapped as changed" in text_of(page) and "examples" not in text_of(page)
    moved = after.rename(tmp_path / "c.tif")
    with refused("image-not-found"):
        ck.report(change, page, overwrite=True)
    ck.report(change, page, after=moved, overwrite=True)
    with refused("images-not-recorded"):
        ck.report(flood, page, overwrite=True)
    with refused("map-other-size"):
        ck.report(flood, page, before=before, after=moved, overwrite=True)


def test_a_checked_report_leads_with_the_estimate_and_its_zones_are_those_of_areas(tmp_path):
    change, page = tmp_path / "map.tif", tmp_path / "page.html"
    ck.detect(*write_pair(tmp_path, "a.tif", "b.tif"), change)
    box = shapely.box(499_000, 4_999_400, 500_800, 5_000_000)
    zones = geopandas.GeoDataFrame({"name": ["all"]}, geometry=[box], crs=CRS)
    points = ck.draw_sample(change, 100)
    points["class"] = points.stratum.mask(points.index < 40, 1)
    ck.report(change, page, check=points, zones=zones)
    area, text = ck.assess(change, points).areas["changed"], text_of(page)
    assert area.low > area.mapped
    interval = f"({area.low:.3g} to {area.high:.3g}"
    assert text.startswith(f"Change report: About {area.estimate:.3g} ha changed {interval} ha)")
    assert "checked change changed unchanged not seen outside the map all" in text
    assert f"{area.estimate:.3g} {interval}) {area.mapped:.3g} " in text
    assert " 0 60 " in text
    ck.report(change, page, check=points[points.geometry.y > 4_999_750], overwrite=True)
    assert "Not checked" in text_of(page) and "leave a part of the map out" in text_of(page)


@pytest.mark.parametrize(
    ("bands", "mask", "unseen", "clouds"),
    [
        ("red=1", None, None, "No cloud mask was applied"),
        ("red=1", "mask.tif", "masked out", "not known to be of clouds"),
        ("red=1", "mask.tif:scl", "clouds, their shadows", None),
        ("vv=1", None, None, None),
    ],
)
def test_only_a_cloud_mask_is_called_one_and_radar_needs_none(
    tmp_path, bands, mask, unseen, clouds
):
    hidden = np.indices((60, 80))[0] < 8
    write_tif(tmp_path / "mask.tif", np.uint8(4 + 5 * hidden if "scl" in str(mask) else hidden))
    dates, page = write_pair(tmp_path, "a.tif", "b.tif"), tmp_path / "page.html"
    masks = {"mask": f"{tmp_path}/{mask}"} if mask else {}
    ck.detect(*dates, tmp_path / "map.tif", report=page, bands=bands, **masks)
    text = text_of(page)
    assert unseen in text if unseen else "was not seen" not in text
    assert clouds in text if clouds else "can pass for change" not in text


def tagged(tmp_path, classes, **tags):
    texts = {name: json.dumps(value) for name, value in tags.items()}
    return write_tif(
        tmp_path / "map.tif", classes, nodata=255, edit=lambda f: f.update_tags(**texts)
    )


THIRDS = np.uint8(np.indices((60, 80))[0] // 10).clip(0, 3) * (np.arange(80) < 40).astype("u1")


def test_severity_keeps_its_order_its_ramp_and_its_cuts(tmp_path):
    before, after = write_pair(tmp_path, "a.tif", "b.tif")
    names = dict(enumerate(["unchanged", "low", "moderate", "high"]))
    change = tagged(
        tmp_path, THIRDS, class_names=names, severity={"index": "RBR", "cuts": [0.1, 0.3]}
    )
    ck.report(change, page := tmp_path / "page.html", before=before, after=after)
    text = text_of(page)
    assert "20 ha mapped as burn What 4 ha low severity 4 ha moderate severity 12 ha high" in text
    assert "low for RBR under 0.1; moderate for RBR 0.1 to 0.3; high for RBR 0.3 or more." in text
    assert run("areas", change).stdout.splitlines()[3].endswith("RBR 0.1 to 0.3")
    assert ck.polygons(change).severity.iloc[0] == "RBR under 0.1"
    assert [row["class"] for row in ck.areas(change)][:4] == list(names.values())
    ck.write_raster(ck.sieve(change, min_pixels=1), copy := tmp_path / "copy.tif")
    with rasterio.open(copy) as file:
        lightness = [sum(file.colormap(1)[code][:3]) for code in names]
    assert lightness == sorted(lightness, reverse=True)
    assert ck.assess(change, np.minimum(read_tif(change), 1)).kappa == 1


def test_transitions_make_a_matrix_and_fields(tmp_path):
    before, after = write_pair(tmp_path, "a.tif", "b.tif")
    ends = {1: ["trees", "crop"], 2: ["crop", "<built>"], 3: ["trees", "<built>"]}
    names = {0: "unchanged"} | {code: " to ".join(pair) for code, pair in ends.items()}
    change = tagged(tmp_path, THIRDS, class_names=names, transitions=ends)
    ck.report(change, page := tmp_path / "page.html", before=before, after=after)
    assert "From to <built> to crop trees 12 4 crop 4 " in text_of(page)
    patches = ck.polygons(change).set_index("class")
    assert patches[["from_class", "to_class"]].T.to_dict("list") == ends
