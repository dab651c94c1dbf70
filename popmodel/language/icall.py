"""Which of NONMEM's passes a statement runs in, judging by the tests of ICALL around it."""

from collections.abc import Iterable

from popmodel.language.operators import ARITHMETIC, canonical
from popmodel.language.syntax import Node

Calls = frozenset[int]

ANY: Calls = frozenset(range(5))
_ANALYSIS, _FINAL, _SIMULATION = 2, 3, 4


def narrowed(calls: Calls, condition: Node, holds: bool) -> Calls:
    """Those of the calls under which the condition can come out as `holds`."""
    return frozenset(call for call in calls if _truth(condition, "ICALL", call) in (holds, None))


def only_simulating(calls: Calls) -> bool:
    return _SIMULATION in calls and _ANALYSIS not in calls


def initialising(calls: Calls) -> bool:
    """Whether ICALL 0 or 1 was asked for, and is not merely left over from a test of 2 or 4."""
    return bool(calls & {0, 1}) and not calls & {_ANALYSIS, _FINAL}


def only_finalising(calls: Calls) -> bool:
    return calls == {_FINAL}


def truths(condition: Node, name: str, values: Iterable[int]) -> list[bool | None]:
    """How the condition comes out at each of a name's values, in rising order."""
    return [_truth(condition, name, value) for value in sorted(values)]


def _truth(node: Node, name: str, call: int) -> bool | None:
    """None where the answer depends on more than this name's value."""
    match node.kind, node.parts:
        case "group", (inner,):
            return _truth(inner, name, call)
        case "unary", (Node("NOT"), inner):
            truth = _truth(inner, name, call)
            return None if truth is None else not truth
        case "binary", (left, Node("AND" | "OR" as kind), right):
            decisive, sides = kind == "OR", (_truth(left, name, call), _truth(right, name, call))
            return decisive if decisive in sides else None if None in sides else not decisive
        case "binary", (left, Node("COMPARE") as operator, right):
            if {left.kind, right.kind} == {"NAME", "NUMBER"} and name in (left.text, right.text):
                a, b = (s.text.replace(name, str(call)).replace("D", "E") for s in (left, right))
                return bool(ARITHMETIC[canonical(operator.text)](float(a), float(b)))
    return None
