"""Runs that are really killed, and writes and reads that really fail."""

import multiprocessing
import os
import signal
import sys
import threading

import dask.array as da
import numpy as np
import pytest

from changekit.engine import cache
from changekit.engine.workers import workers
from changekit.io.arrays import as_dataarray
from changekit.io.opening import open_pair
from changekit.io.write import write_raster
from changekit.support.grid import Grid
from tests.blocks import job_of
from tests.helpers import CRS, TRANSFORM, read_tif, refused, watching, write_tif

resource = pytest.importorskip("resource", reason="needs POSIX signals and limits")

GRID = Grid((1024, 1024), TRANSFORM, CRS)
NOISE = np.random.default_rng(0).integers(0, 200, GRID.shape, np.uint8)
OLD = {"m.tif": b"old map", "m.tif.aux.xml": b"old names"}


@pytest.fixture
def target(tmp_path):
    (tmp_path / "out").mkdir()
    for name, content in OLD.items():
        (tmp_path / "out" / name).write_bytes(content)
    return tmp_path / "out" / "m.tif"


def contents(folder):
    return {path.name: path.is_dir() or path.read_bytes() for path in folder.iterdir()}


def lazy(values=NOISE):
    return as_dataarray(da.from_array(values, 256), GRID)


def in_a_process(function, *arguments):
    """The exit code. A server that has done the imports starts each process quickly."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["changekit.io.write", "changekit.imagery.blocks"])
    process = context.Process(target=function, args=arguments)
    process.start()
    process.join(300)
    return process.exitcode


def signalled_halfway(target, number):
    signal.signal(signal.SIGINT, signal.default_int_handler)

    def watch(window):
        if window[:2] == (512, 0):
            signal.pthread_kill(threading.main_thread().ident, number)

    try:
        with workers(2), watching(watch):
            write_raster(lazy(), target, overwrite=True)
    except KeyboardInterrupt:
        sys.exit(130)


def on_a_full_disk(target, values, limits):
    for limit in limits:
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
        with refused("output-incomplete"):
            write_raster(lazy(values), target, overwrite=True)


@pytest.mark.parametrize(("name", "code"), [("SIGINT", 130), ("SIGTERM", 143)])
def test_an_interrupted_run_leaves_no_trace(target, name, code):
    assert in_a_process(signalled_halfway, target, signal.Signals[name]) == code
    assert contents(target.parent) == OLD


def test_a_killed_run_spares_the_output_and_the_next_run_tidies_up(target):
    assert in_a_process(signalled_halfway, target, signal.SIGKILL) == -signal.SIGKILL
    left = contents(target.parent)
    assert len(left) == 3 and left.items() > OLD.items()
    write_raster(lazy(), target, overwrite=True)
    assert list(contents(target.parent)) == ["m.tif"]
    np.testing.assert_array_equal(read_tif(target), NOISE)


@pytest.mark.parametrize("values", [NOISE, NOISE.astype(np.float32), NOISE | 255])
def test_a_disk_that_fills_at_any_point_is_noticed(tmp_path, target, values):
    write_raster(lazy(values), tmp_path / "whole.tif")
    size = (tmp_path / "whole.tif").stat().st_size
    limits = [0, 100, *(size * eighths // 8 for eighths in range(1, 8)), size - 200, size - 1]
    assert in_a_process(on_a_full_disk, target, values, limits) == 0
    assert contents(target.parent) == OLD


def test_an_input_cut_short_halfway_is_named(tmp_path, target, monkeypatch):
    monkeypatch.setattr(cache, "CAPACITY", 0)  # opening the pair reads a scene this small whole
    tall = np.tile(NOISE[:, :512], (4, 1))
    source = write_tif(tmp_path / "a.tif", tall, tiled=True, compress="deflate", zlevel=1)
    pair = open_pair(source, source)
    copy = job_of(lambda a, b: a[0], pair, chunk_size=512).to_dask()
    os.truncate(source, source.stat().st_size // 2)
    with refused("file-damaged") as refusal:
        write_raster(as_dataarray(copy, pair.grid), target, overwrite=True)
    assert "a.tif" in refusal.value.notice.subject
    assert contents(target.parent) == OLD


def test_a_read_error_in_a_users_graph_is_not_blamed_on_the_disk(target):
    def read(block, block_id):
        if block_id == (2, 2):
            raise ConnectionError("the server hung up")
        return block

    array = lazy().copy(data=lazy().data.map_blocks(read, meta=NOISE[:0]))
    with refused("input-failed-midway"):
        write_raster(array, target, overwrite=True)
    assert contents(target.parent) == OLD


def on_a_full_disk_with_a_log(target, log):
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT), 2)
    on_a_full_disk(target, NOISE, [100_000])


def test_a_full_disk_gives_the_error_and_nothing_else(tmp_path, target):
    assert in_a_process(on_a_full_disk_with_a_log, target, tmp_path / "log") == 0
    assert (tmp_path / "log").read_text() == ""
