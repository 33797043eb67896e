"""The products that are recognised, with the figures of their specifications."""

import re
from collections.abc import Sequence
from dataclasses import replace

from changekit.imagery.band_roles import OPTICAL, POLARISATIONS
from changekit.imagery.image import Band
from changekit.imagery.mask_kinds import KINDS, MaskKind
from changekit.imagery.reflectance import LANDSAT_OFFSET, LANDSAT_SCALE
from changekit.io.products import sentinel2
from changekit.io.products.listing import read_bytes
from changekit.io.products.records import Granule, Product
from changekit.io.products.sentinel2 import MSI, VISIBLE

HYP3 = r"S1[A-D]_\w\w_\d{8}T\d{6}_\w{3}_RTC\d+_G_[gs](?P<unit>[pda])[a-z]{4}_[\dA-F]{4}"

_UNITS = {"p": "power", "d": "dB", "a": "amplitude"}
_TRACKS = 175
#: An absolute orbit of each satellite that lay on track 1.
_FIRST_TRACK = {"A": 73, "B": 27, "C": 172, "D": 42}
#: Sentinel-1C was moved along its orbit in June 2026: its last orbit before that, and its new one.
_MOVED_AFTER, _MOVED_FIRST_TRACK = 8018, 99


def _power(*fill: float) -> dict[str, Band]:
    return {name.upper(): Band(name, fill, unit="power") for name in POLARISATIONS}


def _with_saturation(granule: Granule, files: Sequence[str]) -> Granule:
    flags = f"{granule.name}_QA_RADSAT.TIF".lower()
    found = [path for path in (*files, *granule.files) if path.lower().endswith(flags)]
    return replace(granule, saturation=found[0]) if found else granule


def track(number: int | str) -> str:
    return f"track {int(number)}"


def track_of(satellite: str, absolute_orbit: int) -> str:
    moved = satellite == "C" and absolute_orbit > _MOVED_AFTER
    first = _MOVED_FIRST_TRACK if moved else _FIRST_TRACK[satellite]
    return track((absolute_orbit - first) % _TRACKS + 1)


def _complete_opera(granule: Granule, files: Sequence[str]) -> Granule:
    found = re.search(r"RTC-S1_T(\d{3})-", granule.name)
    return replace(granule, orbit=track(found[1])) if found else granule


def _complete_hyp3(granule: Granule, files: Sequence[str]) -> Granule:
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


def _hls(kind: str, names: dict[str, str]) -> Product:
    return Product(
        f"HLS {kind}",
        file=rf"(?P<scene>HLS\.{kind}" + r"\.T\w{5}\.\d{7}T\d{6}\.v\d\.\d)\.(?P<layer>\w+)\.tif",
        item=rf"HLS\.{kind}\.",
        bands={key: Band(name, (-9999.0,), 1e-4, 0, "linear") for key, name in names.items()},
        masks={"Fmask": KINDS["hls-fmask"]},
        aliases={"nir08": "nir"},
    )


def _landsat(satellites: str, prefix: str, names: dict[int, str], thermal: int) -> Product:
    scene, counts = prefix + r"_L2S[PR]_\d{6}_\d{8}", (LANDSAT_SCALE, LANDSAT_OFFSET, "linear")
    bands = {f"SR_B{number}": Band(name, _SPECIAL, *counts) for number, name in names.items()}
    return Product(
        f"Landsat {satellites} Level 2",
        file=rf"(?P<scene>{scene}_\d{{8}}_02_(T1|T2|RT))_(?P<layer>\w+)\.tif",
        item=scene,
        bands=bands | {f"ST_B{thermal}": Band("lwir11", (0.0,), 0.00341802, 149.0, "linear")},
        masks={"QA_PIXEL": KINDS["landsat-c2"]},
        aliases={"nir08": "nir", "lwir": "lwir11"},
        complete=_with_saturation,
    )


#: The counts that stand for no data and for saturation, in Sentinel-2 and in Landsat.
_SPECIAL = 0.0, 65535.0
_SENTINEL2 = {key: Band(name, _SPECIAL, 1e-4, 0, "linear") for key, name in MSI.items()}
_TILE = r"(?P<scene>T\d\d[A-Z]{3}_\d{8}T\d{6})"

PRODUCTS = (
    _hls("L30", VISIBLE | {"B05": "nir", "B06": "swir16", "B07": "swir22", "B09": "cirrus"}),
    # It is the narrow band that HLS adjusts to match Landsat's near infrared.
    _hls("S30", MSI | {"B8A": "nir", "B08": "nir_broad"}),
    Product(
        "Sentinel-2 L2A",
        file=_TILE + r"_(?P<layer>\w{3})_(?P<metres>\d0)m\.(jp2|tiff?)",
        item=r"S2[A-D]_\S*L2A|S2MSI2A|sentinel-s?2-(c1-)?l2a",
        bands=_SENTINEL2,
        masks={"SCL": KINDS["scl"]},
        complete=sentinel2.complete,
    ),
    Product(
        "Sentinel-2 L1C",
        file=_TILE + r"_(?P<layer>\w{3})\.(jp2|tiff?)",
        item=r"S2[A-D]_\S*L1C|S2MSI1C|sentinel-s?2-l1c",
        bands=_SENTINEL2,
        complete=sentinel2.complete_with_clouds,
    ),
    _landsat("8-9", "L[CO]0[89]", dict(enumerate(["coastal", *OPTICAL], 1)), thermal=10),
    _landsat("4-7", "L[TE]0[457]", dict(zip((1, 2, 3, 4, 5, 7), OPTICAL, strict=True)), thermal=6),
    Product(
        "OPERA RTC",
        file=r"(?P<scene>OPERA_L2_RTC-S1_T\d{3}-\w+-\w+_v\d+\.\d+)_(?P<layer>\w+)\.tif",
        item=r"OPERA_L2_RTC-S1_T\d",
        bands=_power(),
        masks={"mask": MaskKind("OPERA layover and shadow", values=(1, 2, 3, 255))},
        complete=_complete_opera,
    ),
    Product(
        "HyP3 RTC",
        file=rf"(?P<scene>{HYP3})_(?P<layer>\w+)\.tif",
        item=HYP3,
        bands=_power(0.0),
        # Its bits are: tested, slope causes layover, in layover, slope causes shadow, in shadow.
        masks={"ls_map": MaskKind("HyP3 layover and shadow", bits=0b10100, hides_nodata=False)},
        complete=_complete_hyp3,
    ),
    Product(
        "Sentinel-1 RTC",
        file=r"(?P<scene>iw)-(?P<layer>[hv]{2})\.rtc\.tiff",
        item=r"S1[A-D]_\w+_rtc\b",
        bands=_power(-32768.0),
    ),
)

#: Files that give away a product that cannot be used, and the refusal.
REFUSED = {
    r"s1[a-d]-\w+-(grd|slc)-[hv]{2}-[\w-]+\.(tiff|xml)": "not-terrain-corrected",
    r"L[COTEM]0\d_L1\w+_MTL\.\w+": "landsat-level-1",
    r"MTD_MSIL(1C|2A)\.xml|\w+_MTL\.\w+|HLS\..+\.cmr\.xml": "product-without-bands",
}
