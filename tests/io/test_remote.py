import os
import pickle
import re
import signal
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import rasterio
import rasterio.shutil
from numpy.testing import assert_array_equal

from changekit.errors import InputError
from changekit.io.arrays import open_raster
from changekit.io.opening import open_image
from changekit.io.remote import users_settings
from changekit.io.sources import open_source
from tests.helpers import refused, write_tif
from tests.images import terrain, whole

STORED = terrain((600, 600), 1)
QUICK = {"GDAL_HTTP_RETRY_DELAY": "0.001"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    rasterio.shutil.copy(write_tif(folder / "plain.tif", STORED), folder / "a.tif", driver="COG")
    rasterio.shutil.copy(folder / "plain.tif", folder / "b.img", driver="ENVI")
    (folder / "plain.tif.aux.xml").write_text(
        '<PAMDataset><PAMRasterBand band="1"><Scale>2</Scale></PAMRasterBand></PAMDataset>'
    )
    command = [sys.executable, Path(__file__).with_name("server.py"), folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        yield f"http://127.0.0.1:{int(process.stdout.readline())}", folder
        process.kill()


@pytest.fixture
def served(server, monkeypatch):
    """An address that GDAL has never seen, and the log of what is asked of it."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    name = uuid.uuid4().hex
    return f"{server[0]}/{name}", server[1] / f"{name}.log"


@pytest.mark.parametrize("query", ["", "?signature=a,b"])
def test_an_address_costs_few_requests(served, query):
    root, log = served
    image = open_image(f"{root}/ok/a.tif{query}")
    assert (image.name, image.files) == (f"{root}/ok/a.tif", ())
    assert_array_equal(image.read(image.grid.window), STORED)
    assert log.read_text().count("HEAD") <= 4


def test_so_does_an_address_in_a_vrt(served, tmp_path):
    source = f"<SourceFilename>/vsicurl/{served[0]}/ok/a.tif</SourceFilename>"
    (tmp_path / "a.vrt").write_text(
        '<VRTDataset rasterXSize="600" rasterYSize="600"><VRTRasterBand dataType="Float32">'
        f"<SimpleSource>{source}</SimpleSource></VRTRasterBand></VRTDataset>"
    )
    assert_array_equal(whole(tmp_path / "a.vrt"), STORED)
    assert served[1].read_text().count("HEAD") <= 8


def test_side_files_are_still_found(served):
    assert_array_equal(whole(f"{served[0]}/ok/plain.tif"), 2 * STORED)
    assert_array_equal(whole(f"{served[0]}/ok/b.img"), STORED)


@pytest.mark.parametrize(
    ("manner", "said"),
    [
        ("404", "404.*check the address"),
        ("403", "403.*credentials"),
        ("503", "503.*busy"),
        ("stall", "stalled"),
        ("403-late", "server stopped"),
        ("503-late", "server stopped"),
    ],
)
def test_a_server_is_blamed_and_not_the_file(served, manner, said):
    with rasterio.Env(GDAL_HTTP_LOW_SPEED_TIME=1, **QUICK), pytest.raises(InputError) as raised:
        whole(f"{served[0]}/{manner}/a.tif?secret=1")
    assert raised.match(said) and not {"damaged", "secret"} & set(str(raised.value).split())


def test_access_that_ends_during_a_run_is_named(served):
    with rasterio.Env(GDAL_HTTP_HEADERS="X-Token: open sesame"):
        image = open_source(f"{served[0]}/token/a.tif")
    with rasterio.Env(GDAL_HTTP_HEADERS="X-Token: old"), refused("server-refuses"):
        image.read(image.grid.window)


@pytest.mark.parametrize("how", ["Env", "variable"])
def test_headers_travel_with_the_image(served, how):
    settings = {"GDAL_HTTP_HEADERS": "X-Token: open sesame"}
    with pytest.MonkeyPatch.context() as patch, rasterio.Env(**settings if how == "Env" else {}):
        if how == "variable":
            patch.setenv(*settings.popitem())
        sent = pickle.dumps(open_source(f"{served[0]}/token/a.tif"))
    image = pickle.loads(sent)
    with ThreadPoolExecutor(1) as pool:
        assert_array_equal(pool.submit(image.read, image.grid.window).result(), STORED)


def test_headers_reach_the_workers_of_a_cluster(served):
    distributed = pytest.importorskip("distributed")
    with rasterio.Env(GDAL_HTTP_HEADERS="X-Token: open sesame"):
        array = open_raster(f"{served[0]}/token/a.tif", units="linear")
    options = {"n_workers": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.Client(**options):
        assert_array_equal(array.compute(), STORED)


def test_a_refusal_is_not_remembered(served):
    with refused("server-refuses"):
        whole(address := f"{served[0]}/token/a.tif")
    with rasterio.Env(GDAL_HTTP_HEADERS="X-Token: open sesame"):
        assert_array_equal(whole(address), STORED)


def test_the_users_retries_are_not_overridden(served):
    with rasterio.Env(GDAL_HTTP_MAX_RETRY=0), pytest.raises(InputError):
        whole(f"{served[0]}/503/a.tif")
    assert served[1].read_text().count("HEAD") == 1
    with rasterio.Env(GDAL_HTTP_MAX_RETRY=6, **QUICK), pytest.raises(InputError):
        whole(f"{served[0]}/502/a.tif")
    assert served[1].read_text().count("HEAD") == 1 + 7


def test_credentials_travel_only_with_an_address_of_their_store(monkeypatch):
    monkeypatch.setenv("AWS_SESSION_TOKEN", "made up")
    names = ("s3://bucket/a.tif", "/vsis3/bucket/a.tif", "https://host/s3/a.tif", "a.tif")
    assert ["AWS_SESSION_TOKEN" in users_settings(name) for name in names] == [1, 1, 0, 0]


WAITING = """
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
from changekit.engine.interrupts import threads_for_a_run
from changekit.io.opening import open_image
try:
    if sys.argv[2] == "in a pool":
        with threads_for_a_run(1) as pool:
            pool.submit(open_image, sys.argv[1]).result()
    open_image(sys.argv[1])
except KeyboardInterrupt:
    sys.exit(130)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends a signal")
@pytest.mark.parametrize(("manner", "where"), [("stall", "alone"), ("stall-late", "in a pool")])
def test_ctrl_c_ends_a_wait_for_the_server(served, manner, where):
    root, log = served
    command = [sys.executable, "-c", WAITING, f"{root}/{manner}/a.tif", where]
    with subprocess.Popen(command, env={**os.environ, "GDAL_HTTP_LOW_SPEED_TIME": "100"}) as child:
        stalled = "HEAD" if manner == "stall" else r"GET a.tif [1-9]"
        while not (log.exists() and re.search(stalled, log.read_text())):
            assert child.poll() is None
            time.sleep(0.05)
        child.send_signal(signal.SIGINT)
        assert child.wait(50) == 130
