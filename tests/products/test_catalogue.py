"""A catalogue as the source, against a real STAC API on loopback."""

import json
from datetime import date, timedelta

import numpy as np
import pytest
import shapely

import changekit as ck
from changekit.app.session import Session
from changekit.io.stac import api
from changekit.io.stac.api import likely_collections
from changekit.jobs.catalogue import Query, is_period
from tests.helpers import read_tif, refused, run, warned, write_tif
from tests.images import moved
from tests.products import builders as build
from tests.products.server import SIGNATURE, stac_api

AOI = 15.0003, 45.1484, 15.0073, 45.1532
EVENT = np.s_[..., 24:48, 24:48]
NORTH, SOUTH = np.s_[:15], np.s_[-15:]
#: Where each optical pass is cloudy, and the cloud that its whole scene has.
SKIES = {
    "2023-07-01": (NORTH, 5),
    "2023-07-06": (SOUTH, 10),
    "2023-07-11": (np.s_[:], 1),
    "2023-07-16": (NORTH, 20),
    "2023-09-01": (NORTH, 2),
    "2023-09-06": (np.s_[:0], 60),
}
#: The days of each radar track. Track 20 sees only the west of the area.
TRACKS = {
    10: [str(date(2023, 1, 3) + timedelta(12 * cycle)) for cycle in range(26)],
    20: ["2023-07-03", "2023-07-15", "2023-07-27", "2023-09-01"],
    30: ["2023-09-02"],
}


def optical(server, day):
    values = np.array([0.03, 0.05, 0.04, 0.35, 0.15, 0.07])[:, None, None]
    values = values + build.reflectance(int(day[-2:])) / 40
    if day > "2023-08":
        values[EVENT] = np.array([0.04, 0.05, 0.06, 0.1, 0.2, 0.22])[:, None, None]
    cloud, cover = SKIES[day]
    values[:, cloud] = 0.6
    path = build.write_item(
        server.folder / day, values, stored_offset=1000, day=day, eo__cloud_cover=cover
    )
    classes = np.full((60, 60), 4, "uint8")
    classes[cloud] = 9
    write_tif(path.with_name("SCL.tif"), classes[::2, ::2], transform=moved(scale=2))
    return build.repointed(path, f"http://{server.host}/catalogue/open/{day}")


def radar(server, track, day, like):
    name = f"S1A_IW_{day.replace('-', '')}_{track}_rtc"
    power = 0.15 * np.random.default_rng(list(name.encode())).gamma(20, 1 / 20, (60, 60))
    if day > "2023-08-31":
        power[EVENT] /= 30
    write_tif(server.folder / f"{name}.tif", power.astype("float32"))
    outline = shapely.box(15, 45.148, 15.004 if track == 20 else 15.0077, 45.1535)
    facts = {"datetime": f"{day}T05:00:00Z", "sat:relative_orbit": track}
    href = f"http://{server.host}/catalogue/signed/{name}.tif?{SIGNATURE}"
    return like | {
        "id": name,
        "collection": "sentinel-1-rtc",
        "geometry": outline.__geo_interface__,
        "properties": facts | {"sar:polarizations": ["VV"]},
        "assets": {"vv": {"href": href, "file:size": 14_400, "proj:shape": [60, 60]}},
    }


@pytest.fixture(scope="module")
def catalogue(server):
    items = [optical(server, day) for day in SKIES]
    items += [radar(server, track, day, items[0]) for track in TRACKS for day in TRACKS[track]]
    with stac_api(items, server.folder / "catalogue-items.json") as address:
        yield address


def days(items):
    return [item["properties"]["datetime"][:10] for item in items]


def planned(catalogue, before, after, **options):
    found = ck.detect(before, after, catalogue=catalogue, dry_run=True, **{"aoi": AOI} | options)
    return found.sources


