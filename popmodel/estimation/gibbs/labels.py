"""Undoes label switching, within and between chains."""

import numpy as np

from popmodel.model.arrays import Floats
from popmodel.model.symmetry import Relabellings

_MOST_ROUNDS = 10


def aligned(draws: Floats, symmetry: Relabellings, initial: Floats) -> tuple[Floats, float]:
    """Each draw relabelled toward the mean of them all, and that toward the initial estimates.

    Also gives the share of draws whose labels differed from those of the draw before.
    """
    if symmetry.count == 1:
        return draws, 0.0
    flat, orbits = draws.reshape(-1, draws.shape[2]), symmetry.orbits()
    # One scale for the places that can trade, until their draws have been told apart.
    pooled = np.array([flat[:, orbits == orbit].std() for orbit in orbits])
    target, scales, orders = flat[-1], pooled, None
    for _ in range(_MOST_ROUNDS):
        before, (moved, orders) = orders, symmetry.align(flat, target, scales)
        target, scales = moved.mean(axis=0), np.maximum(moved.std(axis=0), 1e-6 * pooled)
        if before is not None and np.array_equal(before, orders):
            break
    assert orders is not None
    switches = np.diff(orders.reshape(*draws.shape[:2], -1), axis=1).any(axis=2)
    named = symmetry.nearest(target, initial, pooled).apply(moved)
    return named.reshape(draws.shape), float(switches.sum() / len(flat))
