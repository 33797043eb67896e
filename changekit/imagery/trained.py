"""Check new imagery against what was learnt from, and read it as that was read.

Every model and monitor matches its bands by `match_model`, and doubts units by `times_outside`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from changekit.errors import InputError
from changekit.feedback import tell, warn
from changekit.imagery.band_roles import roles_of
from changekit.imagery.bands import Names, band_list, match_model
from changekit.imagery.cube import Cube
from changekit.imagery.image import Image, Mapped
from changekit.imagery.pair import Pair
from changekit.imagery.radiometry import Meaning
from changekit.imagery.reflectance import SENTINEL2_OFFSET
from changekit.imagery.sampling import pixels_of
from changekit.imagery.units import OTHER_UNITS

#: From this factor on a level is nearer, as a ratio, to that of other units than to the known.
DOUBTFUL = OTHER_UNITS**0.5
#: The level of a date is that of its brighter ground, which a flood or a clearing hardly moves.
_LEVEL = 0.9
#: No weather makes backscatter so many decibels stronger, and no flood so many weaker.
_STRONGER, _WEAKER = 6.0, 32.0


def times_outside(level: float, least: float, most: float) -> float:
    """By what factor a size lies outside the range that was learnt from. Zeros tell nothing."""
    return max(level / most, least / level, 1) if level and most else 1


@dataclass(frozen=True)
class TrainedOn:
    """What a model keeps of its pair. All but ``chosen`` hold an entry for each date."""

    #: The name of each band, or None where it has none.
    bands: tuple[Names, ...] = ((), ())
    #: The bands that the user chose, as given.
    chosen: tuple[str, ...] = ()
    #: The size that nine in ten of the values stay under, zeros apart.
    levels: tuple[float, ...] = (0.0, 0.0)
    decibels: tuple[bool, ...] = (False, False)
    #: Whether the date was known to be amplitude. If not, power was left as it was.
    amplitude: tuple[bool, ...] = (False, False)

    def __post_init__(self) -> None:
        counts = set(map(len, (self.bands, self.levels, self.decibels, self.amplitude)))
        if counts != {2} or min(self.levels) < 0:
            raise ValueError("each date needs bands, a level and units")
        if not all(isinstance(word, str) for word in self.chosen):
            raise ValueError("the chosen bands are not words")

    @classmethod
    def of(cls, pair: Pair) -> "TrainedOn":
        sizes = [np.abs(date[date != 0]) for date in pair.sample().pixels(2_000)]
        return cls(
            tuple(date.band_names for date in pair.images),
            pair.chosen,
            tuple(float(np.quantile(date, _LEVEL)) if date.size else 0.0 for date in sizes),
            tuple(date.was_decibels for date in pair.images),
            tuple(any(band.unit == "amplitude" for band in date.bands) for date in pair.images),
        )

    @property
    def reading(self) -> dict[str, Any]:
        """The keywords that tell ``open_dates`` which bands to keep, or at least how many."""
        if self._numbers and not all(self.bands[0]):
            return {"trained_on": [(None,) * max(self._numbers)] * 2}
        return {"trained_on": self.bands}

    def match(self, pair: Pair) -> Pair:
        """The pair with these bands, and without conversions that the model's own did not have."""
        if self._numbers and not (all(self.bands[0]) and all(pair.before.band_names)):
            pair = self._with_band_numbers(pair)
        pair = pair.with_model_bands(*self.bands)
        dates = zip(pair.images, self.amplitude, self.decibels, self.levels, strict=True)
        images = []
        for image, amplitude, decibels, level in dates:
            if not (amplitude or decibels):
                image = _as_stored_decibels(image) if level > 3 else image
                image = _as_power(image)
            images.append(image)
        return pair.with_images(images)

    def common_factor(self, pair: Pair) -> float | None:
        """How many times larger the pair's values are, if that is the same for both dates."""
        found = TrainedOn.of(pair)
        if not all((*found.levels, *self.levels)) or found.decibels != self.decibels:
            return None
        first, second = np.divide(found.levels, self.levels)
        return float(np.sqrt(first * second)) if abs(np.log(first / second)) < 0.05 else None

    def doubt_units(self, pair: Pair) -> bool:
        """Refuse a date in other units. Warn of one that may be, and say whether any is."""
        found, doubted = TrainedOn.of(pair), False
        for at, date in enumerate(pair.images):
            level, known = found.levels[at], self.levels[at]
            both_amplitude = self.amplitude[at] and found.amplitude[at]
            factor = times_outside(level, known, known)
            if factor > OTHER_UNITS:
                raise InputError("model-other-units", date.name, found=level, known=known)
            if factor > DOUBTFUL:
                warn("model-other-units", date.name, found=level, known=known)
                doubted = True
            elif found.decibels[at] != self.decibels[at] and not both_amplitude:
                warn("model-decibels", date.name)
                doubted = True
        return doubted

    @property
    def _numbers(self) -> list[int]:
        """The chosen bands, if all were chosen by their number from 1."""
        words = [word.rpartition("=")[2] for word in self.chosen]
        return [int(word) for word in words] if all(map(str.isdecimal, words)) else []

    def _with_band_numbers(self, pair: Pair) -> Pair:
        counts, positions = {date.count for date in pair.images}, [n - 1 for n in self._numbers]
        if pair.chosen or max(positions) >= min(counts):
            return pair
        images = tuple(date.select(positions) for date in pair.images)
        if images == pair.images:
            return pair
        # A file with just as many bands may have been put in the model's order already.
        say = warn if len(positions) in counts else tell
        say("model-band-numbers", ",".join(self.chosen))
        return replace(pair, images=images, chosen=self.chosen)


