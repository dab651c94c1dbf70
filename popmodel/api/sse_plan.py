"""The scenarios of an `sse`, each with its trial and its models."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace

from popmodel.api.inputs import Inputs, ModelLike, Values, read_inputs
from popmodel.api.replicates import design_of
from popmodel.api.sse_job import Scenario
from popmodel.api.trials import (
    as_written,
    candidate_of,
    dimensions,
    name_of,
    other_model,
    placed,
    reduced_model,
    variable_of,
)
from popmodel.model.diagnostics import Diagnostic, InputError
from popmodel.model.model import Model
from popmodel.model.overrides import override
from popmodel.studies.scenarios import Row
from popmodel.studies.trial import Candidate, Trial, reread


@dataclass(frozen=True)
class Planner:
    base: Inputs  # Before `set` and `fix`.
    set: Values
    fix: Values
    alternatives: Sequence[ModelLike]
    reduced_fix: Values
    estimate_simulation: bool
    method: str | None
    subjects: int | None
    append_columns: Sequence[str]
    seed: int

    def scenario(self, row: Row) -> Scenario:
        inputs = self._inputs(row)
        truth = self._truth(inputs.model, row)
        design = design_of(inputs, row.subjects or self.subjects, self.seed)
        appended = {x: variable_of(truth, x, "--append-columns") for x in self.append_columns}
        trial, written = Trial(truth, design, appended), as_written(inputs)
        models = [(name_of(truth), truth)] if self.estimate_simulation else []
        models += [("reduced", reduced_model(truth, self.reduced_fix))] if self.reduced_fix else []
        others = (other_model(given, trial, written) for given in self.alternatives)
        models += [(name_of(model), model) for model in others]
        return Scenario(row.name, trial, tuple(self._candidates(models)))

    def _inputs(self, row: Row) -> Inputs:
        if row.model is None and row.data is None:
            return self.base
        base = self.base
        model = row.model or base.model.path or base.model
        inits = base.inits.path if base.inits else None
        return read_inputs(model, row.data or base.data, inits, estimating=False)

    def _truth(self, model: Model, row: Row) -> Model:
        parameters = override(model.parameters, self.set, self.fix)
        with placed(f"{row.where}: scenario {row.name},") if row.values else nullcontext():
            return replace(model, parameters=override(parameters, row.values, {}))

    def _candidates(self, models: Sequence[tuple[str, Model]]) -> Iterator[Candidate]:
        if not models:
            hint = "name some with --alternative-models, or use `popmodel simulate`"
            raise InputError(Diagnostic("--no-estimate-simulation", "no model is fitted", hint))
        taken: list[str] = []
        for number, (name, model) in enumerate(models, 1):
            taken.append(f"{name} ({number})" if name in taken else name)
            yield candidate_of(taken[-1], model, self.method)


def null_scenarios(scenario: Scenario) -> Iterator[Scenario]:
    """For each comparison, the same two models fitted to data from the smaller one."""
    reference, *others = scenario.candidates
    trial = scenario.trial
    for other in others:
        smaller, larger = sorted((reference, other), key=lambda each: dimensions(each.model))
        if dimensions(smaller.model) == dimensions(larger.model):
            continue
        null = Trial(smaller.model, reread(smaller.model, trial.model, trial.design))
        name = f"{scenario.name} null" + f" {other.name}" * (len(others) > 1)
        yield Scenario(name, null, (reference, other), (scenario.name, other.name))
