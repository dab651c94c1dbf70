"""Resolves the statements of any record that holds code."""

from itertools import takewhile
from typing import Literal

from popmodel.language import icall, indexing, passes, reserved
from popmodel.language.expressions import condition, is_integer, number
from popmodel.language.lines import Line
from popmodel.language.observations import observe
from popmodel.language.report import counted, mistake, suggestion
from popmodel.language.scope import Scope
from popmodel.language.syntax import Node, whole
from popmodel.model.diagnostics import InputError, Span
from popmodel.model.expressions import Builtin, Call, Previous, Variable
from popmodel.model.statements import (
    Assign,
    Block,
    Exit,
    If,
    Move,
    Observe,
    Random,
    Redraw,
    Start,
    Statement,
    While,
    walk,
)

# The records in which each of these can stand, and what messages call it.
_HOMES = {
    "move": (("TRANSITION", "PERCEPTION"), "a move"),
    "observe": (("EMISSION",), "a distribution"),
    "subroutine": (("PRED", "PK", "ERROR"), "CALL"),
    "order": (("PRIOR",), "ORDER"),
}
_REDRAWN: dict[str, Literal["ETA", "EPS"]] = {"SIMETA": "ETA", "SIMEPS": "EPS"}
_NOT_IN_LOOPS = {
    Previous: "PREVIOUS",
    Start: "a state's probability",
    Move: "a move",
    Observe: "a distribution",
}


def resolve(scope: Scope, record: str, lines: list[Line]) -> Block:
    scope.record, scope.opening = record, []
    if record == "ERROR" and "F" in scope.names.assigned_in(record):
        span = lines[0].node.span
        scope.opening.append(Assign(Variable("F", span=span), Builtin("F", span=span), span=span))
    block = _block(scope, lines)
    return *scope.opening, *block


def _block(scope: Scope, lines: list[Line]) -> Block:
    statements: list[Statement] = []
    for line in lines:
        try:
            if line.node.kind in ("if", "while"):
                statements += _compound(scope, line)
            else:
                statements += _simple(scope, line)
        except InputError as error:
            scope.report.lose_statement(scope.record, error)
    return tuple(statements)


def _compound(scope: Scope, line: Line) -> Block:
    if passes.tests_comact(scope, line):
        return passes.copying(scope, line, _block(scope, line.body))
    test, span = condition(scope, line.node.parts[0]), line.node.span
    body, otherwise = _arms(scope, line)
    if line.node.kind == "if":
        return (If(test, body, otherwise, span=span),) if body or otherwise else ()
    if scope.record == "DERIVED":
        raise mistake(span, "$DERIVED cannot use DO WHILE", "it holds assignments and IF")
    for node in walk(test, body):
        if what := _NOT_IN_LOOPS.get(type(node)):
            scope.report.unsupported(node.span, f"{what} inside DO WHILE")
    return (While(test, body, span=span),)


def _arms(scope: Scope, line: Line) -> tuple[Block, Block]:
    """A body that only initialises is taken out, to open the record."""
    opened = len(scope.opening)
    if passes.initialises(line) and not scope.initialising:
        scope.initialising = True
        scope.opening += passes.initialisation(scope, _block(scope, line.body), line.node.span)
        scope.initialising = False
        return (), _block(scope, line.otherwise)
    arms = _block(scope, line.body), _block(scope, line.otherwise)
    if len(scope.opening) > opened and not passes.tests_only_icall(line):
        passes.refuse_initialisation(scope, line.node.span)
    return arms


def _simple(scope: Scope, line: Line) -> Block:
    node, report = line.node, scope.report
    homes, what = _HOMES.get(node.kind, ((scope.record,), ""))
    if scope.record not in homes:
        raise mistake(
            node.span, f"{what} cannot stand in ${scope.record}", f"put it in ${homes[0]}"
        )
    if node.kind == "OUTPUT":
        report.note_unused(f"${scope.record} {_first_word(node)}")
        return ()
    if node.kind == "subroutine":
        return _subroutine(scope, line)
    if icall.initialising(line.calls) and not scope.initialising:
        passes.refuse_initialisation(scope, node.span)
    if icall.only_finalising(line.calls):
        report.note_unused(f"${scope.record} ICALL=3")
        return ()
    match node.kind:
        case "assign":
            return _assignment(scope, line)
        case "move":
            return (_move(scope, node),)
        case "observe":
            return tuple(observe(scope, node))
        case "EXIT" if scope.record != "DERIVED":
            return (Exit(span=node.span),)
        case "RETURN":
            report.unsupported(node.span, "RETURN", "put the code that follows under ELSE")
            return ()
        case "BROKEN":
            return ()
    hint = suggestion(node.text, ("ENDIF", "ENDDO", "ELSE"), "write NAME = expression")
    raise mistake(node.span, f"this is no statement of ${scope.record}", hint)


