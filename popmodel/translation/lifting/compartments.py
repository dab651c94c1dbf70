"""Lifts a continuous-time chain whose probabilities are held in compartments."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from popmodel.compiler.graph import Node
from popmodel.model.arrays import Bools, Floats
from popmodel.model.kinetics import Kinetics
from popmodel.translation.formulas import number
from popmodel.translation.lifting.code import Code, UnliftableError
from popmodel.translation.lifting.lift import Chain, Lift
from popmodel.translation.lifting.observed import exact_emissions, initial_of, level_names
from popmodel.translation.lifting.rows import Rows, first_records
from popmodel.translation.lifting.settling import settled
from popmodel.translation.numbers import agree
from popmodel.translation.terms import at, bare, leaves, total


def observed_levels(code: Code, scored: Bools) -> range | None:
    """The level that each compartment stands for, if Y is the amount in that of DV."""
    kinetics, later = code.model.kinetics, scored & ~Rows.of(code.dataset, scored).early
    if kinetics is None or not later.any():
        return None
    amounts = np.array([code.on_data(x) for x in _amounts(code, kinetics)])
    read = np.where(code.dataset.columns["CMT"] > 0, code.dataset.columns["CMT"], 1).astype(int)
    shown = amounts[np.minimum(read, len(amounts)) - 1, np.arange(len(read))]
    y = code.trace.given({code.scope.prediction: shown})(code.likelihood(scored))
    matches = np.isclose(amounts, y, rtol=1e-12, atol=0)[:, later]
    firsts = np.unique(code.on_data(code.dv)[later] - matches.argmax(axis=0))
    if not matches.any(axis=0).all() or len(firsts) != 1 or len(amounts) < 2:
        return None
    return range(int(firsts[0]), int(firsts[0]) + len(amounts))


def compartment_lift(code: Code, scored: Bools, levels: range) -> Lift:
    kinetics = code.model.kinetics
    assert kinetics
    amounts, changes = _amounts(code, kinetics), _changes(code, kinetics)
    rates = [[at(x, {a: a is source for a in amounts}) for x in changes] for source in amounts]
    probes = code.probes(scored)
    flows = (total(code.terms, map(Node.__mul__, amounts, x)) for x in zip(*rates, strict=True))
    linear = all(agree(probes(x), probes(y)) for x, y in zip(flows, changes, strict=True))
    if not linear or not agree(probes(total(code.terms, changes)), 0):
        raise UnliftableError("the compartments hold more than the probabilities of its states")
    initial, start = _start(code, kinetics, Rows.of(code.dataset, scored).early, levels)
    names = [part.name for part in kinetics.compartments]
    chain = Chain(
        names if all(names) else level_names(code, levels), initial, rates, "RATES", start
    )
    found = f"a continuous-time Markov model with {len(levels)} observed states"
    emissions = exact_emissions(code, scored, levels)
    return Lift(scored, emissions, found, chain, dissolves=True, ignored=_resets(code))


def with_rates(code: Code, lift: Lift) -> Lift:
    """A hidden chain in continuous time, if each compartment accumulates one move's probability."""
    kinetics, chain = code.model.kinetics, lift.chain
    if kinetics is None or chain is None:
        return lift
    moves = [[bare(p) for p in row] for row in chain.moves]
    gains = [p for i, row in enumerate(moves) for j, p in enumerate(row) if i != j and p.args]
    opening = {p.args[0]: p.args[1] for p in gains if p.op == "sub"}
    amounts = _amounts(code, kinetics)
    if len(opening) != len(gains) or set(opening) != set(amounts):
        return lift
    opening |= {base: base for base in opening.values()}  # Their own amounts are earlier ones.
    slopes = dict(zip(amounts, (at(x, opening) for x in _changes(code, kinetics)), strict=True))
    rates = [[slopes.get(p.args[0], p) if p.args else p for p in row] for row in moves]
    chain = replace(chain, moves=rates, options="RATES")
    if not isinstance(chain.initial, str) and leaves(chain.initial, "A"):
        start = _common(code.dataset.columns["TIME"][first_records(code.dataset)])
        chain = replace(chain, initial=[at(p, opening) for p in chain.initial], at=start)
    return replace(lift, chain=chain, dissolves=True)


def _amounts(code: Code, kinetics: Kinetics) -> list[Node]:
    return [code.terms.leaf("A", k) for k in range(1, len(kinetics.compartments) + 1)]


def _changes(code: Code, kinetics: Kinetics) -> list[Node]:
    if kinetics.derivatives:
        return [bare(code.scope.lower(x)) for x in kinetics.derivatives]
    return code.scope.linear_changes(kinetics)


def _start(
    code: Code, kinetics: Kinetics, early: Bools, levels: range
) -> tuple[Sequence[Node] | Literal["OBSERVED"], float | None]:
    """The initial probabilities, and the time at which they hold unless that is the first visit."""
    columns, opening = code.dataset.columns, first_records(code.dataset)
    seeds = [code.dv, code.scope.prediction, *_amounts(code, kinetics)]
    first = settled(code, code.likelihood(early), early, seeds)
    if not set(leaves([first])).intersection(seeds[1:]):
        return initial_of(code, first, early, levels)[0], None
    given = (part.initial_amount for part in kinetics.compartments)
    shares = [code.terms.lift(0) if x is None else code.scope.lower(x) for x in given]
    shares = [settled(code, bare(x), opening, leaves([x], "supplied")) for x in shares]
    at_once = np.array_equal(columns["TIME"][early], columns["TIME"][opening])
    if at_once:
        return shares if leaves(shares, "THETA") else "OBSERVED", None
    if columns["AMT"][opening].any():
        dosed = _common(columns["CMT"][opening]) or kinetics.default_dose
        shares = [code.terms.lift(k == dosed) for k in range(1, len(shares) + 1)]
    return shares, _common(columns["TIME"][opening])


def _common(values: Floats) -> float:
    if np.ptp(values):
        raise UnliftableError("the subjects start, unobserved, at different times or states")
    return float(values[0])


def _resets(code: Code) -> list[str]:
    """The chain does by itself what doses and resets did for the compartments."""
    dataset = code.dataset
    kinds = [x for x in np.unique(dataset.columns["EVID"]) if x in (1, 3, 4)]
    if kinds and code.model.data.accept:
        raise UnliftableError("its reset records cannot be left out beside an ACCEPT list")
    if "EVID" in dataset.implied:
        return ["AMT.GT.0"] * bool(kinds)
    return [f"EVID.EQN.{number(kind)}" for kind in kinds]
