"""Samples and intervals for each zone, the size of a sample, and answers that are no sample."""

import json

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely

import changekit as ck
from benchmarks import interval_coverage as simulated
from changekit import feedback
from changekit.maps.assessment.estimates import StratifiedSample
from tests.helpers import CRS, TRANSFORM, refused, run, warned, write_tif

pytestmark = pytest.mark.filterwarnings("ignore::changekit.ChangekitWarning")

_random = np.random.default_rng(0).random
TRUTH = np.uint8(_random((200, 300)) < np.where(np.arange(300) < 30, 0.5, 0.1))
FOUND = TRUTH ^ (_random(TRUTH.shape) < np.where(TRUTH, 0.2, 0.03))
#: By their first and last column. The town lies inside the west, and the far east is in no zone.
COLUMNS = {"west": (0, 150), "town": (0, 9), "east": (150, 280)}
ZONES = geopandas.GeoDataFrame(
    {"name": list(COLUMNS)},
    geometry=[shapely.box(*TRANSFORM @ (a, 200), *TRANSFORM @ (b, 0)) for a, b in COLUMNS.values()],
    crs=CRS,
)
HECTARES = 0.01 / 0.9996**2


@pytest.fixture
def map(tmp_path):
    return write_tif(tmp_path / "map.tif", FOUND, nodata=255)


def answered(points):
    columns, rows = np.array(~TRANSFORM @ (points.geometry.x, points.geometry.y), int)
    return points.assign(**{"class": TRUTH[rows, columns]}, down=rows, across=columns)


def test_each_zone_has_the_stratified_estimate_of_its_own_points(map):
    points = answered(ck.draw_sample(map, 900, zones=ZONES))
    assert points.zone.value_counts()[list(COLUMNS)].min() >= 150
    assert set(points.zone[points.across < 9]) == {"town"}
    result, east = ck.assess(map, points, zones=ZONES), points[points.zone == "east"]
    sizes = np.bincount(FOUND[:, 150:280].ravel()) * HECTARES
    shares, counts = east.groupby("stratum")["class"].agg(["mean", "size"]).to_numpy().T
    error = np.sqrt(sizes**2 @ (shares * (1 - shares) / (counts - 1)))
    assert result.zones["east"]["changed"][:3] == pytest.approx((sizes[1], sizes @ shares, error))
    for name, (first, last) in COLUMNS.items():
        area, true = result.zones[name]["changed"], TRUTH[:, first:last].sum() * HECTARES
        assert abs(area.estimate - true) < 3 * area.standard_error
    table = pd.DataFrame(result.area_table()).set_index(["zone", "class"])
    assert table.loc[("town", "changed"), "high"] == result.zones["town"]["changed"].high


def test_a_sample_by_zones_weighs_its_points_without_the_zones(map):
    points = answered(ck.draw_sample(map, 900, zones=ZONES))
    zone_of = np.select(
        [np.arange(300) < edge for edge in (9, 150, 280)], ["town", "west", "east"], ""
    )
    shares = points.groupby(["zone", "stratum"])["class"].mean()
    expected = sum(
        p * (FOUND[:, zone_of == zone] == code).sum() for (zone, code), p in shares.items()
    )
    assert ck.assess(map, points).areas["changed"].estimate == pytest.approx(expected * HECTARES)


def test_a_plain_pilot_and_a_sample_by_zones_count_by_their_sizes(map):
    pilot = answered(ck.draw_sample(map, 40, seed=1))
    points = answered(ck.draw_sample(map, zones=ZONES, target_error=20, pilot=pilot))
    alone, both = (ck.assess(map, own).areas["changed"] for own in (points, [pilot, points]))
    assert len(points) > 500
    assert both.estimate == pytest.approx(alone.estimate, rel=0.03)


@pytest.mark.parametrize("zones", [None, ZONES])
def test_no_pixel_of_a_pilot_is_drawn_again(map, zones):
    pilot = answered(ck.draw_sample(map, 1500))
    more = ck.draw_sample(map, zones=zones, target_error=3, pilot=pilot)
    assert len(more) > 1000
    assert not set(more.geometry.to_wkb()) & set(pilot.geometry.to_wkb())


def test_zones_that_miss_the_map_do_not_stop_a_sample(map):
    zones = ZONES.iloc[[0, 0, 0, 0]].assign(name=list("abcd")).reset_index(drop=True)
    zones.loc[:2, "geometry"] = zones.geometry[:3].translate(100_000)
    with feedback.holding():
        points = answered(ck.draw_sample(map, 200, zones=zones, zone_field="name"))
        found = ck.assess(map, points, zones=zones, zone_field="name").zones
    assert [name for name, areas in found.items() if areas] == ["d"]


