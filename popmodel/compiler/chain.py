"""A hidden chain's recursions, written out for its number of states and its possible moves."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from popmodel.compiler import functions as f
from popmodel.compiler.graph import ROWS, Carry, Node, ancestors

_LN2 = math.log(2)
_DEAD = -1e300  # An offset that stands for a probability of zero, without making NaN.


@dataclass(frozen=True)
class Dynamics:
    """On a row the chain may begin, or move; then the row is observed."""

    initial: Sequence[Node]
    matrix: Sequence[Sequence[Node]]  # A constant zero is a move that cannot happen.
    begins: Node
    moves: Node
    restarts: bool  # It may begin on a row other than a subject's first.
    never_zero: Callable[[Node], bool]


class Weight(NamedTuple):
    """A probability as `mantissa * exp(offset)`, which neither underflows nor needs a logarithm."""

    mantissa: Node
    offset: Node


def log_likelihood(dynamics: Dynamics, emissions: Sequence[Node]) -> tuple[Node, list[Node]]:
    """The log probability of all a subject's rows, and the forward variables after a row."""
    graph = emissions[0].graph
    before = [Weight(graph.fresh("carry"), graph.fresh("carry")) for _ in emissions]
    one, zero = graph.lift(1), graph.lift(0)

    def begun(whole: Weight) -> list[Weight]:
        return [
            Weight(whole.mantissa * p, (p > 0).where(whole.offset, _DEAD)) for p in dynamics.initial
        ]

    now = _either(dynamics.moves, _step(dynamics, before), before)
    if _begins_once(dynamics):
        first = begun(Weight(one, zero))
    else:
        first = [Weight(one, graph.lift(_DEAD if state else 0)) for state in range(len(before))]
        now = _either(dynamics.begins, begun(_rescaled([_sum(before)])[0]), now)
    after = [Weight(w.mantissa, w.offset + e) for w, e in zip(now, emissions, strict=True)]
    for carries, start, following in zip(before, first, after, strict=True):
        graph.carries.update(zip(carries, map(Carry, start, following), strict=True))
    whole = _sum([Weight(*(carry.apply("final") for carry in w)) for w in before])
    total = whole.mantissa.log() + whole.offset
    return (total < _DEAD / 2).where(-math.inf, total), [total, *(x for w in after for x in w)]


def likeliest_path(dynamics: Dynamics, emissions: Sequence[Node]) -> tuple[Node, Node]:
    """The log probability of the Viterbi path, and that of the best path up to each row.

    The first's slope in a row's log emission is 1 for the path's state and 0 for the others.
    """
    graph = emissions[0].graph
    before = [graph.fresh("carry") for _ in emissions]
    now = []
    for target, (start, same) in enumerate(zip(dynamics.initial, before, strict=True)):
        ways = [before[s] + dynamics.matrix[s][target].log() for s in _sources(dynamics, target)]
        moved = dynamics.moves.where(f.maximum(ways) if ways else -math.inf, same)
        now.append(dynamics.begins.where(f.maximum(before) + start.log(), moved) + emissions[target])
    graph.carries.update((b, Carry(graph.lift(0), n)) for b, n in zip(before, now, strict=True))
    return f.maximum([carry.apply("final") for carry in before]), f.maximum(now)


def sample_path(dynamics: Dynamics, uniform: Node) -> Node:
    """The state on each row, from one."""
    before = uniform.graph.fresh("carry")
    moved = f.pick(before, [f.choose(uniform, row) for row in dynamics.matrix])
    begun = f.choose(uniform, dynamics.initial)
    state = dynamics.begins.where(begun, dynamics.moves.where(moved, before))
    uniform.graph.carries[before] = Carry(uniform.graph.lift(math.nan), state)
    return state


