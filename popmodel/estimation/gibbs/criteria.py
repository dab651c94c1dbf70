"""WAIC and DIC, and each subject's ETAs over the posterior."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from popmodel.estimation.estimate import Criteria, Individuals, Step
from popmodel.estimation.gibbs.run import Sampled
from popmodel.estimation.gibbs.tour import SIZE, tour
from popmodel.estimation.marginal import share_out
from popmodel.estimation.sampler import Sampler
from popmodel.estimation.space import Point
from popmodel.model.arrays import Floats
from popmodel.model.parameters import lower_factor

_AFFORDABLE = 1e7  # Rows times evaluations.
_LEAST, _MOST = 300, 2000  # Draws of the parameters.

_Pairs = list[tuple[Floats, Floats]]  # Of values, and a subject's ETAs.


def criteria(
    sampled: Sampled, sampler: Sampler | None, final: Step
) -> tuple[Criteria, Individuals]:
    """The unit is the subject, or for a single sequence each visit given those before it."""
    engine, found = sampled.prior.engine, final.individuals
    points, noise = tour(sampled, sampler, _AFFORDABLE, _LEAST, _MOST), np.zeros(1)
    if sampler:
        logs, noise, found, pairs = _integrated(sampled, sampler, points, found)
    else:
        pairs = [(point.values, found.means[0]) for point in points]
    if engine.dataset.subjects == 1:
        ahead = _one_step(sampled, [(final.values, found.means[0]), *pairs], found)
        typical = next(ahead)
        return _criteria(ahead, np.ones(len(typical)), np.zeros(1), -2 * typical.sum()), found
    if sampler:
        return _criteria(iter(logs), np.ones(len(noise)), noise, final.minus2ll), found
    kernel, twins = engine.value.distinct()
    counts = np.bincount(twins).astype(float)
    zeros = np.zeros((len(counts), engine.eta_count, engine.programs.width))
    exact = (kernel.run(values, zeros)[0][:, 0, 0] for values, _ in pairs)
    return _criteria(exact, counts, noise, final.minus2ll), found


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
    return Criteria(*map(float, (*figures, deviance - plugged)))


def _integrated(
    sampled: Sampled, sampler: Sampler, points: Iterator[Point], found: Individuals
) -> tuple[Floats, Floats, Individuals, _Pairs]:
    """The log-likelihoods and their noise, the ETAs' moments, and the first subject's ETAs."""
    engine, sizes = sampler.engine, share_out(found.mc_se**2, SIZE)
    random, logs, pairs = np.random.default_rng(sampled.seed), [], []
    noise, means, squares = 0 * found.mc_se, 0 * found.means, 0 * found.covariances
    for point in points:
        design = sampler.design(sizes, 2, 1e-3, 0.1)
        at = sampler.integrate(engine.value.at(point.values), point, design)
        mean, covariance = at.means @ point.factor.T, point.factor @ at.covariances @ point.factor.T
        noise, means = noise + at.variances, means + mean
        squares += covariance + mean[:, :, None] * mean[:, None]
        logs.append(at.log_likelihoods)
        etas = mean[0] + lower_factor(covariance[0]) @ random.standard_normal(len(mean[0]))
        pairs.append((point.values, etas))
    noise, means, squares = noise / len(logs), means / len(logs), squares / len(logs)
    found = replace(found, means=means, covariances=squares - means[:, :, None] * means[:, None])
    return np.array(logs), noise, found, pairs


def _one_step(sampled: Sampled, pairs: _Pairs, found: Individuals) -> Iterator[Floats]:
    """Given the one subject's ETAs and class, which no other subject can tell from parameters."""
    engine = sampled.prior.engine
    kernel = sampled.prior.programs.one_step.bind(engine.inputs.column, engine.inputs.starts, 1)
    rows = engine.inputs.timeline
    visits = np.flatnonzero(rows.visits if engine.model.chain else rows.real)
    visits[0] = 0
    for values, etas in pairs:
        inputs = np.append(etas, found.inputs[0, len(etas) :])
        yield np.add.reduceat(kernel.run(values, inputs[None, :, None])[1][:, 0], visits)
