"""Fits against closed forms and quadrature."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import assert_reaches, design, enumerate_paths, fit, maximum, refusal, simulate
from pytest import approx
from scipy import stats
from scipy.special import expit, logsumexp

import popmodel

LINE = """
$THETA A = 1 B = 0.1
$OMEGA BLOCK(2) 1 0.01 0.1
$SIGMA 1
$PRED Y = THETA(A) + ETA(1) + (THETA(B) + ETA(2)) * TIME + EPS(1)
"""


@pytest.fixture(scope="module")
def lines():
    truth = {"A": 4, "B": -1, "OMEGA(2,1)": 0.15, "SIGMA(1,1)": 0.3}
    return simulate(LINE, design(60, 5, DV=0.0), set=truth)[["ID", "TIME", "DV"]]


def normal_minus2ll(data, mean, covariance):
    law = stats.multivariate_normal(mean, covariance)
    return -2 * law.logpdf(data.DV.to_numpy().reshape(-1, len(mean))).sum()


@pytest.mark.parametrize("method", ["saem", "imp"])
def test_a_linear_mixed_model_reaches_its_multivariate_normal_maximum(lines, method):
    z = np.vander(np.arange(5), 2, increasing=True)

    def minus2ll(v):
        omega = [[v[3], v[4]], [v[4], v[5]]]
        return normal_minus2ll(lines, z @ v[:2], z @ omega @ z.T + v[2] * np.eye(5))

    result = fit(LINE, lines, method=method)
    assert_reaches(result, minus2ll)
    assert result.ofv == approx(result.minus2ll - 300 * np.log(2 * np.pi))


def test_blocks_that_are_the_same_share_one_variance():
    text = """
    $THETA 1
    $OMEGA 1
    $OMEGA BLOCK(1) 0.5
    $OMEGA BLOCK SAME
    $SIGMA 0.2
    $PRED Y = THETA(1) + ETA(1) + ETA(2) * (1 - OCC) + ETA(3) * OCC + EPS(1)
    """
    data = simulate(text, design(80, 4, DV=0.0, OCC=[0, 0, 1, 1] * 80))
    occasions = np.kron(np.eye(2), np.ones((2, 2)))
    result = fit(text, data)
    values, least, _ = maximum(
        lambda v: normal_minus2ll(data, [v[0]] * 4, v[1] * np.eye(4) + v[2] + v[3] * occasions),
        [1, 0.2, 1, 0.5],
    )
    assert result.minus2ll == approx(least, abs=0.1)
    assert result.estimates.to_numpy() == approx(values[[0, 1, 2, 3, 3]], abs=0.01)


def test_a_fixed_value_gives_the_fit_with_that_number_in_the_code(lines):
    fixed = fit(LINE, lines, fix={"B": -0.8})
    written = fit(LINE.replace("THETA(B)", "-0.8").replace("B = 0.1", ""), lines)
    assert fixed.estimates["THETA(B)"] == -0.8
    assert fixed.minus2ll == approx(written.minus2ll, abs=0.05)
    assert fixed.estimates.drop("THETA(B)").to_numpy() == approx(written.estimates, abs=0.01)


def test_the_results_do_not_depend_on_the_threads(lines):
    one, two = (fit(LINE, lines, threads=threads) for threads in (1, 2))
    assert one.parameters.equals(two.parameters)
    assert one.individuals.equals(two.individuals)


GRID = np.linspace(-8, 8, 1601)
LOG_WEIGHTS = stats.norm.logpdf(GRID) + np.log(GRID[1] - GRID[0])


def test_a_likelihood_that_jumps_with_an_eta_still_reaches_its_maximum():
    text = """
    $THETA 0.3 1
    $OMEGA 1 FIX
    $PRED
      LEVEL = THETA(1) + ETA(1)
      MEAN = LEVEL
      IF (LEVEL.GT.0) MEAN = LEVEL + THETA(2)
    $EMISSION
      DV ~ NORMAL(MEAN, SD=1)
    """
    data = simulate(text, design(100, 3, DV=0.0))
    values, levels = data.DV.to_numpy().reshape(-1, 3, 1), GRID[::2] + 0.01

    def minus2ll(v):
        logs = -0.5 * ((values - levels - v[1] * (levels > 0)) ** 2).sum(axis=1)
        joint = logs - 0.5 * (levels - v[0]) ** 2 - 2 * np.log(2 * np.pi)
        return -2 * np.log(0.02 * np.exp(joint).sum(axis=1)).sum()

    assert_reaches(fit(text, data), minus2ll)


def test_the_monte_carlo_error_is_honest_when_posteriors_have_two_modes():
    text = "$THETA 0.2\n$OMEGA 1\n$EMISSION\nDV ~ NORMAL((THETA(1) + ETA(1))**2, SD=0.3)"
    data = simulate(text, design(250, 2, DV=0.0))
    logs = stats.norm.logpdf(data.DV.to_numpy().reshape(-1, 2, 1), (0.2 + GRID) ** 2, 0.3).sum(1)
    exact = -2 * logsumexp(logs + LOG_WEIGHTS, axis=1).sum()
    results = [fit(text, data, evaluate=True, seed=seed) for seed in range(30)]
    z = np.array([(x.minus2ll - exact) / x.ofv_mc_se for x in results])

    assert abs(z.mean()) < 0.6
    assert 0.6 < z.std() < 1.6


def test_state_probabilities_are_averaged_over_the_etas():
    text = """
    $STATES 2
    $THETA -1
    $OMEGA 1
    $INITIAL
      1 = 0.6
    $TRANSITION
      1 -> 2 = EXPIT(THETA(1) + ETA(1))
      2 -> 1 = 0.3
    $EMISSION
      DV ~ NORMAL(2 * STATE + ETA(1), SD=0.4)
    """
    values, grid, cases = np.array([3.1, 2.8, 3.3]), GRID[::8], []
    for eta in grid:
        matrix = np.array([[1 - expit(eta - 1), expit(eta - 1)], [0.3, 0.7]])
        emissions = stats.norm.logpdf(values[:, None], np.array([2, 4]) + eta, 0.4)
        cases.append(enumerate_paths([0.6, 0.4], [matrix] * 2, emissions))
    logs = np.array([case[0] for case in cases]) + LOG_WEIGHTS[::8] + np.log(8)
    weights = np.exp(logs - logsumexp(logs))
    result = fit(text, design(1, 3, DV=values), evaluate=True)

    assert result.minus2ll == approx(-2 * logsumexp(logs), abs=0.002)
    assert result.states.P_1.to_numpy() == approx(weights @ [c[2][:, 0] for c in cases], abs=0.003)
    assert result.individuals["ETA(1)"][0] == approx(weights @ grid, abs=0.003)
    assert result.states.STATE.tolist() == cases[logs.argmax()][1].tolist()


COUNTS = "$THETA 0 0\n$EMISSION\nDV ~ POISSON(EXP(THETA(1) + THETA(2) * X))\n"


@pytest.fixture(scope="module")
def counts():
    rng = np.random.default_rng(3)
    x = rng.normal(size=240)
    return design(80, 3, X=x, DV=rng.negative_binomial(3, 3 / (3 + np.exp(1 + 0.4 * x))))


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (3000, 60_000), (1e-6, 0), (5, 2020)])
def test_a_covariates_units_change_nothing(counts, scale, shift):
    data = counts.assign(X=counts.X * scale + shift)
    peer = sm.GLM(data.DV, sm.add_constant(data.X), sm.families.Poisson()).fit()
    result = fit(COUNTS, data)
    assert result.converged
    assert result.minus2ll == approx(-2 * peer.llf, abs=1e-5)
    assert result.parameters.se.to_numpy() == approx(peer.bse, rel=0.01)


@pytest.mark.parametrize("matrix", ["R", "S", "RSR"])
def test_each_covariance_matrix_is_its_closed_form(counts, matrix):
    result, x = fit(f"{COUNTS}$COVARIANCE MATRIX={matrix}", counts), sm.add_constant(counts.X)
    mean = np.exp(x @ result.estimates.to_numpy())
    scores = x.mul(counts.DV - mean, axis=0).groupby(counts.ID).sum().to_numpy()
    bread, meat = np.linalg.inv(x.T @ x.mul(mean, axis=0)), scores.T @ scores
    expected = {"R": bread, "S": np.linalg.inv(meat), "RSR": bread @ meat @ bread}[matrix]
    assert result.covariance.to_numpy() == approx(expected, rel=1e-3)


def test_a_derived_ratio_has_the_interval_of_its_logarithm(counts):
    result = fit(f"{COUNTS}$DERIVED\nRR = EXP(THETA(2))", counts)
    slope, ratio = result.parameters.iloc[1], result.derived.loc["RR"]
    assert ratio.se == approx(ratio.estimate * slope.se)
    assert [ratio.lower, ratio.upper] == approx(np.exp([slope.lower, slope.upper]))


def test_a_variance_that_the_data_deny_ends_on_its_boundary():
    values = np.random.default_rng(1).normal(size=(50, 4))
    values -= 0.8 * values.mean(axis=1, keepdims=True)
    text = "$THETA 1\n$OMEGA 1\n$SIGMA 1\n$PRED Y = THETA(1) + ETA(1) + EPS(1)"
    result = fit(text, design(50, 4, DV=values.ravel()))
    pooled = -2 * stats.norm.logpdf(values, values.mean(), values.std()).sum()

    assert result.converged
    assert result.minus2ll == approx(pooled, abs=0.02)
    assert "OMEGA(1,1) is on a boundary" in result.warnings[0]
    assert result.parameters.se.isna().tolist() == [False, False, True]
    assert result.parameters.se.iloc[0] == approx(values.std() / np.sqrt(200), rel=0.02)


def test_a_start_next_to_a_bound_that_is_not_the_optimum_leaves_it(counts):
    text = "$THETA (0, 3) (0, 1E-14)\n$EMISSION\nDV ~ NEGBINOMIAL(THETA(1), DISPERSION=THETA(2))"
    assert_reaches(
        fit(text, counts),
        lambda v: -2 * stats.nbinom.logpmf(counts.DV, 1 / v[1], 1 / (1 + v[0] * v[1])).sum(),
    )


@pytest.mark.parametrize(
    ("mean", "omega", "named"),
    [
        ("THETA(1) * THETA(2) + THETA(3) * TIME", "", "THETA(1), THETA(2)"),
        ("THETA(1) * THETA(2) + THETA(3) * TIME + ETA(1)", "$OMEGA 1", "THETA(1), THETA(2)"),
        ("THETA(1) + 0 * THETA(2) + THETA(3) * TIME", "", "THETA(2)"),
        (
            "THETA(1) + THETA(2) * TIME**2 + THETA(3) * TIME + ETA(1) + ETA(2)",
            "$OMEGA 1 0.5",
            "OMEGA(1,1), OMEGA(2,2)",
        ),
    ],
)
def test_a_direction_that_is_not_identified_is_named(lines, mean, omega, named):
    result = fit(f"$THETA (0, 1) (-5, 2) 1\n{omega}\n$SIGMA 1\n$PRED Y = {mean} + EPS(1)", lines)
    assert result.converged
    assert [warning.partition(" can ")[0] for warning in result.warnings] == [
        f"Not identified: {named}"
    ]
    assert ", ".join(result.parameters.index[result.parameters.se.isna()]) == named


@pytest.mark.parametrize("record", ["METHOD=IMP NITER=1", "METHOD=SAEM NBURN=1 NITER=1 MAXEVAL=1"])
def test_running_out_of_iterations_is_not_convergence(lines, record):
    result = fit(f"{LINE}$ESTIMATION {record}", lines)
    assert not result.converged
    assert result.parameters.se.isna().all()
    assert "did not converge" in result.warnings[0]


def test_an_unbounded_likelihood_is_not_reported_as_converged():
    text = "$THETA 1 (0, 1)\n$EMISSION\nDV ~ NORMAL(THETA(1), SD=THETA(2))"
    assert not fit(text, {"DV": [2.0] * 5}).converged


def test_several_starts_find_the_higher_of_two_maxima():
    data = pd.DataFrame({"DV": [0.9, 1.0, 1.1, 2.9, 3.0, 3.0, 3.1, 3.05]})
    text = "$THETA (0, 1.1)\n$EMISSION\nDV ~ STUDENT(THETA(1), SD=0.1, DF=1)"
    assert fit(text, data).estimates.iloc[0] == approx(1, abs=0.05)
    result = fit(text, data, starts=12)
    assert result.estimates.iloc[0] == approx(3, abs=0.05)
    assert result.ofv == min(result.starts) < max(result.starts)


CHAIN = """
$STATES A B
$THETA P = {p} MEAN = [(0, 2), (0, {high})]
$INITIAL
  A = 1
