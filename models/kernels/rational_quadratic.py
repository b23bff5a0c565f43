"""The rational quadratic: a mixture of RBFs of many length scales."""

from typing import NamedTuple

from wmm.models.arrays import Array


class RationalQuadratic(NamedTuple):
    """κ(r) = (1 + r²/2α)^−α, which tends to the RBF as α grows."""

    alpha: Array

    def value(self, squares: Array) -> Array:
        return (1 + squares / (2 * self.alpha)) ** -self.alpha

    def steepness(self, squares: Array) -> Array:
        return self.value(squares) / (1 + squares / (2 * self.alpha))
