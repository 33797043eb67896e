"""The products' cloud masks, each by its own specification, and how to tell which one a file is."""

import re
from dataclasses import dataclass, replace
from pathlib import PurePath

import numpy as np

from changekit.errors import InputError
from changekit.feedback import warn
from changekit.imagery.band_roles import words_of
from changekit.imagery.image import Band, Image, Mapped
from changekit.notices import notice

#: A band with more distinct values than this is a probability or an image, not a plain mask.
MAX_PLAIN_VALUES = 8


@dataclass(frozen=True)
class MaskKind:
    """Which values of a mask hide a pixel. With no rule, all but zero do."""

    description: str
    #: Those with any of these bits,
    bits: int = 0
    #: those among these,
    values: tuple[int, ...] = ()
    hides_nodata: bool = True
    #: and those in which one of these groups of bits has this state.
    states: tuple[tuple[int, int], ...] = ()
    #: The mask is so many bands, and ``clear`` says that the first marks what to keep.
    bands: int = 1
    clear: bool = False
    #: False for a mask that may mark anything.
    of_clouds: bool = True
    #: Its clouds alone, if the product draws them tightly and so leaves out their rims.
    tight_clouds: "MaskKind | None" = None

    def of(self, codes: Image) -> Image:
        """The mask that the first bands of ``codes`` stand for: 1 where hidden, else 0."""
        kind = self
        # Where zero means clear, a nodata value of zero was only inherited from the image.
        if codes.bands[0].nodata == (0,) and (self.bits or not self.values):
            kind = replace(self, hides_nodata=0 in self.values)
        mask = Mapped(codes.select(range(self.bands)), kind.hidden, [Band(integer=True)])
        mask.cloud_masked = self.of_clouds
        return mask

    def hidden(self, codes: np.ndarray) -> np.ndarray:
        missing = ~np.isfinite(codes)
        codes = np.where(missing, 0, codes)
        if self.clear:
            return codes[:1] != 1
        has_rule = self.bits or self.values or self.states
        found = np.isin(codes, self.values) if has_rule else codes != 0
        if self.bits or self.states:
            flags = codes.astype(np.int64)
            found |= flags & self.bits != 0
            for group, state in self.states:
                found |= flags & group == state
        return np.where(missing, self.hides_nodata, found).max(axis=0, keepdims=True)


KINDS = {
    # fill, cloud shadow, snow, cloud
    "landsat-c1": MaskKind("Landsat Collection 1 pixel_qa", bits=0b111001, values=(0,)),
    # fill, dilated cloud, cirrus, cloud, cloud shadow, snow
    "landsat-c2": MaskKind("Landsat Collection 2 QA_PIXEL", bits=0b111111, values=(0,)),
    # fill, cloud; and high confidence of cloud shadow, snow or cirrus
    "bqa": MaskKind(
        "Landsat Collection 1 BQA",
        0b10001,
        (0,),
        states=((3 << 7, 3 << 7), (3 << 9, 3 << 9), (3 << 11, 3 << 11)),
    ),
    # no data, defective, cloud shadow, cloud (medium and high), cirrus, snow
    "scl": MaskKind(
        "Sentinel-2 scene classes",
        values=(0, 1, 3, 8, 9, 10, 11),
        tight_clouds=MaskKind("clouds", values=(8, 9, 10), hides_nodata=False),
    ),
    # opaque cloud, cirrus
    "qa60": MaskKind(
        "Sentinel-2 QA60",
        bits=0b11 << 10,
        tight_clouds=MaskKind("clouds", bits=0b11 << 10, hides_nodata=False),
    ),
    "classi": MaskKind(
        "Sentinel-2 MSK_CLASSI",
        bands=2,
        tight_clouds=MaskKind("clouds", bands=2, hides_nodata=False),
    ),
    # cirrus, cloud, next to cloud or shadow, cloud shadow, snow; fill has every bit
    "hls-fmask": MaskKind("HLS Fmask", bits=0b11111),
    # cloud shadow, snow, cloud, no observation
    "fmask": MaskKind("Fmask classes", values=(2, 3, 4, 255)),
    # null, cloud, cloud shadow, snow
    "python-fmask": MaskKind("python-fmask classes", values=(0, 2, 3, 4)),
    # all that is not clear: snow, shadow, haze, cloud, and what was not imaged
    "udm2": MaskKind("Planet's UDM2", bands=2, clear=True),
    # fill, which is -1 or 255; snow; cloud
    "modis-reliability": MaskKind("MODIS pixel reliability", values=(-1, 2, 3, 255)),
    "probability": MaskKind("a probability of cloud from 40%", values=tuple(range(40, 101))),
    "nonzero": MaskKind("a plain mask that hides all but 0", of_clouds=False),
}
FORMS = notice("mask-forms", kinds=", ".join(KINDS))
#: The words by which a file or a band names the kinds that it may be.
_NAMED = {
    "scl|scene classification": ("scl",),
    "qa pixel|pixel qa|pixelqa": ("landsat-c2", "landsat-c1"),
    "bqa": ("bqa",),
    "qa60": ("qa60",),
    r"hls .*fmask": ("hls-fmask",),
    r"cfmask|fmask ?[3-5]": ("fmask",),
    "fmask": ("fmask", "python-fmask", "hls-fmask"),
    "reliability": ("modis-reliability",),
    "cldprb|cloud prob(ability)?": ("probability",),
}
_CLEAR = re.compile(
    r"(is )?(clear|valid|usable|good|data mask)( sky| data| pixels?)?( mask)?|udm2 1"
)


