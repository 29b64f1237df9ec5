"""From parsed rows to traces: every row ends as a fix or is dropped for a stated reason."""
