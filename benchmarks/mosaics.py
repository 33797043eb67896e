"""Large scenes made by mirroring a real pair, and the cost of a command that runs on them."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import rasterio
from rasterio.windows import Window

CRS, TRANSFORM = "EPSG:32633", rasterio.Affine(10, 0, 400_000, 0, -10, 5_100_000)
TILES = {"tiled": True, "blockxsize": 512, "blockysize": 512}
STRIPS = {"tiled": False, "blockysize": 1}

# A fresh parent for each command: a child's peak memory starts from its parent's.
_METER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1], shell=True, check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, time.perf_counter() - start, used.ru_maxrss / 1024)
"""


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float


def cost_of(command, folder, repeats=1):
    """The median of each figure over some runs of a shell command."""
    runs = []
    for _ in range(repeats):
        meter = [sys.executable, "-c", _METER, command]
        done = subprocess.run(meter, cwd=folder, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{command} failed:\n{done.stderr}")
        runs.append([float(figure) for figure in done.stdout.split()])
    return Cost(*np.median(runs, axis=0).tolist())


def mirrored(indices, length):
    phase = indices % (2 * length)
    return np.minimum(phase, 2 * length - 1 - phase)


class Mosaic(tempfile.TemporaryDirectory):
    """A folder with before.tif, after.tif, and 900 labels as labels.tif and labels.geojson.

    The pixels are 12-bit with noise in the low bits, so that they compress as real ones do and no
    two copies are alike. ``scattered`` moves each label to a random copy of its pixel.
    """

    def __init__(self, pair, size, *, layout=TILES, scattered=False):
        super().__init__()
        self._size, self._layout, self._rng = size, layout, np.random.default_rng(0)
        for date in "before.tif", "after.tif":
            self._write_date(read(pair / date), date)
        self._write_labels(read(pair / "labels_random_0.tif")[0], scattered)

    def __enter__(self):
        return Path(self.name)

    def _create(self, name, count, dtype, **options):
        place = Path(self.name, name), "w", "GTiff", self._size, self._size, count, CRS, TRANSFORM
        options |= {"compress": "deflate", "zlevel": 1, "photometric": "minisblack"}
        return rasterio.open(*place, dtype, **self._layout, **options)

    def _write_date(self, small, name):
        columns = mirrored(np.arange(self._size), small.shape[2])
        with self._create(name, len(small), "uint16") as out:
            for top in range(0, self._size, 512):
                rows = mirrored(np.arange(top, min(top + 512, self._size)), small.shape[1])
                strip = 16 * small[:, rows][:, :, columns].astype(np.uint16)
                strip += self._rng.integers(1, 16, strip.shape, np.uint16)
                out.write(strip, window=Window(0, top, self._size, len(rows)))

    def _write_labels(self, small, scattered):
        places, classes = np.argwhere(small != 255), small[small != 255]
        if scattered:
            period = 2 * np.array(small.shape)
            places += period * self._rng.integers(self._size // period, size=places.shape)
        labels = np.full((self._size, self._size), 255, np.uint8)
        labels[*places.T] = classes
        with self._create("labels.tif", 1, "uint8", nodata=255) as out:
            out.write(labels, 1)
        points = [
            {
                "type": "Feature",
                "geometry": {"type": "Point", "coordinates": TRANSFORM @ (x + 0.5, y + 0.5)},
                "properties": {"class": code},
            }
            for (y, x), code in zip(places.tolist(), classes.tolist(), strict=True)
        ]
        crs = {"type": "name", "properties": {"name": CRS}}
        layer = {"type": "FeatureCollection", "crs": crs, "features": points}
        Path(self.name, "labels.geojson").write_text(json.dumps(layer))


def read(path):
    with rasterio.open(path) as source:
        return source.read()
