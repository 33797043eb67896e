"""Bring the images of a pair, a series or a mosaic to the same bands."""

import re
from collections.abc import Sequence

from changekit.errors import InputError
from changekit.feedback import listed, tell, warn
from changekit.imagery.band_roles import roles_of, sensor_of
from changekit.imagery.bands import band_keys, band_list
from changekit.imagery.image import Image


def match_bands(images: Sequence[Image], *, alike: bool) -> list[Image]:
    """Keep the bands that all the images name, in the first one's order. Others go by position.

    Numbered bands of different sensors are matched by what they measure. The images of a mosaic
    or a series must be ``alike``, while those of a pair need not.
    """
    first, keys = images[0], _roles_across_sensors(images)
    by_role = bool(keys)
    keys = keys or [band_keys(image.band_names) for image in images]
    shared = [key for key in keys[0] if key and all(key in own for own in keys)]
    if not shared:
        if alike:
            _require_alike(images)
        return list(images)
    other = next((one for one, own in zip(images, keys, strict=True) if own != keys[0]), None)
    if other is None and len(shared) == first.count:
        return list(images)
    other = other or images[-1]
    one_count = len({image.count for image in images}) == 1
    numbered = all(re.fullmatch(r"(sr_)?(b|band_?)\d+a?", key) for own in keys for key in own)
    if numbered and one_count and len(shared) < first.count:
        # B4 is not red on every satellite.
        if alike:
            raise InputError("sensors-unknown", _described(first), other=_described(other))
        warn("bands-numbered-differently", _described(first), other=_described(other))
        return list(images)
    matched = [
        image.select([own.index(key) for key in shared])
        for image, own in zip(images, keys, strict=True)
    ]
    names = band_list(matched[0].band_names)
    if by_role:
        tell("bands-by-role", first.name, other=other.name, roles=listed(shared))
    elif one_count and len(shared) == first.count:
        tell("bands-reordered", other.name, bands=names)
    else:
        warn("bands-partly-shared", first.name, other=other.name, bands=names)
    return matched


def _roles_across_sensors(images: Sequence[Image]) -> list[list[str]]:
    """The role of each band, or "" for none, if the images spell the same roles differently."""
    sensors = {sensor_of(image.band_names, image.files) for image in images}
    if len(sensors) < 2:
        return []
    found = [[role or "" for role in roles_of(image)] for image in images]
    spellings = {
        (role, *band_keys([name]))
        for image, roles in zip(images, found, strict=True)
        for name, role in zip(image.band_names, roles, strict=True)
        if name and role
    }
    differ = len(spellings) > len({role for role, _ in spellings})
    return found if differ and all(map(any, found)) else []


def _require_alike(images: Sequence[Image]) -> None:
    first = images[0]
    # A lone band is often named after its date or file.
    lone = first.count == 1 and len({one.band_names for one in images}) > len(images) / 2
    for image in images:
        named = all(image.band_names) and all(first.band_names)
        renamed = named and not lone and image.band_names != first.band_names
        if image.count != first.count or renamed:
            raise InputError("bands-differ", _described(first), other=_described(image))


def _described(image: Image) -> str:
    return f"{image.name} ({band_list(image.band_names)})"
