"""The three ways to a likelihood: exactly, by sampling the ETAs, or by NONMEM's approximations."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from popmodel.compiler.engine import Engine
from popmodel.compiler.graph import dependents
from popmodel.estimation.conditional import Conditional
from popmodel.estimation.estimate import Individuals
from popmodel.estimation.exact import Exact
from popmodel.estimation.marginal import measure
from popmodel.estimation.maximise import DIFFERENCED, EXACT, Optimum, Search
from popmodel.estimation.sampler import Sampler
from popmodel.estimation.space import Point, Space
from popmodel.model.arrays import Floats, Ints
from popmodel.model.diagnostics import Diagnostic, refuse
from popmodel.model.model import Estimation

_CLASSICAL = ("FO", "FOCE", "LAPLACE", "ITS")


class Route(ABC):
    name: str
    sampler: Sampler | None = None

    def __init__(self, engine: Engine, space: Space, options: Estimation) -> None:
        self.engine, self.space, self.options = engine, space, options

    @abstractmethod
    def maximise(self, search: Search, x: Floats) -> Optimum: ...

    @abstractmethod
    def individuals(self, point: Point) -> Individuals: ...

    def _individuals(
        self,
        point: Point,
        minus2ll: Floats,
        modes: Floats,
        covariances: Floats,
        classes: Ints | None = None,
    ) -> Individuals:
        """With the modes as the means, and no Monte Carlo error."""
        engine = self.engine
        if engine.class_count > 1 and classes is None:
            classes = engine.likeliest_classes(point.values, modes)
        constants = math.log(2 * math.pi) * engine.normal_observations(point.values, modes)
        ofv, zeros = minus2ll - constants * (not self.options.two_pi), np.zeros(len(modes))
        return Individuals(modes, covariances, modes, minus2ll, ofv, zeros, classes)


class Direct(Route):
    """No ETA has a variance."""

    name = "ML"

    def maximise(self, search: Search, x: Floats) -> Optimum:
        precision = DIFFERENCED if self.engine.programs.differenced else EXACT
        return search.directly(Exact(self.engine, self.space), x, precision)

    def individuals(self, point: Point) -> Individuals:
        zeros = self.engine.zero_etas()
        minus2ll = -2 * self.engine.log_likelihoods(point.values, zeros)
        return self._individuals(point, minus2ll, zeros, zeros[:, :, None] * zeros[:, None, :])


class Sampled(Route):
    sampler: Sampler

    def __init__(self, space: Space, options: Estimation, sampler: Sampler) -> None:
        super().__init__(sampler.engine, space, options)
        self.name, self.sampler = "IMP" if options.method == "IMP" else "SAEM", sampler

    def maximise(self, search: Search, x: Floats) -> Optimum:
        x = search.by_saem(self.sampler, x) if self.name == "SAEM" else x
        return search.by_sampling(self.sampler, x)

    def individuals(self, point: Point) -> Individuals:
        modes, factor = self.sampler.modes(point), point.factor
        found = measure(self.sampler, point, self.options.draws or 0)
        covariances = factor @ found.covariances @ factor.T
        return replace(
            self._individuals(point, -2 * found.log_likelihoods, modes, covariances),
            means=found.means @ factor.T,
            mc_se=2 * np.sqrt(found.variances),
            invalid=float(found.invalid.mean()),
        )


class Approximated(Route):
    def __init__(
        self, engine: Engine, space: Space, options: Estimation, point: Point, etas: Floats | None
    ) -> None:
        super().__init__(engine.with_interaction(options.interaction), space, options)
        self._method = options.method
        if options.method == "ITS":  # It iterates toward the minimum of the same function.
            self._method = "FOCE" if _all_normal(engine) else "LAPLACE"
        interacts = options.interaction and engine.model.y == "PREDICTION"
        self.name = options.method + "-I" * (interacts and options.method in ("FOCE", "LAPLACE"))
        own = engine if options.method == "FO" else self.engine
        self._objective = Conditional(own, space, self._method, point, etas, options.eta_starts)

    def maximise(self, search: Search, x: Floats) -> Optimum:
        objective = self._objective
        if self._method == "FO":
            return search.directly(objective, x, DIFFERENCED)
        objective.search_again(False)  # Far from the optimum, other modes are not worth their cost.
        return search.directly(
            objective, x, DIFFERENCED, objective.search_again, objective.two_stage
        )

    def individuals(self, point: Point) -> Individuals:
        found = modes = self._objective.modes(point)
        if self._method == "FO" and self.options.posthoc:
            modes = Conditional(self.engine, self.space, "FOCE", point).modes(point)
        classes = found.classes if self.engine.class_count > 1 else None
        return self._individuals(point, found.minus2ll, modes.etas, modes.covariances, classes)


def route_for(
    engine: Engine,
    space: Space,
    options: Estimation,
    point: Point,
    etas: Floats | None,
    seed: np.random.SeedSequence,
    before: Route | None,
) -> Route:
    """`etas` are where the searches for modes start. A sampler goes on from the step `before`."""
    if not space.random.any():
        return Direct(engine, space, options)
    if options.method in _CLASSICAL:
        return Approximated(engine, space, options, point, etas)
    engine = engine.with_interaction(options.interaction)
    if before and before.sampler and before.engine is engine:
        return Sampled(space, options, before.sampler)
    return Sampled(space, options, new_sampler(engine, point, etas, seed, options.evaluate))


def new_sampler(
    engine: Engine, point: Point, etas: Floats | None, seed: np.random.SeedSequence, refined: bool
) -> Sampler:
    sampler = Sampler(engine, point, seed, etas)
    if sampler.search(point, 4).any() and (lost := sampler.search(point, 40)).any():
        refuse(engine.mistakes(point.values, engine.zero_etas(), lost))
    if refined:
        sampler.refine(point)
    return sampler


def unsuited(engine: Engine, space: Space, steps: Sequence[Estimation]) -> Iterator[Diagnostic]:
    likelihood = engine.programs.likelihood
    approximate = space.random.any() and dependents([likelihood.density], likelihood.etas)
    for step in steps if approximate else ():
        if step.method in ("FO", "FOCE") and not _all_normal(engine):
            yield Diagnostic(
                step.span,
                f"{step.method} needs every observation to be a normal Y, and these are not",
                "use METHOD=SAEM, or METHOD=CONDITIONAL LAPLACE",
            )
        elif step.method == "FO" and step.interaction and likelihood.interacts:
            hint = "use METHOD=CONDITIONAL INTERACTION, or leave INTERACTION out"
            yield Diagnostic(step.span, "FO with INTERACTION is not supported", hint)


def _all_normal(engine: Engine) -> bool:
    normal = engine.normal_observations(engine.model.parameters.values, engine.zero_etas())
    return bool(normal.sum() == engine.observations)
