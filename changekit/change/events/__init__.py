"""Floods, burns and lost vegetation, found from their physics with no labels."""
