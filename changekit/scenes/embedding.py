"""What a pretrained network makes of a whole image: pooled layers, and patches to cluster."""

import os
from dataclasses import dataclass

import numpy as np
from scipy.fft import dct

from changekit.features.pretrained.rendering import rgb_mixture
from changekit.features.pretrained.weights import Weights, open_network
from changekit.scenes.colour import ColourSpace

DEFAULT_BACKBONE = "facebook/dinov2-small"
PATCHES = "patches"
#: An image is resized to this many of a transformer's patches on a side, or else to these pixels.
_PATCHES_ACROSS, _PIXELS_ACROSS = 8, 128
_PATCH_AXES = 32
_GREY, _CONTRAST = 0.45, 0.6


@dataclass(frozen=True)
class Embedding:
    weights: Weights
    #: The channels of each layer.
    widths: tuple[int, ...]

    def __post_init__(self) -> None:
        if not (isinstance(self.weights, Weights) and self.widths and min(self.widths) >= 1):
            raise ValueError("an embedding needs weights and layers")

    @classmethod
    def of(cls, backbone: str | os.PathLike | None) -> "Embedding":
        weights = Weights.find(DEFAULT_BACKBONE if backbone is None else backbone)
        return cls(weights, open_network(weights).widths)

    @property
    def statistics(self) -> dict[str, int]:
        """The name and the width of each pooled part."""
        numbered = enumerate(self.widths, 1)
        return {f"layer{n}_{pool}": width for n, width in numbered for pool in ("mean", "spread")}

    @property
    def patch_axes(self) -> int:
        return min(self.widths[-1], _PATCH_AXES)

    def __call__(
        self, values: np.ndarray, white: float | None, space: ColourSpace
    ) -> dict[str, np.ndarray]:
        """The pooled parts, and `PATCHES` as (axis, patch), of (band, y, x) with no gaps."""
        network = open_network(self.weights)
        side = network.patch * _PATCHES_ACROSS if network.patch else _PIXELS_ACROSS
        found = network(_picture(values, white, space)[None], (side, side))
        layers = [layer.reshape(-1, layer.shape[-1]) for layer in found]
        pooled = (pool(layer, axis=0) for layer in layers for pool in (np.mean, np.std))
        # Channels come in no order, so this is a random projection that needs no storing.
        patches = dct(layers[-1], norm="ortho")[:, -self.patch_axes :].T
        return dict(zip(self.statistics, pooled, strict=True)) | {PATCHES: patches}


def _picture(values: np.ndarray, white: float | None, space: ColourSpace) -> np.ndarray:
    """Photographs as they are. Other bands are exposed for mid-grey, so any unit will do."""
    if space.lab:
        rgb = np.broadcast_to(values / (white or 1), (3, *values.shape[1:]))
    else:
        roots = np.sign(values) * np.sqrt(abs(values))
        rgb = np.einsum("cb,byx->cyx", rgb_mixture(space.band_names), roots)
        rgb = _GREY + _CONTRAST * (rgb - rgb.mean()) / (abs(rgb).mean() or 1)
    return np.clip(rgb, 0, 1).astype(np.float32)
