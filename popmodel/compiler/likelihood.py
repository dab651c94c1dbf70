"""A subject's log-likelihood given its ETAs, as a graph."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from popmodel.compiler import chain
from popmodel.compiler import functions as f
from popmodel.compiler.distributions import Demand, finite, normal_log_pdf, positive
from popmodel.compiler.execution import any_of
from popmodel.compiler.graph import ROWS, Node, ancestors, dependents
from popmodel.compiler.inputs import Shape
from popmodel.compiler.record import Outcome, Record, observed_columns
from popmodel.compiler.scope import World
from popmodel.model.model import Model


class Likelihood:
    def __init__(self, model: Model, shape: Shape) -> None:
        self.model, self.world = model, World.of(model, shape)
        self.graph = graph = self.world.graph
        self.etas = [graph.node("eta", data=k) for k in range(len(model.parameters.eta_names))]
        eps = [graph.lift(0) for _ in self.world.covariance("SIGMA")]
        self.record = Record(model, self.world, eps)
        self.variance = self.record.residual_variance() if model.y else graph.lift(0)
        self.normal = graph.lift(0)  # Whether the row is an observation of a normal Y.
        self.emissions = [self._emission(state) for state in range(1, self.world.states + 1)]
        self.record.close()
        self.checks = self.record.scope.checks
        self.density, self.vital = self.summed(self.emissions)

    def summed(self, emissions: Sequence[Node]) -> tuple[Node, list[Node]]:
        """The log-likelihood with these log emissions, and nodes whose NaN would spoil it."""
        if self.record.dynamics:
            return chain.log_likelihood(self.record.dynamics, emissions)
        return emissions[0].apply("total"), []

    @cached_property
    def checked(self) -> Node:
        """The log-likelihood, or NaN if a check fails on any row."""
        on_rows, failures = defaultdict(list), []
        for check in self.checks:
            if check.demand.holds.varies & ROWS:
                on_rows[check.fails.varies].append(check.fails)
            else:  # Made once for the subject, if any of its rows asks for it.
                failures.append((check.guard.apply("total") > 0) & ~check.demand.holds)
        failures += [any_of(group).apply("total") for group in on_rows.values()]
        return self.density + self.graph.sum(failures).where(math.nan, 0)

    @cached_property
    def smooth(self) -> bool:
        """Whether the likelihood is continuous in the ETAs."""
        used = set(ancestors([self.density]))
        jumps = [x for x in self.record.scope.jumps if x in used or x.op == "item"]
        return not dependents(jumps, self.etas)

    def _emission(self, state: int) -> Node:
        scope, columns, terms = self.record.scope, self.world.columns, []
        reached = {name: self.graph.lift(0) for name in observed_columns(self.model)}
        for statement, _, law, seen in (x for x in self.record.sightings if x.state == state):
            names = [target.column.name for target in statement.targets]
            values = [columns[name] for name in names]
            terms.append(any_of(seen).where(law.log_density(values, seen), 0))
            with scope.only(any_of(seen)):
                for demand in law.support(values):
                    complaint = demand.complaint.replace("the observation", names[0])
                    scope.demand(demand._replace(complaint=complaint), statement.span)
            for name, here in zip(names, seen, strict=True):
                twice = f"{name} is {{}}, and a second statement observes it"
                with scope.only(here):
                    scope.demand(Demand(~reached[name], columns[name], twice), statement.span)
                reached[name] |= here
        for name, here in reached.items():
            known = columns.get(f"known {name}", self.graph.lift(1))
            with scope.only(columns["observable"] & known & ~here):
                if name == "DV" and self.record.outcome:
                    terms.append(scope.guard.where(self._outcome(self.record.outcome), 0))
                else:
                    self._unobserved(name, state)
        return self.graph.sum(terms)

    def _unobserved(self, name: str, state: int) -> None:
        targets = (target for x in self.model.observations for target in x.targets)
        span = next(target.span for target in targets if target.column.name == name)
        where = f" in state {self.model.chain.states[state - 1]}" if self.model.chain else ""
        complaint = f"{name} is {{}}, and no statement observes it{where}"
        demand = Demand(self.graph.lift(0), self.world.columns[name], complaint)
        self.record.scope.demand(demand, span)

    def _outcome(self, outcome: Outcome) -> Node:
        scope, (y, flag, span) = self.record.scope, outcome
        residual = self.world.columns.get("DV", self.graph.lift(math.nan)) - y
        scope.demand(Demand(f.is_whole(flag, 0, 2), flag, "F_FLAG is {}, not 0, 1 or 2"), span)
        scope.demand(finite(y, "Y"), span)
        with scope.only(flag.equals(0)):
            self.normal = scope.guard
            scope.demand(positive(self.variance, "the residual variance"), span)
        with scope.only(flag.equals(1)):
            scope.demand(positive(y, "the likelihood Y", or_zero=True), span)
        return f.pick(flag + 1, [normal_log_pdf(residual, self.variance), y.log(), -0.5 * y])
