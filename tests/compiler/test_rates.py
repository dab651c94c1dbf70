"""Continuous time, against SciPy's matrix exponential, closed forms and high precision."""

import math
from decimal import Decimal, localcontext

import numpy as np
import pytest
from helpers import (
    assert_gradient_matches_differences,
    design,
    engine_of,
    enumerate_paths,
    fit,
    log_likelihoods,
    simulate,
)
from pytest import approx
from scipy import stats
from scipy.linalg import expm

import popmodel


def chain(rates, options="", initial="$INITIAL OBSERVED", emission="S ~ EXACT", extra=""):
    """A model with one THETA for each rate in the matrix that is not zero."""
    pairs = list(zip(*np.nonzero(rates), strict=True))
    thetas = " ".join(f"(0, {float(rates[a][b])!r})" for a, b in pairs)
    moves = [f"{a + 1} -> {b + 1} = THETA({k}){extra}" for k, (a, b) in enumerate(pairs, 1)]
    records = [f"$STATES {len(rates)}", f"$THETA {thetas}", initial, f"$TRANSITION RATES {options}"]
    omega = ["$OMEGA 0.1"] * ("ETA" in extra)
    return "\n".join([*records, *moves, "$EMISSION", emission, *omega])


def generator(rates):
    return np.array(rates) - np.diag(np.sum(rates, axis=1))


def passages(rates, time, pairs):
    data = design(len(pairs), 2, S=np.ravel(pairs) + 1)
    return np.exp(log_likelihoods(chain(rates), data.assign(TIME=data.TIME * time)))


def precise_exponential(rates, time):
    with localcontext(prec=120):
        matrix = np.array([[Decimal(x) for x in row] for row in np.array(rates, float)])
        matrix = (matrix - np.diag(matrix.sum(axis=1))) * Decimal(time) / 2**100
        result = np.eye(len(matrix), dtype=int) + matrix + matrix @ matrix / 2
        for _ in range(100):
            result = result @ result
    return result.astype(float)


@pytest.mark.parametrize(
    ("rates", "time"),
    [
        ([[0, 2, 0], [0, 0, 2], [0, 0, 0]], 1.5),
        ([[0, 2, 0], [0, 0, 2 + 1e-9], [0, 0, 0]], 40),
        ([[0, 1e7, 0], [0, 0, 1e-3], [1e-4, 0, 0]], 100),
        ([[0, 100, 0], [300, 0, 1e-3], [1e-4, 0, 0]], 100),
        ([[0, 1e-8, 0], [0, 0, 1e-8], [1e-8, 0, 0]], 1),
        (np.random.default_rng(1).exponential(size=(7, 7)) * (1 - np.eye(7)), 0.7),
    ],
)
def test_every_element_is_accurate_for_equal_stiff_and_tiny_rates(rates, time):
    expected = precise_exponential(rates, time)
    pairs = np.argwhere(expected > 0)
    assert passages(rates, time, pairs) == approx(expected[expected > 0], rel=1e-11, abs=0)


def test_the_far_end_of_a_long_progression_is_reached_with_its_poisson_probability():
    found = passages(np.eye(20, k=1), 0.01, [(0, k) for k in range(19)])
    assert found == approx(stats.poisson(0.01).pmf(np.arange(19)), rel=1e-6, abs=0)


def hidden_case(seed, size):
    rng = np.random.default_rng(seed)
    rates = (rng.uniform(0.1, 1, (size, size)) * (rng.random((size, size)) < 0.7)).round(3)
    rates[0, 1] = 0.5
    np.fill_diagonal(rates, 0)
    data = design(2, 4, DV=rng.uniform(0, size, 8), X=rng.normal(size=8))
    data["TIME"] = rng.exponential(size=(2, 4)).cumsum(axis=1).ravel()
    return rates, data