$TRANSITION
  A -> B = THETA(P) * DOSE
$EMISSION
  DV ~ POISSON(THETA(MEAN[STATE]))
"""


def test_a_state_that_is_never_visited_is_named_and_everything_stays_finite():
    result = fit(CHAIN.format(p="(0, 0.2, 1)", high=500), design(9, 3, DV=[1, 3, 2] * 9, DOSE=1))
    assert np.isfinite(result.estimates).all()
    assert any("State B is empty" in warning for warning in result.warnings)


def test_a_probability_out_of_range_names_the_statement_the_subject_and_the_record():
    message = refusal(CHAIN.format(p=0.2, high=5), design(2, 2, DV=1, DOSE=[1, 1, 1, 9]))
    assert "the probability is 1.8, outside 0 to 1, for subject 2 at" in message
    assert "A -> B = THETA(P) * DOSE" in message


def test_an_impossible_observation_names_the_subject_and_the_record(tmp_path):
    design(2, 3, DV=[1, 2, 2, 1, 2, 1], DOSE=1).to_csv(tmp_path / "trial.csv", index=False)
    text = CHAIN.format(p=0.2, high=5).replace("POISSON(THETA(MEAN[STATE]))", "EXACT")
    with pytest.raises(popmodel.InputError, match=r"\(DV=1\) for subject 2 at .*trial.csv:7 is"):
        popmodel.fit(text, tmp_path / "trial.csv", quiet=True)


def test_a_value_that_no_count_can_have_is_found_without_compiling():
    with pytest.raises(popmodel.InputError, match=r"DV is 2\.5, not a count, for subject 2"):
        popmodel.check(CHAIN.format(p=0.2, high=5), design(2, 2, DV=[1, 1, 1, 2.5], DOSE=1))
