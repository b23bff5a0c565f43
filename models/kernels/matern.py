"""Matérn's correlation function, for warps that have only one or two derivatives."""

from typing import NamedTuple

from wmm.models.arrays import Array


class Matern(NamedTuple):
    """κ(r) = (1 + s + (ν − 3/2) s²/3) exp(−s), with s = √(2ν) r."""

    smoothness: Array  # ν: 3/2 or 5/2

    def value(self, squares: Array) -> Array:
        reach, bend, decay = self._terms(squares)
        return (1 + reach + bend * reach**2) * decay

    def steepness(self, squares: Array) -> Array:
        reach, bend, decay = self._terms(squares)
        return 2 * self.smoothness * (1 - 2 * bend + bend * reach) * decay

    def _terms(self, squares: Array) -> tuple[Array, Array, Array]:
        # The root has no derivative at zero, although κ has.
        scaled = 2 * self.smoothness * squares + 1e-30
        xp = scaled.__array_namespace__()
        reach = xp.sqrt(scaled)
        return reach, (self.smoothness - 1.5) / 3, xp.exp(-reach)
