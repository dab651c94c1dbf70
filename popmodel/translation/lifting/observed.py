"""Lifts a Markov model whose states are seen, written in terms of the previous DV."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from popmodel.compiler.functions import pick
from popmodel.compiler.graph import Node
from popmodel.model.arrays import Bools
from popmodel.translation.lifting.code import PROBES, Code, UnliftableError
from popmodel.translation.lifting.levels import level_ranges
from popmodel.translation.lifting.lift import Chain, Density, Emission, Lift
from popmodel.translation.lifting.rows import Rows, selections
from popmodel.translation.lifting.settling import settled
from popmodel.translation.numbers import agree
from popmodel.translation.terms import at, leaves, reads, total

_FROM_ITSELF = (
    "The source scores each first observation as a move from its own state, which $INITIAL "
    "repeats. That cannot be simulated; $INITIAL OBSERVED can, but leaves those terms out."
)


def previous_values(code: Code, scored: Bools) -> dict[Node, Node]:
    """The variables and columns that hold the last observation, each in terms of that DV."""
    rows, likelihood = Rows.of(code.dataset, scored), code.likelihood(scored)
    later, found = ~rows.early[scored], {}
    before = np.roll(code.on_data(code.dv)[scored], 1)[later]
    for x in leaves([likelihood], "variable", "column") if later.any() else ():
        if x.data.kind == "variable":
            value = settled(code, code.following(x), scored & ~rows.early, [code.dv, x])
            if leaves([value]) == [code.dv]:
                found[x] = value
        elif np.ptp(before) and np.array_equal(code.on_data(x)[scored][later], before):
            found[x] = code.dv
    return {x: value for x, value in found.items() if x is not code.dv}


def observed_lift(code: Code, scored: Bools, previous: dict[Node, Node]) -> Lift:
    rows, source = Rows.of(code.dataset, scored), code.terms.leaf("previous", "DV")
    if (scored & ~rows.opens).any():
        raise UnliftableError("a subject has two observations at one TIME")
    later, seeds = scored & ~rows.early, [code.dv, *previous]
    move = settled(code, code.likelihood(scored), later, seeds)
    move = at(move, {x: at(value, {code.dv: source}) for x, value in previous.items()})
    levels, live = _levels(code, move, source, rows)
    moves = [
        [at(move, {source: i, code.dv: j}) if i in live else code.terms.lift(0) for j in levels]
        for i in levels
    ]
    first = settled(code, code.likelihood(scored), rows.early, seeds)
    initial, notes = initial_of(code, first, rows.early, levels, moves)
    chain = Chain(level_names(code, levels), initial, moves, "STEP=VISIT")
    found = f"a Markov model with {len(levels)} observed states"
    return Lift(scored, exact_emissions(code, scored, levels), found, chain, notes=notes)


def initial_of(
    code: Code, first: Node, rows: Bools, levels: range, moves: Sequence[Sequence[Node]] = ()
) -> tuple[list[Node] | Literal["OBSERVED"], list[str]]:
    """From the likelihood of each subject's first observation."""
    probes, shares = code.probes(rows), [at(first, {code.dv: level}) for level in levels]
    if agree(probes(first), 1) or agree(code.on_data(first)[rows], 1):
        return "OBSERVED", []
    if agree(probes(total(code.terms, shares)), 1):
        return shares, []
    if moves and all(agree(probes(p), probes(moves[k][k])) for k, p in enumerate(shares)):
        level = code.dv - levels[0] + 1
        return [pick(level, column) for column in zip(*moves, strict=True)], [_FROM_ITSELF]
    raise UnliftableError("the probabilities of the first observation do not sum to 1")


def exact_emissions(code: Code, rows: Bools, levels: range) -> list[Emission]:
    if (selection := next(selections(code, rows), None)) is None:
        raise UnliftableError("no column tells its records from the other observations")
    density = Density((code.dv,), "EXACT", {}, levels[0])
    return [Emission(k, selector, density) for selector in selection for k in range(len(levels))]


def level_names(code: Code, levels: range) -> list[str]:
    synonyms = (item.synonym for item in code.model.data.inputs or () if item.name == "DV")
    stem = next(synonyms, "") or "DV"
    return [f"{stem}{level}" for level in levels]


def _levels(code: Code, move: Node, source: Node, rows: Rows) -> tuple[range, list[int]]:
    """All levels, and those that can be left. The code need not mention moves from a last one."""
    seen, probes = code.on_data(code.dv)[rows.all], code.probes(rows.all & ~rows.early)
    left = np.roll(seen, 1)[~rows.early[rows.all]]
    for levels in level_ranges(seen) if reads(move, [source]) else ():
        grid = np.array(levels, dtype=float)
        values = probes.given({source: grid[:, None, None], code.dv: grid[:, None]})(move)
        sums = np.broadcast_to(values, (len(grid), len(grid), PROBES)).sum(axis=1)
        live = [level for level, row in zip(levels, sums, strict=True) if agree(row, 1)]
        if np.isin(left, live).all():
            return levels, live
    raise UnliftableError("its probabilities do not sum to 1 over a short list of levels")
