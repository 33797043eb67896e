"""The one way in which functions are compiled."""

from collections.abc import Callable
from typing import TypeVar

import numba
from numba.core import event

from changekit.feedback import tell

Function = TypeVar("Function", bound=Callable)


def compiled(function: Function) -> Function:
    """Compile a serial function that releases the GIL, cached on disk where that is possible.

    There is no ``fastmath``: it hides NaN and reorders sums, and maps would depend on the chunking.
    The cache does not notice an edit to a callee in another file; delete ``__pycache__`` after one.
    """
    try:
        return numba.njit(function, cache=True, nogil=True, error_model="numpy")
    except RuntimeError:  # no writable cache folder
        return numba.njit(function, nogil=True, error_model="numpy")


def inlined(function: Function) -> Function:
    """Compile a small function into its callers, where a call would cost more than its work."""
    return numba.njit(function, inline="always", error_model="numpy")


class _FirstCompile(event.Listener):
    """Explains the wait, once."""

    told = False

    def on_start(self, started: event.Event) -> None:
        if not self.told and started.data["dispatcher"].py_func.__module__.startswith("changekit."):
            self.told = True
            tell("Compiling for this CPU. It takes some seconds, and is kept for later runs.")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _FirstCompile())
