"""WAIC and DIC, and each subject's ETAs over the posterior."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from popmodel.estimation.estimate import Criteria, Individuals, Step
from popmodel.estimation.gibbs.effects import point_at
from popmodel.estimation.gibbs.run import Sampled
from popmodel.estimation.marginal import share_out
from popmodel.estimation.sampler import Sampler
from popmodel.model.arrays import Floats

_AFFORDABLE = 1e7  # Rows times evaluations.
_LEAST, _MOST = 300, 2000  # Draws of the parameters.
_SIZE = 32  # Draws of a subject's ETAs in each of two replicates.


def criteria(
    sampled: Sampled, sampler: Sampler | None, final: Step
) -> tuple[Criteria, Individuals]:
    """The unit is the subject, or for a single sequence each visit given those before it."""
    engine, found = sampled.prior.engine, final.individuals
    cost = (engine.lengths + 30).sum() * _SIZE / 4 if sampler else engine.lengths.sum()
    draws = sampled.thinned(np.clip(_AFFORDABLE / cost, _LEAST, _MOST))
    etas, noise = np.zeros((len(draws), engine.eta_count)), np.zeros(1)
    if sampler:
        logs, noise, found, etas = _integrated(sampled, sampler, draws, found)
        counts = np.ones(logs.shape[1])
    elif engine.dataset.subjects > 1:
        kernel, twins = engine.value.distinct()
        counts = np.bincount(twins).astype(float)
        zeros = np.zeros((len(counts), engine.eta_count, engine.programs.width))
        logs = np.array([kernel.run(values, zeros)[0][:, 0, 0] for values in draws])
    if engine.dataset.subjects > 1:
        return _criteria(iter(logs), counts, noise, final.minus2ll), found
    typical = next(_one_step(sampled, final.values[None], found.means, found))
    logs_ahead = _one_step(sampled, draws, etas, found)
    return _criteria(logs_ahead, np.ones(len(typical)), np.zeros(1), -2 * typical.sum()), found


def _criteria(logs: Iterator[Floats], counts: Floats, noise: Floats, plugged: float) -> Criteria:
    """`noise` is the Monte Carlo variance of each unit's log-likelihood at one draw, which adds to
    its variance over the draws, and takes half as much from its mean."""
    first = next(logs)
    total, sums, squares, count = first, 0 * first, 0 * first, 1
    for at in logs:
        total, away = np.logaddexp(total, at), at - first
        sums, squares, count = sums + away, squares + away**2, count + 1
    variances = (squares - sums**2 / count) / (count - 1) - noise
    units = -2 * (total - np.log(count) - variances)
    spread = counts @ (units - np.average(units, weights=counts)) ** 2
    deviance = -2 * counts @ (first + sums / count + noise / 2)
    figures = counts @ units, np.sqrt(spread), counts @ variances, 2 * deviance - plugged
    return Criteria(*map(float, figures), p_dic=float(deviance - plugged))


def _integrated(
    sampled: Sampled, sampler: Sampler, draws: Floats, found: Individuals
) -> tuple[Floats, Floats, Individuals, Floats]:
    """The log-likelihoods and their noise, the ETAs' moments, and the first subject's ETAs."""
    engine, sizes = sampler.engine, share_out(found.mc_se**2, _SIZE)
    random, logs, etas = np.random.default_rng(sampled.seed), [], []
    noise, means, squares = 0 * found.mc_se, 0 * found.means, 0 * found.covariances
    for values in draws:
        point, design = (
            point_at(sampled.prior.parameters, values),
            sampler.design(sizes, 2, 1e-3, 0.1),
        )
        at = sampler.integrate(engine.value.at(values), point, design)
        mean, covariance = at.means @ point.factor.T, point.factor @ at.covariances @ point.factor.T
        noise, means = noise + at.variances / len(draws), means + mean / len(draws)
        squares += (covariance + mean[:, :, None] * mean[:, None]) / len(draws)
        logs.append(at.log_likelihoods)
        etas.append(random.multivariate_normal(mean[0], covariance[0], check_valid="ignore"))
    found = replace(found, means=means, covariances=squares - means[:, :, None] * means[:, None])
    return np.array(logs), noise, found, np.array(etas)


def _one_step(
    sampled: Sampled, draws: Floats, etas: Floats, found: Individuals
) -> Iterator[Floats]:
    """Given the one subject's ETAs and class, which no other subject can tell from parameters."""
    engine = sampled.prior.engine
    kernel = sampled.prior.programs.one_step.bind(engine.inputs.column, engine.inputs.starts, 1)
    rows = engine.inputs.timeline
    visits = np.flatnonzero(rows.visits if engine.model.chain else rows.real)
    visits[0] = 0
    for values, eta in zip(draws, etas, strict=True):
        yield np.add.reduceat(
            kernel.run(values, np.append(eta, found.inputs[0, len(eta) :])[None, :, None])[1][:, 0],
            visits,
        )
