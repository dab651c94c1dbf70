"""A model's `$ESTIMATION` steps, one after another, from one or several starting points."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from popmodel.compiler.engine import Engine
from popmodel.estimation.estimate import Estimate, Progress, Step, silent
from popmodel.estimation.individuals import decode, empty_states, shrinkage
from popmodel.estimation.maximise import Optimum, Search
from popmodel.estimation.penalty import Penalty, starting_parameters
from popmodel.estimation.routes import new_sampler, route_for, unsuited
from popmodel.estimation.sampler import Sampler
from popmodel.estimation.space import Space
from popmodel.estimation.stated import stated_priors
from popmodel.estimation.uncertainty import derive, uncertainty
from popmodel.model.arrays import Floats
from popmodel.model.diagnostics import Diagnostic, refuse
from popmodel.model.model import Estimation
from popmodel.runtime.cache import seconds_loading

if TYPE_CHECKING:
    from popmodel.estimation.gibbs.run import Sampled

_BLAS = ThreadpoolController()


class _Run(NamedTuple):
    """All the steps from one starting point."""

    steps: list[Step]
    x: Floats
    optimum: Optimum | None
    sampler: Sampler | None
    space: Space  # That of `x`.
    sampled: "Sampled | None"
    warnings: list[str]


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
    kept = (
        ~engine.dataset.skipped | engine.dataset.restarts
    )  # MDV of 100 or 101 leaves a record out.
    if not kept.all():
        engine = Engine(engine.model, engine.dataset.only(kept), engine.threads)
    space = Space(starting_parameters(engine, steps))
    refuse(_unsupported(engine, space, steps))
    # Trial points overflow as a matter of course. BLAS threads would only fight ours.
    with np.errstate(all="ignore"), _BLAS.limit(limits=1):
        refuse(_mistakes(engine, space))
        estimating = any(not step.evaluate for step in steps)
        seeds = np.random.SeedSequence(seed).spawn(starts if estimating else 1)
        runs = [_run(engine, space, steps, seeds[0], space.start, etas, progress, bool(covariance))]
        for other in seeds[1:]:
            x = _scattered(engine, space, np.random.default_rng(other.spawn(1)[0]))
            runs.append(_run(engine, space, steps, other, x, None, progress, bool(covariance)))
        # A run that converged is preferred unless another is clearly better.
        best = min(runs, key=lambda run: run.steps[-1].ofv - 0.5 * run.steps[-1].converged)
        found = _conclude(
            engine, best, runs, seed, covariance, decoding, steps[-1].informed_shrinkage
        )
    return replace(found, decoding=found.decoding and found.decoding.among(np.flatnonzero(kept)))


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


def _run(
    engine: Engine,
    space: Space,
    steps: Sequence[Estimation],
    seed: np.random.SeedSequence,
    x: Floats,
    etas: Floats | None,
    progress: Progress,
    errors: bool,
) -> _Run:
    done: list[Step] = []
    point = space.given() if x is space.start else space.point(x)
    optimum, route, sampled, warnings = None, None, None, list[str]()
    for number, options in enumerate(steps, 1):
        started, penalty = perf_counter() - seconds_loading(), Penalty(engine, space, options)
        search = Search(space, options, progress, penalty.added_to)
        last = all(later.evaluate for later in steps[number:])
        search.errors, search.preliminary = errors and last, options.method == "ITS" and not last
        if sampling := options.method == "GIBBS" and not options.evaluate:
            from popmodel.estimation.gibbs.run import sample

            own = engine.with_interaction(options.interaction)
            sampled, optimum = sample(own, options, point.values, seed, progress), None
            # The rest of the step is an evaluation at the posterior mean.
            space, options, route = Space(sampled.mean), replace(options, evaluate=True), None
            x, point, warnings = space.start, space.given(), []
        route = route_for(engine, space, options, point, etas, seed, route)
        if not options.evaluate:
            optimum, warnings = penalty.within_walls(partial(route.maximise, search), x)
            sampled = None
            x, point = optimum.x, space.point(optimum.x)
        progress("Objective function", len(search.history), None)
        found = route.individuals(point)
        if not done and (lost := ~np.isfinite(found.minus2ll)).any() and x is space.start:
            refuse(engine.mistakes(point.values, engine.zero_etas(), lost))
        etas = found.modes if found.modes.any() else None
        minus2ll, ofv = float(found.minus2ll.sum()), float(found.ofv.sum())
        added, verdict = penalty.at(point.values), optimum or sampled
        history = np.array([*search.history, np.append(point.values, minus2ll + added)])
        history[:, -1] += ofv - minus2ll
        done.append(
            Step(
                method="GIBBS" if sampling else route.name,
                evaluation=options.evaluate and not sampling,
                converged=(verdict is None or verdict.converged) and bool(np.isfinite(ofv + added)),
                values=point.values,
                history=history,
                individuals=found,
                minus2ll=minus2ll,
                ofv=ofv + added,
                ofv_mc_se=float(np.linalg.norm(found.mc_se)),
                seconds=perf_counter() - seconds_loading() - started - search.curvature_seconds,
                penalty=added,
            )
        )
    return _Run(done, x, optimum, route.sampler if route else None, space, sampled, warnings)


def _conclude(
    engine: Engine,
    best: _Run,
    runs: Sequence[_Run],
    seed: int,
    matrix: Literal["R", "S", "RSR"] | None,
    decoding: bool,
    informed_only: bool,
) -> Estimate:
    final, optimum, space, warnings = best.steps[-1], best.optimum, best.space, [*best.warnings]
    point, known = space.point(best.x)._replace(values=final.values), None
    if optimum and optimum.shape and final.converged:
        known = uncertainty(space, optimum.at, optimum.shape, matrix or "R")
        warnings += known.warnings(space, final.values)
    if not final.converged and not best.sampled:
        warnings.append(
            "The estimation did not converge, so these are not maximum-likelihood estimates and "
            "have no standard errors. Try other initial estimates, --starts, or more iterations."
        )
    if final.individuals.invalid > 0.01:
        warnings.append(
            f"At {final.individuals.invalid:.0%} of the ETAs drawn, a probability or another value is "
            "out of range. Those ETAs count as impossible, which simulation would refuse."
        )
    states, sampler = None, best.sampler
    decoding = bool(engine.model.chain and decoding and np.isfinite(final.ofv))
    if sampler is None and space.random.any() and (decoding or best.sampled):
        stream = np.random.SeedSequence(seed)
        sampler = new_sampler(engine, point, final.individuals.modes, stream, refined=True)
    if decoding:
        states = decode(engine, sampler, point, final.individuals)
        warnings += empty_states(engine, states)
    known = known if matrix else None
    derived = derive(lambda x: engine.derived(space.point(x).values), best.x, known)
    found = Estimate(
        steps=tuple(best.steps),
        seed=seed,
        observations=engine.observations,
        covariance=known.covariance if known else None,
        derived=tuple(derived) if engine.derives else (),
        shrinkage=shrinkage(point, final.individuals, informed_only),
        decoding=states,
        starts=tuple(run.steps[-1].ofv for run in runs),
        warnings=tuple(warnings),
        priors=tuple(stated_priors(engine.model)) if any(x.penalty for x in best.steps) else (),
    )
    if best.sampled:
        from popmodel.estimation.gibbs.summary import with_posterior

        return with_posterior(found, best.sampled, sampler)
    return found
