import os
import pickle
import re
import subprocess
import sys
import uuid

import numpy as np
import pytest
import shapely
from numpy.testing import assert_allclose

import changekit as ck
from changekit.io import credentials
from changekit.io.remote import with_defaults
from changekit.io.stac.items import granule_of
from changekit.io.vectors.vector_input import read_layer
from tests.helpers import CRS, refused, write_tif
from tests.images import told
from tests.products import builders as build
from tests.products.builders import clouded, opened, repointed, write_item
from tests.products.server import KEY, SIGNATURE, TOKEN

TRUE = build.reflectance()


@pytest.fixture(scope="module")
def item(server):
    return write_item(server.folder / "scene", TRUE, stored_offset=1000)


@pytest.fixture
def run():
    """A part of an address that GDAL has not cached."""
    return uuid.uuid4().hex


@pytest.fixture
def planetary(server, item, run, signer, monkeypatch):
    """An Item whose files need a signature, with the storage and the signer both on loopback."""
    storage = rf"http://{server.host}/(?P<account>\w+)/(?P<container>signed)/"
    monkeypatch.setattr(credentials, "STORAGE", re.compile(storage))
    signer.sas_url, signer.subscription_key = f"http://{server.host}/{run}/sign", KEY
    return repointed(item, f"http://{server.host}/{run}/signed/scene")


def test_an_item_at_an_address(server, item, run):
    values, _ = opened(f"http://{server.host}/{run}/open/scene/item.json", bands=["red"])
    assert_allclose(values, clouded(TRUE[2:3]), atol=1e-6)
    asked = {entry["path"].rpartition("/")[2] for entry in server.requests(run)}
    assert asked == {"item.json", "B04.tif", "SCL.tif"}


def test_an_asset_whose_crs_is_in_a_side_file(server, run):
    write_tif(server.folder / "bare.tif", TRUE[2], profile="BASELINE")
    href = f"http://{server.host}/{run}/open/bare.tif"
    assert opened({"id": "a", "assets": {"red": {"href": href}}})[1].grid.crs == CRS


def test_only_azure_storage_is_signed():
    found = credentials.STORAGE.match(
        "https://sentinel2l2a01.blob.core.windows.net/sentinel2-l2/a.tif"
    )
    assert found.groups() == ("sentinel2l2a01", "sentinel2-l2")
    assert not credentials.STORAGE.match("https://a.blob.core.windows.net.example.org/b/c.tif")


def test_one_signature_serves_all_files_and_the_key_goes_only_to_the_signer(planetary, server, run):
    assert_allclose(opened(planetary)[0], clouded(TRUE), atol=1e-6)
    (signing,) = server.requests(f"{run}/sign/")
    assert signing["path"].endswith(f"/sign/{run}/signed")
    assert not any(KEY in str(entry) for entry in server.requests(f"{run}/signed/"))


def test_a_signature_is_renewed_before_it_ends(planetary, server, run, signer):
    signer.sas_url = f"http://{server.host}/brief{run}/sign"
    for asset in planetary["assets"].values():
        asset["href"] += "?se=2020-01-01T00%3A00%3A00Z&sig=stale"
    assert_allclose(opened(planetary, bands=["red"])[0], clouded(TRUE[2:3]), atol=1e-6)
    assert len(server.requests(f"brief{run}/sign/")) > 1


def test_the_key_follows_no_redirect(planetary, server, other_server, run, signer):
    signer.sas_url = f"http://{server.host}/{run}/moved-{other_server.host.split(':')[1]}"
    with refused("signer-redirects"):
        opened(planetary)
    assert not other_server.requests(run)


def test_a_silent_signer_is_given_up(planetary, server, run, signer, monkeypatch):
    monkeypatch.setattr(credentials, "SIGNER_TIMEOUT", 0.05)
    monkeypatch.setattr("urllib3.Retry.get_backoff_time", lambda retry: 0)
    signer.sas_url = f"http://{server.host}/{run}/silent"
    with refused("signing-failed") as refusal:
        opened(planetary)
    assert "timed out" in refusal.value.notice.values["cause"]


