"""Dagster assets, checks, partitions, schedule and sensor."""