def stationary(matrix: Sequence[Sequence[Node]]) -> list[Node]:
    """By state reduction (Grassmann, Taksar and Heyman 1985), which never subtracts.

    The result is NaN if there is no single stationary distribution.
    """
    graph, p = matrix[0][0].graph, [list(row) for row in matrix]
    leaving = {}
    for n in reversed(range(1, len(p))):
        leaving[n] = graph.sum(p[n][:n])
        scale = (leaving[n] > 0).where(1 / leaving[n], 0)
        for i in range(n):
            p[i][:n] = [p[i][j] + p[i][n] * scale * p[n][j] for j in range(n)]
    weights = [graph.lift(1)]
    for n in range(1, len(p)):
        arriving = graph.sum(weight * p[i][n] for i, weight in enumerate(weights))
        weights = [*(weight * leaving[n] for weight in weights), arriving]
    total = graph.sum(weights)
    return [weight / total for weight in weights]


def _begins_once(dynamics: Dynamics) -> bool:
    """Whether the initial probabilities can be set before the first row."""
    on_rows = any(node.varies & ROWS for node in ancestors(dynamics.initial))
    return not dynamics.restarts and not on_rows


def _sources(dynamics: Dynamics, target: int) -> list[int]:
    return [source for source, row in enumerate(dynamics.matrix) if row[target].constant != 0]


def _either(condition: Node, then: Sequence[Weight], otherwise: Sequence[Weight]) -> list[Weight]:
    return [
        Weight(*map(condition.where, a, b)) for a, b in zip(then, otherwise, strict=True)
    ]


def _step(dynamics: Dynamics, before: Sequence[Weight]) -> list[Weight]:
    """One move of the forward recursion.

    Each state is scaled by the likeliest state that can reach it. One scale for all would lose a
    state for good once it fell far behind a state that cannot lead back to it.
    """
    graph, matrix = dynamics.moves.graph, dynamics.matrix
    groups = defaultdict(list)
    for target in range(len(before)):
        ways = []
        for source in _sources(dynamics, target):
            p, offset = matrix[source][target], before[source].offset
            ways.append((source, offset if dynamics.never_zero(p) else (p > 0).where(offset, _DEAD)))
        groups[tuple(ways)].append(target)
    after = dict.fromkeys(range(len(before)), Weight(graph.lift(1), graph.lift(_DEAD)))
    for group, targets in groups.items():
        if group:
            top, shares = _shares([offset for _, offset in group], floor=len(groups) > 1)
            mass = {s: before[s].mantissa * share for (s, _), share in zip(group, shares, strict=True)}
            sums = [Weight(graph.sum(m * matrix[s][t] for s, m in mass.items()), top) for t in targets]
            after.update(zip(targets, _rescaled(sums), strict=True))
    return list(after.values())


def _shares(offsets: Sequence[Node], floor: bool) -> tuple[Node, list[Node]]:
    """The largest offset, and the exponential of each one's distance below it."""
    if len(offsets) == 1:
        return offsets[0], [offsets[0].graph.lift(1)]
    top = f.maximum(offsets)
    safe = top.apply("max", _DEAD) if floor else top
    if len(offsets) > 2:
        return safe, [(offset - safe).apply("exp_of_negative") for offset in offsets]
    behind = offsets[0] < offsets[1]
    other = (behind.where(*offsets) - safe).apply("exp_of_negative")
    return safe, [behind.where(other, 1), behind.where(1, other)]


def _sum(weights: Sequence[Weight]) -> Weight:
    top, shares = _shares([weight.offset for weight in weights], floor=True)
    return Weight(top.graph.sum(w.mantissa * s for w, s in zip(weights, shares, strict=True)), top)


def _rescaled(weights: Sequence[Weight]) -> list[Weight]:
    """Weights that share an offset, with their mantissas brought near 1 by a power of two."""
    total = weights[0].offset.graph.sum(weight.mantissa for weight in weights)
    offset = weights[0].offset + _LN2 * total.apply("exponent")
    return [Weight(weight.mantissa * total.apply("unscale"), offset) for weight in weights]
