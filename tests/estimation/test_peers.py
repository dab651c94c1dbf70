"""Real data and the reference workloads, against other programs' answers."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import SHARED, needs_shared
from pytest import approx

import popmodel

pytestmark = needs_shared
PEERS, WORKLOADS = SHARED / "corpus" / "peers", SHARED / "workloads"


def earthquakes(states, initial):
    means = {2: "(0, 12), (0, 30)", 3: "(0, 10), (0, 20), (0, 30)"}[states]
    moves = 0.1 + (1 - 0.1 * states) * np.eye(states)
    start = f"$PMATRIX START\n{f'{1 / states:.4f} ' * states}\n" * ("START" in initial)
    rows = "\n".join(" ".join(f"{p:.1f}" for p in row) for row in moves)
    text = f"""$STATES {states}\n$THETA MEAN = [{means}]\n{start}$PMATRIX MOVE\n{rows}
    $INITIAL {initial}\n$TRANSITION MATRIX=MOVE\n$EMISSION\nCOUNT ~ POISSON(THETA(MEAN[STATE]))"""
    names = {f"lambda{k}": f"THETA(MEAN[{k}])" for k in (1, 2, 3)}
    return text, names | {f"p{a}{b}": f"MOVE({a},{b})" for a in (1, 2, 3) for b in (1, 2, 3)}


def cav_rates(pairs):
    moves = (f"{a} -> {b} = EXP(THETA(LOG_Q{a}{b}))\n" for a, b in pairs.split())
    return "$STATES 4\n$INITIAL OBSERVED\n$TRANSITION RATES EXACT=(4)\n" + "".join(moves)


SPEED = """
$STATES 2
$THETA RT_MEAN1=5 RT_MEAN2=6.5 RT_SD1=(0,0.5) RT_SD2=(0,0.5) LOGIT_CORRECT1=0 LOGIT_CORRECT2=1
  LOGIT_P12=-1 LOGIT_P22=1 FIRST=(0,0.5,1)
$INITIAL
  1 = THETA(FIRST)
$TRANSITION
  1 -> 2 = EXPIT(THETA(LOGIT_P12))
  2 -> 1 = 1 - EXPIT(THETA(LOGIT_P22))
$EMISSION
  1: RT ~ NORMAL(THETA(RT_MEAN1), SD=THETA(RT_SD1))
  2: RT ~ NORMAL(THETA(RT_MEAN2), SD=THETA(RT_SD2))
  CORRECT ~ BERNOULLI(EXPIT(THETA(4 + STATE)))
"""
EPIL = """
$THETA INTERCEPT=1 LBASE=0 TRT=0 LAGE=0 V4=0 LBASE_TRT=0
$OMEGA 1
$PRED
  EFFECT = THETA(LBASE)*LBASE + THETA(TRT)*TRT + THETA(LAGE)*LAGE + THETA(LBASE_TRT)*LBASE*TRT
$EMISSION
  COUNT ~ POISSON(EXP(THETA(INTERCEPT) + EFFECT + THETA(V4)*V4 + ETA(1)))
"""
POOLED = """
$STATES 2
$PMATRIX START
  0.5 0.5
$PMATRIX MOVE
  0.8 0.2
  0.2 0.8
$PMATRIX PV
  0.1 0.8 0.1
  0.8 0.1 0.1
$PMATRIX TV
  0.8 0.1 0.1
  0.1 0.8 0.1
$PMATRIX PL
  0.5 0.5
  0.5 0.5
$PMATRIX TL
  0.5 0.5
  0.5 0.5
$INITIAL MATRIX=START
$TRANSITION MATRIX=MOVE
$EMISSION
  P_VOCALIZING ~ CATEGORICAL(PV)
  T_VOCALIZING ~ CATEGORICAL(TV)
  P_LOOKING ~ CATEGORICAL(PL)
  T_LOOKING ~ CATEGORICAL(TL)
"""
MIXED = """
$STATES 2
$THETA LOGIT_P12=-2 LOGIT_P21=-2 STATE1_P_VOCALIZING_2=2 STATE1_P_VOCALIZING_3=0
  STATE2_P_VOCALIZING_3=-1 STATE1_T_VOCALIZING_2=-1 STATE1_T_VOCALIZING_3=-1
  STATE2_T_VOCALIZING_2=2 STATE2_T_VOCALIZING_3=0
  STATE1_P_LOOKING_2=0 STATE2_P_LOOKING_2=0 STATE1_T_LOOKING_2=0 STATE2_T_LOOKING_2=0
$OMEGA 0.1 0.1
$INITIAL STATIONARY
$TRANSITION LOGITS
  1 -> 2 = THETA(1) + ETA(1)
  2 -> 1 = THETA(2) + ETA(2)
$EMISSION
  1: P_VOCALIZING ~ CATEGORICAL(LOGITS=(0, THETA(3), THETA(4)))
  2: P_VOCALIZING ~ CATEGORICAL(LOGITS=(0, ., THETA(5)))
  T_VOCALIZING ~ CATEGORICAL(LOGITS=(0, THETA(4 + 2*STATE), THETA(5 + 2*STATE)))
  P_LOOKING ~ CATEGORICAL(LOGITS=(0, THETA(9 + STATE)))
  T_LOOKING ~ CATEGORICAL(LOGITS=(0, THETA(11 + STATE)))
