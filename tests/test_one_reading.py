"""Every way in reads the same files to the same values, with the same pixels unseen."""

import numpy as np
import pytest
import rioxarray
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import changekit as ck
from changekit.io.opening import open_cube
from tests.helpers import read_tif, write_tif
from tests.images import terrain

DAYS = np.datetime64("2023-05-01") + 16 * np.arange(8)
COUNTS = (terrain((64, 64), 2) * 10 + 1000).astype("int16")
DECLARED, FILL, MASKED = np.s_[:8], np.s_[:, :6], np.s_[:, 56:]
UNSEEN = np.zeros((64, 64), bool)
UNSEEN[DECLARED] = UNSEEN[FILL] = UNSEEN[MASKED] = True
ROWS, COLUMNS = np.indices((64, 64))
UNSEEN |= np.hypot(ROWS - 50, COLUMNS - 30) <= 2  # round one pixel of cloud


def counts_on(at):
    counts = COUNTS + np.random.default_rng(at).integers(-20, 20, COUNTS.shape, "int16")
    counts[1, 20:40, 20:40] -= 900 * (at >= 4)
    return counts


def declare(out):
    out.descriptions, out.scales, out.offsets = ("red", "nir", "SCL"), (1e-4,) * 3, (-0.1,) * 3


@pytest.fixture
def files(tmp_path):
    paths = []
    for at, day in enumerate(DAYS):
        stored = np.concatenate([counts_on(at), np.full((1, 64, 64), 4, "int16")])
        stored[:2, *FILL], stored[2, 50, 30] = 0, 9
        stored[:2, DECLARED] = -1
        (tmp_path / str(day)).mkdir()
        paths.append(write_tif(tmp_path / f"{day}/tile.tif", stored, nodata=-1, edit=declare))
    return paths


def test_detect_series_batch_and_the_accessor_read_alike(tmp_path, files):
    mask = np.zeros((64, 64), "uint8")
    mask[:, 58:] = 1
    reading = {"bands": "nir,red", "mask": write_tif(tmp_path / "m.tif", mask), "mask_buffer": 2}
    true = np.where(UNSEEN, np.nan, [counts_on(at)[::-1] * 1e-4 - 0.1 for at in range(8)])
    arrays = [rioxarray.open_rasterio(path, chunks=32) for path in files]
    stack = xr.concat(arrays, xr.DataArray(DAYS.astype("M8[ns]"), dims="time"))

    for dates in files, arrays:
        pair = ck.open_pair(dates[0], dates[-1], **reading)
        assert_allclose(pair.read(pair.grid.window), true[[0, -1]], atol=1e-6)
    for dates in files, stack:
        cube = open_cube(dates, **reading)
        assert_allclose(list(cube.dates(cube.grid.window)), true, atol=1e-6)
        assert cube.radiometry[0] == pair.radiometry[0]

    ck.detect(files[0], files[-1], tmp_path / "pair.tif", **reading)
    change = read_tif(tmp_path / "pair.tif")
    assert_array_equal(change == 255, UNSEEN)
    assert (change[20:40, 20:40] == 1).mean() > 0.9
    ck.batch.detect(files[0].parent, files[-1].parent, tmp_path / "maps", **reading)
    assert_array_equal(read_tif(tmp_path / "maps/tile.tif"), change)
    assert_array_equal(arrays[0].changekit.detect(arrays[-1], **reading), change)

    ck.series(files, tmp_path / "when.tif", **reading)
    when = read_tif(tmp_path / "when.tif")
    assert_array_equal(when == -1, UNSEEN)
    assert_array_equal(stack.changekit.series(**reading).date, when)
    for array in arrays:
        array.close()
