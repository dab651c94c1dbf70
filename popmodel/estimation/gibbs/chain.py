"""One Markov chain: its state, its own kernels and random numbers, and its tuning."""

import numpy as np

from popmodel.compiler.conjugacy import random_etas, rough_places
from popmodel.estimation import newton
from popmodel.estimation.gibbs import metric
from popmodel.estimation.gibbs.blocks import Conditionals
from popmodel.estimation.gibbs.effects import anchor, point_at, without_effects
from popmodel.estimation.gibbs.prior import Prior
from popmodel.estimation.newton import Descent, Slope
from popmodel.estimation.sampler import Sampler
from popmodel.model.arrays import Bools, Floats
from popmodel.runtime.calls import handle
from popmodel.runtime.hamiltonian import MOST_STEPS, Position, Target, position
from popmodel.runtime.sweeps import (
    AFTER,
    BEFORE,
    BETWEEN,
    SLOPE,
    STEP,
    STRIDES,
    TRAJECTORIES,
    Tuning,
    sweep,
)

_QUARTER_TURN = 1.6  # The time after which a normal posterior's trajectory forgets its start.
_DISPERSION = 2.0  # Of the starts, in posterior SDs.
_WIDEST = 2.0  # The most that a logarithm's or a logit's SD is first taken to be.


class Shared:
    """What all the chains read."""

    def __init__(self, prior: Prior) -> None:
        self.prior, engine = prior, prior.engine
        self.random = bool(random_etas(prior.parameters))
        self.gradient = prior.programs.gradient.bind(engine.inputs.column, engine.inputs.starts, 1)
        self.weights = np.ones(engine.dataset.subjects)
        if not self.random:
            self.gradient, twins = self.gradient.distinct()
            self.weights = np.bincount(twins).astype(float)
        # Where most subjects repeat others, drawing all their paths costs more than it gains.
        wanted = 4 * len(self.weights) > engine.dataset.subjects
        self.conditionals = Conditionals(prior, self.random, wanted)
        rough = list(rough_places(engine.programs.likelihood))
        omega = prior.parameters.covariance_places("OMEGA").ravel().tolist()
        self.rough = np.isin(prior.owners, rough if engine.smooth else rough + omega)


