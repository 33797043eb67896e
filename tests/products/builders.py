"""Small products in the layouts of the real ones, with metadata written here."""

import json

import numpy as np
import rasterio

from changekit.io.acquisition import Acquisition
from changekit.io.request import Request
from changekit.io.sources import Date, join, open_parts, open_source
from tests.helpers import CRS, write_tif
from tests.images import moved, terrain

SIDE = 60
OPTICAL = "blue", "green", "red", "nir", "swir16", "swir22"
MSI = dict(zip(OPTICAL, ("B02", "B03", "B04", "B08", "B11", "B12"), strict=True))
CLOUD = np.s_[..., :12, :18]


def reflectance(seed=0):
    """Six bands between 0.02 and 0.22, constant in blocks of six pixels, in steps of 0.0001."""
    coarse = terrain((SIDE // 6,) * 2, 6, seed).astype(float)
    return np.round(coarse / 1000, 4).repeat(6, axis=1).repeat(6, axis=2)


def clouded(values):
    values = np.array(values, float)
    values[CLOUD] = np.nan
    return values


def codes(clear, cloud, dtype="uint8"):
    values = np.full((SIDE, SIDE), clear, dtype)
    values[CLOUD] = cloud
    return values


def write_jp2(path, array, metres, crs=CRS):
    array = array.reshape(-1, *array.shape[-2:])[:, :: metres // 10, :: metres // 10]
    path.parent.mkdir(parents=True, exist_ok=True)
    place = crs, moved(scale=metres // 10), array.dtype
    shape = array.shape[::-1]
    with rasterio.open(path, "w", "JP2OpenJPEG", *shape, *place, quality=100, reversible=True) as f:
        f.write(array)


def write_safe(folder, values, *, level="2A", baseline=509, day="20230815", metadata=True):
    """Level 2A also has coarser copies, which hold other values so that their use would show."""
    safe = folder / f"S2A_MSIL{level}_{day}T095031_N{baseline:04}_R079_T33TWL_{day}T155057.SAFE"
    granule = safe / f"GRANULE/L{level}_T33TWL_A042547_{day}T095630"
    offset, stem = 1000 * (baseline >= 400), f"T33TWL_{day}T095031"
    stored = dict(zip(MSI.values(), np.round(values * 10_000 + offset), strict=True))
    for layer, band in (stored | {"B05": stored["B04"]}).items():
        finest = 20 if layer in ("B05", "B11", "B12") else 10
        if level == "1C":
            write_jp2(granule / f"IMG_DATA/{stem}_{layer}.jp2", band.astype("uint16"), finest)
        for metres in (finest, 60) if level == "2A" else ():
            path = granule / f"IMG_DATA/R{metres}m/{stem}_{layer}_{metres}m.jp2"
            write_jp2(path, band.astype("uint16") + 500 * np.uint16(metres > finest), metres)
    if level == "2A":
        write_jp2(granule / f"IMG_DATA/R20m/{stem}_SCL_20m.jp2", codes(4, 9), 20)
        write_jp2(granule / f"IMG_DATA/R60m/{stem}_SCL_60m.jp2", codes(4, 4), 60)
    elif offset:
        cirrus, snow = codes(0, 1), codes(1, 0)
        cirrus[:6] = 0
        opaque = codes(0, 1) - cirrus
        write_jp2(granule / "QI_DATA/MSK_CLASSI_B00.jp2", np.stack([opaque, cirrus, snow]), 60)
    else:
        ring = "500000 5000000 500180 5000000 500180 4999880 500000 4999880 500000 5000000"
        (granule / "QI_DATA").mkdir()
        (granule / "QI_DATA/MSK_CLOUDS_B00.gml").write_text(
            '<Mask xmlns:gml="http://www.opengis.net/gml/3.2"><gml:Polygon><gml:exterior>'
            f'<gml:posList srsDimension="2">{ring}</gml:posList>'
            "</gml:exterior></gml:Polygon></Mask>"
        )
    steps, add = ("BOA_", "BOA_") if level == "2A" else ("", "RADIO_")
    offsets = [f'<{add}ADD_OFFSET band_id="{at}">-1000</{add}ADD_OFFSET>' for at in range(13)]
    if metadata:
        (safe / f"MTD_MSIL{level}.xml").write_text(
            f"<Product><{steps}QUANTIFICATION_VALUE>10000</{steps}QUANTIFICATION_VALUE>"
            f"{''.join(offsets) if offset else ''}</Product>"
        )
    (safe / "manifest.safe").write_text("<Manifest/>")
    return safe


def write_landsat(folder, values, *, sensor="LC08", day="20210503", transform=None):
    scene = f"{sensor}_L2SP_190028_{day}_20220101_02_T1"
    (product := folder / scene).mkdir(parents=True)
    place = {"transform": transform or moved()}
    numbers = (2, 3, 4, 5, 6, 7) if sensor in ("LC08", "LC09") else (1, 2, 3, 4, 5, 7)
    for number, band in zip(numbers, values, strict=True):
        stored = np.round((np.nan_to_num(band, nan=0.9) + 0.2) / 2.75e-5).astype("uint16")
        write_tif(product / f"{scene}_SR_B{number}.TIF", stored, **place)
    cloud = np.isnan(values[0]) if np.isnan(values).any() else codes(False, True, bool)
    flags = np.where(cloud, 22280, 21824).astype("uint16")
    write_tif(product / f"{scene}_QA_PIXEL.TIF", flags, **place)
    (product / f"{scene}_MTL.txt").write_text("GROUP = LANDSAT_METADATA_FILE\n")
    return product


def write_hls(folder, values, *, kind="S30", day="2024128"):
    scene = f"HLS.{kind}.T33TWL.{day}T173909.v2.0"
    folder.mkdir(exist_ok=True)
    layers = "B02 B03 B04 B8A B11 B12 B08" if kind == "S30" else "B02 B03 B04 B05 B06 B07 B01"
    for layer, band in zip(layers.split(), [*values, values[0] + 0.3], strict=True):
        write_tif(folder / f"{scene}.{layer}.tif", np.round(band * 10_000).astype("int16"))
    # Clear water under low aerosol, and cloud shadow.
    write_tif(folder / f"{scene}.Fmask.tif", codes(0b01100000, 0b01001000), nodata=255)
    return folder


def write_opera(folder, power, *, burst=1, track=137, day="20231227", transform=None):
    scene = (
        f"OPERA_L2_RTC-S1_T{track:03}-29232{burst}-IW2_{day}T015917Z_20250101T112953Z_S1A_30_v1.0"
    )
    folder.mkdir(exist_ok=True)
    place = {"transform": transform or moved()}
    for layer, band in zip(("VV", "VH"), power, strict=True):
        write_tif(folder / f"{scene}_{layer}.tif", band.astype("float32"), nodata=np.nan, **place)
    write_tif(folder / f"{scene}_mask.tif", codes(0, 2), nodata=255, **place)
    return folder


def write_hyp3(folder, stored, unit="p"):
    scene = f"S1A_IW_20240419T045904_DVP_RTC30_G_g{unit}uned_FD6A"
    (product := folder / scene).mkdir()
    for layer, band in zip(("VV", "VH", "inc_map"), [*stored, stored[0]], strict=True):
        write_tif(product / f"{scene}_{layer}.tif", band.astype("float32"), nodata=0)
    write_tif(product / f"{scene}_ls_map.tif", codes(1, 17), nodata=0)
    source = "S1A_IW_GRDH_1SDV_20240419T045904_20240419T045916_053498_067DF2_DCEC"
    (product / f"{scene}.README.md.txt").write_text(f"Made from {source}.")
    return product


def write_dim(path, bands, *, unit="intensity", corrected=1, kind="GRD", extra=""):
    data = path.with_suffix(".data")
    data.mkdir()
    files = described = ""
    for at, (name, band) in enumerate(bands.items()):
        with rasterio.open(
            data / f"{name}.img", "w", "ENVI", SIDE, SIDE, 1, CRS, moved(), "float32"
        ) as f:
            f.write(band.astype("float32"), 1)
        index = f"<BAND_INDEX>{at}</BAND_INDEX>"
        files += f'<Data_File><DATA_FILE_PATH href="old.data/{name}.hdr"/>{index}</Data_File>'
        described += (
            f"<Spectral_Band_Info>{index}<BAND_NAME>{name}</BAND_NAME>{extra}"
            f"<PHYSICAL_UNIT>{unit}</PHYSICAL_UNIT><NO_DATA_VALUE_USED>true</NO_DATA_VALUE_USED>"
            "<NO_DATA_VALUE>0.0</NO_DATA_VALUE></Spectral_Band_Info>"
        )
    path.write_text(
        "<Dimap_Document><METADATA_PROFILE>BEAM-DATAMODEL-V1</METADATA_PROFILE>"
        f"<PRODUCT_TYPE>{kind}</PRODUCT_TYPE><PRODUCT_SCENE_RASTER_START_TIME>"
        "13-DEC-2016 07:53:22.026000</PRODUCT_SCENE_RASTER_START_TIME>"
        f'{files}{described}<MDATTR name="is_terrain_corrected">{corrected}</MDATTR>'
        '<MDATTR name="REL_ORBIT">51</MDATTR></Dimap_Document>'
    )
    return path


def write_item(folder, values, *, stored_offset=0, declared=None, day="2023-08-15", **properties):
    """A Sentinel-2 Item beside its files. ``declared`` is the offset that it states, if any."""
    folder.mkdir(parents=True, exist_ok=True)
    assets = {"scl": {"href": "SCL.tif", "type": "image/tiff", "roles": ["data"]}}
    write_tif(folder / "SCL.tif", codes(4, 9)[::2, ::2], transform=moved(scale=2))
    for (name, layer), band in zip(MSI.items(), values, strict=True):
        stored = np.round(band * 10_000 + stored_offset).astype("uint16")
        write_tif(folder / f"{layer}.tif", stored)
        assets[name] = {"href": f"{layer}.tif", "eo:bands": [{"name": name, "common_name": name}]}
        if declared is not None:
            assets[name]["raster:bands"] = [{"scale": 0.0001, "offset": declared, "nodata": 0}]
    west, south, east, north = 15.0, 45.148, 15.0077, 45.1535
    ring = [[west, south], [east, south], [east, north], [west, north], [west, south]]
    item = {
        "type": "Feature",
        "stac_version": "1.0.0",
        "id": f"S2A_33TWL_{day.replace('-', '')}_0_L2A",
        "collection": "sentinel-2-l2a",
        "bbox": [west, south, east, north],
        "geometry": {"type": "Polygon", "coordinates": [ring]},
        "properties": {"datetime": f"{day}T09:58:11Z", "s2:processing_baseline": "05.09"}
        | {key.replace("__", ":"): value for key, value in properties.items()},
        "links": [],
        "assets": assets,
    }
    (folder / "item.json").write_text(json.dumps(item))
    return folder / "item.json"


def repointed(path, base):
    """The Item of `write_item`, with its assets under another folder or address."""
    item = json.loads(path.read_text())
    for asset in item["assets"].values():
        asset["href"] = f"{base}/{asset['href']}"
    return item


def opened(source, **options):
    """The values of a source in its own unit, and the image."""
    if isinstance(source, Acquisition):
        date = Date(source.name, [source], Request(**options))
        image = join(date, *open_parts([date], {}))
    else:
        image = open_source(source, **options)
    return image.read(image.grid.window), image
