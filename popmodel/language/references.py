"""Resolves references to parameters: THETA, ETA, EPS, OMEGA, SIGMA and `$PMATRIX` elements."""

from collections.abc import Callable, Sequence
from typing import Literal

from popmodel.language.matrices import Family
from popmodel.language.names import POPULATION
from popmodel.language.operators import constant
from popmodel.language.report import counted, mistake, suggestion
from popmodel.language.scope import Numbering, Scope
from popmodel.language.syntax import Node, real
from popmodel.model.diagnostics import InputError, Span
from popmodel.model.expressions import (
    Covariance,
    Eps,
    Eta,
    Expression,
    Number,
    Pick,
    Probability,
    Stationary,
    Theta,
)

Resolve = Callable[[Scope, Node], Expression]

_VALUES: dict[str, type[Theta | Eta | Eps]] = {"THETA": Theta, "ETA": Eta, "EPS": Eps}


def parameter(scope: Scope, node: Node, resolve: Resolve) -> Expression:
    """`THETA(2)`, `ETA(CL)`, `THETA(B[STATE])`, `EPS(I)` or `ERR(1)`."""
    kind = _kind(scope, node)
    if scope.record in POPULATION and kind != "THETA":
        hint = "it holds population values: THETA, OMEGA, SIGMA and $PMATRIX"
        raise mistake(node.span, f"${scope.record} cannot use {kind}", hint)
    if len(node.parts) != 2:
        raise mistake(node.span, f"{kind} takes one index", f"write {kind}(1) or {kind}(LABEL)")
    if kind == "THETA" and node.parts[1].kind == "NUMBER":
        for number, theta in enumerate(scope.appended, len(scope.parameters.thetas) + 1):
            if number == real(node.parts[1]):
                return Number(theta.value, span=node.span)
    index, numbers = _choice(scope, kind, node.parts[1], node.span, resolve)
    options = tuple(_VALUES[kind](number, span=node.span) for number in numbers)
    if index is None:
        return options[0]
    scope.expand(len(options), node.span)
    return Pick(index, options, span=node.span)


def whole_vector(scope: Scope, node: Node) -> list[Expression] | None:
    """The elements of `THETA(B)`, if B is a vector."""
    match node:
        case Node("call", (Node(text="THETA"), Node("NAME", text=label))):
            numbers = scope.numberings["THETA"].vectors.get(label, [])
            scope.expand(len(numbers), node.span)
            return [Theta(number, span=node.span) for number in numbers] or None
    return None


def covariance(scope: Scope, node: Node, resolve: Resolve) -> Covariance:
    """`OMEGA(2,1)`, `OMEGA(CL,CL)` or the diagonal's `SIGMA(1)`."""
    head, *arguments = node.parts
    kind: Literal["OMEGA", "SIGMA"] = (
        "OMEGA" if scope.kinds.get(head.text, head.text) == "OMEGA" else "SIGMA"
    )
    choices = [_choice(scope, kind, argument, node.span, resolve) for argument in arguments]
    if len(choices) > 2 or any(index is not None for index, _ in choices):
        hint = f"write {kind}(2,1), with numbers or labels"
        raise mistake(node.span, f"{kind} takes a constant row and column", hint)
    places = [numbers[0] for _, numbers in choices]
    return Covariance(kind, max(places), min(places), span=node.span)


def probability(scope: Scope, node: Node, resolve: Resolve) -> Probability:
    """`MOVE(1,2)` or `MOVE(1,2,ARM=1)`."""
    head, *arguments = node.parts
    family = scope.matrix(head)
    indices, stratum = _split_stratum(scope, family, arguments, node.span, resolve)
    if len(indices) != 2:
        raise mistake(node.span, f"{head.text} takes a row and a column", f"write {head.text}(1,2)")
    row, column = (resolve(scope, index) for index in indices)
    found = Probability(head.text, row, column, stratum, span=node.span)
    check_element(found, family)
    return found


def stationary(scope: Scope, node: Node, resolve: Resolve) -> Stationary:
    """`STATIONARY(MOVE, 2, ARM=1)`."""
    if scope.record != "DERIVED":
        raise mistake(
            node.span,
            "STATIONARY(...) can be used only in $DERIVED",
            "a chain starts there by $INITIAL STATIONARY",
        )
    _, name, *arguments = node.parts
    family = scope.matrix(name)
    rows, columns = family.shape
    if rows != columns:
        raise mistake(name.span, f"{name.text} is {rows} by {columns}", "it must be square")
    indices, stratum = _split_stratum(scope, family, arguments, node.span, resolve)
    state = constant(resolve(scope, indices[0])) if len(indices) == 1 else None
    if state is None:
        hint = f"write STATIONARY({name.text}, 1)"
        raise mistake(node.span, "STATIONARY takes a matrix and one state", hint)
    check_index(state, rows, indices[0].span, name.text, "row")
    return Stationary(name.text, int(state), stratum, span=node.span)


