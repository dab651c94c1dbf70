"""Every distribution's density against SciPy's, and its draws against its density."""

import numpy as np
import pytest
from helpers import (
    assert_gradient_matches_differences,
    design,
    engine_of,
    log_likelihoods,
    simulate,
)
from pytest import approx
from scipy import stats
from scipy.special import expit, softmax


def levels(probabilities, first=1):
    return stats.rv_discrete(values=(np.arange(len(probabilities)) + first, probabilities))


def inflated(law, extra):
    probabilities = (1 - extra) * law.pmf(np.arange(400))
    probabilities[0] += extra
    return levels(probabilities / probabilities.sum(), 0)


# A is 2.5, B is 0.4 and C is 7.
CONTINUOUS = {
    "NORMAL(A, SD=B": stats.norm(2.5, 0.4),
    "NORMAL(A, VAR=B": stats.norm(2.5, 0.4**0.5),
    "LOGNORMAL(A, SD=B": stats.lognorm(0.4, scale=2.5),
    "STUDENT(A, SD=B, DF=C": stats.t(7, 2.5, 0.4),
    "STUDENT(A, SD=B, DF=C*C": stats.t(49, 2.5, 0.4),
    "GAMMA(SHAPE=A, RATE=B": stats.gamma(2.5, scale=2.5),
    "BETA(B, PRECISION=C": stats.beta(2.8, 4.2),
}
DISCRETE = {
    "POISSON(A": stats.poisson(2.5),
    "POISSON(A*1000": stats.poisson(2500),
    "POISSON(A, ZERO=B": inflated(stats.poisson(2.5), 0.4),
    "NEGBINOMIAL(C, DISPERSION=B": stats.nbinom(2.5, 2.5 / 9.5),
    "NEGBINOMIAL(C, DISPERSION=B/100": stats.nbinom(250, 250 / 257),
    "NEGBINOMIAL(A, DISPERSION=A, ZERO=B": inflated(stats.nbinom(0.4, 0.4 / 2.9), 0.4),
    "BERNOULLI(B": stats.bernoulli(0.4),
    "BINOMIAL(12, B": stats.binom(12, 0.4),
    "CATEGORICAL(B, ., 0.1, 0.9 - B": levels([0.4, 0, 0.1, 0.5]),
    "CATEGORICAL(LOGITS=(0, B, ., -A), FROM=0": levels(softmax([0, 0.4, -np.inf, -2.5]), 0),
    "ORDINAL(B, CUTS=(-1, 0.5, A)": levels(np.diff([0, *expit(np.array([-1, 0.5, 2.5]) - 0.4), 1])),
}
PAIR = "(U, V) ~ MVNORMAL((A, C), SD=(B, A), CORR=-B"
PAIR_COVARIANCE = np.array([[0.16, -0.4], [-0.4, 6.25]])


def model(statement, etas=False):
    factors = [f" * EXP(ETA({k}))" * etas for k in (1, 2, 3)]
    return f"""
    $THETA 2.5 0.4 7
    {"$OMEGA 0.01 0.01 0.01" * etas}
    $PRED
      A = THETA(1){factors[0]}
      B = THETA(2){factors[1]}
      C = THETA(3){factors[2]}
    $EMISSION
      {statement})
    """


def one_each(**columns):
    return design(len(next(iter(columns.values()))), 1, **columns)


def limited(written):
    low, high = CONTINUOUS[written].ppf([0.2, 0.7]).round(3)
    return f"DV ~ {written}, LLOQ={low}, ULOQ={high}", low, high


@pytest.mark.parametrize("written", DISCRETE)
def test_a_discrete_density_is_scipys_and_has_the_right_gradient(written):
    law = DISCRETE[written]
    data = one_each(DV=np.unique(law.ppf(np.linspace(0.001, 0.999, 20))))
    text = model(f"DV ~ {written}", etas=True)
    assert log_likelihoods(text, data) == approx(law.logpmf(data.DV), abs=1e-10)
    if "1000" not in written:  # There the differences drown in rounding.
        engine = engine_of(text, data)
        assert_gradient_matches_differences(engine, engine.zero_etas() + 0.1)


@pytest.mark.parametrize("written", CONTINUOUS)
def test_a_continuous_density_is_scipys_and_is_censored_at_its_limits(written):
    law, (statement, low, high) = CONTINUOUS[written], limited(written)
    inside = law.ppf([0.3, 0.5, 0.6])
    data, text = one_each(DV=[low - 5, low, *inside, high, high + 5]), model(statement, etas=True)
    expected = [*[law.logcdf(low)] * 2, *law.logpdf(inside), *[law.logsf(high)] * 2]
    assert log_likelihoods(text, data) == approx(expected, abs=1e-10)
    engine = engine_of(text, data)
    assert_gradient_matches_differences(engine, engine.zero_etas() + 0.1)


