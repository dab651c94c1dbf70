"""`$EMISSION`: checks that in each state, each column has exactly one distribution."""

from collections.abc import Iterator

from popmodel.language import flow
from popmodel.language.lines import Line
from popmodel.language.operators import constant
from popmodel.language.references import check_element, check_index
from popmodel.language.report import Report
from popmodel.language.scope import Scope
from popmodel.language.statements import resolve
from popmodel.model.diagnostics import Span
from popmodel.model.expressions import Pick, Probability
from popmodel.model.statements import Block, Observe, Observed, walk

Seen = dict[str, list[Observed]]


def read_emission(scope: Scope, lines: list[Line]) -> Block:
    code = resolve(scope, "EMISSION", lines)
    if scope.states.known and scope.report.intact("EMISSION"):
        by_state = [flow.in_state(code, state) for state in scope.states.numbers]
        for state, own in enumerate(by_state, 1):
            _check_indices(scope, own, state)
            _check_doubles(scope.report, own, {})
        if scope.report.whole_code("EMISSION"):
            _check_coverage(scope, code, by_state)
            _check_order(scope, by_state)
    return code


def check_apart(report: Report, emissions: list[Block]) -> None:
    """An observation depends on the hidden state or on one member's, never on two."""
    earlier: list[Observed] = []
    for emission in emissions:
        own = list(dict.fromkeys(_targets(emission)))
        for target in own:
            if first := next((other for other in earlier if _can_meet(target, other)), None):
                hint = f"line {first.span.line} has another; a column belongs to one $EMISSION"
                report.error(target.span, f"{target.span.text} has two distributions", hint)
        earlier += own


def _check_coverage(scope: Scope, code: Block, by_state: list[Block]) -> None:
    targets = list(dict.fromkeys(_targets(code)))
    lacking: dict[Observed, list[str]] = {}
    for name, own in zip(scope.states.names, by_state, strict=True):
        for target in _uncovered(targets, own):
            lacking.setdefault(target, []).append(name)
    for target, names in lacking.items():
        hint = f"add one, or write {', '.join(names)}: {target.span.text} ~ NONE"
        message = f"{target.span.text} has no distribution{_where(scope, names)}"
        scope.report.error(target.span, message, hint)


def _check_order(scope: Scope, by_state: list[Block]) -> None:
    unassigned: dict[Span, list[str]] = {}
    for name, own in zip(scope.states.names, by_state, strict=True):
        local = set(scope.names.assigned_in("EMISSION"))
        for read in flow.early_reads(own, local, flow.ON_EVERY_PATH):
            unassigned.setdefault(read.span, []).append(name)
    for span, names in unassigned.items():
        hint = "the variables of $EMISSION do not last from one record or state to the next"
        scope.report.error(span, f"{span.text} is not yet assigned{_where(scope, names)}", hint)


def _where(scope: Scope, names: list[str]) -> str:
    if len(set(names)) == len(scope.states.names):
        return ""
    return f" in state{'s' if len(names) > 1 else ''} {', '.join(names)}"


def _targets(block: Block) -> Iterator[Observed]:
    for statement in flow.every_statement(block):
        if isinstance(statement, Observe):
            yield from statement.targets


def _uncovered(targets: list[Observed], block: Block) -> Iterator[Observed]:
    covered = set(_targets(block))
    for target in targets:
        if target not in covered and not any(_can_meet(target, other) for other in covered):
            yield target


def _can_meet(one: Observed, other: Observed) -> bool:
    chosen = dict(one.selectors)
    agree = all(chosen.get(column, value) == value for column, value in other.selectors)
    return one.column == other.column and agree


def _must_meet(one: Observed, other: Observed) -> bool:
    ours, theirs = set(one.selectors), set(other.selectors)
    return ours <= theirs or theirs <= ours


def _check_doubles(report: Report, block: Block, outer: Seen) -> None:
    """A statement clashes with those of its own branch and of the branches around it."""
    seen = dict(outer)
    for statement in block:
        for target in statement.targets if isinstance(statement, Observe) else ():
            earlier = seen.get(target.column.name, [])
            if first := next((other for other in earlier if _must_meet(target, other)), None):
                hint = f"line {first.span.line} has another; part them by state, or by IF and ELSE"
                report.error(target.span, f"{target.span.text} has two distributions", hint)
            seen[target.column.name] = [*earlier, target]
    for statement in block:
        for branch in filter(None, flow.branches(statement)):
            _check_doubles(report, branch, seen)


def _check_indices(scope: Scope, block: Block, state: int) -> None:
    for node in walk(block):
        if isinstance(node, Pick):
            with scope.report.recover():
                index = constant(node.index, state)
                check_index(index, len(node.options), node.span, node.span.text, "element")
        elif isinstance(node, Probability):
            with scope.report.recover():
                check_element(node, scope.matrices[node.matrix], state)
