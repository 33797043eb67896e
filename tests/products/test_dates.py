from datetime import date
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from changekit.imagery.dates import date_in_tags, date_of_each, day_in_name
from changekit.io import passes
from changekit.io.products.known import track_of
from changekit.io.products.records import Granule
from tests.helpers import refused

DAY = date(2024, 3, 5)


@pytest.mark.parametrize(
    "name",
    [
        "2024-03-05.tif",
        "ndvi_2024_3_5.tif",
        "2024.03.05 copy.tif",
        "20240305103000.tif",
        "S2A_MSIL2A_20240305T095031_N0509_R079_T33TWL_20240306T155057.SAFE",
        "LC08_L2SP_200123_20240305_20240315_02_T1_SR_B4.TIF",
        "LC82001232024065LGN00.tif",
        "HLS.S30.T13RCN.2024065T173909.v2.0.B04.tif",
        "MOD13Q1.061__250m_NDVI_doy2024065_aid0001.tif",
        "Sigma0_VV_05Mar2024.img",
        "March 5, 2024.tif",
        "2019-01-01/2024-03-05.tif",
        "data/2024-03-05/B04.tif",
        r"C:\data\2024\03\05\B04.tif",
        "2024-03-05-00_00_2024-03-05-23_59_Sentinel-2_L2A_B04_(Raw).tiff",
    ],
)
def test_the_usual_spellings(name):
    assert day_in_name(name) == DAY


@pytest.mark.parametrize(
    "name",
    ["pre-0000002048-0000000000.tif", "20241340.tif", "B04.tif", "05-03-2024.tif", "2024.tif"],
)
def test_other_digits_are_no_day(name):
    assert day_in_name(name) is None


@given(
    st.dates(date(1972, 1, 1), date(2099, 1, 1)),
    st.sampled_from(["%Y-%m-%d", "%Y%m%d", "%Y%j", "%d%b%Y", "%Y_%m_%d", "%B %d %Y"]),
)
def test_any_day_comes_back(day, spelling):
    assert day_in_name(f"site_{day:{spelling}}_vv.tif") == day


def test_one_name_settles_the_order_of_day_and_month():
    assert date_of_each(["05-03-2024.tif", "25-03-2024.tif"])[0] == DAY
    assert date_of_each(["03-05-2024.tif", "03-25-2024.tif"])[0] == DAY
    with refused("date-ambiguous"):
        date_of_each(["05-03-2024.tif", "06-03-2024.tif"])


def test_a_series_may_be_monthly_or_yearly_and_metadata_comes_first():
    names = ["s2_2024-03.tif", "S2_2021.tif", "2020-01-01.tif"]
    assert date_of_each(names, [None, None, DAY]) == [date(2024, 3, 1), date(2021, 1, 1), DAY]
    for name in ("last.tif", "2024-13-45.tif"):
        with refused("date-missing"):
            date_of_each(["2024-03-05.tif", name])


def test_the_time_of_writing_is_not_the_date():
    assert date_in_tags({"TIFFTAG_DATETIME": "2025:01:01 10:00:00"}) is None
    assert date_in_tags({"SENSING_TIME": "2024-03-05T21:11:59.72Z; 2024-03-05T21:12:23Z"}) == DAY


@pytest.mark.parametrize(
    ("name", "day"),
    [
        ("2024_W10.tif", date(2024, 3, 4)),
        ("ndvi_week10_2024.tif", date(2024, 3, 4)),
        ("2024-W10-2.tif", DAY),
        ("2020_W01.tif", date(2019, 12, 30)),
        ("2024_marzo.tif", date(2024, 3, 1)),
        ("S2_März_2024.tif", date(2024, 3, 1)),
        ("B04_août-2024.tif", date(2024, 8, 1)),
        ("5 de março de 2024.tif", DAY),
        ("chiang_mai_2024_Q3.tif", date(2024, 7, 1)),
        ("cover_2024_W05_N10.tif", date(2024, 1, 1)),
    ],
)
def test_weeks_and_the_months_of_other_languages(name, day):
    assert date_of_each([name]) == [day]


def test_seasons_are_refused_where_they_tell_dates_apart():
    for names in ["2019_summer.tif", "2020_otoño.tif"], ["wet/2020.tif", "dry/2020.tif"]:
        with refused("date-is-season"):
            date_of_each(names)
    assert date_of_each(["fall_river_2019.tif", "fall_river_2020.tif"])[1] == date(2020, 1, 1)
    assert date_of_each(["summer_2019-07.tif", "winter_2020-01.tif"])[1] == date(2020, 1, 1)


@pytest.mark.parametrize(
    ("satellite", "orbit", "track"),
    [("A", 18302, 30), ("B", 7231, 30), ("C", 1681, 110), ("C", 8019, 46), ("D", 2389, 73)],
)
def test_the_tracks_of_published_sentinel_1_scenes(satellite, orbit, track):
    assert track_of(satellite, orbit) == f"track {track}"


def parts_of(*granules):
    with mock.patch.object(passes, "find_granules", return_value=list(granules)):
        return [(one.day, [part.name for part in one.parts]) for one in passes.split_passes("")]


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("S2A_MSIL2A_20240305T095031_N{}_R079_T33TWL_20240306T155057", "0214", "0500"),
        ("LC08_L2SP_200123_20240305_{}_02_T1", "20240306", "20240315"),
        ("OPERA_L2_RTC-S1_T069-147170-IW1_20240305T095031Z_{}T000000Z_S1A", "20240306", "20250101"),
        ("HLS.S30.T13RCN.2024065T173909.v{}", "1.5", "2.0"),
    ],
)
def test_of_two_processings_of_a_scene_the_later_is_read(name, old, new):
    copies = [Granule(name.format(version), "", (), DAY) for version in (old, new)]
    assert parts_of(*copies) == parts_of(*copies[::-1]) == [(DAY, [name.format(new)])]


def test_items_of_one_baseline_or_of_other_tiles_all_stay():
    versions = {
        "18TVR_20240305_0": 2,
        "18TVR_20240305_1": 5,
        "18TVR_20240305_2": 5,
        "18TWR_20240305_0": 2,
    }
    items = [
        Granule(f"S2A_{name}_L2A", "", (), DAY, version=f"000{baseline}.0000")
        for name, baseline in versions.items()
    ]
    assert parts_of(*items) == [(DAY, [item.name for item in items[1:]])]


def test_a_pass_of_products_across_midnight_is_one():
    days = {"a_20240305T235950": DAY, "b_20240306T000015": date(2024, 3, 6)}
    noon = Granule("c_20240306T120000", "", (), date(2024, 3, 6))
    found = parts_of(*(Granule(name, "", (), day) for name, day in days.items()), noon)
    assert found == [(DAY, list(days)), (noon.day, [noon.name])]
