"""Follows values through resolved code."""

from collections.abc import Callable, Iterator

from popmodel.language.operators import constant
from popmodel.model.expressions import Eps, Variable
from popmodel.model.statements import (
    Assign,
    Block,
    If,
    Observe,
    Random,
    Redraw,
    Statement,
    While,
    walk,
)

Merge = Callable[[set[str], set[str]], set[str]]

# Which variables count as unassigned after an IF: those that either branch, or both, left so.
ON_SOME_PATH: Merge = set.union
ON_EVERY_PATH: Merge = set.intersection


def branches(statement: Statement) -> tuple[Block, ...]:
    match statement:
        case If(_, then, otherwise):
            return then, otherwise
        case While(_, body):
            return body, ()
    return ()


def every_statement(block: Block) -> Iterator[Statement]:
    pending = list(reversed(block))
    while pending:
        statement = pending.pop()
        yield statement
        pending += reversed(sum(branches(statement), ()))


def operands(statement: Statement) -> object:
    """What a statement itself evaluates, for `walk`."""
    match statement:
        case If(condition) | While(condition):
            return condition
        case Assign(_, value):
            return value
        case Random() | Redraw():
            return ()
    return statement


def variables(*roots: object) -> Iterator[Variable]:
    return (node for node in walk(*roots) if isinstance(node, Variable))


def targets(block: Block) -> list[Variable]:
    """The variables that a block assigns, at each assignment."""
    found = (node.target for node in every_statement(block) if isinstance(node, Assign | Random))
    return [target for target in found if isinstance(target, Variable)]


def early_reads(block: Block, unassigned: set[str], merge: Merge) -> list[Variable]:
    """The reads of these variables before their assignment. The set loses those assigned."""
    found: list[Variable] = []
    for statement in block:
        if not unassigned:
            break
        found += (read for read in variables(operands(statement)) if read.name in unassigned)
        if isinstance(statement, Assign | Random):
            unassigned.discard(statement.target.name)
        elif paths := branches(statement):
            one, other = set(unassigned), set(unassigned)
            found += early_reads(paths[0], one, merge) + early_reads(paths[1], other, merge)
            unassigned &= merge(one, other)
    return found


def in_state(block: Block, state: int) -> Block:
    """The statements of `$EMISSION` that can run in one state."""
    kept: list[Statement] = []
    for statement in block:
        match statement:
            case If(test, then, otherwise) if (holds := constant(test, state)) is not None:
                kept += in_state(then if holds else otherwise, state)
            case If(test, then, otherwise):
                then, otherwise = in_state(then, state), in_state(otherwise, state)
                kept.append(If(test, then, otherwise, span=statement.span))
            case Observe(states) if state not in states:
                pass
            case _:
                kept.append(statement)
    return tuple(kept)


def depending_on_eps(block: Block) -> set[str]:
    """The variables that an EPS reaches, through values or through conditions."""
    feeds: dict[object, list[object]] = {}
    for statement in every_statement(block):
        for node in walk(operands(statement)):
            if isinstance(node, Eps | Variable):
                source = node.name if isinstance(node, Variable) else Eps
                feeds.setdefault(source, []).append(id(statement))
        feeds[id(statement)] = [id(inner) for path in branches(statement) for inner in path]
        if isinstance(statement, Assign) and isinstance(statement.target, Variable):
            feeds[id(statement)].append(statement.target.name)
    reached: set[object] = set()
    pending: list[object] = [Eps]
    while pending:
        if (item := pending.pop()) not in reached:
            reached.add(item)
            pending += feeds.get(item, [])
    return {item for item in reached if isinstance(item, str)}
