"""The probabilities of the hidden states, averaged over the posterior."""

from dataclasses import replace

import numpy as np

from popmodel.estimation.estimate import Decoding, Individuals
from popmodel.estimation.gibbs.effects import point_at
from popmodel.estimation.gibbs.run import Sampled
from popmodel.estimation.individuals import smoothed
from popmodel.estimation.sampler import Sampler

_AFFORDABLE = 4e6  # Rows times evaluations.
_LEAST, _MOST = 40, 400
_SIZE = 32  # Draws of a subject's ETAs for each draw of the parameters.


def averaged(
    decoding: Decoding, sampled: Sampled, sampler: Sampler | None, found: Individuals
) -> Decoding:
    """The paths stay those at the posterior mean."""
    engine, parameters = sampled.prior.engine, sampled.prior.parameters
    cost = (engine.lengths + 30).sum() * _SIZE / 4 if sampler else engine.lengths.sum()
    draws, levels = (
        sampled.thinned(np.clip(_AFFORDABLE / cost, _LEAST, _MOST)),
        (decoding, *decoding.members),
    )
    totals = [0 * level.probabilities for level in levels]
    for values in draws:
        parts = smoothed(engine, sampler, point_at(parameters, values), found, _SIZE)
        totals = [total + part for total, part in zip(totals, parts, strict=True)]
    own, *members = (
        replace(x, probabilities=p / len(draws)) for x, p in zip(levels, totals, strict=True)
    )
    return replace(own, members=tuple(members))
