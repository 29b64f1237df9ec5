"""The traffic in the lanes."""