@pytest.mark.parametrize(("seed", "rule"), [(0, "END"), (1, "START"), (2, "END"), (3, "START")])
def test_a_hidden_chain_with_irregular_visits_agrees_with_enumeration(seed, rule):
    rates, data = hidden_case(seed, 3)
    options = f"COVARIATES={rule}", "$INITIAL AT=0\n1 = 0.8\n2 = 0.2", "DV ~ NORMAL(STATE, SD=1)"
    result, expected = fit(chain(rates, *options, " * EXP(X)"), data, evaluate=True), []
    for _, rows in data.groupby("ID"):
        x = rows.X if rule == "END" else rows.X.shift().bfill()
        gaps = np.diff(rows.TIME, prepend=0) * np.exp(x)
        first, *matrices = (expm(generator(rates) * gap) for gap in gaps)
        emissions = stats.norm.logpdf(rows[["DV"]], [1, 2, 3])
        expected.append(enumerate_paths([0.8, 0.2, 0] @ first, matrices, emissions))
    likelihoods, paths, smoothed = zip(*expected, strict=True)

    assert result.minus2ll == approx(-2 * sum(likelihoods))
    assert result.states.STATE.tolist() == np.concatenate(paths).tolist()
    assert result.states.filter(like="P_").to_numpy() == approx(np.vstack(smoothed), abs=1e-11)


@pytest.mark.parametrize(("seed", "size"), [(0, 2), (1, 4), (2, 7)])
def test_the_gradient_runs_back_through_the_exponential(seed, size):
    rates, data = hidden_case(seed, size)
    options = "", "$INITIAL\n1 = 1", "DV ~ NORMAL(STATE, SD=1)", " * EXP(X * ETA(1))"
    engine = engine_of(chain(rates, *options), data)
    assert_gradient_matches_differences(engine, engine.zero_etas() + 0.3)


ILLNESS = [[0, 0.3, 0.1], [0.2, 0, 0.6], [0, 0, 0]]


def test_an_exact_entry_has_a_density_and_cannot_hide_in_a_missed_visit():
    data = {"ID": 1, "TIME": [0, 1, 2, 2.5], "S": [1, 2, np.nan, 3]}
    expected = expm(generator(ILLNESS))[0, 1] * expm(1.5 * generator(ILLNESS))[1] @ [0.1, 0.6, 0]
    assert log_likelihoods(chain(ILLNESS, "EXACT=(3)"), data) == approx(math.log(expected))


@pytest.mark.parametrize("rule", ["END", "START"])
def test_a_simulated_entry_ends_the_subject_at_a_time_with_the_right_distribution(rule):
    text, data = chain(ILLNESS, f"EXACT=(3) COVARIATES={rule}"), design(3000, 4, S=1)
    drawn = simulate(text, data.assign(TIME=2 * data.TIME))
    last, deaths = drawn.groupby("ID").tail(1), drawn[drawn.S == 3]
    cdf = np.vectorize(lambda time: expm(generator(ILLNESS) * time)[0, 2])

    assert deaths.index.isin(last.index).all()
    assert (last.TIME[last.S != 3] == 6).all()
    assert stats.binomtest(len(deaths), 3000, cdf(6)).pvalue > 1e-3
    assert stats.kstest(deaths.TIME, lambda time: cdf(time) / cdf(6)).pvalue > 1e-3
    result = fit(text, drawn)
    assert (abs(result.estimates - [0.3, 0.1, 0.2, 0.6]) < 3.5 * result.parameters.se).all()


def test_sojourn_times_and_probabilities_are_reported_with_intervals():
    text, data = chain([[0, 0.3], [0.5, 0]], initial="$INITIAL STATIONARY"), design(200, 5, S=1)
    result = fit(text, simulate(text, data.assign(TIME=2 * data.TIME)))
    (a, b), derived = result.estimates, result.derived

    assert derived.estimate["SOJOURN(1)"] == approx(1 / a)
    assert derived.se["SOJOURN(1)"] == approx(result.parameters.se.iloc[0] / a**2, rel=1e-3)
    assert derived.estimate["P(1->2 in 2)"] == approx(a / (a + b) * -math.expm1(-2 * (a + b)))
    assert derived.estimate["STATIONARY(1)"] == approx(b / (a + b))
    assert ((derived.lower < derived.estimate) & (derived.estimate < derived.upper)).all()


def test_a_negative_rate_at_the_initial_estimates_is_found_without_compiling():
    text = chain([[0, 0.3], [0.5, 0]], extra=" - X")
    with pytest.raises(popmodel.InputError, match=r"the rate is -0\.1, not a .* for subject 2"):
        popmodel.check(text, design(2, 2, S=1, X=[0, 0, 0, 0.4]))
