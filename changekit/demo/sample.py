"""Write a simulated scene as the files an analyst would start from."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely
import xarray as xr
from affine import Affine
from scipy import ndimage

from changekit.demo.burn import simulate_burn
from changekit.demo.flood import simulate
from changekit.demo.pair import SimulatedPair
from changekit.demo.spectra import BANDS
from changekit.demo.stack import simulate_stack
from changekit.demo.town import COVERS, simulate_town
from changekit.errors import require_choice
from changekit.io.arrays import as_dataarray, open_raster
from changekit.io.dataset import as_crs
from changekit.io.vectors.vector_output import write_features
from changekit.io.write import write_raster
from changekit.support.files import PathLike, check_outputs, make_folder
from changekit.support.grid import Grid

#: Pixels of 10 m, at an arbitrary place in UTM zone 33 north.
_TRANSFORM, _CRS = Affine(10, 0, 500_000, 0, -10, 5_000_000), as_crs("EPSG:32633")
_TAGS = {"source": "Simulated by changekit. Not an observation of any real place."}
#: The simulation of each event, and the names of its bands.
_EVENTS = {
    "flood": (simulate, None),
    "burn": (simulate_burn, BANDS),
    "building": (simulate_town, BANDS),
}
_LABEL_SIDE, _TILE_SIDE = 3, 160


class SampleFiles(NamedTuple):
    before: Path
    after: Path
    reference: Path
    labels: Path


def write_sample(
    folder: PathLike, size: int = 512, *, event: str = "flood", overwrite: bool = False
) -> SampleFiles:
    """Write both dates, the reference and some labels into ``folder``, making it if need be.

    Args:
        folder: Where to write.
        size: The side of the scene, in pixels of 10 m.
        event: A ``flood`` seen by radar, or a ``burn`` or new ``building`` in six optical bands.
        overwrite: Replace files that exist.
    """
    require_choice("event", event, _EVENTS)
    names = "before.tif", "after.tif", "reference.tif", "labels.geojson"
    files = SampleFiles(*(Path(folder, name) for name in names))
    simulation, bands = _EVENTS[event]
    scene, legend = simulation(size), {0: "unchanged", 1: event}
    rasters = {
        files.before: _raster(scene.before, bands=bands),
        files.after: _raster(scene.after, bands=bands),
        files.reference: _raster(scene.reference, legend),
    }
    _write(rasters, overwrite, files.labels)
    squares, classes = _labels(scene, event)
    _write_polygons(files.labels, squares, {"class": classes}, overwrite)
    return files


def write_stack(folder: PathLike, *, overwrite: bool = False) -> tuple[Path, Path]:
    """Write two years of radar images of a forest with clearings, and the date of each clearing.

    Args:
        folder: Where to write.
        overwrite: Replace files that exist.

    Returns:
        The folder of the images, each named after its day, and the file of the true dates.
    """
    stack = simulate_stack(size=192)
    images, reference = Path(folder, "images"), Path(folder, "reference.tif")
    tags, rasters = {**_TAGS, "long_name": tuple(stack.images.band.values.tolist())}, {}
    for image in stack.images:
        day = np.datetime_as_string(image.time.values, "D")
        rasters[images / f"{day}.tif"] = image.drop_vars("time").assign_attrs(tags)
    _write(rasters | {reference: stack.truth.assign_attrs(_TAGS)}, overwrite)
    return images, reference


def write_covers(folder: Path, *, overwrite: bool) -> list[Path]:
    """Write two land-cover maps of the growing town."""
    paths = [folder / "before.tif", folder / "after.tif"]
    covers = (_raster(cover, COVERS) for cover in simulate_town().covers)
    _write(dict(zip(paths, covers, strict=True)), overwrite)
    return paths


def write_tiles(folder: Path, *, overwrite: bool) -> None:
    """Write small floods in different valleys, as ``{train,test}/{before,after,label}/*.tif``."""
    for seed, part in enumerate(["train"] * 6 + ["test"] * 3):
        scene = simulate(_TILE_SIDE, seed)
        layers = {"before": scene.before, "after": scene.after, "label": scene.reference}
        file = f"valley{seed + 1}.tif"
        _write({folder / part / name / file: _raster(layers[name]) for name in layers}, overwrite)


def write_districts(image: Path, path: Path, *, overwrite: bool) -> None:
    """Write two polygons that share an image between them, to total areas by."""
    west, south, east, north = open_raster(image).rio.bounds()
    middle = (west + east) / 2
    halves = shapely.box([west, middle], south, [middle, east], north)
    _write_polygons(path, halves, {"name": np.array(["West", "East"])}, overwrite)


def _raster(values: np.ndarray, legend: dict | None = None, bands: Any = None) -> xr.DataArray:
    """An image, or with a ``legend`` a class map."""
    grid = Grid(values.shape[-2:], _TRANSFORM, _CRS)
    attrs = {**_TAGS, "class_names": json.dumps(legend)} if legend else _TAGS
    return as_dataarray(values, grid, bands=bands, nodata=255 if legend else None, attrs=attrs)


def _write(rasters: dict[Path, xr.DataArray], overwrite: bool, *others: Path) -> None:
    """Make their folders, and write them once it is sure that they and the ``others`` may be."""
    for folder in sorted({path.parent for path in rasters}):
        make_folder(folder)
    check_outputs([*rasters, *others], overwrite=overwrite)
    for path, raster in rasters.items():
        write_raster(raster, path, overwrite=overwrite)


def _write_polygons(path: Path, shapes: np.ndarray, fields: dict, overwrite: bool) -> None:
    write_features(path, [(shapes, fields)], geometry_type="Polygon", crs=_CRS, overwrite=overwrite)


def _labels(scene: SimulatedPair, event: str) -> tuple[np.ndarray, np.ndarray]:
    """Small squares, as a careful analyst would place them: some on the event's look-alikes."""
    changed = scene.reference == 1
    marked = changed | scene.river
    edge = ndimage.maximum_filter(marked, 11) != ndimage.minimum_filter(marked, 11)
    plain = ~marked & ~scene.seasonal
    wanted = [
        (event, changed & ~edge, 10),
        (event, changed & edge, 10),
        ("unchanged", plain & ~edge, 14),
        ("unchanged", plain & edge, 10),
        ("unchanged", scene.river, 8),
        ("unchanged", scene.seasonal, 8),
    ]
    random = np.random.default_rng(0)
    squares, classes = [], []
    for name, area, count in wanted:
        for row, column in _places(area, count, random):
            west, north = _TRANSFORM.c + column * _TRANSFORM.a, _TRANSFORM.f + row * _TRANSFORM.e
            side = _LABEL_SIDE * _TRANSFORM.a
            squares.append(shapely.box(west, north - side, west + side, north))
            classes.append(name)
    return np.array(squares), np.array(classes)


def _places(area: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """The top left pixels of up to ``count`` squares that lie in ``area`` and don't touch."""
    step = _LABEL_SIDE + 1
    squares = np.lib.stride_tricks.sliding_window_view(area, (_LABEL_SIDE, _LABEL_SIDE))
    places = step * np.argwhere(squares[::step, ::step].all(axis=(2, 3)))
    return random.permutation(places)[:count]