def test_a_worker_needs_no_environment(planetary, item, server, run, monkeypatch, tmp_path):
    monkeypatch.setenv("CHANGEKIT_TOKENS", f"{server.host}={TOKEN}")
    private = repointed(item, f"http://{server.host}/{run}/private/scene")
    pair = ck.open_pair(planetary, private, bands="red", mask_buffer=0)
    (tmp_path / "pair").write_bytes(pickle.dumps(pair))
    program = (
        "import pickle, re, numpy; from changekit.io import credentials;"
        f"credentials.STORAGE = re.compile({credentials.STORAGE.pattern!r});"
        "pair = pickle.load(open('pair', 'rb'));"
        "numpy.save('read', pair.read(pair.grid.window))"
    )
    bare = {key: value for key, value in os.environ.items() if not re.match("PC_|CHANGEKIT", key)}
    bare["PC_SDK_SAS_URL"] = f"http://{server.host}/no/sign"  # which would refuse
    bare["PYTHONPATH"] = os.pathsep.join(sys.path)
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=bare, check=True)
    assert_allclose(np.load(tmp_path / "read.npy"), [clouded(TRUE[2:3])] * 2, atol=1e-6)


def test_no_secret_reaches_an_output_or_a_message(
    planetary, item, server, run, signer, monkeypatch, tmp_path
):
    monkeypatch.setenv("CHANGEKIT_TOKENS", f"{server.host}={TOKEN}")
    private = f"http://{server.host}/{run}/private/scene/item.json?{SIGNATURE}"
    with told() as messages:
        ck.detect(planetary, private, tmp_path / "map.tif", report=tmp_path / "report.html")
    planetary["assets"]["red"]["href"] += ".absent.tif"
    with refused("server-lacks-file") as failure:
        opened(planetary)
    assert "absent" in failure.value.notice.subject
    signer.sas_url = f"http://{server.host}/other{run}/sign"
    signer.subscription_key = "wrong-secret"
    with refused("signing-failed") as refusal:
        opened(planetary)
    assert "secret" not in f"{messages} {failure.value} {refusal.value}"
    assert not any(b"-secret" in path.read_bytes() for path in tmp_path.iterdir())


def test_a_token_goes_only_to_its_host(server, other_server, item, run, monkeypatch):
    mixed = repointed(item, f"http://{server.host}/{run}/private/scene")
    with refused("server-refuses"):
        opened(repointed(item, f"http://{server.host}/other{run}/private/scene"))
    moved = f"http://{server.host}/{run}/moved-{other_server.host.split(':')[1]}"
    mixed["assets"]["red"]["href"] = f"{moved}/scene/B04.tif"
    mixed["assets"]["nir"]["href"] = f"http://{other_server.host}/{run}/open/scene/B08.tif"
    monkeypatch.setenv("CHANGEKIT_TOKENS", f"example.invalid=x, {server.host}={TOKEN}")
    assert_allclose(opened(mixed)[0], clouded(TRUE), atol=1e-6)
    assert_allclose(opened(f"{moved}/scene/item.json")[0], clouded(TRUE), atol=1e-6)
    assert other_server.requests(f"{run}/open/scene/B04")
    assert not any(TOKEN in entry["headers"] for entry in other_server.requests(run))


def test_a_token_is_not_sent_in_the_clear(monkeypatch):
    monkeypatch.setenv("CHANGEKIT_TOKENS", "data.invalid=abc==")
    for name in "https://data.invalid/a.tif", "/vsizip//vsicurl/https://data.invalid/a.zip/b.tif":
        assert credentials.authorization(name) == {"Authorization": "Bearer abc=="}
    for name in "data.invalid@other.invalid/a.tif", "other.invalid/https://data.invalid/a.tif":
        assert not credentials.authorization(f"https://{name}")
    with refused("token-unencrypted"):
        credentials.authorization("http://data.invalid/a.tif")


