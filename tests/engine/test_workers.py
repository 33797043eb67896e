import os
import signal
import socket
import subprocess
import sys
import threading
import time
import uuid
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pytest
import xarray as xr
from threadpoolctl import threadpool_info, threadpool_limits

import changekit as ck
from changekit.engine import cluster as parallel
from changekit.engine.graph import stream_windows
from changekit.engine.workers import in_threads, worker_count, workers
from changekit.io.arrays import as_dataarray
from changekit.io.opening import open_pair
from changekit.io.write import write_raster
from changekit.maps.sieve import sieve
from changekit.support.grid import Window
from tests.blocks import job_of
from tests.helpers import read_tif, refused, watching, write_tif
from tests.pairs import make_case

distributed = pytest.importorskip("distributed")


def rows(count):
    return list(Window(0, 0, count, 1).tiles(1, 1))


def test_workers_bounds_every_kind_of_thread_inside_the_block(monkeypatch):
    monkeypatch.setenv("GDAL_NUM_THREADS", "ALL_CPUS")
    everything, meeting = worker_count(), threading.Barrier(3, timeout=60)

    def meet(window):
        meeting.wait()
        return threading.get_ident()

    threads = set()
    with threadpool_limits(2), workers(3):
        stream_windows(meet, rows(12), lambda window, thread: threads.add(thread), "")
        assert {pool["num_threads"] for pool in threadpool_info()} == {1}
        assert os.environ["GDAL_NUM_THREADS"] == "1"
    assert len(threads) == 3
    assert (worker_count(), os.environ["GDAL_NUM_THREADS"]) == (everything, "ALL_CPUS")


@pytest.mark.parametrize("count", [1, 3])
def test_jobs_run_together_on_the_threads_allowed_and_keep_their_order(count):
    together = threading.Barrier(count, timeout=60)

    def job(item):
        together.wait()
        return item, threading.get_ident()

    with workers(count):
        items, threads = zip(*in_threads(job, range(12)), strict=True)
    assert items == tuple(range(12))
    assert len(set(threads)) == count


def test_a_job_starts_no_threads_of_its_own():
    def job(_):
        return set(in_threads(lambda _: threading.get_ident(), range(4))) - {threading.get_ident()}

    assert list(in_threads(job, range(2))) == [set(), set()]


def test_results_are_consumed_as_they_are_made():
    events = []
    with workers(1):
        stream_windows(events.append, rows(30), lambda window, _: events.append(window), "")
    assert [window.top for window in events] == np.repeat(range(30), 2).tolist()


def test_a_walk_stays_a_few_results_ahead_of_its_reader():
    begun = []
    with workers(2):
        ahead = [len(begun) - read for read, _ in enumerate(in_threads(begun.append, range(50)))]
    assert max(ahead) <= 8 and sorted(begun) == list(range(50))


