"""What every method and command costs: ``python -m experiments.interfaces``."""
