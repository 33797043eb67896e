"""Find which bands are in decibels, power or amplitude, and bring dates to one unit.

This is all that changes values after they are decoded. `radiometry` says what they then mean.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from changekit.errors import InputError
from changekit.feedback import listed, tell, warn
from changekit.imagery import backscatter, reflectance
from changekit.imagery.band_roles import OPTICAL, POLARISATIONS, band_roles, roles_of
from changekit.imagery.fill import Fill
from changekit.imagery.image import Band, Image, View
from changekit.imagery.radiometry import may_have_offset
from changekit.imagery.sampling import sample_image
from changekit.support.grid import Window

#: Magnitudes from here on are fill, such as the lowest float32, and overflow when squared.
HUGE = 1e18
UNITS = "linear", "db", "power", "amplitude"

_SPELLINGS = {"decibel": "db", "decibels": "db", "intensity_db": "db", "intensity": "power"}
_MAYBE = "maybe db"
_MOST_DECIBELS = 200
#: Dates of one product do not differ in level by this factor, even under cloud or snow.
OTHER_UNITS = 40

Bands = tuple[Band, ...]


class Converted(View):
    """The finite values of the source without its ``fill``, brought to what ``bands`` declare.

    Minus infinity decibels is an amplitude of zero, unless it is fill.
    """

    def __init__(self, source: Image, bands: Sequence[Band] = (), fill: Fill | None = None) -> None:
        super().__init__(source)
        self.bands, self.declared = tuple(bands) or source.bands, source.bands
        self.fill = fill or Fill()
        #: For each band, the gain and the shift that lead from its declared values to the new.
        self.steps = []
        for band, declared in zip(self.bands, self.declared, strict=True):
            gain = band.scale / declared.scale if declared.scale else 1.0
            self.steps.append((np.float32(gain), np.float32(band.offset - gain * declared.offset)))

    @property
    def changes_values(self) -> bool:
        """Whether it changes any of those that were sampled."""
        rescaled = any(step != (1, 0) for step in self.steps)
        return rescaled or bool(self.fill.shown) or any(band.converted_from for band in self.bands)

    def _load(self, out: np.ndarray, window: Window) -> None:
        self.sources[0].read_into(out, window)
        self.fill.hide(out, self.declared)
        for values, band, (gain, shift) in zip(out, self.bands, self.steps, strict=True):
            if (gain, shift) != (1, 0):
                values *= gain
                values += shift
            if band.converted_from == "db":
                values[(values < -HUGE) & (values > -np.inf)] = np.nan
                with np.errstate(over="ignore"):
                    # A fresh, contiguous operand takes one code path whatever the window.
                    values[...] = np.exp(values * np.float32(math.log(10) / 20))
            if band.converted_from == "db" or not band.integer:
                np.copyto(values, np.nan, where=np.abs(values) >= HUGE)
            if band.converted_from == "power":
                np.sqrt(np.maximum(values, 0), out=values)  # removing noise leaves some below zero


def without_stale_scales(image: Image, largest: float) -> Image:
    """Forget scales under ``largest`` that were applied already, as attributes outlive arithmetic.

    Values that still await their scale are whole numbers or, if resampled, range over hundreds.
    """
    suspects = {
        at: band.scale
        for at, band in enumerate(image.bands)
        if not (band.integer or band.scale_source == "user") and 0 < band.scale < largest
    }
    if not suspects:
        return image
    unscaled = image.declaring(
        replace(band, scale=1.0, offset=0.0) if at in suspects else band
        for at, band in enumerate(image.bands)
    )
    sample, stale = sample_image(unscaled, 4), False
    for at, scale in suspects.items():
        values = sample[at][np.isfinite(sample[at])]
        fractional = values[values % 1 != 0]
        if fractional.size:
            if np.ptp(np.percentile(fractional, [2, 98])) > 500 * math.sqrt(scale):
                return image
            stale = True
    if stale:
        warn("scale-applied-already", image.name, scale=next(iter(suspects.values())))
    return unscaled if stale else image


def find_units(
    images: Sequence[Image], samples: Sequence[np.ndarray], *, for_model: bool = False
) -> list[Bands]:
    """The bands of one image or of a pair, with their true units, scales and offsets.

    ``samples`` hold the (band, pixel) values of each as they are declared. What cannot be told is
    refused, unless it is ``for_model``, which learnt from such values as they are.
    """
    found = [_judge_bands(*date) for date in zip(images, samples, strict=True)]
    paired = len(images) == 2 and images[0].count == images[1].count
    if paired:  # one date settles the other's doubt
        for at, units in enumerate(zip(*found, strict=True)):
            if set(units) == {_MAYBE, "db"}:
                found[0][at] = found[1][at] = "db"
    for image, units_found in zip(images, found, strict=True):
        if _MAYBE in units_found and not for_model:
            raise InputError("units-doubtful", image.name)
    dates = [_settled(*date) for date in zip(images, samples, found, strict=True)]
    if not paired:
        return dates
    for own, other in (0, 1), (1, 0):
        is_known = all(band.unit != "linear" for band in dates[other])
        if is_known and _may_be_backscatter(images[own], dates[own]):
            level = _level(images[other], dates[other], samples[other])
            unit = backscatter.by_other_date(samples[own], level)
            if unit:
                dates[own] = tuple(replace(b, unit=unit, source="guess") for b in dates[own])
            # Larger values are counts, or of another sensor.
            elif backscatter.level(samples[own], "power") < 3 and not for_model:
                raise InputError("units-beside-known", images[own].name, other=images[other].name)
    return dates


def in_amplitude(
    image: Image, bands: Bands, fill: Fill, units: Sequence[str] = ("db", "power")
) -> Converted:
    """The image, of which `find_units` gave the ``bands``, with these ``units`` as amplitude."""
    for unit in units:
        numbers = [at for at, band in enumerate(bands, 1) if band.unit == unit]
        if numbers and bands[numbers[0] - 1].source != "user":
            words = "decibels" if unit == "db" else unit
            part = "" if len(numbers) == image.count else f" (band {listed(numbers)})"
            tell("units-converted", image.name + part, units=words)
    converted = [
        replace(band, unit="amplitude", converted_from=band.unit) if band.unit in units else band
        for band in bands
    ]
    return Converted(image, converted, fill)


def check_levels(images: Sequence[Image], values: Sequence[np.ndarray]) -> None:
    """Refuse an image in other units than the rest, given a sample of one band of each."""
    dates = {at: own[np.isfinite(own) & (own != 0)] for at, own in enumerate(values)}
    dates = {at: own for at, own in dates.items() if len(own) >= 20}
    if not dates:
        return
    levels = np.array([np.median(own) for own in dates.values()])
    sizes = np.array([np.abs(own).max() for own in dates.values()])
    usual = float(np.median(levels))
    odd = (np.abs(levels) > OTHER_UNITS * np.median(sizes)) | (OTHER_UNITS * sizes < abs(usual))
    # Decibels among power, or power among decibels.
    odd |= (np.minimum(levels, usual) < -3) & (np.maximum(levels, usual) > 0) & (sizes < 99)
    if odd.any():
        at = int(odd.argmax())
        name = images[list(dates)[at]].name
        raise InputError("units-differ", name, level=levels[at], usual=usual)


def require_one_unit(parts: Sequence[Image], samples: Sequence[np.ndarray]) -> None:
    check_levels(parts, [sample[0] for sample in samples])
    in_bytes = [part for part in parts if part.itemsize == 1]
    tops = np.array([np.nanmax(sample, initial=0) for sample in samples])
    if in_bytes and tops.max() > 2 * 255:
        refuse_several({"8 bits": in_bytes[0], "more bits": parts[int(tops.argmax())]})
    linear: dict[str, Image] = {}
    for part, sample in zip(parts, samples, strict=True):
        roles = band_roles(part.band_names, part.files)
        echoes = {role: sample[roles[role]] for role in POLARISATIONS if role in roles}
        if echoes and sample.size >= 100 and 0 < np.nanquantile(sample, 0.9) < 5:
            linear[part.bands[0].unit or backscatter.by_level([echoes])] = part
    refuse_several(linear)


def refuse_several(units: Mapping[str, Image]) -> None:
    if len(units) > 1:
        (unit, one), (its, other) = list(units.items())[:2]
        raise InputError("parts-in-other-units", one.name, unit=unit, other=other.name, its=its)


def offsets_among(
    images: Sequence[Image], samples: Sequence[np.ndarray], *, one_pass: bool
) -> np.ndarray:
    """What to add to each image, where only some have Sentinel-2's offset."""
    roles = roles_of(images[0])
    # Three or more bands of which none is known count as optical.
    optical = [role in OPTICAL or (len(roles) >= 3 and not any(roles)) for role in roles]
    values = np.hstack([sample[optical].ravel() for sample in samples])
    values = values[np.isfinite(values)]
    if not values.size or not any(map(may_have_offset, images)):
        return np.zeros(len(images))
    count = reflectance.SCALE / reflectance.scale_of(values)
    counts = [sample[optical] / count for sample in samples]
    lifted = reflectance.lifted_among(counts, [image.date for image in images])
    lifted &= list(map(may_have_offset, images))
    names = [image.name for image in compress(images, lifted)]
    if names and one_pass:  # or else the tile is of brighter ground
        raise InputError("part-with-offset", names[0])
    if names:
        tell("offset-on-some", listed(names, 2), count=len(names), total=len(images))
    return -reflectance.SENTINEL2_ZERO * count * lifted


