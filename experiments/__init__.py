"""Benchmarks and the published tables. Not installed: run them from the checkout."""
