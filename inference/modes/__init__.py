"""Finding the posterior's modes: initial partitions, embeddings and states, and their evidence."""
