"""Small generated files, and a way to run the command line."""

import shlex
import sys
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytest
import rasterio
from click.testing import CliRunner

from changekit import ChangekitError, ChangekitWarning
from changekit.cli import main
from changekit.engine.chunks import TILE
from changekit.io.geotiff import GeoTIFF

CRS = "EPSG:32633"
TRANSFORM = rasterio.Affine(10, 0, 500_000, 0, -10, 5_000_000)


def write_tif(path, array, *, crs=CRS, transform=TRANSFORM, edit=None, **options):
    """Write a (band, y, x) or (y, x) array. ``edit`` gets the open dataset before the pixels."""
    array = np.asarray(array).reshape(-1, *np.shape(array)[-2:])
    count, height, width = array.shape
    options = {"dtype": array.dtype, "photometric": "MINISBLACK", **options}
    with rasterio.open(path, "w", "GTiff", width, height, count, crs, transform, **options) as out:
        if edit:
            edit(out)
        out.write(array)
    return path


def read_tif(path, band=1):
    with rasterio.open(path) as source:
        return source.read(band)


def run(*words):
    """Run ``changekit`` in this process. Anything but a one-line error is raised."""
    return CliRunner().invoke(main, [str(word) for word in words], catch_exceptions=False)


def words_of(command):
    """A printed command as the shell would split it. On Windows a backslash escapes nothing."""
    return shlex.split(command.replace("\\", "\\\\") if sys.platform == "win32" else command)


def refused(code, kind=ChangekitError, **values):
    """Like ``pytest.raises``, for the refusal with this code, and with any of these values."""

    def check(error):
        return error.notice.code == code and values.items() <= error.notice.values.items()

    return pytest.raises(kind, check=check)


@contextmanager
def warned(code):
    """The block must give a warning with this code. The list then holds those notices."""
    found = []
    with pytest.warns(ChangekitWarning) as said:
        yield found
    notices = [each.message.notice for each in said if each.category is ChangekitWarning]
    found += [notice for notice in notices if notice.code == code]
    assert found, f"no {code} among {[notice.code for notice in notices]}"


def local_cluster():
    """A dask.distributed client with one worker in this process."""
    distributed = pytest.importorskip("distributed")
    return distributed.Client(processes=False, n_workers=1, dashboard_address=None)


def watching(watch):
    """Inside this block, ``watch(corner)`` is called as the writer stores each window."""
    write = GeoTIFF.write

    def write_and_watch(file, tiles):
        write(file, tiles)
        _, row, column = min(tiles)
        watch((row * TILE, column * TILE))

    return mock.patch.object(GeoTIFF, "write", write_and_watch)
