"""Posteriors of tiny models, against closed forms and quadrature."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from helpers import design, fit
from pytest import approx
from scipy import stats
from scipy.special import expit, logsumexp

GIBBS = "\n$ESTIMATION METHOD=GIBBS NBURN=400 NITER=3000 CHAINS=2\n"


def moments(logs, *grids):
    weights = np.exp(logs - logsumexp(logs))
    means = [(weights * x).sum() for x in grids]
    return [(m, np.sqrt((weights * (x - m) ** 2).sum())) for m, x in zip(means, grids, strict=True)]


def assert_agrees(found, expected):
    assert found.converged
    for name, (mean, sd) in expected.items():
        row = found.parameters.loc[name]
        assert row.estimate == approx(mean, abs=4 * sd / np.sqrt(row.ess)), name
        assert row.se == approx(sd, rel=0.08), name


def test_a_normal_mean_has_its_closed_form_and_its_criteria():
    y = np.random.default_rng(1).normal(3, 1, 30)
    text = "$THETA M = 0\n$EMISSION\n Y ~ NORMAL(THETA(M), SD=1)\n"
    text += "$PRIOR\n THETA(M) ~ NORMAL(1, SD=0.5)"
    mean, variance = (y.sum() + 4) / 34, 1 / 34
    spread = (y - mean) ** 2 * variance + variance**2 / 2
    waic = -2 * (stats.norm.logpdf(y, mean, np.sqrt(1 + variance)) - spread).sum()
    for data in (design(30, 1, Y=y), design(1, 30, Y=y)):
        found = fit(text + "\n$DERIVED\n R = EXP(THETA(M))" + GIBBS, data)
        assert_agrees(found, {"THETA(M)": (mean, variance**0.5)})
        assert (found.waic, found.p_dic) == (approx(waic, abs=0.6), approx(30 / 34, abs=0.25))
        ends = np.exp(stats.norm.ppf([0.025, 0.975], mean, variance**0.5))
        assert found.derived.loc["R", ["lower", "upper"]].tolist() == approx(ends, rel=0.03)


def test_a_stationary_start_informs_the_transitions():
    text = """
        $STATES 2
        $PMATRIX MOVE
          0.5 0.5
          0.5 0.5
        $INITIAL STATIONARY
        $TRANSITION MATRIX=MOVE
        $EMISSION
          Y ~ CATEGORICAL(0.9 - 0.7 * (STATE - 1), 0.1 + 0.7 * (STATE - 1))
    """
    y = np.array([[1, 1]] * 7 + [[1, 2], [2, 2], [2, 1], [1, 2]])
    a, b = np.meshgrid(*[np.linspace(0.002, 0.998, 250)] * 2)
    first, move, seen = (
        [b / (a + b), a / (a + b)],
        [[1 - a, a], [b, 1 - b]],
        [[0.9, 0.1], [0.2, 0.8]],
    )
    joint = np.array(
        [
            [first[i] * seen[i][u] * move[i][j] * seen[j][v] for i, j in product((0, 1), (0, 1))]
            for u, v in y - 1
        ]
    )
    logs = np.log(joint.sum(axis=1)).sum(axis=0)
    found = fit(text + GIBBS, design(len(y), 2, Y=y.ravel()))
    assert_agrees(found, dict(zip(("MOVE(1,2)", "MOVE(2,1)"), moments(logs, a, b), strict=True)))
    ((expected, _),) = moments(logs, joint[0, :2].sum(axis=0) / joint[0].sum(axis=0))
    assert found.states.P_1[0] == approx(expected, abs=0.01)


def test_subjects_with_two_modes_are_integrated_as_quadrature_does():
    text = """
        $THETA M = 0.5
        $OMEGA 1
        $EMISSION
          Y ~ NORMAL((THETA(M) + ETA(1)) ** 2 + 0.3 * ETA(1), SD=0.3)
        $PRIOR
          THETA(M) ~ NORMAL(0.5, SD=0.25)
          OMEGA ~ INVWISHART(DF=12, SCALE=10)
    """
    y = np.array([0.3, 2.5, 1.2, 4.0, 0.8, 1.9, 3.1, 0.1])
    m, omega = np.meshgrid(np.linspace(-1, 2, 70), np.linspace(0.1, 6, 90))
    eta = np.linspace(-5, 5, 500)[:, None, None]
    density = stats.norm.pdf(eta, 0, omega**0.5) * 10 / 499
    each = np.log(
        [(density * stats.norm.pdf(v, (m + eta) ** 2 + 0.3 * eta, 0.3)).sum(axis=0) for v in y]
    )
    logs = (
        each.sum(axis=0)
        + stats.norm.logpdf(m, 0.5, 0.25)
        + stats.invgamma.logpdf(omega, 6, scale=5)
    )
    found = fit(text + GIBBS, design(len(y), 1, Y=y))
    assert_agrees(
        found, dict(zip(("THETA(M)", "OMEGA(1,1)"), moments(logs, m, omega), strict=True))
    )
    waic = -2 * sum(
        np.log(moments(logs, np.exp(x))[0][0]) - moments(logs, x)[0][1] ** 2 for x in each
    )
    assert found.waic == approx(waic, abs=0.4)


def test_the_default_priors_are_those_that_are_listed():
    text = "$THETA M = 1\n$OMEGA 0.5\n$SIGMA 1 FIX\n$PRED\n Y = THETA(M) + ETA(1) + EPS(1)"
    y = np.array([0.3, 2.5, -1.2, 4.0, 0.8, 1.9, 3.1, 0.1, 1.5, -0.4, 2.2, 5.0])
    found = fit(text + GIBBS, design(len(y), 1, DV=y))
    assert found.priors.distribution.tolist() == [
        "STUDENT(1.65, SD=8.8, DF=3)",
        "STUDENT(0, SD=8.8, DF=3)",
    ]
    m, sd = np.meshgrid(np.linspace(-4, 7, 200), np.linspace(0.005, 8, 800))
    logs = sum(stats.norm.logpdf(v, m, np.sqrt(1 + sd**2)) for v in y)
    logs += stats.t.logpdf(m, 3, 1.65, 8.8) + stats.t.logpdf(sd, 3, 0, 8.8)
    assert_agrees(
        found, dict(zip(("THETA(M)", "OMEGA(1,1)"), moments(logs, m, sd**2), strict=True))
    )


def test_a_change_point_is_sampled_although_the_likelihood_jumps():
    text = """
        $THETA AT = (0, 12, 40) RISE = 0.5
        $EMISSION
          LEVEL = 0
          IF (TIME > THETA(AT)) LEVEL = THETA(RISE)
          Y ~ BERNOULLI(EXPIT(LEVEL - 1))
        $PRIOR
          THETA(RISE) ~ NORMAL(2, SD=1)
    """
    data = design(3, 40)
    data["Y"] = np.random.default_rng(3).uniform(size=120) < expit(2.5 * (data.TIME > 20) - 1)
    at, rise = np.meshgrid(np.arange(0.05, 40, 0.1), np.linspace(-2, 6, 100))
    logs = stats.norm.logpdf(rise, 2, 1)
    logs += sum(
        np.log(expit((2 * y - 1) * (rise * (t > at) - 1)))
        for t, y in zip(data.TIME, data.Y, strict=True)
    )
    found = fit(text + GIBBS, data.astype(float))
    for name, (mean, sd) in zip(("THETA(AT)", "THETA(RISE)"), moments(logs, at, rise), strict=True):
        assert found.estimates[name] == approx(mean, abs=0.2 * sd)


def test_a_state_that_falls_far_behind_is_not_lost():
    text = """
        $STATES 2
        $PMATRIX MOVE
          0.9 0.1
          0   1
        $INITIAL
          1 = 1
        $TRANSITION MATRIX=MOVE
        $EMISSION
          Y ~ NORMAL(100 * STATE, SD=1)
    """
    found = fit(text + GIBBS, pd.DataFrame({"Y": [100, 200, 100, 100, 100, 200, 200]}))
    assert_agrees(found, {"MOVE(1,2)": (stats.beta.mean(2, 5), stats.beta.std(2, 5))})


@pytest.mark.parametrize("unit", [1e-4, 1e4])
def test_a_rough_start_in_any_units_does_not_pull_the_estimates(unit):
    y = unit * np.random.default_rng(4).normal(50, 2, 400)
    text = "$THETA M = 1 V = (0, 1)\n$EMISSION\n Y ~ NORMAL(THETA(M), VAR=THETA(V))"
    variance = y.var() * 400 / 396
    expected = {"THETA(M)": (y.mean(), y.std() / 20), "THETA(V)": (variance, variance / 14)}
    assert_agrees(fit(text + GIBBS, design(400, 1, Y=y)), expected)
