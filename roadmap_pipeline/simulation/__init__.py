"""Seeded towns and traffic, for the demo, tests and benchmarks."""
