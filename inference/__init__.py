"""Inference: the moves, their adaptation, the search for modes and the summaries of draws."""
