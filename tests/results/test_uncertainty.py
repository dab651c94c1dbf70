import numpy as np
from pytest import approx
from scipy.special import expit, logit
from scipy.stats import norm

from popmodel.model.parameters import CovarianceBlock, Parameters, ProbabilityMatrix, ThetaSpec
from popmodel.results.uncertainty import distinct_places, intervals, standardised

Z = norm.ppf([0.025, 0.975])


def test_intervals_are_wald_intervals_on_the_unbounded_scale():
    thetas = (ThetaSpec(2), ThetaSpec(2, 0), ThetaSpec(0.9, 0, 1), ThetaSpec(-2, upper=0))
    parameters = Parameters(thetas, omega=(CovarianceBlock((2.0,), ("",), ("",)),))
    positive = np.exp(np.log(2) + Z * 0.3 / 2)
    expected = [
        2 + Z * 0.3,
        positive,
        expit(logit(0.9) + Z * 0.3 / 0.09),
        -positive[::-1],
        positive,
    ]
    assert intervals(parameters, parameters.values, np.full(5, 0.3)) == approx(np.array(expected))


def test_errors_of_sds_and_correlations_match_simulation():
    parameters = Parameters(omega=(CovarianceBlock((4.0, 3.0, 9.0), ("", ""), ("",) * 3),))
    covariance = 1e-4 * np.array([[2, 1, 0.5], [1, 3, 1], [0.5, 1, 4]])
    a, c, b = np.random.default_rng(1).multivariate_normal([4, 3, 9], covariance, 100_000).T
    values, errors = standardised(parameters, parameters.values, covariance)
    assert values == approx([2, 0.5, 3])
    assert errors == approx(np.std([a**0.5, c / (a * b) ** 0.5, b**0.5], axis=1), rel=0.01)


def test_repeats_and_remainders_are_not_distinct_estimates():
    omega = tuple(CovarianceBlock((1.0,), ("",), ("",), same=same) for same in (False, True))
    parameters = Parameters(omega=omega, matrices=(ProbabilityMatrix("P", ((0.4, 0.6, 0.0),)),))
    covariance = np.diag([float(not entry.fixed) for entry in parameters.entries])
    names = [parameters.entries[place].name for place in distinct_places(parameters, covariance)]
    assert names == ["OMEGA(1,1)", "P(1,1)"]
