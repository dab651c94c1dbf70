"""A hidden chain's recursions, written out for its number of states and its possible moves."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from popmodel.compiler import functions as f
from popmodel.compiler.graph import ROWS, Carry, Node
from popmodel.compiler.inputs import Pattern

_LN2 = math.log(2)
_DEAD = -1e300  # An offset that stands for a probability of zero, without making NaN.


@dataclass(frozen=True)
class Dynamics:
    """On a row the chain may begin, or move; then the row is observed."""

    initial: Sequence[Node]
    matrix: Sequence[Sequence[Node]]  # A constant zero is a move that cannot happen.
    begins: Node
    moves: Node
    visits: Node  # The row is the first of a visit.
    pattern: Pattern
    never_zero: Callable[[Node], bool]
    passage: Sequence[Sequence[Node]]  # As `matrix`, but with probabilities for exact entries too.
    rates: Sequence[Sequence[Node]] | None  # The generator, in continuous time.


class Weight(NamedTuple):
    """A probability as `mantissa * exp(offset)`, which neither underflows nor needs a logarithm."""

    mantissa: Node
    offset: Node


def log_likelihood(dynamics: Dynamics, emissions: Sequence[Node]) -> tuple[Node, list[Node]]:
    """The log probability of all a subject's rows, and the forward variables after a row."""
    graph, given = emissions[0].graph, [*dynamics.initial, *itertools.chain(*dynamics.matrix)]
    if dynamics.pattern.regular and all(map(dynamics.never_zero, given)) and not _on_rows(given):
        return _steady_log_likelihood(dynamics, emissions)
    before = [Weight(graph.fresh("carry"), graph.fresh("carry")) for _ in emissions]
    one, zero = graph.lift(1), graph.lift(0)

    def begun(whole: Weight) -> list[Weight]:
        return [
            Weight(whole.mantissa * p, (p > 0).where(whole.offset, _DEAD)) for p in dynamics.initial
        ]

    now = _either(dynamics.moves, _step(dynamics, before), before)
    if not dynamics.pattern.restarts and not _on_rows(dynamics.initial):
        first = begun(Weight(one, zero))
    else:
        first = [Weight(one, graph.lift(_DEAD if state else 0)) for state in range(len(before))]
        now = _either(dynamics.begins, begun(_rescaled([total_weight(before)])[0]), now)
    after = [Weight(w.mantissa, w.offset + e) for w, e in zip(now, emissions, strict=True)]
    for carries, start, following in zip(before, first, after, strict=True):
        graph.carries.update(zip(carries, map(Carry, start, following), strict=True))
    whole = total_weight([Weight(*(carry.apply("final") for carry in w)) for w in before])
    total = whole.mantissa.log() + whole.offset
    return (total < _DEAD / 2).where(-math.inf, total), [total, *(x for w in after for x in w)]


def _steady_log_likelihood(
    dynamics: Dynamics, emissions: Sequence[Node]
) -> tuple[Node, list[Node]]:
    """When every move is possible and the same on every row, the states can share one offset.

    Each row ends with the next row's move, so none needs a branch, and the exponentials do not
    have to wait for the row before. The move after the last row changes no total.
    """
    graph = emissions[0].graph
    before = [graph.fresh("carry") for _ in emissions]
    after = _step(dynamics, list(map(Weight, before, emissions)))
    mantissas = [weight.mantissa for weight in after]
    graph.carries.update(zip(before, map(Carry, dynamics.initial, mantissas), strict=True))
    left = graph.sum(carry.apply("final") for carry in before)
    total = after[0].offset.apply("total")
    return total.equals(-math.inf).where(total, total + left.log()), [left, *mantissas]


def likeliest_path(dynamics: Dynamics, emissions: Sequence[Node]) -> tuple[Node, Node]:
    """The log probability of the Viterbi path, and that of the best path up to each row.

    The first's slope in a row's log emission is 1 for the path's state and 0 for the others.
    """
    graph = emissions[0].graph
    before, now = [graph.fresh("carry") for _ in emissions], []
    since = _since_last_visit(dynamics)
    for target, emission in enumerate(emissions):
        ways = [best + row[target].log() for best, row in zip(before, since, strict=True)]
        now.append(dynamics.visits.where(f.maximum(ways), before[target]) + emission)
    graph.carries.update((b, Carry(graph.lift(0), n)) for b, n in zip(before, now, strict=True))
    return f.maximum([carry.apply("final") for carry in before]), f.maximum(now)


