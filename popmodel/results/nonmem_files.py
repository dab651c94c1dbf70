"""A fit's `.ext`, `.phi`, `.cov` and `.cor` files."""

from collections.abc import Sequence

import numpy as np

from popmodel.estimation.estimate import Estimate, Step
from popmodel.model.arrays import Floats
from popmodel.model.parameters import Parameters
from popmodel.nonmem.cov import matrix_table
from popmodel.nonmem.ext import Row, ext_table
from popmodel.nonmem.phi import phi_table
from popmodel.results import uncertainty

SUFFIXES = (".ext", ".phi", ".cov", ".cor")


def nonmem_files(parameters: Parameters, estimate: Estimate, ids: Sequence[str]) -> dict[str, str]:
    """Each file's text, by its suffix."""
    names = [entry.nonmem for entry in parameters.entries]
    last, covariance = len(estimate.steps), estimate.covariance
    files = {".ext": "", ".phi": ""}
    for number, step in enumerate(estimate.steps, 1):
        special = _special_rows(parameters, step, covariance if number == last else None)
        files[".ext"] += ext_table(number, step, names, special)
        files[".phi"] += phi_table(number, step, ids)
    if covariance is not None:
        correlation = uncertainty.correlation_matrix(covariance)
        np.fill_diagonal(correlation, np.sqrt(covariance.diagonal()))
        files[".cov"] = matrix_table(last, estimate.final, names, covariance)
        files[".cor"] = matrix_table(last, estimate.final, names, correlation)
    return files


def _special_rows(
    parameters: Parameters, step: Step, covariance: Floats | None
) -> dict[Row, Floats]:
    known = np.zeros((len(step.values),) * 2) if covariance is None else covariance
    scaled, scaled_errors = uncertainty.standardised(parameters, step.values, known)
    fixed = np.array([entry.fixed for entry in parameters.entries], dtype=float)
    rows = {Row.STANDARDISED: scaled, Row.FIXED: fixed}
    if covariance is None:
        return rows
    rows[Row.STANDARD_ERRORS] = uncertainty.standard_errors(covariance)
    rows[Row.STANDARDISED_ERRORS] = scaled_errors
    at = uncertainty.distinct_places(parameters, covariance)
    correlation = uncertainty.correlation_matrix(covariance[np.ix_(at, at)])
    if len(at) and np.isfinite(correlation).all():
        rows[Row.EIGENVALUES] = eigenvalues = np.linalg.eigvalsh(correlation)
        least, most = eigenvalues[0], eigenvalues[-1]
        rows[Row.CONDITION] = np.array([most / least if least > 0 else np.nan, least, most])
    return rows
