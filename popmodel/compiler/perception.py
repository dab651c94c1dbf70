"""A perceiving member: to the hidden chain, its observations are a mixture over its own states."""

from collections.abc import Sequence
from typing import NamedTuple

from popmodel.compiler import functions as f
from popmodel.compiler.chain import Weight, total_weight
from popmodel.compiler.graph import Carry, Node


class Member(NamedTuple):
    matrix: Sequence[Sequence[Node]]  # Rows are hidden states, and columns the member's.
    emissions: Sequence[Node]  # Of the whole visit, on the row that closes it.

    def log_mixtures(self) -> list[Node]:
        """The log probability of the member's observations in each hidden state."""
        sums = (
            total_weight(
                [Weight(p, e) for p, e in zip(row, self.emissions, strict=True) if p.constant != 0]
            )
            for row in self.matrix
        )
        return [weight.mantissa.log() + weight.offset for weight in sums]

    def likeliest(self, hidden: Node) -> Node:
        """The member's likeliest state, from one, given the hidden one."""
        scores = [
            f.pick(hidden, [row[k].log() for row in self.matrix]) + emission
            for k, emission in enumerate(self.emissions)
        ]
        state, top = hidden.graph.lift(0), f.maximum(scores)
        for k, score in reversed(list(enumerate(scores, 1))):
            state = score.equals(top).where(k, state)
        return state


def over_visit(value: Node, opens: Node, closes: Node) -> Node:
    """The sum of a value over the visit's rows so far."""
    if opens is closes:
        return value
    before = value.graph.fresh("carry")
    total = opens.where(0, before) + value
    value.graph.carries[before] = Carry(value.graph.lift(0), total)
    return total


def sample_member(
    matrix: Sequence[Sequence[Node]], hidden: Node, opens: Node, uniform: Node
) -> Node:
    """The perceived state on each row, drawn anew where a visit opens."""
    before = hidden.graph.fresh("carry")
    state = opens.where(f.pick(hidden, [f.choose(uniform, row) for row in matrix]), before)
    hidden.graph.carries[before] = Carry(hidden.graph.lift(0), state)
    return state
