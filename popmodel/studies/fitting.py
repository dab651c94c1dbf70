"""One fit of a sample, as the record that a study keeps of it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from math import nan

import numpy as np

from popmodel.compiler.engine import Engine
from popmodel.data.dataset import Dataset
from popmodel.estimation.estimate import Estimate
from popmodel.estimation.run import estimate
from popmodel.model.arrays import Floats
from popmodel.model.diagnostics import InputError
from popmodel.model.parameters import Parameters
from popmodel.results.gather import gather
from popmodel.results.provenance import Provenance
from popmodel.results.uncertainty import correlation_matrix, distinct_places
from popmodel.studies.labels import RESTORED, SWITCHED
from popmodel.studies.recovery import Paths, is_switched, recovery
from popmodel.studies.store import Record
from popmodel.studies.trial import Candidate

FIGURES = ("estimate", "se", "lower", "upper")
# What one sample may raise without its being a reason to stop a study. NumPy's LinAlgError is a
# ValueError. A lack of memory is not among them, since it says nothing about the sample.
FAILURES = (InputError, ArithmeticError, ValueError)


@dataclass(frozen=True)
class Attempt:
    """A candidate with its data."""

    candidate: Candidate
    dataset: Dataset
    seed: int
    threads: int
    retries: int = 0  # Further starting points, if the first does not converge.
    decoding: bool = False

    def fit(self, start: Parameters) -> Estimate:
        engine = Engine(self.candidate.model, self.dataset, self.threads)
        # Set afterwards, so that every starting point shares the model's compiled programs.
        engine.model = replace(engine.model, parameters=start)
        found = self._estimate(engine, 1)
        settled = found.final.converged or not self.retries
        return found if settled else self._estimate(engine, 1 + self.retries)

    def _estimate(self, engine: Engine, starts: int) -> Estimate:
        return estimate(
            engine,
            self.candidate.steps,
            seed=self.seed,
            starts=starts,
            covariance=self.candidate.covariance,
            decoding=self.decoding,
            brief=True,
        )


def sample_record(
    attempt: Attempt, found: Estimate, truth: Mapping[str, float], paths: Paths, restored: bool
) -> Record:
    recovered = recovery(attempt.candidate.model, found.decoding, paths)
    switched = any(map(is_switched, recovered.values()))
    return {
        "converged": bool(found.final.converged),
        "seed": attempt.seed,
        **_figures(attempt, found, truth),
        "recovery": recovered,
        "labels": SWITCHED if switched else RESTORED if restored else "",
    }


def failed_record(error: Exception) -> Record:
    cause = f"{type(error).__name__}: {error}"
    if isinstance(error, InputError):
        cause = f"{error.diagnostics[0].where}: {error.diagnostics[0].message}"
    return {"converged": False, "error": cause}


def _figures(attempt: Attempt, found: Estimate, truth: Mapping[str, float]) -> Record:
    """Taken from a `Fit`, so that coverage is that of the intervals which users are shown."""
    fit = gather(
        attempt.candidate.model,
        attempt.dataset,
        replace(found, decoding=None),
        covariance_method=attempt.candidate.covariance,
        tables=[],
        notes=(),
        provenance=Provenance("", "", {}, {}, {}, {}),
    )

    def rows() -> Iterator[tuple[str, list[float]]]:
        for table in (fit.parameters, fit.derived):
            figures = table[list(FIGURES)].to_numpy(dtype=float).tolist()
            for name, row in zip(table.index, figures, strict=True):
                yield name, [*row, truth.get(name, nan)]

    return {
        "ofv": fit.ofv,
        "ofv_mc_se": fit.ofv_mc_se,
        "minus2ll": fit.minus2ll,
        "rhat": float(fit.parameters["rhat"].max()) if fit.chains else nan,
        "figures": dict(rows()),  # `FIGURES`, and then the truth.
        "shrinkage": found.shrinkage.tolist(),
        "eigenvalues": _eigenvalues(attempt.candidate.model.parameters, found.covariance),
        "warnings": list(fit.warnings),
    }


def _eigenvalues(parameters: Parameters, covariance: Floats | None) -> list[float]:
    """Of the estimates' correlation matrix."""
    if covariance is None:
        return []
    at = distinct_places(parameters, covariance)
    return list(np.linalg.eigvalsh(correlation_matrix(covariance[np.ix_(at, at)])).tolist())
