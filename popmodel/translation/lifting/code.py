"""One record's code as terms, with their values on the data and at random points."""

import zlib
from functools import cached_property

import numpy as np

from popmodel.compiler.execution import Execution
from popmodel.compiler.graph import COMPARISONS, Node, ancestors
from popmodel.data.dataset import Dataset
from popmodel.language import flow
from popmodel.model import expressions as e
from popmodel.model import statements as s
from popmodel.model.arrays import Bools, Floats
from popmodel.model.model import Model
from popmodel.translation.generated import compared_values
from popmodel.translation.numbers import Values
from popmodel.translation.points import REACH, scattered_etas, scattered_values
from popmodel.translation.reading import Reading
from popmodel.translation.terms import Leaf, Terms, bare, exponential, leaves, reads

PROBES = 64
LAYOUT = {"ID", "TIME", "EVID", "MDV", "AMT", "NDREC", "LIREC", "NIREC"}
_MOST_TURNS, _MOST_PASSES = 1000, 1000


class UnliftableError(Exception):
    """The text says why the code is not what it looks like."""


class _Unrolling(Execution):
    """Notes where each statement is reached, and writes out loops of a known length."""

    def __init__(self, scope: Reading, code: s.Block) -> None:
        super().__init__(scope, code)
        self.reached: dict[int, Node] = {}

    def run(self, block: s.Block) -> None:
        for statement in block:
            self.reached[id(statement)] = self.scope.guard
            if isinstance(statement, s.While):
                self._unroll(statement)
            else:
                super().run((statement,))

    def _unroll(self, loop: s.While) -> None:
        for _ in range(_MOST_TURNS):
            if not (going := self.scope.lower(loop.condition).constant):
                break
            self.run(loop.body)
        if going != 0:
            raise UnliftableError(f"the DO WHILE on line {loop.span.line} has no fixed length")


