"""The report of a map, of a pair or of a series: one HTML file that needs nothing else."""

import base64
import io
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import jinja2
import numpy as np
import PIL.Image
import PIL.JpegImagePlugin
import PIL.WebPImagePlugin  # or else Pillow loads every format that it has
from markupsafe import Markup

from changekit.imagery.image import Image
from changekit.labels.layer import ClassLayer, open_classes
from changekit.maps.patches import Patch, largest_patches, survey_map
from changekit.maps.place import degrees, in_degrees
from changekit.notices.secrets import without_secrets
from changekit.reports import wording
from changekit.reports.facts import Facts
from changekit.reports.overlay import outlined
from changekit.reports.patches import middle_of, pixels_of, surroundings
from changekit.reports.sketch import LONGEST_SIDE, Sketch
from changekit.reports.stretch import describe_bands
from changekit.reports.tables import Areas, ZoneTable, estimate_of_change, from_to_matrix
from changekit.reports.view import Overview, view_of
from changekit.support.files import PathLike, atomic_output, check_outputs
from changekit.support.grid import Grid, Window
from changekit.support.grid.area import SQUARE_METRES_PER_HECTARE
from changekit.version import __version__

if TYPE_CHECKING:
    from changekit.maps.assessment.result import Assessment
    from changekit.reports.series import History, Series

#: Latitude and longitude are known at so many points each way, and interpolated between them.
_MESH = 17
#: The rows and columns shown round a patch: at least, at least if they are cut out, and at most.
_CLOSE, _CUT_OUT, _WIDE = (60, 90), (160, 240), (640, 960)
#: Larger pictures of the dates are compressed with loss.
_LOSSLESS_PIXELS, _QUALITY = 100_000, 85


class ListedPatch(NamedTuple):
    """A patch as the page lists it. Boxes are in cells of the whole scene's picture."""

    title: str
    box: list[float]
    around: list[float]
    #: Its own pictures, if the whole scene's are reduced or of other dates.
    detail: Overview | None
    history: "History | None"
    #: The column and row of the point that the title names.
    point: list[float] | None = None


def write_report(
    path: PathLike,
    change: Any,
    images: Any,
    facts: Facts,
    check: "Assessment | None" = None,
    zones: Sequence[dict[str, Any]] = (),
    *,
    sketch: Sketch | None = None,
    overwrite: bool = False,
) -> None:
    """Write the page for a map, and the `Pair` or `Cube` that it was made from.

    ``check`` is from an answered random sample of the map, and ``zones`` are rows of `areas`.
    """
    check_outputs([path], overwrite=overwrite, inputs=[change, images.files])
    layer, series = open_classes(change), None
    areas = Areas(layer, facts.outside, sketch.tally if sketch else None)
    if layer.series:
        from changekit.reports.series import Series  # matplotlib is slow to import

        series = Series(layer, images, areas)
        layer, colours = series.layer, series.colours
        dates, names = series.around(*series.busy)
    else:
        dates, colours = list(images.clipped.images), None
        roles = zip(("Before", "After"), facts.dates, strict=True)
        names = [f"{role}: {day}" if day else role for role, day in roles]
    largest = sketch.patches if sketch else largest_patches(survey_map(layer))
    whole = view_of(layer, dates, layer.grid.window, LONGEST_SIDE, colours, sketch)
    extent = whole.pixel_size and np.multiply(whole.pixel_size, layer.grid.shape)[::-1].tolist()
    page = template("page.html", layer.grid, whole, names).render(
        facts=facts,
        areas=areas,
        unit=areas.unit,
        series=series,
        check=check,
        zones=zones and ZoneTable(zones, check),
        estimate=estimate_of_change(check.areas) if check and check.areas else None,
        matrix=facts.transitions and from_to_matrix(facts.transitions, areas),
        patches=list(_patches(largest, layer, dates, series, whole, areas.unit)),
        extent=extent and " × ".join(map(wording.distance, extent)),
        bands=[describe_bands(date.band_names) for date in dates],
        weights=wording.plain_weights(facts.weights),
    )
    with atomic_output(path, overwrite=overwrite) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")


