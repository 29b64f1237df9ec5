"""Datasets and the versions of their stages: DuckDB files, lineage, checks and publishing."""
