"""What a fit says about its subjects: their states, and how their ETAs spread."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from popmodel.compiler.engine import Engine
from popmodel.compiler.record import emission_blocks
from popmodel.estimation.estimate import Decoding, Individuals
from popmodel.estimation.marginal import share_out
from popmodel.estimation.sampler import Sampler
from popmodel.estimation.space import Point
from popmodel.model.arrays import Floats


def decode(engine: Engine, sampler: Sampler | None, point: Point, found: Individuals) -> Decoding:
    """The Viterbi path is that at the ETAs' mode. The probabilities average over the ETAs."""
    size = np.clip(1e7 / (engine.lengths + 30).sum(), 128, 4096)
    parts, rows = smoothed(engine, sampler, point, found, size), engine.inputs.timeline
    paths = engine.viterbi(point.values, found.inputs)[engine.inputs.column("closes") != 0].T
    own, *members = (
        Decoding(rows.record[rows.visits], path, part)
        for path, part in zip(paths, parts, strict=True)
    )
    return replace(own, members=tuple(members))


def smoothed(
    engine: Engine, sampler: Sampler | None, point: Point, found: Individuals, size: float
) -> list[Floats]:
    """Each visit's probabilities of the chain's states and of each member's, from `size` draws."""
    if sampler is None:
        etas = np.hstack([found.modes, np.ones((len(found.modes), 1))])
        probabilities = engine.smoothing.run(point.values, etas[:, :, None])[1]
    else:
        smoothing = engine.smoothing.at(point.values)
        design = sampler.design(share_out(found.mc_se**2, size), 1, 1e-4, False)
        sampler.integrate(engine.value.at(point.values), point, design, averaged=smoothing)
        probabilities = smoothing.table
    sizes = [len(states) for _, states in emission_blocks(engine.model)]
    visits = probabilities[engine.inputs.column("closes") != 0].clip(0, 1)
    return np.split(visits, np.cumsum(sizes)[:-1], axis=1)


def shrinkage(point: Point, found: Individuals, informed_only: bool) -> Floats:
    """As NONMEM's ETASHRINKSD: how much less the subjects' ETAs spread than OMEGA says."""
    sd = np.linalg.norm(point.factor, axis=1)
    # With ETASTYPE=1, a subject whose data say nothing of an ETA does not count for it.
    counted = np.abs(found.modes) > 1e-8 * sd if informed_only else np.ones_like(found.modes, bool)
    spread = [
        x[kept].std(ddof=1) if kept.sum() > 1 else np.nan
        for x, kept in zip(found.means.T, counted.T, strict=True)
    ]
    return 100 * (1 - np.array(spread) / np.where(sd > 0, sd, np.nan))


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
