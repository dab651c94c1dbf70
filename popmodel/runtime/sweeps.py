"""A chain's inner loop: the ETAs, the states and conjugate blocks, then all the parameters."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from popmodel.model.arrays import Floats
from popmodel.runtime import linear as la
from popmodel.runtime.calls import Handle, run_at
from popmodel.runtime.conjugate import Blocks, draw_blocks
from popmodel.runtime.effects import Candidates, draw_effects, hold
from popmodel.runtime.hamiltonian import MOST_STEPS, Position, Target, position, trajectory
from popmodel.runtime.jit import driver, routine
from popmodel.runtime.paths import Paths

# What is traced: the coordinates around the conjugate draws and the trajectory, and the slopes.
BEFORE, BETWEEN, AFTER, SLOPE = range(4)
# What `Tuning.learnt` holds. A stride for each coordinate follows.
STEP, TRAJECTORIES, BREAKDOWNS, STRIDES = range(4)
_ACCEPTANCE, _WALK_ACCEPTANCE, _LONGEST_STEP, _BREAKDOWN = 0.8, 0.4, 1.3, -100.0


class Tuning(NamedTuple):
    root: Floats  # Of the metric. A coordinate that takes a random walk has a row of zeros.
    time: float  # Of a typical trajectory.
    period: int  # A trajectory follows every so many sweeps.
    adapting: bool
    learnt: Floats


@driver
def sweep(
    first: int,
    draws: Floats,
    trace: Floats,
    state: tuple[Floats, Floats, Floats],
    locator: Handle,
    candidates: Candidates,
    blocks: Blocks,
    paths: Paths,
    target: Target,
    tuning: Tuning,
    random: Generator,
) -> None:
    """A sweep for each row of `draws`, numbered from `first`. Moves along the coordinates,
    values and ETAs of `state`."""
    (x, values, etas), transport = state, target.transport
    given = etas if transport.size else np.zeros((len(blocks.ones), etas.shape[1], 1))
    at = Position(x, 0.0, True, x, values, etas)
    for n in range(len(draws)):
        if transport.size:
            frame = hold(transport, x, values, etas)
            draw_effects(candidates, frame, values, etas, (first + n) % 4 == 3, random)
        la.copy(trace[n, BEFORE], x)
        if len(blocks.table):
            draw_blocks(blocks, paths, values, given, random)
            la.copy(x, run_at(locator, values, np.zeros((1, 0, 1))).ravel())
        la.copy(trace[n, BETWEEN], x)
        if (first + n) % tuning.period == 0:
            if transport.size:
                hold(transport, x, values, etas)
            if n == 0 or transport.size or len(blocks.table):
                at = position(target, x.copy(), etas.shape[1])
            if at.height > -np.inf and at.inside:
                at = _move(target, at, tuning, random)
                la.copy(x, at.x)
                la.copy(values, at.values)
                la.copy(etas, at.etas)
                la.copy(trace[n, AFTER], x)
                la.copy(trace[n, SLOPE], at.slopes)
        la.copy(draws[n], values)


@routine
def _move(target: Target, at: Position, tuning: Tuning, random: Generator) -> Position:
    """Now and then the steps are much shorter, to get through places of high curvature."""
    learnt, time = tuning.learnt, tuning.time * (0.6 + 0.8 * random.random())
    steps, careful = np.ceil(time / learnt[STEP]), random.random() < 0.05
    step = time / steps * (0.2 if careful else 1.0)
    there, gain = trajectory(target, at, tuning.root, step, int(min(steps, MOST_STEPS)), random)
    learnt[TRAJECTORIES] += 1
    learnt[BREAKDOWNS] += not gain > _BREAKDOWN
    rate = 1.5 * (4 + learnt[TRAJECTORIES]) ** -0.6 * tuning.adapting
    if not careful:
        learnt[STEP] = min(_adapted(learnt[STEP], gain, _ACCEPTANCE, rate), _LONGEST_STEP)
    at = there if there.inside and np.log(random.random()) < gain else at
    for k in range(len(at.x)):
        if learnt[STRIDES + k] > 0:
            x = at.x.copy()
            x[k] += learnt[STRIDES + k] * random.standard_normal()
            there = position(target, x, at.etas.shape[1])
            gain = there.height - at.height if there.inside else -np.inf
            learnt[STRIDES + k] = _adapted(learnt[STRIDES + k], gain, _WALK_ACCEPTANCE, rate)
            at = there if np.log(random.random()) < gain else at
    return at


@routine
def _adapted(size: float, gain: float, wanted: float, rate: float) -> float:
    accepted = np.exp(min(gain, 0.0)) if gain > -np.inf else 0.0
    return float(max(size * np.exp(rate * (accepted - wanted)), 1e-12))
