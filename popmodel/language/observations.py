"""Resolves `states: columns ~ DISTRIBUTION(...)`."""

from collections.abc import Iterable, Mapping

from popmodel.language.domains import Arguments, check_arguments
from popmodel.language.expressions import number
from popmodel.language.operators import constant
from popmodel.language.references import whole_vector
from popmodel.language.report import counted, mistake, suggestion
from popmodel.language.scope import Scope
from popmodel.language.syntax import Node, elements, joined
from popmodel.model.diagnostics import Span
from popmodel.model.distributions import SIGNATURES, Signature
from popmodel.model.expressions import Builtin, Expression, Number, Probability
from popmodel.model.statements import Distribution, Observe, Observed

Values = tuple[Expression | None, ...]


def observe(scope: Scope, node: Node) -> list[Observe]:
    *prefix, left, right = node.parts
    states = _state_set(scope, prefix[0].parts) if prefix else scope.states.numbers
    targets = tuple(_observed(scope, part) for part in elements(left))
    if len(set(targets)) < len(targets):
        raise mistake(left.span, "a column is listed twice", "list each once")
    law = distribution(scope, right, len(targets), SIGNATURES)
    if law.name == "NONE":
        return [Observe(states, (target,), law, span=node.span) for target in targets]
    if len(targets) > 1 and law.name != "MVNORMAL":
        hint = "use MVNORMAL, or a statement for each column"
        raise mistake(left.span, f"{law.name} describes one column", hint)
    return [Observe(states, targets, law, span=node.span)]


def _state_set(scope: Scope, nodes: Iterable[Node]) -> tuple[int, ...]:
    return tuple(sorted({scope.states.number(node) for node in nodes}))


def _literal(scope: Scope, node: Node) -> float:
    value = constant(number(scope, node))
    if value is None:
        raise mistake(
            node.span,
            f"expected a number, not {node.span.text}",
            "this must be the same for every record",
        )
    return value


def _observed(scope: Scope, node: Node) -> Observed:
    name, *parts = node.parts if node.kind == "index" else (node,)
    named = all(part.kind == "named" and part.parts[0].kind == "NAME" for part in parts)
    if name.kind != "NAME" or not named:
        hint = "write DV, DV[DVID=2] or (A, B)"
        raise mistake(node.span, "only columns can stand left of ~", hint)
    selectors = tuple(
        (scope.columns.column(key.text, key.span), _literal(scope, value))
        for key, value in (part.parts for part in parts)
    )
    if len(dict(selectors)) < len(selectors):
        raise mistake(node.span, "a column selects twice", "a record has one value of each")
    return Observed(scope.columns.column(name.text, name.span), selectors, span=node.span)


def distribution(
    scope: Scope, node: Node, size: int, signatures: Mapping[str, Signature]
) -> Distribution:
    """The right side of `~`, for `size` values on its left."""
    head, *parts = node.parts if node.kind == "call" else (node,)
    name = head.text
    if name not in signatures:
        hint = suggestion(name, signatures, f"choose from {', '.join(signatures)}")
        where = " for a THETA" if scope.record == "PRIOR" else ""
        raise mistake(head.span, f"there is no distribution {head.span.text}{where}", hint)
    coded = [part for part in parts if name == "EXACT" and _is_code(part)]
    plain = [part for part in parts if not (coded and _is_code(part))]
    given = bind(name, signatures[name], plain, node.span)
    first_level = _first_level(scope, given.pop("FROM", None))
    arguments: Arguments = {
        key: _argument(scope, name, key, value, size) for key, value in given.items()
    }
    check_arguments(scope.report, name, arguments, node.span)
    codes = _codes(scope, coded, first_level)
    return Distribution(name, tuple(arguments.items()), first_level, codes, span=node.span)


def _is_code(node: Node) -> bool:
    return node.kind == "named" and node.parts[0].kind != "NAME"


