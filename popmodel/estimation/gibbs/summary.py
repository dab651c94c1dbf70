"""All that is reported of the draws."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from popmodel.estimation.estimate import Criteria, Derived, Estimate, Posterior, PredictiveCheck
from popmodel.estimation.gibbs.criteria import criteria
from popmodel.estimation.gibbs.defaults import priors_used
from popmodel.estimation.gibbs.diagnostics import LEAST_ESS, MOST_RHAT
from popmodel.estimation.gibbs.identification import identification
from popmodel.estimation.gibbs.predictive import predictive_checks
from popmodel.estimation.gibbs.run import Sampled
from popmodel.estimation.gibbs.states import averaged
from popmodel.estimation.sampler import Sampler
from popmodel.model.arrays import Bools, Floats
from popmodel.model.diagnostics import InputError

_MOST_NAMED = 12
_UNSCORED = Criteria(np.nan, np.nan, np.nan, np.nan, np.nan)


def with_posterior(
    estimate: Estimate, sampled: Sampled, sampler: Sampler | None, brief: bool
) -> Estimate:
    """A `brief` one has no WAIC, DIC or predictive checks, and decodes at the posterior mean."""
    prior, final, free, flat = sampled.prior, estimate.final, sampled.free, sampled.flat
    scores, individuals = (
        (_UNSCORED, final.individuals) if brief else criteria(sampled, sampler, final)
    )
    poor, led = identification(sampled)
    checks, notes = ((), []) if brief else _checks(sampled)
    decoding = estimate.decoding
    if decoding and not brief:
        decoding = averaged(decoding, sampled, sampler, individuals)
    if led.any():
        notes.append(f"The prior says more than the data about {_listed(sampled, led)}.")
    derived = _derived(sampled)
    lower, upper = np.where(free, np.quantile(flat, [0.025, 0.975], axis=0), np.nan)
    posterior = Posterior(
        draws=sampled.draws,
        derived=derived,
        burn_in=sampled.options.burn_in or 0,
        thin=sampled.options.thin or 1,
        lower=lower,
        upper=upper,
        **sampled.mixing._asdict(),
        criteria=scores,
        checks=checks,
        poorly_identified=tuple(_names(sampled, poor)),
        notes=tuple(notes),
    )
    return replace(
        estimate,
        steps=(*estimate.steps[:-1], replace(final, individuals=individuals)),
        covariance=np.atleast_2d(np.cov(flat.T)) * np.outer(free, free),
        derived=tuple(
            Derived(name, *map(float, (x.mean(), x.std(ddof=1), *np.quantile(x, [0.025, 0.975]))))
            for name, x in derived.items()
        ),
        decoding=decoding,
        warnings=(*_warnings(sampled, poor), *estimate.warnings),
        priors=tuple(
            priors_used(prior.engine.model, prior.programs, prior.locations, prior.scales)
        ),
        posterior=posterior,
    )


def _derived(sampled: Sampled) -> dict[str, Floats]:
    engine = sampled.prior.engine
    rows = [engine.derived(values) for values in sampled.flat] if engine.derives else [{}]
    return {
        name: np.reshape([row[name] for row in rows], sampled.draws.shape[:2]) for name in rows[0]
    }


def _checks(sampled: Sampled) -> tuple[tuple[PredictiveCheck, ...], list[str]]:
    try:
        return tuple(predictive_checks(sampled)), []
    except InputError as error:
        return (), [f"There are no predictive checks: {error.diagnostics[0].message}."]


def _warnings(sampled: Sampled, poor: Bools) -> Iterator[str]:
    if not sampled.converged:
        rhat, *sizes = (part[sampled.free] for part in sampled.mixing)
        names = _listed(sampled, sampled.free & ~sampled.mixing.good)
        yield (
            f"The chains have not converged for {names}. R-hat is up to {rhat.max():.3f} and must "
            f"be at most {MOST_RHAT}; the effective sample size is down to {np.min(sizes):.0f} and "
            f"must be at least {LEAST_ESS}. Raise NITER and NBURN. If that does not help, the "
            "posterior has several modes or a long ridge."
        )
    if poor.any():
        yield (
            f"Poorly identified: {_listed(sampled, poor)}. The data leave these about as uncertain "
            "as their priors do, or can trade them for other parameters. Give them informative "
            "priors, fix them, or simplify the model."
        )
    if sampled.switches > 0.001:
        yield (
            f"The states' labels switched at {sampled.switches:.1%} of the draws. That was undone, "
            "but the states are hard to tell apart, and relabelling makes them look more distinct."
        )
    if sampled.breakdowns > 0.02:
        yield (
            f"{sampled.breakdowns:.0%} of the Hamiltonian steps broke down, at a sharp bend in the "
            "posterior or where the model has no likelihood. The draws may miss such places."
        )


def _names(sampled: Sampled, which: Bools) -> list[str]:
    return [sampled.prior.parameters.entries[place].name for place in np.flatnonzero(which)]


def _listed(sampled: Sampled, which: Bools) -> str:
    names = _names(sampled, which)
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + f" and {more} more" * (more > 0)