"""
CAV_MULTISTATE = f"""{cav_rates("12 14 21 23 24 32 34")}
$THETA LOG_Q12=-1.4 LOG_Q14=-1.4 LOG_Q21=-1.8 LOG_Q23=-1.8 LOG_Q24=-1.8 LOG_Q32=-1.4 LOG_Q34=-1.4
$EMISSION
  STATE ~ EXACT
"""
CAV_MISCLASSIFIED = f"""{cav_rates("12 14 23 24 34")}
$THETA LOG_Q12=-2 LOG_Q14=-4 LOG_Q23=-1.6 LOG_Q24=-2.5 LOG_Q34=-2
  LOG_E12_OVER_E11=-2 LOG_E21_OVER_E22=-2 LOG_E23_OVER_E22=-2 LOG_E32_OVER_E33=-2
$EMISSION
  IF (FIRSTOBS.EQ.1) THEN
    STATE ~ EXACT
  ELSE
    1: STATE ~ CATEGORICAL(LOGITS=(0, THETA(6), ., .))
    2: STATE ~ CATEGORICAL(LOGITS=(THETA(7), 0, THETA(8), .))
    3: STATE ~ CATEGORICAL(LOGITS=(., THETA(9), 0, .))
    4: STATE ~ EXACT
  ENDIF
"""

# Each case's model, the names that are not THETAs' labels, and the values that end on a boundary.
CASES = {
    "earthquakes_2_states": (*earthquakes(2, "MATRIX=START"), 2),
    "earthquakes_2_states_stationary": (*earthquakes(2, "STATIONARY"), 0),
    "earthquakes_3_states": (*earthquakes(3, "MATRIX=START"), 4),
    "earthquakes_3_states_stationary": (*earthquakes(3, "STATIONARY"), 1),
    "speed": (SPEED, {}, 1),
    "epil": (EPIL, {"omega": "OMEGA(1,1)"}, 0),
    "nonverbal_pooled": (POOLED, {}, 1),
    "nonverbal_mixed": (MIXED, {"omega_p12": "OMEGA(1,1)", "omega_p21": "OMEGA(2,2)"}, 0),
    "cav_multistate": (CAV_MULTISTATE, {}, 0),
    "cav_misclassification": (CAV_MISCLASSIFIED, {}, 0),
}


@pytest.mark.parametrize("name", CASES)
def test_real_data_give_the_peers_likelihood_and_standard_errors(name):
    cases = json.loads((PEERS / "expected.json").read_text())["cases"]
    case, (text, names, boundaries) = next(x for x in cases if x["case"] == name), CASES[name]
    result = popmodel.fit(text, PEERS / case["data"], quiet=True)

    assert result.converged
    assert result.minus2ll == approx(case["minus2ll"], abs=0.1 if result.ofv_mc_se else 0.01)
    assert ["boundary" in warning for warning in result.warnings] == [True] * boundaries
    for peer_name, se in (case["standard_errors"] or {}).items():
        ours = result.parameters.loc[names.get(peer_name, f"THETA({peer_name.upper()})")]
        assert ours.se == approx(se, rel=0.05), peer_name
        assert ours.estimate == approx(case["estimates"][peer_name], abs=0.1 * se), peer_name


def test_cav_is_decoded_as_a_separate_program_decodes_it():
    states = popmodel.fit(CAV_MISCLASSIFIED, PEERS / "cav.csv", quiet=True).states
    expected = pd.read_csv(PEERS / "cav_viterbi.csv")
    assert states.STATE.tolist() == expected.VITERBI.tolist()
    smoothed = expected[["P1", "P2", "P3", "P4"]].to_numpy()
    assert states.filter(like="P_").to_numpy() == approx(smoothed, abs=2e-3)


@pytest.mark.parametrize(
    ("name", "expected", "tolerance"),
    [("categorical", 21560.409, 0.001), ("alopecia", 61319.046, 0.001), ("family", 19416.954, 0.4)],
)
def test_a_workload_has_its_known_likelihood_at_the_truth(name, expected, tolerance):
    result = popmodel.fit(WORKLOADS / f"{name}.mod", evaluate=True, quiet=True)
    assert result.minus2ll == approx(expected, abs=tolerance)


def test_alopecia_reaches_msms_maximum():
    text = (WORKLOADS / "alopecia.mod").read_text().partition("$PRIOR")[0]
    result = popmodel.fit(text, WORKLOADS / "alopecia.csv", quiet=True)
    assert result.converged
    assert result.minus2ll == approx(61301.387, abs=0.01)


ROUGH = {
    **{"FEV_R": 0.7, "FEV_E": 0.08, "PRO_R": 7.5, "PRO_E": 0.25, "INIT": 0.45, "P_RE": 0.15},
    **{"P_ER": 0.05, "SLP": 3, "PE": 0.6, "PHL": 3.3, "V_FEV": 0.045, "V_PRO": 0.017},
    **{"RHO_R": 0.33, "RHO_E": 0.33, "OMEGA(1,1)": 0.01, "OMEGA(3,3)": 0.03, "OMEGA(5,5)": 0.18},
}


@pytest.mark.parametrize(("name", "start"), [("copd", {}), ("copd", ROUGH), ("copd_nonmem", {})])
def test_copd_reaches_its_maximum(name, start):
    result = popmodel.fit(WORKLOADS / f"{name}.mod", set=start, quiet=True)
    assert result.converged
    assert result.minus2ll == approx(-34159.25, abs=0.5)
    assert result.ofv_mc_se < 0.2
    assert result.parameters.se.iloc[7] == approx(0.093, rel=0.05)
