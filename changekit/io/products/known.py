"""The products that are recognised, with the figures of their specifications."""

from collections.abc import Sequence
from dataclasses import replace

from changekit.imagery.band_roles import POLARISATIONS
from changekit.imagery.image import Band
from changekit.imagery.mask_kinds import KINDS, MaskKind
from changekit.imagery.reflectance import LANDSAT_OFFSET, LANDSAT_SCALE
from changekit.io.products import sentinel1, sentinel2
from changekit.io.products.records import Granule, Product
from changekit.io.products.sentinel2 import MSI, VISIBLE


def _reflectance(scale: float, offset: float, *fill: float, **names: str) -> dict[str, Band]:
    return {layer: Band(name, fill, scale, offset, "linear") for layer, name in names.items()}


def _power(*fill: float) -> dict[str, Band]:
    return {name.upper(): Band(name, fill, unit="power") for name in POLARISATIONS}


def _with_saturation(granule: Granule, files: Sequence[str]) -> Granule:
    flags = f"{granule.name}_QA_RADSAT.TIF".lower()
    found = [path for path in (*files, *granule.files) if path.lower().endswith(flags)]
    return replace(granule, saturation=found[0]) if found else granule


# Its special values are no data and saturation.
_SENTINEL2 = {key: Band(name, (0.0, 65535.0), 1e-4, 0, "linear") for key, name in MSI.items()}
_TILE = r"(?P<scene>T\d\d[A-Z]{3}_\d{8}T\d{6})"
_LANDSAT = r"_L2S[PR]_\d{6}_\d{8}"
_LANDSAT_FILE = _LANDSAT + r"_\d{8}_02_(T1|T2|RT))_(?P<layer>\w+)\.tif"
# Its scale, its offset, and its values for fill and for saturation.
_LANDSAT_COUNTS = LANDSAT_SCALE, LANDSAT_OFFSET, 0.0, 65535.0
_KELVIN = Band("lwir11", (0.0,), 0.00341802, 149.0, "linear")
_HLS_FILE = r"\.T\w{5}\.\d{7}T\d{6}\.v\d\.\d)\.(?P<layer>\w+)\.tif"

PRODUCTS = (
    Product(
        "HLS L30",
        file=r"(?P<scene>HLS\.L30" + _HLS_FILE,
        item=r"HLS\.L30\.",
        bands=_reflectance(
            1e-4, 0, -9999.0, **VISIBLE, B05="nir", B06="swir16", B07="swir22", B09="cirrus"
        ),
        masks={"Fmask": KINDS["hls-fmask"]},
        aliases={"nir08": "nir"},
    ),
    Product(
        "HLS S30",
        file=r"(?P<scene>HLS\.S30" + _HLS_FILE,
        item=r"HLS\.S30\.",
        # It is the narrow band that HLS adjusts to match Landsat's near infrared.
        bands=_reflectance(1e-4, 0, -9999.0, **MSI | {"B8A": "nir", "B08": "nir_broad"}),
        masks={"Fmask": KINDS["hls-fmask"]},
        aliases={"nir08": "nir"},
    ),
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
    Product(
        "Landsat 8-9 Level 2",
        file=r"(?P<scene>L[CO]0[89]" + _LANDSAT_FILE,
        item=r"L[CO]0[89]" + _LANDSAT,
        bands=_reflectance(
            *_LANDSAT_COUNTS,
            SR_B1="coastal",
            SR_B2="blue",
            SR_B3="green",
            SR_B4="red",
            SR_B5="nir",
            SR_B6="swir16",
            SR_B7="swir22",
        )
        | {"ST_B10": _KELVIN},
        masks={"QA_PIXEL": KINDS["landsat-c2"]},
        aliases={"nir08": "nir"},
        complete=_with_saturation,
    ),
    Product(
        "Landsat 4-7 Level 2",
        file=r"(?P<scene>L[TE]0[457]" + _LANDSAT_FILE,
        item=r"L[TE]0[457]" + _LANDSAT,
        bands=_reflectance(
            *_LANDSAT_COUNTS,
            SR_B1="blue",
            SR_B2="green",
            SR_B3="red",
            SR_B4="nir",
            SR_B5="swir16",
            SR_B7="swir22",
        )
        | {"ST_B6": _KELVIN},
        masks={"QA_PIXEL": KINDS["landsat-c2"]},
        aliases={"nir08": "nir", "lwir": "lwir11"},
        complete=_with_saturation,
    ),
    Product(
        "OPERA RTC",
        file=r"(?P<scene>OPERA_L2_RTC-S1_T\d{3}-\w+-\w+_v\d+\.\d+)_(?P<layer>\w+)\.tif",
        item=r"OPERA_L2_RTC-S1_T\d",
        bands=_power(),
        masks={"mask": MaskKind("OPERA layover and shadow", values=(1, 2, 3, 255))},
        complete=sentinel1.complete_opera,
    ),
    Product(
        "HyP3 RTC",
        file=rf"(?P<scene>{sentinel1.HYP3})_(?P<layer>\w+)\.tif",
        item=sentinel1.HYP3,
        bands=_power(0.0),
        # Its bits are: tested, slope causes layover, in layover, slope causes shadow, in shadow.
        masks={"ls_map": MaskKind("HyP3 layover and shadow", bits=0b10100, hides_nodata=False)},
        complete=sentinel1.complete_hyp3,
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
