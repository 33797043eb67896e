"""The kernel algebra.

Kernels are immutable values. They add, multiply, take positive weights and apply to chosen columns:

    Linear().on([0, 1]) + 0.5 * RBF(gamma=0.5).on([2, 3])
"""

from changekit.kernels.algebra import Kernel
from changekit.kernels.distance import DiagonalShift, EmpiricalMap, Exponential, Similarity
from changekit.kernels.samples import Distance, Euclidean
from changekit.kernels.vector import RBF, Linear, Polynomial

__all__ = [
    "RBF",
    "DiagonalShift",
    "Distance",
    "EmpiricalMap",
    "Euclidean",
    "Exponential",
    "Kernel",
    "Linear",
    "Polynomial",
    "Similarity",
]
