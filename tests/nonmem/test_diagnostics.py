"""Predictions and residuals, against their formulas with derivatives taken by hand."""

import numpy as np
import pandas as pd
import pytest
from helpers import design, fit
from pytest import approx
from scipy import stats
from scipy.linalg import fractional_matrix_power, solve_triangular

import popmodel
from popmodel.model.model import DIAGNOSTICS
from popmodel.nonmem.residuals import Weighing

OMEGA, SIGMA = 0.2, 0.05
DECAY = f"""$INPUT ID TIME DV MDV L2
$PRED
  MEAN = THETA(1) * EXP(-THETA(2) * EXP(ETA(1)) * TIME)
  IF (COMACT.EQ.1) TYPICAL = MEAN
  Y = MEAN * (1 + EPS(1))
$THETA 10 0.3
$OMEGA {OMEGA}
$SIGMA {SIGMA}
"""
TABLE = f"$TABLE ID ETA1 MEAN TYPICAL {' '.join(DIAGNOSTICS)} NOAPPEND FILE=all"


@pytest.fixture(scope="module")
def data():
    """Subjects have from one to three observations, after a record that is none."""
    frame = design(6, 4, DV=0.0, MDV=0, L2=np.arange(24))
    frame["DV"] = 10 * np.exp(-0.3 * frame.TIME) * np.random.default_rng(1).lognormal(0, 0.3, 24)
    frame["MDV"] = (frame.TIME == 0).astype(int)
    return frame[frame.TIME <= frame.ID % 3 + 1].reset_index(drop=True)


def table(data, estimation, options=""):
    text = f"{DECAY}$ESTIMATION {estimation}\n{TABLE} {options}"
    return fit(text, data).tables["all"]


def decay(eta, time):
    mean = 10 * np.exp(-0.3 * np.exp(eta) * time)
    return mean, -0.3 * np.exp(eta) * time * mean


def symmetric(covariance, residuals):
    return fractional_matrix_power(covariance, -0.5) @ residuals


def by_hand(rows, eta, interaction, whiten=symmetric):
    y, time = rows.DV.to_numpy(), rows.TIME.to_numpy()
    (f0, g0), (f, g) = decay(0, time), decay(eta, time)
    v0, v = SIGMA * f0**2, SIGMA * (f if interaction else f0) ** 2

    def kind(names, prediction, slopes, variances):
        covariance = OMEGA * np.outer(slopes, slopes) + np.diag(variances)
        three = prediction, y - prediction, whiten(covariance, y - prediction)
        return {name: three[k % 3] for k, name in enumerate(names.split())}

    return {
        **kind("NPRED NRES NWRES", f0, g0, v0),
        **kind("PRED RES WRES PREDI RESI WRESI", f0, g0, v0 + interaction * SIGMA * OMEGA * g0**2),
        **kind("IPRD IRS IWRS NIPRED NIRES NIWRES IPREDI IRESI IWRESI", f0, 0 * f, v0),
        **kind("CPRED CRES CWRES", f - g * eta, g, v),
        **kind("CPREDI CRESI CWRESI", f - g * eta, g, v + interaction * SIGMA * OMEGA * g**2),
        **kind("CIPRED CIRES CIWRES CIPREDI CIRESI CIWRESI", f, 0 * f, v),
    }


def assert_by_hand(found, data, etas, *options):
    for subject, rows in data[data.MDV == 0].groupby("ID"):
        for name, expected in by_hand(rows, etas[subject - 1], *options).items():
            assert found[name][rows.index].to_numpy() == approx(expected, abs=1e-6), name


def modes(found):
    return found.groupby("ID").ETA1.first().to_numpy()


@pytest.mark.parametrize("method", ["0", "0 POSTHOC", "1", "1 INTERACTION"])
def test_the_linearised_diagnostics(method, data):
    found = table(data, f"METHOD={method} MAXEVAL=0")
    assert modes(found).any() == (method != "0")
    assert_by_hand(found, data, modes(found), "INTERACTION" in method)
    assert found.TYPICAL.to_numpy() == approx(decay(0, data.TIME.to_numpy())[0])
    assert not found.loc[data.MDV == 1].filter(regex="RES|RS|NPD").to_numpy().any()


def test_wreschol_takes_choleskys_root(data):
    def whiten(covariance, residuals):
        return solve_triangular(np.linalg.cholesky(covariance), residuals, lower=True)

    found = table(data, "METHOD=1 INTERACTION MAXEVAL=0", "WRESCHOL")
    assert_by_hand(found, data, modes(found), True, whiten)


def test_after_sampling_diagnostics_are_at_the_means_and_variables_at_the_modes(data):
    result = fit(f"{DECAY}$ESTIMATION METHOD=IMP EONLY=1\n{TABLE}", data)
    found, at_modes = result.tables["all"], table(data, "METHOD=1 INTERACTION MAXEVAL=0")
    assert_by_hand(found, data, result.individuals["ETA(1)"], True)
    assert found.MEAN.to_numpy() == approx(at_modes.MEAN.to_numpy(), rel=1e-3)


