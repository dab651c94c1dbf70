"""Simulation, SAEM and importance sampling of a model with compartments."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_reaches, fit, simulate
from kinetics.reference import dose, records
from pytest import approx
from scipy import stats
from scipy.special import logsumexp

from popmodel.nonmem import layout

MODEL = """$SUBROUTINES ADVAN1 TRANS2
$PK
  CL = THETA(1) * WT**THETA(3) * EXP(ETA(1))
  V = THETA(2)
  S1 = V
$ERROR
  Y = F * (1 + EPS(1))
$THETA (0, 2) (0, 10) 0.75 FIX
$SIGMA 0.04
$OMEGA 0.1
"""
TIMES = np.array([1, 4, 8])


def trial(subjects):
    one, weights = records(dose(0, 100), *TIMES), np.linspace(0.5, 1.5, subjects)
    rows = one.iloc[np.tile(np.arange(len(one)), subjects)].reset_index(drop=True)
    return rows.assign(ID=np.repeat(np.arange(subjects), 4) + 1, WT=np.repeat(weights, 4))


def concentrations(clearance, volume, weights, etas, times):
    return 100 / volume * np.exp(-clearance * weights**0.75 * np.exp(etas) / volume * times)


def test_simulated_concentrations_scatter_about_the_closed_form():
    drawn = simulate(MODEL, trial(2000), seed=4).query("EVID == 0")
    means = concentrations(2, 10, drawn.WT, drawn["ETA(1)"], drawn.TIME)
    assert stats.kstest((drawn.DV / means - 1) / 0.2, "norm").pvalue > 0.01
    assert stats.kstest(drawn["ETA(1)"][::3] / 0.1**0.5, "norm").pvalue > 0.01


def test_each_occasion_keeps_each_effects_own_variance():
    text = """$ABBREVIATED REPLACE ETA(OCC_K)=ETA(1,2)
        $ABBREVIATED REPLACE ETA(OCC_F)=ETA(3,4)
        $SUBROUTINES ADVAN1
        $PK
        K = 0.1 * EXP(ETA(OCC_K))
        F1 = EXP(ETA(OCC_F))
        $ERROR
        Y = F + EPS(1)
        $OMEGA BLOCK(1) 0.002
        $OMEGA BLOCK(1) SAME
        $OMEGA BLOCK(1) 0.2
        $OMEGA BLOCK(1) SAME
        $SIGMA 0 FIX"""
    one = records(dose(0, 1), 0, 10, dose(0, 1, EVID=4), 0, 10, OCC=[1, 1, 1, 2, 2, 2])
    data = pd.concat([one] * 1000).assign(ID=np.repeat(np.arange(1000), 6))
    logs = np.log(simulate(text, data, seed=1).query("EVID == 0").DV.to_numpy()).reshape(-1, 2, 2)
    effects = np.hstack([np.log(logs[:, :, 0] - logs[:, :, 1]), logs[:, :, 0]])
    assert effects.var(axis=0) == approx([0.002, 0.002, 0.2, 0.2], rel=0.15)
    assert np.corrcoef(effects.T) == approx(np.eye(4), abs=0.1)


@pytest.fixture(scope="module")
def data():
    return simulate(MODEL, trial(30), seed=1)


def by_quadrature(data):
    seen = data.query("EVID == 0")
    y, weights = (seen[name].to_numpy().reshape(-1, 1, 3) for name in ("DV", "WT"))
    nodes = np.linspace(-6, 6, 121)

    def minus2ll(values):
        clearance, volume, sigma, omega = np.abs(values)
        means = concentrations(clearance, volume, weights, omega**0.5 * nodes[:, None], TIMES)
        logs = -0.5 * ((y / means - 1) ** 2 / sigma + np.log(2 * np.pi * sigma * means**2))
        return -2 * logsumexp(logs.sum(axis=2) - nodes**2 / 2, 1, 0.1 / np.sqrt(2 * np.pi)).sum()

    return minus2ll


@pytest.mark.parametrize("method", ["saem", "imp"])
def test_sampling_reaches_the_maximum_of_the_likelihood(method, data):
    assert_reaches(fit(MODEL, data, method=method), by_quadrature(data))


@pytest.mark.parametrize("method", ["saem", "focei"])
def test_a_fixed_coefficient_is_as_good_as_a_number_in_the_code(method, data):
    fixed = fit(MODEL, data, method=method)
    written = fit(MODEL.replace("THETA(3)", "0.75").replace(" 0.75 FIX", ""), data, method=method)
    iterations = [row for row in layout.last_table(fixed.files["model.ext"]).rows if row[0] >= "0"]
    assert {float(row[3]) for row in iterations} == {0.75}
    assert fixed.ofv == approx(written.ofv, abs=0.05)
    assert fixed.estimates[written.estimates.index].tolist() == approx(
        written.estimates.tolist(), rel=0.01
    )
