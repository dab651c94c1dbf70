"""The ways to relabel a model's states that leave its likelihood as it is."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product

import numpy as np

from popmodel.model import priors as p
from popmodel.model.arrays import Floats, Ints
from popmodel.model.expressions import Probability, Theta
from popmodel.model.forms import Forms, Slot
from popmodel.model.model import Chain, Model
from popmodel.model.statements import walk

_MOST_LISTED = 5040  # More relabellings than this are searched a step at a time.
_MOST_TRIES = 5000  # In the search for any one relabelling.


@dataclass(frozen=True)
class Relabelling:
    """Each array says, counting from zero, which old item takes each place."""

    states: Ints
    members: tuple[Ints, ...]
    places: Ints  # Of the flat vector. `apply` also allows for the share that $INITIAL leaves out.
    etas: Ints
    _group: "Relabellings"
    _code: Ints

    def apply(self, values: Floats) -> Floats:
        """The same likelihood's parameters under the new labels, along the last axis."""
        return self._group.moved(values, self._code)


class Relabellings:
    """Iterates from the identity. There may be far too many to list: see `count` and `align`.

    A code is one permutation of the flat vector, the share left out, the ETAs and all the states.
    """

    def __init__(self, model: Model, priors: bool) -> None:
        chain, self._entries = model.chain, len(model.parameters.entries)
        self._sizes = [len(model.parameters.eta_names), len(chain.states) if chain else 1]
        self._sizes += [len(member.states) for member in model.perceptions]
        self._identity = np.arange(self._entries + 1 + sum(self._sizes))
        self._logits = bool(chain and chain.initial.form == "LOGITS")
        search = _Search(model, chain, priors, self._sizes[1:]) if chain else None
        self._starts = search.forms.starts if search else []
        # Every relabelling is one product of a code from each level (Sims 1970).
        self._levels = [[self._identity, *codes] for codes in search.levels()] if search else []
        self.count = math.prod(map(len, self._levels))

    def __iter__(self) -> Iterator[Relabelling]:
        return map(self._decoded, self._codes())

    def nearest(self, values: Floats, target: Floats, scales: Floats) -> Relabelling:
        """That which brings the values closest to the target, in units of `scales`."""
        return self._decoded(self._closest(values[None], target, scales)[0])

    def align(self, draws: Floats, target: Floats, scales: Floats) -> tuple[Floats, Ints]:
        """Each row under its `nearest` relabelling, and the old state that takes each label."""
        codes = self._closest(draws, target, scales)
        return self.moved(draws, codes), codes[:, -sum(self._sizes[1:]) :] - self._first_state

    def orbits(self) -> Ints:
        """For each place in the flat vector, the first of those that it can trade with."""
        least = self._identity.copy()
        for code in [code for level in self._levels for code in level] * 3:
            least = np.minimum(least, least[code])
        return least[: self._entries]

    def moved(self, values: Floats, codes: Ints) -> Floats:
        left_out = 1 - values[..., self._starts].sum(axis=-1, keepdims=True)
        whole = np.concatenate([values, left_out * (not self._logits)], axis=-1)
        order = np.broadcast_to(codes[..., : self._entries + 1], whole.shape)
        whole = np.take_along_axis(whole, order, axis=-1)
        whole[..., self._starts] -= whole[..., -1:] * self._logits
        return whole[..., :-1]

    @property
    def _first_state(self) -> int:
        return self._entries + 1 + self._sizes[0]

    def _codes(self) -> Iterator[Ints]:
        for factors in product(*self._levels):
            yield reduce(np.take, factors, self._identity)

    def _decoded(self, code: Ints) -> Relabelling:
        parts = np.split(code[self._entries + 1 :], np.cumsum(self._sizes)[:-1])
        etas, states, *members = (part - part.min(initial=len(code)) for part in parts)
        places = code[: self._entries].copy()
        places[places == self._entries] = code[self._entries]
        return Relabelling(states, tuple(members), places, etas, self, code)

    def _closest(self, draws: Floats, target: Floats, scales: Floats) -> Ints:
        listed = self.count <= min(_MOST_LISTED, 2e6 / len(draws))
        moves = np.array([*self._codes()] if listed else [x for xs in self._levels for x in xs])
        weights = np.append(np.where(scales > 0, scales, np.inf), np.inf) ** -2.0
        weights[self._starts] = 0
        back = np.argsort(moves[:, : self._entries + 1], axis=1)
        squared, linear = weights[back].T, -2 * (weights * np.append(target, 0))[back].T
        codes, going = np.tile(self._identity, (len(draws), 1)), np.arange(len(draws))
        padded = np.pad(draws, ((0, 0), (0, 1)))
        for _ in range(1 if listed else 4 * len(self._levels)):
            now = np.take_along_axis(padded[going], codes[going, : self._entries + 1], axis=1)
            best = np.argmin(now**2 @ squared + now @ linear, axis=1)
            codes[going] = np.take_along_axis(codes[going], moves[best], axis=1)
            going = going[best > 0]
        return codes


def relabellings(model: Model, priors: bool = False) -> Relabellings:
    """With `priors`, only those that also leave the stated priors as they are."""
    return Relabellings(model, priors)


