"""`$PK` and `$DES`: finds the variables to which PREDPP gives a meaning."""

import re
from dataclasses import replace
from typing import Literal, cast

from popmodel.language import flow
from popmodel.language.advans import BASIC, CLOSED, LINEAR, NONLINEAR, Term
from popmodel.language.compartments import System
from popmodel.language.lines import Line, words
from popmodel.language.operators import constant
from popmodel.language.report import mistake
from popmodel.language.scope import Scope
from popmodel.language.statements import resolve
from popmodel.model.diagnostics import Span
from popmodel.model.expressions import Amount, Call, Expression, Number, Passed
from popmodel.model.kinetics import Compartment, Flow, Kinetics
from popmodel.model.statements import Assign, Block, walk


class _Parameters:
    """Looks up PK parameters among the variables of `$PK`."""

    def __init__(self, scope: Scope, pk: Block, span: Span) -> None:
        self._scope, self.span = scope, span
        self.assigned = {target.name: target for target in reversed(flow.targets(pk))}

    def optional(self, *names: str) -> Expression | None:
        """The parameter that has these names."""
        found = [self.assigned[name] for name in names if name in self.assigned]
        if len(found) > 1:
            message = f"{found[0].name} and {found[1].name} are two names for one parameter"
            self._scope.report.error(found[1].span, message, "keep one")
        columns = self._scope.columns
        if items := [name for name in names if columns.listed and name in columns.names]:
            hint = f"rename the column, and assign {items[0]} from it in $PK"
            self._scope.report.error(
                self.span, f"{items[0]} is a PK parameter, so it cannot be in $INPUT", hint
            )
            self._scope.report.damage("PK")
        return found[0] if found else None

    def required(self, names: list[str], model: str) -> list[Term]:
        found = [next(filter(None, map(self.optional, name.split("|"))), None) for name in names]
        shown = [name.partition("|")[0] for name in names]
        if None in found and self._scope.report.whole_code("PK", "PRED", "ABBREVIATED"):
            missing = ", ".join(name for name, x in zip(shown, found, strict=True) if x is None)
            hint = f"{model} needs {', '.join(shown)}"
            self._scope.report.error(self.span, f"$PK does not assign {missing}", hint)
        return [Term(value or Number(1.0, span=self.span)) for value in found]


def read_kinetics(
    scope: Scope, system: System, code: dict[str, list[Line]], calls: dict[str, int]
) -> Kinetics:
    """`calls` holds the CALLFL that each record states."""
    advan, _, digits, absolute_digits, span = system.subroutines
    lines = _without_leftovers(scope, code) if advan in NONLINEAR else code["PK"]
    pk, des = resolve(scope, "PK", lines), resolve(scope, "DES", code["DES"])
    parameters, output = _Parameters(scope, pk, span), len(system.compartments) + 1
    times = _model_times(parameters)
    kinetics = Kinetics(
        advan,
        tuple(_dosing(parameters, one, k) for k, one in enumerate(system.compartments, 1)),
        system.default_dose,
        system.default_observation,
        pk,
        des=des,
        output_scale=parameters.optional("S0", f"S{output}"),
        output_fraction=parameters.optional("F0", "FO", f"F{output}"),
        model_times=times,
        pk_calls=cast(Literal[-2, -1, 0, 1], calls.get("PK", -2 if times else -1)),
        error_calls=cast(Literal[-1, 0, 1], calls.get("ERROR", -1)),
        digits=digits,
        absolute_digits=absolute_digits,
        span=span,
    )
    if scope.report.intact("SUBROUTINES", "MODEL"):
        with scope.report.recover():
            return _with_equations(scope, system, kinetics, parameters)
    return kinetics


def _without_leftovers(scope: Scope, code: dict[str, list[Line]]) -> list[Line]:
    """NM-TRAN knows the library's parameters, and so passes an idle `K = CL/V` without a CL."""
    names, kept = scope.names, []
    unset = {
        name for name in BASIC if not (names.is_variable(name, "TABLE") or names.is_column(name))
    }
    for line in code["PK"]:
        target = line.node.parts[0].text if line.node.kind == "assign" else ""
        suspect = target in BASIC and scope.columns.listed and unset & words([line]).keys()
        if suspect and sum(words(lines)[target] for lines in code.values()) == 1:
            scope.report.note_unused(f"$PK {target}")
        else:
            kept.append(line)
    return kept


def _dosing(parameters: _Parameters, compartment: Compartment, number: int) -> Compartment:
    central = ["SC"] if compartment.name == "CENTRAL" else []
    return replace(
        compartment,
        scale=parameters.optional(f"S{number}", *central),
        bioavailability=parameters.optional(f"F{number}"),
        lag=parameters.optional(f"ALAG{number}"),
        rate=parameters.optional(f"R{number}"),
        duration=parameters.optional(f"D{number}"),
        initial_amount=parameters.optional(f"A_0({number})"),
    )


