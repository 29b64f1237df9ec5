"""Sections, lanes, lane changes and the allocation of fixes to lanes."""
