"""Draws blocks of parameters from their conditional distributions, given the states and ETAs.

Whatever does not fit a block's family, such as a bound, ORDER, another prior or a stationary
start, is allowed for by accepting or rejecting the draw (Metropolis-Hastings).
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from popmodel.model.arrays import Floats, Ints
from popmodel.runtime import linear as la
from popmodel.runtime.calls import Handle, run_at, summed
from popmodel.runtime.jit import leaf, routine
from popmodel.runtime.paths import Paths, draw_paths

DIRICHLET, NORMAL, WISHART, DEVIATION = range(4)  # The last is an SD whose square is WISHART.
LINEAR, LOGARITHM, LOGIT = range(3)


class Blocks(NamedTuple):
    # For each: its family and size; where its places begin and end; where its statistics begin;
    # whether those must be computed anew; whether the first states involve it; and where its
    # shifts begin, or zero.
    table: Ints
    places: Ints
    links: Ints  # Beside each of the places.
    terms: Handle
    statistics: Handle
    priors: Handle
    term_rows: Floats  # The table of `terms`.
    count_rows: Floats  # The rows of `statistics`.
    columns: Ints  # Where those take each count, or -1.
    ones: Floats  # For each of its subjects.


@routine
def draw_blocks(
    blocks: Blocks, paths: Paths, values: Floats, etas: Floats, random: Generator
) -> None:
    """`etas` has a row for each subject of the blocks' kernels."""
    if len(paths.classes):
        blocks.term_rows.fill(0.0)
        run_at(blocks.terms, values, etas)
        draw_paths(paths, blocks.term_rows, random)
        _hand_over(paths.counts, blocks.columns, blocks.count_rows)
    nothing, trial = np.zeros((1, 0, 1)), values.copy()
    outputs = priors = run_at(blocks.priors, values, nothing)
    totals = values
    for b, (family, size, first, last, at, stale, opens, shifts) in enumerate(blocks.table):
        if stale:
            outputs = run_at(blocks.statistics, values, etas)
            totals = summed(outputs, blocks.ones)
        natural = la.vector(priors.shape[1] - at)
        for k in range(min(len(natural), len(totals) - at)):
            natural[k] = totals[at + k] + priors[0, at + k, 0]
        drawn = _draw(family, size, natural, random)
        if not len(drawn):
            continue
        la.copy(trial, values)
        for k in range(first, last):
            trial[blocks.places[k]] = _unlinked(drawn[(k - first) % len(drawn)], blocks.links[k])
        after, rest = run_at(blocks.priors, trial, nothing), b - len(blocks.table)
        opening = (
            summed(run_at(blocks.statistics, trial, etas), blocks.ones)[0] if opens else totals[0]
        )
        gain = after[0, rest, 0] - priors[0, rest, 0] + (opening - totals[0] if opens else 0.0)
        if np.log(random.random()) < gain and la.dot(trial, trial) < np.inf:
            for k in range(size if shifts else 0):
                moved = drawn[k] - _linked(
                    values[blocks.places[first + k]], blocks.links[first + k]
                )
                _shift(etas, outputs, shifts + k, size, moved)
            la.copy(values, trial)
            priors, totals[0] = after, opening


@leaf
def _hand_over(counts: Floats, columns: Ints, rows: Floats) -> None:
    for row in range(len(counts)):
        for k, column in enumerate(columns):
            if column >= 0:
                rows[row, column] = counts[row, k]
            counts[row, k] = 0.0


@leaf
def _shift(etas: Floats, outputs: Floats, first: int, stride: int, moved: float) -> None:
    for subject in range(len(etas)):
        for k in range(etas.shape[1]):
            etas[subject, k, 0] -= moved * outputs[subject, first + k * stride, 0]


@routine
def _linked(value: float, link: int) -> float:
    return value if link == LINEAR else float(np.log(value / (1 - value if link == LOGIT else 1)))


@routine
def _unlinked(x: float, link: int) -> float:
    return x if link == LINEAR else float(1 / (np.exp(-x) + (link == LOGIT)))


@routine
def _draw(family: int, size: int, natural: Floats, random: Generator) -> Floats:
    """Nothing if the coefficients make no distribution, as those of an empty state may not."""
    drawn = la.vector(size)
    if family == DIRICHLET:
        total = 0.0
        for k in range(size):
            if not natural[k] > -1:
                return drawn[:0]
            drawn[k] = max(random.standard_gamma(natural[k] + 1), 1e-280)
            total += drawn[k]
        for k in range(size):
            drawn[k] /= total
        return drawn
    matrix, at = la.matrix(size, size), size if family == NORMAL else 1
    for i in range(size):
        for j in range(i + 1):
            matrix[i, j] = -natural[at] * (1 if family == NORMAL and i != j else 2)
            at += 1
    root, proper = la.cholesky(matrix, 0.0)
    df = -natural[0] - 1 if family == DEVIATION else -2 * natural[0] - size - 1
    if not proper or not (family == NORMAL or df > size - 1):
        return drawn[:0]
    if family == NORMAL:
        for k in range(size):
            drawn[k] = random.standard_normal()
        la.accumulate(natural[:size], 1.0, la.apply(root, drawn))
        return la.apply(la.inverse(root), natural[:size])
    for i in range(size):  # Bartlett's factor of a Wishart matrix.
        for j in range(i):
            matrix[i, j] = random.standard_normal()
        matrix[i, i] = np.sqrt(2 * random.standard_gamma((df - i) / 2))
    drawn = la.multiply(root, la.multiply(la.inverse(matrix), la.transpose(root))).ravel()
    drawn[0] = np.sqrt(drawn[0]) if family == DEVIATION else drawn[0]
    return drawn
