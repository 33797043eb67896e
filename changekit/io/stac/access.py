"""Fetch the documents of a catalogue, and open its assets."""

from collections.abc import Callable
from typing import TypeVar

from rasterio.io import DatasetReader

from changekit.engine.interrupts import interruptible
from changekit.errors import InputError
from changekit.io.credentials import TIMEOUT, authorization, for_asset, session
from changekit.io.dataset import open_dataset
from changekit.io.products.listing import openable
from changekit.io.remote import users_settings

Result = TypeVar("Result")

_NO_SIDE_FILES = {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR"}


def read_asset(path: str, read: Callable[[DatasetReader], Result]) -> Result:
    """``read`` of the open file. An image made there keeps its credentials."""
    if "://" not in path:
        with open_dataset(openable(path)) as dataset:
            return read(dataset)
    settings = for_asset(path, users_settings(path))

    def fetched() -> Result:
        # Side files cost a request each, so they are sought only for a file that has no CRS.
        with open_dataset(path, _NO_SIDE_FILES | settings) as dataset:
            if dataset.crs:
                return read(dataset)
        with open_dataset(path, settings) as dataset:
            return read(dataset)

    return interruptible(fetched)


def download(url: str) -> bytes:
    try:
        with session() as client:
            reply = client.get(url, headers=authorization(url), timeout=TIMEOUT)
        reply.raise_for_status()
    except OSError as error:
        raise InputError("download-failed", url, cause=str(error)) from None
    return reply.content
