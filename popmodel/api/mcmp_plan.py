"""The models, the data and the strata of an `mcmp`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from popmodel.api.inputs import Inputs, ModelLike, Values
from popmodel.api.mcmp_job import FULL, REDUCED, TRUTH, McmpJob
from popmodel.api.plan import planned_steps
from popmodel.api.replicates import replicate_seed
from popmodel.api.trials import (
    as_written,
    candidate_of,
    design_of,
    model_digest,
    name_of,
    other_model,
    reduced_model,
    variable_of,
)
from popmodel.compiler.simulation import Simulated
from popmodel.data.cells import as_text
from popmodel.data.dataset import Dataset
from popmodel.model.diagnostics import Diagnostic, InputError
from popmodel.model.model import Model
from popmodel.studies.mapped import Strata
from popmodel.studies.store import Task
from popmodel.studies.trial import EXACT, Candidate, Trial


@dataclass(frozen=True)
class LargeStudy:
    trial: Trial
    drawn: Simulated
    simulated: bool  # Otherwise the data were given.
    written: Model  # The simulation model, before any override.

    @staticmethod
    def of(
        inputs: Inputs, subjects: int | None, seed: int, simulated: bool, stratify_on: str | None
    ) -> "LargeStudy":
        model, design = inputs.model, design_of(inputs, subjects, seed)
        trial = Trial(model, design)
        if not simulated:
            unknown = np.full(design.records, np.nan)
            return LargeStudy(trial, Simulated(design, unknown, unknown), False, as_written(inputs))
        if stratify_on and _position(design, stratify_on) is None:
            name = stratify_on.upper()
            trial = Trial(model, design, {name: variable_of(model, name, "--stratify-on")})
        drawn = trial.draw(model.parameters.values, replicate_seed(seed, 1), 1)
        return LargeStudy(trial, drawn, True, as_written(inputs))

    def model(self, given: ModelLike) -> Model:
        return other_model(given, self.trial, self.written)

    def job(
        self, models: dict[Task, Model], method: str | None, seed: int, retries: int
    ) -> McmpJob:
        candidates = {task: _maximising(model, method) for task, model in models.items()}
        if FULL in candidates and REDUCED in candidates and self._is_truth(candidates[FULL]):
            steps = planned_steps(models[FULL], "imp", evaluate=True)
            candidates[TRUTH] = replace(candidates[FULL], steps=steps)
        engines = {task: self.trial.checked(x.model, self.drawn) for task, x in candidates.items()}
        if len({(engine.observations, engine.dataset.ids) for engine in engines.values()}) > 1:
            message = "the full and the reduced model are fitted to different observations"
            raise InputError(Diagnostic("mcmp", message, "give both the same filters in $DATA"))
        fits = {task: (candidates[task], engine.dataset) for task, engine in engines.items()}
        return McmpJob(fits, self.trial.model if self.simulated else None, seed, retries)

    def identity(self, job: McmpJob) -> Iterator[tuple[str, str]]:
        yield "the seed", str(job.seed)
        yield "the retries", str(job.retries)
        yield "the data", self.trial.design.digest
        yield "the simulation model", model_digest(self.trial.model, self.simulated)
        for task, name in ((FULL, "the full model"), (REDUCED, "the reduced model")):
            if task in job.fits:
                candidate = job.fits[task][0]
                yield name, model_digest(candidate.model, candidate.methods)

    def _is_truth(self, full: Candidate) -> bool:
        """Whether its objective function is the exact likelihood of what was simulated."""
        model, true = full.model, self.trial.model
        same = model.source.text == true.source.text and model.parameters == true.parameters
        exact = full.likelihood == EXACT and not model.priors and not full.steps[0].evaluate
        return self.simulated and same and exact


def reduced_of(
    study: LargeStudy, full: Model | None, given: ModelLike | None, fix: Values | None
) -> Model:
    model = full if given is None else study.model(given)
    if model is None or (given is None and not fix):
        hint = "give --reduced-model, --reduced-fix NAME=VALUE or --table-reduced"
        raise InputError(Diagnostic("mcmp", "there is no reduced model", hint))
    return reduced_model(model, fix) if fix else model


def first_values(dataset: Dataset, name: str) -> tuple[list[str], bool]:
    """Each subject's first value in a column, and whether it changes for any."""
    if name.upper() in dataset.columns:
        cells = pd.Series(dataset.columns[name.upper()])
    elif (at := _position(dataset, name)) is not None:
        cells = dataset.frame().iloc[:, at]
    else:
        raise InputError(Diagnostic(f"--stratify-on {name}", "the data have no such column"))
    codes = pd.factorize(cells)[0]
    firsts = dataset.starts[:-1]
    varies = bool((codes != codes[firsts][dataset.subject_of]).any())
    return list(map(as_text, cells.iloc[firsts].tolist())), varies


def strata_of(name: str, values: list[str]) -> Strata:
    """In ascending order, as numbers if they all are."""
    numbers = pd.to_numeric(pd.Series(values), errors="coerce")
    codes, distinct = pd.factorize(numbers if numbers.notna().all() else pd.Series(values), True)
    if len(distinct) > len(values) / 2:
        message = f"this makes {len(distinct):,} strata of {len(values):,} subjects"
        hint = "stratify on a column with few values, such as the arm"
        raise InputError(Diagnostic(f"--stratify-on {name}", message, hint))
    return Strata(codes.astype(np.int64), [f"{name}={as_text(x)}" for x in distinct.tolist()])


def _position(dataset: Dataset, name: str) -> int | None:
    return dataset.origin.positions.get(name.upper()) if dataset.origin else None


def _maximising(model: Model, method: str | None) -> Candidate:
    """The test compares maxima, which Gibbs sampling does not find."""
    candidate = candidate_of(name_of(model), model, method)
    if any(step.method == "GIBBS" for step in candidate.steps):
        candidate = candidate_of(candidate.name, model, "saem")
    return replace(candidate, covariance=None)