class Code:
    """A leaf that is a variable stands for what the record before left in it."""

    def __init__(self, model: Model, dataset: Dataset) -> None:
        self.model, self.dataset, self.terms = model, dataset, Terms()
        self.dv, kinetics = self.terms.leaf("column", "DV"), model.kinetics
        columns = {name: self.terms.leaf("column", name) for name in dataset.columns}
        self.scope = scope = Reading(model, self.terms, columns)
        execution = _Unrolling(scope, model.code)
        execution.run(kinetics.pk + kinetics.des if kinetics else ())
        before = {name.name: value for name, value in scope.values.items()}
        execution.run(model.pred)
        self.reached = execution.reached
        self.values = {name.name: value for name, value in scope.values.items()}
        called = self.terms.leaf("supplied", "observation").equals(1)
        self._following = {
            name: called.where(value, before.get(name, self.terms.leaf("variable", name)))
            if kinetics and kinetics.error_calls == 0
            else value
            for name, value in self.values.items()
        }
        # The forward variables are given random values, and are not followed through the data.
        self.forward: list[Node] = []
        self._compared = compared_values(model)
        self.trace = Values(self._on_data)

    def following(self, variable: Node) -> Node:
        return self._following.get(variable.data.key, variable)

    def carried(self, node: Node) -> list[Node]:
        """The variables through which earlier records reach the node."""
        found = leaves([node], "variable")
        for variable in found:
            found += (x for x in leaves([self.following(variable)], "variable") if x not in found)
        return found

    def on_data(self, node: Node) -> Floats:
        return np.broadcast_to(self.trace(node), self.dataset.records)

    @cached_property
    def flags(self) -> Floats:
        """F_FLAG on each record."""
        meaning = ("PREDICTION", "LIKELIHOOD", "-2LL").index(self.model.y or "PREDICTION")
        return self.on_data(self.values.get("F_FLAG", self.terms.lift(meaning)))

    def likelihood(self, rows: Bools) -> Node:
        y = self.values["Y"]
        return exponential(y, -0.5) if (self.flags[rows] == 2).all() else y

    def probes(self, rows: Bools) -> Values:
        """Random points, at which each leaf is drawn by itself from its values on these rows."""
        return Values(lambda leaf: self._drawn(leaf, rows))

    def holders(self, rows: Bools) -> dict[Node, str]:
        """The `name` nodes whose variables, on these rows, end the record with their values."""
        loops = (x.body for x in s.walk(self.model.code) if isinstance(x, s.While))
        passing, found = {x.name for body in loops for x in flow.targets(body)}, {}
        for name, value in (x for x in self.values.items() if x[0] not in passing):
            found[self.terms.node("name", value, data=name)] = name
            while value.op == "select" and (holds := self.settled(value.args[0], rows)) is not None:
                value = value.args[1 if holds else 2]
                found[self.terms.node("name", value, data=name)] = name
        return {node: name for node, name in found.items() if node.op == "name"}

    def settled(self, condition: Node, rows: Bools) -> bool | None:
        """The condition's value, if the kind of record that these rows are decides it."""
        if reads(condition, [self.dv, *self.forward]) or leaves([condition], "THETA", "ETA", "A"):
            return None
        holds = self.on_data(condition) != 0
        if holds[rows].any() != holds[rows].all():
            return None
        # One that is the same on all records tests a covariate, unless it tests the layout.
        sources = [condition, *map(self.following, self.carried(condition))]
        covariates = {x.data.key for x in leaves(sources, "column")} - LAYOUT
        return bool(holds[rows].all()) if holds.any() != holds.all() or not covariates else None

    def tested_columns(self) -> list[Node]:
        tests = (x for x in ancestors(self.values.values()) if x.op in COMPARISONS)
        sides = (bare(side) for test in tests for side in test.args)
        return leaves((x for x in sides if x.op == "leaf"), "column")

    @cached_property
    def _points(self) -> tuple[Floats, Floats]:
        rng, parameters = np.random.default_rng(0), self.model.parameters
        values = [scattered_values(parameters, REACH, rng) for _ in range(PROBES)]
        return np.array(values), scattered_etas(parameters, PROBES, rng)

    def _drawn(self, leaf: Node, rows: Bools) -> Floats:
        (kind, key), rng = leaf.data, _stream(leaf.data)
        if kind in ("THETA", "ETA"):
            return self._points[kind == "ETA"][:, int(key) - 1]
        everywhere = self.on_data(leaf)
        drawn = rng.choice(everywhere[rows], PROBES)
        selects = np.ptp(everywhere[rows]) == 0 < np.ptp(everywhere)
        tested = self._compared.get(key) if kind == "column" else None
        if tested and not selects and key not in LAYOUT and leaf is not self.dv:
            drawn[::4] = rng.choice(tested, PROBES // 4)
        return drawn

    def _on_data(self, leaf: Node) -> Floats:
        dataset, parameters = self.dataset, self.model.parameters
        match leaf.data:
            case "column", name:
                return dataset.columns[name]
            case "THETA" | "ETA" as kind, number:
                return np.array(self._points[kind == "ETA"][0, int(number) - 1])
            case "OMEGA" | "SIGMA" as kind, places:
                row, column = (int(x) - 1 for x in places.split(","))
                return np.array(parameters.values[parameters.covariance_places(kind)[row, column]])
            case "supplied", "NEWIND":
                opens = np.isin(np.arange(dataset.records), dataset.starts)
                return np.where(opens, np.arange(dataset.records) > 0, 2.0)
            case "supplied", "A_0FLG" | "observation" as name:
                return (
                    dataset.restarts if name == "A_0FLG" else dataset.columns["EVID"] == 0
                ).astype(float)
            case "variable", _ if leaf not in self.forward:
                return self._followed(leaf)
            case ("EPS" | "MPAST", _) | ("supplied", "IREP"):
                return np.array(0.0)
            case "supplied", "MIXNUM" | "MIXEST":
                return np.array(1.0)
        return _stream(leaf.data).uniform(0.05, 0.25, dataset.records)

    def _followed(self, variable: Node) -> Floats:
        """Each pass over all records at once makes the values right one record further."""
        carried = [x for x in self.carried(variable) if x not in self.forward]
        values = {x: np.zeros(self.dataset.records) for x in carried}
        for _ in range(_MOST_PASSES):
            trace, before = self.trace.given(values), values
            values = {x: np.zeros(self.dataset.records) for x in carried}
            for x, own in values.items():
                own[1:] = np.broadcast_to(trace(self.following(x)), len(own))[:-1]
            if all(np.array_equal(values[x], before[x], equal_nan=True) for x in carried):
                break
        return values[variable]


def _stream(leaf: Leaf) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(repr(leaf).encode()))


def is_simulation(statement: s.If) -> bool:
    return any(isinstance(x, e.Builtin) and x.name == "ICALL" for x in s.walk(statement.condition))