def test_a_place_and_dates_give_the_map_of_search_and_detect(catalogue, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(api.NAMES, "earth-search", catalogue)
    options = {"aoi": AOI, "event": "burn"}
    found = ck.detect("2023-07", "2023-09", "burn.tif", catalogue="earth-search", **options)
    assert found.hectares["burn"] == pytest.approx(24 * 24 / 100, rel=0.1)
    assert [days(one.items) for one in found.sources] == [
        ["2023-07-01", "2023-07-06"],  # the least cloudy scene is overcast just here
        ["2023-09-06"],  # and the most cloudy is clear
    ]
    searched = [
        ck.search(catalogue, collection="sentinel-2-l2a", aoi=AOI, dates=period)
        for period in ("2023-07-01/2023-07-06", "2023-09-06")
    ]
    ck.detect(*searched, "searched.tif", **options)
    ck.detect("burn.before.json", "burn.after.json", "again.tif", **options)
    ck.detect("burn.before.json", "2023-09", "mixed.tif", catalogue=catalogue, **options)
    for name in "searched.tif", "again.tif", "mixed.tif":
        assert np.array_equal(read_tif(name), read_tif("burn.tif"))
    ck.report("burn.tif", "burn.html")
    assert "6 September 2023" in (tmp_path / "burn.html").read_text()


def test_a_flood_takes_one_pass_of_the_orbit_that_covers_both_dates(catalogue, tmp_path):
    place = "--catalogue", catalogue, "--aoi", ",".join(map(str, AOI)), "--event", "flood"
    done = run("detect", "2023-07", "2023-09", *place, "-o", tmp_path / "flood.tif")
    assert "sentinel-1-rtc, track 10" in done.stderr
    saved = [
        json.loads((tmp_path / f"flood.{name}.json").read_text()) for name in ("before", "after")
    ]
    assert [days(one["features"]) for one in saved] == [["2023-07-26"], ["2023-09-12"]]
    assert (read_tif(tmp_path / "flood.tif") == 1).sum() == pytest.approx(24 * 24, rel=0.1)
    assert not any(b"secret" in path.read_bytes() for path in tmp_path.iterdir())


def test_a_date_keeps_to_the_orbit_of_a_file_of_items(catalogue, tmp_path):
    ask = {"collection": "sentinel-1-rtc", "aoi": AOI, "dates": "2023-07", "orbit": 10}
    ck.search(catalogue, tmp_path / "dry.json", **ask)
    (after,) = planned(catalogue, tmp_path / "dry.json", "2023-09", event="flood")
    assert days(after.items) == ["2023-09-12"]  # track 30 covers the area sooner


def test_other_change_takes_a_composite_of_radar(catalogue):
    before, after = planned(catalogue, "2023-01/2023-07", "2023-09", bands="vv")
    assert days(before.items) == TRACKS[10][12:18]
    assert days(after.items) == ["2023-09-12", "2023-09-24"]


def test_an_optical_flood_takes_the_first_clear_pass(catalogue):
    _, after = planned(catalogue, "2023-07", "2023-09", event="flood", collection="sentinel-2-l2a")
    assert days(after.items) == ["2023-09-06"]


def test_a_dry_run_lists_the_items_and_fetches_no_band(catalogue, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fetched = len(server.requests("_rtc.tif"))
    place = "--catalogue", catalogue, "--aoi", ",".join(map(str, AOI)), "--event", "flood"
    for words in ["detect", "2023-07", "2023-09"], ["series", "2023"]:
        done = run(*words, *place, "--dry-run")
        assert "S1A_IW_20230912_10_rtc" in done.stdout and "100% of the area" in done.stdout
    done = run("label", "2023-07", "2023-09", *place, "--dry-run", "--labels", "a.gpkg")
    assert "S1A_IW_20230912_10_rtc" in done.stdout
    assert planned(catalogue, "2023-07", "2023-09", event="flood")[0].sizes == [14_400]
    assert len(server.requests("_rtc.tif")) == fetched and not list(tmp_path.iterdir())


def test_what_is_not_seen_is_told(catalogue):
    with warned("period-partly-seen") as said:
        planned(catalogue, "2023-07-01", "2023-09-06")
    assert said[0].values["seen"] == pytest.approx(0.75, abs=0.05)


@pytest.mark.parametrize(
    ("before", "after", "options", "code"),
    [
        ("2023-07", "2023-09-02", {"bands": "vv"}, "no-common-orbit"),
        ("2023-07-11", "2023-09", {}, "period-overcast"),
        ("2019", "2023-09", {}, "search-finds-nothing"),
        ("2023-13", "2023-09", {}, "date-not-a-period"),
        ("2023-09", "2023-07", {}, "periods-out-of-order"),
        ("2023-07", "2023-09", {"aoi": None}, "catalogue-needs-aoi"),
        ("a_2023-07-01.tif", "b_2023-09-01.tif", {}, "catalogue-needs-period"),
    ],
)
def test_a_doubtful_request_is_refused(catalogue, before, after, options, code):
    with refused(code):
        planned(catalogue, before, after, **options)


def test_saved_items_are_outputs_too(catalogue, tmp_path):
    (tmp_path / "a.after.json").write_text("mine")
    with pytest.raises(ck.OutputError):
        ck.detect("2023-07", "2023-09", tmp_path / "a.tif", catalogue=catalogue, aoi=AOI)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    with refused("date-needs-catalogue"):
        ck.detect("2023-07", "2023-09", tmp_path / "a.tif")
    with refused("option-needs-catalogue"):
        ck.detect("a.tif", "b.tif", tmp_path / "a.tif", collection="sentinel-2-l2a")


def test_the_labelling_page_keeps_to_the_items_that_it_began_with(catalogue, tmp_path):
    options = {"labels": tmp_path / "a.gpkg", "catalogue": catalogue, "aoi": AOI, "event": "flood"}
    for _ in range(2):
        session = Session("2023-07", "2023-09", **options)
    assert session.dates == ("26 July 2023", "12 September 2023")
    assert "a-change.before.json" in session.finishing.outputs.commands(trained=False)[0]
    assert b"secret" not in (tmp_path / "a-change.after.json").read_bytes()
    with refused("items-differ"):
        Session("2023-06", "2023-09", **options)


def test_a_series_takes_every_pass_of_one_orbit(catalogue, tmp_path):
    found = ck.series("2023", tmp_path / "a.tif", catalogue=catalogue, aoi=AOI, event="flood")
    assert days(json.loads((tmp_path / "a.images.json").read_text())["features"]) == TRACKS[10]
    assert max(found.pixels, key=found.pixels.get) == date(2023, 9, 12)


def test_new_passes_of_a_known_orbit_may_be_none(catalogue):
    known = {"collection": "sentinel-1-rtc", "orbit": "track 20"}
    assert days(Query(catalogue, AOI, **known).stack("2023-08/2023-12").items) == ["2023-09-01"]
    assert Query(catalogue, AOI, **known).stack("2023-10").items == []


def test_the_collections_of_the_usual_catalogues():
    ids = "sentinel-2-pre-c1-l2a sentinel-2-c1-l2a sentinel-2-l1c sentinel-2-l2a sentinel-1-grd"
    ids = [*ids.split(), "landsat-c2-l1", "landsat-c2-l2", "naip"]
    optical = likely_collections(ids, radar_first=True, radar=True)
    assert (optical[0], optical[-1], len(optical)) == ("sentinel-2-l2a", "landsat-c2-l2", 4)
    ids.append("sentinel-1-rtc")
    assert likely_collections(ids, radar_first=True, radar=True) == ["sentinel-1-rtc", *optical]
    assert likely_collections(ids, radar_first=False, radar=False) == optical


def test_periods_are_told_from_files():
    assert all(map(is_period, ["2023", "2019/2024", "June 2023", date(2023, 6, 1), (2019, 2020)]))
    assert not any(map(is_period, ["2023.tif", "2023/*", "s3://a/2023", np.zeros(2), {}, []]))


def test_a_monitor_takes_only_the_new_passes_and_keeps_no_signature(catalogue, tmp_path):
    place = {"catalogue": catalogue, "aoi": AOI, "event": "flood", "state": tmp_path}
    first = ck.monitor("2023-01/2023-08", since="2023-08", **place)
    assert (first.latest, first.confirmed.pixels) == (date(2023, 8, 31), 0)
    later = ck.monitor(state=tmp_path)
    assert list(map(str, later.passes)) == [day for day in TRACKS[10] if day > "2023-08-31"]
    assert later.newly_confirmed.pixels == pytest.approx(24 * 24, rel=0.2)
    assert not ck.monitor(state=tmp_path).passes
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert SIGNATURE.encode() not in written
