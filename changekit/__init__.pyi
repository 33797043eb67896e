"""The public names. Editors read this file, and so does lazy_loader when one is first used."""

from . import demo as demo
from . import features as features
from . import kernels as kernels
from . import scenes as scenes
from .change.detector import ChangeDetector as ChangeDetector
from .engine.workers import workers as workers
from .errors import ChangekitError as ChangekitError
from .errors import ChangekitWarning as ChangekitWarning
from .errors import InputError as InputError
from .errors import ModelError as ModelError
from .errors import OutputError as OutputError
from .errors import SolverError as SolverError
from .io.arrays import open_raster as open_raster
from .io.opening import open_pair as open_pair
from .io.request import Reading as Reading
from .io.write import write_raster as write_raster
from .jobs import batch as batch
from .jobs.detection import Detection as Detection
from .jobs.detection import detect as detect
from .jobs.features import compute_features as compute_features
from .jobs.monitor import monitor as monitor
from .jobs.report import report as report
from .jobs.search import search as search
from .jobs.series import Timeline as Timeline
from .jobs.series import series as series
from .jobs.suggestion import suggest as suggest
from .maps.assessment.result import Assessment as Assessment
from .maps.assessment.sampling import draw_sample as draw_sample
from .maps.assessment.scoring import assess as assess
from .maps.polygons import polygons as polygons
from .maps.sieve import sieve as sieve
from .maps.zones import areas as areas
from .scenes.classifier import EMDClassifier as EMDClassifier
from .storage import load_model as load_model
from .storage import save_model as save_model
from .svm.estimator import AdditiveKernelSVC as AdditiveKernelSVC
from .timeseries.monitoring.bulletin import Bulletin as Bulletin
from .version import __version__ as __version__

_IS_THE_COMMAND: bool
