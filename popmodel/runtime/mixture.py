"""Each subject's proposal: a mixture, in the space where the ETAs' prior is standard normal.

A component is a product of logistic distributions, turned and stretched. Their tails are heavier
than the prior's, so weights stay bounded, and they turn a lattice into draws with one logarithm.
"""

from typing import NamedTuple

import numpy as np

from popmodel.model.arrays import Floats, Ints
from popmodel.runtime import linear as la
from popmodel.runtime.jit import routine
from popmodel.runtime.lattice import mix, uniform
from popmodel.runtime.vector import exp_of_negative, log_of_normal

COMPONENTS = 8
_TEMPERING = 10.0
BLOCK = 16  # Draws come in multiples of this, which is a multiple of every kernel's width.
LOGISTIC_SCALE = 0.58  # The best match to a standard normal.


class Proposals(NamedTuple):
    """Unused components have weight zero and come last."""

    weights: Floats  # (subjects, COMPONENTS)
    means: Floats  # (subjects, COMPONENTS, dimensions)
    precisions: Floats  # (subjects, COMPONENTS, dimensions, dimensions)


class Frame(NamedTuple):
    """How the current parameters see the proposals.

    A point u stands for the ETAs `factor @ u`, and for the same individual as the point
    `stretch @ u + offsets[subject]` did under the parameters that the proposals were made for.
    """

    factor: Floats
    stretch: Floats
    offsets: Floats
    # Whether a component follows the change of prior, or stays with the same individuals.
    follows: bool


class Design(NamedTuple):
    sizes: Ints  # For each subject, roughly how many draws a replicate has.
    replicates: int
    least_weight: float  # Components below this get no draws.
    defence: float  # The share of draws for a wide component, to find what the others miss.
    generators: Ints
    key: int


class Mixture(NamedTuple):
    weights: Floats
    means: Floats
    roots: Floats  # Cholesky factors of the precisions.


class Draws(NamedTuple):
    points: Floats  # (dimensions, draws)
    log_ratios: Floats  # Of the prior's density to the proposal's.
    log_densities: Floats  # (components, draws)


@routine
def mixture_of(proposals: Proposals, frame: Frame, subject: int) -> Mixture:
    """A subject's components in the current frame, and last a defensive one, with weight zero."""
    count, size = 0, frame.factor.shape[1]
    while count < COMPONENTS and proposals.weights[subject, count] > 0:
        count += 1
    weights, means = la.vector(count + 1), la.matrix(count + 1, size)
    roots = np.zeros((count + 1, size, size))
    for c in range(count):
        mean, root = _moved(
            proposals.means[subject, c], proposals.precisions[subject, c], frame, subject
        )
        weights[c] = proposals.weights[subject, c]
        la.copy(means[c], mean)
        la.copy(roots[c], root)
    _add_defence(Mixture(weights, means, roots))
    return Mixture(weights, means, roots)


@routine
def _add_defence(mixture: Mixture) -> None:
    """Sets the last component to the posterior as it would be with a fraction of the data.

    That reaches the shoulders and the ridges between modes, which the prior itself would need
    far more draws to hit.
    """
    count, size = len(mixture.weights) - 1, mixture.means.shape[1]
    mean, spread, total = la.vector(size), la.matrix(size, size), 0.0
    for c in range(count):
        la.accumulate(mean, mixture.weights[c], mixture.means[c])
        total += mixture.weights[c]
    for c in range(count):
        own, centre = la.inverse(mixture.roots[c]), mixture.means[c]
        for i in range(size):
            for j in range(size):
                apart = (centre[i] - mean[i] / total) * (centre[j] - mean[j] / total)
                spread[i, j] += _TEMPERING * mixture.weights[c] / total * (own[i, j] + apart)
    root, proper = la.cholesky(spread, 0.0)
    precision = la.inverse(root) if proper else la.matrix(size, size)
    root = la.cholesky(precision, 0.8)[0]
    la.copy(mixture.roots[count], root)
    la.accumulate(
        mixture.means[count],
        1 / max(total, 1e-300),
        la.apply(la.inverse(root), la.apply(precision, mean)),
    )


