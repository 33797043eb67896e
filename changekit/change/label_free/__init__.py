"""Change detection with no labels: a measure of difference and a cut, both fitted to the scene."""

from changekit.change.label_free.fitting import fit_label_free
from changekit.change.label_free.model import LabelFreeModel

__all__ = ["LabelFreeModel", "fit_label_free"]
