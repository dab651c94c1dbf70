"""A subject's log-likelihood given its ETAs, as a graph."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from popmodel.compiler import chain
from popmodel.compiler import functions as f
from popmodel.compiler.distributions import Demand, finite, normal_log_pdf, positive
from popmodel.compiler.execution import Sighting, any_of
from popmodel.compiler.graph import ROWS, Node, ancestors, dependents
from popmodel.compiler.mixture import class_shares
from popmodel.compiler.perception import Member, over_visit
from popmodel.compiler.record import Outcome, Record, emission_blocks, observed_columns
from popmodel.compiler.residuals import residual_given_group
from popmodel.compiler.scope import World
from popmodel.model.model import Model
from popmodel.model.statements import Block, Observed, walk


class Likelihood:
    """In a mixture, it is that of the world's class, times the class's probability."""

    def __init__(self, model: Model, world: World, interaction: bool = True) -> None:
        self.model, self.world, self.interaction = model, world, interaction
        self.graph = graph = world.graph
        self.etas = [graph.node("eta", data=k) for k in range(len(model.parameters.eta_names))]
        self.record = Record(model, world, [graph.lift(0) for _ in world.covariance("SIGMA")])
        self.record.close()
        self.checks, self.log_share = self.record.scope.checks, graph.lift(0)
        if model.mixture:
            shares, checks = class_shares(model.mixture, world)
            self.checks += checks
            self.log_share = f.pick(world.group, shares).log()
        # Whether the row is an observation of a normal Y; and if so its residual and variance.
        self.normal = self.residual = self.variance = graph.lift(0)
        self.eps_slopes = self.record.residual_slopes() if model.y else []
        self.interacts = bool(dependents(self.eps_slopes, self.etas))
        if self.interacts and not interaction:
            typical = Record(model, world.another(typical=True), self.record.scope.eps)
            self.eps_slopes = typical.residual_slopes()
            typical.close()
        self.own, *perceived = (
            [self._emission(member, block, state, names) for state in range(1, len(names) + 1)]
            for member, (block, names) in enumerate(emission_blocks(model))
        )
        opens, closes = self.world.columns["visits"], self.world.columns["closes"]
        self.members = [
            Member(matrix, [over_visit(emission, opens, closes) for emission in emissions])
            for matrix, emissions in zip(self.record.perceptions, perceived, strict=True)
        ]
        self.emissions = self.with_members(self.own, self.members)
        self.density, self.vital = self.summed(self.emissions)

    def with_members(self, own: Sequence[Node], members: Sequence[Member]) -> list[Node]:
        """Each hidden state's log emission, with the members' perceived states summed out."""
        closes, mixtures = self.world.columns["closes"], [x.log_mixtures() for x in members]
        return [
            emission + closes.where(self.graph.sum(terms), 0)
            for emission, *terms in zip(own, *mixtures, strict=True)
        ]

    def summed(self, emissions: Sequence[Node]) -> tuple[Node, list[Node]]:
        """The log-likelihood with these log emissions, and nodes whose NaN would spoil it."""
        density, vital = emissions[0].apply("total"), list[Node]()
        if self.record.dynamics:
            density, vital = chain.log_likelihood(self.record.dynamics, emissions)
        return density + self.log_share, vital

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

    def _emission(self, member: int, block: Block, state: int, states: Sequence[str]) -> Node:
        scope, columns, terms = self.record.scope, self.world.columns, []
        reached = {name: self.graph.lift(0) for name in observed_columns(self.model)}
        for sighting in (x for x in self.record.sightings if x.member != member):
            for target, here in zip(sighting.statement.targets, sighting.seen, strict=True):
                reached[target.column.name] |= here
        for sighting in self.record.sightings:
            if (sighting.member, sighting.state) == (member, state):
                terms.append(self._sighted(sighting, reached))
        targets = {x.column.name: x for x in reversed(list(walk(block))) if isinstance(x, Observed)}
        for name, here in reached.items():
            known = columns.get(f"known {name}", self.graph.lift(1))
            with scope.only(columns["observable"] & known & ~here):
                if name == "DV" and self.record.outcome:
                    if member == 0:
                        terms.append(scope.guard.where(self._outcome(self.record.outcome), 0))
                elif name in targets:
                    where = f" in state {states[state - 1]}" * bool(self.model.chain)
                    complaint = f"{name} is {{}}, and no statement observes it{where}"
                    demand = Demand(self.graph.lift(0), columns[name], complaint)
                    scope.demand(demand, targets[name].span)
        return self.graph.sum(terms)

    def _sighted(self, sighting: Sighting, reached: dict[str, Node]) -> Node:
        """A statement's log density. Notes in `reached` where it observes each of its columns."""
        scope, law, seen, span = (
            self.record.scope,
            sighting.law,
            sighting.seen,
            sighting.statement.span,
        )
        names = [target.column.name for target in sighting.statement.targets]
        values = [self.world.columns[name] for name in names]
        with scope.only(any_of(seen)):
            for demand in law.support(values):
                complaint = demand.complaint.replace("the observation", names[0])
                scope.demand(demand._replace(complaint=complaint), span)
        for name, value, here in zip(names, values, seen, strict=True):
            twice = f"{name} is {{}}, and a second statement observes it"
            with scope.only(here):
                scope.demand(Demand(~reached[name], value, twice), span)
            reached[name] |= here
        return any_of(seen).where(law.log_density(values, seen), 0)

    def _outcome(self, outcome: Outcome) -> Node:
        scope, (y, flag, span) = self.record.scope, outcome
        residual = self.world.columns.get("DV", self.graph.lift(math.nan)) - y
        scope.demand(Demand(f.is_whole(flag, 0, 2), flag, "F_FLAG is {}, not 0, 1 or 2"), span)
        scope.demand(finite(y, "Y"), span)
        with scope.only(flag.equals(0)):
            self.normal, sigma = scope.guard, self.world.covariance("SIGMA")
            new_group = self.world.columns.get("new L2", self.graph.lift(1))
            self.residual, self.variance = residual_given_group(
                residual, self.eps_slopes, sigma, self.normal, new_group
            )
            scope.demand(positive(self.variance, "the residual variance"), span)
        with scope.only(flag.equals(1)):
            scope.demand(positive(y, "the likelihood Y", or_zero=True), span)
        return f.pick(flag + 1, [normal_log_pdf(self.residual, self.variance), y.log(), -0.5 * y])
