"""Refuses constants that no distribution or chain could take. The rest is checked as it runs."""

from collections.abc import Callable, Iterable
from itertools import pairwise
from math import fsum

import numpy as np

from popmodel.language.operators import constant
from popmodel.language.report import Report
from popmodel.model.arrays import Floats
from popmodel.model.diagnostics import Span
from popmodel.model.expressions import Expression

Arguments = dict[str, tuple[Expression | None, ...]]
Domain = tuple[Callable[[float], bool], str]

PROBABILITY: Domain = (lambda x: 0 <= x <= 1, "from 0 to 1")
_POSITIVE: Domain = (lambda x: x > 0, "above 0")
NOT_NEGATIVE: Domain = (lambda x: x >= 0, "0 or more")
_DOMAINS: dict[str, Domain] = {
    **dict.fromkeys(("SD", "VAR", "DF", "MEDIAN", "PRECISION", "SHAPE", "RATE"), _POSITIVE),
    **dict.fromkeys(("POISSON MEAN", "NEGBINOMIAL MEAN", "DISPERSION"), NOT_NEGATIVE),
    **dict.fromkeys(("P", "ZERO"), PROBABILITY),
    "SCALE": _POSITIVE,
    "BETA MEAN": (lambda x: 0 < x < 1, "between 0 and 1"),
    "CORR": (lambda x: -1 < x < 1, "between -1 and 1"),
    "N": (lambda x: x >= 0 and x.is_integer(), "a whole number, 0 or more"),
}
_TOLERANCE = 1e-9


def check_value(report: Report, what: str, value: Expression | None, domain: Domain) -> None:
    holds, description = domain
    if value is not None and (known := constant(value)) is not None and not holds(known):
        report.error(value.span, f"{what} cannot be {known:g}", f"it must be {description}")


def check_total(
    report: Report, what: str, values: Iterable[Expression], complete: bool, span: Span
) -> None:
    """Probabilities sum to no more than 1, and to exactly 1 if none takes the remainder."""
    constants = [constant(value) for value in values]
    known = [value for value in constants if value is not None and PROBABILITY[0](value)]
    total = fsum(known)
    short = complete and len(known) == len(constants) and total < 1 - _TOLERANCE
    if short or total > 1 + _TOLERANCE:
        hint = "they must sum to 1" if complete else "they cannot sum to more than 1"
        report.error(span, f"{what} sum to {total:.12g}", hint)


def check_arguments(report: Report, name: str, arguments: Arguments, span: Span) -> None:
    for key, values in arguments.items():
        if domain := _DOMAINS.get(f"{name} {key}") or _DOMAINS.get(key):
            for value in values:
                check_value(report, f"{key} of {name}", value, domain)
    if name == "CATEGORICAL" and "P" in arguments:
        check_total(report, "these probabilities", filter(None, arguments["P"]), True, span)
    if any(_out_of_order(*pair) for pair in pairwise(arguments.get("CUTS", ()))):
        report.error(span, "CUTS must increase", "P(level <= k) grows with k")
    bounds = zip(arguments.get("LLOQ", ()), arguments.get("ULOQ", ()), strict=False)
    if any(_out_of_order(*pair) for pair in bounds):
        report.error(span, "LLOQ must be below ULOQ", "values between the two are measured")
    if name == "UNIFORM" and _out_of_order(arguments["LOW"][0], arguments["HIGH"][0]):
        report.error(span, "this UNIFORM is empty", "write UNIFORM(low, high)")


def is_positive_definite(matrix: Floats) -> bool:
    try:
        return bool(np.isfinite(np.linalg.cholesky(matrix)).all())
    except np.linalg.LinAlgError:
        return False


def _out_of_order(first: Expression | None, second: Expression | None) -> bool:
    low, high = constant(first), constant(second)
    return low is not None and high is not None and low >= high
