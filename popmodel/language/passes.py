"""Blocks that NONMEM runs in passes of their own: at the start, and to fill tables."""

from popmodel.language import flow, icall
from popmodel.language.lines import Line
from popmodel.language.scope import Scope
from popmodel.language.syntax import descendants
from popmodel.model.diagnostics import Span
from popmodel.model.expressions import Builtin, Call, Number, Variable
from popmodel.model.model import Model
from popmodel.model.statements import Assign, Block, If, While, walk


def tests_only_icall(line: Line) -> bool:
    return None not in icall.truths(line.node.parts[0], "ICALL", icall.ANY)


def initialises(line: Line) -> bool:
    """Whether the line is an IF whose body runs once, before any record is evaluated."""
    calls = line.body[0].calls if line.body and line.node.kind == "if" else icall.ANY
    return bool(calls) and calls <= {0, 1} and tests_only_icall(line)


def initialisation(scope: Scope, body: Block, span: Span) -> Block:
    """Arithmetic under ICALL 0 or 1 gives what it would give on the data's first record."""
    if not all(isinstance(x, Assign | If | While | Call | Number | Variable) for x in walk(body)):
        refuse_initialisation(scope, span)
    first = Call("==", (Builtin("NEWIND", span=span), Number(0.0, span=span)), span=span)
    return (If(first, body, span=span),) if body else ()


def refuse_initialisation(scope: Scope, span: Span) -> None:
    hint = "under a test of ICALL alone, variables can be set from numbers"
    scope.report.unsupported(span, "this code under ICALL 0 or 1", hint)


def tests_comact(scope: Scope, line: Line) -> bool:
    named = any(node.text == "COMACT" for node in descendants(line.node.parts[0]))
    return named and not (
        scope.names.is_column("COMACT") or scope.names.is_variable("COMACT", "TABLE")
    )


def copying(scope: Scope, line: Line, body: Block) -> Block:
    """Code for tables only may as well always run. COMACT is 1 at ETA = 0, and 2 at the modes."""
    truths = icall.truths(line.node.parts[0], "COMACT", range(3))
    if line.node.kind != "if" or line.otherwise or None in truths or truths[0] or not any(truths):
        hint = "IF (COMACT.EQ.1) can set variables for tables"
        scope.report.unsupported(line.node.span, "this use of COMACT", hint)
    scope.copied += body
    if not truths[2]:
        scope.typical.update(target.name for target in flow.targets(body))
    return body


def check_copying(scope: Scope, model: Model) -> None:
    if not scope.copied:
        return
    names = {target.name for target in flow.targets(tuple(scope.copied))}
    inside = {id(node) for node in walk(*scope.copied)}
    for node in flow.variables(model.code):
        if node.name in names and id(node) not in inside:
            hint = "a variable that is set under COMACT can only be listed in tables"
            scope.report.unsupported(node.span, f"using {node.name} outside its COMACT block", hint)
