"""`THETA(X) ~ DISTRIBUTION(...)` in `$PRIOR`."""

from math import inf

import numpy as np

from popmodel.language.broadcast import Place, element
from popmodel.language.domains import is_positive_definite
from popmodel.language.expressions import number
from popmodel.language.observations import distribution
from popmodel.language.operators import constant
from popmodel.language.references import whole_vector
from popmodel.language.report import mistake
from popmodel.language.scope import Scope
from popmodel.language.syntax import Node, elements
from popmodel.model.diagnostics import InputError, Span
from popmodel.model.distributions import LIMITS, PRIOR_SIGNATURES, SIGNATURES, Signature
from popmodel.model.expressions import Theta
from popmodel.model.priors import NormalPrior, Prior, ThetaPrior
from popmodel.model.statements import Distribution

# The continuous distributions are those that can be censored, which a prior cannot be.
_SIGNATURES = PRIOR_SIGNATURES | {
    name: Signature(given.positional, given.required, given.optional[: -len(LIMITS)])
    for name, given in SIGNATURES.items()
    if given.optional[-len(LIMITS) :] == LIMITS
}
_SUPPORTS = {"BETA": (0.0, 1.0), **dict.fromkeys(("LOGNORMAL", "GAMMA", "INVGAMMA"), (0.0, inf))}


def theta_priors(scope: Scope, left: Node, right: Node, span: Span) -> list[Prior]:
    """The fixed elements of a vector are passed over."""
    thetas = [theta for node in elements(left) for theta in _numbers(scope, node)]
    fixed = [scope.parameters.thetas[theta - 1].fixed for theta in thetas]
    joint = right.kind == "call" and right.parts[0].text == "MVNORMAL"
    if any(fixed) if joint else all(fixed):
        name = scope.parameters.entries[thetas[fixed.index(True)] - 1].name
        hint = "remove FIX, or the prior"
        raise mistake(left.span, f"{name} is fixed, so it cannot have a prior", hint)
    if joint:
        return [_joint(thetas, distribution(scope, right, len(thetas), _SIGNATURES), span)]
    priors: list[Prior] = []
    for column, theta in enumerate(thetas, 1):
        if not fixed[column - 1]:
            own = element(scope, right, Place(1, column, 1, len(thetas)))
            law = distribution(scope, own, 1, _SIGNATURES)
            _check_start(scope, theta, law)
            priors.append(ThetaPrior(theta, law, span=span))
    return priors


def _numbers(scope: Scope, node: Node) -> list[int]:
    before = len(scope.report.diagnostics)
    values = whole_vector(scope, node) or [number(scope, node)]
    if thetas := [value.number for value in values if isinstance(value, Theta)]:
        return thetas
    if len(scope.report.diagnostics) > before:
        raise InputError
    raise mistake(node.span, f"{node.span.text} is no THETA", "write THETA(1) or THETA(LABEL)")


def _check_start(scope: Scope, theta: int, law: Distribution) -> None:
    entry = scope.parameters.entries[theta - 1]
    low, high = _SUPPORTS.get(law.name, (-inf, inf))
    possible = low < entry.value < high
    if law.name == "UNIFORM":
        first, last = (constant(values[0]) for _, values in law.arguments)
        low, high = -inf if first is None else first, inf if last is None else last
        possible = low <= entry.value <= high or low >= high
    if not possible:
        message = f"{entry.name} starts at {entry.value:g}, which this prior rules out"
        scope.report.error(law.span, message, f"start it between {low:g} and {high:g}")


def _joint(thetas: list[int], law: Distribution, span: Span) -> NormalPrior:
    given = {key: np.array(list(map(constant, values)), float) for key, values in law.arguments}
    if any(np.isnan(values).any() for values in given.values()):
        hint = "for a hierarchy, give each THETA its own NORMAL"
        raise mistake(law.span, "a prior's MVNORMAL takes only numbers", hint)
    below = np.zeros((len(thetas), len(thetas)))
    below[np.tril_indices(len(thetas), -1)] = given.get("CORR", 0)
    with np.errstate(all="ignore"):
        spreads = given["SD"] if "SD" in given else np.sqrt(given["VAR"])
        covariance = (below + below.T + np.eye(len(thetas))) * np.outer(spreads, spreads)
    if not is_positive_definite(covariance):
        hint = "its variances must be above 0, and its correlations consistent"
        raise mistake(law.span, "this covariance is not positive definite", hint)
    rows = tuple(map(tuple, covariance.tolist()))
    return NormalPrior(tuple(thetas), tuple(given["MEAN"].tolist()), rows, span=span)
