"""Window statistics of an image pair, and the catalogue that names them."""

from changekit.features.catalogue import register_feature
from changekit.features.windows import Windows

__all__ = ["Windows", "register_feature"]
