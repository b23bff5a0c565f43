"""New rows under a fitted model: their densities, positions and memberships."""
