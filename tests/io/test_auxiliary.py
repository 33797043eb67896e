import datetime

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

from changekit.imagery.band_roles import is_auxiliary
from changekit.io.opening import open_dates, open_image, open_pair
from tests.helpers import refused, warned, write_tif
from tests.images import named, terrain, whole

pytestmark = pytest.mark.filterwarnings("error::changekit.errors.ChangekitWarning")

STORED = terrain()
AUXILIARY = """SCL QA60 MSK_CLDPRB MSK_CLASSI_OPAQUE AOT WVP TCI_R QA_PIXEL SR_QA_AEROSOL ST_QA
    ST_CDIST SR_ATMOS_OPACITY BQA SZA angle localIncidenceAngle dataMask cloud_probability cs_cdf
    Fmask sur_refl_qc_500m state_1km layover_shadow_mask CLP valid"""
MEASURED = """B1 B8A SR_B4 ST_B10 coastal_aerosol cirrus Sigma0_VV VH_db NDVI red_masked nir08
    B4_cloud_free elevation temperature rededge1 pan sur_refl_b01 band_1 gray lwir11 albedo"""


def test_names():
    names = AUXILIARY.split() + MEASURED.split()
    assert list(filter(is_auxiliary, names)) == AUXILIARY.split()


def test_auxiliary_bands_are_left_out_unless_they_are_wanted(tmp_path):
    names = ("B4", "AOT", "B8")
    path = write_tif(tmp_path / "a.tif", STORED, edit=named(*names))
    files = [
        write_tif(tmp_path / f"x_{n}.tif", band) for n, band in zip(names, STORED, strict=True)
    ]
    dataset = xr.Dataset({n: (("y", "x"), band) for n, band in zip(names, STORED, strict=True)})
    for source in (path, files, dataset):
        with warned("bands-auxiliary"):
            assert_array_equal(open_pair(source, source).sample()[0][1], STORED[::2])
    assert_array_equal(open_pair(path, path, bands="1,2").sample()[0][1], STORED[:2])
    assert_array_equal(whole(path), STORED)
    for model in (names, (None,) * 3):
        assert open_dates(path, path, trained_on=(model, model)).after.count == 3
    alone = write_tif(tmp_path / "b.tif", STORED[:2], edit=named("water_prob", "tree_prob"))
    assert open_pair(alone, alone).after.count == 2


DAYS = [datetime.date(2020, 1, day) for day in (1, 2, 3)]


@pytest.mark.parametrize(
    ("dim", "coords"),
    [
        *((name, {}) for name in ("t", "Time", "date", "year", "valid_time", "step")),
        ("scene", {"scene": DAYS}),
        ("scene", {"taken": ("scene", np.array(DAYS, "M8[ns]"))}),
        ("z", {"z": ("z", [0, 1, 2], {"units": "days since 2020-01-01"})}),
    ],
)
def test_an_axis_of_time_under_any_name(tmp_path, dim, coords):
    array = xr.DataArray(STORED, coords, (dim, "y", "x"), name="red")
    with refused("array-has-times"):
        open_image(array)
    assert_array_equal(whole(array.isel({dim: [1]})), STORED[1:2])
    if dim != "scene":
        axes = {"y": -np.arange(96.0), "x": np.arange(120.0), dim: coords.get(dim, [0, 1, 2])}
        array.assign_coords(axes).to_netcdf(tmp_path / "a.nc", engine="scipy")
        with refused("bands-are-times"):
            open_image(tmp_path / "a.nc")
        assert_array_equal(whole(tmp_path / "a.nc", bands=2), STORED[1:2])


def test_bands_that_are_named_after_dates(tmp_path):
    names = named("20200101T101021_B4", "20200101T101021_B8", "20200111T101021_B4")
    with refused("bands-are-times"):
        open_pair(write_tif(tmp_path / "a.tif", STORED, edit=names), STORED)
