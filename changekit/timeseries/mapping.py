"""The map that a rule makes of a cube: when each pixel changed."""

import json
from typing import TYPE_CHECKING

import numpy as np

from changekit.change.mapping import Map
from changekit.errors import InputError
from changekit.imagery.blocks import BlockJob
from changekit.imagery.cube import Cube
from changekit.io.geotiff import Header
from changekit.maps.sieve import Coding
from changekit.support import legend
from changekit.timeseries.dating import LAYERS, NODATA, Dating, date_codes
from changekit.version import __version__

if TYPE_CHECKING:
    import xarray as xr

_STRENGTH, _CONFIRMED = LAYERS.index("strength"), LAYERS.index("confirmed")
#: The codes of change begin past that of nodata.
_FIRST_CODE = legend.NODATA + 1


class DateCoding(Coding):
    """Change is counted by its day, and by whether it is confirmed."""

    def __init__(self, days: np.ndarray) -> None:
        self.days = np.unique(days)
        self.size = _FIRST_CODE + 2 * len(self.days)

    def codes(self, layers: np.ndarray) -> np.ndarray:
        dates, changed = layers[0], layers[0] > 0
        codes = np.where(dates == NODATA, legend.NODATA, 0).astype(np.uint32)
        day = np.searchsorted(date_codes(self.days), dates[changed])
        codes[changed] = _FIRST_CODE + 2 * day + layers[_CONFIRMED][changed]
        return codes

    def by_day(self, totals: np.ndarray) -> np.ndarray:
        """The total of each code of change, as (day, unconfirmed or confirmed)."""
        return totals[_FIRST_CODE:].reshape(-1, 2)

    def classes(self, layers: np.ndarray) -> np.ndarray:
        """A patch is connected change of one class, whatever its dates."""
        classes = layers[-1] if len(layers) > len(LAYERS) else np.minimum(layers[0], 1)
        return np.where(classes == NODATA, legend.NODATA, classes).astype(np.uint8)

    def with_classes(self, layers: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """A dropped pixel keeps its strength, as it keeps its score in a pair's map."""
        kept = np.where((layers[0] > 0) & (classes == 0), 0, layers)
        kept[_STRENGTH] = layers[_STRENGTH]
        return kept


class DateMap(Map):
    """``event`` names the change of a rule that had no labels."""

    coding: DateCoding

    def __init__(
        self, rule: Dating, cube: Cube, *, event: str | None = None, chunk_size: int | None = None
    ) -> None:
        #: The `SeriesModel` of a rule that learnt from labels.
        self.learnt = getattr(rule, "model", None)
        self.model = self.learnt.change if self.learnt else None
        self.images, self.coding = cube, DateCoding(cube.days)
        self.job = BlockJob(rule, cube.images, cube.area, chunk_size)
        names = self.model.class_names if self.model else {0: "unchanged", 1: event or "changed"}
        days = cube.days[rule.wanted]
        tags = {
            "software": f"changekit {__version__}",
            "method": rule.method,
            "images": cube.name,
            "threshold": f"{rule.threshold:.6g}",
            "class_names": json.dumps(names),
            "CHANGEKIT_KIND": "series",
            "CHANGEKIT_FIRST": str(days[0]),
            "CHANGEKIT_LAST": str(days[-1]),
        }
        layers = rule.layers
        self.rasters = {
            "output": Header(self.job.grid, np.int32, NODATA, layers, tags, len(layers))
        }


def as_datetimes(codes: "xr.DataArray") -> "xr.DataArray":
    """Dates of the form YYYYMMDD as datetime64, and NaT where there is none. It stays lazy."""
    if codes.dtype == np.float32:
        raise InputError("series-map-rounded", codes.name or "The array")
    import xarray as xr

    dates = xr.apply_ufunc(
        code_dates, codes, dask="parallelized", output_dtypes=["datetime64[ns]"], keep_attrs=True
    )
    dates.attrs.pop("_FillValue", None)
    return dates


def code_dates(codes: np.ndarray) -> np.ndarray:
    dates, is_dated = np.full(codes.shape, "NaT", "datetime64[ns]"), codes > 0
    years, rest = np.divmod(codes[is_dated].astype(np.int64), 10_000)
    months = (12 * (years - 1970) + rest // 100 - 1).astype("datetime64[M]")
    dates[is_dated] = months.astype("datetime64[D]") + (rest % 100 - 1).astype("timedelta64[D]")
    return dates
