"""Scores against a reference, and differences between maps."""
