"""Stochastic approximation EM (Delyon, Lavielle and Moulines 1999), as a state and a step."""

from typing import NamedTuple

import numpy as np

from popmodel.compiler.engine import Engine
from popmodel.estimation import newton
from popmodel.estimation.newton import Descent, Slope
from popmodel.estimation.sampler import Sampler
from popmodel.estimation.space import Space
from popmodel.model.arrays import Bools, Floats

_COOLING = 0.5  # While exploring, no variance of OMEGA falls below this share of its last value.
_WINDOW = 5


class State(NamedTuple):
    x: Floats
    inverse: Floats | None  # Of the complete data's Hessian, learnt from one M-step to the next.
    objective: float  # A rough -2 log-likelihood, before this step.
    efficiency: float  # The share of the draws that was effective for the median subject.


def shared_coordinates(engine: Engine, space: Space) -> Bools:
    """Those that act alike in every hidden state.

    From a rough start they are fitted first. Otherwise the states would be used to make up for
    them, and lose the meaning that the start gave them for good.
    """
    places, etas = engine.programs.shared
    omega = engine.model.parameters.covariance_places("OMEGA")
    return space.coordinates_of(np.append(places, np.diag(omega)[etas]).astype(np.int64))


def loosened(sampler: Sampler, space: Space, x: Floats, free: Bools) -> Floats:
    """The start, with the `free` part of OMEGA widened where the subjects lie far from it."""
    places = sampler.engine.model.parameters.covariance_places("OMEGA")
    moving = space.coordinates_of(places) & free
    for _ in range(5):
        point = space.point(x)
        sd = np.linalg.norm(point.factor, axis=1)
        sizes = np.sqrt(np.mean(sampler.centres(point) ** 2, axis=0))
        stretch = np.where(sizes > 2 * sd, 3 * sizes / sd, 1)
        point.values[places] *= np.outer(stretch, stretch)
        wider = space.with_covariances(x, point.values, moving)
        if np.allclose(wider, x):
            break
        x = wider
        sampler.search(space.point(x), 1)
    return x


def step(sampler: Sampler, space: Space, state: State, gain: float, free: Bools) -> State:
    """Draws the ETAs, maximises as if they were data, and moves `gain` of the way there.

    The maximisation interweaves two views of the draws (Yu and Meng 2011). Holding the ETAs still
    is fast where the data say little about them, and holding MU + ETA where they say much.
    """
    engine, point = sampler.engine, space.point(state.x)
    size = 16 * 2 ** int(np.log2(max(point.factor.shape[1] / 2, 2)))
    found, efficiencies, draws = sampler.adapt(point, size, grow=False)
    if engine.programs.differenced:  # There a draw's gradient fills a whole vector of lanes.
        draws = draws[:, :, ::4]
    complete = _Complete(engine, space, point.factor @ draws, free)
    x, inverse = complete.improve(state.x, state.inverse)
    means = found.means @ point.factor.T
    spread = point.factor @ found.covariances.mean(axis=0) @ point.factor.T
    x = population(engine, space, x, means, spread, free)
    objective = -2 * float(found.log_likelihoods.sum())
    return State(state.x + gain * (x - state.x), inverse, objective, float(np.median(efficiencies)))


def has_settled(objectives: list[float]) -> bool:
    """Whether the objective function no longer falls by more than its noise explains.

    A fall of under one unit an iteration is left to Newton's method, which is far quicker at it.
    """
    recent = np.array(objectives[-_WINDOW:])
    if len(recent) < _WINDOW or not np.isfinite(recent).all():
        return False
    time = np.arange(_WINDOW) - (_WINDOW - 1) / 2
    slope = time @ recent / (time @ time)
    noise = np.median(np.abs(recent - recent.mean() - slope * time)) / np.sqrt(time @ time)
    return bool(-slope < 1 + 2 * noise and np.ptp(recent) < 10 + 30 * noise)


class _Complete:
    """-2 log-likelihood of the data given the draws, in all the coordinates but OMEGA's."""

    def __init__(self, engine: Engine, space: Space, etas: Floats, free: Bools) -> None:
        self.engine, self.space, self.etas = engine, space, etas
        omega = engine.model.parameters.covariance_places("OMEGA")
        self.moving = free & space.coordinates_of(engine.free) & ~space.coordinates_of(omega)

    def improve(self, x: Floats, inverse: Floats | None) -> tuple[Floats, Floats | None]:
        def objective(part: Floats) -> Slope:
            whole = x.copy()
            whole[self.moving] = part
            return self._slope(whole)._replace(x=part)

        here = objective(x[self.moving])
        if not self.moving.any() or not np.isfinite(here.value):
            return x, inverse
        if inverse is None:
            inverse = newton.curvature(objective, here).inverse(floor=0.01)
        state = Descent(here, inverse)
        for _ in range(4):
            moved = newton.step(objective, state, self.space.linear[self.moving])
            if moved is None:
                break
            state = moved
            if state.gain < max(1, 0.2 * (here.value - state.at.value)):
                break
        x = x.copy()
        x[self.moving] = state.at.x
        return x, state.inverse if moved else None

    def _slope(self, x: Floats) -> Slope:
        engine = self.engine
        results = engine.gradient.run(self.space.point(x).values, self.etas)[0]
        totals = -2 * results.sum(axis=0).mean(axis=1)
        jacobian = self.space.jacobians(x)[0][self.moving][:, engine.free]
        gradient = jacobian @ totals[1 + engine.eta_count :]
        return Slope.checked(x, totals[0], gradient, gradient[None])


def population(
    engine: Engine, space: Space, x: Floats, means: Floats, spread: Floats, free: Bools
) -> Floats:
    """Generalised least squares of MU + ETA on the MUs' parameters, and then OMEGA."""
    point, places = space.point(x), engine.model.parameters.covariance_places("OMEGA")
    whiten, (shifts, slopes) = np.linalg.pinv(point.factor), engine.shifts(point.values)
    # A parameter whose ETA has no variance cannot move while MU + ETA stays still.
    pinned = engine.free[slopes[:, :, ~space.random].any(axis=(0, 2))]
    others = np.union1d(np.setdiff1d(engine.free, engine.centred), pinned)
    moving = free & space.coordinates_of(engine.centred) & ~space.coordinates_of(others)
    if moving.any():
        jacobian = space.jacobians(x)[0][moving][:, engine.free]
        design = (whiten @ slopes.mT).reshape(-1, len(engine.free)) @ jacobian.T
        residuals, direction = (means @ whiten.T).ravel(), np.zeros(len(x))
        sizes = np.linalg.norm(design, axis=0) + 1e-300
        if np.isfinite(design).all():
            direction[moving] = np.linalg.lstsq(design / sizes, residuals, rcond=1e-8)[0] / sizes
        for length in 0.5 ** np.arange(8) / max(np.abs(direction[~space.linear]).max(initial=0), 1):
            moved = means + shifts - engine.shifts(space.point(x + length * direction).values)[0]
            if np.sum((moved @ whiten.T) ** 2) < residuals @ residuals:
                x, means = x + length * direction, moved
                break
    values, omega = point.values.copy(), spread + means.T @ means / len(means)
    values[places] = omega + np.diag(
        np.maximum(_COOLING * np.diag(values[places]) - np.diag(omega), 0)
    )
    return space.with_covariances(x, values, free & space.coordinates_of(places))
