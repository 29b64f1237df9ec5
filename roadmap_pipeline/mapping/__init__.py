"""Strokes and traces to a routable graph with its evidence."""
