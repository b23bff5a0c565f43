"""The path of a one-dimensional cluster, and where rows lie along it."""