@dataclass(frozen=True)
class LearntFrom:
    """What a monitor keeps of the bands of its history, each with a name, a meaning and levels."""

    bands: Names
    meanings: tuple[Meaning, ...]
    #: The lowest and the highest level that a date had.
    levels: tuple[tuple[float, float], ...]
    #: Whether Sentinel-2's offset was taken off the last date.
    had_offset: bool

    @classmethod
    def of(cls, cube: Cube) -> "LearntFrom":
        levels = tuple((float(np.nanmin(band)), float(np.nanmax(band))) for band in _levels(cube).T)
        meanings, last = cube.radiometry[0].at_face_value().bands, cube.images[-1].bands
        offsets = [band.offset * one.scale for band, one in zip(last, meanings, strict=True)]
        had_offset = bool(np.isclose(offsets, SENTINEL2_OFFSET).any())
        return cls(cube.images[0].band_names, meanings, levels, had_offset)

    def match(self, cube: Cube) -> Image:
        """The one date of a cube with these bands, and in these units."""
        (image,) = cube.images
        # A lone band is often named after its date or file, but VV is never VH.
        if image.count == 1 and len({*roles_of(image), self.meanings[0].role} - {None}) > 1:
            found, trained = band_list(image.band_names), band_list(self.bands)
            raise InputError("model-band-names", image.name, found=found, trained=trained)
        image = match_model(image, self.bands, chosen=image.count == 1)
        cube = cube.with_images([image])
        (levels,) = _levels(cube)
        if np.isnan(levels).any():  # it shows too little to tell, or to matter
            return image
        meanings = min(self._readings(cube.radiometry[0].bands), key=partial(self._misfit, levels))
        convert = partial(self._converted, meanings)
        if not np.array_equal(convert(levels), levels):
            tell("monitor-converted", image.name)
            image, levels = Mapped(image, convert, image.bands), convert(levels)
        for level, meaning, (low, high) in zip(levels, self.meanings, self.levels, strict=True):
            if _is_foreign(level, low, high, meaning):
                raise InputError("monitor-other-units", image.name, level=level, low=low, high=high)
        return image

    def _readings(self, own: Sequence[Meaning]) -> list[Sequence[Meaning]]:
        """What a date's values may mean, likeliest first. One shows that less well than many."""
        if self.had_offset and any(one.doubt for one in own):
            lifted = partial(replace, offset=SENTINEL2_OFFSET, doubt=None)
            return [[lifted(one) if one.doubt else one for one in own]]
        if own[0].source != "guess":
            return [own]
        readings = [self.meanings, own]
        if own[0].quantity in ("power", "amplitude"):
            for quantity in ("power", "amplitude"):
                readings.append([replace(one, quantity=quantity) for one in own])
        return readings

    def _misfit(self, levels: np.ndarray, meanings: Sequence[Meaning]) -> float:
        converted = self._converted(meanings, levels)
        return float(np.abs(converted - np.clip(converted, *np.transpose(self.levels))).sum())

    def _converted(self, meanings: Sequence[Meaning], block: np.ndarray) -> np.ndarray:
        """The (band, ...) values that have these meanings, in the units of the history."""
        return np.array(list(map(Meaning.converted, meanings, block, self.meanings)))


def _levels(cube: Cube) -> np.ndarray:
    """As (date, band), and NaN for a date that the sample hardly sees."""
    levels = np.full((len(cube.images), cube.images[0].count), np.nan)
    for at, tiles in enumerate(zip(*cube.tiles, strict=True)):
        values = pixels_of(tiles)
        values = values[:, np.isfinite(values).all(axis=0)]
        if values.shape[1] >= min(20, np.prod(cube.studied.shape)):
            levels[at] = np.quantile(values, _LEVEL, axis=1)
    return levels


def _is_foreign(level: float, low: float, high: float, meaning: Meaning) -> bool:
    """Whether a band's level cannot be in the units of dates whose levels had this range."""
    if meaning.is_backscatter:
        level, low, high = meaning.decibels(np.array([level, low, high]))
        return not low - _WEAKER < level < high + _STRONGER
    most = max(abs(low), abs(high))
    least = OTHER_UNITS if most > OTHER_UNITS else 0  # under cloud, an index is about zero
    return times_outside(abs(level), least, most) > OTHER_UNITS


def _as_power(date: Image) -> Image:
    """Undo the conversion from power, unless the user asked for it."""
    if not all(band.converted_from == "power" and band.source != "user" for band in date.bands):
        return date
    bands = [replace(band, unit="power", converted_from=None) for band in date.bands]
    return Mapped(date, np.square, bands)


def _as_stored_decibels(date: Image) -> Image:
    """Undo the conversion from decibels that are stored as whole numbers or hundredths."""
    if not all(band.converted_from == "db" and band.scale_source == "guess" for band in date.bands):
        return date
    bands = [replace(band, unit="linear", converted_from=None, scale=1.0) for band in date.bands]
    stored = Meaning(None, "db", date.bands[0].scale)
    return Mapped(date, partial(Meaning(None, "amplitude").converted, wanted=stored), bands)
