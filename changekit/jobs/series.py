"""The whole job on a stack of dates: from the images to a map of when each pixel changed."""

import datetime
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from changekit.change.label_free.background import SIGNS
from changekit.change.mapping import Map
from changekit.engine.chunks import default_chunks
from changekit.engine.graph import from_windows
from changekit.errors import InputError, ModelError
from changekit.feedback import tell, warn
from changekit.imagery.cube import Cube
from changekit.imagery.periods import read_period
from changekit.io.opening import open_cube
from changekit.io.request import Reading
from changekit.jobs.arguments import Setup
from changekit.jobs.delivery import Delivery, Result, run, unit_of
from changekit.jobs.facts import outside_of
from changekit.labels.layer import open_classes
from changekit.storage import read_model, write_model
from changekit.support.files import PathLike
from changekit.support.grid.area import SQUARE_METRES_PER_HECTARE, AreaTally
from changekit.support.legend import NODATA
from changekit.support.notebook import Table
from changekit.timeseries.background import Background
from changekit.timeseries.dating import Dating
from changekit.timeseries.mapping import DateMap, as_datetimes
from changekit.timeseries.scan import HISTORY
from changekit.timeseries.seasons import SEASONS_KNOWN

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from changekit.timeseries.learning import SeriesDetector

#: The memory that turning one pixel into a datetime64 takes.
_DATE_BYTES = 48


@dataclass(frozen=True)
class Timeline(Result):
    """What ``series`` found.

    Attributes:
        pixels: The changed pixels of each date that has any, in order.
        hectares: Their true ground area, or None if the images have no CRS.
        unconfirmed: How many of those pixels rest on the newest images alone, or may be a season.
        mapped: The pixels that have enough dates, changed or not.
        detector: The trained model, or None without labels or a model.
        sources: What was taken from a catalogue.
        output: The map.
    """

    pixels: dict[datetime.date, int]
    hectares: dict[datetime.date, float] | None
    unconfirmed: int
    mapped: int
    detector: "SeriesDetector | None" = field(repr=False, compare=False)
    output: Path | None = field(default=None, compare=False)

    @property
    def table(self) -> Table:
        """A row for each date with change, of date (as datetime64), pixels and area_ha."""
        return Table(
            {
                "date": np.datetime64(day),
                "pixels": count,
                "area_ha": self.hectares and self.hectares[day],
            }
            for day, count in self.pixels.items()
        )

    def to_pandas(self) -> "pd.DataFrame":
        """The `table` as a DataFrame, which has its columns even if nothing changed."""
        import pandas as pd

        types = {"date": "datetime64[ns]", "pixels": "int64", "area_ha": "float64"}
        return pd.DataFrame(self.table, columns=list(types)).astype(types)

    def dates(self) -> "xr.DataArray":
        """Each pixel's date of change, read lazily from the map, as datetime64. NaT is none."""
        from changekit.io.arrays import as_dataarray

        layer = open_classes(self.output)
        assert layer.series
        chunks = default_chunks(layer.grid.shape, _DATE_BYTES)
        codes = from_windows(layer.series.read_dates, chunks, np.int64)
        return as_datetimes(as_dataarray(codes, layer.grid, name="date", files=layer.files))

    def _repr_html_(self) -> str:
        changed = f"{sum(self.pixels.values()):,} of {self.mapped:,} pixels changed"
        return self.table.html(f"{changed}, and {self.unconfirmed:,} are unconfirmed")


def series(
    images: Any,
    output: PathLike | None = None,
    *,
    catalogue: str | None = None,
    collection: str | None = None,
    dry_run: bool = False,
    labels: Any = None,
    model: "SeriesDetector | PathLike | None" = None,
    label_field: str | None = None,
    date_field: str | None = None,
    unchanged: str | int | None = None,
    event: str | None = None,
    direction: str | None = None,
    from_: str | int | datetime.date | None = None,
    to: str | int | datetime.date | None = None,
    seed: int = 0,
    threshold: float | None = None,
    min_area: float | None = None,
    min_pixels: int | None = None,
    report: PathLike | None = None,
    zones: Any = None,
    zone_field: str | None = None,
    save_model: PathLike | None = None,
    chunk_size: int | None = None,
    overwrite: bool = False,
    **reading: Unpack[Reading],
) -> Timeline:
    """Write the map of when each pixel changed, as ``changekit series`` does.

    Args:
        images: A pattern, folder or list of dated files or products, STAC Items, a NetCDF or Zarr
            cube, or an xarray object with a time axis.
        output: The GeoTIFF to write. A dry run needs none.
        catalogue: ``"earth-search"``, ``"planetary-computer"`` or the address of a STAC API, in
            which to find the images of ``aoi``. They are then a period, as in ``"2019/2024"``.
        collection: Its collection. By default, the one that suits ``event``.
        dry_run: Make no map, and return only the ``sources``.
        labels: Points or polygons to train on, with a class and perhaps a date.
        model: A model file or a detector from an earlier run, to apply.
        label_field: The field of the labels that holds the class.
        date_field: The field that holds their dates.
        unchanged: The class of the labels that means no change.
        event: Date only this kind of change.
        direction: Date only change that is ``"darker"``, or ``"brighter"``.
        from_: The first day, month or year in which to look. Earlier images still give the history.
        to: The last. Later images still confirm a change.
        seed: Seed of all sampling.
        threshold: The strength from which a step counts as change, between 0 and 1. By default 0.5.
        min_area: The smallest patch of change to keep, in hectares.
        min_pixels: The same, in pixels.
        report: An HTML page to write.
        zones: Polygons to total the report's hectares by, year by year.
        zone_field: The field that names them.
        save_model: A file to keep what the labels taught.
        chunk_size: The side of the blocks. It never changes the result.
        overwrite: Replace outputs that exist.
        **reading: How to read the images. A stack cannot be coregistered.
    """
    if dry_run:
        return Timeline({}, None, 0, 0, None)._made_by(SeriesSetup.of(locals()))
    delivery, setup = Delivery.of(locals()), SeriesSetup.of(locals())
    if save_model is not None and labels is None:
        raise InputError("save-model-needs-labels")
    found, tally = run(setup, delivery, images, doubt=_doubt_if_mostly_unseen)
    assert isinstance(found, DateMap)
    if save_model is not None:
        write_model(save_model, "series", {}, found.learnt, overwrite=overwrite)
    return _timeline(found, tally, Path(delivery.output).absolute())._made_by(setup)


