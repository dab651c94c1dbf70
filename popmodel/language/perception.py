"""`$PERCEPTION`: members who each draw a perceived state from the hidden one."""

from dataclasses import replace

from popmodel.language.chain import check_matrix, check_moves, chosen_form
from popmodel.language.emission import read_emission
from popmodel.language.flow import every_statement
from popmodel.language.lines import Line
from popmodel.language.members import Member
from popmodel.language.scope import Scope
from popmodel.language.statements import resolve
from popmodel.model.model import Perception
from popmodel.model.statements import Block, Move


def read_perception(
    scope: Scope, member: Member, lines: list[Line], emission: list[Line]
) -> Perception:
    report, options = scope.report, member.options
    scope.perceived = member.states
    code = resolve(scope, "PERCEPTION", lines)
    perception = Perception(
        member.name,
        member.states.names,
        "LOGITS" if "LOGITS" in options else "PROBABILITIES",
        code,
        rest=tuple(_rest(scope, code, source) for source in scope.states.numbers),
        span=member.span,
    )
    form = chosen_form(report, options, ("MATRIX", "LOGITS"))
    with report.recover():
        if form and form.name == "MATRIX":
            perception = replace(perception, matrix=check_matrix(scope, form, lines))
        elif scope.states.known and member.states.known:
            check_moves(scope, perception.form, code, perception.rest)
            _check_given(scope, perception)
    hidden = scope.perceived = scope.names.states
    scope.names.states = member.states
    perception = replace(perception, emission=read_emission(scope, emission))
    scope.names.states = hidden
    if not emission and report.intact("EMISSION"):
        hint = f"add $EMISSION {member.name}, with the columns that this member reports"
        report.error(member.span, f"nothing observes what {member.name} perceives", hint)
    return perception


def _rest(scope: Scope, code: Block, source: int) -> int | None:
    name, perceived = scope.states.names[source - 1], scope.perceived
    if name in perceived.names:
        return perceived.names.index(name) + 1
    moves = (node for node in every_statement(code) if isinstance(node, Move))
    listed = {move.target for move in moves if move.source == source}
    return next((state for state in perceived.numbers if state not in listed), None)


def _check_given(scope: Scope, perception: Perception) -> None:
    report, span = scope.report, perception.span
    if not perception.code and report.whole_code("PERCEPTION"):
        hint = "add MATRIX=, or lines such as HIDDEN -> PERCEIVED = probability"
        report.error(span, f"$PERCEPTION {perception.name} gives no probabilities", hint)
    if perception.form == "LOGITS" and None in perception.rest:
        source = scope.states.names[perception.rest.index(None)]
        hint = "leave out the perceived state that the others are compared with"
        report.error(span, f"LOGITS needs a move from {source} that is left out", hint)