def _model_times(parameters: _Parameters) -> tuple[Expression, ...]:
    """One that is left out is 0, which PREDPP takes for no time at all."""
    numbers = [int(name[6:-1]) for name in parameters.assigned if name.startswith("MTIME(")]
    return tuple(
        parameters.optional(f"MTIME({number})") or Number(0.0, span=parameters.span)
        for number in range(1, max(numbers, default=0) + 1)
    )


def _with_equations(
    scope: Scope, system: System, kinetics: Kinetics, parameters: _Parameters
) -> Kinetics:
    advan, trans, span = kinetics.advan, system.subroutines.trans, kinetics.span
    if advan in NONLINEAR:
        return replace(kinetics, derivatives=_derivatives(scope, kinetics))
    if kinetics.des:
        hint = "choose ADVAN13 in $SUBROUTINES, or remove $DES"
        raise mistake(kinetics.des[0].span, f"ADVAN{advan} has no differential equations", hint)
    if advan in LINEAR:
        return replace(kinetics, flows=_named_flows(scope, parameters, len(system.names)))
    translator, central = CLOSED[advan].translators[trans], system.default_observation
    names = translator.parameters.split() + ["KA"] * (central - 1)
    given = parameters.required(names, f"ADVAN{advan} TRANS{trans}")
    if advan == 10:
        most, half, amount = *given, Term(Amount(1, span=span))
        loss = most * amount / (half + amount)
        return replace(kinetics, derivatives=(Call("NEG", (loss.value,), span=span),))
    flows = [Flow(1, 2, given.pop().value)] if central == 2 else []
    elimination, *exchanges = (term.value for term in translator.constants(*given))
    flows.append(Flow(central, len(system.names) + 1, elimination))
    for other, (out, back) in enumerate(
        zip(exchanges[::2], exchanges[1::2], strict=True), central + 1
    ):
        flows += (Flow(central, other, out), Flow(other, central, back))
    return replace(kinetics, flows=tuple(flows))


def _named_flows(scope: Scope, parameters: _Parameters, size: int) -> tuple[Flow, ...]:
    """`K12`, `K1T2` and `K20`."""
    names: dict[tuple[int, int], list[str]] = {}
    for name, variable in parameters.assigned.items():
        readings = _readings(name, size)
        if len(readings) > 1:
            ways = " or ".join(f"K{source}T{target}" for source, target in readings)
            scope.report.error(variable.span, f"{name} is ambiguous", f"write {ways}")
        for source, target in readings[:1]:
            names.setdefault((source, target or size + 1), []).append(name)
    if not names and scope.report.whole_code("PK", "PRED"):
        hint = "K12 leads from compartment 1 to 2, and K20 out of compartment 2"
        raise mistake(parameters.span, "$PK assigns no rate constant", hint)
    found = ((pair, parameters.optional(*names[pair])) for pair in sorted(names))
    return tuple(Flow(*pair, value) for pair, value in found if value)


def _readings(name: str, size: int) -> list[tuple[int, int]]:
    """Each source and target that a name can stand for."""
    if found := re.fullmatch(r"K(\d{1,3})T(\d{1,3})", name):
        splits = [(found[1], found[2])]
    elif re.fullmatch(r"K\d{2,6}", name):
        splits = [(name[1:at], name[at:]) for at in range(2, len(name))]
    else:
        return []
    pairs = [(int(a), int(b)) for a, b in splits if f"{int(a)} {int(b)}" == f"{a} {b}"]
    return [(a, b) for a, b in pairs if 1 <= a <= size and b <= size + 1 and a != b]


def _derivatives(scope: Scope, kinetics: Kinetics) -> tuple[Expression, ...]:
    """A compartment without an equation only collects doses."""
    assigned = {target.name: target for target in flow.targets(kinetics.des)}
    found = [assigned.get(f"DADT({k})") for k in range(1, len(kinetics.compartments) + 1)]
    if scope.report.whole_code("DES", "PRED"):
        if not any(found):
            hint = "add $DES, with lines such as DADT(1) = -K * A(1)"
            raise mistake(
                kinetics.span, f"ADVAN{kinetics.advan} needs differential equations", hint
            )
        _refuse_memory(scope, kinetics)
    return tuple(derivative or Number(0.0, span=kinetics.span) for derivative in found)


def _refuse_memory(scope: Scope, kinetics: Kinetics) -> None:
    assignments = (x for x in flow.every_statement(kinetics.des) if isinstance(x, Assign))
    changed = {x.target.name for x in assignments if constant(x.value) != 0}
    changed |= {x.name for x in flow.targets(kinetics.des)} & scope.names.assigned_in("PK")
    hint = "its value would depend on the solver's steps; assign it further up in $DES"
    for read in flow.early_reads(kinetics.des, changed, flow.ON_EVERY_PATH):
        feature = f"carrying {read.name} from one evaluation of $DES to the next"
        scope.report.unsupported(read.span, feature, hint)


def check_model_times(scope: Scope, kinetics: Kinetics, *roots: object) -> None:
    for node in walk(*roots) if scope.report.whole_code("PK") else ():
        if isinstance(node, Passed) and node.number > len(kinetics.model_times):
            message = f"{node.span.text} has no time to pass"
            scope.report.error(node.span, message, f"assign MTIME({node.number}) in $PK")
