"""Exports, plots and the report."""