def test_the_sampled_diagnostics_approach_their_integrals(data):
    found = table(data, "METHOD=1 INTERACTION MAXEVAL=0", "ESAMPLE=4000")
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    weights /= weights.sum()
    for _, rows in data[data.MDV == 0].groupby("ID"):
        own, y = found.loc[rows.index], rows.DV.to_numpy()
        f = decay(OMEGA**0.5 * nodes[:, None], rows.TIME.to_numpy())[0]
        mean, spread = weights @ f, np.cov(f.T, aweights=weights, ddof=0)
        expected = {
            "EPRED": mean,
            "ERES": y - mean,
            "EWRES": symmetric(spread + np.diag(SIGMA * weights @ f**2), y - mean),
            "ECWRES": symmetric(spread + np.diag(SIGMA * own.CIPRED**2), y - mean),
            "NPD": stats.norm.ppf(weights @ stats.norm(f, f * SIGMA**0.5).cdf(y)),
        }
        for name, values in expected.items():
            assert own[name].to_numpy() == approx(values, abs=0.08), name


def test_the_seed_of_the_first_table_holds_for_all(data):
    def npde(seed):
        tables = f"$TABLE ID SEED={seed} ESAMPLE=20 FILE=a\n$TABLE NPDE FILE=b"
        return fit(f"{DECAY}$ESTIMATION MAXEVAL=0\n{tables}", data).tables["b"].NPDE.tolist()

    assert npde(5) == npde(5) != npde(6)
    assert 40 * stats.norm.cdf(npde(5)) == approx(np.round(40 * stats.norm.cdf(npde(5))))


def test_observations_with_one_l2_share_their_errors():
    text = """$INPUT ID DV L2 KIND
        $PRED Y = 1 + ETA(1) + KIND * EPS(1) + (1 - KIND) * EPS(2)
        $OMEGA 0.5
        $SIGMA BLOCK(2) 1 0.8 2
        $ESTIMATION METHOD=1 MAXEVAL=0
        $TABLE CWRES NPDE ESAMPLE=5000 FILE=all"""
    y = np.array([0.2, 1.9, 2.5, 0.1])
    data = {"ID": 1, "DV": y, "L2": [1, 1, 2, 2], "KIND": [1, 0, 1, 0]}
    found = fit(text, data).tables["all"]
    expected = symmetric(0.5 + np.kron(np.eye(2), [[1, 0.8], [0.8, 2]]), y - 1)
    assert found.WRES.to_numpy() == approx(expected)
    assert found.CWRES.to_numpy() == approx(expected)
    assert found.NPDE.to_numpy() == approx(expected, abs=0.08)


MIXTURE = """$INPUT ID TIME DV
$PRED
  CLASS = MIXNUM
  Y = 10 * MIXNUM + ETA(1) + EPS(1)
$MIX
  NSPOP = 2
  P(1) = 0.5
  P(2) = 0.5
$OMEGA 0.5
$SIGMA 0.25
$TABLE CLASS CIPRED CWRES ETA1 FILE=all
"""


def test_a_mixtures_residuals_are_those_of_the_likeliest_class(tmp_path):
    data = design(3, 1, DV=[11, 19, 20.5])
    result = fit(MIXTURE + "$ESTIMATION METHOD=1 MAXEVAL=0", data, out=tmp_path)
    found = result.tables["all"]
    assert result.individuals.MIXEST.tolist() == found.CLASS.tolist() == [1, 2, 2]
    assert found.CWRES.to_numpy() == approx(np.array([1, -1, 0.5]) / 0.75**0.5)
    pd.testing.assert_frame_equal(popmodel.load(tmp_path).individuals, result.individuals)


def test_a_simulation_predicts_in_the_drawn_class_and_weighs_nothing():
    found = popmodel.simulate(MIXTURE, design(20, 2, DV=0.0), quiet=True).tables["all"]
    assert set(found.CLASS) == {1, 2}
    assert found.PRED.to_numpy() == approx(10 * found.CLASS.to_numpy())
    assert found.CIPRED.to_numpy() == approx((found.PRED + found.ETA1).to_numpy())
    assert not found[["CWRES", "WRES"]].to_numpy().any()


def test_a_simulation_fills_every_diagnostic(data):
    found = popmodel.simulate(DECAY + TABLE, data, quiet=True).tables["all"]
    assert np.isfinite(found.to_numpy(float)).all()
    assert found.TYPICAL.to_numpy() == approx(found.PRED.to_numpy())


@pytest.mark.parametrize("cholesky", [False, True])
def test_a_subject_without_a_variance_spoils_no_other(cholesky):
    weighing, own = Weighing(np.arange(3), np.arange(3), cholesky), np.array([[2], [0], [np.nan]])
    with np.errstate(all="ignore"):
        found = weighing.whitened(np.ones((3, 1)), np.zeros((3, 0)), own)[:, 0]
    assert found[0] == 0.5
    assert not np.isfinite(found[1:]).any()


def test_mdvres_lasts_for_its_own_record_only():
    text = """$PRED
        IF (TIME.EQ.1) MDVRES = 1
        Y = THETA(1) + EPS(1)
        $THETA 1
        $SIGMA 4
        $TABLE ID FILE=all"""
    found = fit(text, design(2, 3, DV=3.0), evaluate=True).tables["all"]
    assert found.WRES.tolist() == [1, 0, 1] * 2
