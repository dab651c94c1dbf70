"""The probabilities of the hidden states, averaged over the posterior."""

from dataclasses import replace

from popmodel.estimation.estimate import Decoding, Individuals
from popmodel.estimation.gibbs.run import Sampled
from popmodel.estimation.gibbs.tour import SIZE, tour
from popmodel.estimation.individuals import smoothed
from popmodel.estimation.sampler import Sampler

_AFFORDABLE = 4e6  # Rows times evaluations.
_LEAST, _MOST = 40, 1000  # Draws of the parameters.


def averaged(
    decoding: Decoding, sampled: Sampled, sampler: Sampler | None, found: Individuals
) -> Decoding:
    """The paths stay those at the posterior mean."""
    levels, count = (decoding, *decoding.members), 0
    totals = [0 * level.probabilities for level in levels]
    for point in tour(sampled, sampler, _AFFORDABLE, _LEAST, _MOST):
        parts = smoothed(sampled.prior.engine, sampler, point, found, SIZE)
        totals, count = [total + part for total, part in zip(totals, parts, strict=True)], count + 1
    pairs = zip(levels, totals, strict=True)
    own, *members = (replace(level, probabilities=total / count) for level, total in pairs)
    return replace(own, members=tuple(members))
