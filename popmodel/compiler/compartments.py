"""`$PK`, `$DES` and the advance to a row's time, as one node that calls the event loop.

The node carries the system's equations with it as small programs. Rates of a chain that change
within the interval are integrated as further states of the same system.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from popmodel.compiler import functions as f
from popmodel.compiler.derivatives import tangents
from popmodel.compiler.distributions import finite, positive
from popmodel.compiler.dynamics import Matrix, generator
from popmodel.compiler.execution import Execution
from popmodel.compiler.exponential import exponential
from popmodel.compiler.graph import Carry, Node, ancestors, arguments, substitute
from popmodel.compiler.loops import captured_by
from popmodel.compiler.scope import Scope
from popmodel.model.expressions import Expression
from popmodel.model.kinetics import Kinetics
from popmodel.model.model import Model
from popmodel.model.statements import Block

ROW_ITEMS = ("restart", "time", "dosed", "cancelled", "AMT", "RATE", "SS", "II", "ADDL")
_LOOSEST, _TIGHTEST, _ABSOLUTE = 6, 12, 12  # Digits.


class Equations(NamedTuple):
    """The data of an `advance` node. Its arguments are the `ROW_ITEMS`, the lag time, each
    compartment's F, D and R, the model times, the states, and what the programs capture."""

    compartments: int
    states: int
    model_times: int
    tolerances: tuple[float, float]
    # In terms of "eta" inputs, in the order of the workspace's rows. A linear system has no
    # Jacobian, and its function is the exact solution.
    function: tuple[Node, ...]
    jacobian: tuple[Node, ...]


class _Unknowns(NamedTuple):
    """Stand-ins for what changes while the system moves."""

    span: Node
    time: Node
    states: list[Node]
    inflows: list[Node]
    passed: list[Node]

    @property
    def all(self) -> list[Node]:
        return [self.span, self.time, *self.states, *self.inflows, *self.passed]


def advance(model: Model, execution: Execution) -> Matrix | None:
    """Runs `$PK` and `$DES`, and leaves the new amounts in the scope.

    Gives the chain's probabilities over the interval, if its rates had to be integrated.
    """
    scope, graph, kinetics = execution.scope, execution.graph, model.kinetics
    count = len(kinetics.compartments) if kinetics else 0
    # The output compartment is a state only if the data ever switch it on.
    size = count + bool(kinetics and scope.columns[f"on {count + 1}"].constant != 0)
    scope.amounts = _amounts_before(scope, size)
    times = range(len(kinetics.model_times) if kinetics else 0)
    fresh = [[graph.fresh("state") for _ in range(n)] for n in (2, size, count, len(times))]
    unknowns = _Unknowns(fresh[0][0], fresh[0][1], *fresh[1:])
    with scope.trial():
        model_times, matrix, slopes, rates = _inside(model, execution, unknowns)
    if kinetics is None and rates is None:
        return None
    scope.passed = [time < scope.columns["time"] for time in model_times]
    dosing, states = _before(kinetics, execution, size) if kinetics else ([graph.lift(0)], [])
    if rates is not None:
        chances, changes = _chain_states(rates, scope.columns["moves"])
        listed = [p for row in chances for p in row if p.constant is None]
        unknowns.states.extend(listed)
        states += [
            graph.lift(i == j)
            for i, r in enumerate(chances)
            for j, p in enumerate(r)
            if p in listed
        ]
        slopes, matrix = [*slopes, *changes], None
    equations, captured = _equations(kinetics, unknowns, matrix, slopes)
    items = (scope.columns.get(name, graph.lift(0)) for name in ROW_ITEMS)
    whole = graph.node("advance", *items, *dosing, *model_times, *states, *captured, data=equations)
    after = [graph.node("item", whole, data=k) for k in range(len(states))]
    if kinetics:
        _after(kinetics, execution, after[:size])
    if rates is None:
        return None
    found = dict(zip(unknowns.states, after, strict=True))
    return [[found[p].apply("max", 0) if p in found else p for p in row] for row in chances]


def _amounts_before(scope: Scope, size: int) -> list[Node]:
    """What the row before left, of which a compartment that is switched off keeps nothing."""
    world = scope.world
    world.amounts += [scope.graph.fresh("carry") for _ in range(size - len(world.amounts))]
    return [
        (scope.columns["restart"] | ~scope.columns[f"on {k}"]).where(0, carry)
        for k, carry in enumerate(world.amounts, 1)
    ]


