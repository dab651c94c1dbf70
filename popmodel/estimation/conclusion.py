"""From the last step of a run to all that is reported: errors, states and warnings."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from popmodel.estimation.estimate import Estimate
from popmodel.estimation.individuals import decode, empty_states, shrinkage
from popmodel.estimation.routes import new_sampler
from popmodel.estimation.stated import stated_priors
from popmodel.estimation.steps import Run
from popmodel.estimation.uncertainty import derive, uncertainty


def conclude(
    run: Run, seed: int, matrix: Literal["R", "S", "RSR"] | None, decoding: bool, brief: bool
) -> Estimate:
    engine, space, point, final, optimum = (
        run.engine,
        run.space,
        run.point,
        run.steps[-1],
        run.optimum,
    )
    assert run.route
    known, states, sampler, warnings = None, None, run.route.sampler, [*run.warnings]
    if optimum and optimum.shape and final.converged:
        known = uncertainty(space, optimum.at, optimum.shape, matrix or "R")
        warnings += known.warnings(space, final.values)
    warnings += _doubts(run)
    decoding = bool(engine.model.chain and decoding and np.isfinite(final.ofv))
    if sampler is None and space.random.any() and (decoding or run.sampled):
        stream = np.random.SeedSequence(seed)
        sampler = new_sampler(engine, point, final.individuals.modes, stream, refined=True)
    if decoding:
        states = decode(engine, sampler, point, final.individuals)
        warnings += empty_states(engine, states)
    known = known if matrix else None
    derived = derive(lambda x: engine.derived(space.point(x).values), run.x, known)
    found = Estimate(
        steps=tuple(run.steps),
        seed=seed,
        observations=engine.observations,
        covariance=known.covariance if known else None,
        derived=tuple(derived) if engine.derives else (),
        shrinkage=shrinkage(point, final.individuals, run.route.options.informed_shrinkage),
        decoding=states,
        starts=(final.ofv,),
        warnings=tuple(warnings),
        priors=tuple(stated_priors(engine.model)) if any(x.penalty for x in run.steps) else (),
    )
    if run.sampled:
        from popmodel.estimation.gibbs.summary import with_posterior

        return with_posterior(found, run.sampled, sampler, brief)
    return found


def _doubts(run: Run) -> Iterator[str]:
    final = run.steps[-1]
    if not final.converged and not run.sampled:
        yield (
            "The estimation did not converge, so these are not maximum-likelihood estimates and "
            "have no standard errors. Try other initial estimates, --starts, or more iterations."
        )
    if (share := final.individuals.invalid) > 0.01:
        yield (
            f"At {share:.0%} of the ETAs drawn, a probability or another value is out of range. "
            "Those ETAs count as impossible, which simulation would refuse."
        )
