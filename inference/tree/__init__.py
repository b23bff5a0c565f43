"""The cluster tree: many quick fits to resamples of the table, and the borders that they share."""
