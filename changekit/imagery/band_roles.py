"""Tell by its name what a band measures (red, nir, vv...), or that it is no measurement."""

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePath

from changekit.errors import InputError
from changekit.feedback import listed, tell, warn
from changekit.imagery.bands import Names, band_list
from changekit.imagery.dates import day_in_name
from changekit.imagery.image import Image
from changekit.notices import notice

OPTICAL = ("blue", "green", "red", "nir", "swir16", "swir22")
POLARISATIONS = ("vv", "vh", "hh", "hv")

#: The spellings of each role, in lower case and without separators. An earlier one is preferred.
_SPELLINGS = {
    "blue": ("blue",),
    "green": ("green",),
    "red": ("red",),
    "nir": ("nir", "nearinfrared", "nirbroad", "nir1", "nir08", "nirnarrow", "nir2"),
    "swir16": ("swir16", "swir1"),
    "swir22": ("swir22", "swir2"),
    "ndvi": ("ndvi",),
    "nbr": ("nbr",),
}
_MSI, _OLI, _TM = "Sentinel-2", "Landsat 8 or 9", "Landsat 4 to 7"
LANDSATS = _OLI, _TM
#: The number of each role's band. An earlier one is preferred.
_NUMBERS = {
    _MSI: {"2": "blue", "3": "green", "4": "red", "8": "nir", "8a": "nir", "11": "swir16"}
    | {"12": "swir22"},
    _OLI: {"2": "blue", "3": "green", "4": "red", "5": "nir", "6": "swir16", "7": "swir22"},
    _TM: {"1": "blue", "2": "green", "3": "red", "4": "nir", "5": "swir16", "7": "swir22"},
}
#: How each sensor's products begin their file names.
_IN_FILE_NAME = {
    _MSI: r"S2[A-D]_|HLS\.S30|T\d\d[A-Z]{3}_\d{8}T",
    _OLI: r"L[CO]0?[89][_\d]|HLS\.L30",
    _TM: r"LT0?[45][_\d]|LE0?7[_\d]",
}
_NUMBERED = re.compile(r"(?:s[rt]_?)?(b|band_?)0*(\d+a?)(?:_\d+m|_vcid_\d|, central wavelength.*)?")

_QUALITY = re.compile(r"b?qa\d*|qc\d*|quality|radsat|msk|c?fmask\d*|udm\d?|scl|reliability")
_AUXILIARY = re.compile(
    # masks and probabilities
    r"(cloud|data|water|snow)?masks?|clouds?|cld(prb)?|snw(prb)?|snow|clear|valid|flags?|cl[mp]"
    r"|prob(ability)?|confidence|shadow|haze|layover|cs|state|udm1"
    # the atmosphere, and what Landsat's surface temperature was worked out from
    r"|aot|wvp|opacity|atran|cdist|[dtu]rad|emis|emsd"
    # geometry, time and previews
    r"|angle|inc|incidence|lia|zenith|azimuth|[sv][az]a|lat(itude)?|lon(gitude)?|doy|nobs|tci|pvi"
)
_MEASURED = re.compile(r"b\d\d?a?|band\d+|blue|green|red|nir\d*|swir\d*|[hv]{2}|nd[a-z]+|nbr")
_TIME = re.compile(r"t|((date)?time(step|stamp)?|date|year|season|month|week|day|step|epoch)s?|doy")


def band_roles(names: Names, files: Sequence[str] = ()) -> dict[str, int]:
    """The position of each role that the names settle. Nothing is said, and nothing is raised.

    Numbers such as B4 count only where the sensor shows in them or in the names of ``files``.
    """
    if list(names) == [None] and len(files) == 1:  # as in scene_VV.tif
        return dict.fromkeys(_named_roles([PurePath(files[0]).stem]), 0)
    return _numbered_roles(names, sensor_of(names, files)) | _named_roles(names)


def roles_of(image: Image) -> list[str | None]:
    """The role of each of an image's bands, if it has one."""
    roles = {at: role for role, at in band_roles(image.band_names, image.files).items()}
    return [roles.get(at) for at in range(image.count)]


def require_roles(
    choices: Sequence[Sequence[str]],
    names: Names,
    files: Sequence[str] = (),
    *,
    image: str,
    event: str,
) -> dict[str, int]:
    """The positions of the first of ``choices`` whose roles are all there.

    ``image`` and ``event`` are for the messages.
    """
    roles, named = band_roles(names, files), _named_roles(names)
    for choice in choices:
        if all(role in roles for role in choice):
            inferred = [f"{names[roles[role]]} is {role}" for role in choice if role not in named]
            if inferred and (sensor := sensor_of(names, files)):
                tell("bands-of-sensor", image, sensor=sensor, bands=listed(inferred))
            return {role: roles[role] for role in choice}
    # With nothing else to go by, one or two bands are radar and more are not.
    possible = [choice for choice in choices if len(choice) <= len(names)] or choices
    nearest = max(
        possible,
        key=lambda choice: (
            sum(role in roles for role in choice) / len(choice),
            (choice[0] in POLARISATIONS) == (len(names) <= 2),
        ),
    )
    numbered = _numbers(names) and not sensor_of(names, files)
    places = (f"{role}={roles[role] + 1 if role in roles else 'N'}" for role in nearest)
    least = [choice for choice in choices if not any(set(c) < set(choice) for c in choices)]
    raise InputError(
        "role-missing",
        image,
        event=event,
        role=" or ".join(role for role in nearest if role not in roles),
        cause=notice("roles-of-no-sensor" if numbered else "roles-among", bands=band_list(names)),
        example=",".join(places),
        accepted=listed("+".join(choice) for choice in least),
    )


