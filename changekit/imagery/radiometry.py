"""What the numbers of each band mean. No other code may guess it.

The user's word comes first, then the metadata, and last one guess from a sample of the values.
`units` has by then done all that changes the values themselves, such as converting decibels.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Literal

import numpy as np

from changekit.errors import InputError
from changekit.feedback import tell
from changekit.imagery import backscatter, reflectance
from changekit.imagery.band_roles import LANDSATS, OPTICAL, POLARISATIONS, roles_of, sensor_of
from changekit.imagery.image import Band, Image, Source
from changekit.imagery.sampling import pixels_of
from changekit.notices import Notice, notice

Quantity = Literal["reflectance", "index", "db", "power", "amplitude", "unknown"]

_PIXELS = 30_000
#: A common 8-bit stretch shows reflectance up to about a half.
_STRETCH_SCALE = 1 / 500
_LEAST_ECHO = np.float32(1e-12)


@dataclass(frozen=True)
class Meaning:
    """One band holds ``quantity = scale * value + offset``, for its values as they are read."""

    role: str | None = None
    quantity: Quantity = "unknown"
    scale: float = 1.0
    offset: float = 0.0
    #: False where levels mean nothing: in an 8-bit stretch, or in the raw counts of radar.
    calibrated: bool = False
    source: Source = "guess"
    #: Why the offset cannot be told, if it cannot. To ask for the quantity is then refused.
    doubt: Notice | None = None

    @property
    def is_backscatter(self) -> bool:
        return self.quantity in ("db", "power", "amplitude")

    def require(self) -> None:
        """Refuse a band whose quantity cannot be worked out."""
        if self.doubt:
            raise InputError(self.doubt)

    def scaled(self, values: np.ndarray) -> np.ndarray:
        """The band's values as its quantity, such as reflectance or an index."""
        self.require()
        values = values * np.float32(self.scale)
        values += np.float32(self.offset)
        return values

    def decibels(self, values: np.ndarray) -> np.ndarray:
        """Backscatter in decibels. Values of an unknown kind count as amplitude."""
        if self.quantity == "db":
            return self.scaled(values)
        return self._decade * np.log10(np.maximum(self.scaled(values), _LEAST_ECHO))

    def converted(self, values: np.ndarray, wanted: "Meaning") -> np.ndarray:
        """The values in another band's units, if both hold one quantity or both backscatter."""
        if self.quantity == wanted.quantity:
            if (self.scale, self.offset) == (wanted.scale, wanted.offset):
                return values
            values = self.scaled(values)
        elif self.is_backscatter and wanted.is_backscatter:
            values = self.decibels(values)
            if wanted.quantity != "db":
                values = 10 ** (values / wanted._decade)
        else:
            return values
        return (values - wanted.offset) / wanted.scale

    @property
    def _decade(self) -> np.float32:
        """The decibels in a factor of ten."""
        return np.float32(10 if self.quantity == "power" else 20)


@dataclass(frozen=True)
class Radiometry:
    """The meaning of each band of one date, by its position or its role."""

    bands: tuple[Meaning, ...]

    @property
    def roles(self) -> dict[str, int]:
        return {band.role: at for at, band in enumerate(self.bands) if band.role}

    def __getitem__(self, band: str | int) -> Meaning:
        return self.bands[self._position(band)]

    def scaled(self, block: np.ndarray, band: str | int) -> np.ndarray:
        """One band of a (band, ...) block as its quantity."""
        return self[band].scaled(block[self._position(band)])

    def at_face_value(self) -> "Radiometry":
        """With no offset where that is in doubt, for a use that would not be spoilt by one."""
        return Radiometry(tuple(replace(band, doubt=None) for band in self.bands))

    def _position(self, band: str | int) -> int:
        return self.roles[band] if isinstance(band, str) else band


class _Date:
    """An image with a (band, pixel) sample of it, and the role of each band."""

    def __init__(self, image: Image, tiles: Sequence[np.ndarray]) -> None:
        values = pixels_of(tiles, most=_PIXELS)
        self.values = values[:, np.isfinite(values).all(axis=0)]
        self.image, self.roles = image, roles_of(image)
        #: The sampled values of its optical bands and of its polarisations, by role.
        self.optical, self.radar = (
            {role: self.values[self.roles.index(role)] for role in kind if role in self.roles}
            for kind in (OPTICAL, POLARISATIONS)
        )


def find_radiometry(
    images: Sequence[Image], tiles: Sequence[Sequence[np.ndarray]]
) -> tuple[Radiometry, ...]:
    """The radiometry of each of the images that are compared, given (band, y, x) tiles of each."""
    dates = [_Date(*date) for date in zip(images, tiles, strict=True)]
    is_power = cache(partial(backscatter.has_speckle_of_power, [t for own in tiles for t in own]))
    return tuple(Radiometry(tuple(_meanings(date, dates, is_power))) for date in dates)


