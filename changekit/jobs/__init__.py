"""Whole jobs, from the user's inputs to files."""
