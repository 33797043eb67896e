"""All that a monitor knows, as a Zarr group that is written once and never changed.

The format is described in the manual, and later releases must go on reading it.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import zarr
from affine import Affine
from cattrs.preconf.json import make_converter
from zarr.codecs import BloscCodec, Crc32cCodec

from changekit.errors import ChangekitError, ModelError
from changekit.imagery.area import part_of
from changekit.imagery.trained import LearntFrom
from changekit.io.dataset import as_crs
from changekit.support.grid import Grid, Window
from changekit.timeseries.monitoring import record
from changekit.timeseries.monitoring.alerts import PIXEL, Alerts
from changekit.timeseries.monitoring.normal import Normal
from changekit.timeseries.monitoring.weather import Sample
from changekit.version import __version__

FORMAT, FORMAT_VERSION = "changekit-monitor", 1
#: In place of the day on which a pixel was last clear.
NEVER, OUTSIDE = 0, 2**16 - 1

_COMPRESSED = BloscCodec(cname="lz4", clevel=1, shuffle="shuffle"), Crc32cCodec()
#: Records would compress less and less as their pixels' histories part, and it costs a second.
_PLAIN = (Crc32cCodec(),)
_ORIGIN = Window(0, 0, 0, 0)
_CODEC_NAMES = {"bytes", "blosc", "crc32c"}

#: Between a state's dataclasses and its attributes, by the types of their fields.
_JSON = make_converter(detailed_validation=False)
_JSON.register_unstructure_hook(np.ndarray, np.ndarray.tolist)
_JSON.register_structure_hook(np.ndarray, lambda values, _: np.array(values, np.float32))
_JSON.register_unstructure_hook(Grid, lambda g: [g.shape, g.transform[:6], g.crs and g.crs.wkt])
_JSON.register_structure_hook(
    Grid, lambda g, _: Grid(tuple(g[0]), Affine(*g[1]), g[2] and as_crs(g[2]))
)


class Pass(NamedTuple):
    """One that has been taken."""

    day: date
    orbit: str | None
    #: A checksum of the name of each of its parts.
    parts: tuple[int, ...]


@dataclass(frozen=True)
class Source:
    """How the history was read, and so how later passes must be."""

    grid: Grid
    #: The part of the grid that is watched, and the part that is sampled.
    window: Window
    studied: Window
    learnt_from: LearntFrom


@dataclass(frozen=True)
class Pixels:
    """The two large arrays. Workers read and write their own windows."""

    path: Path

    def create(self, shape: tuple[int, int], normal: Normal, chunk: tuple[int, int]) -> None:
        names = record.row_names(normal.channels, normal.orbit_count)
        sizes = (len(names), *shape), (len(names), *chunk)
        _create(self.path / "records", *sizes, np.float16, ("term", "y", "x"), terms=names)
        units = f"days since {normal.epoch}"
        _create(self.path / "last_clear", shape, chunk, np.uint16, ("y", "x"), units=units)

    @cached_property
    def _arrays(self) -> dict[str, Any]:
        return {name: _open(self.path / name, "r+") for name in ("records", "last_clear")}

    def copied(self, path: Path) -> "Pixels":
        for name in ("records", "last_clear"):
            shutil.copytree(self.path / name, path / name)
        return Pixels(path)

    def read(self, name: str, window: Window) -> np.ndarray:
        with _reading(self.path):
            return np.asarray(self._arrays[name][..., *window.within(_ORIGIN)])

    def write(self, name: str, window: Window, values: np.ndarray) -> None:
        self._arrays[name][..., *window.within(_ORIGIN)] = values


@dataclass(eq=False)
class State:
    #: The user's keywords, as JSON.
    settings: dict[str, Any]
    source: Source
    normal: Normal
    sample: Sample
    #: The ground at the end of the history and now, reduced for the report.
    pictures: np.ndarray
    pixels: Pixels
    passes: list[Pass] = field(default_factory=list)
    alerts: Alerts = field(default_factory=Alerts)

    @property
    def grid(self) -> Grid:
        """That of the outputs."""
        return part_of(self.source.grid, self.source.window)

    @property
    def since(self) -> date:
        return date.fromisoformat(self.settings["since"])

    def save(self) -> None:
        """Write all the rest beside the pixels."""
        path = self.pixels.path
        attributes = {
            "format": FORMAT,
            "version": FORMAT_VERSION,
            "written_by": __version__,
            "settings": self.settings,
            "source": self.source,
            "normal": self.normal,
            "sample": {"windows": self.sample.windows, "offset": self.sample.offset},
            "passes": self.passes,
            "next_id": self.alerts.next_id,
        }
        tables = self.alerts.tables
        arrays = {
            "pictures": (self.pictures, ("picture", "picture_y", "picture_x")),
            "sample_records": (self.sample.records, ("term", "sampled")),
            "sample_last_clear": (self.sample.last_clear, ("sampled",)),
            **{
                f"alert_{name}": (np.concatenate([one[name] for one in tables]), ("alerted",))
                for name in PIXEL.names or ()
            },
        }
        for name, (values, axes) in arrays.items():
            chunk = tuple(min(max(side, 1), 2**22) for side in values.shape)
            _create(path / name, values.shape, chunk, values.dtype, axes)[...] = values
        zarr.create_group(path, attributes=json.loads(_JSON.dumps(attributes)))

    @classmethod
    def load(cls, path: Path) -> "State":
        with _reading(path):
            stored: Any = zarr.open_group(path, mode="r", zarr_format=3).attrs.asdict()
            if stored["format"] != FORMAT:
                raise ValueError("it is of another kind")
            if stored["version"] > FORMAT_VERSION:
                raise ModelError("state-too-new", path, version=stored["written_by"])
            source = _JSON.structure(stored["source"], Source)
            normal = _JSON.structure(stored["normal"], Normal)
            rows = record.orbit_row(normal.channels, normal.orbit_count)
            _whole(path / "records", (rows, *source.window.shape), np.float16)
            _whole(path / "last_clear", source.window.shape, np.uint16)
            passes = _JSON.structure(stored["passes"], list[Pass])
            pictures = _whole(path / "pictures", None, np.float16)[...]
            sample, alerts = _sample(path, stored["sample"], rows), _alerts(path, stored["next_id"])
            settings = dict(stored["settings"])
            return cls(settings, source, normal, sample, pictures, Pixels(path), passes, alerts)


def _sample(path: Path, stored: dict[str, Any], rows: int) -> Sample:
    windows = [Window(*edges) for edges in stored["windows"]]
    count = Sample.size(windows)
    records = _whole(path / "sample_records", (rows, count), np.float16)[...]
    last_clear = _whole(path / "sample_last_clear", (count,), np.uint16)[...]
    return Sample(windows, records, last_clear, np.array(stored["offset"], np.float32))


def _alerts(path: Path, next_id: int) -> Alerts:
    table = np.empty(_open(path / "alert_row").shape, PIXEL)
    for name in PIXEL.names or ():
        table[name] = _whole(path / f"alert_{name}", table.shape, PIXEL[name])[...]
    return Alerts.of(table, next_id)


def _create(
    path: Path, shape: tuple, chunk: tuple, dtype: Any, axes: tuple[str, ...], **attributes: Any
) -> Any:
    return zarr.create_array(
        path,
        shape=shape,
        chunks=chunk,
        dtype=dtype,
        compressors=_PLAIN if path.name == "records" else _COMPRESSED,
        dimension_names=axes,
        attributes=attributes,
        chunk_key_encoding={"name": "default", "separator": "."},
        config={"write_empty_chunks": True},
    )


def _open(path: Path, mode: Any = "r") -> Any:
    """Version 3 alone, as version 2 may name a codec that unpickles."""
    array = zarr.open_array(path, mode=mode, zarr_format=3)
    return array.with_config({"write_empty_chunks": True})


def _whole(path: Path, shape: tuple[int, ...] | None, dtype: Any) -> Any:
    """An array that is as it should be. Zarr would read a lost chunk as zeros."""
    array = _open(path)
    codecs = {codec.to_dict()["name"] for codec in array.metadata.codecs}
    if codecs - _CODEC_NAMES or array.dtype != dtype or shape not in (None, array.shape):
        raise ValueError(f"{path.name} is not of the shape or kind that it should be")
    if len(list(path.glob("c.*"))) != array.nchunks:
        raise ValueError(f"a part of {path.name} is missing")
    return array


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except ChangekitError:
        raise
    except (OSError, ValueError, LookupError, TypeError, RuntimeError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise ModelError("state-damaged", path, cause=cause) from error
