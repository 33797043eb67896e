"""What it takes to read an address: a token, a signature, a store's keys, or none of them.

All of it is taken from the environment when a file is opened, as settings for GDAL. These travel
with the image, so the workers of a cluster need no environment of their own.
"""

import os
import re
import threading
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

from changekit.errors import InputError

#: Where Planetary Computer keeps its files.
STORAGE = re.compile(r"https://(?P<account>\w+)\.blob\.core\.windows\.net/(?P<container>[^/]+)/")
#: The buckets that are not Amazon's, with their servers: the Copernicus Data Space Ecosystem's.
ENDPOINTS = {"eodata": "eodata.dataspace.copernicus.eu"}

_SIGNER, _SIGNER_KEY = "PC_SDK_SAS_URL", "PC_SDK_SUBSCRIPTION_KEY"
_AWS_CREDENTIALS = (
    "AWS_ACCESS_KEY_ID",
    "AWS_PROFILE",
    "AWS_ROLE_ARN",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_NO_SIGN_REQUEST",
)
#: Seconds of silence after which a request for a signature is given up, and tried again.
SIGNER_TIMEOUT = 15
#: A signature is renewed when it has fewer seconds left than these.
_LAST_SECONDS = 60
_signing = threading.Lock()
#: The latest token from each address of a signer.
_tokens: dict[str, Any] = {}

#: Seconds to wait for a connection, and for an answer.
TIMEOUT = 30, 120


def authorization(name: str) -> dict[str, str]:
    """The header of the token that CHANGEKIT_TOKENS gives to the host of this address, if any."""
    # GDAL's names may wrap an address, as in /vsizip//vsicurl/https://host/a.zip/b.tif.
    found = re.match(r"[^?]*?(\w+://[^/?#]*)", name)
    if not found or not found[1].startswith(("http://", "https://")):
        return {}
    scheme, _, place = found[1].lower().partition("://")
    place = place.rpartition("@")[2]
    for entry in os.environ.get("CHANGEKIT_TOKENS", "").replace(",", " ").split():
        host, _, token = entry.partition("=")
        if not token or "/" in host:
            raise InputError("tokens-malformed")
        if host.lower() == place:
            if scheme != "https" and place.partition(":")[0] not in ("127.0.0.1", "localhost"):
                raise InputError("token-unencrypted", host)
            return {"Authorization": f"Bearer {token}"}
    return {}


def for_asset(url: str, settings: dict[str, Any]) -> dict[str, Any]:
    """The user's settings, with what an asset of a catalogue needs besides."""
    if url.startswith("s3://") and not _has_aws_credentials(settings):
        return settings | {"AWS_NO_SIGN_REQUEST": "YES"}
    if STORAGE.match(url) and not _is_signed(url):
        from planetary_computer.settings import Settings

        signer = Settings.get()
        return settings | {_SIGNER: signer.sas_url, _SIGNER_KEY: signer.subscription_key or ""}
    return settings


def endpoint_settings(name: str, settings: dict[str, Any]) -> dict[str, Any]:
    """Where a bucket is, if it is known not to be Amazon's and the user names no server."""
    bucket = re.search(r"(?:s3://|/vsis3/)([^/]+)", name)
    if not bucket or bucket[1] not in ENDPOINTS:
        return {}
    endpoint = {} if _names_endpoint(settings) else {"AWS_S3_ENDPOINT": ENDPOINTS[bucket[1]]}
    return endpoint | {"AWS_VIRTUAL_HOSTING": "FALSE"}


def check_endpoint(url: str, platform: str, settings: dict[str, Any]) -> None:
    """An Item may name any server for a bucket. Keys go there only on the user's word."""
    host = urlsplit(platform).netloc
    if not _names_endpoint(settings) and ENDPOINTS.get(urlsplit(url).netloc) != host:
        raise InputError("bucket-elsewhere", url, host=host.removeprefix("{bucket}."))


def signed(name: str, settings: dict[str, Any]) -> str:
    """The address with a current signature, if `for_asset` found that it needs one."""
    if _SIGNER not in settings or not (stored := STORAGE.match(name)):
        return name
    signer = settings[_SIGNER]
    address = f"{signer}/{stored['account']}/{stored['container']}"
    with _signing:
        if address not in _tokens or _tokens[address].ttl() < _LAST_SECONDS:
            try:
                _tokens[address] = _new_token(address, settings[_SIGNER_KEY])
            except InputError:
                raise
            except (OSError, ValueError, TypeError) as error:
                if getattr(getattr(error, "response", None), "status_code", None) == 404:
                    return name  # someone else's storage, which may be public
                raise InputError("signing-failed", signer, cause=str(error)) from None
        return _tokens[address].sign(name.partition("?")[0]).href


def _new_token(address: str, key: str) -> Any:
    """The library's own request has no timeout, and carries the key on through any redirect."""
    from planetary_computer.sas import SASToken

    headers = {"Ocp-Apim-Subscription-Key": key} if key else {}
    with session() as client:
        reply = client.get(address, headers=headers, timeout=SIGNER_TIMEOUT, allow_redirects=False)
    reply.raise_for_status()
    if reply.is_redirect:
        raise InputError("signer-redirects", address)
    return SASToken(**reply.json())


def _is_signed(url: str) -> bool:
    """Items that were saved with their signatures hold stale ones an hour later."""
    query = parse_qs(urlsplit(url).query)
    now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S}"
    return "sig" in query and all(expiry > now for expiry in query.get("se", ()))


def _names_endpoint(settings: dict[str, Any]) -> bool:
    return "AWS_S3_ENDPOINT" in settings or "AWS_S3_ENDPOINT" in os.environ


def _has_aws_credentials(settings: dict[str, Any]) -> bool:
    stored = Path(os.environ.get("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials"))
    return any(name in settings for name in _AWS_CREDENTIALS) or stored.expanduser().exists()


def session() -> Any:
    """A `requests` session that tries again where a service is busy."""
    import requests
    from urllib3 import Retry

    busy = 429, 502, 503, 504
    retry = Retry(3, connect=1, status_forcelist=busy, backoff_factor=0.5, allowed_methods=None)
    client = requests.Session()
    for scheme in ("http://", "https://"):
        client.mount(scheme, requests.adapters.HTTPAdapter(max_retries=retry))
    return client


def download(url: str) -> bytes:
    try:
        with session() as client:
            reply = client.get(url, headers=authorization(url), timeout=TIMEOUT)
        reply.raise_for_status()
    except OSError as error:
        raise InputError("download-failed", url, cause=str(error)) from None
    return reply.content
