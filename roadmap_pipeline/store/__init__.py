"""Versioned DuckDB files and their lineage."""
