"""``array.changekit``: the same functions, as methods of xarray objects."""

from __future__ import annotations

import datetime
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Unpack

import xarray as xr

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from changekit.change.detector import ChangeDetector
    from changekit.features.groups import FeatureGroup
    from changekit.io.request import Reading
    from changekit.kernels import Kernel
    from changekit.support.files import PathLike
    from changekit.timeseries.learning import SeriesDetector


@xr.register_dataarray_accessor("changekit")
@xr.register_dataset_accessor("changekit")
class ChangekitAccessor:
    """Results are lazy, and keep the coordinates and CRS of the array.

    The imports are inside the methods, as importing changekit only registers this class.
    """

    def __init__(self, array: xr.DataArray | xr.Dataset) -> None:
        self._array = array

    def features(
        self,
        after: Any,
        *,
        names: Sequence[str] | None = None,
        window: int = 7,
        chunk_size: int | None = None,
        **reading: Unpack[Reading],
    ) -> xr.DataArray:
        """The window features between this image and ``after``; see ``compute_features``.

        Args:
            after: The later image.
            names: The features wanted. By default, all twelve.
            window: The side of the window, an odd number of pixels.
            chunk_size: The side of the blocks. It never changes the result.
            **reading: How to read the images; see ``Reading``.
        """
        from changekit.jobs.features import compute_features

        return compute_features(
            self._array, after, names=names, window=window, chunk_size=chunk_size, **reading
        )

    def detect(
        self,
        after: Any,
        labels: Any = None,
        *,
        model: ChangeDetector | PathLike | None = None,
        label_field: str | None = None,
        unchanged: str | int | None = None,
        event: str | None = None,
        direction: str | None = None,
        recipe: str | None = None,
        backbone: str | None = None,
        criterion: str | None = None,
        window: int | None = None,
        features: Sequence[str] | None = None,
        groups: Sequence[FeatureGroup | str] | None = None,
        kernels: Sequence[Kernel] | None = None,
        seed: int = 0,
        severity: bool = False,
        severity_cuts: str | Sequence[float] | None = None,
        from_to: bool = False,
        threshold: float | None = None,
        exact: bool = False,
        chunk_size: int | None = None,
        **reading: Unpack[Reading],
    ) -> xr.DataArray:
        """The map of change from this image to ``after``. The keywords are those of ``detect``.

        It trains on ``labels``, applies ``model``, or is label-free with neither.
        """
        from changekit.jobs.arguments import Setup

        setup = Setup.of(locals())
        return setup.map(setup.open(self._array, after)).arrays()[0]

    def series(
        self,
        *,
        labels: Any = None,
        model: SeriesDetector | PathLike | None = None,
        label_field: str | None = None,
        date_field: str | None = None,
        unchanged: str | int | None = None,
        event: str | None = None,
        direction: str | None = None,
        from_: str | int | datetime.date | None = None,
        to: str | int | datetime.date | None = None,
        seed: int = 0,
        threshold: float | None = None,
        min_area: float | None = None,
        min_pixels: int | None = None,
        chunk_size: int | None = None,
        **reading: Unpack[Reading],
    ) -> xr.Dataset:
        """When each pixel of this stack of dates changed. The keywords are those of ``series``."""
        from changekit.jobs.series import series_array

        return series_array(self._array, locals())

    def dates(self) -> xr.DataArray:
        """The dates of a result of ``series``, or of one of its layers, as datetime64 or NaT."""
        from changekit.timeseries.mapping import as_datetimes

        array = self._array
        return as_datetimes(array["date"] if isinstance(array, xr.Dataset) else array)

    def plot(self, before: Any = None, after: Any = None, *, ax: Axes | None = None) -> Figure:
        """Draw this change map, beside the two dates if they are given.

        Args:
            before: The earlier image.
            after: The later image.
            ax: Matplotlib axes to draw on. By default, a new figure is made.
        """
        from changekit.io.opening import open_pair
        from changekit.reports.figure import plot

        return plot(self._array, None if before is None else open_pair(before, after), ax)
