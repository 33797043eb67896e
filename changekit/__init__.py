"""Turn two images of one place into a change map.

The names below, ``changekit.kernels``, ``changekit.scenes``, ``changekit.features`` and
``changekit.demo`` are public. Each is imported on first use, so that commands start quickly.
"""

import importlib
import sys
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from changekit.errors import (
    ChangekitError,
    ChangekitWarning,
    InputError,
    ModelError,
    OutputError,
    SolverError,
)
from changekit.version import __version__

if TYPE_CHECKING:
    from changekit.change.detector import ChangeDetector as ChangeDetector
    from changekit.engine.workers import workers as workers
    from changekit.io.arrays import open_raster as open_raster
    from changekit.io.opening import open_pair as open_pair
    from changekit.io.request import Reading as Reading
    from changekit.io.write import write_raster as write_raster
    from changekit.jobs import batch as batch
    from changekit.jobs.detection import Detection as Detection
    from changekit.jobs.detection import detect as detect
    from changekit.jobs.features import compute_features as compute_features
    from changekit.jobs.monitor import monitor as monitor
    from changekit.jobs.report import report as report
    from changekit.jobs.search import search as search
    from changekit.jobs.series import Timeline as Timeline
    from changekit.jobs.series import series as series
    from changekit.jobs.suggestion import suggest as suggest
    from changekit.maps.assessment.result import Assessment as Assessment
    from changekit.maps.assessment.sampling import draw_sample as draw_sample
    from changekit.maps.assessment.scoring import assess as assess
    from changekit.maps.polygons import polygons as polygons
    from changekit.maps.sieve import sieve as sieve
    from changekit.maps.zones import areas as areas
    from changekit.scenes.classifier import EMDClassifier as EMDClassifier
    from changekit.storage import load_model as load_model
    from changekit.storage import save_model as save_model
    from changekit.svm.estimator import AdditiveKernelSVC as AdditiveKernelSVC
    from changekit.timeseries.monitoring.bulletin import Bulletin as Bulletin


def _is_the_command() -> bool:
    """Whether this process was started as ``changekit`` or as ``python -m changekit``."""
    program = sys.argv[0] if sys.argv else ""
    if program == "-m":  # Python is still looking for the module that its options name
        return sys.orig_argv[-len(sys.argv)] == "changekit"
    return PurePath(program).stem == "changekit"


_IS_THE_COMMAND = _is_the_command()
if not _IS_THE_COMMAND:  # which has no use for the accessor, and starts sooner without xarray
    importlib.import_module("changekit.accessor")

_HOMES = {
    "AdditiveKernelSVC": "svm.estimator",
    "Assessment": "maps.assessment.result",
    "Detection": "jobs.detection",
    "Timeline": "jobs.series",
    "Reading": "io.request",
    "ChangeDetector": "change.detector",
    "EMDClassifier": "scenes.classifier",
    "areas": "maps.zones",
    "monitor": "jobs.monitor",
    "Bulletin": "timeseries.monitoring.bulletin",
    "search": "jobs.search",
    "series": "jobs.series",
    "assess": "maps.assessment.scoring",
    "compute_features": "jobs.features",
    "detect": "jobs.detection",
    "draw_sample": "maps.assessment.sampling",
    "load_model": "storage",
    "open_pair": "io.opening",
    "open_raster": "io.arrays",
    "polygons": "maps.polygons",
    "report": "jobs.report",
    "save_model": "storage",
    "sieve": "maps.sieve",
    "suggest": "jobs.suggestion",
    "workers": "engine.workers",
    "write_raster": "io.write",
}

__all__ = ["ChangekitError", "ChangekitWarning", "InputError", "ModelError", "OutputError"]
__all__ += ["SolverError", "__version__", "batch", *_HOMES]


def __getattr__(name: str) -> Any:
    if name in ("demo", "features", "kernels", "scenes"):
        return importlib.import_module(f"{__name__}.{name}")
    if name == "batch":
        return importlib.import_module(f"{__name__}.jobs.batch")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