def test_a_zone_with_too_few_points_is_named(map, tmp_path):
    answered(ck.draw_sample(map, 60)).to_file(points := tmp_path / "points.gpkg")
    ZONES.to_file(zones := tmp_path / "zones.gpkg")
    done = run("assess", map, points, "--zones", zones, "--json")
    found = json.loads(done.stdout)["zones"]
    assert found["town"] is None and "'town'" in done.stderr
    assert sum(area["estimate"] for area in found["east"].values()) == pytest.approx(260, abs=0.3)
    assert "too few points" in run("assess", map, points, "--zones", zones).stdout


def test_one_answered_zone_has_an_estimate_and_the_whole_map_none(map):
    points = answered(ck.draw_sample(map, 400, zones=ZONES))
    with warned("zones-unanswered"):
        result = ck.assess(map, points[points.zone == "town"], zones=ZONES)
    assert result.areas is None
    assert [name for name, areas in result.zones.items() if areas] == ["town"]


@pytest.mark.parametrize("zones", [None, ZONES], ids=["plain", "by zones"])
@pytest.mark.parametrize(
    "kept", ["down < 70", "down > 60 or across > 200 or across < 60", "40 < down < 160"]
)
def test_answers_from_a_part_of_the_map_are_refused(map, zones, kept):
    with refused("sample-bunched"):
        ck.assess(map, answered(ck.draw_sample(map, 500, zones=zones)).query(kept))


@pytest.mark.parametrize("zones", [None, ZONES], ids=["plain", "by zones"])
def test_stopping_early_is_never_refused(map, zones):
    for seed, count in enumerate([25, 60, 150, 400]):
        points = answered(ck.draw_sample(map, 500, zones=zones, seed=seed))
        assert ck.assess(map, points[:count]).areas


def half_width(area):
    return (area.high - area.low) / 2 / area.estimate


def test_a_target_error_is_reached_from_a_pilot_or_from_stated_accuracies(map):
    pilot = answered(ck.draw_sample(map, 300))
    more = answered(ck.draw_sample(map, target_error=6, pilot=pilot))
    assert half_width(ck.assess(map, [pilot, more]).areas["changed"]) == pytest.approx(
        0.06, rel=0.3
    )
    with refused("target-already-met"):
        ck.draw_sample(map, target_error=60, pilot=pilot)
    points = answered(ck.draw_sample(map, zones=ZONES, target_error=12, precision=0.75, recall=0.8))
    for areas in ck.assess(map, points, zones=ZONES).zones.values():
        assert 0.06 < half_width(areas["changed"]) < 0.15


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"n": 50, "zones": ZONES}, "too-few-for-zones"),
        ({"n": 50, "target_error": 10}, "size-or-target"),
        ({"target_error": 0.1}, "target-range"),
        ({"recall": 0.9}, "option-needs-target"),
        ({"target_error": 10, "recall": 90}, "accuracy-range"),
        ({"target_error": 10, "pilot": TRUTH}, "pilot-unusable"),
        ({"zone_field": "name"}, "zone-field-needs-zones"),
    ],
)
def test_a_size_that_cannot_be_had_is_refused(map, options, code):
    with refused(code):
        ck.draw_sample(map, **options)


def test_a_zones_name_stays_text_in_a_table(map, tmp_path):
    ck.draw_sample(map, 200, table := tmp_path / "a.csv", zones=ZONES.assign(name=["=1", "b", "c"]))
    assert set(pd.read_csv(table).zone.dropna()) == {"'=1", "b", "c"}


def test_zones_need_a_random_sample(map):
    with refused("zones-need-sample"):
        ck.assess(map, TRUTH, zones=ZONES)


def test_the_accuracies_of_olofsson_and_others():
    """Deforestation in their table 8: user's accuracy 0.88 ± 0.07, producer's 0.75 ± 0.21."""
    counts, deforested = [75, 75, 165, 325], [66, 0, 1, 2]
    strata = np.repeat(range(4), counts)
    true = np.concatenate([np.arange(n) < k for n, k in zip(counts, deforested, strict=True)])
    sample = StratifiedSample(dict(enumerate([0.02, 0.015, 0.32, 0.645])), strata, np.ones(640))
    for found, expected in (sample.precision, (0.88, 0.07)), (sample.recall, (0.75, 0.21)):
        value, error, low, high = found(true, strata == 0)
        assert (value, 1.96 * error) == pytest.approx(expected, abs=0.005)
        assert 0 < low < value < high < 1


def test_intervals_of_accuracies_and_zones_hold_the_truth_nineteen_times_in_twenty():
    scene = simulated.Scene(0.05, 0.7, 0.6)
    held = [
        *simulated.accuracy_coverage(scene, 300, 150),
        *simulated.zone_coverage(scene, 500, 150),
    ]
    assert min(held) > 0.9 and np.mean(held) < 0.99
