"""The report of a monitor. It is drawn from the state alone, and never walks the whole scene."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from changekit.maps.place import in_degrees
from changekit.reports import wording
from changekit.reports.page import ListedPatch, template
from changekit.reports.stretch import Stretch
from changekit.reports.view import Overview
from changekit.support.grid.area import pixel_size
from changekit.support.legend import NODATA
from changekit.timeseries.monitoring.bulletin import Bulletin
from changekit.timeseries.monitoring.outputs import PatchTable
from changekit.timeseries.monitoring.state import State
from changekit.timeseries.monitoring.watching import picture_step

#: What is drawn, each over those before it.
_KINDS = {
    "confirmed": ("confirmed earlier", (86, 100, 210)),
    "provisional": ("provisional", (240, 190, 40)),
    "newly_confirmed": ("newly confirmed", (220, 40, 60)),
}
_PATCHES = 20
#: The pixels shown round a patch.
_MARGIN = 40


def write_alerts_report(
    path: Path,
    state: State,
    found: Bulletin,
    tables: dict[str, np.ndarray],
    patches: PatchTable,
    warnings: Sequence[str],
) -> None:
    """``tables`` are the pixels of each kind of news."""
    whole, unit = _overview(state, tables), "pixels" if found.new.hectares is None else "ha"
    names = [f"Before {wording.days([state.since])}", f"On {wording.days([found.latest])}"]
    page = template("alerts.html", state.grid, whole, names).render(
        found=found,
        unit=unit,
        state=state,
        warnings=warnings,
        patches=_patches(state, patches, tables, whole, unit),
        kinds=[{"name": name, "colour": colour} for name, colour in reversed(_KINDS.values())],
        bands=["the ground as the monitor knows it, without weather or season"] * 2,
    )
    path.write_text(page, encoding="utf-8", errors="replace")


def _overview(state: State, tables: dict[str, np.ndarray]) -> Overview:
    grid, pictures = state.grid, state.pictures.astype(np.float32)
    step = picture_step(grid.shape)
    classes = np.where(np.isnan(pictures[1]), np.uint8(NODATA), np.uint8(0))
    counts = np.zeros(classes.shape, np.float32)
    for code, kind in enumerate(_KINDS, 1):
        cells = tables[kind]["row"] // step, tables[kind]["column"] // step
        classes[cells] = code
        np.add.at(counts, cells, np.float32(kind != "newly_confirmed"))
    some = pictures[0].ravel()[None, :: 1 + pictures[0].size // 50_000]
    stretch = Stretch.fit(some, np.ones(some.size, bool))
    rows = slice(None, None, -1 if grid.is_south_up else 1)
    return Overview(
        window=grid.window,
        step=step,
        classes=classes[rows],
        share=np.minimum(counts / step**2, 1)[rows],
        names={0: "unchanged"} | {at: name for at, (name, _) in enumerate(_KINDS.values(), 1)},
        colours={at: colour for at, (_, colour) in enumerate(_KINDS.values(), 1)},
        dates=tuple(stretch(picture[None])[rows] for picture in pictures),
        pixel_size=pixel_size(grid, grid.window),
        flipped=grid.is_south_up,
    )


def _patches(
    state: State, table: PatchTable, tables: dict[str, np.ndarray], whole: Overview, unit: str
) -> list[ListedPatch]:
    """The newly confirmed ones, then the new, then the rest; and of each the largest first."""
    runs, fields = table
    is_confirmed = fields["status"] == "confirmed"
    news = [np.isin(fields["id"], tables[kind]["patch"]) for kind in ("new", "newly_confirmed")]
    order = np.lexsort((fields["pixels"], is_confirmed, news[0] & ~news[1], news[1]))[::-1]
    patches = []
    for at in order[fields["status"][order] != "withdrawn"][:_PATCHES]:
        own: dict[str, Any] = {name: values[at] for name, values in fields.items()}
        rows, starts, stops, _ = patch = runs.take(runs.classes == own["id"])
        box, middle = patch.box(), len(rows) // 2
        row, column = int(rows[middle]), int(starts[middle] + stops[middle]) // 2
        place = in_degrees(state.grid, row + 0.5, column + 0.5) or f"row {row:,}, column {column:,}"
        status = f"confirmed on {own['confirmed_on']}" if is_confirmed[at] else "provisional"
        if own["last_grown"] > own["confirmed_on"]:
            status += f", last grown on {own['last_grown']}"
        size = wording.size(own["area_ha" if unit == "ha" else "pixels"], unit)
        title = (
            f"Patch {own['id']}: {size}, first seen on {own['first_seen']}, {status}, at {place}"
        )
        around = box.grow(_MARGIN * whole.step).clip(whole.window)
        patches.append(ListedPatch(title, whole.box(box), whole.box(around), None, None))
    return patches
