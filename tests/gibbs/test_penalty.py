"""Stated priors under the methods that maximise."""

import numpy as np
import pytest
from helpers import design, fit, refusal
from pytest import approx
from scipy import optimize, stats

Y = np.random.default_rng(1).normal(3, 1, 40)
MEANS = "$THETA M = [1, 2]\n$EMISSION\n Y ~ NORMAL(THETA(M[TIME + 1]), SD=1)\n$PRIOR\n"
MIXED = "$THETA 1\n$OMEGA 0.5\n$SIGMA 1 FIX\n$PRED\n Y = THETA(1) + ETA(1) + EPS(1)\n"


@pytest.mark.parametrize(
    ("law", "expected"),
    [
        ("NORMAL(0, SD=2)", stats.norm(0, 2)),
        ("LOGNORMAL(2, SD=0.5)", stats.lognorm(0.5, scale=2)),
        ("GAMMA(SHAPE=3, RATE=2)", stats.gamma(3, scale=0.5)),
        ("INVGAMMA(SHAPE=3, SCALE=2)", stats.invgamma(3, scale=2)),
        ("UNIFORM(0, 8)", stats.uniform(0, 8)),
    ],
)
def test_the_penalty_is_minus_twice_the_log_prior(law, expected):
    found = fit(f"{MEANS} THETA(M) ~ {law}", design(20, 2, Y=Y))
    assert found.ofv - found.minus2ll == approx(-2 * expected.logpdf(found.estimates).sum())
    assert found.prior_penalty == approx(found.ofv - found.minus2ll)
    best = optimize.minimize_scalar(
        lambda m: ((Y[::2] - m) ** 2).sum() - 2 * expected.logpdf(m), bounds=(1, 5)
    )
    assert found.estimates.iloc[0] == approx(best.x, abs=1e-4)


def test_matrices_have_scipys_densities():
    text = """
        $PMATRIX P
          0.2 0 0.5 0.3
        $OMEGA BLOCK(2) 0.5 0.1 0.3
        $EMISSION
          Y ~ NORMAL(P(1,1) + ETA(1) + ETA(2), SD=1)
        $PRIOR
          P ~ DIRICHLET((2, 0, 3, 0.5))
          OMEGA ~ INVWISHART(DF=5, SCALE=2)
    """
    expected = stats.dirichlet.logpdf([0.2, 0.5, 0.3], [2, 3, 0.5])
    expected += stats.invwishart.logpdf([[0.5, 0.1], [0.1, 0.3]], 5, 2 * np.eye(2))
    assert fit(text, design(20, 2, Y=Y), evaluate=True).prior_penalty == approx(-2 * expected)
    assert fit(text, design(20, 2, Y=Y), evaluate=True, method="gibbs").prior_penalty == 0


def test_nwpri_has_nonmems_penalty_under_sampling_unless_it_is_turned_off():
    prior = "$PRIOR NWPRI\n$THETAP 2 FIX\n$THETAPV 0.04 FIX\n$OMEGAP 0.8 FIX\n$OMEGAPD 10 FIX\n"

    def penalty(m, omega):
        return (m - 2) ** 2 / 0.04 + 10 * 0.8 / omega + 10 * np.log(omega)

    def objective(x):
        return penalty(*x) - 2 * stats.norm.logpdf(Y, x[0], np.sqrt(1 + x[1])).sum()

    found = fit(MIXED + prior + "$ESTIMATION METHOD=SAEM", design(40, 1, DV=Y))
    estimates = found.estimates[["THETA(1)", "OMEGA(1,1)"]].to_numpy()
    assert estimates == approx(
        optimize.minimize(objective, [2, 1], bounds=[(0, 9), (0.01, 9)]).x, abs=0.01
    )
    assert found.prior_penalty == approx(penalty(*estimates))
    plain = fit(MIXED + prior + "$ESTIMATION METHOD=SAEM NOPRIOR=1", design(40, 1, DV=Y))
    assert (plain.prior_penalty, plain.estimates.iloc[0]) == (0, approx(Y.mean(), abs=0.01))


def test_order_repairs_the_start_and_pools_means_that_would_break_it():
    data = design(20, 2, Y=Y + np.tile([0, 1], 20))
    found = fit(MEANS + " ORDER(THETA(M[2]) < THETA(M[1]))", data)
    assert found.converged
    assert found.estimates.iloc[1] < found.estimates.iloc[0] == approx(data.Y.mean(), abs=1e-4)
    assert "ORDER" in found.warnings[0]


def test_an_infinite_prior_density_is_no_maximum():
    text = "$THETA R = (0, 1)\n$EMISSION\n Y ~ POISSON(THETA(R))\n"
    text += "$PRIOR\n THETA(R) ~ GAMMA(SHAPE=0.1, RATE=1)"
    assert fit(text, design(4, 1, Y=[2, 0, 1, 3])).estimates.iloc[0] == approx(5.1 / 5, abs=1e-4)
    found = fit(text, design(4, 1, Y=0))
    assert not found.converged
    assert "density is infinite" in found.warnings[0]


def test_priors_that_allow_nothing_are_refused():
    data, first, second = design(20, 2, Y=Y), "THETA(M[1])", "THETA(M[2])"
    orders = f" ORDER({first} < {second})\n ORDER({second} + 1 < {first})"
    assert "no values were found" in refusal(MEANS + orders, data)
    assert "no density" in refusal(MEANS + f" {first} ~ NORMAL(0, SD={second} - 5)", data)
