"""What estimation gives back, as arrays."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from popmodel.model.arrays import Floats, Ints

# Told what is being done, the iterations done so far in it, and the objective function if known.
Progress: TypeAlias = Callable[[str, int, float | None], None]


def silent(task: str, iteration: int, objective: float | None) -> None:
    """The `Progress` that shows nothing."""


@dataclass(frozen=True)
class Individuals:
    """Each subject's conditional distribution. Subjects are in the dataset's order."""

    means: Floats  # (subjects, etas)
    covariances: Floats  # (subjects, etas, etas)
    modes: Floats  # (subjects, etas)
    minus2ll: Floats  # With every constant.
    ofv: Floats  # As NONMEM prints it.
    mc_se: Floats
    classes: Ints | None = None  # In a mixture, the likeliest, from one.
    invalid: float = 0.0  # The share of the draws of ETAs that failed a check.

    @property
    def inputs(self) -> Floats:
        """The modes, and any class after them, as an `Engine` takes them."""
        return self.modes if self.classes is None else np.column_stack([self.modes, self.classes])


@dataclass(frozen=True)
class Step:
    """The outcome of one `$ESTIMATION` record. Vectors follow `Parameters.entries`."""

    method: str  # "SAEM", "IMP", or "GIBBS", or "ML" for the exact likelihood's maximum.
    evaluation: bool  # Nothing was estimated.
    converged: bool  # An evaluation repeats the verdict of the step before it, or is True.
    values: Floats
    history: Floats  # (iterations, entries + 1): the values, then the objective function.
    individuals: Individuals
    minus2ll: float
    ofv: float
    ofv_mc_se: float
    seconds: float
    penalty: float = 0.0  # The priors' share of `ofv`.


@dataclass(frozen=True)
class Derived:
    """One `$DERIVED` quantity with its 95% interval. NaN where there is no standard error."""

    name: str
    estimate: float
    se: float
    lower: float
    upper: float


@dataclass(frozen=True)
class Decoding:
    """The hidden states, one row for each visit."""

    records: Ints  # The visit's first record in the dataset.
    states: Ints  # The Viterbi path, counted from one.
    probabilities: Floats  # (visits, states), averaged over the ETAs.
    members: tuple["Decoding", ...] = ()  # The same for each perceiving member's states.

    def among(self, records: Ints) -> "Decoding":
        """For the whole dataset, if this was made from only these records of it."""
        return replace(self, records=records[self.records])


@dataclass(frozen=True)
class Criteria:
    """Information criteria, with their effective numbers of parameters."""

    waic: float
    waic_se: float
    p_waic: float
    dic: float
    p_dic: float


@dataclass(frozen=True)
class PriorUsed:
    parameter: str
    distribution: str
    default: bool


@dataclass(frozen=True)
class PredictiveCheck:
    """A statistic of the data beside the same of data simulated from the posterior."""

    column: str
    time: float  # NaN for all the records together.
    statistic: str
    observed: float
    predicted: float
    lower: float
    upper: float
    p: float  # The share of simulations above the observed value.


@dataclass(frozen=True)
class Posterior:
    """What Gibbs sampling found. Vectors follow `Parameters.entries`, with NaN where fixed."""

    draws: Floats  # (chains, draws, entries), with the states' labels made to agree.
    derived: dict[str, Floats]  # Each (chains, draws).
    burn_in: int
    thin: int
    lower: Floats  # The central 95% interval.
    upper: Floats
    ess: Floats
    ess_tail: Floats
    rhat: Floats
    criteria: Criteria
    checks: tuple[PredictiveCheck, ...]
    poorly_identified: tuple[str, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Estimate:
    steps: tuple[Step, ...]
    seed: int
    observations: int
    # (entries, entries): zero for a fixed value; NaN for one on a boundary or not identified.
    covariance: Floats | None
    derived: tuple[Derived, ...]
    shrinkage: Floats  # (etas,): percent, on the SD scale; NaN where the variance is zero.
    decoding: Decoding | None
    starts: tuple[float, ...]  # The objective function that each starting point led to.
    warnings: tuple[str, ...]
    priors: tuple[PriorUsed, ...] = ()
    posterior: Posterior | None = None  # If Gibbs sampling was the last step to estimate.

    @property
    def final(self) -> Step:
        return self.steps[-1]