@pytest.mark.parametrize("keys", [False, True])
def test_s3_is_anonymous_unless_there_are_keys(server, item, run, monkeypatch, keys):
    if keys:
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "an-id")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "a-secret")
    values, _ = opened(repointed(item, f"s3://{run}/open/scene"), bands=["red"])
    assert_allclose(values, clouded(TRUE[2:3]), atol=1e-6)
    assert {"an-id" in entry["headers"] for entry in server.requests(run)} == {keys}


def test_nobody_pays_for_a_bucket_unasked(server, item, run, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "an-id")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "a-secret")
    paid = repointed(item, f"s3://{run}/paid/scene")
    with refused("bucket-refuses"):
        opened(paid, bands=["red"])
    monkeypatch.setenv("AWS_REQUEST_PAYER", "requester")
    assert_allclose(opened(paid, bands=["red"])[0], clouded(TRUE[2:3]), atol=1e-6)


def test_a_bucket_that_is_not_amazons(server, item, run, monkeypatch):
    elsewhere = repointed(item, f"s3://{run}/open/scene")
    scheme = {"type": "custom-s3", "platform": f"http://{server.host}"}
    elsewhere["properties"]["storage:schemes"] = {"own": scheme}
    for asset in elsewhere["assets"].values():
        asset["storage:refs"] = ["own"]
    assert_allclose(opened(elsewhere, bands=["red"])[0], clouded(TRUE[2:3]), atol=1e-6)
    monkeypatch.delenv("AWS_S3_ENDPOINT")  # so from here on, nothing may be opened
    with refused("bucket-elsewhere") as refusal:
        granule_of(elsewhere, "a.json")
    assert refusal.value.notice.values == {"host": server.host}
    copernicus = "eodata.dataspace.copernicus.eu"
    credentials.check_endpoint("s3://eodata/a.jp2", f"https://{copernicus}", {})
    assert with_defaults("s3://eodata/a.jp2", {})["AWS_S3_ENDPOINT"] == copernicus
    assert with_defaults("s3://eodata/a.jp2", {"AWS_S3_ENDPOINT": "a"})["AWS_S3_ENDPOINT"] == "a"


def test_a_token_serves_plain_addresses_and_goes_nowhere_else(
    server, other_server, item, run, monkeypatch
):
    monkeypatch.setenv("CHANGEKIT_TOKENS", f"{server.host}={TOKEN}")
    private, public = (
        f"http://{server.host}/{run}/private",
        f"http://{other_server.host}/{run}/open",
    )
    (server.folder / "area.geojson").write_text(shapely.to_geojson(shapely.box(14, 44, 16, 46)))
    (server.folder / "points.csv").write_text("row,col,class\n1,2,change\n")
    for first, second in (private, public), (public, private):
        pair = ck.open_pair(f"{first}/scene/B04.tif", f"{second}/scene/B08.tif")
        assert np.isfinite(pair.read(pair.grid.window)).all()
        for name in "area.geojson", "points.csv":
            assert len(read_layer(f"{first}/{name}", None).geometries) == 1
    source = f"<SourceFilename>/vsicurl/{public}/scene/B03.tif</SourceFilename>"
    (server.folder / "a.vrt").write_text(
        '<VRTDataset rasterXSize="9" rasterYSize="9"><VRTRasterBand dataType="Float32">'
        f"<SimpleSource>{source}</SimpleSource></VRTRasterBand></VRTDataset>"
    )
    with refused("token-would-spread"):
        ck.open_raster(f"{private}/a.vrt")
    assert other_server.requests(f"{run}/open/area.geojson")
    assert not any(TOKEN in entry["headers"] for entry in other_server.requests(run))
