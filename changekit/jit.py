"""The one way in which functions are compiled."""

from collections.abc import Callable
from typing import TypeVar

import numba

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
