"""From each state's density on each kind of record to `~` statements."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from popmodel.compiler.graph import Node, ancestors
from popmodel.model.arrays import Bools, Floats
from popmodel.translation.lifting.code import LAYOUT, Code
from popmodel.translation.lifting.densities import Recogniser
from popmodel.translation.lifting.lift import Density, Emission
from popmodel.translation.lifting.rows import selections
from popmodel.translation.lifting.settling import settled
from popmodel.translation.numbers import agree
from popmodel.translation.terms import at, bare, leaves, reads


class Case(NamedTuple):
    """Some records, and the density of each state on them."""

    rows: Bools
    densities: Sequence[Node]


def layouts(code: Code, parts: Sequence[Case]) -> Iterator[dict[str, Case]]:
    """Each choice of selectors under which all records of a selector have the same densities."""
    for selection in selections(code, np.any([part.rows for part in parts], axis=0)):
        cases = {}
        for selector, rows in selection.items():
            first, *others = (part.densities for part in parts if (part.rows & rows).any())
            probes = code.probes(rows)
            pairs = (pair for other in others for pair in zip(first, other, strict=True))
            if all(agree(probes(a), probes(b)) for a, b in pairs):
                cases[selector] = Case(rows, first)
        if len(cases) == len(selection):
            yield cases


def as_written(code: Code, cases: dict[str, Case]) -> list[Emission]:
    return [
        Emission(state, selector, Density((code.dv,), "LOGLIK", {"VALUE": [_logarithm(density)]}))
        for selector, case in cases.items()
        for state, density in enumerate(case.densities)
    ]


def _logarithm(density: Node) -> Node:
    return bare(density).args[0] if bare(density).op == "exp" else density.log()


class Naming:
    def __init__(self, code: Code) -> None:
        self._code = code
        self._earlier = code.terms.leaf("previous", "DV")
        self.notes: dict[str, None] = {}

    def emissions(self, cases: dict[str, Case]) -> list[Emission] | None:
        """None unless every density has a name."""
        silent = [x for x, case in cases.items() if all(e.constant == 1 for e in case.densities)]
        waiting = cases[silent[0]].rows if len(silent) == 1 else None
        found: list[Emission] = []
        for selector, case in cases.items():
            for state, density in enumerate(case.densities if selector not in silent else ()):
                if not (named := self._named(density, case.rows, waiting)):
                    return None
                for one in (part for whole in named for part in self._apart(whole)):
                    early = one.columns == (self._earlier,)
                    own = one._replace(columns=(self._code.dv,)) if early else one
                    found.append(Emission(state, silent[0] if early else selector, own))
        return found if {x.selector for x in found} == set(cases) else None

    def _named(self, density: Node, rows: Bools, waiting: Bools | None) -> list[Density]:
        """`waiting` are the records whose DV is only kept, to be scored with these."""
        code = self._code
        rows = _complete(code, density, rows, self._outcomes(density, rows))
        outcomes = self._outcomes(density, rows)
        density, probes = settled(code, density, rows, outcomes), code.probes(rows)
        pools = {x: code.on_data(x)[rows] for x in outcomes}
        if waiting is not None:
            pools = {self._earlier: code.on_data(code.dv)[waiting], **pools}
            probes = probes.given({self._earlier: code.probes(waiting)(code.dv)[::-1]})
            density = self._with_earlier(density, rows, waiting)
        recogniser = Recogniser(density, probes, pools)
        if recogniser.complete():
            return recogniser.found
        if factor := recogniser.constant_factor():
            names = " and ".join(dict.fromkeys(x.name for x in recogniser.found))
            cause = f"The density is {factor:.9g} times that of {names}"
            self.notes[
                f"{cause}, as if a constant were rounded or left out, so it keeps no name."
            ] = None
        return []

    def _outcomes(self, density: Node, rows: Bools) -> list[Node]:
        """DV, and the other columns that change within subjects on these rows."""
        code = self._code
        later = ~_changes(code.dataset.subject_of[rows].astype(float))
        columns = (x for x in leaves([density], "column") if x.data.key not in {*LAYOUT, "DV"})
        return [code.dv, *(x for x in columns if _changes(code.on_data(x)[rows])[later].any())]

    def _with_earlier(self, density: Node, rows: Bools, waiting: Bools) -> Node:
        code, seeds = self._code, [self._code.dv, *leaves([density], "variable")]
        kept = {x: settled(code, code.following(x), waiting, seeds) for x in seeds[1:]}
        kept = {x: at(y, {code.dv: self._earlier}) for x, y in kept.items() if reads(y, [code.dv])}
        return at(settled(code, density, rows, list(kept)), kept)

    def _apart(self, density: Density) -> list[Density]:
        """A normal pair on two records is the first's distribution, and the second's given it."""
        if len(density.columns) != 2 or density.columns[0] is not self._earlier:
            return [density]
        given = {key: [x for x in row if x is not None] for key, row in density.arguments.items()}
        means, (link,) = given["MEAN"], given["CORR"]
        sd = given.get("SD") or [variance.sqrt() for variance in given["VAR"]]
        mean = means[1] + link * sd[1] / sd[0] * (self._earlier - means[0])
        spread = sd[1] * (1 - link * link).sqrt()
        return [
            Density(density.columns[:1], "NORMAL", {"MEAN": means[:1], "SD": sd[:1]}),
            Density(density.columns[1:], "NORMAL", {"MEAN": [mean], "SD": [spread]}),
        ]


def _changes(values: Floats) -> Bools:
    changes: Bools = values != np.roll(values, 1)
    return changes


def _complete(code: Code, density: Node, rows: Bools, outcomes: Sequence[Node]) -> Bools:
    """Without the records on which a flag says that an outcome, read as 0, is missing."""
    for node in ancestors([density]):
        if node.op == "select" and not leaves(node.args[:1], "THETA", "ETA", "variable"):
            holds = code.on_data(node.args[0]) != 0
            for arm, taken in zip(node.args[1:], (holds, ~holds), strict=True):
                empty = (x for x in outcomes if not code.on_data(x)[rows & taken].any())
                skips = any(reads(node, [x]) and not reads(node.args[0], [x]) for x in empty)
                if skips and arm.constant is not None and (rows & ~taken).any():
                    rows = rows & ~taken
    return rows
