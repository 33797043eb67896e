"""Model files: versioned JSON and NumPy arrays in one zip. Nothing in a file can run code.

The names in ``PARTS`` and the fields of those classes are the file format. To change a field, give
it a default that old files can take, or raise ``FORMAT_VERSION`` and migrate in ``_migrated``.
"""

import io
import json
import math
import os
import pkgutil
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from changekit.errors import ModelError
from changekit.kernels.samples import Samples
from changekit.notices.secrets import without_secrets
from changekit.support.bounded_json import load_json
from changekit.support.files import PathLike, atomic_output
from changekit.version import __version__

FORMAT = "changekit-model"
FORMAT_VERSION = 3
MAX_BYTES = 512 * 2**20
_MANIFEST = "model.json"

#: All that a file may hold, by stored name. Modules are imported only when a file needs them.
ESTIMATORS = {
    "change": "changekit.change.detector:ChangeDetector",
    "series": "changekit.timeseries.learning:SeriesDetector",
    "scenes": "changekit.scenes.classifier:EMDClassifier",
}
PARTS = {
    "linear": "changekit.kernels.vector:Linear",
    "polynomial": "changekit.kernels.vector:Polynomial",
    "rbf": "changekit.kernels.vector:RBF",
    "on_columns": "changekit.kernels.algebra:OnColumns",
    "weighted": "changekit.kernels.algebra:Weighted",
    "sum": "changekit.kernels.algebra:Sum",
    "product": "changekit.kernels.algebra:Product",
    "euclidean": "changekit.kernels.samples:Euclidean",
    "exponential": "changekit.kernels.distance:Exponential",
    "similarity": "changekit.kernels.distance:Similarity",
    "diagonal_shift": "changekit.kernels.distance:DiagonalShift",
    "empirical_map": "changekit.kernels.distance:EmpiricalMap",
    "machine": "changekit.svm.machine:Machine",
    "scaling": "changekit.svm.scaling:Scaling",
    "choice": "changekit.svm.builder:Choice",
    "term": "changekit.svm.builder:Term",
    "trial": "changekit.svm.selection:Trial",
    "projection": "changekit.features.projection:Projection",
    "context_features": "changekit.features.context:ContextFeatures",
    "pixel_classifier": "changekit.change.classifier:PixelClassifier",
    "distribution": "changekit.change.drift:Distribution",
    "label_free": "changekit.change.label_free.model:LabelFreeModel",
    "log_ratio": "changekit.change.label_free.log_ratio:LogRatio",
    "change_vector": "changekit.change.label_free.change_vector:ChangeVector",
    "radiometric_match": "changekit.change.label_free.match:Match",
    "calibration": "changekit.change.calibration:Calibration",
    "cross_validation": "changekit.change.calibration:CrossValidation",
    "training": "changekit.change.model:Training",
    "change_model": "changekit.change.model:ChangeModel",
    "trained_on": "changekit.imagery.trained:TrainedOn",
    "emd": "changekit.scenes.emd:EMD",
    "standardised": "changekit.scenes.standardised:Standardised",
    "scene_model": "changekit.scenes.model:SceneModel",
    "describer": "changekit.scenes.description:Describer",
    "packed": "changekit.scenes.description:Packed",
    "colour_space": "changekit.scenes.colour:ColourSpace",
    "clustering": "changekit.scenes.signatures:Clustering",
    "neighbours": "changekit.scenes.neighbours:Neighbours",
    "feature_stack": "changekit.features.groups:FeatureStack",
    "window_features": "changekit.features.stack:WindowFeatures",
    "starting_map": "changekit.change.start:StartingMap",
    "corrections": "changekit.change.corrections:Corrections",
    "ground": "changekit.change.corrections:Ground",
    "glaring_ratio": "changekit.change.label_free.large_ratio:LargeRatio",
    "direction": "changekit.change.label_free.direction:Direction",
    "class_difference": "changekit.change.class_maps:ClassDifference",
    "event": "changekit.change.events.model:EventModel",
    "event_features": "changekit.change.events.group:EventFeatures",
    "relative_features": "changekit.features.relative:RelativeFeatures",
    "weights": "changekit.features.pretrained.weights:Weights",
    "rendering": "changekit.features.pretrained.rendering:Rendering",
    "network_features": "changekit.features.pretrained.group:NetworkFeatures",
    "components": "changekit.features.pretrained.layers:Components",
    "embedding": "changekit.scenes.embedding:Embedding",
    "history_features": "changekit.timeseries.history:HistoryFeatures",
    "series_model": "changekit.timeseries.learning:SeriesModel",
}


def save_model(estimator: Any, path: PathLike, *, overwrite: bool = False) -> None:
    """Store a fitted ``ChangeDetector`` or ``EMDClassifier``.

    Args:
        estimator: The fitted estimator.
        path: The file to write, usually named ``.ckm``.
        overwrite: Replace the file if it exists.
    """
    kind = _stored_name(estimator, ESTIMATORS)
    if not hasattr(estimator, "model_"):
        raise ModelError("model-save-unfitted", type(estimator).__name__)
    write_model(path, kind, estimator.get_params(deep=False), estimator.model_, overwrite=overwrite)


def write_model(
    path: PathLike, kind: str, parameters: Mapping[str, Any], model: Any, *, overwrite: bool
) -> None:
    arrays: dict[str, bytes] = {}
    manifest = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "written_by": __version__,
        "kind": kind,
        "parameters": {k: _encode(v, arrays) for k, v in parameters.items()},
        "model": _encode(model, arrays),
    }
    text = without_secrets(json.dumps(manifest, indent=1, allow_nan=False))
    members = {_MANIFEST: text.encode(), **arrays}
    _check_size(path, sum(map(len, members.values())))
    with atomic_output(path, overwrite=overwrite) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)


