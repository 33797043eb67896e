"""Change detection with no labels: a measure of difference and a cut, both fitted to the scene."""
