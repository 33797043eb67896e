"""What the page is told, as plain values."""

from collections import Counter
from pathlib import PurePath
from typing import Any

import numpy as np
import shapely

from changekit.app.pictures import TILE
from changekit.app.rounds import ROUND, STEADY, Advice
from changekit.app.session import Session
from changekit.maps.place import in_degrees
from changekit.reports import wording
from changekit.reports.stretch import shown_bands
from changekit.support.grid import Window, apply_affine
from changekit.support.grid.align import is_located
from changekit.support.grid.area import pixel_size
from changekit.support.legend import NODATA

_MOST_VALUES = 8


def scene(session: Session) -> dict[str, Any]:
    """All that never changes."""
    pair, grid = session.pair, session.pair.grid
    size = pixel_size(grid, grid.window)
    dates = zip(("Before", "After"), (pair.before, pair.after), session.dates, strict=True)
    return {
        "width": grid.shape[1],
        "height": grid.shape[0],
        "tall": (size[0] / size[1] if size else 1) * (-1 if grid.is_south_up else 1),
        "metres": size and size[1],
        "tile": TILE,
        "mapStep": session.live.step,
        "file": session.store.path.name,
        "zones": len(session.zones.names) if session.zones else 0,
        "holdsPoints": session.store.holds_points,
        "dates": [
            {
                "name": f"{role}: {day or PurePath(image.name).name}",
                "bands": [name or str(at + 1) for at, name in enumerate(image.band_names)],
                "shown": shown_bands(image.band_names),
            }
            for role, image, day in dates
        ],
    }


def state(session: Session) -> dict[str, Any]:
    # The versions are taken first, so that the page asks again if the rest is newer.
    refitter = session.refitter
    version, busy, map_version = session.news.version, refitter.busy, refitter.version
    fit, contents = refitter.fit, session.store.contents
    counts = Counter(contents.positions)
    sizes = dict(enumerate(session.live.sizes(fit) or ()))
    if fit.model and not fit.trained:  # it knows only one kind of change
        sizes = {0: sizes[0], 1: sum(sizes.values()) - sizes[0]} if sizes else {}
    about = "≈ " if session.live.step > 1 else ""
    weights = fit.model.choice.weights if fit.model and fit.model.choice else {}
    remarks = refitter.remarks if fit.trained else session.doubts_of_guess + refitter.remarks
    outdated = None if busy else session.finishing.outdated(trained=fit.trained)
    said = filter(None, [refitter.fault, outdated, *session.doubts, *remarks])
    advised = refitter.advice.digest == contents.digest and not busy
    advice = refitter.advice if advised else Advice()
    return {
        "version": version,
        "labels": contents.digest,
        "classes": [
            {
                "name": name,
                "colour": colour,
                "labels": counts[at],
                "size": about + wording.size(sizes[at], session.live.unit) if at in sizes else "",
            }
            for at, (name, colour) in enumerate(contents.colours.items())
        ],
        "map": {
            "version": map_version,
            "source": "labels" if fit.trained else "guess" if fit.model else "none",
            "busy": busy,
            "unseen": fit.whole is not None and bool((fit.whole[:-1, :-1] == NODATA).any()),
        },
        "surveyed": session.surveyed,
        "weights": wording.plain_weights(weights),
        "guide": {
            "busy": not advised,
            "rounds": advice.rounds,
            "labels": len(contents.rows) % ROUND,
            "round": ROUND,
            "steady": STEADY,
            "verdict": advice.verdict,
        },
        "remarks": list(dict.fromkeys(remark.text(flags=True) for remark in said)),
        "finish": session.finishing.state(trained=fit.trained),
    }


def labels(session: Session) -> list[tuple[int, list[Any]]]:
    """Each label's class and rings of corners, largest first. A point is its pixel's square."""
    contents = session.store.contents
    parts, owners = shapely.get_parts(contents.shapes, return_index=True)
    points = shapely.get_type_id(parts) == shapely.GeometryType.POINT
    corners = np.floor(shapely.bounds(parts[points])[:, :2]).T
    parts[points] = shapely.box(*corners, *(corners + 1))
    rings, of_rings = shapely.get_rings(parts, return_index=True)
    found: list[tuple[int, list[Any]]] = [(position, []) for position in contents.positions]
    for ring, owner in zip(rings, owners[of_rings], strict=True):
        found[owner][1].append(shapely.get_coordinates(ring).round(2).tolist())
    order = np.argsort(-shapely.area(contents.shapes).round(), kind="stable")
    return [found[at] for at in order if found[at][1]]


def pixel(session: Session, row: int, column: int) -> list[str]:
    """Where a pixel is, and its values."""
    pair, grid = session.pair, session.pair.grid
    facts = [in_degrees(grid, row + 0.5, column + 0.5, 5)]
    if is_located(grid) and not (grid.crs and grid.crs.is_geographic):
        facts.append(
            "x {:.1f}, y {:.1f}".format(*apply_affine(grid.transform, column + 0.5, row + 0.5))
        )
    facts.append(f"row {row}, column {column}")
    for role, image in ("before", pair.before), ("after", pair.after):
        values = image.read(Window(row, column, row + 1, column + 1)).ravel()
        listed = " ".join(f"{value:.4g}" for value in values[:_MOST_VALUES])
        more = " …" if len(values) > _MOST_VALUES else ""
        facts.append(f"{role} {'no data' if np.isnan(values).any() else listed + more}")
    return [fact for fact in facts if fact]
