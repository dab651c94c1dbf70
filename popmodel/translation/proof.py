"""Shows that two models give each subject the same likelihood."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from popmodel.compiler.engine import Engine
from popmodel.data.dataset import Dataset
from popmodel.language import flow
from popmodel.model.arrays import Bools, Floats
from popmodel.model.diagnostics import Diagnostic, InputError
from popmodel.model.model import Model
from popmodel.translation.points import REACH, scattered_etas, scattered_values

POINTS = 5
# What rounding may add to a log-likelihood, for each record and each unit of its size.
_ROUNDING, _SOLVER_ROUNDING = 1e-8, 1e-6
_SOLVER_DIGITS = 9
_UNDERFLOW = -700.0  # Below this a likelihood that is not kept as a logarithm can become 0.
_RETREATS = 4


class DisagreementError(Exception):
    """The text says how the two models differ."""


@dataclass(frozen=True)
class Proof:
    difference: float  # The largest, between two log-likelihoods of one subject.
    subjects: int
    points: int  # Each has its own parameters, and ETAs for every subject.
    quantity: str  # What was compared.
    compared: int  # The pairs of a subject and a point at which both had a likelihood.


class Prover:
    def __init__(self, model: Model, dataset: Dataset) -> None:
        self._engine, self._known = engine_of(model, dataset), dict[tuple[int, int], Floats]()
        self._parameters = model.parameters
        if not any(np.isfinite(self._source(0, k)).any() for k in range(_RETREATS + 1)):
            engine, everyone = self._engine, np.ones(dataset.subjects, dtype=bool)
            message = "no subject has a likelihood, so a translation could not be proved"
            causes = engine.mistakes(model.parameters.values, engine.zero_etas(), everyone)
            raise InputError(Diagnostic(model.source.name, message), *causes)

    def prove(
        self, model: Model, dataset: Dataset, mapped: Callable[[Floats], Floats] = np.copy
    ) -> Proof:
        """`mapped` gives the other model's parameter values from the source's."""
        subjects = self._engine.dataset.subjects
        if dataset.subjects != subjects:
            raise DisagreementError(f"it has {dataset.subjects} subjects, not {subjects}")
        engine = engine_of(model, dataset)
        differences = np.concatenate([self._compare(engine, mapped, k) for k in range(POINTS)])
        if len(differences) < POINTS * subjects / 4:
            raise DisagreementError("too few subjects have a likelihood to compare")
        quantity = "summed predictions" if _only_predicts(engine.model) else "log-likelihoods"
        return Proof(float(differences.max()), subjects, POINTS, quantity, len(differences))

    def _compare(self, engine: Engine, mapped: Callable[[Floats], Floats], point: int) -> Floats:
        """A point may lie where only one model refuses, say, a probability above 1. It then
        retreats toward the initial estimates, where the two must agree on that too."""
        for retreat in range(_RETREATS + 1):
            values, etas = self._point(point, retreat)
            extra = np.zeros((len(etas), engine.eta_count - etas.shape[1]))
            ours = self._source(point, retreat)
            theirs = _measure(engine, mapped(values), np.hstack([etas, extra]))
            shared = np.isfinite(ours) & np.isfinite(theirs)
            lone = ~shared & (np.fmax(ours, theirs) > _UNDERFLOW)
            differences = np.abs(np.where(shared, ours, 0) - np.where(shared, theirs, 0))
            self._demand(differences <= self._slack(engine, ours) * shared, ours, theirs)
            if not lone.any() and shared.mean() >= 0.5:
                break
        self._demand(~lone, ours, theirs)
        found: Floats = differences[shared]
        return found

    def _slack(self, other: Engine, log_likelihoods: Floats) -> Floats:
        solved = _integrates(self._engine.model) or _integrates(other.model)
        size = self._engine.lengths + np.abs(np.nan_to_num(log_likelihoods, neginf=0))
        slack: Floats = (_SOLVER_ROUNDING if solved else _ROUNDING) * size
        return slack

    def _demand(self, holds: Bools, ours: Floats, theirs: Floats) -> None:
        if not holds.all():
            k = int(np.argmin(holds))
            subject = f"subject {self._engine.dataset.ids[k]}"
            raise DisagreementError(
                f"{subject} would have a log-likelihood of {theirs[k]:.10g}, not {ours[k]:.10g}"
            )

    def _point(self, point: int, retreat: int) -> tuple[Floats, Floats]:
        rng, scale = np.random.default_rng(point), 0.25**retreat
        values = scattered_values(self._parameters, REACH * scale, rng)
        return values, scale * scattered_etas(self._parameters, self._engine.dataset.subjects, rng)

    def _source(self, point: int, retreat: int) -> Floats:
        if (point, retreat) not in self._known:
            self._known[point, retreat] = _measure(self._engine, *self._point(point, retreat))
        return self._known[point, retreat]


def engine_of(model: Model, dataset: Dataset) -> Engine:
    """Differential equations are solved more closely than a fit needs."""
    if model.kinetics:
        digits = max(model.kinetics.digits or 0, _SOLVER_DIGITS)
        model = replace(
            model, kinetics=replace(model.kinetics, digits=digits, absolute_digits=None)
        )
    return Engine(model, dataset)


def _measure(engine: Engine, values: Floats, etas: Floats) -> Floats:
    """Each subject's log-likelihood or, in a model that has none, the sum of its predictions."""
    if not _only_predicts(engine.model):
        return engine.log_likelihoods(values, etas)
    y = next(x for x in flow.targets(engine.model.pred) if x.name == "Y")
    return np.add.reduceat(engine.tabulate([y], values, etas)[:, 0], engine.dataset.starts[:-1])


def _only_predicts(model: Model) -> bool:
    names = {x.name for x in flow.targets(model.pred)}
    errors = model.parameters.values[model.parameters.covariance_places("SIGMA")].any()
    exact = not errors or "Y" not in flow.depending_on_eps(model.pred)
    return model.y == "PREDICTION" and exact and "F_FLAG" not in names and not model.observations


def _integrates(model: Model) -> bool:
    return bool(model.kinetics and model.kinetics.derivatives)
