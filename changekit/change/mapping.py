"""Maps that are not yet computed, and the one that a change model makes of a pair."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from changekit.change.calibration import Calibration
from changekit.change.details import Classes, Details
from changekit.change.events.indices import Indices
from changekit.change.model import ChangeModel, Model
from changekit.features.filters import trim
from changekit.features.groups import tiles_of
from changekit.imagery.blocks import BlockJob, BlockModel
from changekit.imagery.cube import Cube
from changekit.imagery.pair import Pair, share_gaps
from changekit.io.geotiff import Header
from changekit.maps.sieve import Coding, Unit, sieve_lazily
from changekit.support.grid import Window
from changekit.support.legend import NODATA
from changekit.version import __version__

if TYPE_CHECKING:
    import xarray as xr


class Graded(Coding):
    """For grades of one change. A small patch of one grade inside a large change is kept."""

    def classes(self, layers: np.ndarray) -> np.ndarray:
        return np.where(layers[0] == NODATA, layers[0], layers[0] > 0)

    def with_classes(self, layers: np.ndarray, classes: np.ndarray) -> np.ndarray:
        return np.where(classes == 1, layers[0], classes)[None]


class Map:
    """A block job, with what its layers mean and the rasters that they go into."""

    job: BlockJob
    images: Cube
    #: What was fitted, if a model file could hold it.
    model: ChangeModel | None
    #: By the keyword that names its file, "output" first. The band names are those of layers.
    rasters: dict[str, Header]
    coding = Coding()

    def positions(self, raster: str) -> list[int]:
        """Which of the job's layers a raster holds."""
        return [self.job.model.layers.index(name) for name in self.rasters[raster].band_names]

    def arrays(self, unit: Unit | None = None) -> "list[xr.DataArray]":
        """Each layer as a lazy array. With a mapping unit, the patches are measured now."""
        from changekit.io.arrays import as_dataarray

        layers, arrays = self.job.to_dask(), []
        for raster, header in self.rasters.items():
            data = layers[self.positions(raster)].astype(header.dtype)
            if unit and raster == "output":
                data = sieve_lazily(data, unit, self.coding)
            describe = partial(
                as_dataarray,
                grid=header.grid,
                nodata=header.nodata,
                attrs=header.attrs,
                coords=self.images.clipped.coords,
                files=self.images.files,
            )
            arrays += [describe(data[at], name=name) for at, name in enumerate(header.band_names)]
        return arrays


class ChangeMap(Map):
    """A model's map of a pair and any score and details, which cost one pass together."""

    model: ChangeModel
    class_names: dict[int, str]

    def __init__(
        self,
        model: ChangeModel,
        pair: Pair,
        *,
        threshold: float | None = None,
        with_score: bool = False,
        details: Details = Details(),  # noqa: B008 (frozen)
        exact: bool = False,
        chunk_size: int | None = None,
    ) -> None:
        self.model, self.images = model, pair
        pair, rule = model.prepare(pair)
        cut = model.calibration.cut(threshold)
        used = rule if exact or with_score else rule.approximated(pair, cut)
        classes, indices = details.for_scene(rule, pair)
        self.class_names = classes.names if classes else model.class_names
        self.coding = Graded() if details.cuts else Coding()
        deciding = _Deciding(used, cut, model.calibration if with_score else None, classes, indices)
        self.job = BlockJob(deciding, pair.images, pair.area, chunk_size)
        grid = self.job.grid
        tags = {
            "software": f"changekit {__version__}",
            "method": model.method,
            "before": pair.before.name,
            "after": pair.after.name,
            "threshold": f"{model.calibration.score(cut):.6g}",
        }
        own = {"class_names": json.dumps(self.class_names), "exact": str(used is rule).lower()}
        own |= classes.tags if classes else {}
        self.rasters = {"output": Header(grid, np.uint8, NODATA, ["change"], tags | own)}
        if with_score:
            self.rasters["score"] = Header(grid, np.float32, np.nan, ["score"], tags)
        if indices:
            sources = {name: tags[name] for name in ("software", "before", "after")}
            names = indices.names
            self.rasters["indices"] = Header(grid, np.float32, np.nan, names, sources, len(names))


@dataclass(frozen=True, eq=False)
class _Deciding(BlockModel):
    """Gives a block to a rule in tiles that fit the CPU's cache. A calibration adds the score."""

    rule: Model
    cut: float
    calibration: Calibration | None
    classes: Classes | None
    indices: Indices | None

    @property
    def layers(self) -> tuple[str, ...]:
        decided = ("change", "score") if self.calibration else ("change",)
        return decided + (self.indices.names if self.indices else ())

    @property
    def halo(self) -> int:
        return self.rule.halo

    @property
    def alignment(self) -> int:
        return self.rule.alignment

    @property
    def dtype(self) -> type:
        return np.float32 if len(self.layers) > 1 else np.uint8

    @property
    def nodata(self) -> list[float]:
        return [NODATA if name == "change" else np.nan for name in self.layers]

    def map_block(self, dates: Iterator[np.ndarray], window: Window) -> np.ndarray:
        before, after = dates
        share_gaps(before, after)
        layers: np.ndarray = np.empty((len(self.layers), *window.shape), self.dtype)
        layers[...] = np.array(self.nodata, self.dtype)[:, None, None]
        for (rows, columns), first, second in tiles_of(before, after, self.halo, self.alignment):
            tile = Window(rows.start, columns.start, rows.stop, columns.stop).shift(*window[:2])
            found = self.rule.predict_block(first, second, self.cut, tile)
            layers[0, rows, columns] = found.change
            if self.calibration and found.evidence is not None:
                layers[1, rows, columns] = self.calibration.score(found.evidence)
        inside = trim(before, self.halo), trim(after, self.halo)
        if self.classes:
            np.copyto(layers[0], self.classes(*inside), where=layers[0] == 1)
        if self.indices:
            seen = layers[0] != NODATA
            np.copyto(layers[-len(self.indices.names) :], self.indices(*inside), where=seen)
        return layers
