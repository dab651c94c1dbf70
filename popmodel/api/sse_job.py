"""What a worker does for each fit of an `sse`."""

from dataclasses import dataclass

import numpy as np

from popmodel.api.replicates import replicate_seed
from popmodel.api.starts import by_name, perturbed, started_at
from popmodel.compiler.simulation import Simulated
from popmodel.model.arrays import Floats
from popmodel.model.diagnostics import InputError
from popmodel.model.parameters import Parameters
from popmodel.results.csv_text import csv_text
from popmodel.studies.fitting import FAILURES, Attempt, failed_record, sample_record
from popmodel.studies.labels import relabelled
from popmodel.studies.sse import psn_folder
from popmodel.studies.store import Record, Store, Task
from popmodel.studies.trial import Candidate, Trial

_FITTING, _PERTURBING = 1, 2  # A sample's streams of random numbers, beside its simulation's.


@dataclass(frozen=True)
class Scenario:
    name: str
    trial: Trial
    candidates: tuple[Candidate, ...]  # The first is the reference of the comparisons.
    # For a scenario simulated under the null: the scenario and model whose test it calibrates.
    calibrates: tuple[str, str] | None = None
    vectors: Floats | None = None  # Parameter values for each sample, from `--rawres-input`.


@dataclass(frozen=True)
class SseJob:
    """A task is a scenario, a sample and a model, each counted from one."""

    scenarios: tuple[Scenario, ...]
    seed: int
    perturb: float
    retries: int
    vectors_are_starts: bool

    def tasks(self, samples: int) -> list[Task]:
        return [
            (number, sample, model)
            for number, scenario in enumerate(self.scenarios, 1)
            for sample in range(1, samples + 1)
            for model in range(1, len(scenario.candidates) + 1)
        ]

    def __call__(self, task: Task, threads: int) -> Record:
        number, sample, model = task
        scenario = self.scenarios[number - 1]
        try:
            return self._fit(scenario, sample, scenario.candidates[model - 1], threads)
        except FAILURES as error:
            return failed_record(error)

    def draw(self, scenario: Scenario, sample: int) -> Simulated:
        seed = replicate_seed(self.seed, sample)
        return scenario.trial.draw(self._truth(scenario, sample), seed, sample)

    def keep_samples(self, store: Store, samples: int) -> None:
        """Write each simulated data set where PsN does."""
        for number, scenario in enumerate(self.scenarios, 1):
            for sample in range(1, samples + 1):
                try:
                    frame = self.draw(scenario, sample).dataset.frame()
                except InputError:  # The sample's fits have recorded it.
                    continue
                store.write(f"{psn_folder(number)}m1/mc-sim-{sample}.dat", csv_text(frame))

    def _fit(self, scenario: Scenario, sample: int, candidate: Candidate, threads: int) -> Record:
        trial, drawn = scenario.trial, self.draw(scenario, sample)
        model, truth = candidate.model, trial.truth(self._truth(scenario, sample), drawn)
        dataset, paths = trial.seen_by(model, drawn)
        seed = int(self._stream(sample, _FITTING).generate_state(1)[0])
        attempt = Attempt(candidate, dataset, seed, threads, self.retries, decoding=bool(paths))
        found = attempt.fit(self._start(scenario, sample, model.parameters))
        moved = relabelled(model, found.final.values, truth) if found.final.converged else None
        if moved is not None:
            # A second fit brings along all that depends on the labels, `$DERIVED` included.
            start = by_name(model.parameters.with_values(moved))
            found = attempt.fit(started_at(model.parameters, start))
        return sample_record(attempt, found, truth, paths, restored=moved is not None)

    def _truth(self, scenario: Scenario, sample: int) -> Floats:
        if scenario.vectors is None or self.vectors_are_starts:
            return scenario.trial.model.parameters.values
        return np.array(scenario.vectors[sample - 1])

    def _start(self, scenario: Scenario, sample: int, start: Parameters) -> Parameters:
        if scenario.vectors is not None:
            given = scenario.trial.model.parameters.with_values(scenario.vectors[sample - 1])
            start = started_at(start, by_name(given))
        if not self.perturb:
            return start
        random = np.random.default_rng(self._stream(sample, _PERTURBING))
        return perturbed(start, self.perturb, random)

    def _stream(self, sample: int, purpose: int) -> np.random.SeedSequence:
        return np.random.SeedSequence(self.seed, spawn_key=(sample, 0, purpose))