class Chain:
    def __init__(self, shared: Shared, seed: np.random.SeedSequence) -> None:
        self.shared, self.prior = shared, shared.prior
        prior, values, own = shared.prior, shared.prior.parameters.values, seed.spawn(2)
        self.random, self.sweeps = np.random.default_rng(own[0]), 0
        self.sampler = None
        if shared.random:
            self.sampler = Sampler(prior.engine, point_at(prior.parameters, values), own[1])
        self.values, self.etas = values, np.zeros((len(shared.weights), prior.engine.eta_count, 1))
        self.x = prior.coordinates(values)
        self.blocks, self.paths = shared.conditionals.for_chain()
        self._locator = handle(prior.locator.at(values))
        transport, self._candidates = without_effects()
        kernels = handle(prior.density.at(prior.inputs)), handle(shared.gradient.at(values))
        walls = bool(prior.programs.stated.walls)
        self._target = Target(*kernels, shared.weights, prior.engine.free, walls, transport)
        self._root = np.eye(len(prior.owners))
        learnt = np.append([0.5, 0, 0], np.zeros(len(self._root)))
        self.tuning = Tuning(
            self._root, _QUARTER_TURN, 4 if len(self.blocks.table) else 1, True, learnt
        )

    def position(self, x: Floats) -> Position:
        return position(self._target, x, self.etas.shape[1])

    def settle(self, values: Floats) -> float:
        """Climbs from these values toward a mode, learns the curvature, and gives the height.

        What only priors refer to stays still, because a hierarchy's joint mode may be a spike.
        """
        self.values = values.copy()
        if self.sampler:
            self.etas = self._anchor()
        x, seen = self.prior.coordinates(values), np.isin(self.prior.owners, self.prior.engine.free)
        at = self._slope(x)
        state = Descent(at, self._curvature(at, seen))
        for turn in range(1, 200):
            moved = newton.step(self._slope, state, self.prior.linear) if state.gain > 0.1 else None
            if moved is None:
                break
            inverse = (
                moved.inverse * np.outer(seen, seen)
                if turn % 25
                else self._curvature(moved.at, seen)
            )
            state = Descent(moved.at, inverse)
        covariance = 2 * self._curvature(state.at, seen) + 2 * self._curvature(state.at, ~seen)
        limits = np.where(self.prior.linear, np.inf, _WIDEST) / np.sqrt(covariance.diagonal())
        self._root = np.minimum(limits, 1)[:, None] * np.linalg.cholesky(covariance)
        self.tuning = self.tuning._replace(root=self._root)
        return self._go(state.at.x).height

    def disperse(self) -> None:
        x, away = self.x, self.random.standard_normal(len(self._root))
        least = self.position(x).height - 10 * (len(x) + 2)
        for share in 0.7 ** np.arange(30):
            there = self.position(x + share * _DISPERSION * self._root @ away)
            if there.inside and there.height > least:
                self._go(there.x)
                return

    def advance(self, count: int) -> tuple[Floats, Floats]:
        """The values after each of so many sweeps, and their trace."""
        draws, trace = (
            np.empty((count, len(self.values))),
            np.full((count, 4, len(self._root)), np.nan),
        )
        parts = self._locator, self._candidates, self.blocks, self.paths, self._target, self.tuning
        sweep(self.sweeps, draws, trace, (self.x, self.values, self.etas), *parts, self.random)
        self.sweeps += count
        return draws, trace

    def learn(self, trace: Floats) -> None:
        """Retunes after a stretch of burn-in. Its first part may still be on the way in."""
        trace = trace[len(trace) // 4 :]
        usable = trace[np.isfinite(trace).all(axis=(1, 2))]
        time, period, learnt = self.tuning.time, self.tuning.period, self.tuning.learnt
        if len(usable) > 3:
            self._root = metric.improved(self._root, usable[:, AFTER], usable[:, SLOPE])
            # With ETAs, a trajectory costs no more than the rest of a sweep, and it alone
            # undoes the drag between them and the parameters.
            period = 1
            if not self.sampler:
                jumps = np.nan_to_num(trace[:, BETWEEN] - trace[:, BEFORE], posinf=0, neginf=0)
                cheap = len(self.paths.counts) < len(self.paths.classes)
                period = metric.period(self._root, jumps, cheap)
                time = _QUARTER_TURN * metric.reach(self._root, usable[:, AFTER])
        if (
            learnt[STEP] < 2 * time / MOST_STEPS
            and not learnt[STRIDES:].any()
            and self.shared.rough.any()
        ):
            # The likelihood does jump, which a gradient cannot see.
            learnt[STRIDES:], learnt[STEP] = (
                self.shared.rough * np.linalg.norm(self._root, axis=1),
                0.5,
            )
        learnt[TRAJECTORIES:STRIDES], learnt[STEP] = 0, max(learnt[STEP], 1e-3)
        self.tuning = Tuning(self._root * (learnt[STRIDES:, None] == 0), time, period, True, learnt)
        if self.sampler:
            self._anchor()

    def stop_adapting(self) -> None:
        self.tuning.learnt[TRAJECTORIES:STRIDES] = 0
        self.tuning = self.tuning._replace(adapting=False)

    def _anchor(self) -> Floats:
        assert self.sampler
        transport, self._candidates, etas = anchor(self.prior, self.sampler, self.values)
        self._target = self._target._replace(transport=transport)
        return etas

    def _go(self, x: Floats) -> Position:
        there = self.position(x)
        self.x, self.values, self.etas = x.copy(), there.values.copy(), there.etas
        return there

    def _slope(self, x: Floats) -> Slope:
        at = self.position(x)
        return Slope.checked(x, -2 * at.height if at.inside else np.inf, -2 * at.slopes, x[None])

    def _curvature(self, at: Slope, moving: Bools) -> Floats:
        """The inverse Hessian in the `moving` coordinates, and zero in the others."""
        inverse = np.zeros((len(moving),) * 2)
        if moving.any():
            inverse[np.ix_(moving, moving)] = newton.curvature(self._slope, at, moving).inverse(
                1e-4
            )
        return inverse
