"""Spellings that NONMEM needs and popmodel does not: MU_n, and logits written out."""

import re
from collections.abc import Iterator

from popmodel.language import flow
from popmodel.model import statements as s
from popmodel.model.expressions import Call, Expression, Number, Variable
from popmodel.model.model import Model
from popmodel.translation.editing import Edit, comment_of, removing_lines, replacing

# How tightly an operator binds.
_BINDING = {"+": 0, "-": 0, "NEG": 0, "*": 1, "/": 1, "**": 2}


def foldable_mus(model: Model) -> list[s.Assign]:
    """Those that mean the same wherever they are read, and that no table or other MU needs."""
    blocks = model.pred, *([model.kinetics.pk] if model.kinetics else [])
    mus = [x for block in blocks for x in block if isinstance(x, s.Assign) and _is_mu(x.target)]
    needed = flow.variables(tuple(table.items for table in model.tables), *(x.value for x in mus))
    kept = {variable.name for variable in needed}
    return [mu for mu in mus if mu.target.name not in kept and _is_constant(mu, model)]


def without_mus(model: Model) -> Iterator[Edit]:
    parents = {id(x): y for y in s.walk(model.code) if isinstance(y, Call) for x in y.arguments}
    for mu in foldable_mus(model):
        comment = comment_of(mu.span)
        blanks = len(comment.text) - len(comment.text.lstrip()) if comment else 0
        yield Edit(mu.span.start, mu.span.end + blanks) if comment else removing_lines(mu.span)
        for use in _uses(mu, model):
            yield _folded(use, mu.value, parents)


def with_logits(model: Model) -> Iterator[Edit]:
    for node in s.walk(model.code):
        if not isinstance(node, Call) or node.span.source is not model.source:
            continue
        match node:
            case Call("LOG", (Call("/", (p, Call("-", (Number(1), q)))),)) if p == q:
                yield replacing(node.span, f"LOGIT({p.span.text})")
            case Call("/", (top, Call("+", (Number(1), Call("EXP", (x,)) as odds)))) | Call(
                "/", (top, Call("+", (Call("EXP", (x,)) as odds, Number(1))))
            ):
                yield from _expit(node, top, odds, x)


def _expit(whole: Call, top: Expression, odds: Call, x: Expression) -> Iterator[Edit]:
    match top, x:
        case _ if top == odds:
            yield replacing(whole.span, f"EXPIT({x.span.text})")
        case Call("*", (scale, last)), _ if last == odds:
            yield replacing(whole.span, f"{_operand(scale, 1)} * EXPIT({x.span.text})")
        case Number(1), Call("NEG", (inner,)):
            yield replacing(whole.span, f"EXPIT({inner.span.text})")


def _is_mu(target: Expression) -> bool:
    return isinstance(target, Variable) and re.fullmatch(r"MU_\w+", target.name) is not None


def _uses(mu: s.Assign, model: Model) -> list[Variable]:
    found = flow.variables(*map(flow.operands, flow.every_statement(model.code)))
    return [x for x in found if x.name == mu.target.name]


def _is_constant(mu: s.Assign, model: Model) -> bool:
    """Whether it is assigned once, before its uses, from variables that are settled by then."""
    order = {id(node): k for k, node in enumerate(s.walk(model.code))}
    inputs = {mu.target.name, *(x.name for x in flow.variables(mu.value))}
    targets = [x for x in flow.targets(model.code) if x.name in inputs and x is not mu.target]
    uses = _uses(mu, model)
    return (
        all(x.name != mu.target.name and order[id(x)] < order[id(mu)] for x in targets)
        and all(order[id(x)] > order[id(mu)] and x.span.text.upper() == x.name for x in uses)
        and all(x.span.source is model.source for x in (mu, *uses))
    )


def _folded(use: Variable, value: Expression, parents: dict[int, Call]) -> Edit:
    parent = parents.get(id(use))
    outer = parents.get(id(parent))
    if parent and outer and (parent.function, outer.function) == ("+", "EXP"):
        other = next(x for x in parent.arguments if x is not use)
        if text := _multiplied(value, other):
            bracketed = _least_binding(outer, parents.get(id(outer))) > 1
            return replacing(outer.span, f"({text})" if bracketed else text)
    return replacing(use.span, _operand(value, _least_binding(use, parent)))


def _multiplied(value: Expression, other: Expression) -> str | None:
    """EXP(value + other), if the value opens with a logarithm."""
    rest = _operand(other, 0)
    while isinstance(value, Call) and value.function in ("+", "-"):
        sign, (value, term) = value.function, value.arguments
        rest = f"{'-' * (sign == '-')}{_operand(term, sign == '-')} + {rest}".replace("+ -", "- ")
    match value:
        case Call("LOG", (typical,)):
            return f"{_operand(typical, 1)} * EXP({rest})"
    return None


def _least_binding(operand: Expression, parent: Call | None) -> int:
    if parent is None or parent.function not in _BINDING:
        return 0
    tighter = parent.function in ("**", "NEG") or (
        parent.function in ("-", "/") and parent.arguments[1] is operand
    )
    return _BINDING[parent.function] + tighter


def _operand(value: Expression, least: int) -> str:
    binding = _BINDING.get(value.function, 3) if isinstance(value, Call) else 3
    return f"({value.span.text})" if binding < least else value.span.text
