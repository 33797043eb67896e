"""Turn two images of one place into a change map."""

from changekit.version import __version__

__all__ = ["__version__"]
