"""Perceiving members, against enumeration of the chain of all their states together."""

import itertools

import numpy as np
import pandas as pd
import pytest
from helpers import (
    assert_gradient_matches_differences,
    design,
    engine_of,
    enumerate_paths,
    fit,
    simulate,
)
from pytest import approx
from scipy import stats

TEXT = """
$STATES CALM TENSE
$PMATRIX MOVE
  0.7 0.3
  0.4 0.6
$PMATRIX SEES
  0.6 0.3 0.1
  0   0.2 0.8
$THETA (0, 0.2, 1) (0, 1)
$INITIAL
  CALM = 0.55
$TRANSITION MATRIX=MOVE
$PERCEPTION CHILD STATES=(LOW, MID, HIGH) MATRIX=SEES
$PERCEPTION PARENT
  CALM -> TENSE = THETA(1)
  TENSE -> CALM = 0.1
$EMISSION
  OWN ~ NORMAL(STATE, SD=2)
$EMISSION CHILD
  ONE ~ NORMAL(STATE, SD=THETA(2))
  TWO ~ NORMAL(-STATE, SD=THETA(2))
$EMISSION PARENT
  TOLD ~ NORMAL(STATE, SD=0.7)
"""
MOVE, CHILD = np.array([[0.7, 0.3], [0.4, 0.6]]), np.array([[0.6, 0.3, 0.1], [0, 0.2, 0.8]])
PARENT, NAMES = np.array([[0.8, 0.2], [0.1, 0.9]]), ["OWN", "ONE", "TWO", "TOLD"]


def visits():
    values = np.random.default_rng(2).normal([1.5, 2, -2, 1.5], 1, (3, 4))
    values[1, 1] = values[2, 3] = np.nan
    return design(1, 3, **dict(zip(NAMES, values.T, strict=True)))


def long_layout(text, wide):
    long = wide.melt(["ID", "TIME"], value_name="DV").sort_values("TIME", kind="stable")
    for k, name in enumerate(NAMES):
        text = text.replace(f"{name} ~", f"DV[DVID={k}] ~")
    return text, long.assign(DVID=long.variable.map(NAMES.index))


@pytest.mark.parametrize("layout", [lambda *both: both, long_layout])
def test_the_likelihood_and_every_members_probabilities_agree_with_enumeration(layout):
    data = visits()
    hidden, child, parent = np.array(list(itertools.product(range(2), range(3), range(2)))).T
    perceived = CHILD[hidden, child] * PARENT[hidden, parent]
    means, sd = np.array([hidden + 1, child + 1, -child - 1, parent + 1]).T, [2, 1, 1, 0.7]
    emissions = np.nansum(stats.norm.logpdf(data[NAMES].to_numpy()[:, None], means, sd), axis=2)
    matrices = [MOVE[np.ix_(hidden, hidden)] * perceived] * 2
    initial = np.array([0.55, 0.45])[hidden] * perceived
    likelihood, _, smoothed = enumerate_paths(initial, matrices, emissions)
    result = fit(*layout(TEXT, data), evaluate=True)
    states = result.states

    assert result.minus2ll == approx(-2 * likelihood)
    assert states.P_TENSE.to_numpy() == approx(smoothed @ (hidden == 1))
    assert states.P_CHILD_MID.to_numpy() == approx(smoothed @ (child == 1))
    assert states.P_PARENT_CALM.to_numpy() == approx(smoothed @ (parent == 0))
    joint = np.exp(emissions) * perceived * (hidden + 1 == states[["STATE"]].to_numpy())
    assert states.STATE_CHILD.tolist() == (child[joint.argmax(axis=1)] + 1).tolist()
    engine = engine_of(*layout(TEXT, data))
    assert_gradient_matches_differences(engine, engine.zero_etas())


def test_members_are_simulated_from_the_hidden_state_once_a_visit():
    drawn = simulate(*long_layout(TEXT, design(1, 6000, **dict.fromkeys(NAMES, 0.0))))
    shares = pd.crosstab(drawn.TRUE_STATE, drawn.TRUE_CHILD, normalize="index")

    assert (drawn.groupby("TIME").TRUE_CHILD.nunique() == 1).all()
    assert shares.to_numpy() == approx(CHILD, abs=0.03)
    told = drawn[drawn.DVID == 3]
    assert stats.kstest((told.DV - told.TRUE_PARENT) / 0.7, "norm").pvalue > 1e-3
