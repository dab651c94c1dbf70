"""What a worker does for each fit of an `mcmp`."""

from dataclasses import dataclass, replace

from popmodel.api.plan import planned_steps
from popmodel.data.dataset import Dataset
from popmodel.estimation.estimate import Estimate
from popmodel.studies.fitting import Attempt
from popmodel.studies.store import Record, Task
from popmodel.studies.trial import Candidate

FULL: Task = (1,)
REDUCED: Task = (2,)
ROLES = {FULL: "full", REDUCED: "reduced"}


@dataclass(frozen=True)
class McmpJob:
    fits: dict[Task, tuple[Candidate, Dataset]]
    seed: int  # One for both, so that the fits have their random numbers in common.
    retries: int
    full_is_true: bool = False  # At its initial estimates, its likelihood is that of the data.

    def __call__(self, task: Task, threads: int) -> Record:
        candidate, dataset = self.fits[task]
        attempt = Attempt(candidate, dataset, self.seed, threads, self.retries)
        start = candidate.model.parameters
        if task != FULL or not self.full_is_true:
            return _record(candidate, attempt.fit(start))
        # SAEM explores, and from the truth in a large study there is nothing to find.
        steps = tuple(planned_steps(candidate.model, "imp", only)[0] for only in (True, False))
        direct = replace(attempt, candidate=replace(candidate, steps=steps), retries=0).fit(start)
        found = direct if direct.final.converged else attempt.fit(start)
        gains = direct.steps[0].individuals.minus2ll - found.final.individuals.minus2ll
        return _record(candidate, found) | {"gains": gains.tolist()}


def _record(candidate: Candidate, found: Estimate) -> Record:
    values = zip(candidate.model.parameters.entries, found.final.values.tolist(), strict=True)
    return {
        "converged": bool(found.final.converged),
        "ofv": found.final.individuals.ofv.tolist(),
        "minus2ll": found.final.individuals.minus2ll.tolist(),
        "estimates": {entry.name: value for entry, value in values if not entry.structural},
        "warnings": list(found.warnings),
    }
