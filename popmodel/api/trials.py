"""What `sse` and `mcmp` make of their models, and how they recognise a study again."""

import hashlib
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from math import inf
from numbers import Real
from pathlib import PurePath
from typing import TypeVar

import numpy as np

from popmodel.api.inputs import Inputs, ModelLike, Values, read_inputs
from popmodel.api.plan import planned_covariance, planned_steps
from popmodel.api.settings import chosen_seed, chosen_threads, whole
from popmodel.api.starts import by_name, started_at
from popmodel.estimation.space import Space
from popmodel.model.diagnostics import Diagnostic, InputError
from popmodel.model.expressions import Expression, Variable
from popmodel.model.model import Model
from popmodel.model.overrides import override
from popmodel.model.statements import Assign, walk
from popmodel.results.provenance import versions
from popmodel.results.study import Study
from popmodel.studies.comparison import Test
from popmodel.studies.store import Manifest, Store
from popmodel.studies.trial import Candidate, Trial
from popmodel.studies.workers import Resources

AnyStudy = TypeVar("AnyStudy", bound=Study)


def study_seed(seed: int | str | None, model: Model | None) -> int:
    """As in PsN, any text will do."""
    if isinstance(seed, str):
        seed = int(seed) if seed.isdecimal() else zlib.crc32(seed.encode(errors="replace"))
    return chosen_seed(seed, model.simulation.seed if model and model.simulation else None)


def chosen_resources(threads: int | None, cluster: str | None) -> Resources:
    return Resources(chosen_threads(threads), cluster)


def chosen_test(level: float, target: float, df: int | None, critical: float | None) -> Test:
    """As in PsN, the sign of a critical value does not matter."""
    return Test(
        within("significance-level", level, 0, 100),
        within("target-power", target, 0, 100),
        optional_count("df", df),
        None if critical is None else abs(within("critical-ofv", critical, -inf, inf)),
    )


def optional_count(option: str, value: int | None) -> int | None:
    return None if value is None else whole(option, value)


def within(option: str, value: float, lower: float, upper: float) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not lower < value < upper:
        message = f"this must be a number above {lower:g} and below {upper:g}"
        raise InputError(Diagnostic(f"--{option} {value}", message))
    return float(value)


def name_of(model: Model) -> str:
    return PurePath(model.source.name).name if model.path else "model"


def candidate_of(name: str, model: Model, method: str | None) -> Candidate:
    steps = planned_steps(replace(model, simulation=None), method, evaluate=False)
    return Candidate(name, model, steps, planned_covariance(model, steps))


def other_model(given: ModelLike, trial: Trial, written: Model) -> Model:
    """A model for the trial's data, whatever its own `$DATA` names.

    Where the truth is not as it was `written`, this model's search starts there too.
    """
    columns = trial.design.take(np.arange(1)).frame().assign(**dict.fromkeys(trial.appended, 0))
    model, before = read_inputs(given, columns).model, by_name(written.parameters)
    changed = {k: x for k, x in by_name(trial.model.parameters).items() if x != before[k]}
    return replace(model, parameters=started_at(model.parameters, changed))


def as_written(inputs: Inputs) -> Model:
    """The model before `inits`, `set` and `fix`."""
    if not (inputs.inits or inputs.set or inputs.fix):
        return inputs.model
    return read_inputs(inputs.model.path or inputs.model.source.text + "\n", inputs.data).model


def variable_of(model: Model, name: str, option: str) -> Expression:
    targets = (node.target for node in walk(model.code) if isinstance(node, Assign))
    for target in targets:
        if isinstance(target, Variable) and target.name == name:
            return target
    message = f"neither the data nor the code of {model.source.name} has a {name}"
    raise InputError(Diagnostic(f"{option} {name}", message))


def reduced_model(full: Model, fix: Values) -> Model:
    with placed("--reduced-fix"):
        return replace(full, parameters=override(full.parameters, {}, fix))


@contextmanager
def placed(origin: str) -> Iterator[None]:
    """Mistakes in values that did not come from `--set` or `--fix` say where they came from."""

    def moved(mistake: Diagnostic) -> Diagnostic:
        option, _, value = str(mistake.where).partition(" ")
        place = f"{origin} {value}" if option in ("--set", "--fix") else mistake.where
        return replace(mistake, where=place)

    try:
        yield
    except InputError as error:
        raise InputError(*map(moved, error.diagnostics)) from None


def dimensions(model: Model) -> int:
    """How many parameters are estimated, without those that others determine."""
    return len(Space(model.parameters).start)


def study_manifest(
    kind: str, identity: Mapping[str, str], description: Mapping[str, object], growing: bool = False
) -> Manifest:
    """Another version's fits could differ, so they are not mixed with this one's."""
    known = {"popmodel's version": versions()["popmodel"], **identity}
    return Manifest(kind, known, description, growing)


def published(study: AnyStudy, store: Store, plots: bool) -> AnyStudy:
    for name in study.PLOTS:  # They would show an earlier run's samples.
        (store.path / f"{name}.png").unlink(missing_ok=True)
    for name, content in study.contents(plots):
        store.write(name, content)
    return replace(study, folder=store.path)


def model_digest(model: Model, *details: object) -> str:
    values = [(entry.name, entry.value, entry.fixed) for entry in model.parameters.entries]
    return digest(model.source.text, model.code, values, *details)


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()
