"""The report's template, style and scripts, and what joins them into one file."""
