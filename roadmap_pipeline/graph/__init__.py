"""The road graph, and reading maps into it."""
