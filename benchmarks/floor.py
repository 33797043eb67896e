"""The least that any tool must do: decode both dates and write a compressed map."""

import rasterio

if __name__ == "__main__":
    with rasterio.open("before.tif") as before, rasterio.open("after.tif") as after:
        profile = before.profile | {
            "count": 1,
            "dtype": "uint8",
            "compress": "zstd",
            "zstd_level": 1,
        }
        with rasterio.open("floor.tif", "w", **profile) as out:
            for _, window in before.block_windows():
                halved = before.read(window=window)[0] // 2 > after.read(window=window)[0]
                out.write(halved.view("uint8"), 1, window=window)
