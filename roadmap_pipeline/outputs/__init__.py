"""Exports, pictures and the report: everything that leaves the product as a file."""
