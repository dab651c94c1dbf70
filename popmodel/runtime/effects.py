"""Draws each subject's ETAs, with the hidden states summed out, a vector of candidates at a time.

The transport's kernels have a lane for each subject. Their inputs are, each with a row for every
ETA: the pull, the point, the log-likelihood's slopes, the ETAs, and the rows of the curvature.
`frame` gives the ETAs at the point; the point at the ETAs; and the offset and the matrix that
take a point to the ETAs followed by the same in units of their prior.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from popmodel.model.arrays import Floats, Ints
from popmodel.runtime import linear as la
from popmodel.runtime.calls import Handle, run_at
from popmodel.runtime.jit import driver, leaf, routine
from popmodel.runtime.mixture import BLOCK
from popmodel.runtime.paths import exponentiate, pick
from popmodel.runtime.vector import exp_of_negative, log_of_normal

PULL, POINT, SLOPES, ETAS, CURVATURE = range(5)


class Transport(NamedTuple):
    size: int  # Of a point. Zero if the model has no random effects.
    frame: Handle
    back: Handle
    places: Ints  # Of OMEGA, in the order of the slopes that `back` gives.
    inputs: Floats  # (1, inputs, lanes)
    pulls: Floats  # (etas, 1 + coordinates, lanes): at coordinates of zero, and the slopes in them.


class Candidates(NamedTuple):
    """For each subject, a mixture of normal distributions of its point."""

    value: Handle
    counts: Ints
    weights: Floats
    heights: Floats  # The log of each weight times the determinant of its root.
    means: Floats
    roots: Floats  # Cholesky factors of the precisions.


@routine
def aim(transport: Transport, x: Floats) -> None:
    """Sets the pulls for these coordinates."""
    for k in range(len(transport.pulls)):
        pull = transport.inputs[0, k]
        la.copy(pull, transport.pulls[k, 0])
        for j in range(len(x)):
            la.accumulate(pull, x[j], transport.pulls[k, j + 1])


@driver
def hold(transport: Transport, x: Floats, values: Floats, etas: Floats) -> Floats:
    """Sets the points to those of these ETAs, and gives the frame."""
    inputs, count = transport.inputs, etas.shape[1]
    aim(transport, x)
    for subject in range(len(etas)):
        for k in range(count):
            inputs[0, ETAS * count + k, subject] = etas[subject, k, 0]
    frame = run_at(transport.frame, values, inputs)[0]
    for k in range(transport.size):
        la.copy(inputs[0, POINT * count + k], frame[count + k])
    return frame


@routine
def draw_effects(
    candidates: Candidates,
    frame: Floats,
    values: Floats,
    etas: Floats,
    local: bool,
    random: Generator,
) -> None:
    """Chooses among the present ETAs, in the first lane, and new ones (Tjelmeland 2004).

    These come from the mixture, which reaches every mode, or else from around a point near the
    present one, which works however poor the mixture is.
    """
    count, size = etas.shape[1], candidates.means.shape[2]
    tried, logs = np.zeros((len(etas), count, BLOCK)), la.matrix(len(etas), BLOCK)
    points, row = la.matrix(size, BLOCK), la.vector(BLOCK)
    densities = la.matrix(candidates.weights.shape[1], BLOCK)
    for subject in range(len(etas)):
        for j in range(size):
            points[j, 0] = frame[count + j, subject]
        if local:
            _nearby(points, random)
        else:
            mixture = (
                candidates.means[subject],
                candidates.roots[subject],
                candidates.counts[subject],
            )
            _from_mixture(points, candidates.weights[subject], *mixture, random)
            _weigh(logs[subject], points, candidates.heights[subject], *mixture, densities, row)
        _place(tried[subject], logs[subject], points, frame, subject, row)
        for k in range(count):
            tried[subject, k, 0] = etas[subject, k, 0]
    found = run_at(candidates.value, values, tried)
    for subject in range(len(etas)):
        for lane in range(BLOCK):
            row[lane] = logs[subject, lane] + found[subject, 0, lane]
        exponentiate(row)
        lane = pick(row, len(row), random.random())
        for k in range(count):
            etas[subject, k, 0] = tried[subject, k, lane]


@leaf
def _nearby(points: Floats, random: Generator) -> None:
    spread = np.exp(2.5 * random.random() - 1.5) / np.sqrt(len(points))
    for j in range(len(points)):
        centre = points[j, 0] + spread * random.standard_normal()
        for lane in range(1, BLOCK):
            points[j, lane] = centre + spread * random.standard_normal()


@leaf
def _from_mixture(
    points: Floats, weights: Floats, means: Floats, roots: Floats, count: int, random: Generator
) -> None:
    for lane in range(1, BLOCK):
        c = pick(weights, count, random.random())
        for j in range(len(points) - 1, -1, -1):
            rest = random.standard_normal()
            for i in range(j + 1, len(points)):
                rest -= roots[c, i, j] * (points[i, lane] - means[c, i])
            points[j, lane] = means[c, j] + rest / roots[c, j, j]


@leaf
def _weigh(
    logs: Floats,
    points: Floats,
    heights: Floats,
    means: Floats,
    roots: Floats,
    count: int,
    densities: Floats,
    row: Floats,
) -> None:
    """Sets `logs` to minus the mixture's log density."""
    lanes = len(row)
    for c in range(count):
        for lane in range(lanes):
            densities[c, lane] = heights[c]
        for j in range(len(points)):
            row.fill(0.0)
            for i in range(j, len(points)):
                weight, mean = roots[c, i, j], means[c, i]
                for lane in range(lanes):
                    row[lane] += weight * (points[i, lane] - mean)
            for lane in range(lanes):
                densities[c, lane] -= 0.5 * row[lane] * row[lane]
        for lane in range(lanes):
            logs[lane] = densities[c, lane] if c == 0 else max(logs[lane], densities[c, lane])
    row.fill(0.0)
    for c in range(count):
        for lane in range(lanes):
            row[lane] += exp_of_negative(densities[c, lane] - logs[lane])
    for lane in range(lanes):
        logs[lane] = -logs[lane] - log_of_normal(row[lane])


@leaf
def _place(
    tried: Floats, logs: Floats, points: Floats, frame: Floats, subject: int, row: Floats
) -> None:
    """Sets the ETAs at the points, and adds their log prior to `logs`."""
    size, both = len(points), len(tried) + len(points)
    for k in range(both):
        row.fill(frame[both + k, subject])
        for j in range(size):
            slope = frame[2 * both + k * size + j, subject]
            for lane in range(len(row)):
                row[lane] += slope * points[j, lane]
        for lane in range(len(row)):
            if k < len(tried):
                tried[k, lane] = row[lane]
            else:
                logs[lane] -= 0.5 * row[lane] * row[lane]