def _inside(
    model: Model, execution: Execution, unknowns: _Unknowns
) -> tuple[list[Node], Matrix | None, list[Node], Matrix | None]:
    """Runs the code at an unknown moment of the interval. Gives the model times, a linear
    system's matrix, each state's derivative, and the chain's rates if they change."""
    scope, kinetics = execution.scope, model.kinetics
    model_times, matrix, slopes, rates = list[Node](), None, list[Node](), None
    scope.passed = unknowns.passed
    if kinetics:
        _run_pk(kinetics, execution)
        not_yet = dict.fromkeys(unknowns.passed, scope.graph.lift(0))
        model_times = substitute(map(scope.lower, kinetics.model_times), not_yet)
    scope.time, scope.amounts = unknowns.time, list(unknowns.states)
    if kinetics:
        execution.run(kinetics.des)
        matrix, slopes = _changes(kinetics, scope, unknowns)
        scope.prediction = _prediction(kinetics, scope)
    if model.chain and model.chain.transition.form == "RATES":
        execution.run(model.pred)
        execution.written(model.chain.initial.code)
        rates = generator(model.chain, execution)
        if set(unknowns.all).isdisjoint(ancestors((q for row in rates for q in row), arguments)):
            rates = None
    return model_times, matrix, slopes, rates


def _run_pk(kinetics: Kinetics, execution: Execution) -> None:
    columns = execution.scope.columns
    limits = {0: columns["new time"], 1: columns["newind"] < 2}
    run_where(execution, kinetics.pk, limits.get(kinetics.pk_calls, execution.graph.lift(1)))


def error_called(kinetics: Kinetics | None, scope: Scope) -> Node:
    """Where `$ERROR` runs. As in NONMEM, CALLFL does not limit a simulation."""
    if kinetics and kinetics.error_calls == 0 and scope.world.noise is None:
        return scope.columns["real"] & scope.columns["EVID"].equals(0)
    return scope.graph.lift(1)


def run_where(execution: Execution, code: Block, called: Node) -> None:
    """On a row where CALLFL says that the code is not called, its variables keep their values."""
    scope, before = execution.scope, execution.scope.values
    scope.values = dict(before)
    with scope.only(called):
        execution.run(code)
    after, scope.values = scope.values, before
    if called.constant is None:
        after = {name: called.where(value, scope.read(name)) for name, value in after.items()}
    scope.values = after


def _changes(
    kinetics: Kinetics, scope: Scope, unknowns: _Unknowns
) -> tuple[Matrix | None, list[Node]]:
    """A linear system's matrix, from row to column with the infusions last; and the derivatives."""
    graph, amounts, count = scope.graph, unknowns.states, len(kinetics.compartments)
    collected = _value(scope, kinetics.output_fraction, 1)
    shares = [
        scope.columns[f"on {k}"] * (collected if k > count else 1)
        for k in range(1, len(amounts) + 1)
    ]
    inflows = [x * scope.columns[f"infused {k}"] for k, x in enumerate(unknowns.inflows, 1)]
    inflows = [*inflows, graph.lift(0)][: len(amounts)]
    if kinetics.derivatives:
        own = [
            share * scope.lower(x) for share, x in zip(shares, kinetics.derivatives, strict=False)
        ]
        lost = [-share * graph.sum(own) for share in shares[count:]]
        return None, [a + b for a, b in zip([*own, *lost], inflows, strict=True)]
    matrix = [[graph.lift(0)] * len(amounts) for _ in amounts]
    for flow in kinetics.flows:
        row, constant = matrix[flow.source - 1], scope.lower(flow.constant)
        row[flow.source - 1] -= constant
        if flow.target <= len(amounts):
            row[flow.target - 1] += constant * shares[flow.target - 1]
    return [*matrix, inflows], [
        graph.sum(amount * row[k] for amount, row in zip(amounts, matrix, strict=True)) + inflows[k]
        for k in range(len(amounts))
    ]


def _chain_states(rates: Matrix, moves: Node) -> tuple[Matrix, list[Node]]:
    """Stand-ins for the probabilities that can change, and Kolmogorov's forward equation."""
    graph, states = moves.graph, range(len(rates))
    chances = [
        [p if p.constant is not None else graph.fresh("state") for p in row]
        for row in exponential(rates)
    ]
    return chances, [
        moves.where(graph.sum(row[k] * rates[k][target] for k in states), 0)
        for row in chances
        for target in states
        if row[target].constant is None
    ]


