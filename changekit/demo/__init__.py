"""A simulated radar pair to try the toolkit on. Nothing in it was observed."""

from changekit.demo.sample import write_sample
from changekit.demo.scene import simulate

__all__ = ["simulate", "write_sample"]
