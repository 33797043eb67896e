"""A stack as analysts save it gives the map of a clean one, or a message."""

import datetime
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr

import changekit as ck
from changekit.imagery.dates import date_of_each
from changekit.io.file_image import FileImage
from tests.helpers import refused, run
from tests.timeseries.stacks import BOX, cleared, code, found, quiet, read, write

CUBE = cleared(at=7, dates=12)
DAYS = CUBE.time.values.astype("M8[D]").tolist()
CLOUDS = xr.zeros_like(CUBE, "uint8").rename("cloud").drop_attrs(deep=False)
CLOUDS[3:5, 25:] = 1


@pytest.fixture(scope="module")
def expected():
    return found(CUBE).to_dataarray().values


@pytest.fixture(scope="module")
def cloudless():
    return found(CUBE.where(CLOUDS == 0)).to_dataarray().values


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def mapped(images, **options):
    ck.series(images, "when.tif", overwrite=True, **options)
    return read("when.tif")


def write_bands(path, values, names):
    place = {"crs": CUBE.rio.crs, "transform": CUBE.rio.transform(), "dtype": values.dtype}
    with rasterio.open(path, "w", "GTiff", 40, 40, len(names), **place) as out:
        out.write(values.reshape(-1, 40, 40))
        out.descriptions = names
    return path


@pytest.mark.parametrize(
    ("name", "day"),
    [
        ("ndvi_2020_10m.tif", "2020-01-01"),
        ("ndvi_2020_250m.tif", "2020-01-01"),
        ("S2_2020_03_10m.tif", "2020-03-01"),
        ("ndvi_2020-03-0000000000-0000023296.tif", "2020-03-01"),
        ("ndvi_202003.tif", "2020-03-01"),
        ("ndvi_2020M03.tif", "2020-03-01"),
        ("ndvi_2020Q2.tif", "2020-04-01"),
        ("Q4_2020.tif", "2020-10-01"),
        ("2020/03/ndvi.tif", "2020-03-01"),
        ("2020/March.tif", "2020-03-01"),
        ("2020/03/05.tif", "2020-03-05"),
        ("2020/017/ndvi.tif", "2020-01-17"),
    ],
)
def test_the_names_of_composites(name, day):
    assert str(date_of_each([name])[0]) == day


def test_six_digits_need_a_name_that_can_only_be_a_month():
    assert date_of_each(["201203.tif", "201303.tif"])[0] == datetime.date(2012, 3, 1)
    with refused("date-month-or-day"):
        date_of_each(["200301.tif", "200401.tif"])


def test_a_folder_named_after_the_export_does_not_date_its_files():
    days = date_of_each(["run_20241101/ndvi_2019.tif", "run_20241101/ndvi_2020.tif"])
    assert [day.year for day in days] == [2019, 2020]


def test_a_day_of_processing_in_the_tags_gives_way_to_the_name(expected):
    files = write(CUBE, Path("in"), tags=lambda at: {"DATE": f"2024-05-{1 + at // 2:02}"})
    np.testing.assert_array_equal(mapped(files), expected)


def test_metadata_that_contradicts_a_name_is_announced():
    files = write(CUBE, Path("in"), tags=lambda at: {"DATE_ACQUIRED": f"2024-05-{1 + at:02}"})
    assert "2024-05-01 by its metadata" in run("series", files, "-o", "when.tif").stderr


def test_orbits_that_count_revolutions_do_not_level_the_change_away(expected):
    files = write(CUBE, Path("in"), tags=lambda at: {"ORBIT": 41_000 + 175 * at})
    np.testing.assert_array_equal(mapped(files), expected)


@pytest.mark.parametrize(
    "name", ["{:%Y%m%d}_VH", "X{:%Y.%m.%d}", "S1A_IW_GRDH_1SDV_{0:%Y%m%d}T051200_0{0:%j}F1_VH"]
)
def test_bands_named_after_dates(expected, name):
    stack = write_bands("stack.tif", CUBE.values[::-1], [name.format(day) for day in DAYS[::-1]])
    np.testing.assert_array_equal(mapped(stack, units="db"), expected)


def test_dated_bands_bring_their_clouds_and_take_nodata(cloudless):
    names = [f"{day:%Y_%m_%d}_{band}" for day in DAYS for band in ("VH", "cloud")]
    stack = write_bands("stack.tif", np.stack([CUBE + 9 * CLOUDS, CLOUDS], axis=1), names)
    np.testing.assert_array_equal(mapped(stack), cloudless)
    stack = write_bands("filled.tif", CUBE.where(CLOUDS == 0, -9999).values, names[::2])
    np.testing.assert_array_equal(mapped(stack, nodata=-9999), cloudless)
    with refused("output-is-input", ck.errors.OutputError):
        ck.series(".", stack, overwrite=True, bands="VH", nodata=-9999)


def test_bands_with_no_dates_are_refused():
    with refused("stack-one-image"):
        mapped(write_bands("stack.tif", CUBE.values, [f"{at}_VH" for at in range(12)]))


@pytest.mark.parametrize(
    ("other", "cause"),
    [(quiet(dates=12, seed=1), "parts-disagree"), (CLOUDS.rename("VH"), "units-differ")],
)
def test_two_kinds_of_file_in_one_folder_are_not_joined(other, cause):
    write(CUBE, Path("in"), "sigma_{}.tif")
    write(other, Path("in"), "other_{}.tif")
    with refused(cause):
        mapped("in")


def test_slices_of_a_day_are_joined_and_announced(expected):
    write(CUBE.where(CUBE.x < CUBE.x[22]), Path("in"), "west_{}.tif")
    write(CUBE.where(CUBE.x > CUBE.x[18]), Path("in"), "east_{}.tif")
    assert "12 of the dates come in several parts" in run("series", "in", "-o", "when.tif").stderr
    np.testing.assert_array_equal(read("when.tif"), expected)


