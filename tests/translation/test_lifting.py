"""Hand-coded likelihoods in many styles, and code that only looks like one."""

import numpy as np
import pandas as pd
import pytest
from helpers import enumerate_paths, log_likelihoods
from scipy import stats

import popmodel

STYLES = {
    "copd_nonmem": ["$STATES R E", "R -> E = TPRE", "E: (FEV1, PRO) ~ MVNORMAL((FEVE, PROE), VAR="],
    "late_scaling": ["$STATES LOW HIGH", "LOW = THETA(3)", "HIGH: DV ~ POISSON(LAM2)"],
    "one_carried": ["$STATES 2", "1 = THETA(3)", "2 -> 1 = UP", "2: DV ~ BERNOULLI(THETA(6))"],
    "progressive": ["$STATES 3", "2 -> 3 = P23", "CATEGORICAL(., THETA(3), 1 - THETA(3))"],
    "predicted": ["$INITIAL STATIONARY", "B: DV ~ NEGBINOMIAL(MB, DISPERSION=1 / SIZE)"],
    "two_records": ["OFF -> ON = THETA(6)", "ON: DV[DVID=1] ~ NORMAL(BASE + THETA(2), SD="],
    "kept_outcome": ["A: DV[DVID=1] ~ NORMAL(MA, SD=THETA(6))", "PREVIOUS(DV, FIRST=0) - MB"],
    "arrays": ["$TRANSITION STEP=1", "3 -> 1 = THETA(4)", "3: DV ~ LOGLIK("],
    "with_drug": ["IF (TYPE.NE.2) THEN", "SICK: DV[TYPE=2] ~ BERNOULLI(THETA(7))", "MATRIX=RSR"],
    "previous_dv": ["$STATES DV1 DV2 DV3", "$INITIAL OBSERVED", "DV ~ EXACT"],
    "compartments": ["$TRANSITION RATES", "SEVERE -> MODERATE = DOWN", "IGNORE=(EVID.EQN.4)"],
}
# A model, a change that spoils its chain, and the reason that the summary gives.
LOOKALIKES = [
    ("late_scaling", "old1*theta(4) +", "old1*theta(5) +", "do not sum to 1"),
    ("predicted", "NOWA = NEXTA*FA/Y", "NOWA = SQRT(NEXTA)*FA/Y", "not linear"),
    ("late_scaling", "-2*log(scale)", "-2*log(scale) + a_low", "would have a log-likelihood of"),
    ("previous_dv", "Y = 1 - C2", "Y = 1 - C1", "do not sum to 1"),
    ("compartments", "- DOWN*A(3)\n$ERROR", "- 2*DOWN*A(3)\n$ERROR", "more than the probabilities"),
]


def changed(folder, name, old, new):
    path = folder / f"{name}.mod"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    return path


@pytest.mark.parametrize("name", STYLES)
def test_a_hand_coded_chain_is_lifted(chains, name):
    result = popmodel.translate(chains / f"{name}.mod", output=chains / "new" / "lifted.mod")
    assert [line for line in STYLES[name] if line not in result.text] == []
    assert "NEWIND" not in result.text
    assert result.proof.difference < 1e-8
    assert popmodel.check(chains / "new" / "lifted.mod").model.chain


def test_a_lifted_chain_has_the_likelihood_of_all_its_paths(chains):
    data = pd.read_csv(chains / "counts.csv").query("ID == 1")
    emissions = stats.poisson.logpmf(data.DV.to_numpy()[:, None], [1, 4])
    matrices = [np.array([[0.8, 0.2], [0.3, 0.7]])] * (len(data) - 1)
    expected = enumerate_paths(np.array([0.6, 0.4]), matrices, emissions)[0]
    lifted = popmodel.translate(chains / "late_scaling.mod").text
    assert log_likelihoods(lifted, data) == pytest.approx([expected])


def test_a_pair_on_two_records_is_simulated_with_its_correlation(chains):
    popmodel.translate(chains / "kept_outcome.mod", output=chains / "lifted.mod")
    data = popmodel.simulate(chains / "lifted.mod", subjects=600, quiet=True).data
    state = data[data.TRUE_STATE == 1]
    first, second = (state[k == state.DVID] for k in (1, 2))
    assert second.DV.std() == pytest.approx(1.6, rel=0.06)
    expected = 0.4 * 1.2 / np.sqrt(1.2**2 + 0.1)
    assert np.corrcoef(first.DV, second.DV)[0, 1] == pytest.approx(expected, abs=0.06)


@pytest.mark.parametrize(("name", "old", "new", "reason"), LOOKALIKES)
def test_code_that_only_looks_like_a_chain_is_left_and_explained(chains, name, old, new, reason):
    result = popmodel.translate(changed(chains, name, old, new))
    assert "$STATES" not in result.text
    assert reason in str(result)


def test_a_rounded_constant_keeps_a_density_from_its_name(chains):
    result = popmodel.translate(changed(chains, "copd_nonmem", "6.283185307179586", "6.283"))
    assert "R: FEV1 ~ LOGLIK(LOG(DENR))" in result.text
    assert "1.00002949 times that of MVNORMAL" in str(result)


def test_a_first_observation_that_moves_from_itself_is_lifted_but_not_simulated(chains):
    path = changed(chains, "previous_dv", "  IF (NEWIND.NE.2) Y = 1\n", "  LAST = DV\n")
    text = path.read_text().replace("DV PDV", "DV DROP")
    path.write_text(text.replace("$PRED", "$PRED\n  IF (NEWIND.NE.2) LAST = DV\n  PDV = LAST"))
    result = popmodel.translate(path, output=chains / "lifted.mod")
    assert "a move from its own state" in str(result)
    with pytest.raises(popmodel.InputError, match="INITIAL reads DV"):
        popmodel.simulate(chains / "lifted.mod", quiet=True)


def test_a_level_that_the_data_lack_keeps_its_moves(chains):
    path = changed(chains, "previous_dv", "  C1 =", "  IF (PDV.EQ.3) SHIFT = THETA(3)**2\n  C1 =")
    data = pd.read_csv(chains / "grades.csv").query("DV < 3")
    assert (
        "DV3 -> DV1 = 1 / (1 + EXP(THETA(3)**2 - THETA(1)))" in popmodel.translate(path, data).text
    )


def test_a_model_without_data_is_proved_on_generated_records(chains):
    (chains / "counts.csv").unlink()
    result = popmodel.translate(chains / "late_scaling.mod")
    assert "LOW: DV ~ POISSON(LAM1)" in result.text
    assert "generated records" in str(result)
