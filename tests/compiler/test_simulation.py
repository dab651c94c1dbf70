"""What simulation does besides drawing from a distribution."""

import numpy as np
import pandas as pd
import pytest
from helpers import design, simulate
from pytest import approx
from scipy import stats

import popmodel


def test_missed_visits_are_simulated_as_further_steps():
    text = """
    $STATES 2
    $PMATRIX MOVE
      0.9 0.1
      0.3 0.7
    $INITIAL
      1 = 1
    $TRANSITION MATRIX=MOVE STEP=1
    $EMISSION
      DV ~ EXACT
    """
    data = design(5000, 2, DV=1)
    drawn = simulate(text, data.assign(TIME=3 * data.TIME))
    expected = np.linalg.matrix_power([[0.9, 0.1], [0.3, 0.7]], 3)[0, 1]

    assert (drawn.DV == drawn.TRUE_STATE).all()
    assert stats.binomtest(int((drawn.DV == 2).sum()), 5000, expected).pvalue > 1e-3


def test_code_sees_the_simulated_observations_not_the_designs():
    text = """
    $THETA 0.8
    $EMISSION
      B ~ NORMAL(3 * A, SD=1)
      A ~ NORMAL(THETA(1) * PREVIOUS(A, FIRST=0), SD=1)
    """
    drawn = simulate(text, design(1, 4000, A=50.0, B=50.0))
    assert stats.kstest(drawn.A - 0.8 * drawn.A.shift(fill_value=0), "norm").pvalue > 1e-3
    assert stats.kstest(drawn.B - 3 * drawn.A, "norm").pvalue > 1e-3


def test_an_observation_that_needs_itself_is_refused():
    with pytest.raises(popmodel.InputError, match="the simulated A is nan"):
        simulate("$THETA 1\n$EMISSION\nA ~ NORMAL(THETA(1) * A, SD=1)", design(1, 2, A=1.0))


def test_a_loop_draws_anew_on_each_turn_and_the_new_etas_last():
    text = """
    $INPUT ID TIME DV
    $PRED
      IF (ICALL.EQ.4 .AND. NEWIND.NE.2) THEN
        DO WHILE (ABS(ETA(1)).GT.0.5)
          CALL SIMETA(ETA)
        ENDDO
      ENDIF
      Y = THETA(1) + ETA(1) + EPS(1)
    $THETA 1
    $OMEGA 1
    $SIGMA 0 FIX
    $SIMULATION (1 NEW) ONLYSIMULATION
    """
    drawn = simulate(text, design(3000, 2, DV=0.0))
    etas = drawn["ETA(1)"]
    assert drawn.DV.to_numpy() == approx(1 + etas)
    assert stats.kstest(etas[::2], stats.truncnorm(-0.5, 0.5).cdf).pvalue > 1e-3


def test_a_mixtures_classes_and_an_l2_groups_errors_are_drawn_once():
    text = """
    $INPUT ID L2 DV
    $MIX
      NSPOP = 2
      P(1) = THETA(1)
      P(2) = 1 - THETA(1)
    $PRED
      Y = 100 * MIXNUM + ETA(1) + EPS(1)
    $THETA (0, 0.3, 1)
    $OMEGA 0 FIX
    $SIGMA 1
    """
    data = pd.DataFrame({"ID": np.arange(9000) // 3, "L2": [1, 1, 2] * 3000, "DV": 0.0})
    first, second, third = simulate(text, data).DV.to_numpy().reshape(-1, 3).T

    assert (first == second).all()
    assert stats.kstest((third - first) / np.sqrt(2), "norm").pvalue > 1e-3
    assert stats.binomtest(int((first < 150).sum()), 3000, 0.3).pvalue > 1e-3