def _meanings(date: _Date, dates: Sequence[_Date], is_power: Callable[[], bool]) -> list[Meaning]:
    if not date.values.size:
        return [Meaning(role) for role in date.roles]
    known: dict[str | None, Meaning] = {}
    if date.optical:
        known |= dict.fromkeys(date.optical, _reflectance(date, dates))
    if date.radar:
        known |= dict.fromkeys(date.radar, _backscatter(date, dates, is_power))
    return [
        replace(known.get(role) or _other(at, date, dates, is_power), role=role)
        for at, role in enumerate(date.roles)
    ]


def may_have_offset(image: Image) -> bool:
    """False where the user or a product's metadata has settled the offset of its values."""
    band = image.bands[0]
    by_product = band.scale != 1 and band.unit is not None and band.source == "metadata"
    return not (band.offset or band.offset_source == "user" or by_product)


def _reflectance(date: _Date, dates: Sequence[_Date]) -> Meaning:
    """What the optical bands of a date mean. Band files seldom declare their scale and offset."""
    scale, image = reflectance.scale_of(np.array(list(date.optical.values()))), date.image
    if scale != 1 and _fit_in_bytes(one.optical for one in dates):
        return Meaning(None, "reflectance", _STRETCH_SCALE)
    source = _source(image.bands[0]) if scale == 1 else "guess"
    plain = Meaning(None, "reflectance", scale, 0, True, source)
    if not may_have_offset(image):
        return plain
    counts = _counts(date)
    if scale != 1 and min(map(reflectance.darkest, counts.values())) > reflectance.LANDSAT_FLOOR:
        return replace(plain, scale=reflectance.LANDSAT_SCALE, offset=reflectance.LANDSAT_OFFSET)
    if sensor_of(image.band_names, image.files) in LANDSATS:
        return plain
    others = [_counts(one) for one in dates if one is not date and one.optical]
    verdict = reflectance.has_offset(counts, others)
    if verdict:
        tell("offset-guessed", image.name)
        return replace(plain, offset=reflectance.SENTINEL2_OFFSET, source="guess")
    if verdict is None and scale != 1 and np.ptp(date.values, axis=1).any():
        return replace(plain, doubt=notice("offset-unknown", image.name, offset=-1000))
    return plain


def _counts(date: _Date) -> reflectance.Counts:
    """The optical bands in ten-thousandths."""
    factor = reflectance.scale_of(np.array(list(date.optical.values()))) / reflectance.SCALE
    return {role: factor * values for role, values in date.optical.items()}


def _backscatter(date: _Date, dates: Sequence[_Date], is_power: Callable[[], bool]) -> Meaning:
    """What the polarisations of a date mean."""
    declared = date.image.bands[date.roles.index(next(iter(date.radar)))]
    values = np.array(list(date.radar.values()))
    middle, top = np.quantile(values, [0.5, 0.9])
    calibrated = bool(top < 5 and (values % 1).any())
    if middle < 0:
        scale = backscatter.scale_of_decibels(middle)
        return Meaning(None, "db", scale, 0, True, _source(declared) if scale == 1 else "guess")
    if stated := _stated(declared, calibrated=calibrated):
        return stated
    if calibrated:
        linear = [other.radar for other in dates if not other.image.was_decibels]
        quantity = backscatter.by_level(linear)
        other = "amplitude" if quantity == "power" else "power"
        tell("backscatter-guessed", date.image.name, units=quantity, other=other)
        return Meaning(None, quantity, calibrated=True)
    if is_power():
        return Meaning(None, "power")
    return Meaning() if _fit_in_bytes(one.radar for one in dates) else Meaning(None, "amplitude")


def _other(at: int, date: _Date, dates: Sequence[_Date], is_power: Callable[[], bool]) -> Meaning:
    """What a band means that is neither a known optical band nor a polarisation."""
    band, values = date.image.bands[at], date.values[at]
    if stated := _stated(band, calibrated=bool(np.quantile(values, 0.9) < 5)):
        return stated
    if band.is_index or date.roles[at]:  # often stored in hundredths or ten-thousandths
        alike = [other.values[at] for other in dates if other.image.count == date.image.count]
        top = max(np.quantile(np.abs(own), 0.99) for own in alike if own.size)
        scale = 1.0 if top <= 2 else 0.01 if top <= 255 else 1e-4
        return Meaning(None, "index", scale, 0, True, _source(band) if scale == 1 else "guess")
    if not date.optical and is_power():
        return Meaning(None, "power")
    middle, high = np.quantile(values, [0.5, 0.98])
    if date.image.count < 3 and middle > 0.3 and high <= 1:
        return Meaning(None, "index", calibrated=True)
    return Meaning()


def _stated(band: Band, *, calibrated: bool) -> Meaning | None:
    """The meaning of a band whose unit of backscatter is known."""
    for quantity in ("db", "power", "amplitude"):
        if band.unit == quantity:
            return Meaning(None, quantity, 1, 0, calibrated or quantity == "db", band.source)
    return None


def _source(band: Band) -> Source:
    """Who says that the values need no scale."""
    return band.scale_source if band.scale != 1 or band.scale_source == "user" else "guess"


def _fit_in_bytes(dates: Iterable[Mapping[str, np.ndarray]]) -> bool:
    return all(values.max(initial=0) <= 255 for date in dates for values in date.values())