def test_a_local_run_does_not_import_distributed(tmp_path):
    code = (
        "import sys, xarray; from changekit.io.write import write_raster;"
        "write_raster(xarray.DataArray([[1.0]], dims=('y', 'x')), sys.argv[1]);"
        "sys.exit('distributed' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code, tmp_path / "a.tif"]).returncode == 0


def test_no_workers_is_refused():
    with refused("too-few-workers"), workers(0):
        pass


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    monkeypatch.setattr(parallel, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with refused("scheduler-silent"), workers(scheduler=address):
            pass


def test_a_missing_extra_is_named(monkeypatch, cluster):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with (
        refused("cluster-extra-missing"),
        workers(scheduler=cluster.scheduler_address),
    ):
        pass


class Model:
    """Leaves a file in ``folder`` for each block; its worker dies at the block ``fatal``."""

    def __init__(self, folder, fatal=None):
        self.folder, self.fatal = Path(folder), fatal
        self.folder.mkdir()

    def __setstate__(self, state):
        self.__dict__.update(state, copy=uuid.uuid4().hex)

    def __call__(self, before, after):
        (self.folder / f"{os.getpid()} {getattr(self, 'copy', 'original')} {uuid.uuid4()}").touch()
        if self.fatal and len(self.calls()) >= self.fatal and self._first_to_die():
            os.kill(os.getpid(), signal.SIGKILL)
        return before[0, :-2, :-2] > after[0, 2:, 2:]

    def calls(self):
        return [tuple(path.name.split()[:2]) for path in self.folder.glob("* *")]

    def _first_to_die(self):
        try:
            (self.folder / "killed").mkdir()
        except FileExistsError:
            return False
        return True


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        worker_dashboard_address="127.0.0.1:0",
    ) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    dates = np.random.default_rng(0).integers(1, 999, (2, 1280, 1280), np.uint16)
    return open_pair(*(write_tif(folder / f"{n}.tif", date) for n, date in enumerate(dates)))


def change_map(model, pair):
    job = job_of(model, pair, halo=1, dtype=np.uint8, chunk_size=256)
    return as_dataarray(job.to_dask()[0], pair.grid)


@pytest.fixture(scope="module")
def local(tmp_path_factory, pair):
    folder = tmp_path_factory.mktemp("local")
    write_raster(change_map(Model(folder / "calls"), pair), folder / "m.tif")
    return folder / "m.tif"


def test_a_cluster_gives_the_same_map_from_one_copy_of_the_model(tmp_path, cluster, pair, local):
    model, held = Model(tmp_path / "calls"), []

    def watch(window):
        held.append(len(distributed.get_client().futures))

    with workers(scheduler=cluster.scheduler_address), watching(watch):
        write_raster(change_map(model, pair), tmp_path / "m.tif")
    np.testing.assert_array_equal(read_tif(tmp_path / "m.tif"), read_tif(local))
    processes = {int(process) for process, copy in model.calls()}
    assert os.getpid() not in processes
    assert len(set(model.calls())) == len(processes)
    assert held[-1] < 5 < held[0], "blocks that were written are let go"


def test_an_active_client_is_used_and_outlives_a_killed_worker(tmp_path, cluster, pair, local):
    model = Model(tmp_path / "calls", fatal=12)
    with distributed.Client(cluster):
        write_raster(change_map(model, pair), tmp_path / "m.tif")
        write_raster(sieve(tmp_path / "m.tif", min_pixels=9), tmp_path / "sieved.tif")
    assert (model.folder / "killed").exists()
    np.testing.assert_array_equal(read_tif(tmp_path / "m.tif"), read_tif(local))
    np.testing.assert_array_equal(read_tif(tmp_path / "sieved.tif"), sieve(local, min_pixels=9))


def test_a_cluster_does_not_run_far_ahead_of_a_slow_writer(tmp_path, cluster, pair):
    model, ahead = Model(tmp_path / "calls"), []

    def watch(window):
        time.sleep(0 if ahead else 1)
        ahead.append(len(model.calls()) - len(ahead))

    with workers(scheduler=cluster.scheduler_address), watching(watch):
        write_raster(change_map(model, pair), tmp_path / "m.tif")
    assert len(ahead) == 25 and max(ahead) <= 16


def test_a_synchronous_scheduler_is_obeyed(tmp_path):
    threads = set()

    def note(block):
        threads.add(threading.get_ident())
        return block

    values = da.ones((600, 600), chunks=256).map_blocks(note, meta=np.empty((0, 0)))
    with dask.config.set(scheduler="synchronous"):
        write_raster(xr.DataArray(values, dims=("y", "x")), tmp_path / "a.tif")
    assert threads == {threading.get_ident()}


def test_a_whole_job_on_a_cluster_gives_the_same_map_and_report(tmp_path, cluster):
    before, after, _ = make_case((300, 280)).write(tmp_path)

    def job(folder):
        folder.mkdir()
        outputs = {"output": folder / "m.tif", "report": folder / "m.html"}
        found = ck.detect(before, after, **outputs, min_pixels=9, chunk_size=256)
        return found.pixels, read_tif(folder / "m.tif").tobytes(), outputs["report"].read_text()

    here = job(tmp_path / "here")
    with workers(scheduler=cluster.scheduler_address):
        assert job(tmp_path / "there") == here
