"""The one run: from the images of any job to its map, its tally and its report."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from changekit.change.mapping import Map
from changekit.errors import InputError, OutputError
from changekit.feedback import collect_warnings, tell
from changekit.imagery.pair import Pair
from changekit.io.geotiff import Header, check_geotiff_name, open_outputs
from changekit.jobs.arguments import Setup, given
from changekit.jobs.facts import outside_of, provenance
from changekit.jobs.report import ReportOptions
from changekit.jobs.writing import write_map
from changekit.maps.sieve import Unit, mapping_unit
from changekit.notices import Notice
from changekit.support.files import PathLike, check_outputs
from changekit.support.grid import Grid
from changekit.support.grid.area import AreaTally
from changekit.support.legend import NODATA

if TYPE_CHECKING:
    from changekit.jobs.catalogue import Selection


class Result:
    """What a job returns. Its ``sources`` are no field, so `asdict` leaves them out."""

    sources: "Sequence[Selection]" = ()

    def _made_by(self, setup: Setup) -> Self:
        vars(self).update(sources=setup.selections)
        return self


@dataclass(frozen=True)
class Delivery:
    """The files that are wanted of a run. A name that promises another format is refused."""

    output: PathLike
    score: PathLike | None = None
    indices: PathLike | None = None
    quicklook: PathLike | None = None
    save_model: PathLike | None = None
    overwrite: bool = False
    #: Where the map will lie, if ``output`` is a draft. It finds its images from there.
    destination: PathLike | None = None
    report_options: ReportOptions = field(default_factory=lambda: ReportOptions(None))
    #: All that the user gave, which the map records. They include any minimum mapping unit.
    settings: Mapping[str, Any] = field(default_factory=dict)
    #: Gives further tags for the map of these images.
    tags_of: Callable[[Any], Mapping[str, str]] | None = None

    def __post_init__(self) -> None:
        for raster in filter(None, (self.output, self.score, self.indices)):
            check_geotiff_name(raster)
        if self.quicklook is not None and Path(self.quicklook).suffix.lower() != ".png":
            raise OutputError("quicklook-format", self.quicklook)

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> "Delivery":
        """From the ``locals()`` of a public function."""
        settings = given(arguments)
        if "output" not in settings:
            raise InputError("output-needed")

        def keywords_of(kind: type) -> dict[str, Any]:
            return {one.name: settings[one.name] for one in fields(kind) if one.name in settings}

        report = ReportOptions(settings.get("report"), **keywords_of(ReportOptions))
        return cls(**keywords_of(cls), report_options=report, settings=settings)

    @property
    def paths(self) -> list[PathLike | None]:
        rasters = [self.output, self.score, self.indices]
        return [*rasters, self.quicklook, self.save_model, self.report_options.path]


def run(
    setup: Setup,
    delivery: Delivery,
    *sources: Any,
    doubt: Callable[[Map, AreaTally, Sequence[Notice]], None] | None = None,
) -> tuple[Map, AreaTally]:
    """Open the sources, map them, and write the map and its report.

    ``doubt`` gets the map, its tally and the warnings so far. It may add one, or refuse the map.
    """
    output, overwrite = delivery.output, delivery.overwrite
    check_outputs(delivery.paths, overwrite=overwrite, inputs=delivery.report_options.inputs)
    with collect_warnings() as warnings:
        paths = [*delivery.paths, *(chosen.beside(output) for chosen in setup.selections)]
        images = setup.open(*_with_items(setup, sources), outputs=paths, overwrite=overwrite)
        grid = images.clipped.grid
        unit, report = unit_of(grid, delivery.settings), delivery.report_options.on(grid)
        tags = delivery.tags_of(images) if delivery.tags_of else {}
        found = setup.map(images)
        if isinstance(images, Pair) and images is not sources[0]:
            images.forget_sample()
        home = delivery.destination or output
        tags = {**tags, **provenance(images, found.model, delivery.settings, warnings, home)}
        recorded = len(warnings)
        sketch = report.sketch(images, found.job)
        with open_outputs(_headers(found, delivery, tags), overwrite=overwrite) as files:
            tally = write_map(found, files, unit, sketch, Path(output))
            if doubt:
                doubt(found, tally, warnings)
        for chosen in setup.selections:
            chosen.save(chosen.beside(output), overwrite=overwrite)
        _tell_of_unseen(found, tally)
    if delivery.quicklook is not None:
        from changekit.reports.figure import write_quicklook

        write_quicklook(delivery.quicklook, output, images, overwrite=overwrite)
    report.write(output, images, warnings[recorded:], sketch=sketch, overwrite=overwrite)
    return found, tally


def _with_items(setup: Setup, sources: Sequence[Any]) -> list[Any]:
    """The sources, with a catalogue's Items in place of each that is a period."""
    items = {chosen.name: chosen.items for chosen in setup.selections}
    names = ["images"] if len(sources) == 1 else ["before", "after"]
    return [items.get(name, source) for name, source in zip(names, sources, strict=True)]


def unit_of(grid: Grid, settings: Mapping[str, Any]) -> Unit | None:
    """The minimum mapping unit that these settings ask for, if any."""
    min_pixels, min_area = settings.get("min_pixels"), settings.get("min_area")
    if min_pixels is None and min_area is None:
        return None
    return mapping_unit(grid, min_pixels=min_pixels, min_area=min_area)


def _tell_of_unseen(found: Map, tally: AreaTally) -> None:
    outside_pixels, outside_hectares = outside_of(found.job.area)
    pixels = tally.pixels.get(NODATA, 0) - outside_pixels
    if not pixels:
        return
    share = pixels / (sum(tally.pixels.values()) - outside_pixels)
    if tally.hectares is None:
        tell("not-seen", share=share, size=pixels, unit="pixels")
    else:
        hectares = round(tally.hectares[NODATA] - outside_hectares, 2)
        tell("not-seen", share=share, size=hectares, unit="ha")


def _headers(found: Map, delivery: Delivery, tags: Mapping[str, str]) -> dict[PathLike, Header]:
    """Of the map, with these further tags, and of the rasters beside it."""
    headers = {getattr(delivery, name): header for name, header in found.rasters.items()}
    header, settings = found.rasters["output"], delivery.settings
    least = {name: str(settings[name]) for name in ("min_area", "min_pixels") if name in settings}
    return headers | {delivery.output: replace(header, attrs={**header.attrs, **least, **tags})}
