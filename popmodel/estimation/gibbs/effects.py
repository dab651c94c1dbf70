"""Fits the transport and the candidates' mixtures to each subject, at one parameter vector."""

import numpy as np

from popmodel.compiler.bayesian import SUBJECTS_AT_ONCE
from popmodel.compiler.conjugacy import random_etas
from popmodel.compiler.machine import without_data
from popmodel.estimation.gibbs.prior import Prior
from popmodel.estimation.sampler import Sampler
from popmodel.estimation.space import Point
from popmodel.model.arrays import Floats
from popmodel.model.parameters import Parameters, lower_factor
from popmodel.runtime.calls import handle
from popmodel.runtime.effects import CURVATURE, Candidates, Transport, hold
from popmodel.runtime.mixture import BLOCK

_DEFENCE = 0.1  # The share of candidates from a wide component.
_WIDENING = 1.15


def point_at(parameters: Parameters, values: Floats) -> Point:
    factor = lower_factor(values[parameters.covariance_places("OMEGA")])
    return Point(values, factor[:, random_etas(parameters)])


def without_effects() -> tuple[Transport, Candidates]:
    none, empty = np.zeros(0, dtype=np.int64), [np.zeros((0,) * n) for n in (2, 3, 4)]
    transport = Transport(0, none, none, none, empty[1], empty[1])
    return transport, Candidates(none, none, empty[0], *empty)


def anchor(prior: Prior, sampler: Sampler, values: Floats) -> tuple[Transport, Candidates, Floats]:
    """Also gives a draw of the ETAs."""
    point, x = point_at(prior.parameters, values), prior.coordinates(values)
    sampler.search(point, 2)
    sampler.refine(point)
    draws = point.factor @ sampler.adapt(point, 4 * BLOCK, grow=False)[2]
    transport, etas = _transport(prior, point, x, draws), draws[:, :, BLOCK // 2, None].copy()
    frame = hold(transport, x, values, etas)[:, : len(etas)].T
    count, size = point.factor.shape
    centre = frame[:, 2 * count + size : 2 * (count + size)]
    stretch = frame[:, -size * size :].reshape(-1, size, size)
    return transport, _candidates(sampler, values, centre, stretch), etas


def _transport(prior: Prior, point: Point, x: Floats, draws: Floats) -> Transport:
    """The mean curvature over a subject's draws makes its point depend least on the parameters."""
    engine, (subjects, count, _) = prior.engine, draws.shape

    def slopes(etas: Floats) -> Floats:
        return engine.gradient.run(point.values, etas)[0][:, 1:]

    steps = 1e-5 * np.maximum(np.linalg.norm(point.factor, axis=1), 1e-8)
    base = slopes(draws)
    moved = (slopes(draws + np.diag(steps)[k, :, None]) for k in range(count))
    second = np.stack([(at - base).mean(axis=2) for at in moved], axis=1) / steps[:, None]
    second = np.where(np.isfinite(second), second, 0)
    scaled = (second[:, :, :count] + second[:, :, :count].mT) * np.outer(steps, steps) / -2
    sizes, directions = np.linalg.eigh(scaled)
    curvature = (directions * sizes.clip(0)[:, None]) @ directions.mT / np.outer(steps, steps)
    shifts = 1e-6 * np.eye(len(x))
    jacobian = (prior.at(x + shifts)[2] - prior.at(x - shifts)[2])[:, engine.free] / 2e-6
    cross = second[:, :, count:] @ jacobian.T
    pull = np.nan_to_num((base[:, :count] + curvature @ draws).mean(axis=2)) - cross @ x
    lanes = -(-subjects // SUBJECTS_AT_ONCE) * SUBJECTS_AT_ONCE
    inputs, pulls = (
        np.zeros((1, count * (CURVATURE + count), lanes)),
        np.zeros((count, 1 + len(x), lanes)),
    )
    inputs[0, CURVATURE * count :, :subjects] = curvature.reshape(subjects, -1).T
    pulls[:, :, :subjects] = np.dstack([pull, cross]).transpose(1, 2, 0)
    *machines, places = prior.programs.transport
    frame, back = (handle(without_data(machine).at(point.values)) for machine in machines)
    return Transport(point.factor.shape[1], frame, back, np.array(places), inputs, pulls)


def _candidates(sampler: Sampler, values: Floats, centre: Floats, stretch: Floats) -> Candidates:
    """The sampler's mixtures, from units of the prior to points, after a defensive component."""
    weights, means, precisions = sampler.proposals
    used, identity = weights > 0, np.eye(centre.shape[1])
    means = np.linalg.solve(stretch, (means - centre[:, None]).mT).mT.astype(float)
    precisions = stretch.mT[:, None] @ precisions @ stretch[:, None] / _WIDENING
    wide = 0.1 * identity + 0.6 * stretch.mT @ stretch
    precisions = np.concatenate(
        [wide[:, None], np.where(used[..., None, None], precisions, identity)], 1
    )
    roots = np.linalg.cholesky(precisions).astype(float)
    shares = weights**0.6 / np.maximum((weights**0.6).sum(axis=1, keepdims=True), 1e-300)
    weights = np.pad((1 - _DEFENCE) * shares, ((0, 0), (1, 0)), constant_values=_DEFENCE)
    heights = np.log(weights) + np.log(roots.diagonal(axis1=2, axis2=3)).sum(axis=2)
    arrays = weights, heights, np.pad(means, ((0, 0), (1, 0), (0, 0))), roots
    value = handle(sampler.engine.value.at(values))
    return Candidates(value, 1 + used.sum(axis=1), *map(np.ascontiguousarray, arrays))
