"""Headings, clusters, centerlines, topology and strokes (Qiu and Wang 2016)."""
