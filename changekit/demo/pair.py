"""What the simulated pairs have in common."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class SimulatedPair:
    """Two float32 images, and what happened between them."""

    before: np.ndarray
    after: np.ndarray
    #: uint8: 1 where land was flooded, burnt or built on, and 0 elsewhere, the river included.
    reference: np.ndarray
    #: Where a careless map finds the event: the river, and fields that changed with the season.
    river: np.ndarray
    seasonal: np.ndarray
