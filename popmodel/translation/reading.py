"""A model's expressions as terms."""

from collections.abc import Mapping

from popmodel.compiler.graph import Node
from popmodel.compiler.inputs import Pattern
from popmodel.compiler.scope import Scope, World
from popmodel.model import expressions as e
from popmodel.model.kinetics import Kinetics
from popmodel.model.model import Model
from popmodel.translation.terms import Terms, named

# The compiler would break these into their parts.
_WHOLE = {
    "**": "pow",
    **{name: name for name in e.FUNCTIONS if name.startswith("P")},
    **{name: name for name in ("GAMLN", "LOGIT", "MAX", "MIN")},
}


class Reading(Scope):
    """A variable that is read before it is assigned is a leaf."""

    def __init__(
        self,
        model: Model,
        terms: Terms,
        columns: Mapping[str, Node],
        probabilities: Mapping[int, Node] = {},
    ) -> None:
        """`probabilities` are the elements of each `$PMATRIX`, by their places."""
        states, pattern = len(model.chain.states) if model.chain else 1, Pattern(True, False, True)
        group = terms.leaf("supplied", "MIXNUM")
        world = World(terms, model.parameters, columns, states, pattern, group, probabilities)
        super().__init__(world, [])
        self.terms = terms
        self.time, self.prediction = (terms.leaf("supplied", name) for name in "TF")

    def read(self, name: e.Variable | e.Column) -> Node:
        if isinstance(name, e.Variable) and name not in self.values:
            return self.terms.leaf("variable", name.name)
        return super().read(name)

    def lower(self, expression: e.Expression) -> Node:
        match expression:
            case e.Variable(name):
                return named(self.read(expression), name)
            case e.Theta(number) | e.Eta(number) | e.Eps(number):
                return self.terms.leaf(type(expression).__name__.upper(), number)
            case e.Amount(number):
                return self.terms.leaf("A", number)
            case e.Passed(number):
                return self.terms.leaf("MPAST", number)
            case e.Covariance(kind, row, column):
                return self.terms.leaf(kind, f"{row},{column}")
            case e.Builtin(name) if name not in ("STATE", "ICALL", "T", "F"):
                return self.terms.leaf("supplied", name)
            case e.Call(function, operands) if function in _WHOLE:
                return self.terms.node(_WHOLE[function], *map(self.lower, operands))
        return super().lower(expression)

    def linear_changes(self, kinetics: Kinetics) -> list[Node]:
        """The derivative of each amount under the system's first-order flows."""
        changes = [self.terms.lift(0) for _ in range(len(kinetics.compartments) + 1)]
        moved = [self.lower(x.constant) * self.terms.leaf("A", x.source) for x in kinetics.flows]
        for flow, amount in zip(kinetics.flows, moved, strict=True):
            changes[flow.target - 1] += amount
        for flow, amount in zip(kinetics.flows, moved, strict=True):
            changes[flow.source - 1] -= amount
        return changes[:-1]
