"""Markov chain Monte Carlo: one move a file, the mass matrix, adaptation and the driver."""