def load_model(path: PathLike) -> Any:
    """Open a model file as the fitted estimator that was saved.

    Args:
        path: A file from ``save_model`` or a command, of this release or an earlier one.
    """
    kind, parameters, model = read_model(path)
    try:
        estimator = pkgutil.resolve_name(ESTIMATORS[kind])(**parameters)
    except TypeError as error:
        raise _damaged(path, error) from error
    estimator.model_ = model
    return estimator


def read_model(path: PathLike) -> tuple[str, dict[str, Any], Any]:
    """The kind of estimator, its parameters and what it learnt."""
    if not Path(path).is_file():
        raise ModelError("model-file-missing", path)
    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(member.file_size for member in archive.infolist()))
            manifest = load_json(archive.read(_MANIFEST), str(path))
            _check_format(path, manifest)
            # An array is loaded once for each time that it is named.
            _check_size(path, sum(archive.getinfo(name).file_size for name in _arrays(manifest)))
            parameters = {k: _decode(v, archive) for k, v in manifest["parameters"].items()}
            model = _decode(manifest["model"], archive)
            model.summary()  # touches every part, so that a missing one shows now
            if manifest["kind"] not in ESTIMATORS:
                raise ValueError(f"its kind is {manifest['kind']!r}")
    except ModelError:
        raise
    except _DAMAGE as error:
        raise _damaged(path, error) from error
    return manifest["kind"], parameters, model


def _damaged(path: PathLike, error: Exception) -> ModelError:
    return ModelError("model-file-damaged", path, cause=str(error))


_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, MemoryError),
    *(ArithmeticError, AttributeError, LookupError, TypeError, ValueError),
)


def _check_size(path: PathLike, size: int) -> None:
    if size > MAX_BYTES:
        raise ModelError("model-file-size", path, size=size >> 20, limit=MAX_BYTES >> 20)


def _arrays(value: Any) -> Iterator[str]:
    match value:
        case {"array": name}:
            yield name
        case dict() | list():
            for item in value.values() if isinstance(value, dict) else value:
                yield from _arrays(item)


def _check_format(path: PathLike, manifest: dict) -> None:
    if manifest["format"] != FORMAT:
        raise ValueError(f"its format is {manifest['format']!r}")
    if manifest["version"] > FORMAT_VERSION:
        raise ModelError("model-file-newer", path, found=manifest["version"], known=FORMAT_VERSION)


@cache
def _parts() -> dict[str, str]:
    """Ours, and those that installed packages register. A file can name no other class."""
    from importlib.metadata import entry_points

    found = {entry.name: entry.value for entry in entry_points(group="changekit.parts")}
    return found | PARTS


def _part(name: str) -> Any:
    if name not in _parts():
        raise ModelError("model-part-unknown", name)
    return pkgutil.resolve_name(_parts()[name])


def _stored_name(value: object, table: dict[str, str]) -> str:
    kind = type(value)
    for name, place in table.items():
        named = place.endswith(f":{kind.__qualname__}") and pkgutil.resolve_name(place) is kind
        if named and (table is ESTIMATORS or is_dataclass(kind)):
            return name
    raise ModelError("model-part-foreign", kind.__name__)


def _encode(value: Any, arrays: dict[str, bytes]) -> Any:
    match value:
        case np.generic():
            return _encode(value.item(), arrays)
        case float() if not math.isfinite(value):
            return {"float": str(value)}
        case None | int() | float() | str():
            return value
        case os.PathLike():
            return os.fspath(value)
        case tuple() | list() | range():
            return [_encode(item, arrays) for item in value]
        case np.ndarray():
            buffer, name = io.BytesIO(), f"arrays/{len(arrays)}.npy"
            np.save(buffer, value, allow_pickle=False)
            arrays[name] = buffer.getvalue()
            return {"array": name}
        case Samples():
            return {"samples": _encode(value.values, arrays)}
    name = _stored_name(value, _parts())
    encoded = {
        f.name: _encode(getattr(value, f.name), arrays)
        for f in fields(value)
        if f.init and f.metadata.get("stored", True)
    }
    return {"type": name, "fields": encoded}


def _migrated(name: str, stored: dict[str, Any]) -> dict[str, Any]:
    """Today's fields of a part, from those that any release stored."""
    if name == "pixel_classifier" and not isinstance(stored["features"], _part("feature_stack")):
        stored["features"] = _part("feature_stack")((stored["features"],))  # format 1 had one group
    if name == "context_features":  # formats 1 and 2 measured every scale at every pixel
        stored = {"differences": False, "alignment": 1} | stored
    if name == "label_free" and "glaring" in stored:
        stored["large_ratio"] = stored.pop("glaring")
    if name == "change_model" and "trained_on" not in stored:
        bands = stored.pop("before_bands"), stored.pop("after_bands")
        known = stored.keys() & {"chosen", "levels", "decibels", "amplitude"}
        stored["trained_on"] = _part("trained_on")(bands, **{key: stored.pop(key) for key in known})
    if name == "event":
        stored.setdefault("revision", 1)
    return stored


def _decode(value: Any, archive: zipfile.ZipFile) -> Any:
    match value:
        case list():
            return tuple(_decode(item, archive) for item in value)
        case {"float": text}:
            return float(text)
        case {"array": name}:
            return np.lib.format.read_array(io.BytesIO(archive.read(name)), allow_pickle=False)
        case {"samples": table}:
            return Samples(_decode(table, archive))
        case {"type": name, "fields": encoded}:
            stored = {k: _decode(v, archive) for k, v in encoded.items()}
            return _part(name)(**_migrated(name, stored))
        case dict():
            raise ValueError("it holds an unknown part")
    return value
