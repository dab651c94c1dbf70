"""Resolves `A(n)`, `MPAST(n)`, `MIXP(n)`, and arrays with computed indices."""

from collections.abc import Sequence

from popmodel.language import limits
from popmodel.language.arrays import element_name
from popmodel.language.names import POPULATION
from popmodel.language.operators import constant
from popmodel.language.references import Resolve, check_index
from popmodel.language.report import mistake
from popmodel.language.scope import Scope
from popmodel.language.syntax import Node
from popmodel.model.diagnostics import InputError, Span
from popmodel.model.expressions import Amount, Call, Expression, Number, Passed, Pick, Variable
from popmodel.model.statements import Assign, Block, If


def amount(scope: Scope, node: Node, resolve: Resolve) -> Expression:
    size = len(_compartments(scope, node)) + 1
    options = [Amount(number, span=node.span) for number in range(1, size + 1)]
    return _chosen(scope, node, resolve, options, "compartment")


def passed(scope: Scope, node: Node, resolve: Resolve) -> Expression:
    _compartments(scope, node)
    index = constant(resolve(scope, node.parts[1])) if len(node.parts) == 2 else None
    if index is None:
        raise mistake(node.span, "MPAST takes one constant index", "write MPAST(1)")
    check_index(index, limits.MODEL_TIMES, node.span, "MPAST", "element")
    return Passed(int(index), span=node.span)


def share(scope: Scope, node: Node, resolve: Resolve) -> Expression:
    if not scope.report.whole_code("MIX"):
        raise InputError
    if not scope.shares or scope.record in POPULATION:
        raise mistake(
            node.span, "MIXP cannot be used here", "it holds the shares of an earlier $MIX"
        )
    return _chosen(scope, node, resolve, scope.shares, "subpopulation")


def read_element(scope: Scope, node: Node, resolve: Resolve) -> Expression:
    array, span = node.parts[0].text, node.span
    place = _place(scope, node, resolve)
    options = tuple(
        scope.names.value(Node("NAME", (), name, span), scope.record)
        if scope.names.is_variable(name, scope.record)
        else Number(0.0, span=span)
        for name in scope.arrays.elements(array)
    )
    return Pick(place, options, span=span)


def assign_element(
    scope: Scope, node: Node, value: Expression, resolve: Resolve, span: Span
) -> Block:
    """The place and the value are kept first, since either may read the array."""
    array = node.parts[0].text
    place, kept = (Variable(f"{array}({part})", span=span) for part in ("place", "value"))
    writes = (
        If(
            Call("==", (place, Number(float(number), span=span)), span=span),
            (Assign(target, kept, span=span),),
            (Assign(target, target, span=span),),
            span=span,
        )
        for number, name in enumerate(scope.arrays.elements(array), 1)
        for target in [scope.names.variable(name, scope.record, node.span)]
    )
    found = _place(scope, node, resolve)
    return Assign(place, found, span=span), Assign(kept, value, span=span), *writes


def _place(scope: Scope, node: Node, resolve: Resolve) -> Expression:
    """Where an element stands among all of its array's. Each index is checked as it is used."""
    head, *indices = node.parts
    shape, span = scope.arrays.shapes[head.text], node.span
    size = len(scope.arrays.elements(head.text))
    scope.expand(size, span)
    if scope.record in POPULATION:
        hint = f"write {element_name(head.text, *[1] * len(shape))}"
        raise mistake(span, f"in ${scope.record} an index must be a number", hint)
    place: Expression = Number(1.0, span=span)
    for index, length in zip(indices, shape, strict=True):
        size //= length
        offsets = tuple(Number(float(k * size), span=span) for k in range(length))
        place = Call("+", (place, Pick(resolve(scope, index), offsets, span=span)), span=span)
    return place


def _compartments(scope: Scope, node: Node) -> list[str]:
    if not scope.report.intact("SUBROUTINES", "MODEL"):
        raise InputError
    if not scope.arrays.compartments:
        if not scope.report.intact("PRED"):
            raise InputError
        raise mistake(node.span, f"{node.span.text} needs compartments", "add $SUBROUTINES and $PK")
    if scope.record in (*POPULATION, "MIX"):
        hint = "it changes from one record to the next"
        raise mistake(node.span, f"${scope.record} cannot use {node.span.text}", hint)
    return scope.arrays.compartments


def _chosen(
    scope: Scope, node: Node, resolve: Resolve, options: Sequence[Expression], noun: str
) -> Expression:
    head, *arguments = node.parts
    if len(arguments) != 1:
        raise mistake(node.span, f"{head.text} takes one index", f"write {head.text}(1)")
    index = resolve(scope, arguments[0])
    if (value := constant(index)) is None:
        scope.expand(len(options), node.span)
        return Pick(index, tuple(options), span=node.span)
    if not (value.is_integer() and 1 <= value <= len(options)):
        last = ", which is the output" if noun == "compartment" else ""
        raise mistake(
            node.span, f"there is no {noun} {value:g}", f"the last is {len(options)}{last}"
        )
    return options[int(value) - 1]
