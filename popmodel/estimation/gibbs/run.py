"""A Gibbs step: chains side by side through burn-in, and then the draws that are kept."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from operator import methodcaller
from time import perf_counter

import numpy as np

from popmodel.compiler.engine import Engine
from popmodel.estimation.estimate import Progress
from popmodel.estimation.gibbs.chain import Chain, Shared
from popmodel.estimation.gibbs.diagnostics import Mixing, mixing
from popmodel.estimation.gibbs.labels import aligned
from popmodel.estimation.gibbs.prior import Prior
from popmodel.estimation.gibbs.starts import start
from popmodel.model.arrays import Bools, Floats
from popmodel.model.diagnostics import Diagnostic, InputError
from popmodel.model.model import Estimation
from popmodel.model.parameters import Parameters
from popmodel.runtime.sweeps import BREAKDOWNS, TRAJECTORIES

CHAINS, BURN_IN, DRAWS, MOST_DRAWS = 4, 1000, 1000, 16000
_RETUNINGS = (0.1, 0.25, 0.5, 0.85)  # Shares of the burn-in.
_BATCH_SECONDS = 0.25  # Ctrl-C waits for a batch of sweeps.


@dataclass(frozen=True)
class Sampled:
    prior: Prior
    options: Estimation  # With the defaults filled in.
    draws: Floats  # (chains, draws, entries)
    mixing: Mixing
    switches: float
    breakdowns: float  # The share of trajectories that lost their way.
    seed: np.random.SeedSequence  # For what is computed from the draws.

    @property
    def free(self) -> Bools:
        return np.array([not entry.fixed for entry in self.prior.parameters.entries])

    @property
    def flat(self) -> Floats:
        return self.draws.reshape(-1, self.draws.shape[2])

    @property
    def mean(self) -> Parameters:
        given = self.prior.parameters
        return given.with_values(np.where(self.free, self.flat.mean(axis=0), given.values))

    @property
    def converged(self) -> bool:
        return bool(self.mixing.good[self.free].all())

    def thinned(self, count: float) -> Floats:
        """At most so many draws, evenly spaced through all the chains."""
        total = len(self.flat)
        return self.flat.take(np.linspace(0, total - 1, int(min(count, total))).astype(int), axis=0)


def sample(
    engine: Engine,
    options: Estimation,
    values: Floats,
    seed: np.random.SeedSequence,
    progress: Progress,
) -> Sampled:
    """Without NITER, the number of draws doubles until the chains have converged."""
    if not options.prior and engine.model.priors:
        engine = Engine(replace(engine.model, priors=()), engine.dataset, engine.threads)
    prior, burn_in = Prior(engine), BURN_IN if options.burn_in is None else options.burn_in
    options = replace(
        options, burn_in=burn_in, chains=options.chains or CHAINS, thin=options.thin or 1
    )
    _check(prior, options)
    shared, (later, *seeds) = Shared(prior), seed.spawn(1)[0].spawn(1 + (options.chains or 0))
    chains = [Chain(shared, own) for own in seeds]
    start(chains, values, options, progress)
    with ThreadPoolExecutor(min(engine.threads, len(chains))) as pool:
        team = Team(chains, pool, progress)
        team.burn(burn_in)
        draws = team.keep(options.iterations or DRAWS, options.thin or 1)
        while True:
            named, switches = aligned(draws, prior.symmetry, prior.parameters.values)
            tally = sum(chain.tuning.learnt for chain in chains)
            breakdowns = float(np.take(tally, BREAKDOWNS) / max(np.take(tally, TRAJECTORIES), 1))
            found = Sampled(prior, options, named, mixing(named), switches, breakdowns, later)
            if options.iterations or found.converged or draws.shape[1] >= MOST_DRAWS:
                return found
            draws = np.hstack([draws, team.keep(draws.shape[1], options.thin or 1)])


def _check(prior: Prior, options: Estimation) -> None:
    if not len(prior.owners):
        message = "every parameter is fixed, so there is no posterior to sample"
        raise InputError(Diagnostic(options.span, message, "--evaluate gives the likelihood"))
    if options.iterations is not None and options.iterations < 2:
        message = "Gibbs sampling needs at least 2 draws"
        raise InputError(
            Diagnostic(options.span, message, "NITER is the number kept from each chain")
        )


class Team:
    """Runs the chains in batches. A chain's draws depend on neither the batches nor the threads."""

    def __init__(
        self, chains: Sequence[Chain], pool: ThreadPoolExecutor, progress: Progress
    ) -> None:
        self._chains, self._pool, self._progress, self._batch = chains, pool, progress, 1
        chains[0].advance(0)  # Compiles here, where the time that takes is told apart.

    def burn(self, count: int) -> None:
        for share in _RETUNINGS:
            traces = self._advance(
                "Burn-in", int(share * count) - self._chains[0].sweeps, 1, traced=True
            )
            for chain, trace in zip(self._chains, traces, strict=True):
                if len(trace):
                    chain.learn(trace)
        self._advance("Burn-in", count - self._chains[0].sweeps, 1)
        for chain in self._chains:
            chain.stop_adapting()

    def keep(self, count: int, thin: int) -> Floats:
        return self._advance("Sampling", count * thin, thin)

    def _advance(self, task: str, count: int, thin: int, traced: bool = False) -> Floats:
        parts, done = [np.array([chain.advance(0)[traced] for chain in self._chains])], 0
        while done < count:
            size, started = min(self._batch, count - done), perf_counter()
            found = self._pool.map(methodcaller("advance", size), self._chains)
            parts.append(np.array([x[traced][(-done - 1) % thin :: thin] for x in found]))
            done += size
            self._batch = int(
                np.clip(size * _BATCH_SECONDS / (perf_counter() - started), 1, 4 * self._batch)
            )
            self._progress(task, self._chains[0].sweeps, None)
        return np.concatenate(parts, axis=1)