def _named_roles(names: Names) -> dict[str, int]:
    """A role that two bands claim alike, as in a stack of dates, is left unsettled."""
    keys = [_key(name or "") for name in names]
    spellings = _SPELLINGS | {role: (role,) for role in POLARISATIONS}
    roles = {}
    for role, known in spellings.items():
        key = next((key for key in known if key in keys), None)
        if key and keys.count(key) == 1:
            roles[role] = keys.index(key)
    return roles


def _key(name: str) -> str:
    """Sigma0_VV_db is vv and SWIR_1 is swir1, but the ratio VV/VH is neither polarisation."""
    words = re.findall(r"[a-z\d]+", name.casefold())
    found = [word for word in words if word in POLARISATIONS]
    if len(found) == 1:
        return found[0]
    return "".join(word for word in words if word not in ("sr", "toa", "band"))


def _numbers(names: Names) -> dict[int, re.Match[str]]:
    matches = (_NUMBERED.fullmatch((name or "").strip().casefold()) for name in names)
    return {at: match for at, match in enumerate(matches) if match}


def _numbered_roles(names: Names, sensor: str | None) -> dict[str, int]:
    places = {match[2]: at for at, match in _numbers(names).items()}
    if not sensor or len(places) < len(_numbers(names)) - (sensor == _TM):  # ETM+ has two B6
        return {}
    found = [
        (role, places[number]) for number, role in _NUMBERS[sensor].items() if number in places
    ]
    return dict(reversed(found))


def sensor_of(names: Names, files: Sequence[str]) -> str | None:
    """The sensor whose numbers these bands have, if that shows in them or in their files' names."""
    matches = list(_numbers(names).values())
    spelt, numbers = {match[0] for match in matches}, {match[2] for match in matches}
    # GDAL and QGIS call the layers of any stack "Band 1", "Band 2"...
    if not matches or (len(files) < 2 and any(word.startswith("band") for word in spelt)):
        return None
    declared = [
        sensor
        for sensor, start in _IN_FILE_NAME.items()
        if any(re.search(rf"(?<![A-Za-z\d])({start})", PurePath(file).name) for file in files)
    ]
    if len(declared) == 1:
        return declared[0]
    if declared or any(word.startswith("band") for word in spelt):
        return None
    # Each test is for a band, or a spelling, that the other sensors' products do not have.
    if numbers & {"8a", "12"} or "b08" in spelt or any("wavelength" in word for word in spelt):
        return _MSI
    if "st_b6" in spelt or any("vcid" in word for word in spelt):
        return _TM
    if spelt & {"sr_b6", "sr_band6", "st_b10"} or numbers >= {"5", "10"}:
        return _OLI
    if numbers == {"1", "2", "3", "4", "5", "7"}:
        return _TM
    # Landsat's B8 is panchromatic, and comes with the infrared of B5 or B7 if at all.
    return _MSI if "8" in numbers and not numbers & {"1", "5", "7"} else None


def words_of(name: str) -> list[str]:
    """The words of MSK_CLDPRB or localIncidenceAngle, in lower case."""
    return re.findall(r"[a-z\d]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def is_auxiliary(name: str | None) -> bool:
    """QA_B4 is, and so is cloud_prob, but B4_cloud_free is not."""
    words = words_of(name or "")
    if any(map(_QUALITY.fullmatch, words)) or "day of the year" in " ".join(words):
        return True
    return any(map(_AUXILIARY.fullmatch, words)) and not any(map(_MEASURED.fullmatch, words))


def is_time_axis(name: object, attrs: Mapping) -> bool:
    """By its name, or by the attributes that the CF conventions give such an axis."""
    return (
        any(map(_TIME.fullmatch, words_of(str(name))))
        or " since " in str(attrs.get("units"))
        or attrs.get("axis") == "T"
        or attrs.get("standard_name") == "time"
    )


def measured_bands(image: Image, trained_on: Names = (), *, quiet: bool = False) -> list[int]:
    """The positions of the bands to use when the user names none.

    A model gets the auxiliary bands that it was trained with.
    """
    offered = {at: band.name for at, band in enumerate(image.bands) if not band.optional}
    unused = [at for at, name in offered.items() if is_auxiliary(name) and name not in trained_on]
    if unused and len(unused) < len(offered) != len(trained_on):
        names = listed([offered.pop(at) for at in unused])
        if not quiet:
            warn("bands-auxiliary", image.name, bands=names)
    days = {day_in_name(name or "") for name in offered.values()} - {None}
    if len(days) > 1 and len(offered) != len(trained_on):
        raise InputError("bands-are-times", image.name)
    return list(offered)