@routine
def _moved(mean: Floats, precision: Floats, frame: Frame, subject: int) -> tuple[Floats, Floats]:
    """Divides a normal approximation by the old prior and multiplies it by the new one."""
    size, back, offset = len(mean), la.transpose(frame.stretch), frame.offsets[subject]
    held = la.multiply(back, la.multiply(precision, frame.stretch))
    pull = la.apply(precision, mean)
    la.accumulate(pull, -1.0, la.apply(precision, offset))
    if frame.follows:
        updated = la.matrix(size, size)
        for i in range(size):
            for j in range(size):
                updated[i, j] = held[i, j] - la.dot(back[i], back[j]) + (i == j)
        if la.cholesky(updated, -0.05)[1]:
            la.accumulate(pull, 1.0, offset)
            held = updated
    root, proper = la.cholesky(held, 0.0)
    if not proper:
        return la.vector(size), la.cholesky(la.matrix(size, size), 1.0)[0]
    return la.apply(la.inverse(root), la.apply(back, pull)), root


@routine
def _allot(mixture: Mixture, design: Design, subject: int) -> Ints:
    """Each component's draws: a power of two, and more than its share if it is a minor one."""
    counts, total = np.zeros(len(mixture.weights), dtype=np.int64), 0.0
    for weight in mixture.weights:
        total += weight**0.6
    for c, weight in enumerate(mixture.weights):
        last = c == len(counts) - 1
        if weight >= design.least_weight or (last and (design.defence > 0 or c == 0)):
            share = design.defence if last and c > 0 else 1.0 if last else weight**0.6 / total
            counts[c] = BLOCK
            while counts[c] * 1.42 < share * design.sizes[subject]:
                counts[c] *= 2
    return counts


@routine
def draw(mixture: Mixture, design: Design, subject: int) -> Draws:
    """One replicate after another. Each has its own shifted lattice for each component."""
    counts, size, each = _allot(mixture, design, subject), mixture.means.shape[1], 0
    for count in counts:
        each += count
    points, start = la.matrix(size, each * design.replicates), 0
    for replicate in range(design.replicates):
        for c, count in enumerate(counts):
            key = mix(mix(mix(design.key, subject), replicate), c)
            _fill(points, start, count, mixture.means[c], mixture.roots[c], design.generators, key)
            start += count
    log_densities, top = la.matrix(len(counts), start), la.vector(start)
    for c in range(len(counts)):
        _log_density(log_densities[c], points, mixture.means[c], mixture.roots[c], counts[c] > 0)
        for k in range(start):
            top[k] = log_densities[c, k] if c == 0 else max(top[k], log_densities[c, k])
    log_ratios = la.vector(start)
    for c in range(len(counts)):
        for k in range(start):
            log_ratios[k] += counts[c] / each * exp_of_negative(log_densities[c, k] - top[k])
    for k in range(start):
        log_ratios[k] = -log_of_normal(log_ratios[k]) - top[k] - 0.5 * size * np.log(2 * np.pi)
    for j in range(size):
        for k in range(start):
            log_ratios[k] -= 0.5 * points[j, k] * points[j, k]
    return Draws(points, log_ratios, log_densities)


@routine
def _fill(
    points: Floats, start: int, count: int, mean: Floats, root: Floats, generators: Ints, key: int
) -> None:
    level, size = 0, len(mean)
    while 1 << level < count:
        level += 1
    for j in range(size - 1, -1, -1):
        row, shift = points[j, start : start + count], uniform(mix(key, j))
        step, scale = generators[level, size - 1 - j] / (1 << level), LOGISTIC_SCALE / root[j, j]
        for k in range(count):
            share = np.int32(k) * step
            share = share - np.floor(share) + shift
            share -= np.floor(share)
            row[k] = scale * log_of_normal(share / (1 - share))
        for i in range(j + 1, size):
            la.accumulate(row, -root[i, j] / root[j, j], points[i, start : start + count])
    for j in range(size):
        row = points[j, start : start + count]
        for k in range(count):
            row[k] += mean[j]


@routine
def _log_density(result: Floats, points: Floats, mean: Floats, root: Floats, used: bool) -> None:
    size, count = points.shape
    constant = la.log_determinant(root) - size * np.log(LOGISTIC_SCALE) if used else -1e300
    product, y = la.vector(count), la.vector(count)
    for k in range(count):
        result[k], product[k] = constant, 1.0
    for j in range(size if used else 0):
        centre = 0.0
        for i in range(j, size):
            la.accumulate(y, root[i, j] / LOGISTIC_SCALE, points[i])
            centre += root[i, j] / LOGISTIC_SCALE * mean[i]
        for k in range(count):
            distance, y[k] = abs(y[k] - centre), 0.0
            result[k] -= distance
            product[k] *= 1 + exp_of_negative(-distance)
    for k in range(count):
        result[k] -= 2 * log_of_normal(product[k])
