"""Names the parameters that the data hardly determine, however well the chains mix."""

import numpy as np

from popmodel.compiler.priors import free_rows
from popmodel.estimation.gibbs.run import Sampled
from popmodel.model.arrays import Bools, Floats

_PRIOR_LED = 0.5  # The share of the posterior's precision that the prior supplies.
_INFLATED = 10.0  # How many times its variance with the other parameters known a probability has.


def identification(sampled: Sampled) -> tuple[Bools, Bools]:
    """Which values are poorly identified, and which others owe most to a stated prior."""
    prior, draws = sampled.prior, sampled.thinned(1000)
    x = np.array([prior.coordinates(values) for values in draws])
    slopes = prior.at(x)[3]
    # For a normal prior and posterior this is the ratio of their variances.
    shares, rows = np.zeros(draws.shape[1]), list(free_rows(prior.parameters))
    shares[prior.owners] = x.std(axis=0) * slopes.std(axis=0)
    vague, inflated = np.isin(np.arange(len(shares)), list(prior.programs.weak)), shares < 0
    # A ridge that is straight among probabilities is bent among their logits.
    plain = np.where(
        np.isin(prior.owners, [k for row in rows for k in row]), draws[:, prior.owners], x
    )
    for row in rows:
        own, p = np.isin(prior.owners, row), draws[:, row].clip(1e-300, 1 - 1e-16)
        # A Dirichlet prior's slope falls by its total concentration times the probability.
        concentration = slopes[:, own][:, 0].std() / (p[:, 0].std() + 1e-300)
        shares[row] = concentration * p.std(axis=0) * np.log(p / (1 - p)).std(axis=0)
        vague[row] |= concentration < 2 * len(row)
        inflated[row] = np.maximum(*(_inflation(p, z[:, ~own]) for z in (x, plain))) > _INFLATED
    led = shares > _PRIOR_LED
    return vague & (led | inflated), led & ~vague


def _inflation(values: Floats, others: Floats) -> Floats:
    if len(values) < 5 * (others.shape[1] + 2) or not np.isfinite(others).all():
        return np.ones(values.shape[1])
    values, others = values - values.mean(axis=0), others - others.mean(axis=0)
    others = others / (others.std(axis=0) + 1e-300)
    residuals = values - others @ np.linalg.lstsq(others, values)[0]
    return values.var(axis=0) / residuals.var(axis=0) * (1 - others.shape[1] / len(values))
