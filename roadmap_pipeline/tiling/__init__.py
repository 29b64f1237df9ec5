"""A stage over tiles, on local workers or Dask."""
