"""Whole jobs, from the user's inputs to files."""

import lazy_loader

__getattr__, _, _ = lazy_loader.attach(__name__, ["batch"])
