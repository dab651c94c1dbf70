"""Checks that need the whole model: what Y means, where EPS flows, and what goes unused."""

from math import isnan

from popmodel.language import flow
from popmodel.language.emission import check_apart
from popmodel.language.kinetics import check_model_times
from popmodel.language.names import PER_RECORD
from popmodel.language.passes import check_copying
from popmodel.language.records import ABBREVIATED_CODE
from popmodel.language.report import suggestion
from popmodel.language.scope import Scope
from popmodel.model.diagnostics import Span
from popmodel.model.expressions import Eps, Number, Previous, Variable
from popmodel.model.model import Model, Simulation
from popmodel.model.statements import Block, walk


def check_model(scope: Scope, model: Model) -> None:
    _check_eps(scope, model)
    _check_order(scope, model)
    check_apart(scope.report, [model.emission, *(each.emission for each in model.perceptions)])
    if scope.report.whole_code(*ABBREVIATED_CODE, "ESTIMATION", "SIMULATION", "ABBREVIATED"):
        _check_y(scope, model)
    if scope.report.whole_code(*PER_RECORD, "DERIVED", "STATES"):
        _check_purpose(scope, model)
        _check_unused_starts(scope, model)
        _check_unused_matrices(scope)
    check_copying(scope, model)
    if model.kinetics:
        check_model_times(scope, model.kinetics, model.code, model.tables)
    if model.simulation:
        _check_simulation(scope, model, model.simulation)


def _check_simulation(scope: Scope, model: Model, simulation: Simulation) -> None:
    if simulation.only and model.estimation:
        message = "$ESTIMATION cannot follow ONLYSIMULATION"
        scope.report.error(model.estimation[0].span, message, "remove one of them")
    if simulation.from_prior and not model.priors and not scope.report.diagnostics:
        scope.report.error(simulation.span, "TRUE=PRIOR needs a prior", "add $PRIOR")


def _assignments(block: Block, name: str) -> list[Variable]:
    return [target for target in flow.targets(block) if target.name == name]


def _listed(model: Model) -> tuple[object, ...]:
    return tuple(table.items for table in model.tables)


def _check_purpose(scope: Scope, model: Model) -> None:
    if model.perceptions:
        return
    if model.chain and not model.observations:
        hint = "add $EMISSION, with lines such as DV ~ NORMAL(THETA(M[STATE]), SD=1)"
        scope.report.error(model.chain.initial.span, "nothing observes the hidden states", hint)
    elif not (model.y or model.observations or (model.simulation and model.simulation.only)):
        record = "$ERROR" if model.kinetics else "$PRED"
        hint = f"assign Y in {record}, or give a column its distribution in $EMISSION"
        scope.report.error(Span(model.source, 0, 0), "the model observes nothing", hint)


def _is_resolved(block: Block) -> bool:
    return not any(isinstance(node, Number) and isnan(node.value) for node in walk(block))


def _check_y(scope: Scope, model: Model) -> None:
    report = scope.report
    ys, flags = _assignments(model.pred, "Y"), _assignments(model.pred, "F_FLAG")
    if not ys:
        return
    if scope.columns.complete and "DV" not in scope.columns.names:
        rename = "name a column DV in $INPUT" if scope.columns.listed else "add DV=COLUMN to $DATA"
        report.error(ys[0].span, "Y describes DV, but the data have no such column", rename)
    errors = [node for node in walk(model.pred) if isinstance(node, Eps)]
    if model.y != "PREDICTION":
        hint = "to mix predictions with likelihoods, use F_FLAG and leave out the option"
        grouping = [
            item for item in model.data.inputs or () if item.name == "L2" and not item.dropped
        ]
        for node in (*errors[:1], *flags[:1], *grouping):
            report.error(node.span, f"{node.span.text} cannot be combined with {model.y}", hint)
    elif model.simulation and not model.estimation:
        return
    elif not flags and "Y" not in flow.depending_on_eps(model.pred) and _is_resolved(model.pred):
        hint = "add an EPS with $SIGMA or, if Y is a likelihood, LIKELIHOOD or -2LL to $ESTIMATION"
        report.error(ys[0].span, "Y has no residual error", hint)


def _check_eps(scope: Scope, model: Model) -> None:
    if not model.parameters.sigma:
        return
    tainted = flow.depending_on_eps(model.pred)
    looked_back = tuple(node.value for node in walk(model.pred) if isinstance(node, Previous))
    own = set(map(id, model.pred))
    beyond = flow.every_statement(tuple(x for x in model.code if id(x) not in own))
    for node in walk(looked_back, *map(flow.operands, beyond)):
        if isinstance(node, Eps) or (isinstance(node, Variable) and node.name in tainted):
            what = node.span.text + ("" if isinstance(node, Eps) else " depends on EPS, so it")
            hint = "EPS is the residual error of Y; a distribution has its own spread"
            scope.report.error(node.span, f"{what} cannot be used here", hint)


def _check_order(scope: Scope, model: Model) -> None:
    report, names = scope.report, scope.names
    if report.whole_code("DERIVED"):
        derived = set(names.assigned_in("DERIVED"))
        for read in flow.early_reads(model.derived, derived, flow.ON_SOME_PATH):
            report.error(read.span, f"{read.name} is not yet assigned", "assign it further up")
    shadows = {name for name in scope.columns.names if names.is_variable(name, "EMISSION")}
    reads = flow.early_reads(model.code, shadows, flow.ON_SOME_PATH)
    reads += (read for read in flow.variables(_listed(model)) if read.name in shadows)
    for read in {read.name: read for read in reversed(reads)}.values():
        hint = "here it may be read before it is assigned, so give the variable another name"
        report.error(read.span, f"{read.name} is both a column and a variable", hint)


def _check_unused_starts(scope: Scope, model: Model) -> None:
    if model.chain is None or not (assigned := flow.targets(model.chain.initial.code)):
        return
    operands = map(flow.operands, flow.every_statement(model.code))
    read = {node.name for node in flow.variables(*operands, _listed(model))}
    for target in assigned:
        if target.name not in read:
            states = model.chain.states
            hint = suggestion(target.name, states, f"the states are {', '.join(states)}")
            scope.report.error(target.span, f"{target.name} is no state, and is never read", hint)


def _check_unused_matrices(scope: Scope) -> None:
    if (
        not scope.report.whole_code("PMATRIX", "PRIOR")
        or scope.used_matrices - scope.matrices.keys()
    ):
        return
    for name, family in scope.matrices.items():
        if name not in scope.used_matrices and not all(matrix.fixed for matrix in family.members):
            hint = "the data can say nothing about it: use it, FIX it or remove it"
            scope.report.error(family.span, f"nothing uses $PMATRIX {name}", hint)
