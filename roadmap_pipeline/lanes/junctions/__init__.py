"""Junctions, the paths through them, and the lane graph that these make of the lanes."""
