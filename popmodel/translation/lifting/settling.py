"""Code as it runs on one kind of record, without its guards against underflow."""

from collections.abc import Collection

from popmodel.compiler.graph import Node, dependents
from popmodel.model.arrays import Bools
from popmodel.translation.lifting.code import Code
from popmodel.translation.terms import bare, leaves, reads, rebuilt

_TINY = 1e-9
_UNPROTECTED = {"PLOG": "log", "PEXP": "exp", "PSQRT": "sqrt"}


def settled(code: Code, root: Node, rows: Bools, seeds: Collection[Node]) -> Node:
    """Only what depends on the seeds changes, so all else keeps the modeller's variables."""
    new: dict[Node, Node] = {}
    for node in sorted(dependents([root], seeds), key=lambda x: x.number):
        args = [new.get(x, x) for x in node.args]
        if node.op == "select":
            new[node] = _branch(code, args, rows, seeds)
        else:
            new[node] = _unguarded(node, args)
    return new.get(root, root)


def _branch(code: Code, args: list[Node], rows: Bools, seeds: Collection[Node]) -> Node:
    condition, *arms = _narrowed(code, args[0], rows, seeds), *args[1:]
    if condition.constant is not None:
        return condition.where(*arms)
    if reads(condition, [code.dv]):
        # Branches on the observation cover all its values, so nothing is left from before.
        stale = [x in seeds and x in code.forward for x in map(bare, arms)]
        arms = [code.terms.lift(0) if old else arm for old, arm in zip(stale, arms, strict=True)]
    return condition.where(*arms)


def _narrowed(code: Code, condition: Node, rows: Bools, seeds: Collection[Node]) -> Node:
    if condition.op in ("and", "or"):
        return rebuilt(condition, [_narrowed(code, part, rows, seeds) for part in condition.args])
    holds = None
    if _is_floor(condition):
        holds = _usual(code, condition, rows)
    # That the data never show some level of an outcome is no reason to drop its branch.
    elif not reads(condition, (x for x in seeds if x.data.kind != "supplied")):
        holds = code.settled(condition, rows)
    return condition if holds is None else code.terms.lift(holds)


def _is_floor(condition: Node) -> bool:
    """Whether it compares a computed value with zero, or next to zero."""
    tiny = any(_is_tiny(side) or bare(side).constant == 0 for side in condition.args)
    return tiny and bool(leaves([condition], "THETA", "ETA"))


def _usual(code: Code, condition: Node, rows: Bools) -> bool | None:
    share = (code.on_data(condition)[rows] != 0).mean()
    return None if 0.1 < share < 0.9 else bool(share > 0.5)


def _is_tiny(node: Node) -> bool:
    return 0 < abs(bare(node).constant or 0) <= _TINY


def _unguarded(node: Node, args: list[Node]) -> Node:
    if node.op in ("MAX", "add") and len(kept := [x for x in args if not _is_tiny(x)]) == 1:
        return kept[0]
    if node.op in _UNPROTECTED:
        return args[0].apply(_UNPROTECTED[node.op])
    if node.op in ("PDZ", "PZR", "PNP"):
        return 1 / args[0] if node.op == "PDZ" else args[0]
    return rebuilt(node, args)
