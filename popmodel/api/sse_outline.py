"""How an `sse` is described in its folder, and what its user should know of the plan."""

from collections.abc import Iterator
from dataclasses import replace

from popmodel.api.sse_job import Scenario, SseJob
from popmodel.api.starts import by_name
from popmodel.api.trials import digest, dimensions, model_digest, name_of
from popmodel.compiler.simulation import Simulated
from popmodel.model.model import Model
from popmodel.model.parameters import Entry
from popmodel.studies.outline import ModelOutline, Quantity, ScenarioOutline
from popmodel.studies.recovery import chains
from popmodel.studies.trial import Candidate, Trial


def outline(job: SseJob, scenario: Scenario, first_alternative: int) -> ScenarioOutline:
    """Draws the first sample, so that most mistakes are refused before anything is written."""
    trial, drawn = scenario.trial, job.draw(scenario, 1)
    models = [_model_outline(each, trial, drawn) for each in scenario.candidates]
    numbers = enumerate(models, first_alternative)
    return ScenarioOutline(
        name=scenario.name,
        simulation=name_of(trial.model),
        subjects=trial.design.subjects,
        states=chains(trial.model),
        truth=[(entry.name, entry.nonmem, entry.value) for entry in _entries(trial.model)],
        uncertain=scenario.vectors is not None and not job.vectors_are_starts,
        calibrates=scenario.calibrates,
        models=[replace(x, hypothesis=f"mc-alternative_{k}") if k else x for k, x in numbers],
    )


def identity(job: SseJob) -> Iterator[tuple[str, str]]:
    yield "the seed", str(job.seed)
    yield (
        "the options for starting values",
        digest(job.perturb, job.retries, job.vectors_are_starts),
    )
    for number, scenario in enumerate(job.scenarios, 1):
        trial, where = scenario.trial, f" in scenario {number}"
        yield f"the simulation model{where}", model_digest(trial.model, list(trial.appended))
        yield f"the data{where}", trial.design.digest
        if scenario.vectors is not None:
            yield f"the raw results that are read{where}", digest(scenario.vectors.tolist())
        for place, each in enumerate(scenario.candidates, 1):
            yield f"fitted model {place}{where}", model_digest(each.model, each.methods)


def notes(job: SseJob) -> Iterator[str]:
    for scenario in job.scenarios:
        truth = {entry.name: entry for entry in _entries(scenario.trial.model)}
        for each in scenario.candidates:
            if each.covariance is None:
                yield f"{each.name} asks for no standard errors, so it has no coverage."
            if each.steps[-1].method == "GIBBS" and len(scenario.candidates) > 1:
                yield f"{each.name} is sampled, not maximised, so its tests are only approximate."
            for entry in _entries(each.model):
                true = truth.get(entry.name, entry)
                positional = entry.name[:-1].partition("(")[2].replace(",", "").isdecimal()
                if positional and entry.comment and true.comment not in ("", entry.comment):
                    yield (
                        f"{entry.name} is compared with the truth of that name, but it is "
                        f"{entry.comment!r} in {each.name} and {true.comment!r} in the simulation."
                    )


def _entries(model: Model) -> list[Entry]:
    return [entry for entry in model.parameters.entries if not entry.structural]


def _model_outline(candidate: Candidate, trial: Trial, drawn: Simulated) -> ModelOutline:
    model, engine = candidate.model, trial.checked(candidate.model, drawn)
    quantities = [Quantity(x.name, x.kind, x.comment or x.nonmem, x.fixed) for x in _entries(model)]
    derived = engine.derived(model.parameters.values) if model.derived else {}
    return ModelOutline(
        name=candidate.name,
        hypothesis="simulation",
        method="-".join(step.method for step in candidate.steps),
        likelihood=candidate.likelihood,
        dimensions=dimensions(model),
        holds_truth=_holds_truth(model, trial.model),
        observations=engine.observations,
        y=model.y,
        covariance=candidate.covariance is not None,
        quantities=[*quantities, *(Quantity(name, "DERIVED", name, False) for name in derived)],
        etas=engine.eta_count,
    )


def _holds_truth(model: Model, true: Model) -> bool:
    """A parameter that the model lacks is taken to be held at 0."""
    own, truth = {entry.name: entry for entry in model.parameters.entries}, by_name(true.parameters)
    return all(
        not own[name].fixed or own[name].value == value if name in own else value == 0
        for name, value in truth.items()
    )
