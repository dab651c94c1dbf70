"""NONMEM's single-subject data, in which the ETAs are the residual errors."""

from dataclasses import replace

from popmodel.language.declarations import Declarations
from popmodel.language.lines import Line, every_line
from popmodel.language.syntax import descendants

_NOTE = (
    "The model has ETAs but no EPS, so as in NONMEM they are the residual errors. "
    "Their variances are reported as SIGMA."
)


def is_single_subject(declared: Declarations) -> bool:
    """For a model whose Y is a prediction."""
    scope, code = declared.scope, declared.code
    assigned = scope.names.assigned_in("PRED") | scope.names.assigned_in("ERROR")
    return bool(
        scope.parameters.omega
        and not (scope.parameters.sigma or declared.priors)
        and scope.report.intact("SIGMA", "PRED")
        and "Y" in assigned
        and "F_FLAG" not in assigned
        and not (code["MIX"] or code["EMISSION"] or declared.members)
        and "ETA" not in _words(code["PK"] + code["DES"])
        and "EPS" not in _words(code["PRED"] + code["ERROR"])
    )


def make_single_subject(declared: Declarations) -> None:
    scope = declared.scope
    scope.parameters = replace(scope.parameters, omega=(), sigma=scope.parameters.omega)
    scope.kinds = {"ETA": "EPS", "OMEGA": "SIGMA"}
    scope.report.note(_NOTE)


def _words(lines: list[Line]) -> set[str]:
    return {node.text for line in every_line(lines) for node in descendants(line.node)}
