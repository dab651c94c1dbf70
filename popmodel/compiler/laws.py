"""From a distribution as written to its mathematics."""

import math

from popmodel.compiler import distributions as d
from popmodel.compiler.graph import Node
from popmodel.compiler.multivariate import MultivariateNormal
from popmodel.compiler.prior_laws import InverseGamma, Uniform
from popmodel.compiler.scope import Scope
from popmodel.model.statements import Distribution

LAWS: dict[str, type[d.Law]] = {
    "NORMAL": d.Normal,
    "LOGNORMAL": d.LogNormal,
    "STUDENT": d.Student,
    "MVNORMAL": MultivariateNormal,
    "POISSON": d.Poisson,
    "NEGBINOMIAL": d.NegativeBinomial,
    "BERNOULLI": d.Bernoulli,
    "BINOMIAL": d.Binomial,
    "BETA": d.Beta,
    "GAMMA": d.Gamma,
    "CATEGORICAL": d.Categorical,
    "ORDINAL": d.Ordinal,
    "EXACT": d.Exact,
    "LOGLIK": d.Written,
    "NONE": d.Written,
    "UNIFORM": Uniform,
    "INVGAMMA": InverseGamma,
}


def law_of(distribution: Distribution, scope: Scope) -> d.Law:
    lift = scope.graph.lift
    arguments: dict[str, list[Node | None]] = {
        name: [None if x is None else scope.lower(x) for x in values]
        for name, values in distribution.arguments
    }
    arguments["FROM"] = [lift(distribution.first_level)]
    if distribution.name == "NONE":
        arguments["VALUE"] = [lift(-math.inf)]
    if distribution.name == "EXACT":
        arguments["STATES"] = [lift(k == scope.state) for k in range(1, scope.states + 1)]
        arguments["CODES"] = [lift(code) for code, _ in distribution.codes]
        arguments["COVERS"] = [lift(scope.state in states) for _, states in distribution.codes]
    return LAWS[distribution.name](scope.graph, arguments)
