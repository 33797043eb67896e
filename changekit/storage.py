"""Model files: versioned JSON and NumPy arrays in one zip. Nothing in a file can run code.

The names in ``PARTS`` and the fields of those classes are the file format. To change a field, give
it a default that old files can take, or raise ``FORMAT_VERSION`` and migrate in ``load_model``.
"""

import io
import json
import math
import pkgutil
import zipfile
import zlib
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from changekit.errors import ModelError
from changekit.files import PathLike, atomic_output
from changekit.kernels.samples import Samples
from changekit.version import __version__

FORMAT = "changekit-model"
FORMAT_VERSION = 1
MAX_BYTES = 512 * 2**20
_MANIFEST = "model.json"

#: All that a file may hold, by stored name. Modules are imported only when a file needs them.
ESTIMATORS = {
    "change": "change.detector:ChangeDetector",
    "scenes": "scenes.classifier:EMDClassifier",
}
PARTS = {
    "linear": "kernels.vector:Linear",
    "polynomial": "kernels.vector:Polynomial",
    "rbf": "kernels.vector:RBF",
    "on_columns": "kernels.algebra:OnColumns",
    "weighted": "kernels.algebra:Weighted",
    "sum": "kernels.algebra:Sum",
    "product": "kernels.algebra:Product",
    "euclidean": "kernels.samples:Euclidean",
    "exponential": "kernels.distance:Exponential",
    "similarity": "kernels.distance:Similarity",
    "diagonal_shift": "kernels.distance:DiagonalShift",
    "empirical_map": "kernels.distance:EmpiricalMap",
    "machine": "svm.machine:Machine",
    "scaling": "svm.scaling:Scaling",
    "choice": "svm.builder:Choice",
    "term": "svm.builder:Term",
    "trial": "svm.selection:Trial",
    "projection": "features.projection:Projection",
    "context_features": "features.context:ContextFeatures",
    "pixel_classifier": "change.classifier:PixelClassifier",
    "label_free": "change.label_free.model:LabelFreeModel",
    "log_ratio": "change.label_free.log_ratio:LogRatio",
    "change_vector": "change.label_free.change_vector:ChangeVector",
    "radiometric_match": "change.label_free.radiometry:Match",
    "calibration": "change.calibration:Calibration",
    "cross_validation": "change.calibration:CrossValidation",
    "training": "change.model:Training",
    "change_model": "change.model:ChangeModel",
    "emd": "scenes.emd:EMD",
    "standardised": "scenes.standardised:Standardised",
    "scene_model": "scenes.model:SceneModel",
    "describer": "scenes.description:Describer",
    "packed": "scenes.description:Packed",
    "colour_space": "scenes.colour:ColourSpace",
    "clustering": "scenes.signatures:Clustering",
    "neighbours": "scenes.neighbours:Neighbours",
    "window_features": "features.stack:WindowFeatures",
}


def save_model(estimator: Any, path: PathLike, *, overwrite: bool = False) -> None:
    """Store a fitted ``ChangeDetector`` or ``EMDClassifier``."""
    kind = _stored_name(estimator, ESTIMATORS)
    if not hasattr(estimator, "model_"):
        raise ModelError(f"This {type(estimator).__name__} is not fitted. Call fit first.")
    arrays: dict[str, bytes] = {}
    manifest = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "written_by": __version__,
        "kind": kind,
        "parameters": {k: _encode(v, arrays) for k, v in estimator.get_params(deep=False).items()},
        "model": _encode(estimator.model_, arrays),
    }
    members = {_MANIFEST: json.dumps(manifest, indent=1, allow_nan=False).encode(), **arrays}
    _check_size(path, sum(map(len, members.values())))
    with atomic_output(path, overwrite=overwrite) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)


def load_model(path: PathLike) -> Any:
    """Open a model file as the fitted estimator that was saved."""
    if not Path(path).is_file():
        raise ModelError(f"{path} is not a file. Give a model made by 'changekit train'.")
    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(member.file_size for member in archive.infolist()))
            manifest = json.loads(archive.read(_MANIFEST))
            _check_format(path, manifest)
            parameters = {k: _decode(v, archive) for k, v in manifest["parameters"].items()}
            estimator = _resolve(ESTIMATORS[manifest["kind"]])(**parameters)
            estimator.model_ = _decode(manifest["model"], archive)
            estimator.model_.summary()  # touches every part, so that a missing one shows now
    except ModelError:
        raise
    except _DAMAGE as error:
        raise ModelError(
            f"{path} is damaged or is not a changekit model ({error}). Copy or train it again."
        ) from error
    return estimator


_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, MemoryError),
    *(ArithmeticError, AttributeError, LookupError, TypeError, ValueError),
)


def _check_size(path: PathLike, size: int) -> None:
    if size > MAX_BYTES:
        raise ModelError(
            f"{path} holds {size >> 20} MB, past the limit of {MAX_BYTES >> 20} MB for a model. "
            "Train on fewer samples."
        )


def _check_format(path: PathLike, manifest: dict) -> None:
    if manifest["format"] != FORMAT:
        raise ValueError(f"its format is {manifest['format']!r}")
    if manifest["version"] > FORMAT_VERSION:
        raise ModelError(
            f"{path} has model format {manifest['version']}, newer than the {FORMAT_VERSION} that "
            "this changekit reads. Upgrade changekit."
        )


def _resolve(place: str) -> Any:
    return pkgutil.resolve_name(f"changekit.{place}")


def _stored_name(value: object, table: dict[str, str]) -> str:
    place = f"{type(value).__module__}:{type(value).__qualname__}"
    for name, known in table.items():
        if place == f"changekit.{known}":
            return name
    raise ModelError(
        f"A {type(value).__name__} cannot go in a model file, which holds only a ChangeDetector or "
        "an EMDClassifier made of changekit's own kernels."
    )


def _encode(value: Any, arrays: dict[str, bytes]) -> Any:
    match value:
        case np.generic():
            return _encode(value.item(), arrays)
        case float() if not math.isfinite(value):
            return {"float": str(value)}
        case None | int() | float() | str():
            return value
        case tuple() | list() | range():
            return [_encode(item, arrays) for item in value]
        case np.ndarray():
            buffer, name = io.BytesIO(), f"arrays/{len(arrays)}.npy"
            np.save(buffer, value, allow_pickle=False)
            arrays[name] = buffer.getvalue()
            return {"array": name}
        case Samples():
            return {"samples": _encode(value.values, arrays)}
    name = _stored_name(value, PARTS)
    encoded = {f.name: _encode(getattr(value, f.name), arrays) for f in fields(value) if f.init}
    return {"type": name, "fields": encoded}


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
            return _resolve(PARTS[name])(**{k: _decode(v, archive) for k, v in encoded.items()})
        case dict():
            raise ValueError("it holds an unknown part")
    return value
