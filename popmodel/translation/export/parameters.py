"""`$THETA`, `$OMEGA` and `$SIGMA`, with a THETA for each free element of a `$PMATRIX`."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from popmodel.compiler.graph import Node
from popmodel.model.arrays import Floats, Ints
from popmodel.model.parameters import CovarianceBlock, Parameters, ProbabilityMatrix, ThetaSpec
from popmodel.translation.blocks import statement
from popmodel.translation.formulas import number
from popmodel.translation.names import as_name
from popmodel.translation.terms import Terms, named, total

NEAR_ZERO = 0.001  # NONMEM cannot start an estimated THETA at 0.
_PLACEHOLDER = CovarianceBlock((0.0,), ("",), ("makes these population data",), fixed=True)


class Numbered:
    """A row of two probabilities has a THETA for one; a longer row has odds against its largest."""

    def __init__(self, source: Parameters, terms: Terms, needs_eta: bool) -> None:
        self._source, self._terms = source, terms
        self._extra: list[tuple[ThetaSpec, int, int | None]] = []  # With the places it is from.
        self.probabilities: dict[int, Node] = {}
        for matrix, places in source.matrix_places():
            for row, own in enumerate(places, 1):
                self._add_row(matrix, row, own)
        self.has_placeholder = needs_eta and not source.omega
        self.nudged = [k for k, x in enumerate(source.thetas, 1) if x.value == 0 and not x.fixed]

    def mapped(self, values: Floats) -> Floats:
        """The new model's values, from the source's."""
        count = len(self._source.thetas)
        extra = [values[a] / (1 if b is None else values[b]) for _, a, b in self._extra]
        variances = values[count : min(self.probabilities, default=len(values))]
        return np.concatenate([values[:count], extra, variances, [0] * self.has_placeholder])

    def text(self) -> Iterator[str]:
        thetas = [*map(_startable, self._source.thetas), *(theta for theta, _, _ in self._extra)]
        width = max((len(_theta(theta)) for theta in thetas), default=0)
        yield from ["", "$THETA"] * bool(thetas)
        for k, theta in enumerate(thetas, 1):
            yield from _commented(_theta(theta), width, k, theta.label, theta.comment)
        yield from _covariances(
            "OMEGA", (_PLACEHOLDER,) if self.has_placeholder else self._source.omega
        )
        yield from _covariances("SIGMA", self._source.sigma)

    def _add_row(self, matrix: ProbabilityMatrix, row: int, places: Ints) -> None:
        stratum = f"_{matrix.stratum[0]}{matrix.stratum[1]:g}" if matrix.stratum else ""
        labels = {int(at): f"{matrix.name}_{row}_{k}{stratum}" for k, at in enumerate(places, 1)}
        values = self._source.values
        shares = {at: self._terms.lift(values[at]) for at in labels}
        free = [at for at in labels if not self._source.entries[at].fixed]
        largest = max(free, key=lambda at: values[at], default=0)
        others = [at for at in free if at != largest]
        if len(others) == 1:
            spec = ThetaSpec(values[others[0]], 0, 1, label=labels[others[0]])
            shares[others[0]] = self._theta(spec, others[0], None)
            shares[largest] = 1 - shares[others[0]]
        elif others:
            against = f"odds against {labels[largest]}"
            specs = {
                at: ThetaSpec(values[at] / values[largest], 0, math.inf, False, labels[at], against)
                for at in others
            }
            odds = {at: self._theta(spec, at, largest) for at, spec in specs.items()}
            whole = named(1 / total(self._terms, [1, *odds.values()]), labels[largest])
            shares |= {largest: whole.args[0], **{at: x * whole for at, x in odds.items()}}
        self.probabilities |= {at: named(share, labels[at]) for at, share in shares.items()}

    def _theta(self, spec: ThetaSpec, place: int, against: int | None) -> Node:
        self._extra.append((replace(spec, value=float(f"{spec.value:.10g}")), place, against))
        return self._terms.leaf("THETA", len(self._source.thetas) + len(self._extra))


def _startable(theta: ThetaSpec) -> ThetaSpec:
    if theta.value or theta.fixed:
        return theta
    return replace(theta, value=min(NEAR_ZERO, theta.upper / 2))


def _theta(theta: ThetaSpec) -> str:
    if theta.fixed:
        return f"{number(theta.value)} FIX"
    lower = "-INF" if theta.lower == -math.inf else number(theta.lower)
    if theta.upper < math.inf:
        return f"({lower}, {number(theta.value)}, {number(theta.upper)})"
    return number(theta.value) if lower == "-INF" else f"({lower}, {number(theta.value)})"


def _commented(text: str, width: int, index: int, label: str, comment: str) -> list[str]:
    words = f" {index} {as_name(label)}".rstrip() + f" ; {comment}" * bool(comment)
    first, *others = statement(text, comment=words)
    if not others:
        return [first.replace(f"{text}  ;", f"{text:<{width}}  ;", 1)]
    # A record of values runs on over lines by itself.
    return [
        line if line.lstrip()[0] == ";" else line.removesuffix(" &") for line in (first, *others)
    ]


def _covariances(kind: str, blocks: tuple[CovarianceBlock, ...]) -> Iterator[str]:
    index, listing = 0, False
    for block, following in zip(blocks, (*blocks[1:], None), strict=False):
        plain = block.size == 1 and not block.same and not (following and following.same)
        fixed = " FIX" * block.fixed
        if not (plain and listing):
            option = f" BLOCK({block.size}){' SAME' if block.same else fixed}"
            yield from [""] * (index == 0) + [f"${kind}{'' if plain else option}"]
        for row in range(0 if block.same else block.size):
            own = slice(row * (row + 1) // 2, (row + 1) * (row + 2) // 2)
            text = " ".join(map(number, block.values[own])) + fixed * plain
            yield from _commented(
                text, 8, index + row + 1, block.labels[row], block.comments[own][-1]
            )
        index, listing = index + block.size, plain
