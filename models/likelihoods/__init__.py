"""Likelihoods: the noise between the warp and the table."""
