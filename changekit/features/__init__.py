"""Window statistics of an image pair, and the catalogue that names them."""

from changekit.features.catalogue import PAPER_FEATURES, register_feature
from changekit.features.stack import WindowFeatures
from changekit.features.windows import Windows

__all__ = ["PAPER_FEATURES", "WindowFeatures", "Windows", "register_feature"]
