"""What one parameter vector says about each subject: its likelihood, its ETAs and its states."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from popmodel.compiler.engine import Engine
from popmodel.compiler.record import emission_blocks
from popmodel.estimation.estimate import Decoding, Individuals
from popmodel.estimation.marginal import measure, share_out
from popmodel.estimation.sampler import Sampler
from popmodel.estimation.space import Point
from popmodel.model.arrays import Floats


def individuals(
    engine: Engine, sampler: Sampler | None, point: Point, least_draws: int = 0
) -> tuple[Individuals, Floats]:
    """Also gives the share of each subject's draws that failed a check."""
    means = modes = engine.zero_etas()
    covariances = means[:, :, None] * means[:, None, :]
    variances = invalid = np.zeros(len(means))
    if sampler is None:
        log_likelihoods = engine.log_likelihoods(point.values, modes)
    else:
        modes = sampler.modes(point)
        log_likelihoods, variances, invalid, means, covariances, *_ = measure(
            sampler, point, least_draws
        )
        means, covariances = means @ point.factor.T, point.factor @ covariances @ point.factor.T
    minus2ll = -2 * log_likelihoods
    ofv = minus2ll - math.log(2 * math.pi) * engine.normal_observations(point.values, modes)
    return Individuals(means, covariances, modes, minus2ll, ofv, 2 * np.sqrt(variances)), invalid


def decode(engine: Engine, sampler: Sampler | None, point: Point, found: Individuals) -> Decoding:
    """The Viterbi path is that at the ETAs' mode. The probabilities average over the ETAs."""
    if sampler is None:
        etas = np.hstack([found.modes, np.ones((len(found.modes), 1))])
        probabilities = engine.smoothing.run(point.values, etas[:, :, None])[1]
    else:
        smoothing = engine.smoothing.at(point.values)
        size = np.clip(1e7 / (engine.lengths + 30).sum(), 128, 4096)
        design = sampler.design(share_out(found.mc_se**2, size), 1, 1e-4, False)
        sampler.integrate(engine.value.at(point.values), point, design, averaged=smoothing)
        probabilities = smoothing.table
    rows, closes = engine.inputs.timeline, engine.inputs.column("closes") != 0
    sizes = [len(states) for _, states in emission_blocks(engine.model)]
    parts = np.split(probabilities[closes].clip(0, 1), np.cumsum(sizes)[:-1], axis=1)
    paths = engine.viterbi(point.values, found.modes)[closes].T
    own, *members = (
        Decoding(rows.record[rows.visits], path, part)
        for path, part in zip(paths, parts, strict=True)
    )
    return replace(own, members=tuple(members))


def shrinkage(point: Point, found: Individuals) -> Floats:
    """As NONMEM's ETASHRINKSD: how much less the subjects' ETAs spread than OMEGA says."""
    sd = np.linalg.norm(point.factor, axis=1)
    if len(found.means) < 2:
        return np.full(len(sd), np.nan)
    return 100 * (1 - found.means.std(axis=0, ddof=1) / np.where(sd > 0, sd, np.nan))  # type: ignore[no-any-return]


def empty_states(engine: Engine, decoding: Decoding) -> Iterator[str]:
    assert engine.model.chain
    for name, visits in zip(
        engine.model.chain.states, decoding.probabilities.sum(axis=0), strict=True
    ):
        if visits < 0.5:
            yield (
                f"State {name} is empty: the fit expects {visits:.2g} visits in it. "
                "Try other initial estimates, --starts, or fewer states."
            )
