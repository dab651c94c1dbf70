"""What is reported of a continuous-time chain, besides its parameters."""

from collections.abc import Iterator, Sequence
from itertools import product

from popmodel.compiler.chain import stationary
from popmodel.compiler.exponential import passage_of
from popmodel.compiler.graph import Node


def summaries(
    states: Sequence[str], rates: Sequence[Sequence[Node]], interval: Node
) -> Iterator[tuple[str, Node]]:
    """Names, with a `{}` for the interval, and values."""
    for k, name in enumerate(states):
        if rates[k][k].constant != 0:
            yield f"SOJOURN({name})", -1 / rates[k][k]
    passage = passage_of(rates, interval)
    for (i, source), (j, target) in product(enumerate(states), repeat=2):
        if passage[i][j].constant is None:
            yield f"P({source}->{target} in {{}})", passage[i][j]
    if all(p.constant is None for row in passage for p in row):
        yield from zip((f"STATIONARY({name})" for name in states), stationary(rates), strict=True)
