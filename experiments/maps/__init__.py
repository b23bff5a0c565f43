"""Experiments on the GP-LVM family."""
