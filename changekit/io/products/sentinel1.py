"""What the names and notes of Sentinel-1 products say of their orbit and their unit."""

import re
from collections.abc import Sequence
from dataclasses import replace

from changekit.io.products.listing import read_bytes
from changekit.io.products.records import Granule

HYP3 = r"S1[A-D]_\w\w_\d{8}T\d{6}_\w{3}_RTC\d+_G_[gs](?P<unit>[pda])[a-z]{4}_[\dA-F]{4}"

_UNITS = {"p": "power", "d": "dB", "a": "amplitude"}
_TRACKS = 175
#: An absolute orbit of each satellite that lay on track 1.
_FIRST_TRACK = {"A": 73, "B": 27, "C": 172, "D": 42}
#: Sentinel-1C was moved along its orbit in June 2026: its last orbit before that, and its new one.
_MOVED_AFTER, _MOVED_FIRST_TRACK = 8018, 99


def track(number: int | str) -> str:
    return f"track {int(number)}"


def track_of(satellite: str, absolute_orbit: int) -> str:
    moved = satellite == "C" and absolute_orbit > _MOVED_AFTER
    first = _MOVED_FIRST_TRACK if moved else _FIRST_TRACK[satellite]
    return track((absolute_orbit - first) % _TRACKS + 1)


def complete_opera(granule: Granule, files: Sequence[str]) -> Granule:
    found = re.search(r"RTC-S1_T(\d{3})-", granule.name)
    return replace(granule, orbit=track(found[1])) if found else granule


def complete_hyp3(granule: Granule, files: Sequence[str]) -> Granule:
    """The name gives the unit. Only the README names the source scene, and with it the orbit."""
    if not (name := re.search(HYP3, granule.name)):
        return granule
    unit = _UNITS[name["unit"].lower()]
    granule = replace(granule, assets=tuple(one.declaring(unit=unit) for one in granule.assets))
    for path in files:
        if path.endswith(f"{name[0]}.README.md.txt"):
            scene = re.search(rb"S1([A-D])_\w+_\d{8}T\d{6}_(\d{6})_", read_bytes(path))
            if scene:
                return replace(granule, orbit=track_of(scene[1].decode(), int(scene[2])))
    return granule
