"""Summaries of draws: partitions, and how well chains agree."""
