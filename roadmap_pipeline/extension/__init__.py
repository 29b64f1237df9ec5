"""Extending the map that a user already has with the roads that it lacks."""
