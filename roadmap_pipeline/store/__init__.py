"""DuckDB files and their versions."""
