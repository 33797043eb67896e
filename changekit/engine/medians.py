"""A dask array that has the median of all its values, as users of `open_raster` expect."""

from typing import Any

import dask.array as da
import numpy as np


class WithMedian(da.Array):
    """Dask has a median along given axes only. This takes no axis to mean all of them.

    It overrides NumPy's public protocol alone, and whatever is derived from it is a plain array.
    """

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function in (np.median, np.nanmedian) and len(args) == 1 and kwargs.get("axis") is None:
            kwargs = {**kwargs, "axis": tuple(range(self.ndim))}
        types = [da.Array if issubclass(kind, da.Array) else kind for kind in types]
        return super().__array_function__(function, types, args, kwargs)