def test_an_earlier_map_among_the_images_is_left_out(expected):
    ck.series(write(CUBE, Path("in")), "in/when_2022.tif")
    np.testing.assert_array_equal(mapped("in"), expected)


@pytest.mark.parametrize("form", ["list", "iterator", "scenes", "bands", "folder"])
def test_other_ways_to_hold_the_dates(expected, form):
    if form == "folder":
        Path("in").mkdir()
        for at, image in enumerate(CUBE):
            image.to_netcdf(f"in/{at}.nc")
    stack = {
        "list": list(CUBE),
        "iterator": iter(CUBE),
        "scenes": CUBE.assign_coords(scene=("time", range(12))).swap_dims(time="scene"),
        "bands": CUBE.rename(time="band").assign_coords(band=list(map(str, DAYS))),
        "folder": "in",
    }[form]
    np.testing.assert_array_equal(mapped(stack), expected)


@pytest.mark.parametrize(("stack", "message"), [([], "stack-empty"), ("no.nc", "file-missing")])
def test_no_stack_at_all(stack, message):
    with refused(message):
        mapped(stack)


@pytest.mark.parametrize("form", ["day first", "folder", "cube", "bands"])
def test_masks_are_dated_as_images_are(cloudless, form):
    mask = write(CLOUDS, Path("clouds"), "{:%d-%m-%Y}.tif")
    CLOUDS.to_netcdf("clouds.nc")
    write_bands("clouds.tif", CLOUDS.values, [f"{day}_cloud" for day in DAYS])
    mask = {"folder": "clouds", "cube": "clouds.nc", "bands": "clouds.tif"}.get(form, mask)
    np.testing.assert_array_equal(mapped(CUBE + 9 * CLOUDS, mask=mask, units="db"), cloudless)


def test_monthly_masks():
    months = {"time": pd.date_range("2020", periods=12, freq="MS")}
    cube, clouds = CUBE.assign_coords(months), CLOUDS.assign_coords(months)
    layers = mapped(cube, mask=write(clouds, Path("clouds"), "{:%Y-%m}.tif"))
    np.testing.assert_array_equal(layers, found(cube.where(clouds == 0)).to_dataarray())


def test_a_lone_mask_of_one_date_is_said_to_hide_all():
    write(CLOUDS, Path("clouds"))
    mask = f"clouds/{DAYS[3]}.tif"
    result = run("series", write(CUBE, Path("in")), "--mask", mask, "-o", "when.tif")
    assert "hides its pixels on all" in result.stderr


@pytest.mark.parametrize("to", ["202203", "2022-3", "March 2022", "28 Mar 2022", 20220328])
def test_a_period_ends_with_its_last_day(to):
    assert (found(CUBE, to=to).date.values[BOX] == code(CUBE, 7)).mean() > 0.9


@pytest.mark.parametrize("to", ["spring 2022", "2022Q1", "03/04/2022"])
def test_a_period_is_not_guessed(to):
    with refused("period-unreadable"):
        found(CUBE, to=to)


def test_labels_dated_by_month():
    rows, columns = np.array([(y, x) for y in (12, 16, 20, 28, 32, 36) for x in (14, 18, 22)]).T
    fields = {"class": np.uint8(rows < 22), "date": np.where(rows < 22, "2022-03", "")}
    points = geopandas.points_from_xy(CUBE.x[columns], CUBE.y[rows], crs=CUBE.rio.crs)
    dates = mapped(CUBE, labels=geopandas.GeoDataFrame(fields, geometry=points))[0]
    assert (dates[BOX] == code(CUBE, 7)).mean() > 0.8


def test_a_table_of_histories_is_refused_with_the_remedy():
    with refused("array-of-histories") as refusal:
        found(CUBE[:, 0])
    assert refusal.value.notice.subject == "x"


def test_all_dated_bands_of_a_tile_are_decoded_together(monkeypatch):
    """Or else the time grows with the square of the dates."""
    counts, load = [], FileImage._load
    monkeypatch.setattr(
        FileImage, "_load", lambda image, *a: (counts.append(image.count), load(image, *a))
    )
    mapped(write_bands("stack.tif", CUBE.values, [f"{day}_VH" for day in DAYS]))
    assert set(counts) == {len(DAYS)}


def test_wavelengths_are_no_years():
    for day, values in zip(DAYS, CUBE.values, strict=True):
        write_bands(f"{day}.tif", np.stack([values, values]), ["1990 nm", "2010 nm"])
    assert (mapped("20*.tif")[0][BOX] == code(CUBE, 7)).mean() > 0.8


def test_dates_with_no_orbit_are_not_another_orbit(expected):
    cube = CUBE.assign_coords(relative_orbit=("time", [44] * 7 + [np.nan] * 5))
    np.testing.assert_array_equal(mapped(cube), expected)


def test_a_handover_of_orbits_is_said_to_hide_change():
    files = write(CUBE, Path("in"), tags=lambda at: {"relative_orbit": 44 if at < 7 else 117})
    assert "both before and from 2022-03-28" in run("series", files, "-o", "when.tif").stderr


def test_of_two_grids_as_common_the_finer_is_kept():
    coarse = CUBE[:6].coarsen(x=2, y=2).mean()
    write(coarse.rio.write_transform(coarse.rio.transform(recalc=True)), Path("in"))
    assert mapped(write(CUBE[6:], Path("in"))).shape == (6, 40, 40)


def test_previews_in_the_folder_are_left_out(expected):
    write(CUBE, Path("in"))
    Path("in/2022-01-03_preview.png").touch()
    np.testing.assert_array_equal(mapped("in"), expected)
