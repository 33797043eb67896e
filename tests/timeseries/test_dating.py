"""What is dated, and what is not."""

import warnings

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

import changekit as ck
from changekit.errors import ChangekitWarning, InputError
from changekit.timeseries import scan
from changekit.timeseries.seasons import without_own_season
from changekit.timeseries.signal import REACH, Signal
from tests.helpers import refused, warned
from tests.timeseries.stacks import BOX, cleared, code, found, quiet, simulated

CORE = np.s_[11:21, 13:25]


@pytest.mark.parametrize("sensor", ["radar", "optical"])
def test_simulated_clearings_are_dated_through_seasons_weather_and_clouds(sensor):
    images, truth = simulated(sensor, dates=60)
    result, truth = found(images), truth.values
    within = (result.last_before < truth) & (truth <= result.date)
    assert within.values[truth > 0].mean() > 0.8
    assert (result.date.values[~ndimage.binary_dilation(truth > 0)] > 0).mean() < 0.01


def test_a_short_stack_says_that_seasons_can_pass_for_change(caplog):
    with caplog.at_level("INFO", "changekit"):
        found(quiet(dates=60))
        assert "seasons of its own" not in caplog.text
        found(quiet(dates=40))
    assert "seasons of its own" in caplog.text


def test_a_cycle_is_taken_off_and_a_step_is_left():
    days = 12 * np.arange(90)
    cycle, step = 4 * np.sin(2 * np.pi * days / 365.25 + 1), -6.0 * (days >= days[40])
    noise = np.random.default_rng(0).normal(0, 0.3, 90)
    noise[[7, 50]], noise[20:26] = 40, np.nan  # missed clouds, and found ones
    histories = np.float32([[cycle + step + noise], [step + noise]])
    seasonal = without_own_season(histories, np.array([40, 40]), days, np.ones(90))
    assert seasonal.tolist() == [True, False]
    np.testing.assert_allclose(histories[:, 0], [step + noise] * 2, atol=0.6)


@pytest.mark.parametrize(("step", "direction"), [(-5, 1), (5, 2)])
def test_each_layer_of_a_step(step, direction):
    cube = quiet()
    cube.values[12:, *BOX] += step
    result = found(cube)
    expected = {"date": code(cube, 12), "last_before": code(cube, 11), "direction": direction}
    for name, value in (expected | {"changes": 1, "confirmed": 1}).items():
        assert (result[name].values[CORE] == value).mean() > 0.97, name
    np.testing.assert_array_equal(result.strength >= 50, result.date > 0)
    assert abs((result.date > 0).sum() / cube[0][BOX].size - 1) < 0.15
    assert not found(cube, direction="brighter" if step < 0 else "darker").date.any()


@pytest.mark.parametrize(
    "passing", [np.s_[12:13, *BOX], np.s_[12:14, *BOX], np.s_[:1, *BOX], np.s_[9:15]]
)
def test_a_cloud_or_weather_is_no_change(passing):
    cube = quiet()
    cube.values[passing] += 6
    assert (found(cube).date > 0).mean() < 0.003


def test_a_change_of_most_of_the_scene_is_not_taken_for_the_norm():
    cube = quiet()
    cube.values[12:, :26] -= 5
    dates = found(cube).date.values
    assert (dates[:24] == code(cube, 12)).mean() > 0.95
    assert (dates[28:] > 0).mean() < 0.01


def test_a_lasting_shift_of_all_the_scene_is_announced():
    cube = quiet()
    cube.values[12:] -= 5
    with warned("series-scene-shifts") as said:
        found(cube)
    assert str(said[0].values["day"]) == "2022-05-27"


def test_hazy_or_empty_first_dates_are_no_shift_of_the_scene(real_data, tmp_path):
    with warnings.catch_warnings(action="error", category=ChangekitWarning):
        result = ck.series(real_data / "series/s2_fordead", tmp_path / "when.tif")
    assert max(result.pixels, key=result.pixels.get).year == 2019


def test_the_newest_images_alone_confirm_nothing():
    result = found(cube := cleared(at=22))
    assert (result.date.values[CORE] == code(cube, 22)).mean() > 0.9
    assert not result.confirmed.values[CORE].any()


def test_two_changes_are_counted_and_a_period_chooses_between_them():
    cube = cleared(at=10, dates=36)
    cube.values[24:, *BOX] -= 9
    both, early = found(cube), found(cube, from_="2022-02", to="20220630")
    assert np.median(both.changes[CORE]) == 2
    assert np.median(both.date[CORE]) == code(cube, 24)
    assert np.median(early.changes[CORE]) == 1
    assert np.median(early.date[CORE]) == code(cube, 10)


def test_gaps_delay_the_date_and_few_dates_are_nodata():
    cube = cleared()
    cube.values[11:14, :, :19] = cube.values[5:, 30:] = cube.values[3] = np.nan
    result = found(cube)
    assert np.median(result.date[11:21, 13:18]) == code(cube, 14)
    assert np.median(result.last_before[11:21, 13:18]) == code(cube, 10)
    assert (result.to_dataarray()[:, 30:] == -1).all()
    assert (result.date[:30] >= 0).all()


