"""The chain's recursions against enumeration of every path."""

import numpy as np
import pandas as pd
import pytest
from helpers import (
    assert_gradient_matches_differences,
    design,
    engine_of,
    enumerate_paths,
    fit,
    log_likelihoods,
)
from pytest import approx
from scipy import stats
from scipy.special import expit, logsumexp, softmax


def random_case(seed):
    """A model with some moves and starts impossible, and data with gaps and missing values."""
    rng = np.random.default_rng(seed)
    states = int(rng.integers(2, 5))
    possible = (rng.random((states, states)) < 0.7) & ~np.eye(states, dtype=bool)
    possible[0, 1] = True
    logits, slope = rng.normal(size=(states, states)).round(3), round(rng.normal(), 3)
    initial = rng.integers(0, 4, states) + np.eye(states)[rng.integers(states)]
    initial = initial / initial.sum()
    means, rates = rng.normal(0, 2, states).round(3), rng.uniform(0.5, 5, states).round(3)
    moves = [
        f"{a + 1} -> {b + 1} = {logits[a, b]} + THETA(SLOPE) * X + 0.1 * TIME"
        for a, b in zip(*np.nonzero(possible), strict=True)
    ]
    text = "\n".join([
        f"$STATES {states}",
        f"$THETA SLOPE = {slope} MEAN = {means.tolist()} RATE = {rates.tolist()}",
        "$INITIAL", *(f"{k} = {p}" for k, p in enumerate(initial.tolist(), 1)),
        "$TRANSITION LOGITS STEP=2", *moves,
        "$EMISSION",
        "A ~ NORMAL(THETA(MEAN[STATE]), SD=1.3)",
        "B ~ POISSON(THETA(RATE[STATE]))",
    ])  # fmt: skip
    data = design(3, 5, A=rng.normal(0, 2, 15), B=rng.poisson(2, 15), X=rng.normal(size=15))
    data["TIME"] = 2 * rng.integers(1, 4, (3, 5)).cumsum(axis=1).ravel()
    data[["A", "B"]] = data[["A", "B"]].mask(rng.random((15, 2)) < 0.25)

    def step(x, time):
        scores = np.where(possible, logits + slope * x + 0.1 * time, -np.inf)
        np.fill_diagonal(scores, 0)
        return softmax(scores, axis=1)

    expected = []
    for _, rows in data.groupby("ID"):
        times, matrices = rows.TIME.to_numpy(), []
        for start, end, x in zip(times, times[1:], rows.X[1:], strict=False):
            steps = [step(x, time) for time in range(start + 2, end + 1, 2)]
            matrices.append(np.linalg.multi_dot([np.eye(states), *steps]))
        emissions = np.nan_to_num(stats.norm.logpdf(rows[["A"]], means, 1.3))
        emissions += np.nan_to_num(stats.poisson.logpmf(rows[["B"]], rates))
        expected.append(enumerate_paths(initial, matrices, emissions))
    return text, data, expected


@pytest.mark.parametrize("seed", range(10))
def test_likelihood_viterbi_and_smoothing_agree_with_enumeration(seed):
    text, data, expected = random_case(seed)
    result = fit(text, data, evaluate=True)
    likelihoods, paths, smoothed = zip(*expected, strict=True)

    assert result.individuals.IOFV.to_numpy() == approx(-2 * np.array(likelihoods), abs=1e-10)
    assert result.states.STATE.tolist() == np.concatenate(paths).tolist()
    assert result.states.filter(like="P_").to_numpy() == approx(np.vstack(smoothed), abs=1e-11)


@pytest.mark.parametrize("seed", range(4))
def test_the_gradient_runs_back_through_the_chain(seed):
    engine = engine_of(*random_case(seed)[:2])
    assert_gradient_matches_differences(engine, engine.zero_etas())


TWO_STATES = """
$STATES A B
$THETA P = (0, 0.2, 1) Q = (0, 0.4, 1)
$INITIAL {initial}
$TRANSITION {options}
  A -> B = {leave}
  {back}
$EMISSION
  A: DV ~ NORMAL(0, SD=1)
  B: DV ~ NORMAL({mean}, SD=1)
"""


def two_states(initial="\nA = 0.7", options="", leave="THETA(P)", back="B -> A = THETA(Q)", mean=2):
    return TWO_STATES.format(initial=initial, options=options, leave=leave, back=back, mean=mean)


def emissions_of(values, mean=2):
    return stats.norm.logpdf(np.array(values)[:, None], [0, mean])


MATRIX = np.array([[0.8, 0.2], [0.4, 0.6]])
VALUES = [0.3, 2.2, 1.1, -0.4]


def test_a_stationary_start_is_the_left_eigenvector():
    expected = enumerate_paths([2 / 3, 1 / 3], [MATRIX] * 3, emissions_of(VALUES))[0]
    assert log_likelihoods(two_states("STATIONARY"), design(1, 4, DV=VALUES)) == approx(expected)


def test_the_chain_runs_from_its_initial_time_to_the_first_visit():
    start = np.array([0.7, 0.3]) @ np.linalg.matrix_power(MATRIX, 3)
    expected = enumerate_paths(start, [MATRIX] * 3, emissions_of(VALUES))[0]
    text = two_states("AT=-3\nA = 0.7", "STEP=1")
    assert log_likelihoods(text, design(1, 4, DV=VALUES)) == approx(expected)


