"""What raises an alert, and what becomes of it."""

import json

import numpy as np
import pytest
import shapely
import xarray as xr
from scipy import ndimage

import changekit as ck
from tests.helpers import local_cluster, refused, run, warned, write_tif
from tests.monitor.watch import day, files, patches, raster, start, stored
from tests.timeseries.stacks import BOX, cleared, code, quiet, simulated, write

CORE = np.s_[12:20, 14:24]


def test_an_alert_is_provisional_and_then_confirmed_under_one_id(tmp_path):
    cube = cleared(dates=15)
    first = start(cube, tmp_path, 13)
    (patch,) = patches(tmp_path, "provisional").query("pixels > 100").itertuples()
    assert ((code(cube, 12), 0) == raster(tmp_path)[:2, *CORE].T).all()
    assert first.new.hectares == pytest.approx(first.new.pixels * 0.04, rel=0.01)
    assert not first.confirmed.pixels

    second = ck.monitor(cube[13:14], state=tmp_path)
    (confirmed,) = patches(tmp_path, "confirmed").itertuples()
    assert ((code(cube, 12), *[code(cube, 13)] * 2) == raster(tmp_path)[:, *CORE].T).all()
    assert (confirmed.id, confirmed.confirmed_on.date()) == (patch.id, day(cube, 13))
    assert confirmed.geometry.area == 400 * second.newly_confirmed.pixels
    assert second.newly_confirmed.pixels == pytest.approx(cube[0][BOX].size, rel=0.15)
    assert second.new.pixels < 20
    assert second.last_clear == {day(cube, 13): 1.0}


@pytest.mark.parametrize("event", ["vegetation-loss", None])
def test_what_passes_is_withdrawn(tmp_path, event):
    cube = quiet(dates=14)
    cube.values[12, *BOX] -= 8
    start(cube, tmp_path, 13, event=event)
    found = ck.monitor(cube, state=tmp_path)
    assert found.withdrawn.pixels > 150
    assert patches(tmp_path, "withdrawn").pixels.max() > 150
    assert not found.confirmed.pixels
    assert not raster(tmp_path)[:2, *CORE].any()


def test_an_event_ignores_a_rise_and_weather_and_a_flood_need_not_last(tmp_path):
    cube = quiet(dates=18)
    cube.values[11:, *BOX] += 5
    cube.values[13:16] -= 2.5
    assert not start(cube, tmp_path / "loss").confirmed.pixels
    assert start(cube, tmp_path / "any", event=None).confirmed.pixels > 150
    cube = quiet(dates=15)
    cube.values[12, *BOX] -= 9
    start(cube, tmp_path / "flood", event="flood")
    assert (raster(tmp_path / "flood")[:2, *CORE] == code(cube, 12)).all()


def test_a_loss_of_most_of_the_scene_is_no_weather_and_one_of_all_is_told(tmp_path):
    cube = quiet(dates=14)
    cube.values[12:, :27] -= 5
    start(cube, tmp_path / "most")
    confirmed = raster(tmp_path / "most")[1] > 0
    assert confirmed[:25].mean() > 0.95
    assert not confirmed[29:].any()
    cube.values[12:, 27:] -= 5
    with warned("monitor-scene-shifts"):
        start(cube, tmp_path / "all")


def test_patches_that_meet_keep_their_ids_and_a_pixel_alerts_again(tmp_path):
    cube = quiet(dates=30, size=48)
    cube.values[11:, 8:18, 4:14] -= 5
    cube.values[11:, 8:18, 26:36] -= 5
    cube.values[15:, 8:18, 14:26] -= 5
    cube.values[26:, 8:18, 4:14] -= 5
    start(cube, tmp_path, 14)
    apart, before = patches(tmp_path, "confirmed").query("pixels > 50"), raster(tmp_path)
    ck.monitor(cube, state=tmp_path)
    after = patches(tmp_path, "confirmed").query("pixels > 50")
    assert list(after.id[:2]) == list(apart.id)
    assert after.pixels[:2].sum() > apart.pixels.sum() + 90
    assert after.last_grown.iloc[0].date() >= day(cube, 16)
    assert [one.date() for one in after.first_seen] == [day(cube, at) for at in (11, 11, 26)]
    assert (raster(tmp_path)[:2] == before[:2])[:, before[1] > 0].all()


@pytest.mark.parametrize("sensor", ["radar", "optical"])
def test_simulated_clearings_are_found_through_seasons_weather_and_clouds(tmp_path, sensor):
    images, truth = simulated(sensor, dates=60)
    start(images, tmp_path, history=30)
    first, confirmed, _ = raster(tmp_path)
    later = (truth.values >= code(images, 30)) & (truth.values < code(images, 54))
    assert ((confirmed > 0) & (first >= truth.values))[later].mean() > 0.8
    assert (confirmed[~ndimage.binary_dilation(truth.values > 0)] > 0).mean() < 0.005


