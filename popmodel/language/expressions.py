"""Resolves expressions, and keeps numbers and conditions apart."""

from math import nan

from popmodel.language import indexing, references, reserved
from popmodel.language.names import POPULATION
from popmodel.language.operators import canonical
from popmodel.language.report import counted, mistake, suggestion
from popmodel.language.scope import Scope
from popmodel.language.syntax import Node, real
from popmodel.model.diagnostics import InputError, Span
from popmodel.model.expressions import (
    FUNCTIONS,
    Builtin,
    Call,
    Column,
    Expression,
    Number,
    Pick,
    Previous,
    Variable,
)

_DOUBLE = ("EXP", "LOG", "LOG10", "SQRT", "ABS", "INT", "MOD", "SIN", "COS", "TAN")
_ALIASES = {
    **{f"D{name}": name for name in (*_DOUBLE, "ASIN", "ACOS", "ATAN")},
    **{"ALOG": "LOG", "ALOG10": "LOG10", "DMIN1": "MIN", "DMAX1": "MAX"},
}
_PROTECTED = {"LOG": "PLOG", "LOG10": "PLOG10", "EXP": "PEXP", "SQRT": "PSQRT"}
_REFERENCES = {
    **dict.fromkeys(("THETA", "ETA", "EPS", "ERR"), references.parameter),
    **dict.fromkeys(("OMEGA", "SIGMA"), references.covariance),
    "STATIONARY": references.stationary,
}
_INDEXED = {
    "A": indexing.amount,
    "MPAST": indexing.passed,
    "MIXP": indexing.share,
}
_NOT_A_VALUE = {
    "group": ("a list cannot stand here", "only some arguments of distributions are lists"),
    "index": ("[...] cannot stand here", "a vector's element is written THETA(B[1])"),
    "named": ("NAME=value cannot stand here", "compare with == or .EQ."),
    "DOT": ("'.' cannot stand here", "it marks an impossible level of CATEGORICAL"),
}


def number(scope: Scope, node: Node) -> Expression:
    """A numeric expression. A part that is wrong is reported, and NaN stands in for it."""
    try:
        match node.kind, node.parts:
            case "NUMBER", _:
                return Number(real(node), span=node.span)
            case "NAME", _ if node.text == "MIXP" and scope.shares:
                return Pick(Builtin("MIXNUM", span=node.span), scope.shares, span=node.span)
            case "NAME", _:
                return scope.names.value(node, scope.record)
            case "group", (inner,):
                return number(scope, inner)
            case "unary", (Node("SIGN", text=sign), operand):
                value = number(scope, operand)
                return value if sign == "+" else Call("NEG", (value,), span=node.span)
            case "binary", (left, Node("SIGN" | "TIMES" | "POWER", text=operator), right):
                return _arithmetic(scope, operator, number(scope, left), number(scope, right), node)
            case "call", _:
                return _call(scope, node)
            case "selection", _:
                return _selection(scope, node)
            case "unary" | "binary", _:
                hint = "set a variable to 0 or 1 with IF"
                raise mistake(node.span, "a condition cannot stand for a number", hint)
            case kind, _ if kind in _NOT_A_VALUE:
                raise mistake(node.span, *_NOT_A_VALUE[kind])
    except InputError as error:
        scope.report.absorb(error)
    return Number(nan, span=node.span)


def condition(scope: Scope, node: Node) -> Expression:
    match node.kind, node.parts:
        case "group", (inner,):
            return condition(scope, inner)
        case "unary", (Node("NOT"), operand):
            return Call("NOT", (condition(scope, operand),), span=node.span)
        case "binary", (left, Node("AND" | "OR" | "COMPARE" as kind, text=text), right):
            side = number if kind == "COMPARE" else condition
            return Call(canonical(text), (side(scope, left), side(scope, right)), span=node.span)
        case "named", _:
            scope.report.error(node.span, *_NOT_A_VALUE["named"])
        case kind, _ if kind != "BROKEN":
            hint = f"compare it: {node.span.text} /= 0"
            scope.report.error(node.span, "a number cannot stand for a condition", hint)
    return Number(nan, span=node.span)


def is_integer(scope: Scope, value: Expression) -> bool:
    """Only declared variables are integers in NONMEM: even literals are real."""
    match value:
        case Variable(name):
            return name.partition("(")[0] in scope.abbreviations.integers
        case Call("+" | "-" | "*" | "NEG", arguments) | Call("INT", (Call("/", arguments),)):
            return all(is_integer(scope, argument) for argument in arguments)
    return False


