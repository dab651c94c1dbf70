"""The search for the maximum likelihood from one starting point, and the verdict on it."""

from collections.abc import Callable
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
from popmodel.model.arrays import Bools, Floats
from popmodel.model.model import Estimation

_MOST_ITERATIONS, _MOST_BURN_IN, _AVERAGING = 2000, 300, 2
_FAR = 10.0  # A gain in the objective function that shows the minimum to be far off.


class Precision(NamedTuple):
    """How exactly an objective function and its gradient are known."""

    aim: float  # The descent ends when the minimum seems to be within this.
    tolerance: float  # It has converged if the Hessian agrees to within this.
    slack: float  # How far the function may disagree with its gradient.
    difference: float  # The Hessian's steps, as a share of each coordinate's own uncertainty.


EXACT = Precision(aim=1e-8, tolerance=1e-4, slack=0, difference=1e-4)
DIFFERENCED = Precision(aim=2e-4, tolerance=0.01, slack=1e-3, difference=0.02)
_SAMPLED = Precision(aim=1e-3, tolerance=0.1, slack=0.05, difference=0.01)


class Optimum(NamedTuple):
    x: Floats
    converged: bool
    # The curvature, and where it was taken: at `x`, or a small fraction of a standard error away.
    at: Slope
    shape: Curvature | None


@dataclass
class Search:
    """Counts and records the iterations of one `$ESTIMATION` step."""

    space: Space
    options: Estimation
    progress: Progress
    penalised: Callable[[Objective], Objective] = lambda objective: objective
    history: list[Floats] = field(default_factory=list)
    preliminary: bool = False  # It only has to give the next step a start.
    errors: bool = True  # Standard errors are wanted, so the curvature is too.
    stale: bool = False  # The parameters have moved far since the modes were last searched for.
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

    def directly(
        self,
        objective: Objective,
        x: Floats,
        precision: Precision,
        search_again: Callable[[], None] | None = None,
        jump: Callable[[Floats], Floats] | None = None,
    ) -> Optimum:
        """After `search_again`, the objective looks harder for its own inner minima.

        `jump` proposes a better point than the best so far, for use while that is far off.
        """
        objective = self.penalised(objective)
        state = Descent(objective(x), np.eye(len(x)))
        self.note("Maximising", x, state.at.value)
        if not np.isfinite(state.at.value):
            return _unfinished(state.at)
        at = self._jump(objective, state.at, jump) if jump else state.at
        state = Descent(at, _first_inverse(objective, at, precision))
        if self.preliminary:
            return _unfinished(self._descend(objective, state, precision._replace(aim=1), 10).at)
        for attempt in range(30):
            before, state = state.at.value, self._descend(objective, state, precision, 300)
            if search_again and not self.spent:
                search_again()
                again = objective(state.at.x)
                if precision.tolerance < abs(again.value - state.at.value) < np.inf:
                    state = state._replace(at=again)
                    continue
            if precision is DIFFERENCED and not self.errors and self._is_plain(state, precision):
                return Optimum(state.at.x, True, state.at, None)
            at, shape = state.at, self._curvature(objective, state, precision)
            lower = None if self.spent else newton.escape(objective, at, shape, precision.tolerance)
            state = Descent(lower or at, shape.inverse())
            stalled = attempt and before - at.value < 10 * precision.aim
            if not lower and (state.gain < 10 * precision.aim or stalled or self.spent):
                converged = state.gain < precision.tolerance and _upward(shape, self.spent)
                return Optimum(at.x, converged, at, shape)
        return _unfinished(state.at)

    def by_saem(self, sampler: Sampler, x: Floats) -> Floats:
        """Explores until the convergence test passes, and then averages."""
        everything, subjects = np.ones(len(x), dtype=bool), len(sampler.everyone)
        shared = saem.shared_coordinates(sampler.engine, self.space)
        state = saem.State(x, None, np.inf, 1.0)
        if sampler.engine.model.chain and shared.any():
            # This stage ends as soon as an iteration gains less than one unit a subject.
            state = self._explore(
                sampler,
                state,
                shared,
                lambda seen: len(seen) > 1 and seen[-2] - seen[-1] < subjects,
            )
        state = self._explore(sampler, state._replace(inverse=None), everything, saem.has_settled)
        self.stale = bool(self.history) and self.history[0][-1] - state.objective > subjects / 4
        for k in range(min(_AVERAGING, self.options.iterations or _AVERAGING)):
            before, state = state.x, saem.step(sampler, self.space, state, 1 / (k + 2), everything)
            self.note("SAEM", before, state.objective)
        return state.x

    def _explore(
        self,
        sampler: Sampler,
        state: saem.State,
        free: Bools,
        is_done: Callable[[list[float]], bool],
    ) -> saem.State:
        best = state = state._replace(x=saem.loosened(sampler, self.space, state.x, free))
        objectives, searched = list[float](), 0
        burn_in = _MOST_BURN_IN if self.options.burn_in is None else self.options.burn_in
        while len(self.history) < burn_in and not is_done(objectives):
            # The modes are found anew when the proposals have fallen behind the parameters.
            if len(objectives) - searched >= (2 if state.efficiency < 0.3 else 15):
                sampler.search(self.space.point(state.x), 1)
                searched, state = len(objectives), state._replace(inverse=None)
            before, state = state, saem.step(sampler, self.space, state, 1.0, free)
            self.note("SAEM", before.x, state.objective)
            if not state.objective < min(objectives, default=np.inf) + 100 * len(sampler.everyone):
                sampler.search(self.space.point(best.x), 4)  # The draws have lost some subject.
                return best._replace(inverse=None)
            best = before if state.objective < min(objectives, default=np.inf) else best
            objectives.append(state.objective)
        return state

    def by_sampling(self, sampler: Sampler, x: Floats) -> Optimum:
        """Newton's method on the sampled likelihood, until new draws agree that it has ended."""
        space, engine = self.space, sampler.engine
        size = float(
            np.clip(2.5e6 / (engine.lengths + 30).sum() / engine.gradient_cost**2, 48, 1024)
        )
        size = max(size * max(space.point(x).factor.shape[1] / 5, 1), (self.options.draws or 0) / 4)
        inverse, failures = None, 0
        while True:
            if self.stale:
                sampler.search(space.point(x), 3)
            sampler.refine(space.point(x))
            variances = pilot(sampler, space.point(x), 32)
            objective = self.penalised(Marginal(sampler, space, share_out(variances, size)))
            first = objective(x)
            if not np.isfinite(first.value):
                return _unfinished(first)
            if inverse is None:
                inverse = _first_inverse(objective, first, _SAMPLED)
            at, inverse = self._descend(objective, Descent(first, inverse), _SAMPLED, 25, far=60)
            x, self.stale = at.x, True
            if first.value - at.value > 30 and not self.spent:
                continue  # The proposals were made too far from here.
            shape = self._curvature(objective, Descent(at, inverse), _SAMPLED)
            lower = None if self.spent else newton.escape(objective, at, shape, _SAMPLED.tolerance)
            inverse = shape.inverse(floor=1e-6)
            finer = self.penalised(Marginal(sampler, space, share_out(variances, 4 * size)))
            check = Descent(finer(x), inverse)
            settled = lower is None and check.gain < _SAMPLED.tolerance
            failures += lower is None
            self.iterations += not settled
            if settled or self.spent or failures > 5:
                converged = settled and _upward(shape, self.spent)
                return Optimum(_last_step(check) if converged else x, converged, at, shape)
            x, size = (lower.x, size) if lower else (x, 2 * size)

    def _is_plain(self, state: Descent, precision: Precision) -> bool:
        """Whether BFGS and the scores agree on a minimum away from every bound."""
        inside = bool((np.abs(self.space.roots(state.at.x)) > 0.5).all())
        gains = state.gain, Descent(state.at, _scoring_inverse(state.at)).gain
        return inside and _has_scores(state.at, precision) and max(gains) < 3 * precision.aim

    def _jump(self, objective: Objective, at: Slope, jump: Callable[[Floats], Floats]) -> Slope:
        while not self.spent and Descent(at, _scoring_inverse(at)).gain > _FAR:
            there, self.evaluations = objective(jump(at.x)), self.evaluations + 1
            gained, at = at.value - there.value, min(at, there, key=lambda slope: slope.value)
            self.note("Maximising", at.x, at.value)
            if not gained > _FAR:
                break
        return at

    def _descend(
        self,
        objective: Objective,
        state: Descent,
        precision: Precision,
        most: int,
        far: float = np.inf,
    ) -> Descent:
        def counted(x: Floats) -> Slope:
            self.evaluations += 1
            return objective(x)

        start = state.at.value
        for _ in range(most):
            if state.gain < precision.aim or self.spent or start - state.at.value > far:
                break
            moved = newton.step(counted, state, self.space.linear, precision.slack)
            if moved is None:
                break
            # After a long way, what was learnt on the way says less than the scores do.
            if state.at.value - moved.at.value > _FAR and _has_scores(moved.at, precision):
                inverse = newton.learnt(_scoring_inverse(moved.at), state.at, moved.at, True)
                moved = Descent(moved.at, inverse)
            state, self.iterations = moved, self.iterations + 1
            self.note("Maximising", state.at.x, state.at.value)
        return state

    def _curvature(self, objective: Objective, state: Descent, precision: Precision) -> Curvature:
        self.progress("Curvature", len(self.history), state.at.value)
        widths = np.sqrt(1 / np.abs(np.diag(np.linalg.pinv(state.inverse, hermitian=True))))
        limit = np.where(self.space.linear, np.inf, 0.3)
        start, steps = perf_counter(), precision.difference * np.clip(widths, 1e-9, limit)
        shape = newton.curvature(objective, state.at, steps=np.where(steps < np.inf, steps, 1e-4))
        self.curvature_seconds = (perf_counter() - start) * self.errors
        return shape


