"""Where the two sides of an `mcmp` come from: fits to one large study, or NONMEM's tables."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from popmodel.api.inputs import Inputs, ModelLike, Values
from popmodel.api.mcmp_job import FULL, REDUCED, ROLES, McmpJob
from popmodel.api.replicates import design_of, replicate_seed
from popmodel.api.starts import by_name
from popmodel.api.trials import (
    as_written,
    candidate_of,
    digest,
    dimensions,
    model_digest,
    name_of,
    other_model,
    reduced_model,
    variable_of,
)
from popmodel.compiler.simulation import Simulated
from popmodel.data.cells import Notation
from popmodel.model.diagnostics import Diagnostic, InputError
from popmodel.model.model import Model
from popmodel.studies.store import Task
from popmodel.studies.strata import position_of
from popmodel.studies.tables import Objectives
from popmodel.studies.trial import EXACT, Candidate, Trial


@dataclass(frozen=True)
class Sides:
    job: McmpJob
    tables: Mapping[Task, Objectives]
    inputs: Inputs | None = None  # Those of the simulation model.
    simulated: bool = False
    known_by: Mapping[str, str] = field(default_factory=dict)  # The job's identity.

    def __post_init__(self) -> None:
        # NONMEM may spell an ID otherwise than the data do.
        if len({tuple(map(Notation().identity, ids)) for ids in self._ids()}) > 1:
            message = "the full and the reduced model do not have the same subjects in this order"
            raise InputError(Diagnostic(str(next(iter(self.tables.values())).path), message))

    @property
    def ids(self) -> tuple[str, ...]:
        return next(self._ids())

    @property
    def truth(self) -> dict[str, float]:
        return by_name(self.inputs.model.parameters) if self.inputs and self.simulated else {}

    def identity(self) -> dict[str, str]:
        tables = {
            f"the {ROLES[k]} table": digest(x.values.tolist()) for k, x in self.tables.items()
        }
        return {**self.known_by, **tables}

    def name(self, task: Task) -> str:
        name = self.tables[task].path.name if task in self.tables else self.job.fits[task][0].name
        return "reduced" if task == REDUCED and name == self.name(FULL) else name

    def df(self) -> int:
        """Tables do not say how many parameters there were, so for them it is PsN's default."""
        if self.tables:
            return 1
        full, reduced = (dimensions(self.job.fits[task][0].model) for task in ROLES)
        if full <= reduced:
            message = f"the reduced model estimates {reduced} parameters, and the full one {full}"
            hint = "the reduced model must have fewer; if that is not the test, give --df"
            raise InputError(Diagnostic("mcmp", message, hint))
        return full - reduced

    def _ids(self) -> Iterator[tuple[str, ...]]:
        yield from (dataset.ids for _, dataset in self.job.fits.values())
        yield from (table.ids for table in self.tables.values())


@dataclass(frozen=True)
class Request:
    full: ModelLike | None
    reduced: ModelLike | None
    reduced_fix: Values
    simulation: ModelLike | None
    tables: Mapping[Task, Objectives]
    simulating: bool  # Otherwise the data are fitted as they are.
    subjects: int | None
    stratify_on: str | None
    method: str | None
    retries: int

    @property
    def reader(self) -> ModelLike:
        """The model that reads the data, and simulates them if that is to be done."""
        if self.tables and self.simulating:
            where: Path = next(iter(self.tables.values())).path
            hint = "give the data that it came from with --simdata, or give both tables"
            raise InputError(Diagnostic(str(where), "only one model has a table", hint))
        if not self.simulating and (self.simulation or self.subjects):
            message = "these data are fitted as they are, without --simulation-model or --subjects"
            raise InputError(Diagnostic("--simdata", message))
        model = self.simulation or self.full or self.reduced
        if model is None or (self.full is None and FULL not in self.tables):
            raise InputError(Diagnostic("mcmp", "there is no full model", "give --full-model"))
        return model

    def sides(self, inputs: Inputs, seed: int) -> Sides:
        """`inputs` are those of the `reader`."""
        trial, drawn = self._study(inputs, seed)
        candidates = {
            task: _maximising(model, self.method) for task, model in self._models(inputs, trial)
        }
        engines = {task: trial.checked(each.model, drawn) for task, each in candidates.items()}
        if len({(engine.observations, engine.dataset.ids) for engine in engines.values()}) > 1:
            message = "the full and the reduced model are fitted to different observations"
            raise InputError(Diagnostic("mcmp", message, "give both the same filters in $DATA"))
        fits = {task: (candidates[task], engine.dataset) for task, engine in engines.items()}
        true = self.simulating and _is_true(candidates[FULL], trial.model)
        identity = {
            "the seed": str(seed),
            "the retries": str(self.retries),
            "the data": trial.design.digest,
            "the simulation model": model_digest(trial.model, self.simulating),
        }
        for task, each in candidates.items():
            identity[f"the {ROLES[task]} model"] = model_digest(each.model, each.methods)
        job = McmpJob(fits, seed, self.retries, true)
        return Sides(job, self.tables, inputs, self.simulating, identity)

    def _study(self, inputs: Inputs, seed: int) -> tuple[Trial, Simulated]:
        model, design = inputs.model, design_of(inputs, self.subjects, seed)
        if not self.simulating:
            unknown = np.full(design.records, np.nan)
            return Trial(model, design), Simulated(design, unknown, unknown)
        name, appended = (self.stratify_on or "").upper(), {}
        if name and position_of(design, name) is None:
            appended[name] = variable_of(model, name, "--stratify-on")
        trial = Trial(model, design, appended)
        return trial, trial.draw(model.parameters.values, replicate_seed(seed, 1), 1)

    def _models(self, inputs: Inputs, trial: Trial) -> Iterator[tuple[Task, Model]]:
        def read(given: ModelLike | None) -> Model | None:
            if self.simulation is None and given is self.reader:
                return inputs.model
            return None if given is None else other_model(given, trial, as_written(inputs))

        full = read(self.full)
        if full and FULL not in self.tables:
            yield FULL, full
        if REDUCED in self.tables:
            return
        if not (reduced := read(self.reduced) or (full if self.reduced_fix else None)):
            hint = "give --reduced-model, --reduced-fix NAME=VALUE or --table-reduced"
            raise InputError(Diagnostic("mcmp", "there is no reduced model", hint))
        yield REDUCED, reduced_model(reduced, self.reduced_fix)


def _maximising(model: Model, method: str | None) -> Candidate:
    """The test compares maxima, which Gibbs sampling does not find."""
    candidate = candidate_of(name_of(model), model, method)
    if any(step.method == "GIBBS" for step in candidate.steps):
        candidate = candidate_of(candidate.name, model, "saem")
    return replace(candidate, covariance=None)


def _is_true(full: Candidate, true: Model) -> bool:
    """Whether what it maximises is the exact likelihood of the model that was simulated."""
    model = full.model
    same = model.source.text == true.source.text and model.parameters == true.parameters
    estimating = any(not step.evaluate for step in full.steps)
    return same and estimating and full.likelihood == EXACT and not model.priors
