"""The one road graph: its edits, its shortest paths, and reading maps into it."""