def test_a_lone_history_with_seasons_and_a_gradual_loss():
    days = np.datetime64("2018-01-01", "ns") + np.arange(110) * np.timedelta64(16, "D")
    values = 0.75 + 0.1 * np.sin(np.arange(110) * 16 / 58.13)
    values += np.random.default_rng(0).normal(0, 0.015, 110)
    history = xr.DataArray(values, {"time": days}, name="ndvi")
    assert found(history).date == 0
    history[70:] -= np.minimum(0.08 * np.arange(1, 41), 0.4)
    assert code(history, 70) <= found(history).date <= code(history, 73)


def test_an_event_dates_only_its_own_kind():
    images, truth = simulated("optical", dates=60)
    cleared_share = (found(images, event="vegetation-loss").date > 0).values[truth > 0].mean()
    regrown = images.copy(data=images.values[::-1])
    assert cleared_share > 0.8
    assert (found(regrown, event="vegetation-loss").date > 0).mean() < 0.005


def test_a_flood_need_not_last():
    cube = quiet()
    cube.values[12, *BOX] -= 9
    dates = found(cube, event="flood").date.values
    assert (dates[CORE] == code(cube, 12)).all()
    assert (dates[26:] > 0).mean() < 0.005


@pytest.mark.parametrize("named", [True, False])
def test_orbits_are_levelled_and_announced(named, caplog):
    cube, other = cleared(dates=30), np.arange(30) % 2 == 1
    cube["time"] = cube.time + other * np.timedelta64(2, "D")
    cube.values[other] += ndimage.gaussian_filter(
        np.random.default_rng(1).normal(0, 30, (40, 40)), 3
    )
    if named:
        cube["sat:orbit_state"] = "time", np.where(other, "ascending", "descending")
    with caplog.at_level("INFO", "changekit"):
        dates = found(cube).date.values
    assert any(record.msg.code.startswith("series-orbits") for record in caplog.records)
    assert (dates[CORE] == code(cube, 12)).mean() > 0.95
    assert (dates[26:] > 0).mean() < 0.005


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"from_": "2030"}, "period-without-images"),
        ({"from_": "2022-06", "to": "2022-03"}, "from-after-to"),
        ({"to": "03/04/2022"}, "period-unreadable"),
        ({"event": "burn"}, "role-missing"),
        ({"event": "flood", "direction": "darker"}, "event-with-direction"),
    ],
)
def test_slips_are_named(options, reason):
    with refused(reason, InputError):
        found(quiet(), **options)


def test_channels_are_scipys_weighted_means():
    bands = np.random.default_rng(0).uniform(0.1, 2, (2, 20, 75)).astype("float32")
    bands[0, 8:11, 9:30], bands[1, 4, 40] = np.nan, np.inf
    signal = Signal((0, 1), False, np.float32([0.3, 0]), np.float32([[1, 2], [3, -1]]), True)
    clear = np.isfinite(bands).all(axis=0)
    values = np.where(clear, [np.arcsinh(bands[0] / 0.3), bands[1]], 0)
    planes = [*np.einsum("qyx,qc->cyx", values, signal.matrix), clear * 1.0]
    *sums, weight = (ndimage.gaussian_filter(plane, 1.1, radius=REACH) for plane in planes)
    expected = np.where(clear, sums / weight, np.nan)[:, REACH:-REACH, REACH:-REACH]
    np.testing.assert_allclose(signal([bands], 1, (14, 69))[0], expected, atol=1e-4)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(1, 3), st.floats(0, 0.6))
def test_a_pixels_result_does_not_depend_on_the_pixels_beside_it(seed, channels, gaps):
    random, days = np.random.default_rng(seed), 9.0 * np.arange(30)
    cube = random.normal(0, 1, (30, channels, 150)).astype("float32")
    cube += (days[:, None, None] > random.uniform(0, 400, 150)) * random.normal(0, 5, 150)
    cube = np.where(random.random((30, 1, 150)) < gaps * (np.arange(150) > 70), np.nan, cube)
    terms = [days * 0 + 1, np.cos(days / 58), np.sin(days / 58), random.normal(0, 0.3, 30)]
    calendar = np.column_stack([*terms, random.uniform(0.3, 1, 30), days, terms[0], range(30)])
    rest = np.zeros((30, channels), "float32"), np.float32(calendar), np.zeros(channels, "float32")
    rules, order = scan.Rules(4.3, 2.6, 3, 35.0, 5, 12, 0.12, 1.0, -1.0), random.permutation(150)
    together = scan.scan(cube, *rest, rules)
    shuffled = scan.scan(np.ascontiguousarray(cube[..., order]), *rest, rules)
    kept = np.r_[: scan.DISPERSION, scan.STEP : len(together)]
    assert together[scan.CHANGES].any()
    np.testing.assert_array_equal(together[kept][:, order], shuffled[kept])