def _since_last_visit(dynamics: Dynamics) -> list[list[Node]]:
    """The probabilities of going from each state at the last visit to each state on this row.

    A path holds one state for each visit, so those at missed visits are summed out.
    """
    graph, states, rows = dynamics.moves.graph, range(len(dynamics.initial)), []
    for source in states:
        before = stayed = [graph.lift(source == target) for target in states]
        if dynamics.pattern.gaps:
            before = [graph.fresh("carry") for _ in states]
        moved = [graph.sum(before[k] * dynamics.matrix[k][t] for k in states) for t in states]
        now = list(map(dynamics.moves.where, moved, before))
        rows.append(list(map(dynamics.begins.where, dynamics.initial, now)))
        if dynamics.pattern.gaps:
            following = map(dynamics.visits.where, stayed, rows[-1])
            graph.carries.update(zip(before, map(Carry, stayed, following), strict=True))
    return rows


def sample_path(dynamics: Dynamics, uniform: Node, given: Node) -> tuple[Node, Node]:
    """The state on the row before and on each row, from one. It is `given` where that is not 0."""
    before = uniform.graph.fresh("carry")
    moved = f.pick(before, [f.choose(uniform, row) for row in dynamics.passage])
    begun = f.choose(uniform, dynamics.initial)
    state = dynamics.begins.where(begun, dynamics.moves.where(moved, before))
    state = given.where(given, state)
    uniform.graph.carries[before] = Carry(uniform.graph.lift(math.nan), state)
    return before, state


def stationary(matrix: Sequence[Sequence[Node]]) -> list[Node]:
    """By state reduction (Grassmann, Taksar and Heyman 1985), which never subtracts.

    Only the elements off the diagonal count, so a generator will do as well as probabilities.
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


def _on_rows(nodes: Sequence[Node]) -> bool:
    return any(node.varies & ROWS for node in nodes)


def _sources(dynamics: Dynamics, target: int) -> list[int]:
    return [source for source, row in enumerate(dynamics.matrix) if row[target].constant != 0]


def _either(condition: Node, then: Sequence[Weight], otherwise: Sequence[Weight]) -> list[Weight]:
    return [Weight(*map(condition.where, a, b)) for a, b in zip(then, otherwise, strict=True)]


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
            ways.append(
                (source, offset if dynamics.never_zero(p) else (p > 0).where(offset, _DEAD))
            )
        groups[tuple(ways)].append(target)
    after = dict.fromkeys(range(len(before)), Weight(graph.lift(1), graph.lift(_DEAD)))
    for group, targets in groups.items():
        if group:
            top, shares = _shares([offset for _, offset in group], floor=len(groups) > 1)
            mass = {
                s: before[s].mantissa * share for (s, _), share in zip(group, shares, strict=True)
            }
            sums = [
                Weight(graph.sum(m * matrix[s][t] for s, m in mass.items()), top) for t in targets
            ]
            after.update(zip(targets, _rescaled(sums), strict=True))
    return list(after.values())


def _shares(offsets: Sequence[Node], floor: bool) -> tuple[Node, list[Node]]:
    """The largest offset, and the exponential of each one's distance below it.

    Any other scale would give the same likelihood, so derivatives take this one as a constant.
    """
    if len(offsets) == 1:
        return offsets[0], [offsets[0].graph.lift(1)]
    top = f.maximum(offsets)
    top = (top.apply("max", _DEAD) if floor else top).apply("frozen")
    if len(offsets) > 2:
        return top, [(offset - top).apply("exp_of_negative") for offset in offsets]
    behind = offsets[0] < offsets[1]  # Of two exponentials, one is 1.
    other = (behind.where(*offsets) - top).apply("exp_of_negative")
    shares = behind.where(other, 1), behind.where(1, other)
    return top, [x.apply("known_exp", share) for x, share in zip(offsets, shares, strict=True)]


def total_weight(weights: Sequence[Weight]) -> Weight:
    top, shares = _shares([weight.offset for weight in weights], floor=True)
    return Weight(top.graph.sum(w.mantissa * s for w, s in zip(weights, shares, strict=True)), top)


def _rescaled(weights: Sequence[Weight]) -> list[Weight]:
    """Weights that share an offset, with their mantissas brought near 1 by a power of two."""
    total = weights[0].offset.graph.sum(weight.mantissa for weight in weights)
    offset = weights[0].offset + _LN2 * total.apply("exponent")
    return [Weight(weight.mantissa * total.apply("unscale"), offset) for weight in weights]
