"""FO, FOCE and Laplace: published values, exact cases, gradients and standard errors."""

import numpy as np
import pandas as pd
import pytest
from helpers import design, engine_of, fit, simulate
from kinetics.reference import dose, records
from pytest import approx
from scipy import stats
from statsmodels.tools.numdiff import approx_fprime, approx_hess3

from popmodel.estimation.conditional import Conditional
from popmodel.estimation.space import Space

# Wang, J Pharmacokinet Pharmacodyn 2007, by way of the R package nlmixr2data.
WANG = [
    *(10.68, 3.6837, 10.402, 6.454, 9.8814, 5.8565, 9.3408, 5.6209, 10.082, 6.7583),
    *(9.8938, 6.5049, 9.8908, 6.9557, 10.234, 6.4488, 9.9882, 6.7112, 9.6736, 6.6402),
]
LINEAR = """$PRED Y = THETA(1) + ETA(1) + (THETA(2) + ETA(2)) * TIME + EPS(1)
$THETA 2 0.5
$SIGMA 0.3
$OMEGA BLOCK(2) 1 0.2 0.4
"""


@pytest.mark.parametrize(
    ("error", "values"),
    [("EPS(1)", (0.026, -2.059, -2.059)), ("MEAN * EPS(1)", (39.213, 39.207, 39.458))],
)
def test_wangs_objective_functions(error, values):
    text = f"""$PRED
        MEAN = 10 * EXP(-THETA(1) * EXP(ETA(1)) * TIME)
        Y = MEAN + {error}
        $THETA 0.5
        $OMEGA 0.04
        $SIGMA 0.1"""
    data = design(10, 2, DV=WANG)
    found = [fit(text, data, method=x, evaluate=True).ofv for x in ("fo", "foce", "focei")]
    assert found == approx(values, abs=6e-4)


@pytest.fixture(scope="module")
def lines():
    return simulate(LINEAR, design(40, 5, DV=0.0), seed=2)[["ID", "TIME", "DV"]]


def linear_terms(values, data):
    """Each subject's -2 log-likelihood. The values are in the order of an `.ext` file."""
    first, second, sigma, a, b, c = values
    x = np.column_stack([np.ones(5), np.arange(5)])
    law = stats.multivariate_normal(
        x @ [first, second], x @ [[a, b], [b, c]] @ x.T + sigma * np.eye(5)
    )
    return -2 * law.logpdf(data.DV.to_numpy().reshape(-1, 5))


@pytest.mark.parametrize("method", ["fo", "foce", "focei", "laplace"])
def test_every_approximation_is_exact_for_a_linear_model(method, lines):
    found = fit(LINEAR, lines, method=method, evaluate=True).individuals.IOFV + 5 * np.log(
        2 * np.pi
    )
    assert found.to_numpy() == approx(linear_terms([2, 0.5, 0.3, 1, 0.2, 0.4], lines), abs=1e-5)


@pytest.mark.parametrize("matrix", ["R", "S", "RSR"])
def test_each_covariance_has_nonmems_factors_of_two(matrix, lines):
    option = "" if matrix == "RSR" else f"MATRIX={matrix}"
    text = f"$INPUT ID TIME DV\n{LINEAR}$ESTIMATION METHOD=1\n$COVARIANCE {option}"
    result = fit(text, lines)
    at = result.estimates.to_numpy()
    inverse = np.linalg.inv(approx_hess3(at, lambda x: linear_terms(x, lines).sum()))
    scores = approx_fprime(at, linear_terms, args=(lines,), centered=True)
    s = scores.T @ scores
    expected = {"R": 2 * inverse, "S": 4 * np.linalg.inv(s), "RSR": inverse @ s @ inverse}[matrix]
    assert result.covariance_method == matrix
    assert result.parameters.se.to_numpy() == approx(np.sqrt(expected.diagonal()), rel=5e-3)


ORAL = """$INPUT ID TIME EVID CMT AMT RATE SS II ADDL DV {columns}
$SUBROUTINES ADVAN2 TRANS2
$PK
  CL = THETA(1) * EXP(ETA(1)) {factor}
  V = THETA(2) * EXP(ETA(2))
  KA = THETA(3)
  ALAG1 = THETA(4)
  S2 = V
$ERROR
  Y = F * (1 + EPS(1)) + EPS(2) * (1 + TIME / 4)
$THETA (0, 3) (0, 20) (0, 1.2) (0, 0.2, 1)
$OMEGA BLOCK(2) 0.1 0.02 0.08
$SIGMA 0.02 0.01
"""
MIXTURE = "$THETA (0, 0.4, 1)\n$MIX\nNSPOP = 2\nP(1) = THETA(5)\nP(2) = 1 - THETA(5)"
VARIANTS = {
    "plain": ORAL.format(columns="", factor=""),
    "mixture": ORAL.format(columns="", factor="* MIXNUM") + MIXTURE,
    "L2": ORAL.format(columns="L2", factor=""),
}


@pytest.mark.parametrize(
    ("variant", "method", "interaction"),
    [
        ("plain", "FO", True),
        ("plain", "FOCE", False),
        ("plain", "FOCE", True),
        ("plain", "LAPLACE", True),
        ("mixture", "FOCE", True),
        ("L2", "FOCE", True),
    ],
)
def test_the_gradient_is_the_slope_of_the_objective_function(variant, method, interaction):
    one = records(dose(0, 100), 0.5, 2, 5, 12, DV=[0, 1.5, 3, 2.5, 1], L2=[0, 1, 1, 2, 2])
    data = pd.concat(one.assign(ID=k) for k in range(6))
    data["DV"] *= np.random.default_rng(3).lognormal(0, 0.2, len(data))
    engine = engine_of(VARIANTS[variant], data if variant == "L2" else data.drop(columns="L2"))
    engine, space = engine.with_interaction(interaction), Space(engine.model.parameters)

    def objective(x):
        return Conditional(engine, space, method, space.point(x))(x)

    steps = 1e-3 * np.eye(len(space.start))
    slopes = [(objective(space.start + h).value - objective(space.start - h).value) for h in steps]
    assert objective(space.start).gradient == approx(np.divide(slopes, 2e-3), rel=5e-3, abs=0.02)
