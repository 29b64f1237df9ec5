"""Scores of a map, against a reference or against its traces."""