def shifted(bands: Bands, shift: float) -> Bands:
    """An index among the bands has no offset."""
    moved = [replace(band, offset=band.offset + float(shift)) for band in bands]
    return tuple(old if old.is_index else new for old, new in zip(bands, moved, strict=True))


def _declared(band: Band) -> str:
    unit = str(band.unit).strip().lower()
    return _SPELLINGS.get(unit, unit)


def _judge_bands(image: Image, sample: np.ndarray) -> list[str]:
    units = []
    for band, role, values in zip(image.bands, roles_of(image), sample, strict=True):
        unit = _judge(band, values[np.isfinite(values) & (values != 0)], few=image.count < 3)
        if unit == _MAYBE and (role or band.is_index):
            unit = "db" if role in POLARISATIONS else "linear"
        units.append(unit)
    return units


def _judge(band: Band, values: np.ndarray, *, few: bool) -> str:
    """Calibrated backscatter lies mostly between -35 and -3 dB, far below any signed index.

    Attributes outlive arithmetic, so no declaration is trusted against the values.
    """
    declared = _declared(band)
    stated = declared if declared in UNITS else "linear"
    if band.source == "user" or not values.size:
        return stated
    low, middle, high = np.percentile(values, [10, 50, 99])
    if values.min() > 0:  # as decibels are only if they are uncalibrated, and then from 20 to 100
        return "linear" if declared == "db" and not (middle > 3 and high < 120) else stated
    if declared == "db":
        return "linear" if np.percentile(np.abs(values), 90) < 1.5 else "db"
    if -60 <= middle < -3 and high < 30 and (values % 1).any():
        return "db"
    is_like_decibels = low <= -3 and high <= 50 and middle >= -60
    is_like_hundredths = few and -4000 < middle < -60 and high < -middle
    return _MAYBE if (is_like_decibels or is_like_hundredths) and not band.unit else stated


