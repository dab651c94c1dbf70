"""Lifts a hand-coded forward algorithm."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np

from popmodel.compiler.chain import stationary
from popmodel.compiler.graph import Node, ancestors
from popmodel.data.visits import record_times
from popmodel.model.arrays import Bools
from popmodel.translation.formulas import number
from popmodel.translation.lifting import linear
from popmodel.translation.lifting.code import Code, UnliftableError
from popmodel.translation.lifting.compartments import with_rates
from popmodel.translation.lifting.emissions import Case, Naming, as_written, layouts
from popmodel.translation.lifting.forward import Forward, Step, is_diagonal, simplest
from popmodel.translation.lifting.lift import Chain, Lift
from popmodel.translation.lifting.rows import Rows, first_records, selector_columns
from popmodel.translation.lifting.settling import settled
from popmodel.translation.numbers import agree
from popmodel.translation.terms import at, leaves, reads, total

_UNNAMED = "A density that is no known distribution stays as LOGLIK, which cannot be simulated."


def hidden_lifts(code: Code, scored: Bools) -> Iterator[Lift]:
    """With named densities if they have names, and then with the densities as they were written."""
    rows = Rows.of(code.dataset, _chain_rows(code, scored))
    try:
        chain, parts = _Reader(code, rows, deep=False).read()
    except UnliftableError:
        chain, parts = _Reader(code, rows, deep=True).read()
    if not (choices := list(layouts(code, parts))):
        raise UnliftableError("no column tells apart the records that it treats differently")
    found = f"a forward algorithm with {len(chain.moves)} hidden states"
    lift = with_rates(code, Lift(rows.all, (), found, chain, [x.data.key for x in code.forward]))
    naming = Naming(code)
    if named := next(filter(None, map(naming.emissions, choices)), None):
        yield replace(lift, emissions=named)
    yield replace(lift, emissions=as_written(code, choices[0]), notes=[_UNNAMED, *naming.notes])


def _chain_rows(code: Code, scored: Bools) -> Bools:
    """Without the kinds of record, such as censored concentrations, that have their own Y."""
    later = scored & ~Rows.of(code.dataset, scored).early
    for column, values in selector_columns(code, later):
        for value in values:
            own = code.on_data(column) == value
            y = settled(code, code.likelihood(later & own), later & own, code.forward)
            if leaves([y], "THETA") and not reads(y, code.forward) and (later & ~own).any():
                scored, later = scored & ~own, later & ~own
    return scored


class _Reader:
    def __init__(self, code: Code, rows: Rows, deep: bool) -> None:
        self._code, self._rows, self._terms = code, rows, code.terms
        kinds = [rows.opens & ~rows.early, rows.all & ~rows.opens & ~rows.early]
        if not kinds[0].any():
            raise UnliftableError("no subject has observations at two different times")
        self._kinds = [kind for kind in kinds if kind.any()]
        self._forward = Forward(code, self._kinds[0], deep)
        if is_diagonal(self._forward.matrix(kinds[0])) and kinds[1].any():
            self._forward = Forward(code, kinds[1], deep)
        self._parts = ancestors(map(code.following, self._forward.variables))
        self._probes = code.probes(rows.all)

    def read(self) -> tuple[Chain, list[Case]]:
        matrices = [self._forward.matrix(kind) for kind in self._kinds]
        moving = [k for k, matrix in enumerate(matrices) if not is_diagonal(matrix)]
        if len(moving) != 1:
            cause = "they also move between records at one TIME"
            raise UnliftableError(cause if moving else "no state ever leads to another")
        step = self._forward.step(matrices[moving[0]], self._kinds[moving[0]])
        densities = [
            step.densities if k in moving else [self._diagonal(x[j][j]) for j in range(len(x))]
            for k, x in enumerate(matrices)
        ]
        places = [self._rows.opens, self._rows.all & ~self._rows.opens]
        parts = [
            Case(rows, [self._own(linear.product_of(self._terms, x)) for x in factors])
            for rows, factors in zip(places, densities, strict=False)
        ]
        first = 0 if step.ahead else moving[0]
        return self._chain(step, places[first] & self._rows.early, densities[first]), parts

    def _diagonal(self, form: linear.Form) -> linear.Factors:
        common = linear.common_factors([form])
        rest = linear.sum_of(self._terms, linear.without(form, common))
        return common if rest.constant == 1 else common | {(rest, 1)}

    def _own(self, node: Node) -> Node:
        return simplest(node, self._parts, self._probes)

    def _chain(self, step: Step, first: Bools, densities: Sequence[linear.Factors]) -> Chain:
        moves = [[self._own(p) for p in row] for row in step.moves]
        spacing, start = self._unobserved_steps()
        varies = leaves((p for row in moves for p in row), "column", "variable")
        options = f"STEP={spacing}" + " COVARIATES=START" * bool(step.ahead and varies)
        names = _state_names([x.data.key for x in self._forward.variables], len(moves))
        if start is None:
            initial = self._initial(step, first, densities)
        else:
            expand = linear.Expansion(self._code.forward, self._forward.deep)
            initial = self._shares(self._forward.weights(list(map(expand, self._opening()))))
        steady = zip(initial, stationary(moves), strict=True)
        if leaves(initial) and all(agree(self._probes(a), self._probes(b)) for a, b in steady):
            return Chain(names, "STATIONARY", moves, options, start)
        return Chain(names, initial, moves, options, start)

    def _opening(self) -> list[Node]:
        """What a subject's first record leaves in the variables, where it observes nothing."""
        rows = first_records(self._code.dataset)
        rows = rows & ~self._rows.all if (rows & ~self._rows.all).any() else rows
        code, seeds = self._code, [*self._code.forward, self._code.dv]
        return [settled(code, code.following(x), rows, seeds) for x in self._forward.variables]

    def _initial(self, step: Step, rows: Bools, densities: Sequence[linear.Factors]) -> list[Node]:
        code, forward, opening = self._code, self._forward, first_records(self._code.dataset)
        rows = rows & opening if (rows & opening).any() else rows
        updates = [forward.following(x, rows) for x in forward.variables]
        if step.ahead:
            updates = [settled(code, code.likelihood(rows), rows, code.forward)]
        earlier = first_records(code.dataset) & ~rows
        if earlier.any():
            before = {x: forward.following(x, earlier) for x in code.forward}
            updates = [at(update, before) for update in updates]
        scoring = [x for own in densities for x, _ in own if leaves([x], "column", "variable")]
        ratios = list(
            map(linear.Expansion(code.forward, forward.deep, [*scoring, code.dv]), updates)
        )
        weights = [ratios[0].top] * len(densities) if step.ahead else forward.weights(ratios)
        if sum(map(bool, weights)) == 1:  # One state is certain, so its density has cancelled.
            return [self._terms.lift(bool(weight)) for weight in weights]
        return self._shares(list(map(linear.without, weights, densities)))

    def _shares(self, weights: Sequence[linear.Form]) -> list[Node]:
        if any(x is not None for weight in weights for x, _ in weight):
            raise UnliftableError("they are not set afresh at each subject's first observation")
        if not any(weights):
            raise UnliftableError("the first visit is not scored with the densities of the others")
        common = linear.common_factors(weights) if sum(map(bool, weights)) > 1 else frozenset()
        for shared in (common, linear.NO_FACTORS):
            shares = [linear.sum_of(self._terms, linear.without(x, shared)) for x in weights]
            if agree(self._probes(whole := total(self._terms, shares)), 1):
                return [self._own(share) for share in shares]
        return [share / whole for share in shares]

    def _unobserved_steps(self) -> tuple[str, float | None]:
        """STEP, and AT, which are needed if the chain also moves where nothing is observed."""
        rows, dataset = self._rows, self._code.dataset
        time, opening = record_times(dataset), first_records(dataset)
        begun = time > time[dataset.starts[dataset.subject_of]]
        moving, firsts = self._changing() & ~rows.all & begun, rows.opens & rows.early
        visited = np.cumsum(firsts)
        early: Bools = visited == (visited - firsts)[dataset.starts[dataset.subject_of]]
        late = firsts & begun
        mixed = late.any() and (firsts & ~begun).any()
        leads = (moving & early).any() or (mixed and not is_diagonal(self._forward.matrix(late)))
        if not (moving.any() or leads):
            return "VISIT", None
        steps = moving | rows.opens | opening
        gaps = np.diff(time[steps])[~opening[steps][1:]]
        return number(round(gaps[gaps > 0].min(), 10)), float(time[0]) if leads else None

    def _changing(self) -> Bools:
        """The records that do more to the variables than scale them."""
        code, variables = self._code, self._forward.variables
        before = np.array([code.on_data(x) for x in variables])
        after = np.array([code.on_data(code.following(x)) for x in variables])
        with np.errstate(all="ignore"):
            scale = 1 if self._forward.has_rest else before.sum(axis=0) / after.sum(axis=0)
            return np.asarray((abs(after * scale - before) > 1e-9).any(axis=0))


def _shared_letters(names: Sequence[str]) -> int:
    return len(list(takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))))


def _state_names(variables: Sequence[str], count: int) -> list[str]:
    """FWDR and FWDE give R and E."""
    start = _shared_letters(variables)
    end = _shared_letters([name[start:][::-1] for name in variables])
    stem = variables[0][:start]
    start = stem.rindex("_") + 1 if "_" in stem else start
    return [name[start : len(name) - end] for name in variables] * (len(variables) == count)
