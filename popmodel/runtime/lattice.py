"""Randomly shifted lattices: draws that cover the unit cube far more evenly than random ones."""

from functools import cache

import numpy as np

from popmodel.model.arrays import Ints
from popmodel.runtime.jit import routine

_CANDIDATES = 32
_WEIGHT = 0.1  # How much each dimension is expected to matter.


def generators(dimensions: int, most: int) -> Ints:
    """Row m generates a lattice of 2^m points, for every size up to `most`."""
    return np.array([_generator(2**m, dimensions) for m in range(int(most).bit_length())])


@cache
def _generator(size: int, dimensions: int) -> Ints:
    """Chosen one dimension at a time, to minimise the worst-case error for smooth functions."""
    points, rng = np.arange(size), np.random.default_rng(size)
    x = points / size
    kernel = 1 + _WEIGHT * 2 * np.pi**2 * (x * x - x + 1 / 6)
    odd = np.arange(1, max(size // 2, 2), 2)
    chosen, product = [1], kernel
    while len(chosen) < dimensions:
        candidates = rng.permutation(odd)[:_CANDIDATES]
        factors = kernel[candidates[:, None] * points & size - 1]
        # Rounding breaks ties between equivalent candidates the same way on every machine.
        best = np.argmin((factors * product).mean(axis=1).round(11))
        chosen.append(candidates[best])
        product = product * factors[best]
    return np.array(chosen)


@routine
def mix(key: int, number: int) -> int:
    """Another key, unrelated to that for any other number (the SplitMix64 finaliser)."""
    z = np.uint64(key) + np.uint64(number + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64(z ^ (z >> np.uint64(31))))


@routine
def uniform(key: int) -> float:
    """Strictly between 0 and 1, also after a multiple of 2^-30 is added and 1 taken away."""
    return ((key & (1 << 50) - 1) + 0.5) / (1 << 50)
