"""Which parameters and ETAs are in the units of an observed column, as the graph shows it."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from popmodel.compiler.execution import any_of
from popmodel.compiler.graph import Node, ancestors, arguments, substitute
from popmodel.compiler.likelihood import Likelihood
from popmodel.compiler.powers import collect, degree

_POWERS: dict[float, Literal["VAR", "SD"]] = {1.0: "VAR", 2.0: "SD"}  # In a variance.


class Unit(NamedTuple):
    place: int  # For an ETA, that of its variance.
    role: Literal["level", "effect", "SD", "VAR"]  # A level is alone in a mean but for slopes.
    column: str
    seen: Node
    slope: Node  # Of the mean, on each row.


def units(likelihood: Likelihood) -> Iterator[Unit]:
    record, one = likelihood.record, likelihood.graph.lift(1)
    for sighting in record.sightings:
        law, seen = sighting.law, any_of(sighting.seen)
        columns = [target.column.name for target in sighting.statement.targets]
        for name in ("MEAN", "MEDIAN", "LOCATION"):
            for column, mean in zip(columns, law.vector(name), strict=False):
                yield from _in_mean(likelihood, mean, column, seen)
        for role in _POWERS.values() if "MEDIAN" not in law.arguments else ():
            for column, spread in zip(columns, law.vector(role), strict=False):
                if spread.op == "parameter":
                    yield Unit(spread.data, role, column, seen, one)
    if record.outcome:
        yield from _in_mean(likelihood, record.outcome.value, "DV", likelihood.normal)
        for leaf in _leaves(likelihood.variance):
            found = collect(likelihood.variance, [leaf]) or {}
            for power, role in _POWERS.items() if leaf.op == "parameter" else ():
                if ((0, power),) in found and not _leaves(slope := found[((0, power),)]):
                    yield Unit(leaf.data, role, "DV", likelihood.normal, slope.sqrt())


def _in_mean(likelihood: Likelihood, mean: Node, column: str, seen: Node) -> Iterator[Unit]:
    variances = likelihood.model.parameters.covariance_places("OMEGA").diagonal()
    typical = substitute([mean], dict.fromkeys(likelihood.etas, mean.graph.lift(0)))[0]
    slopes = {}
    for leaf in (x for x in _leaves(mean) if x is not likelihood.world.group):
        found = collect(mean if leaf.op == "eta" else typical, [leaf])
        if found and degree(found) == 1 and not _leaves(found[((0, 1.0),)]):
            slopes[leaf] = found[((0, 1.0),)]
    constants = [x for x, slope in slopes.items() if x.op != "eta" and slope.constant is not None]
    for leaf, slope in slopes.items():
        level = constants == [leaf] and slope.constant == 1 and set(_leaves(typical)) <= set(slopes)
        place = int(variances[leaf.data]) if leaf.op == "eta" else leaf.data
        yield Unit(place, "level" if level else "effect", column, seen, slope)


def _leaves(root: Node) -> list[Node]:
    return [node for node in ancestors([root], arguments) if node.op in ("parameter", "eta")]
