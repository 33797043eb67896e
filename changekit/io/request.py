"""How the user wants images read: the keywords, and what they ask of one date."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, TypedDict

from changekit.errors import InputError
from changekit.imagery.band_roles import is_auxiliary
from changekit.imagery.bands import BandChoice, Names, parse_bands
from changekit.imagery.image import Band
from changekit.imagery.units import UNITS
from changekit.imagery.values import missing_values
from changekit.support.lists import as_list

MAX_BUFFER = 200
#: The keywords that may tell the dates of a pair apart, and the refusal of each.
_OF_EACH_DATE = {
    "units": "units-unreadable",
    "scale": "scale-unreadable",
    "offset": "offset-unreadable",
}


class Reading(TypedDict, total=False):
    """How to read the images. Each key is also an option of the command line.

    Attributes:
        bands: Numbers (from 1) or names, as a list or as in ``"red,nir"``.
        mask: One mask or a list, of rasters or polygons. A raster may end in its band and kind, as
            in ``"stack.tif:band=5:scl"``. ``"none"`` turns off the dates' own masks.
        mask_buffer: Also hide all within so many pixels of what the masks hide. By default, only
            the rims of clouds are hidden, where a date's own mask leaves them out.
        nodata: The stored value that marks missing pixels, or ``"none"``.
        units: ``"linear"``, ``"db"``, ``"power"`` or ``"amplitude"``, or one for each date, as in
            ``"power,db"``. By default they are told from the data.
        scale: Multiply the stored values by this, in place of what the files declare.
        offset: Add this after the scale. Either may be given for each date, as in ``"0,-0.1"``.
        coregister: Measure the shift between the dates, and move AFTER to undo it.
        aoi: Map only these polygons, or this box of west, south, east and north in degrees.
    """

    bands: BandChoice | None
    mask: Any
    mask_buffer: int | None
    nodata: float | str | None
    units: str | None
    scale: float | str | None
    offset: float | str | None
    coregister: bool
    aoi: Any


@dataclass(frozen=True)
class Request:
    """How one date is to be read."""

    #: The chosen bands. A reader may leave out others, but need not.
    bands: list[str] | None = None
    #: Band names that take the place of ``bands`` if the source has them all.
    like: Names = ()
    nodata: float | None = None
    units: str | None = None
    scale: float | None = None
    offset: float | None = None
    mask_buffer: int | None = 0
    #: The user's masks, without the word "none" that turns off those that come with the dates.
    masks: tuple[Any, ...] = ()
    aoi: Any = None
    #: Apply the masks that come with the source.
    own_masks: bool = True
    #: What to call an array in messages.
    role: str = "the array"
    #: The values are classes or flags, which no palette, scale or offset applies to.
    codes: bool = False
    #: Say nothing of how it is read, as for one scene of many.
    quiet: bool = False
    #: The band names of the model that is being applied, if any.
    trained_on: Names = ()
    #: Keep the bands that are no measurement, such as quality flags.
    auxiliary: bool = False

    @property
    def has_no_nodata(self) -> bool:
        """Whether the user says that every value is data."""
        return self.nodata is not None and math.isnan(self.nodata)

    def overrule(self, band: Band) -> Band:
        """A band as its source declares it, but for what the user says."""
        band = replace(band, nodata=missing_values(band.nodata, self.nodata))
        if self.codes or self.has_no_nodata:
            band = replace(band, valid_range=None)
        if self.codes:
            return replace(band, scale=1.0, offset=0.0)
        if self.units:
            band = replace(band, unit=self.units, source="user")
        if is_auxiliary(band.name):
            return band
        if self.scale is not None:
            band = replace(band, scale=self.scale, scale_source="user")
        if self.offset is not None:
            band = replace(band, offset=self.offset, offset_source="user")
        return band


def requests_of(reading: Reading, dates: int = 1) -> list[Request]:
    """The checked keywords, for each of the ``dates`` that they may tell apart."""
    known = Reading.__annotations__.keys() - ({"coregister"} if dates == 1 else set())
    if unknown := reading.keys() - known:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    buffer, masks = reading.get("mask_buffer"), as_list(reading.get("mask"))
    if buffer is not None and buffer not in range(MAX_BUFFER + 1):
        raise InputError("mask-buffer-range", buffer, limit=MAX_BUFFER)
    shared = Request(
        bands=parse_bands(reading.get("bands")),
        nodata=_nodata(reading.get("nodata")),
        mask_buffer=None if buffer is None else int(buffer),
        masks=tuple(mask for mask in masks if not _is_none(mask)),
        aoi=reading.get("aoi"),
        own_masks=not any(map(_is_none, masks)),
    )
    words = zip(*(_for_each_date(reading, key, dates) for key in _OF_EACH_DATE), strict=True)
    return [replace(shared, units=unit, scale=scale, offset=shift) for unit, scale, shift in words]


def _is_none(word: Any) -> bool:
    return isinstance(word, str) and word.strip().lower() == "none"


def _nodata(nodata: float | str | None) -> float | None:
    """The word "none" becomes NaN, which matches no pixel that has a value."""
    if nodata is None:
        return None
    try:
        return math.nan if _is_none(nodata) else float(nodata)
    except (TypeError, ValueError):
        raise InputError("nodata-unreadable", nodata) from None


def _for_each_date(reading: Reading, key: str, dates: int) -> list:
    """One word for all dates, or one for each, as in ``power,db``."""
    given = reading.get(key)
    if given is None:
        return [None] * dates
    words = given if isinstance(given, list | tuple) else str(given).split(",")
    values = [_value(key, str(word).strip().lower()) for word in words]
    if None in values or len(values) not in (1, dates):
        raise InputError(_OF_EACH_DATE[key], given)
    return values * (dates // len(values))


def _value(key: str, word: str) -> str | float | None:
    """None for a word that this keyword does not take."""
    if key == "units":
        return word if word in UNITS else None
    with suppress(ValueError):
        if (0 if key == "scale" else -math.inf) < float(word) < math.inf:
            return float(word)
    return None
