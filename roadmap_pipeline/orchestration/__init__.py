"""Dagster's assets, checks, partitions, schedule and sensor: wiring only."""