def _equations(
    kinetics: Kinetics | None, unknowns: _Unknowns, matrix: Matrix | None, slopes: Sequence[Node]
) -> tuple[Equations, list[Node]]:
    """The programs, closed over what stays the same through the interval; and that."""
    graph, span, jacobian = unknowns.span.graph, unknowns.span, list[Node]()
    if matrix is None:
        function = [span, *(span * slope for slope in slopes)]
        columns = [
            tangents(function, {x: graph.lift(1)}) for x in (unknowns.time, *unknowns.states)
        ]
        jacobian = [slope for row in zip(*columns, strict=True) for slope in row]
    else:
        function = _solution(matrix, unknowns)
    captured = [x for x in captured_by([*function, *jacobian], unknowns.all) if x.constant is None]
    inputs = {x: graph.node("eta", data=k) for k, x in enumerate([*unknowns.all, *captured])}
    digits = min(max((kinetics and kinetics.digits) or 0, _LOOSEST), _TIGHTEST)
    absolute = max((kinetics and kinetics.absolute_digits) or _ABSOLUTE, _LOOSEST)
    sizes = len(unknowns.inflows), len(unknowns.states), len(unknowns.passed)
    programs = (tuple(substitute(nodes, inputs)) for nodes in (function, jacobian))
    return Equations(*sizes, (10.0**-digits, 10.0**-absolute), *programs), captured


def _solution(matrix: Matrix, unknowns: _Unknowns) -> list[Node]:
    """Infusions flow from one more compartment, which always holds 1."""
    graph, size = unknowns.span.graph, len(unknowns.states)
    rows = [[*row, graph.lift(0)] for row in matrix]
    passage = exponential([[x * unknowns.span for x in row] for row in rows])
    start = [*unknowns.states, graph.lift(1)]
    return [
        graph.sum(x * row[k] for x, row in zip(start, passage, strict=True)) for k in range(size)
    ]


def _value(scope: Scope, expression: Expression | None, default: float) -> Node:
    return scope.graph.lift(default) if expression is None else scope.lower(expression)


def _before(kinetics: Kinetics, execution: Execution, size: int) -> tuple[list[Node], list[Node]]:
    """Runs `$PK`. Gives the lag time and each F, D and R; and the amounts to start from."""
    scope, parts, columns = execution.scope, kinetics.compartments, execution.scope.columns
    _run_pk(kinetics, execution)
    for number, part in enumerate(parts, 1):
        for name, expression, needed in (
            ("F", part.bioavailability, 1.0),
            ("ALAG", part.lag, 1.0),
            ("D", part.duration, columns["RATE"].equals(-2)),
            ("R", part.rate, columns["RATE"].equals(-1)),
        ):
            if expression is not None:
                with scope.only(columns["dosed"].equals(number) & needed):
                    demand = positive(
                        scope.lower(expression), f"{name}{number}", name in ("F", "ALAG")
                    )
                    scope.demand(demand, expression.span)
    dosing = [
        f.pick(columns["dosed"], [_value(scope, part.lag, 0) for part in parts], 0),
        *(_value(scope, part.bioavailability, 1) for part in parts),
        *(_value(scope, part.duration, math.nan) for part in parts),
        *(_value(scope, part.rate, math.nan) for part in parts),
    ]
    initial = [*(_value(scope, part.initial_amount, 0) for part in parts), scope.graph.lift(0)]
    return dosing, list(map(columns["restart"].where, initial[:size], scope.amounts))


def _after(kinetics: Kinetics, execution: Execution, amounts: Sequence[Node]) -> None:
    scope = execution.scope
    for carry, amount in zip(scope.world.amounts, amounts, strict=True):
        scope.graph.carries[carry] = Carry(scope.graph.lift(0), amount)
    total = scope.graph.sum(amounts)
    complaint = "the amounts are {}: the equations could not be solved, or have no steady state"
    scope.demand(finite(total, "")._replace(complaint=complaint), kinetics.span)
    # An observation reads a compartment before switching it off; any other record, after.
    emptied = scope.columns["observable"].where(0, scope.columns["cancelled"])
    scope.amounts = [emptied.equals(k).where(0, x) for k, x in enumerate(amounts, 1)]
    execution.run(kinetics.des)
    scope.prediction = _prediction(kinetics, scope)


def _prediction(kinetics: Kinetics, scope: Scope) -> Node:
    """F: the amount in the compartment that the row reads, over its scale."""
    scales = [*(part.scale for part in kinetics.compartments), kinetics.output_scale]
    amounts = [*scope.amounts, scope.graph.lift(0)]
    options = [
        amount / _value(scope, scale, 1) for amount, scale in zip(amounts, scales, strict=False)
    ]
    return f.pick(scope.columns["read"], options, 0)
