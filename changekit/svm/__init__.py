"""Support vector machines with additive kernels: solve, select, build and decide."""
