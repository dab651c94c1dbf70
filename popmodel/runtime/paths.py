"""Draws the hidden states by forward filtering and backward sampling.

A row's terms are: the step into it (states by states), the emissions in proportion and their
logarithms; then for each member its perception matrix and its log emissions. Its counts are: the
states, the steps into it, and for each member the pairs of a hidden and a perceived state.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from popmodel.model.arrays import Floats, Ints
from popmodel.runtime.jit import inlined, leaf

_FAINT = 1e-200


class Paths(NamedTuple):
    members: Ints  # The number of states that each has.
    starts: Ints  # Each subject's first row, then the number of rows.
    classes: Ints  # For each row, the row of terms and counts that it shares with those like it.
    counts: Floats
    # For a subject's rows: the cumulative weights of the states before, by the state on the row.
    origins: Floats
    forward: Floats  # (2, states): the forward variables of even and odd rows.


@leaf
def draw_paths(paths: Paths, terms: Floats, random: Generator) -> None:
    """Adds to the counts. The usual numbers of states have their own copies of the code."""
    states = paths.forward.shape[1]
    if states == 2:
        _draw(np.uint64(2), paths, terms, random)
    elif states == 3:
        _draw(np.uint64(3), paths, terms, random)
    else:
        _draw(np.uint64(states), paths, terms, random)


@inlined
def _draw(size: np.uint64, paths: Paths, terms: Floats, random: Generator) -> None:
    """Unsigned indices, here and below, spare the test for a negative one."""
    members, starts, classes, counts, origins, forward = paths
    for subject in range(len(starts) - 1):
        rows = classes[starts[subject] : starts[subject + 1]]
        if not _filter(size, terms, rows, forward, origins):
            _filter_logs(terms, rows, forward, origins)
        state = np.uint64(pick(forward[len(rows) % 2], forward.shape[1], random.random()))
        for back in range(len(rows)):
            t, before, first = np.uint64(len(rows) - 1 - back), np.uint64(0), state * size
            row, last = np.uint64(rows[t]), size - np.uint64(1)
            point = random.random() * origins[t, first + last]
            for i in range(last):
                before += np.uint64(origins[t, first + i] <= point)
            counts[row, state] += 1
            counts[row, size + before * size + state] += 1
            if len(members):
                hidden = int(np.int64(state))
                _perceive(terms[row], counts[row], members, forward.shape[1], hidden, random)
            state = before


@leaf
def pick(weights: Floats, size: int, uniform: float) -> int:
    """One of the first `size`, in proportion to its weight."""
    total = below = 0.0
    for k in range(size):
        total += weights[k]
    chosen = 0
    for k in range(size):
        chosen = k if weights[k] > 0 and below <= uniform * total else chosen
        below += weights[k]
    return chosen


@inlined
def _filter(size: np.uint64, terms: Floats, rows: Ints, forward: Floats, origins: Floats) -> bool:
    """False if a state that is possible fell so far behind that it might be lost for good."""
    one = np.uint64(1)
    for j in range(size):
        forward[0, j] = j == 0
    for t in range(np.uint64(len(rows))):
        row, total, old, new = np.uint64(rows[t]), 0.0, t & one, ~t & one
        for j in range(size):
            below = 0.0
            for i in range(size):
                below += forward[old, i] * terms[row, i * size + j]
                origins[t, j * size + i] = below
            forward[new, j] = weight = below * terms[row, size * size + j]
            total += weight
            if not weight > _FAINT and below > 0 and terms[row, size * size + size + j] > -np.inf:
                return False
        if not 1e-30 < total < 1e30:
            for j in range(size):
                forward[new, j] /= total
    return True


@leaf
def _filter_logs(terms: Floats, rows: Ints, forward: Floats, origins: Floats) -> None:
    size = forward.shape[1]
    for j in range(size):
        forward[0, j] = -np.inf if j else 0.0
    for t in range(len(rows)):
        for j in range(size):
            top, below = -1e300, 0.0
            for i in range(size):
                origins[t, j * size + i] = forward[t % 2, i] + np.log(terms[rows[t], i * size + j])
                top = max(top, origins[t, j * size + i])
            for i in range(size):
                below += np.exp(origins[t, j * size + i] - top)
                origins[t, j * size + i] = below
            forward[1 - t % 2, j] = top + np.log(below) + terms[rows[t], size * size + size + j]
    exponentiate(forward[len(rows) % 2])


@leaf
def exponentiate(logs: Floats) -> None:
    """Turns logarithms into weights, of which the largest is one. NaN has no weight."""
    top = -1e300
    for x in logs:
        top = x if x > top else top
    for k in range(len(logs)):
        logs[k] = np.exp(logs[k] - top) if logs[k] > -np.inf else 0.0


@leaf
def _perceive(
    terms: Floats, counts: Floats, members: Ints, size: int, state: int, random: Generator
) -> None:
    term, count = size * (size + 2), size * (size + 1)
    for own in members:
        row, logs, top = term + state * own, term + size * own, -np.inf
        for k in range(own):
            top = max(top, terms[logs + k] if terms[row + k] > 0 else -np.inf)
        chosen, total = 0, 0.0
        for k in range(own):  # Each in turn takes the choice with its share of the weight so far.
            weight = terms[row + k] * np.exp(min(terms[logs + k] - top, 0.0))
            total += weight
            chosen = k if random.random() * total < weight else chosen
        counts[count + state * own + chosen] += 1
        term, count = logs + own, count + size * own
