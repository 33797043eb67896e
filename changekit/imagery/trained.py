"""Read a pair as the pair was read that a model was trained on."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from changekit.errors import InputError
from changekit.feedback import tell, warn
from changekit.imagery.bands import Names
from changekit.imagery.image import Image, Mapped
from changekit.imagery.pair import Pair
from changekit.imagery.units import OTHER_UNITS


@dataclass(frozen=True)
class TrainedOn:
    """What a model keeps of its pair. All but ``chosen`` hold an entry for each date."""

    bands: tuple[Names, Names]
    #: The bands that the user chose, as given.
    chosen: tuple[str, ...]
    #: The size that nine in ten of the values stay under, zeros apart.
    levels: tuple[float, float]
    decibels: tuple[bool, bool]
    #: Whether the date was known to be amplitude. If not, power was left as it was.
    amplitude: tuple[bool, bool]

    @classmethod
    def of(cls, pair: Pair) -> "TrainedOn":
        before, after = pair.images
        sizes = [np.abs(date[date != 0]) for date in pair.sample().pixels(2_000)]
        levels = [float(np.quantile(date, 0.9)) if date.size else 0.0 for date in sizes]
        return cls(
            (before.band_names, after.band_names),
            pair.chosen,
            (levels[0], levels[1]),
            (before.was_decibels, after.was_decibels),
            (_is_amplitude(before), _is_amplitude(after)),
        )

    @property
    def bands_to_open(self) -> tuple[Names, Names]:
        """The names that tell a reader which bands to keep, or at least how many."""
        if self._numbers and not all(self.bands[0]):
            enough = (None,) * max(self._numbers)
            return enough, enough
        return self.bands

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
        """Refuse a date in other units. Warn of one that may be, and say whether any is.

        It may be if its level is nearer, as a ratio, to that of other units than to the model's.
        """
        found, doubted = TrainedOn.of(pair), False
        for at, date in enumerate(pair.images):
            level, known = found.levels[at], self.levels[at]
            both_amplitude = self.amplitude[at] and found.amplitude[at]
            factor = max(level / known, known / level) if level and known else 1
            if factor > OTHER_UNITS:
                raise InputError("model-other-units", date.name, found=level, known=known)
            if factor > OTHER_UNITS / factor:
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


def _is_amplitude(date: Image) -> bool:
    return any(band.unit == "amplitude" for band in date.bands)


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
    return Mapped(date, partial(_logarithm, 20 / date.bands[0].scale), bands)


def _logarithm(gain: float, amplitude: np.ndarray) -> np.ndarray:
    return np.float32(gain) * np.log10(amplitude)
