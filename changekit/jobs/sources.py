"""Where a map's images are, as the map records it and as its report finds them again.

Local paths are kept relative to the map's folder, so that a project can be moved whole.
"""

import os
import re
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any

from changekit.errors import InputError
from changekit.feedback import tell
from changekit.support.lists import as_list
from changekit.support.paths import PathLike, display_name, expand, is_remote, local_part, relative

IMAGES = "before", "after", "images"
#: The keywords of reading that hold no file.
_PLAIN = "bands", "nodata", "units", "scale", "offset", "coregister", "mask_buffer"
_NO_MASKS = "none"

#: What stands before a relative path, as in NETCDF:, and that path. An address has no path.
Source = Sequence[str]


def record_sources(settings: Mapping[str, Any], output: PathLike) -> dict[str, Any]:
    """The keywords with which to open the images again, less any that hold Python objects."""
    folder = Path(output).absolute().parent
    recorded = {name: settings[name] for name in _PLAIN if _is_plain(settings.get(name))}
    for name in (*IMAGES, "mask", "aoi"):
        value: Any = settings.get(name)
        if "catalogue" in settings and name in IMAGES and is_period(value):
            value = Path(output).with_suffix(f".{name}.json")  # where its Items are saved
        if name == "aoi" and _is_plain(value) and not local_part(str(value)):
            recorded["box"] = None if is_remote(str(value)) else value
            continue
        items = list(value) if isinstance(value, list | tuple) else [value]
        if not all(isinstance(item, str | os.PathLike) for item in items):
            continue
        texts = [os.fspath(item) for item in items]
        if name in IMAGES:  # a mask may have commas of its own
            texts = [part for text in texts for part in (expand(text) if "," in text else [text])]
        recorded[name] = [_relative(text, folder) for text in texts]
    return recorded


def find_sources(
    map: Any,
    recorded: Mapping[str, Any],
    tags: Mapping[str, str],
    given: Mapping[str, Any],
    *,
    is_series: bool,
) -> dict[str, Any]:
    """The keywords that open a map's images: those ``given``, and else those that it records."""
    folder = Path(map).absolute().parent if isinstance(map, str | os.PathLike) else Path.cwd()
    wanted = ["images"] if is_series else ["before", "after"]
    if wrong := given.keys() & set(IMAGES) - set(wanted):
        raise InputError("wrong-kind-of-images", min(wrong), wanted=wanted[0])
    if hasattr(given.get("before"), "radiometry"):  # an open pair
        return dict(given)
    found = {name: recorded[name] for name in _PLAIN if name in recorded}
    # A pair's map is nodata wherever a mask was, but a history needs the masks of each date.
    masks = [one for one in recorded.get("mask", ()) if is_series or one[0] == _NO_MASKS]
    if masks:
        found["mask"] = [_absolute(one, folder) for one in masks]
    # The map's own grid says what part to show. The area only spares reading the rest.
    areas = [_absolute(one, folder) for one in recorded.get("aoi", ())]
    if area := recorded.get("box") or next(filter(_exists, areas), None):
        found["aoi"] = area
    if not is_series:
        found.pop("mask_buffer", None)
    for name in wanted:
        if name not in given:
            found[name] = _find(name, recorded.get(name, ()), tags.get(name), folder)
    return found | dict(given)


def _find(name: str, sources: Sequence[Source], tag: str | None, folder: Path) -> Any:
    """The tag is the name as it was given, which is all that a map of release 0.1 has."""
    paths = [_absolute(one, folder) for one in sources]
    if paths and all(map(_exists, paths)):
        return paths if len(paths) > 1 else paths[0]
    candidates = [str(folder / tag), tag] if tag else []
    if tag and "*" not in tag:  # or it would match the map's own neighbours
        candidates.append(str(folder / Path(tag).name))
    for path in filter(_exists, candidates):
        tell("image-found", name, path=path)
        return path
    if not tag:
        raise InputError("images-not-recorded", name)
    raise InputError("stack-not-found" if name == "images" else "image-not-found", name, name=tag)


def is_period(source: object) -> bool:
    """Whether a date or a stack is given as days to search, and not as files or an array."""
    if isinstance(source, list | tuple):
        return bool(source) and all(map(is_period, source))
    if not isinstance(source, str):
        return isinstance(source, date | int)
    if not re.search(r"[a-z]", source, re.I):
        return "*" not in source
    is_name = re.search(r"[*\\_]|://|\.[a-z]", source, re.I)
    return not is_name and not os.path.exists(source)  # noqa: PTH110 (no raise)


def _exists(text: str) -> bool:
    try:
        return all(local_part(path) or is_remote(path) for path in expand(text))
    except InputError:
        return False


def _is_plain(value: Any) -> bool:
    return value is not None and all(isinstance(one, str | int | float) for one in as_list(value))


def _relative(text: str, folder: Path) -> Source:
    parts = local_part(text)
    if text == _NO_MASKS or (not parts and "://" in text):
        return display_name(text), ""
    prefix, path, rest = parts or ("", text, "")
    path = os.path.abspath(os.path.expanduser(path))  # noqa: PTH100, PTH111 (it may be a pattern)
    return prefix, relative(path, folder) + rest


def _absolute(source: Source, folder: Path) -> str:
    prefix, path = source
    return prefix + os.path.normpath(folder / path) if path else prefix