def test_a_reset_starts_the_chain_again():
    data = {
        "ID": 1,
        "TIME": [0, 1, 0, 0, 1],
        "EVID": [0, 0, 3, 0, 0],
        "DV": [0.3, 2.2, 9, 1.1, -0.4],
    }
    halves = (
        enumerate_paths([0.7, 0.3], [MATRIX], emissions_of(x)) for x in (VALUES[:2], VALUES[2:])
    )
    likelihoods, paths, smoothed = zip(*halves, strict=True)
    result = fit(two_states(), data, evaluate=True)

    assert result.minus2ll == approx(-2 * sum(likelihoods))
    assert result.states.STATE.tolist() == np.concatenate(paths).tolist()
    assert result.states.P_A.to_numpy() == approx(np.vstack(smoothed)[:, 0])


@pytest.mark.parametrize(("rule", "taken"), [("END", slice(1, 4)), ("START", slice(0, 3))])
def test_an_interval_takes_the_covariates_of_the_record_that_the_rule_names(rule, taken):
    x = np.array([0.5, -1, 2, 0])
    matrices = [np.array([[1 - expit(v), expit(v)], [0.4, 0.6]]) for v in x[taken]]
    expected = enumerate_paths([0.7, 0.3], matrices, emissions_of(VALUES))[0]
    text = two_states(options=f"COVARIATES={rule}", leave="EXPIT(X)")
    assert log_likelihoods(text, design(1, 4, DV=VALUES, X=x)) == approx(expected)


@pytest.mark.parametrize("back", ["", "B -> A = THETA(Q) * CURED"])
def test_a_state_that_falls_far_behind_an_absorbing_one_can_still_recover(back):
    # The second value favours B by e^1800; later ones favour A by more, and B cannot lead there.
    values = [0, 60, 0, 0, 0]
    matrices = [np.array([[0.8, 0.2], [0, 1]])] * 4
    likelihood, path, smoothed = enumerate_paths([0.7, 0.3], matrices, emissions_of(values, 60))
    result = fit(two_states(back=back, mean=60), design(1, 5, DV=values, CURED=0), evaluate=True)

    assert result.minus2ll == approx(-2 * likelihood)
    assert result.states.STATE.tolist() == path.tolist() == [1] * 5
    assert result.states.P_A.to_numpy() == approx(smoothed[:, 0])


def test_the_likeliest_state_may_be_one_that_the_chain_cannot_start_in():
    expected = enumerate_paths([1, 0], [MATRIX], emissions_of([60, 60], 60))[0]
    text = two_states("\nA = 1", mean=60)
    assert log_likelihoods(text, design(1, 2, DV=60.0)) == approx(expected)


def test_a_long_sequence_neither_underflows_nor_drifts():
    values = np.random.default_rng(1).normal(1, 2, 200_000)
    # With equal rows the states are independent, so the likelihood is a plain mixture's.
    text = two_states(leave="0.3", back="B -> A = 0.7")
    expected = logsumexp(emissions_of(values), b=[0.7, 0.3], axis=1).sum()
    assert log_likelihoods(text, {"DV": values}) == approx(expected, abs=1e-4)


def test_long_and_wide_layouts_have_one_likelihood():
    text, wide, expected = random_case(3)
    long = wide.melt(["ID", "TIME", "X"], value_name="DV").sort_values(["ID", "TIME"])
    long["DVID"] = np.where(long.variable == "A", 1, 2)
    text = text.replace("A ~", "DV[DVID=1] ~").replace("B ~", "DV[DVID=2] ~")
    result = fit(text, long, evaluate=True)

    assert result.minus2ll == approx(-2 * sum(case[0] for case in expected))
    assert result.states.P_1.to_numpy() == approx(np.vstack([case[2] for case in expected])[:, 0])


def test_an_observed_chain_multiplies_its_moves():
    text = """
    $STATES 3
    $PMATRIX MOVE ARM=0
      0.5 0.3 0.2
      0.1 0.8 0.1
      0   0.4 0.6
    $PMATRIX MOVE ARM=1
      0.7 0.2 0.1
      0.3 0.3 0.4
      0.2 0.2 0.6
    $INITIAL OBSERVED
    $TRANSITION MATRIX=MOVE
    $EMISSION
      SEEN ~ EXACT(99=(2, 3))
    """
    data = design(2, 3, SEEN=[1, 2, 99, 3, 1, 1], ARM=[0, 0, 0, 1, 1, 1])
    assert log_likelihoods(text, data) == approx(np.log([0.3 * 0.9, 0.2 * 0.7]))


def test_twenty_states_agree_with_a_plain_forward_pass():
    rng = np.random.default_rng(2)
    matrix, values = rng.dirichlet(np.ones(20), 20), rng.normal(10, 6, 30)
    rows = "\n".join(" ".join(f"{p:.17g}" for p in row) for row in matrix)
    text = f"""$STATES 20\n$PMATRIX MOVE\n{rows}\n$INITIAL\n1 = 1\n$TRANSITION MATRIX=MOVE
    $EMISSION\nDV ~ NORMAL(STATE, SD=3)"""
    densities = stats.norm.pdf(values[:, None], np.arange(1, 21), 3)
    forward = np.eye(20)[0] * densities[0]
    for density in densities[1:]:
        forward = forward @ matrix * density
    assert log_likelihoods(text, pd.DataFrame({"DV": values})) == approx(np.log(forward.sum()))
