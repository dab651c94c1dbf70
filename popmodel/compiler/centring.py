"""Finds `THETA + ETA` structure, so that nobody has to write `MU_n`.

The estimators may shift each ETA by any function of the parameters and stay right. The shift found
here is the one that keeps the individual's own parameter where it is, which makes them fast.
"""

from collections.abc import Sequence
from typing import NamedTuple

from popmodel.compiler.graph import DRAWS, PARAMETERS, ROWS, Node, ancestors, sources, users

_SUMS, _PRODUCTS = ("add", "sub", "neg"), ("mul", "div")


class Centring(NamedTuple):
    shifts: list[Node]  # For each ETA, its MU up to terms that involve no parameter.
    places: list[int]  # The parameters that reach the likelihood only through MU + ETA.


def find_centring(density: Node, etas: Sequence[Node]) -> Centring:
    graph, readers = density.graph, users(ancestors([density]))
    taken: set[tuple[Node, Node]] = set()  # A reader, and an argument of it that is part of a MU.

    def slow_terms(node: Node, ops: Sequence[str], sign: int, skip: Node) -> list[tuple[int, Node]]:
        """The signed terms of a sum or product that are the same on all rows and draws."""
        terms = []
        for k, part in enumerate(node.args):
            signed = sign * _sign(node, k)
            if part is skip or (node, part) in taken:
                continue
            if not any(x.varies & (ROWS | DRAWS) for x in ancestors([part])):
                taken.add((node, part))
                terms += [(signed, part)] * bool(part.varies & PARAMETERS)
            elif part.op in ops and len(readers[part]) == 1:
                terms += slow_terms(part, ops, signed, skip)
        return terms

    def shift(eta: Node) -> Node:
        node, sign, ops, terms = eta, 1, tuple[str, ...](_SUMS), []
        while len(readers.get(node, ())) == 1:
            (reader,) = readers[node]
            if reader.op == "exp" and ops == _SUMS:
                ops = _PRODUCTS
            elif reader.op in ops:
                sign *= _sign(reader, reader.args.index(node))
                found = slow_terms(reader, ops, sign, node)
                terms += [s * (x if ops == _SUMS else _log_size(x)) for s, x in found]
            else:
                break
            node = reader
        return graph.sum(terms)

    shifts = [shift(eta) for eta in etas]
    direct = ancestors([density], lambda node: (x for x in sources(node) if (node, x) not in taken))
    places = {x.data for x in set(ancestors(shifts)) - set(direct) if x.op == "parameter"}
    return Centring(shifts, sorted(places))


def _sign(node: Node, k: int) -> int:
    return -1 if (node.op, k) in (("sub", 1), ("div", 1), ("neg", 0)) else 1


def _log_size(factor: Node) -> Node:
    return factor.equals(0).where(0, abs(factor).log())
