"""The gain and offset of each band that bring AFTER to BEFORE's scale."""

from dataclasses import dataclass

import numpy as np

from changekit.change.label_free.sample import Sample
from changekit.change.label_free.statistics import robust_mode

EIGHT_BIT_TOP = 255


@dataclass(frozen=True, eq=False)
class Match:
    """Unchanged ground has min(before, ceiling) ≈ min(gain · after + offset, ceiling)."""

    gain: np.ndarray
    offset: np.ndarray
    ceiling: np.ndarray

    def __post_init__(self) -> None:
        for name in ("gain", "offset", "ceiling"):
            require_floats(name, getattr(self, name), (np.size(self.gain),))


def match_for(sample: Sample, gain: np.ndarray, offset: np.ndarray) -> Match:
    """Complete a match. Where 8-bit data saturate at one date, the other is cut off alike."""
    ceiling = np.full(len(gain), np.finfo(np.float32).max)
    for date, top in (
        (sample.before, EIGHT_BIT_TOP),
        (sample.after, gain * EIGHT_BIT_TOP + offset),
    ):
        ceiling = np.where(date.max(axis=1) == EIGHT_BIT_TOP, np.minimum(ceiling, top), ceiling)
    return Match(*(values.astype(np.float32) for values in (gain, offset, ceiling)))


def ratio_gain(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The commonest ratio in each band of (band, pixel) values."""
    gains = np.ones(len(before))
    for band, (first, second) in enumerate(zip(before, after, strict=True)):
        if (lit := (first > 0) & (second > 0)).any():
            gains[band] = np.exp(robust_mode(np.log(first[lit] / second[lit]))[0])
    return gains


def require_floats(name: str, values: np.ndarray, shape: tuple[int, ...]) -> None:
    """Check a stored array before compiled code indexes it."""
    expected = isinstance(values, np.ndarray) and (values.dtype, values.shape) == ("float32", shape)
    if not (expected and values.size and np.isfinite(values).all()):
        raise ValueError(f"{name} must be finite float32 values of shape {shape}")
