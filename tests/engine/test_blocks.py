from functools import partial

import dask
import dask.array as da
import geopandas
import numpy as np
import pytest
import shapely
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from changekit.engine.graph import from_windows
from changekit.engine.workers import workers
from changekit.io.arrays import as_dataarray
from changekit.io.opening import open_pair
from changekit.support.grid import Grid
from tests.blocks import job_of
from tests.helpers import CRS, TRANSFORM, write_tif

SHAPE = 45, 70
BEFORE, AFTER = np.random.default_rng(0).integers(1, 200, (2, 2, *SHAPE)).astype(np.float32)
BEFORE[0, 10:14, 20:25] = AFTER[1, 30, 69] = np.nan


def window_sums(halo, before, after):
    """Sums of whole numbers, so exact in any order."""
    values = np.stack([np.nan_to_num(before.sum(0)), np.nan_to_num(after[0])])
    sums = ndimage.correlate(values, np.ones((1, 2 * halo + 1, 2 * halo + 1)), mode="constant")
    return sums[:, halo : sums.shape[1] - halo, halo : sums.shape[2] - halo]


def expected(halo):
    gaps = np.isnan(BEFORE + AFTER).any(0)
    padding = (0, 0), (halo, halo), (halo, halo)
    return window_sums(halo, *(np.pad(np.where(gaps, 0, d), padding) for d in (BEFORE, AFTER)))


def lazy(values, chunks):
    grid = Grid(values.shape[1:], TRANSFORM, CRS)
    return as_dataarray(da.from_array(values, chunks), grid, nodata=np.nan)


def mapped(pair, halo, **options):
    return job_of(partial(window_sums, halo), pair, halo=halo, layers="ab", **options).to_dask()


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    return write_tif(folder / "a.tif", BEFORE), write_tif(folder / "b.tif", AFTER)


@pytest.mark.parametrize("chunk_size", [None, 4, 16, 45, 1000])
@pytest.mark.parametrize("halo", [0, 6])
def test_any_chunk_size_gives_the_whole_array_result(files, halo, chunk_size):
    result = mapped(open_pair(*files), halo, chunk_size=chunk_size)
    np.testing.assert_array_equal(result.compute(), expected(halo))


@pytest.mark.parametrize("chunk_size", [None, 16])
@pytest.mark.parametrize("alignment", [1, 8])
def test_a_streamed_area_is_that_part_of_the_whole(files, chunk_size, alignment):
    inside = shapely.box(500_130, 4_999_700, 500_590, 4_999_950) - shapely.box(
        0, 0, 500_200, 4_999_800
    )
    pair = open_pair(*files, aoi=geopandas.GeoDataFrame(geometry=[inside], crs=CRS))
    layout = {"halo": 3, "layers": "ab", "alignment": alignment, "chunk_size": chunk_size}
    job, blocks = job_of(partial(window_sums, 3), pair, **layout), {}
    job.stream(lambda window, layers: layers, blocks.__setitem__, "")
    wanted = expected(3)[:, 5:30, 13:59]
    wanted[:, 15:, :7] = np.nan
    np.testing.assert_array_equal(blocks[job.grid.window], wanted)


@settings(max_examples=10)
@given(
    st.integers(0, 9), st.integers(12, 80), st.integers(7, 50), st.integers(7, 80), st.booleans()
)
def test_dask_arrays_in_any_chunks_give_the_same(files, halo, chunk_size, rows, columns, one_file):
    after = files[1] if one_file else lazy(AFTER, (2, columns, rows))
    result = mapped(open_pair(lazy(BEFORE, (1, rows, columns)), after), halo, chunk_size=chunk_size)
    np.testing.assert_array_equal(result.compute(), expected(halo))


def test_a_users_graph_stays_lazy_and_each_chunk_is_computed_once():
    computed, schedules = [], []

    def note(block):
        computed.append(block.shape)
        return block

    def scheduler(graph, keys, **options):
        schedules.append(keys)
        return dask.get(graph, keys)

    before = lazy(BEFORE, (2, 15, 35))
    before = before.copy(data=before.data.map_blocks(note, meta=BEFORE[:0]))
    pair = open_pair(before, lazy(AFTER, -1))
    computed.clear()
    with dask.config.set(scheduler=scheduler):
        result = mapped(pair, 3, chunk_size=20)
        assert not computed
        result.compute()
    assert (len(computed), len(schedules)) == (6, 1)


def test_workable_chunks_of_the_user_are_kept():
    image = xr.DataArray(da.ones((900, 900), chunks=300), dims=("y", "x"))
    assert mapped(open_pair(image, image), 1).chunks[1:] == image.chunks


def test_a_result_of_the_wrong_shape_is_caught():
    result = from_windows(lambda window: np.zeros((2, 2)), ((3,), (3,)), "f4")
    with pytest.raises(ValueError, match="expected a block"):
        result.compute()


def test_a_file_rewritten_under_its_name_is_read_afresh(tmp_path):
    for values in (BEFORE, AFTER):
        path = write_tif(tmp_path / "a.tif", values[0, :9, :9], compress="deflate")
        with workers(1):
            read = job_of(lambda a, b: a[0], open_pair(path, path)).to_dask()[0]
            np.testing.assert_array_equal(read.compute(), values[0, :9, :9])
