"""Every way to give a stack gives the same map."""

import datetime
import json
from pathlib import Path

import geopandas
import numpy as np
import pytest
import rasterio
import xarray as xr

import changekit as ck
from changekit.engine import chunks
from changekit.engine.margins import Margins
from changekit.errors import OutputError
from changekit.io.opening import open_cube
from changekit.io.sources import open_source
from changekit.support.grid import Window
from tests.browsers import chromium, tab, wait_until  # noqa: F401 (fixtures)
from tests.helpers import local_cluster, refused, run
from tests.products import builders as build
from tests.timeseries.stacks import BOX, cleared, code, found, read, simulated, write

CUBE = cleared(at=7, dates=12)


@pytest.fixture(scope="module")
def expected():
    layers = found(CUBE).to_dataarray().values
    assert (layers[0][BOX] == code(CUBE, 7)).mean() > 0.9
    return layers


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def mapped(images, **options):
    ck.series(images, "when.tif", overwrite=True, **options)
    return read("when.tif")


def test_the_command_writes_the_layers_and_prints_their_areas(tmp_path, expected):
    result = run("series", write(CUBE, tmp_path / "in"), "-o", "when.tif", "--report", "when.html")
    hectares = f"{(expected[0] > 0).sum() * 0.04:.1f}"
    assert f"Changed: {hectares}" in result.stdout
    np.testing.assert_array_equal(read("when.tif"), expected)
    with rasterio.open("when.tif") as when:
        assert (when.dtypes[0], when.nodata, when.descriptions[0]) == ("int32", -1, "date")
    page = (tmp_path / "when.html").read_text()
    assert "Hectares by month" in page
    assert "28 March 2022" in page
    assert page.count("<circle") == len(CUBE)
    assert str(tmp_path) not in page


