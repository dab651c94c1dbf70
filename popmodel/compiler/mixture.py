"""`$MIX`: subjects fall into classes, which the code tells apart by MIXNUM."""

from dataclasses import replace

from popmodel.compiler.distributions import probability, sums_to_one
from popmodel.compiler.execution import Execution
from popmodel.compiler.graph import Node
from popmodel.compiler.scope import Check, Scope, World
from popmodel.model.model import Mixture
from popmodel.model.statements import Assign, walk


def class_shares(mixture: Mixture, world: World) -> tuple[list[Node], list[Check]]:
    """Each class's probability, from the subject's first row, and the checks on them."""
    graph = world.graph
    first = {
        name: graph.node("covariate", data=node.data) if node.op == "column" else node
        for name, node in world.columns.items()
    }
    scope = Scope(replace(world, columns=first), [])
    # No row comes before this code, so a variable that it has not yet set is zero.
    scope.values = {x.target: graph.lift(0) for x in walk(mixture.code) if isinstance(x, Assign)}
    Execution(scope, mixture.code).run(mixture.code)
    shares = [scope.lower(share) for share in mixture.shares]
    for number, (share, written) in enumerate(zip(shares, mixture.shares, strict=True), 1):
        scope.demand(probability(share, f"P({number})"), written.span)
    scope.demand(sums_to_one(shares, "the classes' probabilities"), mixture.span)
    return shares, scope.checks
