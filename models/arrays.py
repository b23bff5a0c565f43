"""The array type of this package's records."""

from typing import TypeAlias

import jax
import numpy as np

Array: TypeAlias = jax.Array | np.ndarray
"""A record holds JAX arrays inside a compiled function, and NumPy arrays between calls."""
