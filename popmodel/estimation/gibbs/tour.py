"""Some of the draws, one after another, with proposals for the ETAs that suit each."""

from collections.abc import Iterator

import numpy as np

from popmodel.estimation.gibbs.effects import point_at
from popmodel.estimation.gibbs.run import Sampled
from popmodel.estimation.marginal import pilot
from popmodel.estimation.sampler import Sampler
from popmodel.estimation.space import Point

SIZE = 32  # Draws of a subject's ETAs in each replicate.
_PILOTS = 12
_NOISY = 0.02  # The Monte Carlo variance of a typical subject's log-likelihood in a pilot.


def tour(
    sampled: Sampled, sampler: Sampler | None, affordable: float, least: int, most: int
) -> Iterator[Point]:
    """`affordable` is in rows times evaluations.

    Proposals usually carry over from the posterior mean. Where the posterior is too wide for that,
    they are made anew at each draw.
    """
    engine, parameters, anew = sampled.prior.engine, sampled.prior.parameters, False
    cost = float(engine.lengths.sum())
    if sampler:
        points = (point_at(parameters, values) for values in sampled.thinned(_PILOTS))
        anew = not np.mean([pilot(sampler, point, SIZE) for point in points]) < _NOISY
        cost = np.inf if anew else (engine.lengths + 30).sum() * SIZE / 4
    for values in sampled.thinned(np.clip(affordable / cost, least, most)):
        point = point_at(parameters, values)
        if sampler and anew:
            sampler.search(point, 2)
            sampler.refine(point)
        yield point
