"""The likelihood with the hidden states known, and the terms from which they are drawn."""

from collections.abc import Sequence

from popmodel.compiler import functions as f
from popmodel.compiler.graph import Carry, Node
from popmodel.compiler.likelihood import Likelihood


class Complete:
    """A row's states are given as counts, so that one row can stand for many that are alike.

    `terms` and the counts have the layouts that `popmodel.runtime.paths` describes.
    """

    def __init__(self, likelihood: Likelihood) -> None:
        self._graph = graph = likelihood.graph
        self.counts = 0
        dynamics, emissions = likelihood.record.dynamics, likelihood.emissions
        in_state, top = self._counters(len(emissions)), f.maximum(emissions)
        moved = [self._counters(len(emissions)) for _ in emissions]
        scaled = [(x - top).apply("exp_of_negative") for x in emissions]
        self.terms = [*(x for row in steps(likelihood) for x in row), *scaled, *emissions]
        parts, self.opening = [self._weighted(in_state, likelihood.own)], graph.lift(0)
        if dynamics:
            self.opening = dynamics.begins.where(self._tallied([in_state], [dynamics.initial]), 0)
            parts.append(dynamics.moves.where(self._tallied(moved, dynamics.matrix), 0))
        for member in likelihood.members:
            pairs = [self._counters(len(member.emissions)) for _ in emissions]
            seen = self._weighted(
                [graph.sum(x) for x in zip(*pairs, strict=True)], member.emissions
            )
            closes = likelihood.world.columns["closes"]
            parts.append(closes.where(seen + self._tallied(pairs, member.matrix), 0))
            self.terms += [*(p for row in member.matrix for p in row), *member.emissions]
        self.later = graph.sum(parts)  # A row's log-likelihood without that of the `opening`.

    def _counters(self, count: int) -> list[Node]:
        self.counts += count
        numbers = range(self.counts - count, self.counts)
        return [self._graph.node("column", data=("count", k)) for k in numbers]

    def _weighted(self, counts: Sequence[Node], logs: Sequence[Node]) -> Node:
        return self._graph.sum(n.apply("gate", x) for n, x in zip(counts, logs, strict=True))

    def _tallied(self, counts: Sequence[Sequence[Node]], matrix: Sequence[Sequence[Node]]) -> Node:
        rows = zip(counts, matrix, strict=True)
        return self._graph.sum(self._weighted(n, [p.log() for p in row]) for n, row in rows)


def steps(likelihood: Likelihood) -> list[list[Node]]:
    """The probabilities of going from each state on the row before to each state on this one."""
    dynamics = likelihood.record.dynamics
    if dynamics is None:
        return [[likelihood.graph.lift(1)]]
    return [
        [
            dynamics.begins.where(dynamics.initial[j], dynamics.moves.where(p, i == j))
            for j, p in enumerate(row)
        ]
        for i, row in enumerate(dynamics.matrix)
    ]


def one_step(likelihood: Likelihood) -> Node:
    """The log probability of each row's observations, given those on the rows before it."""
    graph, matrix = likelihood.graph, steps(likelihood)

    def log_sum(logs: Sequence[Node]) -> Node:
        top = f.maximum(logs).apply("max", -1e300)
        return top + graph.sum((x - top).apply("exp_of_negative") for x in logs).log()

    before = [graph.fresh("carry") for _ in matrix]
    joint = [
        log_sum([x + row[j].log() for x, row in zip(before, matrix, strict=True)]) + emission
        for j, emission in enumerate(likelihood.emissions)
    ]
    total = log_sum(joint)
    for state, (carry, x) in enumerate(zip(before, joint, strict=True)):
        graph.carries[carry] = Carry(graph.lift(state == 0).log(), x - total)
    return total