def template(name: str, grid: Grid, whole: Overview, dates: list[str]) -> jinja2.Template:
    """A page round the viewer of a scene at these dates. It escapes all text that it is given."""
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("changekit.reports", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: without_secrets(value) if type(value) is str else value,
    )
    pages.filters.update(picture=_data_url, outlined=outlined, for_reader=wording.for_reader)
    pages.filters.update(figure=wording.figure, percent=wording.percent, size=wording.size)
    centre = in_degrees(grid, grid.shape[0] / 2, grid.shape[1] / 2, digits=4)
    pages.globals.update(version=__version__, grid=grid, centre=centre)
    pages.globals.update(whole=whole, scene=_for_viewer(whole, dates, grid))
    return pages.get_template(name)


def _data_url(picture: np.ndarray, *, exact: bool = False) -> str:
    """RGBA bytes as the source of an image."""
    image, file, kind = PIL.Image.fromarray(picture), io.BytesIO(), "webp"
    if exact or picture[..., 0].size <= _LOSSLESS_PIXELS:
        image.save(file, kind, lossless=True, quality=20, method=0)  # its quality is its effort
    elif picture[..., 3].all():  # JPEG is ten times as quick, but can leave no gaps
        kind = "jpeg"
        image.convert("RGB").save(file, kind, quality=_QUALITY)
    else:
        image.save(file, kind, quality=_QUALITY, method=0)
    # As markup it is spared the search for secrets, which takes a tenth of a second a megabyte.
    return Markup(f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}")


def _for_viewer(whole: Overview, names: list[str], grid: Grid) -> dict[str, Any]:
    """The viewer's world is the picture of the whole scene, which is north up already."""
    (height, width), (down, across) = whole.classes.shape, whole.pixel_size or (1, 1)
    rows, columns = (np.linspace(0, side * whole.step, _MESH) for side in (height, width))
    rows, columns = np.meshgrid(rows[::-1] if whole.flipped else rows, columns, indexing="ij")
    mesh = degrees(grid, rows, columns).round(_digits(whole) + 1)
    return {
        "width": width,
        "height": height,
        "tall": down / across,
        "metres": whole.pixel_size and across * whole.step,
        "names": names,
        "step": whole.step,
        "digits": _digits(whole),
        "mesh": np.where(np.isnan(mesh), np.array(None), mesh).tolist(),
    }


def _digits(whole: Overview) -> int:
    """The decimals of a degree that keep a point within its pixel. Five are about a metre."""
    return 5 if min(whole.pixel_size or (3,)) >= 3 else 7


def _patches(
    largest: Sequence[Patch],
    layer: ClassLayer,
    dates: Sequence[Image],
    series: "Series | None",
    whole: Overview,
    unit: str,
) -> Iterator[ListedPatch]:
    reduced = whole.step > 1
    least = _CUT_OUT if reduced else _CLOSE
    most = _WIDE if reduced or series else layer.grid.shape
    for patch in largest:
        around = surroundings(patch, layer.grid.window, least, most)
        inside = pixels_of(patch, layer, around)
        row, column = np.add(middle_of(inside), around[:2]).tolist()
        place = in_degrees(layer.grid, row + 0.5, column + 0.5, _digits(whole))
        place = place or f"row {row:,}, column {column:,}"
        size = patch.size / SQUARE_METRES_PER_HECTARE if unit == "ha" else patch.size
        history = series.history(around, inside, (row, column)) if series else None
        what = history.when if history else whole.names[patch.code]
        detail = None
        if reduced or history:
            own = history.dates if history else dates
            detail = view_of(layer, own, around, LONGEST_SIDE, whole.colours)
        if detail and history:  # change of other months need not show between its dates
            own_share = detail.share * (detail.classes == patch.code)
            detail = replace(detail, share=own_share)
        title = f"{wording.size(size, unit)}, {what}, at {place}"
        point = whole.box(Window(row, column, row + 1, column + 1))[:2]
        yield ListedPatch(title, whole.box(patch.box), whole.box(around), detail, history, point)
