"""Fits by optimisation: PPCA, the GP-LVM, NeuroScale and variational inference."""
