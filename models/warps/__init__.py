"""Warps: from latent points to the table's columns."""
