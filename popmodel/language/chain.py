"""`$INITIAL` and `$TRANSITION`: where the hidden chain starts and how it moves."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from popmodel.language.domains import NOT_NEGATIVE, PROBABILITY, check_total, check_value
from popmodel.language.flow import branches, every_statement
from popmodel.language.lines import Line
from popmodel.language.options import Option, Vocabulary, choice, read_options
from popmodel.language.records import Record, Records
from popmodel.language.report import Report, mistake
from popmodel.language.scope import Scope
from popmodel.language.statements import resolve
from popmodel.language.syntax import elements, is_number, real
from popmodel.model.expressions import Number, Probability
from popmodel.model.model import Chain, Initial, Transition
from popmodel.model.statements import Block, Move, Start

_BELOW = "statements go on the lines below the record's name"
_INITIAL = Vocabulary("INITIAL", used="MATRIX= LOGITS STATIONARY OBSERVED AT=", hint=_BELOW)
_TRANSITION = Vocabulary(
    "TRANSITION", used="MATRIX= LOGITS STEP= COVARIATES= RATES EXACT=", hint=_BELOW
)
_ENDS: dict[str, Literal["START", "END"]] = {"START": "START", "END": "END"}
_EXAMPLES = {"INITIAL": "STATE = probability", "TRANSITION": "FROM -> TO = probability"}


def check_presence(report: Report, records: Records) -> None:
    """`$STATES`, `$INITIAL` and `$TRANSITION` come together."""
    for name, example in _EXAMPLES.items():
        if records[name] and not records["STATES"] and report.intact("STATES"):
            report.damage("STATES")
            hint = "write $STATES 3, or names: $STATES WELL ILL"
            report.error(records[name][0].span, f"${name} needs $STATES", hint)
        elif records["STATES"] and not records[name] and report.intact(name):
            hint = f"add ${name}, with lines such as {example}"
            report.error(records["STATES"][0].span, f"$STATES needs ${name}", hint)
    if records["PERCEPTION"] and not records["STATES"] and report.intact("STATES"):
        report.damage("STATES")
        hint = "a member perceives the hidden states"
        report.error(records["PERCEPTION"][0].span, "$PERCEPTION needs $STATES", hint)


def read_chain(scope: Scope, records: Records, code: dict[str, list[Line]]) -> Chain | None:
    initial = _initial(scope, records["INITIAL"], code["INITIAL"])
    transition = _transition(scope, records["TRANSITION"], code["TRANSITION"])
    if initial is None or transition is None:
        return None
    if initial.at is not None and transition.step == "VISIT":
        hint = "give STEP in units of TIME, so that the steps up to the first visit can be counted"
        scope.report.error(initial.span, "AT cannot be combined with STEP=VISIT", hint)
    return Chain(scope.states.names, initial, transition)


def chosen_form(
    report: Report, options: dict[str, Option], forms: tuple[str, ...]
) -> Option | None:
    chosen = [option for option in options.values() if option.name in forms]
    for rival in chosen[1:]:
        message = f"{chosen[0].name} and {rival.name} cannot be combined"
        report.error(rival.span, message, "keep one")
    return chosen[0] if chosen else None


def _initial(scope: Scope, records: list[Record], lines: list[Line]) -> Initial | None:
    if not records:
        return None
    report = scope.report
    options = read_options(report, _INITIAL, (record.split()[0] for record in records))
    form = chosen_form(report, options, ("MATRIX", "LOGITS", "STATIONARY", "OBSERVED"))
    initial = Initial("PROBABILITIES", resolve(scope, "INITIAL", lines), span=records[0].span)
    with report.recover():
        match form.name if form else None:
            case "LOGITS" | "STATIONARY" | "OBSERVED" as name:
                initial = replace(initial, form=name)
        if form and form.name != "LOGITS":
            _refuse_statements(lines, form)
        elif scope.states.known:
            _check_starts(scope, initial)
        if form and form.name == "MATRIX":
            initial = replace(initial, code=_matrix_starts(scope, form))
    with report.recover():
        if at := options.get("AT"):
            initial = replace(initial, at=real(at.value))
            if initial.form == "OBSERVED":
                hint = "OBSERVED starts the chain at the first visit"
                raise mistake(at.span, "AT cannot be combined with OBSERVED", hint)
    return initial


def _refuse_statements(lines: list[Line], form: Option) -> None:
    if lines:
        message = f"{form.span.text} leaves nothing for statements to say"
        raise mistake(lines[0].node.span, message, "remove the option or the statements")


def _matrix_starts(scope: Scope, option: Option) -> Block:
    name, span = option.value, option.value.span
    scope.check_shape(name, 1, len(scope.states.names), "it needs one row, of every state")
    row = Number(1.0, span=span)
    return tuple(
        Start(k, Probability(name.text, row, Number(float(k), span=span), span=span), span=span)
        for k in scope.states.numbers
    )


def _check_starts(scope: Scope, initial: Initial) -> None:
    report, count = scope.report, len(scope.states.names)
    starts = [node for node in every_statement(initial.code) if isinstance(node, Start)]
    certain = [node for node in initial.code if isinstance(node, Start)]
    _check_repeats(scope, initial.code)
    if initial.form == "LOGITS":
        if len({start.state for start in starts}) == count:
            hint = "leave out the state that the others are compared with"
            report.error(initial.span, "LOGITS needs a state that is left out", hint)
    else:
        for start in starts:
            check_value(report, "a probability", start.value, PROBABILITY)
        values = {start.state: start.value for start in certain}
        if len(values) == len(starts):
            what = "the initial probabilities"
            check_total(report, what, values.values(), len(values) == count, initial.span)
    if not initial.code and count > 1 and report.whole_code("INITIAL"):
        hint = f"add lines such as {scope.states.names[0]} = 0.5, or MATRIX=, or STATIONARY"
        report.error(initial.span, "$INITIAL gives no probabilities", hint)


def _transition(scope: Scope, records: list[Record], lines: list[Line]) -> Transition | None:
    if not records:
        return None
    report = scope.report
    options = read_options(report, _TRANSITION, (record.split()[0] for record in records))
    form = chosen_form(report, options, ("MATRIX", "LOGITS", "RATES"))
    if "RATES" in options:
        scope.names.continuous.add("TRANSITION")
    transition = Transition(
        "RATES" if "RATES" in options else "LOGITS" if "LOGITS" in options else "PROBABILITIES",
        resolve(scope, "TRANSITION", lines),
        span=records[0].span,
    )
    with report.recover():
        if form and form.name == "MATRIX":
            transition = replace(transition, matrix=check_matrix(scope, form, lines))
        elif scope.states.known:
            check_moves(scope, transition.form, transition.code, scope.states.numbers)
    with report.recover():
        if step := options.get("STEP"):
            transition = replace(transition, step=_step(step, transition))
    with report.recover():
        if exact := options.get("EXACT"):
            transition = replace(transition, exact=_exact(scope, exact, transition))
    with report.recover():
        if covariates := options.get("COVARIATES"):
            transition = replace(transition, covariates=choice(covariates, _ENDS))
            if transition.covariates == "START" and scope.names.kinetic:
                hint = "compartments advance with the columns of the record that ends an interval"
                raise mistake(covariates.span, "COVARIATES=START cannot be combined with $PK", hint)
    return transition


def check_matrix(scope: Scope, option: Option, lines: list[Line]) -> str:
    """The name of the `$PMATRIX` that stands in place of all the moves."""
    hint = "it needs a row and a column for each state"
    if scope.perceived != scope.states:
        hint = "it needs a row for each hidden state, and a column for each perceived one"
    columns = len(scope.perceived.names) if scope.perceived.known else None
    scope.check_shape(option.value, len(scope.states.names), columns, hint)
    _refuse_statements(lines, option)
    return option.value.text


def _exact(scope: Scope, option: Option, transition: Transition) -> tuple[int, ...]:
    if transition.form != "RATES":
        hint = "a chain that moves in steps has no times of entry between them"
        raise mistake(option.span, "EXACT needs RATES", hint)
    states = {scope.states.number(node): node for node in elements(option.value)}
    for move in every_statement(transition.code):
        if isinstance(move, Move) and move.source in states and scope.states.known:
            node = states[move.source]
            hint = f"EXACT is for absorbing states, and line {move.span.line} leaves this one"
            raise mistake(node.span, f"{node.text} is not absorbing", hint)
    return tuple(sorted(states))


def _step(option: Option, transition: Transition) -> float | Literal["VISIT"]:
    if transition.form == "RATES":
        hint = "rates act over the whole time between two records"
        raise mistake(option.span, "STEP cannot be combined with RATES", hint)
    if option.value.text == "VISIT":
        return "VISIT"
    if not is_number(option.value.text) or real(option.value) <= 0:
        hint = "give the TIME that one step takes, above 0, or VISIT"
        raise mistake(option.value.span, f"STEP cannot be {option.value.span.text}", hint)
    return real(option.value)


def check_moves(scope: Scope, form: str, code: Block, rest: Sequence[int | None]) -> None:
    """`rest` holds, for each source, the state that takes the remainder."""
    _check_repeats(scope, code)
    if form == "LOGITS":
        return
    what, domain = ("a rate", NOT_NEGATIVE) if form == "RATES" else ("a probability", PROBABILITY)
    certain = {id(statement) for statement in code}
    rows: dict[int, list[Move]] = {}
    for move in every_statement(code):
        if isinstance(move, Move):
            check_value(scope.report, what, move.value, domain)
            rows.setdefault(move.source, []).append(move)
    for source, row in rows.items():
        if form != "RATES" and all(id(move) in certain for move in row):
            what = f"the moves from {scope.states.names[source - 1]}"
            values = {move.target: move.value for move in row}.values()
            check_total(scope.report, what, values, rest[source - 1] is None, row[-1].span)


def _check_repeats(scope: Scope, block: Block) -> None:
    """Within one branch a second value could only overwrite the first."""
    seen: dict[tuple[int, ...], Start | Move] = {}
    for statement in block:
        for branch in branches(statement):
            _check_repeats(scope, branch)
        if isinstance(statement, Start):
            key: tuple[int, ...] = (statement.state,)
        elif isinstance(statement, Move):
            key = (statement.source, statement.target)
        else:
            continue
        if (first := seen.setdefault(key, statement)) is not statement:
            sides = zip((scope.states, scope.perceived), key, strict=False)
            what = " -> ".join(states.names[state - 1] for states, state in sides)
            hint = f"line {first.span.line} has the first"
            scope.report.error(statement.span, f"{what} is given twice", hint)
