"""A fit: the model's checks at its initial estimates, and its steps from one or several starts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from threadpoolctl import ThreadpoolController

from popmodel.compiler.engine import Engine
from popmodel.estimation.conclusion import conclude
from popmodel.estimation.estimate import Estimate, Progress, silent
from popmodel.estimation.penalty import starting_parameters
from popmodel.estimation.routes import unsuited
from popmodel.estimation.space import Space
from popmodel.estimation.steps import Run
from popmodel.model.arrays import Floats
from popmodel.model.diagnostics import Diagnostic, refuse
from popmodel.model.model import Estimation

_BLAS = ThreadpoolController()


def estimate(
    engine: Engine,
    steps: Sequence[Estimation],
    *,
    seed: int,
    starts: int = 1,
    covariance: Literal["R", "S", "RSR"] | None = "R",
    etas: Floats | None = None,
    progress: Progress = silent,
    decoding: bool = True,
    brief: bool = False,
) -> Estimate:
    """`brief` leaves out what takes further passes over a posterior's draws."""
    # An MDV of 100 or 101 leaves a record out of estimation.
    kept = ~engine.dataset.skipped | engine.dataset.restarts
    if not kept.all():
        engine = Engine(engine.model, engine.dataset.only(kept), engine.threads)
    space = Space(starting_parameters(engine, steps))
    refuse(_unsupported(engine, space, steps))
    # Trial points overflow as a matter of course. BLAS threads would only fight ours.
    with np.errstate(all="ignore"), _BLAS.limit(limits=1):
        refuse(_mistakes(engine, space))
        estimating = any(not step.evaluate for step in steps)
        seeds = np.random.SeedSequence(seed).spawn(starts if estimating else 1)
        runs = [Run(engine, space, seeds[0], etas=etas)]
        for other in seeds[1:]:
            x = _scattered(engine, space, np.random.default_rng(other.spawn(1)[0]))
            runs.append(Run(engine, space, other, x))
        finals = [run.through(steps, progress, bool(covariance)).steps[-1] for run in runs]
        # A run that converged is preferred unless another is clearly better.
        merits = [final.ofv - 0.5 * final.converged for final in finals]
        best = np.argmin(np.nan_to_num(merits, nan=np.inf))
        found = conclude(runs[best], seed, covariance, decoding, brief)
    states = found.decoding and found.decoding.among(np.flatnonzero(kept))
    return replace(found, decoding=states, starts=tuple(final.ofv for final in finals))


def _unsupported(engine: Engine, space: Space, steps: Sequence[Estimation]) -> Iterator[Diagnostic]:
    yield from unsuited(engine, space, steps)
    if not engine.observations:
        hint = "every value of the observed columns is missing, or on a record with MDV or a dose"
        yield Diagnostic(engine.dataset.name, "there are no observations to fit", hint)


def _mistakes(engine: Engine, space: Space) -> Iterator[Diagnostic]:
    """An observation that is impossible at ETAs of zero may not be at others."""
    values, zeros = space.parameters.values, engine.zero_etas()
    found = engine.log_likelihoods(values, zeros)
    wrong = ~np.isfinite(found)
    if wrong.any():
        yield from engine.mistakes(values, zeros, wrong, checks_only=bool(space.random.any()))
    else:
        yield from engine.leaks(values)


def _scattered(engine: Engine, space: Space, random: np.random.Generator) -> Floats:
    """Another start: most values within a factor of three, nearer if that has no likelihood."""
    sizes = np.where(space.linear, np.maximum(np.abs(space.start), 0.2), 1) * 0.4
    for shrink in 0.9 ** np.arange(100):
        x = space.start + shrink * sizes * random.standard_normal(len(sizes))
        if np.isfinite(engine.log_likelihoods(space.point(x).values, engine.zero_etas())).all():
            return x
    return space.start
