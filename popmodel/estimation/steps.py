"""A model's `$ESTIMATION` steps, one after another, from one starting point."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import TYPE_CHECKING

import numpy as np

from popmodel.compiler.engine import Engine
from popmodel.estimation.estimate import Progress, Step
from popmodel.estimation.maximise import Optimum, Search
from popmodel.estimation.penalty import Penalty
from popmodel.estimation.routes import Route, route_for
from popmodel.estimation.space import Space
from popmodel.model.arrays import Floats
from popmodel.model.diagnostics import refuse
from popmodel.model.model import Estimation
from popmodel.runtime.cache import seconds_loading

if TYPE_CHECKING:
    from popmodel.estimation.gibbs.run import Sampled


class Run:
    """Where the steps so far have led. The verdict is that of `optimum` or of `sampled`."""

    def __init__(
        self,
        engine: Engine,
        space: Space,
        seed: np.random.SeedSequence,
        x: Floats | None = None,
        etas: Floats | None = None,
    ) -> None:
        """Without `x` it starts at the initial estimates exactly, also if one is on a bound."""
        self.engine, self.space, self._seed, self._etas = engine, space, seed, etas
        self.x = space.start if x is None else x
        self.point = space.given() if x is None else space.point(x)
        self.steps: list[Step] = []
        self.warnings: list[str] = []
        self.route: Route | None = None
        self.optimum: Optimum | None = None
        self.sampled: Sampled | None = None

    def through(self, steps: Sequence[Estimation], progress: Progress, errors: bool) -> "Run":
        """With `errors`, the last step that estimates also takes the curvature."""
        for number, options in enumerate(steps, 1):
            penalty = Penalty(self.engine, self.space, options)
            search = Search(self.space, options, progress, penalty.added_to)
            last = all(later.evaluate for later in steps[number:])
            search.errors = errors and last
            search.preliminary = options.method == "ITS" and not last
            self.steps.append(self._take(options, search, penalty))
        return self

    def _take(self, options: Estimation, search: Search, penalty: Penalty) -> Step:
        started, evaluation = perf_counter() - seconds_loading(), options.evaluate
        if sampling := options.method == "GIBBS" and not evaluation:
            self._sample(options, search.progress)
            # The rest of the step is an evaluation at the posterior mean.
            options = replace(options, evaluate=True)
        self.route = route = route_for(
            self.engine, self.space, options, self.point, self._etas, self._seed, self.route
        )
        if not options.evaluate:
            self.optimum, self.warnings = penalty.within_walls(
                partial(route.maximise, search), self.x
            )
            self.x, self.point, self.sampled = (
                self.optimum.x,
                self.space.point(self.optimum.x),
                None,
            )
        search.progress("Objective function", len(search.history), None)
        found, values = route.individuals(self.point), self.point.values
        if self.x is self.space.start and (lost := ~np.isfinite(found.minus2ll)).any():
            refuse(self.engine.mistakes(values, self.engine.zero_etas(), lost))
        self._etas = found.modes if found.modes.any() else None
        minus2ll, ofv, added = (
            float(found.minus2ll.sum()),
            float(found.ofv.sum()),
            penalty.at(values),
        )
        history = np.array([*search.history, np.append(values, minus2ll + added)])
        history[:, -1] += ofv - minus2ll
        verdict = self.optimum or self.sampled
        return Step(
            method="GIBBS" if sampling else route.name,
            evaluation=evaluation,
            converged=(verdict is None or verdict.converged) and bool(np.isfinite(ofv + added)),
            values=values,
            history=history,
            individuals=found,
            minus2ll=minus2ll,
            ofv=ofv + added,
            ofv_mc_se=float(np.linalg.norm(found.mc_se)),
            seconds=perf_counter() - seconds_loading() - started - search.curvature_seconds,
            penalty=added,
        )

    def _sample(self, options: Estimation, progress: Progress) -> None:
        from popmodel.estimation.gibbs.run import sample

        engine = self.engine.with_interaction(options.interaction)
        self.sampled = sample(engine, options, self.point.values, self._seed, progress)
        self.space, self.optimum, self.route, self.warnings = (
            Space(self.sampled.mean),
            None,
            None,
            [],
        )
        self.x, self.point = self.space.start, self.space.given()