def _arithmetic(
    scope: Scope, operator: str, left: Expression, right: Expression, node: Node
) -> Call:
    span = node.span
    if operator == "/" and is_integer(scope, right) and is_integer(scope, left):
        return Call("INT", (Call("/", (left, right), span=span),), span=span)
    if scope.abbreviations.protect and operator == "/":
        operator, right = "*", Call("PDZ", (right,), span=right.span)
    elif scope.abbreviations.protect and operator == "**":
        left = Call("PZR", (left,), span=left.span)
    return Call(operator, (left, right), span=span)


def _call(scope: Scope, node: Node) -> Expression:
    head, *arguments = node.parts
    if head.text in _REFERENCES:
        return _REFERENCES[head.text](scope, node, number)
    if head.text == "PREVIOUS":
        return _previous(scope, arguments, node.span)
    if scope.arrays.owns(node):
        return indexing.read_element(scope, node, number)
    if head.text in scope.matrices:
        return references.probability(scope, node, number)
    if head.text in _INDEXED:
        return _INDEXED[head.text](scope, node, number)
    name = _ALIASES.get(head.text, head.text)
    if name not in FUNCTIONS:
        raise _no_function(scope, head)
    values = tuple([number(scope, argument) for argument in arguments])
    wanted = FUNCTIONS[name]
    if len(values) != wanted if wanted else len(values) < 2:
        takes = counted(wanted, "argument") if wanted else "2 or more arguments"
        raise mistake(
            node.span,
            f"{head.text} takes {takes}, not {len(values)}",
            "commas separate arguments, and a point marks decimals",
        )
    if scope.abbreviations.protect:
        name = _PROTECTED.get(name, name)
    return Call(name, values, span=node.span)


def _no_function(scope: Scope, head: Node) -> InputError:
    if head.text in reserved.NOT_SUPPLIED:
        scope.report.unsupported(head.span, f"NONMEM's {head.text}")
        return InputError()
    if not scope.report.intact("PMATRIX", "ABBREVIATED"):
        return InputError()
    known = [*FUNCTIONS, *_REFERENCES, "PREVIOUS", *scope.matrices]
    hint = suggestion(head.text, known, "to multiply, write * before the bracket")
    return mistake(head.span, f"there is no function {head.text}", hint)


def _previous(scope: Scope, arguments: list[Node], span: Span) -> Previous:
    if scope.record in POPULATION:
        raise mistake(
            span, f"${scope.record} cannot use PREVIOUS", "it has no records to look back on"
        )
    match arguments:
        case [Node("NAME") as name, Node("named", (Node(text="FIRST"), first))]:
            value = scope.names.value(name, scope.record)
        case _:
            hint = "write PREVIOUS(X, FIRST=value), with the value to use before there is an X"
            raise mistake(span, "PREVIOUS takes a name and FIRST=", hint)
    local = isinstance(value, Variable) and value.name in scope.names.assigned_in("EMISSION")
    if local or (isinstance(value, Builtin) and value.name == "STATE"):
        hint = "nothing that depends on the hidden state lasts to the next record"
        if scope.names.is_column(name.text):
            hint = f"for the column {name.text}, take PREVIOUS in $PRED"
        raise mistake(name.span, f"{name.text} has no previous value in $EMISSION", hint)
    if not isinstance(value, Column | Variable):
        raise mistake(
            name.span, "PREVIOUS takes a column or a variable", "assign this to a variable first"
        )
    return Previous(value, number(scope, first), span=span)


def _selection(scope: Scope, node: Node) -> Pick:
    """What `$ABBREVIATED REPLACE ETA(OCC_CL)=ETA(3,4)` made: a choice by the data item OCC.

    As in NONMEM, a random effect is 0 where the item selects none.
    """
    (key, *options), span = node.parts, node.span
    candidates = [key.text, *key.text.split("_")]
    item = next(filter(scope.names.is_column, candidates), candidates[1])
    scope.expand(len(options), span)
    index = Call("INT", (scope.names.value(key._replace(text=item), scope.record),), span=span)
    zero, one, beyond = (Number(float(k), span=span) for k in (0, 1, len(options) + 1))
    values = [zero if option.parts[1].text == "0" else number(scope, option) for option in options]
    if options[0].parts[0].text == "THETA":
        return Pick(index, tuple(values), span=span)
    held = Call("MIN", (Call("MAX", (index, zero), span=span), beyond), span=span)
    return Pick(Call("+", (held, one), span=span), (zero, *values, zero), span=span)
