"""A workspace's datasets: their definitions, status, checks, publishing, pruning and queries."""
