"""Change maps: sample, fit, map and clean up."""
