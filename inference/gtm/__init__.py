"""Fitting and questioning generative topographic mappings."""