def _unfinished(at: Slope) -> Optimum:
    return Optimum(at.x, False, at, None)


def _first_inverse(objective: Objective, at: Slope, precision: Precision) -> Floats:
    if _has_scores(at, precision):
        return _scoring_inverse(at)
    return newton.curvature(objective, at).inverse(floor=0.01)


def _has_scores(at: Slope, precision: Precision) -> bool:
    """Where gradients are costly, even a few subjects' scores beat waiting for a Hessian."""
    return len(at.scores) >= (6 if precision is DIFFERENCED else 1.5 * len(at.x) + 1)


def _scoring_inverse(at: Slope) -> Floats:
    """With enough subjects the spread of their scores is near the curvature, and costs nothing."""
    count = at.subjects or len(at.scores)
    outer = at.scores.T @ at.scores / 2 - np.outer(at.gradient, at.gradient) / (2.2 * count)
    ridge = 0.2 * len(at.x) / len(at.scores) * np.diag(outer) + 0.5
    return Curvature.of(outer + np.diag(ridge)).inverse()


def _upward(shape: Curvature, untried: bool) -> bool:
    """A direction that curves downward is harmless only once a search along it found nothing."""
    return not untried or bool((shape.eigenvalues > -np.maximum(shape.noise, 1e-6)).all())


def _last_step(check: Descent) -> Floats:
    """The check's gradient is the best there is, so its step is taken where that is safe."""
    step = -check.inverse @ check.at.gradient
    return check.at.x + step if np.abs(step).max(initial=0) < 0.2 else check.at.x
