"""Tell whether several plain files are the bands, the tiles or the passes of their dates."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date
from difflib import SequenceMatcher
from functools import partial
from pathlib import PurePath

import numpy as np

from changekit.errors import InputError
from changekit.feedback import listed, tell
from changekit.imagery.band_roles import is_auxiliary
from changekit.imagery.dates import days_in_name
from changekit.imagery.image import Image
from changekit.io.acquisition import Acquisition
from changekit.io.readers import BAND_IN_FILE_NAME, band_in_name, own_words
from changekit.io.request import Request
from changekit.notices import Notice, notice
from changekit.support.grid import align

#: More nameless files of one size than this are more likely separate tiles than bands.
MAX_NAMELESS = 16
#: Files show one place if each covers this much of the other.
_SAME_PLACE = 0.9
_NUMBERED_BAND = re.compile(r"(?<![a-z])(b|band|ch|channel|layer)[-_ .]?\d+|\d\s?nm", re.I)
_DEFAULT_NAME = re.compile(r"(b|band|layer|lyr)[ _.]?1|band_data|gray", re.I)


class _File:
    """The images that one file opened as."""

    def __init__(self, parts: list[Image]) -> None:
        self.parts, self.name, self.grid = parts, parts[0].name, parts[0].grid
        self.path, self.count = PurePath(self.name), sum(part.count for part in parts)
        self.content = self._content()

    def _content(self) -> tuple[str, ...]:
        """What its bands are called, by its name or its own metadata. Empty if nothing says."""
        if self.count == 1 and (band := _band_of(self.name)):
            return (band,)
        names = [name or "" for part in self.parts for name in part.band_names]
        # Some programs name a band after its file or its date, or just number it.
        if any(name in ("", self.path.stem) or days_in_name(name) for name in names):
            return ()
        if self.count == 1 and _DEFAULT_NAME.fullmatch(names[0]):
            return ()
        return tuple(name.lower() for name in names)


def arrange(
    name: str, opened: Sequence[list[Image]], request: Request, *, pattern: bool
) -> list[Acquisition]:
    """The passes that files make, given what each has ``opened`` as. Only a pattern has several."""
    groups = _groups([_File(images) for images in opened], request, name, pattern=pattern)
    if len(groups) == 1 and pattern and not request.quiet and not request.codes:
        tell("files-are-bands", name, count=sum(map(len, groups.values())))
    tiles = defaultdict(list)
    for (days, _), files in groups.items():
        tiles[days].append([image for file in files for image in file.parts])
    return [
        Acquisition(name, tuple(tiles[days]), days[0] if len(days) == 1 else None)
        for days in sorted(tiles)
    ]


def bands_by_name(days: Mapping[str, date], orbits: Mapping[str, str | None]) -> list[list[str]]:
    """The files of a series that make one image, given the day and the orbit of each.

    As in a pair, files that are each named after another band are one image. Where a band comes
    twice, in slices or tiles, an image is the files whose names differ in no more than the band.
    A file of flags, as x_udm2.tif is, joins the image of its day that is named most like it.
    """
    words = zip(days, own_words(list(days)), strict=True)
    flags = {path for path, own in words if is_auxiliary(own)}
    imaged = {day for path, day in days.items() if path not in flags}
    if sum(days[path] in imaged for path in flags) <= len(flags) / 2:  # as in 2024-03-05_clear.tif
        flags = set()
    passes, scenes = defaultdict(list), defaultdict[date, list[list[str]]](list)
    for path in [path for path in days if path not in flags]:
        passes[days[path], orbits[path]].append(path)
    for (day, _), paths in passes.items():
        are_bands, images = _all_differ(list(map(_band_of, paths))), defaultdict(list)
        for path in paths:
            images["" if are_bands else _without_band(path)].append(path)
        scenes[day] += images.values()
    for path in sorted(flags):
        if days[path] in scenes:
            max(scenes[days[path]], key=partial(_likeness, path)).append(path)
    return [files for own in scenes.values() for files in own]


def _band_of(path: str) -> str | None:
    """The band that a file or its folder is named after."""
    found = band_in_name(path) or BAND_IN_FILE_NAME.fullmatch(PurePath(path).parent.name)
    return found[0].lower() if found else None


def _without_band(path: str) -> str:
    stem, band = PurePath(path).stem, band_in_name(path)
    return stem[: band.start()] + stem[band.end() :] if band else path


def _all_differ(contents: Sequence[object]) -> bool:
    return all(contents) and len(set(contents)) == len(contents)


def _likeness(path: str, files: Sequence[str]) -> float:
    return SequenceMatcher(None, path, files[0], autojunk=False).ratio()


def _groups(
    files: list[_File], request: Request, name: str, *, pattern: bool
) -> dict[tuple, list[_File]]:
    """The files of each day and place, which are the bands of one image."""
    stack: dict[tuple, list[_File]] = {((), 0): files}
    if _all_differ([file.content for file in files]):
        return stack
    covers = _covers(files)
    places = (np.minimum(covers, covers.T) >= _SAME_PLACE).argmax(axis=1).tolist()
    apart = bool((np.maximum(covers, covers.T) < 0.5).any())
    if not apart and (not pattern or request.codes):
        return stack
    days = _days(files, coarse=not apart) if pattern and not request.codes else [()] * len(files)
    groups: dict[tuple, list[_File]] = defaultdict(list)
    for file, day, place in zip(files, days, places, strict=True):
        groups[day, place].append(file)
    largest = max(sum(file.count for file in group) for group in groups.values())
    numbers = [int(word) for word in request.bands or () if word.isdecimal()]
    wanted = max(numbers, default=0) if request.bands else len(request.trained_on)
    if not apart and wanted > (largest if len(groups) > 1 else max(one.count for one in files)):
        return stack  # only the stack has the bands of the model, or those that were chosen
    groups = {key: _finest_copies(group, name) for key, group in groups.items()}
    if doubt := _doubt([file for group in groups.values() for file in group], groups, apart):
        raise InputError("files-unclear", name, count=len(files), doubt=doubt)
    return groups


def _finest_copies(files: list[_File], name: str) -> list[_File]:
    """Without the coarser copies of a band, which a product has at each of its resolutions."""
    kept = []
    for file in files:
        twins = [other for other in files if file.content and other.content == file.content]
        if all(file.grid.pixel_area < 1.1 * other.grid.pixel_area for other in twins):
            kept.append(file)
    if len(kept) < len(files):
        bands = dict.fromkeys(", ".join(file.content).upper() for file in files if file not in kept)
        tell("files-coarser-copies", name, bands=listed(bands))
    return kept


def _doubt(files: list[_File], groups: dict[tuple, list[_File]], apart: bool) -> Notice | None:
    """Why it is unclear what the files are, if it is."""
    undated = [file for (day, _), group in groups.items() for file in group if not day]
    if undated and len(undated) < len(files) and not apart:
        return notice("files-one-undated", undated[0].name)
    numbered = len({re.sub(r"\d+", "", file.path.name) for file in files}) == 1
    nameless = not any(file.content for file in files)
    if undated and len(groups) > 1 and not apart and nameless and not numbered:
        return notice("files-overlap")
    for group in groups.values():
        contents = [file.content for file in group if file.content]
        repeated = [content for content in contents if contents.count(content) > 1]
        if repeated:
            return notice("files-same-bands", bands=", ".join(repeated[0]).upper())
        alike = len({(file.count, file.grid.shape) for file in group}) == 1
        if len(group) > 1 and alike and not contents:
            counted = all(_NUMBERED_BAND.search(file.path.stem) for file in group)
            if not counted and (group[0].count > 1 or len(group) > MAX_NAMELESS):
                return notice("files-alike")
    return None


def _days(files: Sequence[_File], *, coarse: bool) -> list[tuple]:
    """For each file the days that it may be of: two if its day and month could be swapped."""
    days = [days_in_name(file.name) or file.parts[0].dates for file in files]
    if coarse and len(set(days)) == 1:
        periods = [days_in_name(file.name, coarse=True) for file in files]
        return periods if all(periods) and len(set(periods)) > 1 else days
    return days


def _covers(files: Sequence[_File]) -> np.ndarray:
    """The share of each file (row) that lies in the box round each other one (column)."""
    grids = [file.grid for file in files]
    if not all(map(align.is_located, grids)):
        return np.ones((len(files),) * 2)
    corners = np.array([align.project(align.lattice(g.window, 2), g, grids[0]) for g in grids])
    low, high = corners.min(axis=2), corners.max(axis=2)
    shared = np.minimum(high[:, None], high) - np.maximum(low[:, None], low)
    with np.errstate(invalid="ignore"):  # a file that has no place on the first's grid is NaN
        covers = shared.clip(0).prod(axis=2) / (high - low).prod(axis=1)[:, None]
    return np.nan_to_num(covers, nan=1.0)
