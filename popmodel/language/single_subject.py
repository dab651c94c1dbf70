"""NONMEM's single-subject data, in which the ETAs are the residual errors."""

from dataclasses import replace

from popmodel.language.declarations import Declarations
from popmodel.language.lines import words
from popmodel.model.parameters import CovarianceBlock

_NOTE = (
    "The model has ETAs but no EPS, so as in NONMEM they are the residual errors. "
    "Their variances are reported as SIGMA."
)


def is_single_subject(declared: Declarations) -> bool:
    """For a model whose Y is a prediction."""
    scope, code = declared.scope, declared.code
    assigned = scope.names.assigned_in("PRED") | scope.names.assigned_in("ERROR")
    residual = words(code["PRED"] + code["ERROR"])
    return bool(
        (scope.parameters.omega or "ERR" in residual)
        and not (scope.parameters.sigma or declared.priors)
        and scope.report.intact("OMEGA", "SIGMA", "PRED")
        and "Y" in assigned
        and "F_FLAG" not in assigned
        and not (code["MIX"] or code["EMISSION"] or declared.members)
        and "ETA" not in words(code["PK"] + code["DES"])
        and "EPS" not in residual
    )


def make_single_subject(declared: Declarations) -> None:
    scope = declared.scope
    variances = scope.parameters.omega or (CovarianceBlock((1.0,), ("",), ("",)),)
    if not scope.parameters.omega:
        scope.report.note("There is no $OMEGA, so the variance of ERR(1) starts at 1.")
    scope.parameters = replace(scope.parameters, omega=(), sigma=variances)
    scope.kinds = {"ETA": "EPS", "OMEGA": "SIGMA"}
    scope.report.note(_NOTE)
