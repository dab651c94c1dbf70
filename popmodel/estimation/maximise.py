"""The search for the maximum likelihood from one starting point, and the verdict on it."""

from dataclasses import dataclass, field
from time import perf_counter
from typing import NamedTuple

import numpy as np

from popmodel.estimation import newton, saem
from popmodel.estimation.estimate import Progress
from popmodel.estimation.marginal import Marginal, pilot, share_out
from popmodel.estimation.newton import Curvature, Descent, Objective, Slope
from popmodel.estimation.sampler import Sampler
from popmodel.estimation.space import Space
from popmodel.model.arrays import Floats
from popmodel.model.model import Estimation

# How much lower than the objective function its minimum may seem, at convergence.
_EXACT_TOLERANCE, _SAMPLED_TOLERANCE = 1e-4, 0.1
_MOST_ITERATIONS, _MOST_BURN_IN, _AVERAGING = 2000, 300, 3


class Optimum(NamedTuple):
    x: Floats
    converged: bool
    # The curvature, and where it was taken: at `x`, or a small fraction of a standard error away.
    at: Slope
    shape: Curvature


@dataclass
class Search:
    """Counts and records the iterations of one `$ESTIMATION` step."""

    space: Space
    options: Estimation
    progress: Progress
    history: list[Floats] = field(default_factory=list)
    evaluations: int = 0
    iterations: int = 0  # Of Newton's method.
    curvature_seconds: float = 0.0  # For the last Hessian, which gives the standard errors.

    @property
    def spent(self) -> bool:
        most, options = _MOST_ITERATIONS, self.options
        if options.method == "IMP" and options.iterations is not None:
            most = options.iterations
        return self.iterations >= most or self.evaluations >= (options.evaluations or np.inf)

    def note(self, task: str, x: Floats, objective: float) -> None:
        self.history.append(np.append(self.space.point(x).values, objective))
        self.progress(task, len(self.history), objective)

    def exactly(self, objective: Objective, x: Floats) -> Optimum:
        at = objective(x)
        self.note("Maximising", x, at.value)
        shape = newton.curvature(objective, at)
        for floor in (0.01, *[1e-9] * 30):
            before = at.value
            at = self._descend(objective, Descent(at, shape.inverse(floor)), 1e-9, 0, 100).at
            shape = self._curvature(objective, at)
            lower = None if self.spent else newton.escape(objective, at, shape, _EXACT_TOLERANCE)
            gain = Descent(at, shape.inverse()).gain
            if lower:
                at, shape = lower, newton.curvature(objective, lower)
            elif gain < 1e-7 or self.spent or (floor < 0.01 and before - at.value < 1e-6):
                return Optimum(
                    at.x, gain < _EXACT_TOLERANCE and _upward(shape, self.spent), at, shape
                )
        return Optimum(at.x, False, at, shape)

    def by_saem(self, sampler: Sampler, x: Floats) -> Floats:
        """Explores until the convergence test passes, and then averages."""
        x = saem.loosened(sampler, self.space, x)
        state, objectives, searched = saem.State(x, None, np.inf, 1.0), [], 0
        burn_in = _MOST_BURN_IN if self.options.burn_in is None else self.options.burn_in
        while len(objectives) < burn_in and not saem.has_settled(objectives):
            # The modes are found anew when the proposals have fallen behind the parameters.
            if len(objectives) - searched >= (2 if state.efficiency < 0.3 else 15):
                sampler.search(self.space.point(state.x), 1)
                searched, state = len(objectives), state._replace(inverse=None)
            before, state = state.x, saem.step(sampler, self.space, state, 1.0)
            objectives.append(state.objective)
            self.note("SAEM", before, state.objective)
        for k in range(min(_AVERAGING, self.options.iterations or _AVERAGING)):
            before, state = state.x, saem.step(sampler, self.space, state, 1 / (k + 2))
            self.note("SAEM", before, state.objective)
        return state.x

    def by_sampling(self, sampler: Sampler, x: Floats) -> Optimum:
        """Newton's method on the sampled likelihood, until new draws agree that it has ended."""
        space, engine = self.space, sampler.engine
        size = float(np.clip(2.5e6 / (engine.lengths + 30).sum(), 48, 1024))
        size = max(size * max(space.point(x).factor.shape[1] / 5, 1), (self.options.draws or 0) / 4)
        inverse, failures = None, 0
        while True:
            sampler.refine(space.point(x), 3)
            variances = pilot(sampler, space.point(x), 32)
            objective = Marginal(sampler, space, share_out(variances, size))
            first = objective(x)
            if not np.isfinite(first.value):
                return Optimum(x, False, first, Curvature.of(np.zeros((len(x), len(x)))))
            if inverse is None:
                inverse = _first_inverse(objective, first)
            at, inverse = self._descend(objective, Descent(first, inverse), 1e-3, 0.05, 25, far=60)
            x = at.x
            if first.value - at.value > 30 and not self.spent:
                continue  # The proposals were made too far from here.
            shape = self._curvature(objective, at)
            lower = None if self.spent else newton.escape(objective, at, shape, _SAMPLED_TOLERANCE)
            inverse = shape.inverse(floor=1e-6)
            check = Descent(Marginal(sampler, space, share_out(variances, 4 * size))(x), inverse)
            settled = lower is None and check.gain < _SAMPLED_TOLERANCE
            failures += lower is None
            self.iterations += not settled
            if settled or self.spent or failures > 5:
                converged = settled and _upward(shape, self.spent)
                return Optimum(_last_step(check) if converged else x, converged, at, shape)
            x, size = (lower.x, size) if lower else (x, 2 * size)

    def _descend(
        self,
        objective: Objective,
        state: Descent,
        tolerance: float,
        slack: float,
        most: int,
        far: float = np.inf,
    ) -> Descent:
        def counted(x: Floats) -> Slope:
            self.evaluations += 1
            return objective(x)

        start = state.at.value
        for _ in range(most):
            if state.gain < tolerance or self.spent or start - state.at.value > far:
                break
            moved = newton.step(counted, state, self.space.linear, slack)
            if moved is None:
                break
            state, self.iterations = moved, self.iterations + 1
            self.note("Maximising", state.at.x, state.at.value)
        return state

    def _curvature(self, objective: Objective, at: Slope) -> Curvature:
        self.progress("Curvature", len(self.history), at.value)
        start, shape = perf_counter(), newton.curvature(objective, at)
        self.curvature_seconds = perf_counter() - start
        return shape


def _first_inverse(objective: Objective, at: Slope) -> Floats:
    """With many subjects, the spread of their scores is the curvature, and costs nothing."""
    subjects, size = at.scores.shape
    if subjects < 10 * size:
        return newton.curvature(objective, at).inverse(floor=0.01)
    return Curvature.of(at.scores.T @ at.scores / 2 + np.eye(size)).inverse()


def _upward(shape: Curvature, untried: bool) -> bool:
    """A direction that curves downward is harmless only once a search along it found nothing."""
    return not untried or bool((shape.eigenvalues > -np.maximum(shape.noise, 1e-6)).all())


def _last_step(check: Descent) -> Floats:
    """The check's gradient is the best there is, so its step is taken where that is safe."""
    step = -check.inverse @ check.at.gradient
    return check.at.x + step if np.abs(step).max(initial=0) < 0.2 else check.at.x
