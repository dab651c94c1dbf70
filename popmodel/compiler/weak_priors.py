"""The priors of the parameters that have no stated one.

Each place's location and scale are inputs, which follow the values, so new data compile nothing.
"""

from collections.abc import Collection, Iterator
from typing import Literal

import numpy as np

from popmodel.compiler.distributions import Student
from popmodel.compiler.graph import Node
from popmodel.compiler.priors import Term, free_covariances
from popmodel.compiler.scope import World
from popmodel.model.parameters import Parameters

DF = 3
_WIDEST_UNIFORM = 100  # Bounds further apart than this many times the value are a formality.

Kind = Literal["UNIFORM", "STUDENT", "VARIANCE", "CORRELATION", "DIRICHLET"]


def weak_kinds(
    parameters: Parameters, stated: Collection[int], variances: Collection[int]
) -> dict[int, Kind]:
    """`variances` are the THETAs that are known to be variances."""
    kinds: dict[int, Kind] = {}
    for place, theta in enumerate(parameters.thetas):
        if theta.upper - theta.lower <= _WIDEST_UNIFORM * max(abs(theta.value), 1):
            kinds[place] = "UNIFORM"
        else:
            kinds[place] = "VARIANCE" if place in variances and theta.lower >= 0 else "STUDENT"
    for at, *_ in free_covariances(parameters):
        for i, j in zip(*np.tril_indices(len(at)), strict=True):
            kinds[int(at[i, j])] = "VARIANCE" if i == j else "CORRELATION"
    kinds |= {k: "DIRICHLET" for k, x in enumerate(parameters.entries) if x.kind == "PMATRIX"}
    return {
        k: kind for k, kind in kinds.items() if k not in stated and not parameters.entries[k].fixed
    }


def weak_terms(world: World, kinds: dict[int, Kind]) -> Iterator[Term]:
    graph, entries = world.graph, world.parameters.entries
    # A uniform correlation is a covariance whose range grows with both of its SDs.
    powers = {
        int(row[i]): sum(not entries[k].structural for k in row)
        for at, *_ in free_covariances(world.parameters)
        for i, row in enumerate(at)
    }

    def student(place: int, value: Node) -> Term:
        location, scale = (graph.node("parameter", data=k * len(entries) + place) for k in (1, 2))
        law = Student(graph, {"LOCATION": [location], "SD": [scale], "DF": [graph.lift(DF)]})
        return Term((place,), law.log_pdf(value))

    for place, kind in kinds.items():
        value = world.parameter(place)
        if kind == "STUDENT":
            yield student(place, value)
        elif kind == "VARIANCE":
            yield student(place, value.sqrt())
            yield Term((place,), -0.5 * powers.get(place, 1) * value.log())
