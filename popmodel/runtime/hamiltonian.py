"""Moves all the parameters at once, with the states summed out and each subject's point held."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from popmodel.model.arrays import Floats, Ints
from popmodel.runtime import linear as la
from popmodel.runtime.calls import OUTPUTS, Handle, run_at, summed
from popmodel.runtime.effects import SLOPES, Transport, aim
from popmodel.runtime.jit import driver, routine

MOST_STEPS = 64


class Target(NamedTuple):
    density: Handle
    gradient: Handle
    weights: Floats  # How many subjects each of the gradient's stands for.
    free: Ints  # The places of its slopes.
    walls: bool
    transport: Transport


class Position(NamedTuple):
    x: Floats
    height: float  # The log posterior, as if there were no walls.
    inside: bool
    slopes: Floats
    values: Floats
    etas: Floats


@routine
def _prior(density: Handle, x: Floats, slopes: Floats) -> Floats:
    inputs = np.zeros((1, len(x) + len(slopes), 1))
    for k in range(inputs.shape[1]):
        inputs[0, k, 0] = x[k] if k < len(x) else slopes[k - len(x)]
    return run_at(density, x[:0], inputs).ravel()


@driver
def position(target: Target, x: Floats, count: int) -> Position:
    """`count` is the number of ETAs."""
    transport, subjects = target.transport, len(target.weights)
    size = target.density[OUTPUTS] - 2 - 2 * len(x)
    pulled, etas = la.vector(size), np.zeros((subjects, count, 1))
    values = _prior(target.density, x, pulled)[2 : 2 + size]
    if transport.size:
        aim(transport, x)
        frame = run_at(transport.frame, values, transport.inputs)
        for subject in range(subjects):
            for k in range(count):
                etas[subject, k, 0] = frame[0, k, subject]
    outputs = run_at(target.gradient, values, etas)
    totals, slopes = summed(outputs, target.weights), la.vector(len(x))
    for k, place in enumerate(target.free):
        pulled[place] = totals[1 + count + k]
    height = totals[0] + (
        _back(transport, values, outputs, pulled, slopes) if transport.size else 0
    )
    prior = _prior(target.density, x, pulled)
    la.accumulate(slopes, 1.0, prior[2 + size :])
    height += prior[0]
    usable = height < np.inf and la.dot(slopes, slopes) < np.inf
    return Position(x, height if usable else -np.inf, prior[1] == 0, slopes, values, etas)


@routine
def _back(
    transport: Transport, values: Floats, outputs: Floats, pulled: Floats, slopes: Floats
) -> float:
    """The points' log density. Adds the slopes that pass through the ETAs."""
    count, subjects, height = len(transport.pulls), len(outputs), 0.0
    for subject in range(subjects):
        for k in range(count):
            transport.inputs[0, SLOPES * count + k, subject] = outputs[subject, 1 + k, 0]
    back = run_at(transport.back, values, transport.inputs)[0]
    for subject in range(subjects):
        height += back[0, subject]
    for k, place in enumerate(transport.places):
        for subject in range(subjects):
            pulled[place] += back[1 + count + k, subject]
    for k in range(count):
        for j in range(len(slopes)):
            slopes[j] += la.dot(back[1 + k, :subjects], transport.pulls[k, j + 1])
    return height


@routine
def trajectory(
    target: Target, start: Position, root: Floats, step: float, steps: int, random: Generator
) -> tuple[Position, float]:
    """Leapfrog steps under the metric `root @ root.T`, and the log of the acceptance ratio.

    A step whose midpoint is beyond a wall is reflected there, which keeps it reversible.
    """
    at, back, momentum = start, la.transpose(root), la.vector(len(root))
    for k in range(len(momentum)):
        momentum[k] = random.standard_normal()
    energy = start.height - 0.5 * la.dot(momentum, momentum)
    for _ in range(steps):
        x = at.x.copy()
        la.accumulate(momentum, step / 2, la.apply(back, at.slopes))
        la.accumulate(x, step / 2, la.apply(root, momentum))
        if target.walls:
            normal = la.apply(back, _prior(target.density, x, at.values)[-len(x) :])
            length = la.dot(normal, normal)
            if length > 0:
                la.accumulate(momentum, -2 * la.dot(momentum, normal) / length, normal)
        la.accumulate(x, step / 2, la.apply(root, momentum))
        at = position(target, x, at.etas.shape[1])
        if at.height == -np.inf:
            return start, -np.inf
        la.accumulate(momentum, step / 2, la.apply(back, at.slopes))
    return at, at.height - 0.5 * la.dot(momentum, momentum) - energy
