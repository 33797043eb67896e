"""The report of a finished map, whether it is of a pair or of a series."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from changekit.errors import InputError, OutputError
from changekit.feedback import collect_warnings, warn
from changekit.imagery.blocks import BlockJob
from changekit.imagery.cube import Cube
from changekit.imagery.pair import Pair
from changekit.io.opening import open_cube, open_pair
from changekit.io.request import Reading
from changekit.jobs.arguments import given
from changekit.jobs.facts import as_text, parse_dates, without_folders
from changekit.jobs.sources import find_sources
from changekit.labels.layer import open_classes
from changekit.notices import Notice
from changekit.reports.facts import Facts
from changekit.support.files import check_outputs
from changekit.support.grid import Grid
from changekit.support.legend import is_change_map
from changekit.support.paths import PathLike, is_gdal_name

if TYPE_CHECKING:
    from changekit.reports.sketch import Sketch


def report(
    map: Any,
    output: PathLike,
    *,
    check: Any = None,
    zones: Any = None,
    zone_field: str | None = None,
    dates: str | None = None,
    before: Any = None,
    after: Any = None,
    images: Any = None,
    overwrite: bool = False,
    **reading: Unpack[Reading],
) -> None:
    """Write the report of a finished map, from ``detect`` or ``series``, without mapping again.

    The map says where its images are and how they were read. Give them if they have moved, or
    were arrays.

    Args:
        map: The map, as a file or a DataArray.
        output: The HTML page to write.
        check: An answered sample of this very map. The report then gives the checked area.
        zones: Polygons to total the hectares by.
        zone_field: The field that names them.
        dates: A pair's two dates, as ``FIRST/LAST``, if the images do not tell.
        before: The earlier image of a pair, if it has moved.
        after: The later one.
        images: The images of a series, as a pattern or a folder.
        overwrite: Replace ``output`` if it exists.
        **reading: How to read the images, where that should differ from the map's record.
    """
    sources = given({"before": before, "after": after, "images": images, "reading": reading})
    options = ReportOptions(output, dates, zones, zone_field, check)
    check_outputs([output], overwrite=overwrite, inputs=[map, *options.inputs])
    layer = open_classes(map)
    if not is_change_map(layer.names):
        raise InputError("report-needs-change", layer.name)
    options = options.on(layer.grid)
    recorded = Facts.from_tags(layer.tags, layer.name).sources
    found = find_sources(map, recorded, layer.tags, sources, is_series=bool(layer.series))
    if layer.series:
        found.pop("coregister", None)
    opened = open_cube(found.pop("images"), **found) if layer.series else open_pair(**found)
    options.write(map, opened, overwrite=overwrite)


@dataclass(frozen=True)
class ReportOptions:
    """The report that is wanted, if any. A slip is refused at once, before the map is made."""

    path: PathLike | None
    dates: Any = None
    zones: Any = None
    zone_field: str | None = None
    check: Any = None

    def __post_init__(self) -> None:
        asked = [name for name, value in vars(self).items() if value is not None]
        if self.path is None and asked:
            raise InputError("option-needs-report", min(asked))
        if self.path is not None and Path(self.path).suffix.lower() not in (".html", ".htm"):
            raise OutputError("report-format", self.path)
        if self.zone_field and self.zones is None:
            raise InputError("zone-field-needs-zones")
        if isinstance(self.check, str | os.PathLike) and not (
            is_gdal_name(os.fspath(self.check)) or os.path.lexists(self.check)
        ):
            raise InputError("check-missing", self.check)
        if self.dates is not None:
            parse_dates(self.dates)

    @property
    def inputs(self) -> list[Any]:
        return [self.zones, self.check]

    def on(self, grid: Grid) -> "ReportOptions":
        """With the zones read and placed, so that a slip in them shows early too."""
        if self.zones is None:
            return self
        from changekit.maps.zone_layer import open_zones

        return replace(self, zones=open_zones(self.zones, grid, self.zone_field))

    def sketch(self, images: Cube, job: BlockJob) -> "Sketch | None":
        """What the report of a pair can gather while this job makes the map."""
        if self.path is None or not isinstance(images, Pair):
            return None
        from changekit.reports.sketch import Sketch

        return Sketch.of(images, job)

    def write(
        self,
        change: Any,
        images: Pair | Cube,
        warnings: Sequence[Notice] = (),
        *,
        sketch: "Sketch | None" = None,
        overwrite: bool = False,
    ) -> None:
        """Write the page of a map. ``warnings`` came too late for the map to record them."""
        if self.path is None:
            return
        from changekit.reports.page import write_report

        layer = open_classes(change)
        facts = Facts.from_tags(layer.tags, as_text(change))
        with collect_warnings() as more:
            checked, rows = self._checked(change), self._rows(change, bool(layer.series))
        short = without_folders([change, self.check, images.files])
        later = [short(warning.text(flags=True)) for warning in (*warnings, *more)]
        facts = replace(facts, warnings=list(dict.fromkeys(facts.warnings + later)))
        if self.check is not None:
            facts = replace(facts, inputs=facts.inputs | {"check": short(as_text(self.check))})
        if self.dates is not None:
            facts = replace(facts, dates=parse_dates(self.dates))
        write_report(
            self.path, change, images, facts, checked, rows, sketch=sketch, overwrite=overwrite
        )

    def _checked(self, change: Any) -> Any:
        if self.check is None:
            return None
        from changekit.maps.assessment.scoring import assess

        try:
            return assess(change, self.check, zones=self.zones)
        except InputError as error:
            # The map is made, and its page can still say that it is not checked, and why.
            if error.notice.code not in ("sample-bunched", "zones-need-sample"):
                raise
            warn(error.notice)
            return None

    def _rows(self, change: Any, is_series: bool) -> list[dict[str, Any]]:
        if self.zones is None:
            return []
        from changekit.maps.zones import areas

        return areas(change, zones=self.zones, by="year" if is_series else None)
