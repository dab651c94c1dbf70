"""`$MIX`: the subpopulations and their shares."""

from popmodel.language import flow, limits
from popmodel.language.arrays import element_name
from popmodel.language.domains import PROBABILITY, check_total, check_value
from popmodel.language.lines import Line
from popmodel.language.operators import constant
from popmodel.language.records import Record
from popmodel.language.report import mistake
from popmodel.language.scope import Scope
from popmodel.language.statements import resolve
from popmodel.model.diagnostics import Span
from popmodel.model.expressions import Eta, Expression, Previous
from popmodel.model.model import Mixture
from popmodel.model.statements import Assign, Block, walk


def read_mixture(scope: Scope, records: list[Record], lines: list[Line]) -> Mixture | None:
    if not records:
        return None
    code, span = resolve(scope, "MIX", lines), records[0].span
    for node in walk(code):
        if isinstance(node, Eta | Previous):
            hint = "the shares depend on parameters, and on the subject's first record"
            scope.report.error(node.span, f"$MIX cannot use {node.span.text}", hint)
    if scope.report.whole_code("MIX"):
        with scope.report.recover("MIX"):
            scope.shares = _shares(scope, code, _size(scope, code, span), span)
    return Mixture(code, scope.shares, span=span)


def _assignments(scope: Scope, code: Block, name: str, span: Span) -> list[Assign]:
    target = scope.names.variable(name, "MIX", span)
    return [x for x in flow.every_statement(code) if isinstance(x, Assign) and x.target == target]


def _size(scope: Scope, code: Block, span: Span) -> int:
    given = _assignments(scope, code, "NSPOP", span)
    if not given:
        raise mistake(span, "$MIX does not assign NSPOP", "write NSPOP = 2 for two subpopulations")
    size = constant(given[0].value)
    if size is None or len(given) > 1 or given[0] not in code:
        hint = "assign it one number, outside any IF; a share can be 0"
        raise mistake(given[-1].span, "NSPOP must be the same for every subject", hint)
    if not (size.is_integer() and 1 <= size <= limits.SUBPOPULATIONS):
        hint = f"it must be a whole number from 1 to {limits.SUBPOPULATIONS}"
        raise mistake(given[0].span, f"NSPOP cannot be {size:g}", hint)
    return int(size)


def _shares(scope: Scope, code: Block, size: int, span: Span) -> tuple[Expression, ...]:
    names = [element_name("P", number) for number in range(1, size + 1)]
    given = [_assignments(scope, code, name, span) for name in names]
    if missing := [name for name, own in zip(names, given, strict=True) if not own]:
        hint = f"NSPOP is {size}, and each subpopulation needs its share"
        raise mistake(span, f"$MIX does not assign {', '.join(missing)}", hint)
    if all(len(own) == 1 for own in given):
        values = [own[0].value for own in given]
        for value in values:
            check_value(scope.report, "a share", value, PROBABILITY)
        check_total(scope.report, "the shares", values, True, span)
    return tuple(own[0].target for own in given)
