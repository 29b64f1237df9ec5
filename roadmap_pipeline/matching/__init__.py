"""The one map matcher."""
