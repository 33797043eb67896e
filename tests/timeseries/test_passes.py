"""Which images make one date, on which ground, and in which calendar."""

import json

import numpy as np
import pytest
import xarray as xr

import changekit as ck
from changekit.io.opening import open_cube
from tests.helpers import refused, write_tif
from tests.timeseries.stacks import cleared, code, found, quiet, read, write

CUBE = cleared(at=6, dates=12)
DAYS = CUBE.time.values.astype("M8[D]")


def test_a_pass_across_midnight_is_one_date(tmp_path):
    north, south = CUBE.where(CUBE.y > CUBE.y[20]), CUBE.where(CUBE.y <= CUBE.y[20])
    north["time"] = CUBE.time + np.timedelta64(86_390, "s")
    south["time"] = CUBE.time + np.timedelta64(86_410, "s")
    write(north, tmp_path, "{:%Y%m%d}T235950.tif")
    files = write(south, tmp_path, "{:%Y%m%d}T000010.tif")
    for stack in xr.concat([north, south], "time"), files:
        cube = open_cube(stack)
        np.testing.assert_array_equal(cube.days, DAYS)
        np.testing.assert_array_equal(cube.images[-1].read(cube.grid.window)[0], CUBE[-1])


def test_a_neighbouring_tile_of_other_days_is_mapped_too(tmp_path):
    cube = quiet(dates=24, size=70)[:, :30]
    cube.values[12:, 10:22, 50:64] -= 5
    for first, columns in (0, np.s_[:36]), (1, np.s_[34:]):
        tile = cube[first::2, :, columns]
        files = write(tile.rio.write_transform(tile.rio.transform(recalc=True)), tmp_path / "in")
    ck.series(files, tmp_path / "when.tif")
    dates = read(tmp_path / "when.tif")[0]
    assert dates.shape == (30, 70)
    assert (dates[12:20, 52:62] == code(cube, 13)).mean() > 0.95


def test_unknown_words_that_tell_the_images_of_a_year_apart_are_refused(tmp_path):
    for at, image in enumerate(CUBE.values):
        write_tif(tmp_path / f"{2010 + at // 2}_{['styczen', 'lipiec'][at % 2]}.tif", image)
    with refused("parts-disagree"):
        open_cube(tmp_path)


@pytest.mark.parametrize("side_file", [True, False])
def test_the_dates_that_terra_writes(tmp_path, side_file):
    def describe(out):
        out.descriptions = [f"lyr.{band}" for band in out.indexes]
        for band, day in enumerate([] if side_file else DAYS, 1):
            out.update_tags(band, DATE_TIME=str(day))

    if side_file:
        times = [f"{day.year}-{day.month}-{day.day}" for day in DAYS.tolist()]
        (tmp_path / "r.tif.aux.json").write_text(json.dumps({"time": times, "timestep": "days"}))
    cube = open_cube(write_tif(tmp_path / "r.tif", CUBE.values, edit=describe))
    np.testing.assert_array_equal(cube.days, DAYS)


@pytest.mark.parametrize(("calendar", "third"), [("julian", "03-01"), ("360_day", "02-28")])
def test_other_calendars(tmp_path, calendar, third):
    times = {"units": "days since 2022-01-01", "calendar": calendar}
    cube = CUBE.assign_coords(time=("time", np.r_[0, 30, 59:330:30], times))
    cube.to_netcdf(tmp_path / "c.nc")
    assert str(open_cube(tmp_path / "c.nc").days[2]) == f"2022-{third}"


@pytest.mark.parametrize(("dates", "clearing_is_confirmed"), [(27, False), (45, True)])
def test_with_under_two_years_only_what_outlasts_the_season_is_confirmed(
    dates, clearing_is_confirmed
):
    ndvi = quiet(dates=dates).rename("ndvi").drop_attrs(deep=False)
    ndvi.values[:] = np.random.default_rng(0).normal(0.8, 0.02, ndvi.shape)
    ndvi.values[:, :12] -= 0.4 * ~ndvi.time.dt.month.isin(range(2, 10)).values[:, None, None]
    ndvi.values[22:, 20:32, 12:26] -= 0.4
    result = found(ndvi)
    assert (result.date[22:30, 14:24] == code(ndvi, 22)).all()
    assert (result.confirmed[22:30, 14:24] == clearing_is_confirmed).all()
    assert result.date[:10].all()
    assert not result.confirmed[:10].any()
