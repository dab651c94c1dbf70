"""Picks one element out of an expression that holds lists, vectors or matrices."""

from typing import NamedTuple

from popmodel.language.references import whole_vector
from popmodel.language.report import counted, mistake
from popmodel.language.scope import Scope
from popmodel.language.syntax import Node


class Place(NamedTuple):
    """An element of an array, counted from one. A vector has one row."""

    row: int
    column: int
    rows: int
    columns: int


def element(scope: Scope, node: Node, place: Place) -> Node:
    """A scalar comes back as it is, since it serves every element."""
    if vector := whole_vector(scope, node):
        _check_row(node, len(vector), place)
        index = Node("index", (node.parts[1], _number(place.column, node)), "", node.span)
        return node._replace(parts=(node.parts[0], index))
    if node.kind == "group" and len(node.parts) > 1:
        _check_row(node, len(node.parts), place)
        return node.parts[place.column - 1]
    head, *arguments = node.parts if node.kind == "call" else (node,)
    if head.kind == "NAME" and head.text in scope.matrices:
        return _of_matrix(scope, node, head, arguments, place)
    if head.text in ("THETA", "OMEGA", "SIGMA"):
        return node
    kept = 1 if node.kind in ("call", "named") else 0
    inner = (element(scope, part, place) for part in node.parts[kept:])
    return node._replace(parts=(*node.parts[:kept], *inner))


def _of_matrix(scope: Scope, node: Node, name: Node, arguments: list[Node], place: Place) -> Node:
    """`BASE` is a matrix, `BASE(2)` its second row, and `BASE(2,1)` a scalar."""
    indices = [argument for argument in arguments if argument.kind != "named"]
    shape = scope.matrix(name).shape
    if len(indices) > 1:
        return node
    if indices:
        _check_row(node, shape[1], place)
    elif shape != place[2:]:
        message = "{} is {} by {}, but must be {} by {}".format(name.text, *shape, *place[2:])
        raise mistake(node.span, message, f"one of its rows is written {name.text}(1)")
    row = indices[0] if indices else _number(place.row, node)
    parts = (name, row, _number(place.column, node), *arguments[len(indices) :])
    return Node("call", parts, "", node.span)


def _check_row(node: Node, size: int, place: Place) -> None:
    if place.rows > 1:
        message = f"this is one row, but the matrix has {place.rows}"
        raise mistake(node.span, message, "give every row, each in its own brackets")
    if size != place.columns:
        message = f"this has {counted(size, 'value')}, but must have {place.columns}"
        raise mistake(node.span, message, "give one for each element, or one for all")


def _number(value: int, at: Node) -> Node:
    return Node("NUMBER", (), str(value), at.span)
