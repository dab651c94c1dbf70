"""Dispersed starts. Each chain climbs from its own place, and then steps back from the summit."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from popmodel.estimation.estimate import Progress, silent
from popmodel.estimation.gibbs.chain import Chain
from popmodel.estimation.maximise import Search
from popmodel.estimation.space import Space
from popmodel.model.arrays import Floats
from popmodel.model.diagnostics import Diagnostic, InputError
from popmodel.model.model import Estimation

# A summit whose log posterior is this far below the best holds too little of it to keep a chain.
_NEGLIGIBLE = 10.0


def start(chains: Sequence[Chain], values: Floats, options: Estimation, progress: Progress) -> None:
    prior, heights = chains[0].prior, []
    for number, chain in enumerate(chains):
        progress("Starting the chains", number, None)
        begun = _scattered(chain, values) if number else values
        heights.append(_climb(chain, prior.repaired(begun), options))
    best = chains[int(np.argmax(heights))].values.copy()
    if max(heights) == -np.inf:
        message = "the posterior has no density, or no finite slope, at the initial estimates"
        raise InputError(Diagnostic(options.span, message, "try other initial estimates"))
    for chain, height in zip(chains, heights, strict=True):
        if height < max(heights) - _NEGLIGIBLE:
            chain.settle(best)
        chain.disperse()


def _scattered(chain: Chain, values: Floats) -> Floats:
    prior, x = chain.prior, chain.prior.coordinates(values)
    scales = np.where(prior.scales > 0, prior.scales / 10, np.inf)[prior.owners]
    sizes = np.where(prior.linear, np.minimum(0.4 * np.maximum(np.abs(x), 0.2), scales), 0.5)
    for share in 0.8 ** np.arange(20):
        moved = prior.values(x + share * sizes * chain.random.standard_normal(len(x)))
        if np.isfinite(prior.engine.log_likelihoods(moved, prior.engine.zero_etas())).all():
            return moved
    return values


def _climb(chain: Chain, values: Floats, options: Estimation) -> float:
    """With ETAs, SAEM comes first: it is quick to undo a rough start, and it gives the height."""
    prior, sampler = chain.prior, chain.sampler
    if sampler is None:
        return chain.settle(values)
    space, most = Space(prior.parameters.with_values(values)), (options.burn_in or 0) // 20
    search = Search(space, replace(options, burn_in=min(most, 60), iterations=1), silent)
    sampler.search(space.point(space.start), 1)
    found = space.point(search.by_saem(sampler, space.start)).values
    found = prior.repaired(0.999 * found + 0.001 * values)  # SAEM may end on a bound.
    height = prior.at(prior.coordinates(found)[None])[0][0] - search.history[-1][-1] / 2
    return float(height) if np.isfinite(chain.settle(found) + height) else -np.inf
