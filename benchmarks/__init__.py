"""Measurements behind the figures in the docs. Run each from the root of the repository."""
