"""Strokes to a routable graph: junctions, refinement and evidence."""