def _first_word(node: Node) -> str:
    return "".join(takewhile(str.isalpha, node.text))


def _assignment(scope: Scope, line: Line) -> Block:
    (left, right), span = line.node.parts, line.node.span
    value = number(scope, right)
    if scope.record == "INITIAL" and (left.kind == "NUMBER" or left.text in scope.states.names):
        return (Start(scope.states.number(left), value, span=span),)
    array = left.parts[0].text if left.kind == "call" else ""
    if is_integer(scope, Variable(array or left.text, span=span)):
        value = Call("INT", (value,), span=value.span)
    if scope.arrays.owns(left):
        scope.names.target(left._replace(text=f"{array}(...)"), scope.record, line.calls)
        return indexing.assign_element(scope, left, value, number, span)
    if array in reserved.NOT_OBEYED:
        scope.report.unsupported(left.span, f"NONMEM's {array}")
        return ()
    if left.kind != "NAME":
        if not scope.report.intact("ABBREVIATED"):
            raise InputError
        raise mistake(left.span, f"{left.span.text} cannot be assigned", "assign to a plain name")
    scope.assigned.add(left.text)
    return (Assign(scope.names.target(left, scope.record, line.calls), value, span=span),)


def _move(scope: Scope, node: Node) -> Move:
    value = number(scope, node.parts[2])
    states, perceived = scope.states, scope.perceived
    source, target = states.number(node.parts[0]), perceived.number(node.parts[1])
    if states.names[source - 1] == perceived.names[target - 1] and states.known and perceived.known:
        hint = "staying takes the probability that the moves leave"
        raise mistake(node.span, "a move must lead to another state", hint)
    return Move(source, target, value, span=node.span)


def _subroutine(scope: Scope, line: Line) -> Block:
    call, span = line.node.parts[0], line.node.span
    head, *arguments = call.parts if call.kind == "call" else (call,)
    if head.text == "SUPP":
        scope.report.note_unused(f"${scope.record} CALL SUPP")
        return ()
    if kind := _REDRAWN.get(head.text):
        return (_redraw(scope, line, kind, arguments),)
    if head.text != "RANDOM":
        scope.report.unsupported(span, f"CALL {head.text or head.span.text}")
        return ()
    if [argument.kind for argument in arguments] != ["NUMBER", "NAME"]:
        raise mistake(span, "RANDOM takes a source and a variable", "write CALL RANDOM(2, R)")
    scope.assigned.add(arguments[1].text)
    target = scope.names.target(arguments[1], scope.record, line.calls)
    if not isinstance(target, Variable):
        raise mistake(target.span, "RANDOM cannot set a data item", "draw into a variable")
    if not icall.only_simulating(line.calls):
        raise mistake(span, "RANDOM draws only in simulation", "put it under IF (ICALL.EQ.4)")
    return (_random(scope, target, arguments[0], span),)


def _redraw(scope: Scope, line: Line, kind: Literal["ETA", "EPS"], arguments: list[Node]) -> Redraw:
    span = line.node.span
    if [argument.text for argument in arguments] not in ([kind], ["ERR"]):
        raise mistake(span, f"SIM{kind} takes {kind}", f"write CALL SIM{kind}({kind})")
    if not icall.only_simulating(line.calls):
        raise mistake(span, f"SIM{kind} draws only in simulation", "put it under IF (ICALL.EQ.4)")
    return Redraw("EPS" if scope.kinds else kind, span=span)


def _random(scope: Scope, target: Variable, node: Node, span: Span) -> Random:
    source = whole(node, 1)
    if source <= len(scope.sources):
        return Random(target, scope.sources[source - 1], span=span)
    if not scope.sources or not scope.report.intact("SIMULATION"):
        # Models are often fitted with their $SIMULATION record commented out.
        return Random(target, normal=False, declared=False, span=span)
    listed = counted(len(scope.sources), "source")
    hint = f"$SIMULATION has {listed}; a uniform second one is written (1234) (5678 UNIFORM)"
    raise mistake(node.span, f"there is no random source {source}", hint)
