"""What a run records in its map about how it was made. Inputs are names, not paths or objects."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import PurePath
from typing import Any

from changekit.change.model import ChangeModel
from changekit.errors import InputError
from changekit.imagery.area import Area
from changekit.imagery.band_roles import POLARISATIONS, band_roles
from changekit.imagery.cube import Cube
from changekit.imagery.dates import days_of
from changekit.imagery.image import Image
from changekit.imagery.pair import Pair
from changekit.imagery.periods import read_period
from changekit.jobs.sources import record_sources
from changekit.notices import Notice
from changekit.reports import wording
from changekit.reports.facts import Facts
from changekit.support.grid.area import AreaTally
from changekit.support.paths import PathLike, display_name

_INPUTS = "before", "after", "images", "labels", "model"
#: Keywords that do not change the map.
_NOT_SETTINGS = {"output", "score", "indices", "report", "quicklook", "save_model", "overwrite"}
_NOT_SETTINGS |= {"destination", "chunk_size", "dates", "zones", "zone_field", "check"}
_STRIP_ROWS = 256


def provenance(
    images: Pair | Cube,
    model: ChangeModel | None,
    settings: Mapping[str, Any],
    warnings: Sequence[Notice],
    output: PathLike,
) -> dict[str, str]:
    """The tag of the map ``output``. ``settings`` are the user's keywords, by name."""
    given = {
        name: value
        for name, value in sorted(settings.items())
        if value is not None and value is not False and name not in _NOT_SETTINGS
    }
    if isinstance(images, Pair):
        given |= {"before": images.before.name, "after": images.after.name}
        each, dates = [images.before, images.after], dates_of(images, settings.get("dates"))
    else:
        given["images"] = images.name
        each, dates = list(images.images), ("", "")
    files = [given.get(name) for name in (*_INPUTS, "mask", "aoi")]
    short = without_folders([*files, images.files, output])
    texts = {name.strip("_").replace("_", "-"): short(as_text(v)) for name, v in given.items()}
    facts = Facts(
        method=short(model.method) if model else "",
        inputs={name: texts[name] for name in _INPUTS if name in texts},
        settings={name: text for name, text in texts.items() if name not in _INPUTS},
        warnings=[short(warning.text(flags=True)) for warning in warnings],
        labels={},
        dates=dates,
        masks=_masks(each),
        optical=any(map(_is_optical, each)),
        sources=record_sources(settings, output),
        outside=outside_of(images.area),
    )
    if model and model.training:
        choice = model.training.choice
        # Without their times, so that the same inputs give the same file.
        trials = [asdict(trial) | {"seconds": None} for trial in choice.selection]
        facts = replace(
            facts,
            kernel=str(choice.kernel),
            selection=trials,
            weights=dict(choice.weights),
            labels=model.label_counts,
            estimate=str(model.training.notice),
        )
    return facts.tags()


def _masks(images: Sequence[Image]) -> str:
    if any(image.cloud_masked for image in images):
        return "clouds"
    return "other" if any(image.masked for image in images) else ""


def _is_optical(image: Image) -> bool:
    """By the names of its bands. Without those, one or two bands are most likely radar."""
    roles = band_roles(image.band_names, image.files)
    return not roles.keys() <= set(POLARISATIONS) if roles else image.count > 2


def dates_of(pair: Pair, dates: Any = None) -> tuple[str, str]:
    """When each image was taken, in words: as the user says, or else by its metadata or name."""
    if dates is not None:
        return parse_dates(dates)
    return wording.days(days_of(pair.before)), wording.days(days_of(pair.after))


def parse_dates(dates: Any) -> tuple[str, str]:
    """The words for FIRST/LAST, or a pair, of days, months or years."""
    parts = dates.split("/") if isinstance(dates, str) else list(dates)
    if len(parts) != 2:
        raise InputError("period-unreadable", "dates", value=dates)
    read_period(parts, "dates")
    first, last = (wording.period(*read_period(part, "dates")) for part in parts)
    return first, last


def without_folders(sources: Iterable[Any]) -> Callable[[str], str]:
    """What cuts these files' folders out of a text, but for those that tell namesakes apart."""
    by_name: dict[str, set[str]] = {}
    for path in _paths(sources):
        folder, name = re.split(r"(?=[^/\\]*[/\\]?$)", path, maxsplit=1)
        by_name.setdefault(name, set()).add(folder)
    folders = set()
    for namesakes in by_name.values():
        for from_root in True, False:  # a file may be known both ways
            paths = [one for one in namesakes if PurePath(one).is_absolute() == from_root]
            shared = os.path.commonprefix(paths)  # noqa: RUF071 (cut back to a whole folder)
            folders.add(re.sub(r"[^/\\]*$", "", shared))
    longest_first = sorted(filter(None, folders), key=len, reverse=True)
    pattern = re.compile(rf"(?<![\w./\\-])(?:{'|'.join(map(re.escape, longest_first))})")
    return lambda text: pattern.sub("", text)


def _paths(sources: Iterable[Any]) -> Iterator[str]:
    for source in sources:
        if isinstance(source, str | os.PathLike):
            yield display_name(source)
        elif isinstance(source, list | tuple):
            yield from _paths(source)


def as_text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(as_text, value))
    if hasattr(value, "geom_type") or hasattr(value, "columns"):
        return "shapes given in Python"
    if hasattr(value, "get_params") or hasattr(value, "model_"):
        return "a model given in Python"
    return "an array" if getattr(value, "ndim", 0) else display_name(str(value))


def outside_of(area: Area | None) -> tuple[int, float]:
    """The pixels and hectares of the map's box that are not in the area of interest."""
    if area is None:
        return 0, 0.0
    tally = AreaTally(area.grid)
    for window in area.grid.window.tiles(_STRIP_ROWS, area.grid.shape[1]):
        tally.add(window, area.region.burn(area.in_scene(window)).astype("uint8"))
    return tally.pixels.get(0, 0), (tally.hectares or {}).get(0, 0.0)
