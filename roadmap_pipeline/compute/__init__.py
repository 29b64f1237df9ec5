"""Compiled kernels, threads, tables in batches and atomic writes."""