def _settled(image: Image, sample: np.ndarray, units: list[str]) -> Bands:
    """The image's bands in these units."""
    if any(_declared(band) == "db" != unit for band, unit in zip(image.bands, units, strict=True)):
        warn("units-stale", image.name)
    decibels = [values[np.isfinite(values)] for values in sample[[unit == "db" for unit in units]]]
    level = min((float(np.median(values)) for values in decibels if values.size), default=0.0)
    is_scaled = any(band.scale != 1 or band.scale_source == "user" for band in image.bands)
    scale = 1.0 if is_scaled else backscatter.scale_of_decibels(level)
    if abs(level * scale) > _MOST_DECIBELS:
        raise InputError("units-not-decibels", image.name, level=level)
    if scale != 1:
        tell("decibels-scaled", image.name, scale=scale)
    bands = []
    for band, unit, values in zip(_with_due_offsets(image, sample), units, sample, strict=True):
        _check_given_offset(image, band, values)
        unit = "linear" if unit == _MAYBE else unit
        if unit == "db" and not is_scaled and (scale != 1 or band.integer):
            band = replace(band, scale=scale, offset=scale * band.offset, scale_source="guess")
        source = band.source if unit == _declared(band) else "guess"
        bands.append(replace(band, unit=unit, source=source))
    return tuple(bands)


def _check_given_offset(image: Image, band: Band, values: np.ndarray) -> None:
    """Refuse an offset in counts beside a scale, or one in reflectance without."""
    if band.offset_source == "user" and band.offset:
        in_counts = band.scale <= 1e-3 and abs(band.offset) >= 100
        lacks_scale = band.scale == 1 and abs(band.offset) < 1 and (values > 255).any()
        if in_counts or lacks_scale:
            raise InputError("offset-in-other-units", image.name, offset=band.offset)


def _with_due_offsets(image: Image, sample: np.ndarray) -> Bands:
    """An offset of reflectance leaves little of it below zero, unless it was removed already."""
    suspects = [
        at
        for at, band in enumerate(image.bands)
        if band.scale < 1e-3
        and -0.5 < band.offset < 0
        and "user" not in (band.offset_source, band.source)
    ]
    for at in suspects:
        band, values = image.bands[at], sample[at]
        measured = values[values > band.offset + band.scale / 2]
        share = np.mean(measured < reflectance.IMPOSSIBLE) if measured.size else 0
        is_sentinel2 = round(band.offset / band.scale) == -reflectance.SENTINEL2_ZERO
        if share <= (reflectance.RARE if is_sentinel2 else 0.2):  # Landsat's water is darker
            continue
        if not is_sentinel2:
            raise InputError("offset-doubtful", image.name, offset=band.offset)
        warn("offset-removed-already", image.name, offset=band.offset)
        return tuple(
            replace(band, offset=0.0) if at in suspects else band
            for at, band in enumerate(image.bands)
        )
    return image.bands


def _may_be_backscatter(image: Image, bands: Bands) -> bool:
    is_optical = set(roles_of(image)) - {None, *POLARISATIONS}
    return not is_optical and all(band.unit == "linear" and band.source != "user" for band in bands)


def _level(image: Image, bands: Bands, sample: np.ndarray) -> float:
    levels = [
        backscatter.level(values * (band.scale / declared.scale), str(band.unit))
        for values, band, declared in zip(sample, bands, image.bands, strict=True)
    ]
    return float(np.mean(levels))
