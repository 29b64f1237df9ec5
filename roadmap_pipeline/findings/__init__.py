"""The kinds of finding: where an inferred map and another map differ."""
