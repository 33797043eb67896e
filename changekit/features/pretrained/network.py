"""A frozen, pretrained network that turns an RGB image into layers of features.

It needs the ``deep`` extra, so only `weights.open_network` imports this module.
"""

import inspect
import json
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval
from transformers import CONFIG_MAPPING, AutoModel
from transformers.utils import logging

from changekit.features.pretrained.weights import CONFIG, PREPROCESSOR, STEP

LAYERS = 3
#: An image is enlarged until each of a transformer's patches covers this many pixels.
_PATCH_PIXELS = 8
_IMAGENET = {"image_mean": (0.485, 0.456, 0.406), "image_std": (0.229, 0.224, 0.225)}
#: Settings by which transformers would load other files, or fetch compiled kernels.
_UNREAD = "implementation", "quantization", "transformers_weights", "auto_map"


class Network:
    """Three layers: a pyramid's coarsest, or a quarter, half and all of a plain transformer."""

    def __init__(self, folder: Path) -> None:
        self.device = _device()
        self.module = _load(folder).to(self.device, memory_format=torch.channels_last)
        #: Threads take turns on a GPU, so that its memory holds one input at a time.
        self._turn = nullcontext() if self.device == "cpu" else threading.Lock()
        config, scaling = self.module.config, folder / PREPROCESSOR
        given = _IMAGENET | (json.loads(scaling.read_bytes()) if scaling.is_file() else {})
        self._mean, self._deviation = (
            np.array(given[k], np.float32).reshape(-1, 1, 1) for k in _IMAGENET
        )
        self._options = {"output_hidden_states": True}
        if "interpolate_pos_encoding" in inspect.signature(self.module.forward).parameters:
            self._options["interpolate_pos_encoding"] = True
        #: A patch is centred on its middle, but a padded convolution on the first of its pixels.
        self.centred = hasattr(config, "patch_size")
        #: The side of a plain transformer's patches, each of which attends to all the others.
        self.patch = config.patch_size if self.centred and not hasattr(config, "depths") else None
        layers = self(np.zeros((1, 3, 2 * STEP, 2 * STEP), np.float32))
        self.strides = tuple(2 * STEP // layer.shape[1] for layer in layers)
        self.widths = tuple(layer.shape[3] for layer in layers)

    def __call__(self, images: np.ndarray, size: Sequence[int] | None = None) -> list[np.ndarray]:
        """(image, y, x, channel) for each layer, from (image, 3, y, x) that run from 0 to 1."""
        if self.patch and not size:
            size = [side // _PATCH_PIXELS * self.patch for side in images.shape[2:]]
        with self._turn, _one_thread(), torch.inference_mode():
            batch = torch.from_numpy((images - self._mean) / self._deviation).to(self.device)
            if size:
                batch = torch.nn.functional.interpolate(batch, size, mode="bicubic", antialias=True)
            batch = batch.contiguous(memory_format=torch.channels_last)
            layers = self._layers(self.module(pixel_values=batch, **self._options), batch.shape[2:])
            return [layer.contiguous().cpu().numpy() for layer in layers]

    def _layers(self, output: Any, shape: tuple[int, int]) -> list[Any]:
        states = getattr(output, "reshaped_hidden_states", None) or output.hidden_states
        if self.patch:
            rows, columns = (side // self.patch for side in shape)
            depths = (max((len(states) - 1) // part, 1) for part in (4, 2, 1))
            # Class and register tokens come first. A few huge tokens would rule any distance.
            tokens = (states[depth][:, -rows * columns :] for depth in depths)
            normal = (torch.nn.functional.layer_norm(t, t.shape[-1:]) for t in tokens)
            return [layer.unflatten(1, (rows, columns)) for layer in normal]
        last = {shape[0] // state.shape[2]: state for state in states}
        usable = [state for stride, state in sorted(last.items()) if STEP % stride == 0]
        return [state.permute(0, 2, 3, 1) for state in usable[-LAYERS:]]


def _device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def _load(folder: Path) -> Any:
    def plain(entries: dict[str, Any]) -> dict[str, Any]:
        return {key: v for key, v in entries.items() if not any(word in key for word in _UNREAD)}

    settings = json.loads((folder / CONFIG).read_bytes(), object_hook=plain)
    if (kind := settings.get("model_type")) not in CONFIG_MAPPING:
        raise ValueError(f"its type is {kind!r}, and code from a download is never run")
    with _quietly():
        module, loaded = AutoModel.from_pretrained(
            folder,
            config=CONFIG_MAPPING[kind].from_dict(settings),
            use_safetensors=True,
            trust_remote_code=False,
            local_files_only=True,
            output_loading_info=True,
        )
    # transformers would draw these at random. A pooler comes after the layers that are used.
    if missing := sorted(key for key in loaded["missing_keys"] if "pooler" not in key):
        raise ValueError(f"its weights lack {missing[0]}")
    module = getattr(module, "vision_model", module).to(torch.float32).eval()
    _fold_normalisations(module)
    return module


def _fold_normalisations(module: Any) -> None:
    """A frozen batch normalisation can join the convolution before it, and then costs nothing."""
    for layer in list(module.modules()):
        if type(layer).__name__ in ("ResNetConvLayer", "ResNetShortCut"):
            layer.convolution = fuse_conv_bn_eval(layer.convolution, layer.normalization)
            layer.normalization = nn.Identity()
            if isinstance(getattr(layer, "activation", None), nn.ReLU):
                layer.activation = nn.ReLU(inplace=True)


@contextmanager
def _quietly() -> Iterator[None]:
    """transformers reports at length on the classifier's head, which is of no use here."""
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()


@contextmanager
def _one_thread() -> Iterator[None]:
    """Each worker is one core, and the order of a sum would vary with the number of threads."""
    if (before := torch.get_num_threads()) > 1:
        torch.set_num_threads(1)
    try:
        yield
    finally:
        if before > 1:
            torch.set_num_threads(before)