def kinds_named(name: str | None) -> tuple[str, ...]:
    words = " ".join(words_of(name or ""))
    return next((kinds for key, kinds in _NAMED.items() if re.search(rf"\b({key})\b", words)), ())


def cloud_rank(name: str | None) -> int | None:
    """Of the bands that mark an image's clouds, the lowest is the best. None for other bands."""
    kinds = kinds_named(name)
    if kinds:
        return {"qa60": 2, "probability": 3}.get(kinds[0], 0)
    words = " ".join(words_of(name or ""))
    return 1 if re.fullmatch("clm|clouds?|cloud ?mask|clear|udm2 1", words) else None


def kind_of_bands(codes: Image) -> MaskKind | None:
    """The kind of a mask that is several bands."""
    words = words_of(PurePath(codes.name).name)
    named_as_planets = codes.band_names[:3] == ("clear", "snow", "shadow")
    if named_as_planets or ("udm2" in words and codes.count == 8):
        return KINDS["udm2"]
    return KINDS["classi"] if "classi" in words and codes.count == 3 else None


def recognise(codes: Image, sample: np.ndarray) -> MaskKind:
    """The kind of one band, given a sample of it: by its name, if the values allow it."""
    found = np.unique(sample[np.isfinite(sample)])
    band, file = codes.band_names[0], PurePath(codes.name).name
    values = found.astype(np.int64) if np.array_equal(found, np.round(found)) else None
    named = kinds_named(f"{'hls' * ('hls' in words_of(file))} {band}") or kinds_named(file)
    fitting = [] if values is None else [kind for kind in named if _allows(kind, values, codes)]
    marks = found[found != 0]
    # A mask of yes and no is often named after the product that it was made from.
    two_values = marks.size <= 1 and set(marks) <= {1, 255}
    one_is_clear = len(fitting) == 1 and re.search("fmask|reliability", fitting[0])
    if fitting and (one_is_clear or not two_values):
        return _agreed(fitting, found, codes)
    if two_values and _CLEAR.fullmatch(" ".join(words_of(band or ""))):
        return MaskKind("a mask of clear pixels", values=(0,))
    if values is not None and not two_values and (fitting := _suggested(values, codes)):
        return _agreed(fitting, found, codes)
    if len(marks) > MAX_PLAIN_VALUES or (len(marks) > 1 and 0 not in found):
        raise InputError(
            "mask-unknown", codes.name, count=len(found), low=found[0], high=found[-1], forms=FORMS
        )
    if len(marks) > 1:
        warn("mask-several-values", codes.name, values=_listed(marks), forms=FORMS)
    elif marks.size and {"clear", "valid", "usable"} & set(words_of(f"{file} {band}")):
        raise InputError("mask-may-be-inverted", codes.name)
    # Shapes burnt onto a background of nodata have no zeros, and the background is clear.
    return replace(KINDS["nonzero"], hides_nodata=0 in found)


def _allows(kind: str, values: np.ndarray, codes: Image) -> bool:
    """Whether the product's specification permits all these values."""
    flags, nodata = values[values > 1], codes.bands[0].nodata  # Landsat's fill is 1
    even = (flags % 2 == 0).all()
    allowed = {
        # Every pixel has a confidence for cloud, and in Collection 2 for snow as well.
        "landsat-c2": even & (flags & 0x300 != 0) & (flags & 0x3000 != 0),
        "landsat-c1": even
        & np.isin(flags & 0b111110, (2, 4, 8, 16, 32, 48))
        & (flags & 0b11000000 != 0)
        & (flags < 2048),
        "bqa": ((flags & 0b1100000 != 0) | (flags == 2)) & (flags < 2**13),
        "scl": values <= 11,
        "qa60": values & ~(0b11 << 10) == 0,
        "hls-fmask": (values <= 255) & (values[values < 255] > 5).any()
        | ("hls" in words_of(PurePath(codes.name).name)),
        "fmask": np.isin(values, (0, 1, 2, 3, 4, 255)) & (nodata != (0,)),
        "python-fmask": (values <= 5) & (nodata != (255,)),
        "modis-reliability": np.isin(values, (-1, 0, 1, 2, 3, 255)),
        "probability": values <= 100,
    }
    return bool(np.all(allowed[kind]) and (kind == "modis-reliability" or (values >= 0).all()))


def _suggested(values: np.ndarray, codes: Image) -> list[str]:
    """The kinds that a mask with no telling name may be. Small numbers could mean anything."""
    marks = values[(values > 0) & (values != 255)]
    if marks.size > 1 and 5 <= marks.max() <= 11:
        kinds = ["scl", "python-fmask"]
    elif (marks > 11).any():
        kinds = ["qa60", "landsat-c2", *["landsat-c1"] * (codes.itemsize > 1)]
        # Since version 2, every pixel of HLS has a level of aerosol, and none has the cirrus bit.
        if 0 not in values and ((marks >= 64) & (marks % 2 == 0)).all() and codes.itemsize != 2:
            kinds.append("hls-fmask")
    else:
        return []
    return [kind for kind in kinds if _allows(kind, values, codes)]


def _agreed(kinds: list[str], found: np.ndarray, codes: Image) -> MaskKind:
    """The first of the kinds, unless they would hide different pixels."""
    hidden = {kind: found[KINDS[kind].hidden(found[None])[0]] for kind in kinds}
    if len({tuple(values) for values in hidden.values()}) > 1:
        choices = "; ".join(f"FILE:{kind} hides {_listed(own)}" for kind, own in hidden.items())
        raise InputError("mask-ambiguous", codes.name, values=_listed(found), choices=choices)
    return KINDS[kinds[0]]


def _listed(values: np.ndarray) -> str:
    return ", ".join(f"{value:g}" for value in values[:12]) or "none"
