"""From stored numbers to float32 measurements with NaN for missing data."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from changekit.imagery.image import Band

#: A declared nodata value this far from zero is a marker such as -9999, never a mistake.
MARKER = 999


def missing_values(
    declared: Iterable[float | None], override: float | None = None
) -> tuple[float, ...]:
    """The stored values that mean "missing".

    The override replaces what is declared, except markers: it is given for both dates, and
    naming one date's border of zeros must not turn the other's -9999 into data.
    """
    values = [float(value) for value in declared if value is not None]
    if override is not None:
        values = [override, *(value for value in values if abs(value) >= MARKER)]
    return tuple(dict.fromkeys(value for value in values if not math.isnan(value)))


def valid_range_in(attributes: Mapping[str, Any]) -> tuple[float, float] | None:
    """What the CF attributes ``valid_range``, ``valid_min`` and ``valid_max`` allow."""

    def numbers(key: str) -> list[float]:
        value = attributes.get(key, "")
        text = value if isinstance(value, str) else str(np.ravel(value).tolist())
        return [
            float(number) for number in re.findall(r"(?<!\d)-?\d+\.?\d*(?:[eE][-+]?\d+)?", text)
        ]

    limits = numbers("valid_range")
    if len(limits) != 2:
        limits = [*numbers("valid_min"), -math.inf][:1] + [*numbers("valid_max"), math.inf][:1]
    low, high = limits
    return (low, high) if low < high and (low, high) != (-math.inf, math.inf) else None


def decode(stored: Iterable[np.ndarray], bands: Sequence[Band], out: np.ndarray) -> np.ndarray:
    """Apply each band's nodata, scale and offset. Complex values become their amplitude.

    ``out`` may itself hold the stored values.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        for raw, band, values in zip(stored, bands, out, strict=True):
            values[...] = np.abs(raw) if raw.dtype.kind == "c" else raw
            if raw.dtype.kind in "iu" and raw.itemsize >= 4:  # no measurement reaches its limits
                limits = np.iinfo(raw.dtype)
                np.copyto(values, np.nan, where=raw >= limits.max - 1)
                if limits.min:
                    np.copyto(values, np.nan, where=raw <= limits.min + 2)
            if band.valid_range and raw.dtype.kind != "c":
                low, high = band.valid_range
                np.copyto(values, np.nan, where=(raw < low) | (raw > high))
            for nodata in band.nodata:
                # An int keeps the comparison in the stored type, which is much quicker.
                missing = raw == (int(nodata) if band.integer and nodata.is_integer() else nodata)
                if missing.any():
                    np.copyto(values, np.nan, where=missing)
            if band.scale != 1:
                values *= band.scale
            if band.offset != 0:
                values += band.offset
    return out