def test_the_bits_are_the_same_pass_by_pass_in_any_blocks_and_on_a_cluster(tmp_path):
    cube = quiet(dates=10, size=300)[:, :50]
    cube.values[7:, 10:30, 240:280] -= 5
    cube.values[8, :20] = np.nan
    write(cube, tmp_path / "in")
    paths = sorted((tmp_path / "in").iterdir())
    options = {"since": day(cube, 6), "event": "vegetation-loss", "min_area": 0.2}
    assert ck.monitor(paths, state=tmp_path / "once", **options).confirmed.pixels > 600
    with local_cluster():
        ck.monitor(paths, state=tmp_path / "cluster", chunk_size=256, **options)
    ck.monitor(paths[:6], state=tmp_path / "each", chunk_size=90, **options)
    for path in paths[6:]:
        ck.monitor(path, state=tmp_path / "each", chunk_size=200)
    for other in ("cluster", "each"):
        assert stored(tmp_path / other) == stored(tmp_path / "once")
        assert patches(tmp_path / other).equals(patches(tmp_path / "once"))


def test_a_pass_may_be_one_file_of_several_bands_or_one_image_of_an_array(tmp_path):
    images = simulated("radar").images
    start(images, tmp_path / "state", 12)
    ck.monitor(write(images[12:13], tmp_path / "in"), state=tmp_path / "state")
    assert ck.monitor(images[13], state=tmp_path / "state").passes == (day(images, 13),)


def test_no_new_pass_changes_nothing(tmp_path):
    pattern, state = write(cube := cleared(dates=14), tmp_path / "in"), tmp_path / "state"
    words = "monitor", pattern, "--state", state, "--since", day(cube, 10), "--min-area", 0.5
    assert "Newly confirmed" in run(*words).stdout
    before = files(state)
    again = run(*words, "--json")
    assert (again.exit_code, json.loads(again.stdout)["passes"]) == (0, [])
    (inbox := tmp_path / "inbox").mkdir()
    for nothing in [], [inbox], [inbox / "*.tif"]:
        assert "No new pass" in run("monitor", *nothing, "--state", state).stdout
    assert files(state) == before
    with refused("monitor-setting-fixed"):
        ck.monitor(state=state, event="flood")


def test_a_late_pass_is_refused_and_a_late_tile_of_the_newest_is_taken(tmp_path):
    cube, state = cleared(dates=14), tmp_path / "state"
    write(cube[[*range(11), 12]], tmp_path / "in")
    ck.monitor(tmp_path / "in", state=state, since=day(cube, 10), event="vegetation-loss")
    with refused("monitor-late-pass") as refusal:
        ck.monitor(write(cube[11:12], tmp_path / "late"), state=state)
    assert refusal.value.notice.subject == next((tmp_path / "late").glob("*.tif")).name
    for name, part in ("west", np.s_[:19]), ("east", np.s_[19:]):
        tile = cube[13:, :, part]
        tile = tile.rio.write_transform(tile.rio.transform(recalc=True))
        found = ck.monitor(write(tile, tmp_path / name, name + "_{}.tif"), state=state)
        assert found.newly_confirmed.pixels > 60
    assert (raster(state)[1, *CORE] == code(cube, 13)).all()
    before = raster(state)
    ck.monitor(write(cube[13:], tmp_path / "copy", "copy_{}.tif"), state=state)
    np.testing.assert_array_equal(raster(state), before)


@pytest.mark.parametrize("named", [True, False])
def test_a_new_orbit_raises_no_alert_of_its_own(tmp_path, named):
    cube, other = cleared(at=19, dates=22), (np.arange(22) % 2 == 1) & (np.arange(22) > 10)
    cube["time"] = cube.time + other * np.timedelta64(2, "D")
    slopes = np.random.default_rng(1).normal(0, 30, (40, 40))
    cube.values[other] += ndimage.gaussian_filter(slopes, 3)
    if named:
        cube["sat:relative_orbit"] = "time", np.where(other, 44, 117)
    assert not start(cube, tmp_path, 19).confirmed.pixels
    ck.monitor(cube, state=tmp_path)
    assert (raster(tmp_path)[0, *CORE] == code(cube, 19)).mean() > 0.95