@pytest.mark.parametrize("written", DISCRETE)
def test_discrete_draws_follow_the_density(written):
    law = DISCRETE[written]
    drawn = simulate(model(f"DV ~ {written}"), design(1, 20_000, DV=1.0), seed=2).DV
    edges = np.unique(law.ppf(np.linspace(0.002, 0.998, 25)))
    shares = np.diff([0, *law.cdf(edges), 1])
    counts = np.bincount(np.searchsorted(edges, drawn), minlength=len(shares))
    assert counts[shares < 1e-12].sum() == 0
    assert stats.chisquare(counts[shares > 1e-12], 20_000 * shares[shares > 1e-12]).pvalue > 1e-3


@pytest.mark.parametrize("written", CONTINUOUS)
def test_continuous_draws_follow_the_density_and_stop_at_the_limits(written):
    data = design(1, 20_000, DV=0.5)
    drawn = simulate(model(f"DV ~ {written}"), data).DV
    assert stats.kstest(drawn, CONTINUOUS[written].cdf).pvalue > 1e-3
    statement, low, high = limited(written)
    assert simulate(model(statement), data).DV.to_numpy() == approx(drawn.clip(low, high))


def test_a_multivariate_normal_leaves_the_marginal_of_what_is_not_missing():
    text = model("(U, V, W) ~ MVNORMAL((A, B, C), VAR=(1, A, C), CORR=(B, -0.2, 0.3)", etas=True)
    sd, mean = np.sqrt([1, 2.5, 7]), np.array([2.5, 0.4, 7])
    covariance = np.array([[1, 0.4, -0.2], [0.4, 1, 0.3], [-0.2, 0.3, 1]]) * np.outer(sd, sd)
    seen = (np.arange(1, 8)[:, None] >> np.arange(3) & 1).astype(bool)
    values = np.where(seen, np.random.default_rng(1).normal(mean, 1, (7, 3)), np.nan)
    data = one_each(**dict(zip("UVW", values.T, strict=True)))
    expected = [
        stats.multivariate_normal(mean[k], covariance[np.ix_(k, k)]).logpdf(row[k])
        for row, k in zip(values, seen, strict=True)
    ]
    assert log_likelihoods(text, data) == approx(expected)
    engine = engine_of(text, data)
    assert_gradient_matches_differences(engine, engine.zero_etas() + 0.1)


def test_a_multivariate_normal_may_be_censored_in_two_components():
    text = model(PAIR + ", LLOQ=(2, 3), ULOQ=(9, 8)", etas=True)
    data = one_each(U=[1.5, 2.7, 2, 1, 1], V=[6, 8, 1, 20, np.nan])
    law = stats.multivariate_normal([2.5, 7], PAIR_COVARIANCE)
    nodes, weights = np.polynomial.legendre.leggauss(120)

    def rule(low, high):
        return (low + high + nodes * (high - low)) / 2, weights * (high - low) / 2

    def mass(u, v):
        (us, wu), (vs, wv) = (([x], [1]) if np.isscalar(x) else rule(*x) for x in (u, v))
        grid = np.stack(np.meshgrid(us, vs, indexing="ij"), axis=-1)
        return np.log(np.array(wu) @ law.pdf(grid).reshape(len(us), -1) @ wv)

    regions = [((-2, 2), 6), (2.7, (8, 35)), ((-2, 2), (-20, 3)), ((-2, 2), (8, 35))]
    expected = [*(mass(*region) for region in regions), stats.norm.logcdf(2, 2.5, 0.4)]
    assert log_likelihoods(text, data) == approx(expected, abs=1e-8)
    engine = engine_of(text, data)
    assert_gradient_matches_differences(engine, engine.zero_etas() + 0.1)


def test_multivariate_draws_have_the_covariance_and_keep_missing_values_missing():
    data = design(1, 20_000, U=1.0, V=1.0)
    data.loc[3, "V"] = np.nan
    drawn = simulate(model(PAIR), data)[["U", "V"]]
    assert drawn.isna().equals(data[["U", "V"]].isna())
    white = (drawn.dropna() - [2.5, 7]) @ np.linalg.inv(np.linalg.cholesky(PAIR_COVARIANCE)).T
    assert stats.kstest((white**2).sum(axis=1), stats.chi2(2).cdf).pvalue > 1e-3
    assert abs(white.corr().iloc[0, 1]) < 0.025


def test_degenerate_counts_are_certain():
    text = model("U ~ POISSON(0 * A)\nV ~ BINOMIAL(5, P)\nW ~ NEGBINOMIAL(A, DISPERSION=0")
    data = one_each(U=[0, 0], V=[5, 0], P=[1, 0], W=[3, 0])
    assert log_likelihoods(text, data) == approx(stats.poisson(2.5).logpmf([3, 0]))
    assert simulate(text, data)[["U", "V"]].to_numpy().tolist() == [[0, 5], [0, 0]]
