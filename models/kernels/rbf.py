"""The radial basis function, or squared exponential."""

from typing import NamedTuple

from wmm.models.arrays import Array


class RBF(NamedTuple):
    """κ(r) = exp(−r²/2)."""

    def value(self, squares: Array) -> Array:
        return squares.__array_namespace__().exp(-0.5 * squares)

    def steepness(self, squares: Array) -> Array:
        return self.value(squares)