class _Search:
    """Assigns one state after another, and matches the blanks of the slots that each completes."""

    def __init__(self, model: Model, chain: Chain, priors: bool, sizes: Sequence[int]) -> None:
        self.parameters, self.forms = model.parameters, Forms(model, chain)
        self.owners = np.repeat(np.arange(len(sizes)), sizes).tolist()
        self.kinds = _kinds(model, self.forms.starts, priors)
        self.completed: dict[int, list[Slot]] = defaultdict(list)
        for slot in self.forms.slots:
            self.completed[max(slot[1], default=0)].append(slot)
        self.rows = [row.tolist() for _, at in self.parameters.matrix_places() for row in at]
        self.tries = 0

    def levels(self) -> Iterator[list[Ints]]:
        """For each state, relabellings that keep those before it and put another in its place."""
        kept: dict[int, int] = {}
        for state, owner in enumerate(self.owners):
            found = []
            for other in range(state + 1, len(self.owners)):
                self.tries = 0
                if self.owners[other] == owner:
                    found.append(self._extend([*range(state), other], kept))
            if codes := [code for code in found if code is not None]:
                yield codes
            kept = self._match(list(range(state + 1)), kept) or {}

    def _extend(self, order: list[int], known: dict[int, int]) -> Ints | None:
        self.tries += 1
        matched = self._match(order, known)
        if matched is None or self.tries > _MOST_TRIES:
            return None
        state = len(order)
        if state == len(self.owners):
            return self._code(order, matched)
        left = [k for k, x in enumerate(self.owners) if x == self.owners[state] and k not in order]
        codes = (self._extend([*order, k], matched) for k in sorted(left, key=state.__ne__))
        return next((code for code in codes if code is not None), None)

    def _match(self, order: list[int], known: dict[int, int]) -> dict[int, int] | None:
        matched, slots = dict(known), self.forms.slots
        for part, states in self.completed[len(order) - 1]:
            mine, other = slots[part, states], slots[part, tuple(order[k] for k in states)]
            if mine.shape != other.shape:
                return None
            for a, b in zip(mine.blanks, other.blanks, strict=True):
                if matched.setdefault(a, b) != b or self.kinds[a] != self.kinds[b]:
                    return None
        return matched

    def _code(self, order: list[int], matched: dict[int, int]) -> Ints | None:
        """Takes along the rest of each `$PMATRIX` row, and the variances of the ETAs."""
        places = np.array([matched.get(k, k) for k in range(len(self.kinds))])
        for row in self.rows:
            taken = {matched[k] for k in row if k in matched}
            target = next((other for other in self.rows if taken and taken <= set(other)), row)
            spare = [k for k in target if k not in taken]
            if len(spare) != len(row) - len(taken):
                return None
            places[[k for k in row if k not in matched]] = spare
        first, omega = len(self.parameters.entries) + 1, self.parameters.covariance_places("OMEGA")
        places[omega] = omega[np.ix_(places[first:] - first, places[first:] - first)]
        alike = all(self.kinds[a] == self.kinds[b] for a, b in enumerate(places))
        if (
            not alike
            or len(set(places)) < len(places)
            or any(places[a] != b for a, b in matched.items())
        ):
            return None
        return np.append(places, len(places) + np.array(order))


def _kinds(model: Model, starts: Sequence[int], priors: bool) -> list[Hashable]:
    """Only blanks of the same kind can trade places."""
    parameters = model.parameters
    kinds: list[Hashable] = [(x.kind, x.fixed and (x.value,)) for x in parameters.entries]
    for place, theta in enumerate(parameters.thetas):
        kinds[place] = kinds[place], theta.lower, theta.upper
    left_out = kinds[starts[0]] if starts else None
    for block, at in parameters.block_places("OMEGA"):
        for tied in at.flat if any(x.same for x in parameters.omega) else ():
            kinds[tied] = int(tied), block.same
    for place, stated in _stated(model) if priors else ():
        kinds[place] = kinds[place], stated
    return [*kinds, left_out, *["ETA"] * len(parameters.eta_names)]


def _stated(model: Model) -> Iterator[tuple[int, Hashable]]:
    """What the priors say of each place. One that a prior refers to cannot move."""
    parameters = model.parameters
    matrices = list(parameters.matrix_places())
    for prior in model.priors:
        match prior:
            case p.ThetaPrior(theta, distribution):
                yield theta - 1, distribution
            case p.DirichletPrior(matrix, concentrations):
                yield from zip(matrices[matrix][1].flat, sum(concentrations, ()), strict=True)
            case p.WishartPrior(kind, block, df, scale):
                at = list(parameters.block_places(kind))[block][1]
                yield from ((int(at[i, j]), (df, scale[i][j])) for i, j in np.ndindex(at.shape))
            case p.NormalPrior(thetas):
                yield from ((theta - 1, theta) for theta in thetas)
    for node in walk(model.priors):
        if isinstance(node, Theta):
            yield node.number - 1, node
        elif isinstance(node, Probability):
            yield from ((int(k), k) for x, at in matrices if x.name == node.matrix for k in at.flat)
