"""A model's `$ESTIMATION` steps, one after another, from one or several starting points."""

from collections.abc import Iterator, Sequence
from time import perf_counter
from typing import Literal, NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from popmodel.compiler.engine import Engine
from popmodel.estimation.estimate import Estimate, Progress, Step, silent
from popmodel.estimation.individuals import decode, empty_states, shrinkage
from popmodel.estimation.maximise import Optimum, Search
from popmodel.estimation.routes import new_sampler, route_for, unsuited
from popmodel.estimation.sampler import Sampler
from popmodel.estimation.space import Space
from popmodel.estimation.uncertainty import derive, uncertainty
from popmodel.model.arrays import Floats
from popmodel.model.diagnostics import Diagnostic, refuse
from popmodel.model.model import Estimation
from popmodel.runtime.cache import seconds_loading

_BLAS = ThreadpoolController()


class _Run(NamedTuple):
    """All the steps from one starting point."""

    steps: list[Step]
    x: Floats
    optimum: Optimum | None
    sampler: Sampler | None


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
) -> Estimate:
    space = Space(engine.model.parameters)
    refuse(_unsupported(engine, space, steps))
    # Trial points overflow as a matter of course. BLAS threads would only fight ours.
    with np.errstate(all="ignore"), _BLAS.limit(limits=1):
        refuse(_mistakes(engine, space))
        estimating = any(not step.evaluate for step in steps)
        seeds = np.random.SeedSequence(seed).spawn(starts if estimating else 1)
        runs = [_run(engine, space, steps, seeds[0], space.start, etas, progress)]
        for other in seeds[1:]:
            x = _scattered(engine, space, np.random.default_rng(other.spawn(1)[0]))
            runs.append(_run(engine, space, steps, other, x, None, progress))
        # A run that converged is preferred unless another is clearly better.
        best = min(runs, key=lambda run: run.steps[-1].ofv - 0.5 * run.steps[-1].converged)
        return _conclude(engine, space, best, runs, seed, covariance, decoding)


def _unsupported(engine: Engine, space: Space, steps: Sequence[Estimation]) -> Iterator[Diagnostic]:
    hint = "METHOD=SAEM, or --method saem, maximises the likelihood itself"
    for step in steps:
        if step.method == "GIBBS" and not step.evaluate:
            yield Diagnostic(step.span, "Gibbs sampling is not supported yet", hint)
    yield from unsuited(engine, space, steps)
    if not engine.observations:
        hint = "every value of the observed columns is missing, or on a record with MDV or a dose"
        yield Diagnostic(engine.dataset.name, "there are no observations to fit", hint)


def _mistakes(engine: Engine, space: Space) -> Iterator[Diagnostic]:
    """An observation that is impossible at ETAs of zero may not be at others."""
    values, zeros = engine.model.parameters.values, engine.zero_etas()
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
            return x  # type: ignore[no-any-return]
    return space.start


def _run(
    engine: Engine,
    space: Space,
    steps: Sequence[Estimation],
    seed: np.random.SeedSequence,
    x: Floats,
    etas: Floats | None,
    progress: Progress,
) -> _Run:
    done: list[Step] = []
    point, optimum, route = space.point(x), None, None
    if x is space.start:  # Exactly as given, also on a bound.
        point = point._replace(values=engine.model.parameters.values)
    for number, options in enumerate(steps, 1):
        started, search = perf_counter() - seconds_loading(), Search(space, options, progress)
        search.preliminary = options.method == "ITS" and not all(s.evaluate for s in steps[number:])
        route = route_for(engine, space, options, point, etas, seed, route)
        if not options.evaluate:
            optimum = route.maximise(search, x)
            x, point = optimum.x, space.point(optimum.x)
        progress("Objective function", len(search.history), None)
        found = route.individuals(point)
        if not done and (lost := ~np.isfinite(found.minus2ll)).any() and x is space.start:
            refuse(engine.mistakes(point.values, engine.zero_etas(), lost))
        etas = found.modes if found.modes.any() else None
        minus2ll, ofv = float(found.minus2ll.sum()), float(found.ofv.sum())
        history = np.array([*search.history, np.append(point.values, minus2ll)])
        history[:, -1] += ofv - minus2ll
        done.append(
            Step(
                method=route.name,
                evaluation=options.evaluate,
                converged=(optimum is None or optimum.converged) and bool(np.isfinite(ofv)),
                values=point.values,
                history=history,
                individuals=found,
                minus2ll=minus2ll,
                ofv=ofv,
                ofv_mc_se=float(np.linalg.norm(found.mc_se)),
                seconds=perf_counter() - seconds_loading() - started - search.curvature_seconds,
            )
        )
    return _Run(done, x, optimum, route.sampler if route else None)


def _conclude(
    engine: Engine,
    space: Space,
    best: _Run,
    runs: Sequence[_Run],
    seed: int,
    matrix: Literal["R", "S", "RSR"] | None,
    decoding: bool,
) -> Estimate:
    final, optimum, warnings = best.steps[-1], best.optimum, list[str]()
    point, known = space.point(best.x)._replace(values=final.values), None
    if optimum and final.converged:
        known = uncertainty(space, optimum.at, optimum.shape, matrix or "R")
        warnings += known.warnings(space, final.values)
    if not final.converged:
        warnings.append(
            "The estimation did not converge, so these are not maximum-likelihood estimates and "
            "have no standard errors. Try other initial estimates, --starts, or more iterations."
        )
    if final.individuals.invalid > 0.01:
        warnings.append(
            f"At {final.individuals.invalid:.0%} of the ETAs drawn, a probability or another value is "
            "out of range. Those ETAs count as impossible, which simulation would refuse."
        )
    states = None
    if engine.model.chain and decoding and np.isfinite(final.ofv):
        sampler = best.sampler
        if sampler is None and space.random.any():
            stream = np.random.SeedSequence(seed)
            sampler = new_sampler(engine, point, final.individuals.modes, stream, refined=True)
        states = decode(engine, sampler, point, final.individuals)
        warnings += empty_states(engine, states)
    known = known if matrix else None
    derived = derive(lambda x: engine.derived(space.point(x).values), best.x, known)
    return Estimate(
        steps=tuple(best.steps),
        seed=seed,
        observations=engine.observations,
        covariance=known.covariance if known else None,
        derived=tuple(derived) if engine.derives else (),
        shrinkage=shrinkage(point, final.individuals),
        decoding=states,
        starts=tuple(run.steps[-1].ofv for run in runs),
        warnings=tuple(warnings),
    )