def test_areas_and_polygons_are_dated(tmp_path, expected):
    mapped(write(CUBE, tmp_path / "in"))
    months = {row["class"]: row["pixels"] for row in ck.areas("when.tif")}
    assert months["2022-03"] == (expected[0] // 100 == 202203).sum()
    ck.polygons("when.tif", "patches.gpkg")
    patches = geopandas.read_file("patches.gpkg").sort_values("pixels")
    assert patches.pixels.sum() == (expected[0] > 0).sum()
    assert str(patches.date.iloc[-1])[:10] == "2022-03-28"


@pytest.mark.parametrize("form", ["products", "items"])
def test_products_and_catalogues_bring_their_dates_bands_and_clouds(tmp_path, form):
    days, burnt = np.datetime64("2023-05-01") + 16 * np.arange(8), np.s_[24:48, 24:48]
    ground = 0.2 * build.reflectance() + np.reshape([3, 5, 3, 30, 14, 6], (6, 1, 1)) / 100
    for at, day in enumerate(days.astype(str)):
        values = ground.copy()
        values[3, *burnt] *= 0.3 if at >= 4 else 1
        if form == "products":
            build.write_landsat(tmp_path / "in", values, day=day.replace("-", ""))
        else:
            build.write_item(tmp_path / "in" / day, values, day=day, stored_offset=1000)
    items = [build.repointed(path, path.parent) for path in tmp_path.glob("in/*/*.json")]
    Path("items.json").write_text(json.dumps({"type": "FeatureCollection", "features": items}))
    dates = mapped("in/LC08*" if form == "products" else "items.json", event="burn", mask_buffer=0)[
        0
    ]
    truth = np.zeros_like(dates)
    truth[burnt], truth[build.CLOUD] = 20230704, -1
    assert (dates == truth).mean() > 0.98


def test_the_report_in_each_browser(tab, tmp_path):  # noqa: F811
    mapped(write(CUBE, tmp_path / "in"), report="when.html")
    tab.open((tmp_path / "when.html").as_uri())
    tab.run("document.querySelector('#map').scrollIntoView()")
    whole = tab.picture("#map .frame")
    coloured = np.ptp(whole, axis=2) > 40
    assert coloured.mean() == pytest.approx(CUBE[0][BOX].size / CUBE[0].size, abs=0.03)
    tab.run(
        "[...document.querySelectorAll('button')].find((b) => /Show on/.test(b.innerText)).click()"
    )
    assert "28 March 2022" in tab.text("output")


@pytest.mark.parametrize("name", ["S1_{:%Y%m%d}T0512_VH.tif", "{:%d-%m-%Y}.tif", "a{:%Y%j}.tif"])
def test_dates_in_names(tmp_path, expected, name):
    write(CUBE, tmp_path / "in", name)
    np.testing.assert_array_equal(mapped(tmp_path / "in"), expected)


def test_dates_in_tags_come_before_names(tmp_path, expected):
    days = CUBE.time.values.astype("M8[D]")
    files = write(CUBE, tmp_path / "in", "{:%b_%d}.tif", lambda at: {"ACQUISITION_DATE": days[at]})
    np.testing.assert_array_equal(mapped(files), expected)


@pytest.mark.parametrize("form", ["nc", "zarr", "dask", "shuffled"])
def test_cubes(expected, form):
    cube = {"dask": CUBE.chunk(time=5, x=17), "shuffled": CUBE[::-1].transpose("x", "time", "y")}
    if form == "nc":
        CUBE.to_netcdf("cube.nc")
    elif form == "zarr":
        CUBE.chunk(time=6).to_zarr("cube.zarr", consolidated=False)
    np.testing.assert_array_equal(mapped(cube.get(form, f"cube.{form}")), expected)


@pytest.mark.parametrize("names", [("VV", "VH"), ("VV_20m", "VH_10m")])
def test_one_file_for_each_band_and_date(tmp_path, names):
    images = simulated().images[8:]
    for name in names:
        write(images.sel(band=[name[:2]]), tmp_path / "in", f"{{:%Y%m%d}}_{name}.tif")
    np.testing.assert_array_equal(mapped("in/*.tif"), found(images[:, ::-1]).to_dataarray())


def test_a_folder_for_each_band_is_read_as_in_a_pair(tmp_path):
    images = simulated().images[:6]
    for band in ("VV", "VH"):
        write(images.sel(band=[band]), tmp_path / band)
    cube = open_cube("V?/*.tif")
    alone = open_source(f"V?/{cube.days[0]}.tif")
    assert cube.images[0].count == alone.count == 2
    np.testing.assert_array_equal(next(cube.dates(cube.grid.window)), alone.read(cube.grid.window))


def test_a_date_on_another_grid_is_aligned(tmp_path, expected):
    files = write(CUBE[1:], tmp_path / "in")
    wider = CUBE[:1].pad(x=(3, 0)).assign_coords(x=CUBE.x[0].item() + 20 * np.arange(-3, 40))
    write(wider, tmp_path / "in")
    np.testing.assert_array_equal(mapped(files), expected)


@pytest.mark.parametrize("form", ["band", "files"])
def test_each_date_loses_its_own_clouds(tmp_path, form):
    clouds = xr.zeros_like(CUBE).rename("CLM")
    clouds[3:7, 25:, :20] = 1
    cloudy, clean = CUBE + 9 * clouds, found(CUBE.where(clouds == 0)).to_dataarray()
    if form == "band":
        layers = mapped(xr.Dataset({"VH": cloudy.assign_attrs(units="dB"), "CLM": clouds}))
    else:
        masks = write(clouds.astype("uint8"), tmp_path / "clouds")
        layers = mapped(write(cloudy.rename("VH"), tmp_path / "in"), mask=masks)
    np.testing.assert_array_equal(layers, clean)


def test_blocks_margins_and_workers_change_no_bit(tmp_path, expected, monkeypatch):
    files = write(CUBE, tmp_path / "in", tiled=True, blockxsize=16, blockysize=16)
    np.testing.assert_array_equal(mapped(files, chunk_size=23), expected)
    monkeypatch.setattr(chunks, "BLOCK_BYTES", 90_000)
    with ck.workers(2):
        np.testing.assert_array_equal(mapped(files), expected)


def test_a_cluster_gives_the_same_bits(tmp_path, expected):
    with local_cluster():
        layers = mapped(write(CUBE, tmp_path / "in"), chunk_size=24)
    np.testing.assert_array_equal(layers, expected)


def test_margins_give_what_a_plain_read_gives():
    image, margins = open_source(CUBE[0]), Margins((16, 32), 6)
    for window in [*image.grid.window.tiles(16, 32), Window(3, 3, 9, 9)]:
        np.testing.assert_array_equal(margins.read(0, image, window), image.read(window.grow(6)))


def test_an_area_of_interest_that_changed_whole(expected):
    box = 5e5 + 20 * 13, 5e6 - 20 * 21, 5e5 + 20 * 25, 5e6 - 20 * 11
    np.testing.assert_array_equal(mapped(CUBE, aoi=box), expected[:, 11:21, 13:25])
    np.testing.assert_array_equal(found(CUBE, aoi=box).x, CUBE.x[13:25])


def test_small_patches_are_dropped():
    cube = CUBE.copy()
    cube.values[5:, 30:34, 30:34] -= 8
    assert found(cube).date[31, 31] > 0
    totals = ck.series(cube, "when.tif", min_area=2)
    assert not read("when.tif")[[0, 1, 3, 4, 5], 26:].any()
    assert totals.hectares[datetime.date(2022, 3, 28)] == pytest.approx(12 * 14 * 0.04, rel=0.15)
    np.testing.assert_array_equal(read("when.tif"), found(cube, min_area=2).to_dataarray())


@pytest.mark.parametrize(
    ("cube", "message"),
    [
        (CUBE[:5], "too-few-dates"),
        (CUBE[0], "cube-timeless"),
        (CUBE.drop_vars("time"), "cube-bad-times"),
        (CUBE * np.nan, "no-valid-pixels"),
        (CUBE.where(CUBE.time < CUBE.time[4]), "series-no-history"),
        (CUBE.where(CUBE.time != CUBE.time[4], 10 ** (CUBE / 10)), "units-differ"),
        (CUBE.values, "stack-undated"),
    ],
)
def test_bad_stacks_are_refused_with_the_cause(cube, message):
    with refused(message):
        mapped(cube)


def test_a_file_with_no_date_is_named_and_no_input_is_replaced(tmp_path):
    files = write(CUBE, tmp_path / "in")
    with refused("output-is-input", OutputError):
        ck.series(tmp_path / "in", "in/2022-01-03.tif", overwrite=True)
    (tmp_path / "in/2022-01-03.tif").rename("in/first.tif")
    with refused("date-missing"):
        mapped(files)


def test_the_reference_points_of_a_real_stack(real_data):
    folder = real_data / "series/s1_myanmar"
    points = np.genfromtxt(folder / "reference.csv", str, delimiter=",", skip_header=1)
    dates = [read(path) / 100 for path in sorted(folder.glob("*.tif"))]
    days = np.array([path.stem for path in sorted(folder.glob("*.tif"))], "M8[ns]")
    cube = xr.DataArray(np.float32(dates), {"time": days}, ("time", "band", "y", "x"))
    codes = found(cube.where(cube > -300)).date.values[*points[:, 2:4].astype(int).T]
    text = [f"{c // 10000}-{c // 100 % 100:02}-{c % 100:02}" if c > 0 else "NaT" for c in codes]
    truth = points[:, 4].astype("M8[D]")
    assert (abs(np.array(text, "M8[D]") - truth) <= np.timedelta64(90, "D")).sum() >= 80
    assert (np.isnat(truth) & np.isin(codes // 10000, (2016, 2017))).sum() <= 5
