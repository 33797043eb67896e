"""Turn two images of one place into a change map.

The public names are listed in ``__init__.pyi``. Each is imported on first use, so that commands
start quickly.
"""

import importlib
import sys
from pathlib import PurePath

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def _is_the_command() -> bool:
    """Whether this process was started as ``changekit`` or as ``python -m changekit``."""
    program = sys.argv[0] if sys.argv else ""
    if program == "-m":  # Python is still looking for the module that its options name
        return sys.orig_argv[-len(sys.argv)] == "changekit"
    return PurePath(program).stem == "changekit"


_IS_THE_COMMAND = _is_the_command()
if not _IS_THE_COMMAND:  # which has no use for the accessor, and starts sooner without xarray
    importlib.import_module("changekit.accessor")
