"""The large study of an `mcmp`, and what a worker does with it."""

from dataclasses import dataclass, replace

from popmodel.api.plan import planned_steps
from popmodel.api.starts import by_name
from popmodel.data.dataset import Dataset
from popmodel.estimation.estimate import Estimate
from popmodel.model.model import Model
from popmodel.studies.fitting import Attempt
from popmodel.studies.store import Record, Task
from popmodel.studies.trial import Candidate

FULL: Task = (1,)
REDUCED: Task = (2,)
TRUTH: Task = (3,)  # The full model, evaluated at the true values.


@dataclass(frozen=True)
class McmpJob:
    fits: dict[Task, tuple[Candidate, Dataset]]
    truth: Model | None  # What the data were simulated from.
    seed: int  # One for all, so that the fits have their random numbers in common.
    retries: int

    def __call__(self, task: Task, threads: int) -> Record:
        candidate, dataset = self.fits[task]
        found = self._fit(Attempt(candidate, dataset, self.seed, threads, self.retries))
        entries, final = candidate.model.parameters.entries, found.final
        values = zip(entries, final.values.tolist(), strict=True)
        return {
            "converged": bool(final.converged),
            "ofv": final.individuals.ofv.tolist(),
            "minus2ll": final.individuals.minus2ll.tolist(),
            "estimates": {entry.name: value for entry, value in values if not entry.structural},
            "warnings": list(found.warnings),
        }

    def _fit(self, attempt: Attempt) -> Estimate:
        candidate = attempt.candidate
        start, steps = candidate.model.parameters, candidate.steps
        if self._at_truth(candidate.model) and steps[0].method == "SAEM" and not steps[0].evaluate:
            # SAEM explores, and from the truth in a large study there is nothing to find.
            direct = replace(candidate, steps=planned_steps(candidate.model, "imp", False))
            found = replace(attempt, candidate=direct, retries=0).fit(start)
            if found.final.converged:
                return found
        return attempt.fit(start)

    def _at_truth(self, model: Model) -> bool:
        truth = by_name(self.truth.parameters) if self.truth else {}
        return all(x.fixed or truth.get(x.name) == x.value for x in model.parameters.entries)
