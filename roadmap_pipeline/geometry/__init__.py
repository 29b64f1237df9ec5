"""Angles, polylines, projection and spatial search."""