def test_other_units_are_converted_or_refused_and_other_bands_refused(tmp_path):
    cube = cleared(dates=14)
    start(cube, tmp_path / "same")
    start(cube, state := tmp_path / "other", 12)
    with refused("model-band-names"):
        ck.monitor(cube[12:].rename("VV"), state=state)
    with refused("monitor-other-units"):
        ck.monitor(cube[12:].copy(data=cube.values[12:] + 20), state=state)
    ck.monitor((10 ** (cube[12:13] / 10)).drop_attrs(deep=False), state=state)
    ck.monitor((100 * cube[13:]).drop_attrs(deep=False), state=state)
    assert (raster(state) == raster(tmp_path / "same")).mean() > 0.999


def test_decibels_above_zero_are_the_historys_own_units(tmp_path):
    cube = cleared(dates=14)
    found = start(cube.copy(data=cube.values + 60), tmp_path, units="db")
    assert found.confirmed.pixels > 100


@pytest.mark.filterwarnings("ignore::changekit.ChangekitWarning")
def test_a_pass_that_cannot_show_its_offset_has_that_of_the_history(tmp_path):
    """Only dense leaves show Sentinel-2's offset, and the last two passes are of a dry season."""
    ground = 10 ** ((cleared(dates=14) + 14) / 100)
    leaves = ground.time.copy(data=np.where(np.arange(14) < 12, 3000, 2000))
    counts = xr.concat([500 + 0 * ground, leaves * ground], "band").drop_attrs(deep=False)
    counts = counts.assign_coords(band=["red", "nir"]).transpose("time", "band", ...).round()
    start(counts, tmp_path / "plain")
    start(counts + 1000, tmp_path / "lifted")
    lifted, plain = (stored(tmp_path / name)["sample"]["offset"] for name in ("lifted", "plain"))
    assert lifted == pytest.approx(plain, abs=0.01)
    np.testing.assert_array_equal(raster(tmp_path / "lifted"), raster(tmp_path / "plain"))


def test_the_area_the_mask_and_the_zones_are_kept_for_later_runs(tmp_path):
    cube, state = cleared(dates=14), tmp_path / "state"
    cube.values[12:, 28:31, 28:31] -= 7  # too small
    cube.values[13, 32:] = np.nan
    x, y, place = 5e5, 5e6, {"crs": cube.rio.crs, "transform": cube.rio.transform()}
    no_forest = np.uint8(np.indices((40, 40))[0] < 16)
    halves = {"<west>": (x, y - 800, x + 380, y), "east": (x + 380, y - 800, x + 800, y)}
    features = [
        {
            "type": "Feature",
            "properties": {"name": name},
            "geometry": shapely.box(*box).__geo_interface__,
        }
        for name, box in halves.items()
    ]
    crs = {"type": "name", "properties": {"name": "EPSG:32633"}}
    (zones := tmp_path / "zones.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "crs": crs, "features": features})
    )
    mask, aoi = write_tif(tmp_path / "mask.tif", no_forest, **place), (x + 80, y - 800, x + 800, y)
    start(cube, state, 12, mask=mask, zones=zones, aoi=aoi, min_area=2)
    found = ck.monitor(cube, state=state)
    confirmed = raster(state)[1]
    assert confirmed.shape == (40, 36)
    assert (confirmed[:16] == -1).all()
    assert not confirmed[26:].any()
    assert found.zones["<west>"].confirmed.pixels == (confirmed[:, :15] > 0).sum() > 30
    assert found.zones["east"].newly_confirmed.pixels == (confirmed[:, 15:] > 0).sum() > 30
    assert found.zones["east"].last_clear == pytest.approx(
        {day(cube, 13): 2 / 3, day(cube, 12): 1 / 3}
    )
    assert "&lt;west&gt;" in (state / "alerts.html").read_text(encoding="utf-8")
    with refused("monitor-setting-fixed"):
        ck.monitor(state=state, aoi=(x, y - 800, x + 800, y))
    mask.unlink()
    with refused("monitor-input-gone"):
        ck.monitor(cube, state=state)


@pytest.mark.parametrize("stored_offset", [(0, 1000), (1000, 0), (1000, 1000)])
def test_sentinel_2s_offset_may_come_or_go_after_the_history(tmp_path, stored_offset):
    images = simulated("optical", dates=60).images[:46]
    counts = (10_000 * images).round().assign_coords(band=["B04", "B08", "B12"])
    counts["time"] = counts.time + np.timedelta64(730, "D")
    start(counts, tmp_path / "plain", history=32)
    start(counts + stored_offset[0], tmp_path / "other", 32, history=32)
    ck.monitor(counts[32:] + stored_offset[1], state=tmp_path / "other")
    plain, other = (raster(tmp_path / name)[1] for name in ("plain", "other"))
    assert (plain > 0).sum() > 50
    assert (plain == other)[(plain > 0) | (other > 0)].mean() > 0.95
