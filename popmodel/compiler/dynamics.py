"""A chain's probabilities on one row, from the statements that its records have written."""

import math
from collections.abc import Sequence
from typing import TypeAlias

from popmodel.compiler import functions as f
from popmodel.compiler.chain import Dynamics, stationary
from popmodel.compiler.distributions import ROUNDING, Demand, positive, probability, sums_to_one
from popmodel.compiler.execution import Execution, Written
from popmodel.compiler.exponential import passage_of
from popmodel.compiler.graph import COMPARISONS, Node, ancestors
from popmodel.compiler.scope import Scope
from popmodel.model.model import Chain, Perception, Transition
from popmodel.model.statements import Move, Start

Matrix: TypeAlias = list[list[Node]]


def dynamics_of(chain: Chain, execution: Execution, integrated: Matrix | None) -> Dynamics:
    """`integrated` holds the interval's probabilities, if its rates change within it."""
    scope, transition = execution.scope, chain.transition
    begins, moves = scope.columns["begins"], scope.columns["moves"]
    starts = execution.written(chain.initial.code, begins)
    with scope.only(moves | (begins if chain.initial.form == "STATIONARY" else 0)):
        if transition.form == "RATES":
            given = generator(chain, execution)
            passage = integrated or passage_of(given, scope.columns["elapsed"])
            matrix = _with_exact_entry(passage, given, transition.exact, scope.columns["arrives"])
        else:
            rests = range(1, len(chain.states) + 1)
            names = [f"the probabilities of leaving {name}" for name in chain.states]
            given = passage = matrix = _matrix(execution, transition, rests, len(rests), names)
    with scope.only(begins):
        initial = _initial(chain, scope, starts, given)
    return Dynamics(
        *(initial, matrix, begins, moves, scope.columns["visits"], scope.world.pattern),
        never_zero=lambda p: _never_zero(p, scope),
        passage=passage,
        rates=given if transition.form == "RATES" else None,
    )


def perception_matrix(chain: Chain, member: Perception, execution: Execution) -> Matrix:
    """For each hidden state, the probability of each state that the member may perceive."""
    names = [f"the probabilities that {member.name} misreads {name}" for name in chain.states]
    with execution.scope.only(execution.scope.columns["closes"]):
        return _matrix(execution, member, member.rest, len(member.states), names)


def generator(chain: Chain, execution: Execution) -> Matrix:
    scope, size = execution.scope, len(chain.states)
    rates = [[scope.graph.lift(0)] * size for _ in range(size)]
    for statement, reached, value in execution.written(chain.transition.code):
        assert isinstance(statement, Move)
        row, target = rates[statement.source - 1], statement.target - 1
        row[target] = reached.where(value, row[target])
        with scope.only(reached):
            scope.demand(positive(value, "the rate", or_zero=True), statement.span)
    for state, row in enumerate(rates):
        row[state] = -scope.graph.sum(row)
    return rates


def _with_exact_entry(passage: Matrix, rates: Matrix, exact: Sequence[int], seen: Node) -> Matrix:
    """Entry into an exact state has a density at a visit, and cannot go unseen between visits."""
    matrix, others = [list(row) for row in passage], range(len(rates))
    living = [state for state in others if state + 1 not in exact]
    for source in living:
        for target in exact:
            ways = (passage[source][last] * rates[last][target - 1] for last in living)
            matrix[source][target - 1] = seen.where(seen.graph.sum(ways), 0)
    return matrix


def _matrix(
    execution: Execution,
    record: Transition | Perception,
    rests: Sequence[int | None],
    size: int,
    names: Sequence[str],
) -> Matrix:
    if record.matrix:
        return execution.scope.world.matrix(record.matrix)
    written, rows = execution.written(record.code), []
    for source, (rest, name) in enumerate(zip(rests, names, strict=True), 1):
        moves = [
            x for x in written if isinstance(x.statement, Move) and x.statement.source == source
        ]
        rows.append(_shares(execution.scope, record.form, moves, rest, size, name))
    return rows


def _initial(chain: Chain, scope: Scope, starts: Sequence[Written], moves: Matrix) -> list[Node]:
    initial, states = chain.initial, range(1, len(chain.states) + 1)
    if initial.form == "OBSERVED":
        return [scope.columns["first state"].equals(state) for state in states]
    if initial.form == "STATIONARY":
        shares = stationary(moves)
        complaint = "the chain has no single stationary distribution"
        scope.demand(Demand(shares[0] >= 0, shares[0], complaint), initial.span)
        return shares
    listed = {_target(start) for start in starts}
    rest = next((state for state in states if state not in listed), None)
    return _shares(scope, initial.form, starts, rest, len(states), "the initial probabilities")


def _target(written: Written) -> int:
    statement = written.statement
    return statement.state if isinstance(statement, Start) else statement.target


def _shares(
    scope: Scope, form: str, written: Sequence[Written], rest: int | None, size: int, what: str
) -> list[Node]:
    """A probability for each state. That of `rest` is the remainder, or has logit zero."""
    graph, states, given = scope.graph, range(1, size + 1), dict[int, Node]()
    for one in written:
        unwritten = given.get(_target(one), -math.inf if form == "LOGITS" else 0)
        given[_target(one)] = one.reached.where(one.value, unwritten)
        if form != "LOGITS":
            with scope.only(one.reached):
                scope.demand(probability(one.value, "the probability"), one.statement.span)
    if form == "LOGITS":
        shares = f.softmax([graph.lift(0) if k == rest else given.get(k) for k in states])
        return [graph.lift(0) if share is None else share for share in shares]
    total = graph.sum(given.values())
    if rest is None:
        scope.demand(sums_to_one([total], what), written[-1].statement.span)
    elif len(given) > 1:
        demand = Demand(total <= 1 + ROUNDING**2, total, f"{what} sum to {{}}, more than 1")
        scope.demand(demand, written[-1].statement.span)
    remainder = abs(1 - total) if len(given) > 1 else 1 - total
    return [remainder if k == rest else given.get(k, graph.lift(0)) for k in states]


def _never_zero(probability: Node, scope: Scope) -> bool:
    """A smooth function of estimated values is never exactly zero; a switch may be."""

    def parents(node: Node) -> Sequence[Node]:
        smooth = node.op in ("exp", "expit") or node is scope.columns.get("elapsed")
        return () if smooth else node.args[node.op == "select" :]

    def switch(node: Node) -> bool:
        if node.op == "parameter":
            entry = scope.world.parameters.entries[node.data]
            return entry.fixed and entry.value in (0, 1)
        if node.op == "select":
            return any(arm.constant in (0, 1) for arm in node.args[1:])
        if node.op in ("exp", "expit"):
            return any(x.constant == -math.inf for x in ancestors([node]))
        switches = ("column", "covariate", "carry", "max", "min", "loop", "advance", *COMPARISONS)
        return node.op in switches and node is not scope.columns.get("elapsed")

    return probability.constant != 0 and not any(map(switch, ancestors([probability], parents)))