def bind(name: str, signature: Signature, parts: list[Node], span: Span) -> dict[str, Node]:
    """The argument given for each name, in the signature's order."""
    groups = [*((key,) for key in signature.positional), *signature.required]
    allowed = [*(key for group in groups for key in group), *signature.optional]
    usage = _usage(name, signature)
    unnamed = [part for part in parts if part.kind != "named"]
    given = dict(zip(signature.positional, unnamed, strict=False))
    if name == "CATEGORICAL" and unnamed:
        levels = Node("group", tuple(unnamed), "", joined(unnamed[0].span, unnamed[-1].span))
        given["P"] = levels if len(unnamed) > 1 else unnamed[0]
    elif len(unnamed) > len(given):
        raise mistake(unnamed[len(given)].span, f"{name} has no place for this argument", usage)
    for key, value in (part.parts for part in parts if part.kind == "named"):
        if key.text not in allowed:
            hint = suggestion(key.text, allowed, usage)
            raise mistake(key.span, f"{name} has no argument {key.span.text}", hint)
        if given.setdefault(key.text, value) is not value:
            raise mistake(key.span, f"{key.text} is given twice", usage)
    for group in groups:
        if (found := sum(key in given for key in group)) != 1:
            both = ", not both" if found else ""
            raise mistake(span, f"{name} needs {' or '.join(group)}{both}", usage)
    return {key: given[key] for key in allowed if key in given}


def _usage(name: str, signature: Signature) -> str:
    required = [" or ".join(f"{key}=..." for key in group) for group in signature.required]
    arguments = ", ".join([*map(str.lower, signature.positional), *required])
    return f"write {name}({arguments})" if arguments else f"write {name}"


def _first_level(scope: Scope, node: Node | None) -> int:
    if node is None:
        return 1
    value = _literal(scope, node)
    if not value.is_integer() or abs(value) > 1e9:
        raise mistake(node.span, "FROM must be a whole number", "it is the lowest level")
    return int(value)


def _codes(
    scope: Scope, nodes: list[Node], first_level: int
) -> tuple[tuple[float, tuple[int, ...]], ...]:
    codes: dict[float, tuple[int, ...]] = {}
    for key, value in (node.parts for node in nodes):
        code = _literal(scope, key)
        if code in codes or code - first_level + 1 in scope.states.numbers:
            hint = "choose a number that is no state's and no other code's"
            raise mistake(key.span, f"{code:g} already has a meaning", hint)
        codes[code] = _state_set(scope, elements(value))
    return tuple(codes.items())


def _argument(scope: Scope, name: str, key: str, node: Node, size: int) -> Values:
    if name == "CATEGORICAL":
        if key == "P" and node.kind == "NAME":
            return _matrix_row(scope, node)
        values = vector(scope, node, gaps=True)
        if len(values) < 2 or all(value is None for value in values):
            hint = "give a value for every level, or the name of a $PMATRIX"
            raise mistake(node.span, "CATEGORICAL needs two or more levels", hint)
        return values
    if key == "CUTS":
        return vector(scope, node)
    if name != "MVNORMAL":
        return (number(scope, node),)
    values = vector(scope, node)
    wanted = size * (size - 1) // 2 if key == "CORR" else size
    if len(values) == 1 and key not in ("MEAN", "CORR"):
        return values * size
    if len(values) != wanted and scope.report.intact("THETA"):
        hint = "give the lower triangle by rows" if key == "CORR" else "give one for each column"
        message = f"{key} needs {counted(wanted, 'value')}, not {len(values)}"
        raise mistake(node.span, message, hint)
    return values


def vector(scope: Scope, node: Node, gaps: bool = False) -> Values:
    if thetas := whole_vector(scope, node):
        return tuple(thetas)
    return tuple(
        None if gaps and part.kind == "DOT" else number(scope, part) for part in elements(node)
    )


def _matrix_row(scope: Scope, node: Node) -> Values:
    scope.check_shape(node, len(scope.states.names), None, "it needs a row for each state")
    span, levels = node.span, scope.matrix(node).shape[1]
    scope.expand(levels, span)
    state = Builtin("STATE", span=span)
    return tuple(
        Probability(node.text, state, Number(float(level), span=span), span=span)
        for level in range(1, levels + 1)
    )