def check_element(element: Probability, family: Family, state: int | None = None) -> None:
    sides = zip((element.row, element.column), family.shape, ("row", "column"), strict=True)
    for index, size, noun in sides:
        check_index(constant(index, state), size, index.span, element.matrix, noun)


def check_index(index: float | None, size: int, span: Span, owner: str, noun: str) -> None:
    if index is not None and not (index.is_integer() and 1 <= index <= size):
        raise mistake(span, f"{owner} has no {noun} {index:g}", f"it has {counted(size, noun)}")


def _kind(scope: Scope, node: Node) -> str:
    written = node.parts[0].text
    if written != "ERR":
        return scope.kinds.get(written, written)
    return "EPS" if scope.parameters.sigma or not scope.report.intact("SIGMA") else "ETA"


def _choice(
    scope: Scope, kind: str, argument: Node, span: Span, resolve: Resolve
) -> tuple[Expression | None, Sequence[int]]:
    """A computed index with the numbers that it chooses among, or None with the one number."""
    numbering = scope.numberings[kind]
    if not scope.report.intact(numbering.record, "ABBREVIATED"):
        return None, [1]
    if argument.kind == "index":
        return _element(scope, numbering, argument, resolve)
    if argument.kind == "NAME":
        if argument.text in numbering.scalars:
            return None, [numbering.scalars[argument.text]]
        if not _can_count(scope, numbering, argument.text):
            raise _no_label(numbering, argument)
    index = resolve(scope, argument)
    value, count = constant(index), numbering.count
    if value is None and count:
        return index, range(1, count + 1)
    if value is None or not (value.is_integer() and 1 <= value <= count):
        hint = f"${numbering.record} stops at {kind}({count})"
        hint = hint if count else f"the model has no ${numbering.record}"
        lacks = "has no variance" if kind in ("ETA", "EPS") else "has no initial estimate"
        raise mistake(span, f"{span.text} {lacks}", hint)
    return None, [int(value)]


def _element(
    scope: Scope, numbering: Numbering, node: Node, resolve: Resolve
) -> tuple[Expression | None, Sequence[int]]:
    label, *arguments = node.parts
    if label.text in numbering.scalars:
        raise mistake(node.span, f"{label.text} is no vector", "leave out the index")
    if label.text not in numbering.vectors:
        raise _no_label(numbering, label)
    if len(arguments) != 1:
        raise mistake(node.span, f"{label.text} takes one index", f"write {label.text}[1]")
    numbers = numbering.vectors[label.text]
    index = resolve(scope, arguments[0])
    value = constant(index)
    check_index(value, len(numbers), node.span, label.text, "element")
    return (index, numbers) if value is None else (None, [numbers[int(value) - 1]])


def _can_count(scope: Scope, numbering: Numbering, name: str) -> bool:
    """Whether a name that is no label is an index, rather than a label that was misspelt."""
    if name in numbering.vectors:
        return False
    if scope.names.is_variable(name, scope.record):
        return name in scope.assigned  # Not so in `CL = THETA(CL)`.
    if name == "STATE" or name in scope.states.names or scope.names.is_column(name):
        return True
    return not (scope.columns.complete or numbering.scalars or numbering.vectors)


def _no_label(numbering: Numbering, node: Node) -> InputError:
    name = node.text
    if name in numbering.vectors:
        return mistake(node.span, f"{name} is a vector", f"choose an element, such as {name}[1]")
    labels = [*numbering.scalars, *numbering.vectors]
    hint = suggestion(name, labels, f"add ${numbering.record} {name} = value")
    return mistake(node.span, f"${numbering.record} has no label {name}", hint)


def _split_stratum(
    scope: Scope, family: Family, arguments: list[Node], span: Span, resolve: Resolve
) -> tuple[list[Node], float | None]:
    if arguments and arguments[-1].kind == "named":
        return arguments[:-1], named_stratum(scope, family, arguments[-1], resolve)
    if family.strata and scope.record in POPULATION:
        message = f"{family.members[0].name} needs its stratum here"
        raise mistake(span, message, f"add one of {_strata(family)}")
    return arguments, None


def named_stratum(scope: Scope, family: Family, node: Node, resolve: Resolve) -> float | None:
    """The value in `ARM=1`."""
    key, given = node.parts
    value = constant(resolve(scope, given))
    if (scope.columns.names.get(key.text, key.text), value) not in family.strata:
        message = f"{family.members[0].name} has no stratum {node.span.text}"
        raise mistake(node.span, message, f"it has {_strata(family) or 'no strata'}")
    return value


def _strata(family: Family) -> str:
    return ", ".join(f"{column}={value:g}" for column, value in family.strata)