def series_array(array: "xr.DataArray | xr.Dataset", arguments: Mapping[str, Any]) -> "xr.Dataset":
    """The layers of `series` as a lazy Dataset. A history with no rows and columns is one pixel."""
    import xarray as xr

    dims = set(map(str, array.dims)) - {"band", "variable"}
    if len(dims) == 2 and "time" in dims:
        raise InputError("array-of-histories", min(dims - {"time"}))
    is_one_pixel = len(dims) == 1
    if is_one_pixel:
        array = array.drop_vars(["y", "x"], errors="ignore").expand_dims(["y", "x"])
        array = array.transpose(..., "y", "x")
    setup = SeriesSetup.of(arguments)
    cube = setup.open(array)
    unit = unit_of(cube.clipped.grid, arguments)
    found = setup.map(cube)
    layers = {layer.name: layer for layer in found.arrays(unit)}
    result = xr.Dataset(layers, attrs=dict(found.rasters["output"].attrs))
    return result.squeeze(drop=True).reset_coords(drop=True) if is_one_pixel else result


class SeriesSetup(Setup):
    """The same for a stack. The keywords are those of `series`."""

    def __init__(
        self, from_: Any = None, to: Any = None, date_field: str | None = None, **keywords: Any
    ) -> None:
        super().__init__(**keywords)
        if date_field is not None and self.labels["labels"] is None:
            raise InputError("option-needs-labels", "date_field")
        self.labels["date_field"] = date_field
        first = datetime.date.min if from_ is None else read_period(from_, "from").first
        last = datetime.date.max if to is None else read_period(to, "to").last
        if first > last:
            raise InputError("from-after-to", first=first, last=last)
        if self.options.direction and self.labels["labels"] is not None:
            raise InputError("series-direction-with-labels")
        self.first, self.last = np.datetime64(first), np.datetime64(last)

    def map(self, images: Cube) -> DateMap:
        if self.trained and not self.trained.event:
            images = images.with_model_bands(self.trained.bands)
        rule = replace(self._rule(images), **self._picked(["threshold"]))
        return DateMap(rule, images, **self._picked(["event", "chunk_size"]))

    def _rule(self, cube: Cube) -> Dating:
        """The rule of the stored model, or of the labels, or else the label-free one."""
        wanted = (self.first <= cube.days) & (cube.days <= self.last)
        if not wanted[HISTORY:].any():
            first, last = str(cube.days[HISTORY]), str(cube.days[-1])
            raise InputError("period-without-images", cube.name, first=first, last=last)
        model, event, seed = self.trained, (self.trained or self.options).event, self.options.seed
        background = Background.fit(cube, event, seed)
        if self.labels["labels"] is not None:
            from changekit.timeseries.training import learn

            model = learn(cube, background, event, seed, **self.labels)
        if model:
            return model.for_scene(background, wanted)
        if np.ptp(background.days) < SEASONS_KNOWN:
            tell("under-two-years")
        return Dating(background, wanted, SIGNS["darker" if event else self.options.direction])

    def _open_images(self, *sources: Any) -> Cube:
        return open_cube(*sources, **self.reading)

    def _open_model(self, model: Any) -> tuple[Mapping[str, Any], Any]:
        from changekit.timeseries.learning import SeriesModel

        is_file = isinstance(model, str | os.PathLike)
        learnt = read_model(model)[2] if is_file else getattr(model, "model_", None)
        if not isinstance(learnt, SeriesModel):
            raise ModelError("not-a-series-model", model if is_file else type(model).__name__)
        return {}, learnt


def _doubt_if_mostly_unseen(found: Map, tally: AreaTally, _: object) -> None:
    unseen = tally.pixels.get(NODATA, 0) - outside_of(found.job.area)[0]
    if unseen > _mapped(tally):
        warn("series-mostly-unseen", share=unseen / (unseen + _mapped(tally)))


def _mapped(tally: AreaTally) -> int:
    return sum(count for code, count in tally.pixels.items() if code != NODATA)


def _timeline(found: DateMap, tally: AreaTally, output: Path) -> Timeline:
    counts, square_metres = map(found.coding.by_day, tally.totals)
    pixels, hectares = {}, {}
    for day, count, area in zip(found.coding.days.tolist(), counts, square_metres, strict=True):
        if count.any():
            pixels[day] = int(count.sum())
            hectares[day] = float(area.sum() / SQUARE_METRES_PER_HECTARE)
    detector = found.learnt.detector() if found.learnt else None
    on_ground = None if tally.hectares is None else hectares
    return Timeline(
        pixels, on_ground, int(counts[:, 0].sum()), _mapped(tally), detector, output=output
    )
