"""What the traces say about each edge of the finished graph."""
