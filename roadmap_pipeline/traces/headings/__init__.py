"""The working sample of the fixes, and the direction in which each is heading."""
