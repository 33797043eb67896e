"""Layers of points for an analyst to fill in, which then serve as labels or as a reference."""

from collections.abc import Mapping

import numpy as np
import shapely
from numpy.typing import ArrayLike

from changekit.io.vectors.layers import CLASS_FIELD, POINT_FIELD
from changekit.io.vectors.vector_output import Batch
from changekit.support.grid import Grid, apply_affine


def point_features(
    grid: Grid, rows: ArrayLike, columns: ArrayLike, fields: Mapping[str, ArrayLike]
) -> Batch:
    """These pixels' centres, numbered from 1, with an empty text field for the class."""
    across, down = np.add(columns, 0.5), np.add(rows, 0.5)
    points = shapely.points(*apply_affine(grid.transform, across, down))
    table = {
        POINT_FIELD: np.arange(1, len(points) + 1),
        CLASS_FIELD: np.full(len(points), None),
        **{name: np.asarray(values) for name, values in fields.items()},
    }
    return points, table
