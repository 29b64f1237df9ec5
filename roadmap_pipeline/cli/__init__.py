"""The `roadmap` command: arguments, progress and messages."""
