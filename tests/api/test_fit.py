import json
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.linalg import fractional_matrix_power
from scipy.stats import multivariate_normal

import popmodel
from popmodel import InputError


def least_squares(data):
    """The estimates of the line and its variance, and their covariance."""
    design = np.column_stack([np.ones(len(data)), data.TIME])
    coefficients, (squares,), *_ = np.linalg.lstsq(design, data.DV)
    variance = squares / len(data)
    covariance = np.diag([0, 0, 2 * variance**2 / len(data)])
    covariance[:2, :2] = variance * np.linalg.inv(design.T @ design)
    return np.append(coefficients, variance), covariance


def nonmem_table(path):
    last = Path(path).read_text().split("TABLE NO.")[-1]
    return pd.read_csv(StringIO(last), sep=r"\s+", skiprows=1, index_col=0)


def test_every_file_agrees_with_least_squares(line, data):
    estimates, covariance = least_squares(data)
    errors = np.sqrt(covariance.diagonal())
    ofv = len(data) * (np.log(estimates[2]) + 1)

    fit = popmodel.fit(line + "$ESTIMATION METHOD=SAEM\n$COVARIANCE", data, out="run")

    assert fit.estimates.to_numpy() == approx(estimates, rel=1e-3)
    results = json.loads(Path("run/results.json").read_text(), parse_constant=pytest.fail)
    assert (results["format"], results["converged"], results["ofv_mc_se"]) == (1, True, 0)
    assert (results["subjects"], results["observations"]) == (12, 48)
    assert results["ofv"] == approx(ofv, abs=1e-3)
    assert results["minus2ll"] == approx(ofv + len(data) * np.log(2 * np.pi), abs=1e-3)
    assert [row["name"] for row in results["parameters"]] == ["THETA(A)", "THETA(B)", "SIGMA(1,1)"]
    assert [row["se"] for row in results["parameters"]] == approx(errors, rel=0.01)
    ext = nonmem_table("run/model.ext")
    assert list(ext) == ["THETA1", "THETA2", "SIGMA(1,1)", "OBJ"]
    assert ext.loc[-1000000000].to_numpy() == approx([*estimates, ofv], rel=1e-3, abs=1e-3)
    assert ext.loc[-1000000001].to_numpy() == approx([*errors, 0], rel=0.01)
    correlation = covariance / np.outer(errors, errors)
    assert ext.loc[-1000000002].to_numpy()[:3] == approx(np.linalg.eigvalsh(correlation), abs=0.01)
    assert nonmem_table("run/model.cov").to_numpy() == approx(covariance, abs=1e-4)
    expected = correlation + np.diag(errors - 1)
    assert nonmem_table("run/model.cor").to_numpy() == approx(expected, abs=0.01)
    squares = (data.DV - estimates[0] - estimates[1] * data.TIME) ** 2
    own = (np.log(estimates[2]) + squares / estimates[2]).groupby(data.ID).sum()
    individuals = pd.read_csv("run/individuals.csv", index_col="ID")
    assert individuals.IOFV.to_dict() == approx(own.to_dict(), abs=0.01)
    assert nonmem_table("run/model.phi").OBJ.to_numpy() == approx(own.to_numpy(), abs=0.01)


def test_tables_and_etas_match_the_closed_form(intercept, data):
    fit = popmodel.fit(intercept + "$TABLE ID LEVEL OBJI FILE=a.tab", data, evaluate=True)

    residuals = (data.DV - 2).to_numpy().reshape(12, 4)
    marginal = 0.5 + 0.25 * np.eye(4)
    etas = 0.5 * np.linalg.solve(marginal, residuals.T).sum(axis=0)
    minus2ll = -2 * multivariate_normal(cov=marginal).logpdf(residuals)
    table = fit.tables["a.tab"]
    assert fit.minus2ll == approx(minus2ll.sum(), abs=0.3)
    assert fit.individuals["ETA(A)"].to_numpy() == approx(etas, abs=0.02)
    assert list(table) == ["ID", "LEVEL", "OBJI", "DV", "PRED", "RES", "WRES"]
    assert table.ID.tolist() == data.ID.tolist()
    assert table.LEVEL.to_numpy() == approx(np.repeat(2 + etas, 4), abs=1e-3)
    assert table.OBJI.to_numpy()[::4] == approx(minus2ll - 4 * np.log(2 * np.pi), abs=0.1)
    assert table.RES.to_numpy() == approx(residuals.ravel())
    weighted = residuals @ fractional_matrix_power(marginal, -0.5)
    assert table.WRES.to_numpy() == approx(weighted.ravel())
    assert fit.evaluation and fit.covariance is None
    assert not list(Path().iterdir())


def test_a_table_replaces_no_other_file(line, data):
    names = ["results.json", "MODEL.ext", "a.tab", "deep/a.tab"]
    tables = "".join(f"$TABLE TIME LASTONLY NOAPPEND FILE={name}\n" for name in names)
    fit = popmodel.fit(line + tables, data, evaluate=True, out="run")
    assert list(fit.tables) == ["table1_results.json", "table2_MODEL.ext", "a.tab", "table4_a.tab"]
    assert [path.name for path in Path().iterdir()] == ["run"]
    assert all(table.TIME.tolist() == [3] * 12 for table in popmodel.load("run").tables.values())
    assert "FILE=results.json is written as table1_results.json" in str(fit)


def test_states_are_listed_by_subject_and_time(chain):
    frame = pd.DataFrame({"ID": list("aab"), "TIME": [5, 6, 5], "DV": [0.1, 19.0, 21.0]})
    popmodel.fit(chain, frame, evaluate=True, out="run")
    states = pd.read_csv("run/states.csv").round(6)
    assert list(states) == ["ID", "TIME", "STATE", "P_LOW", "P_HIGH"]
    assert states.to_numpy().tolist() == [["a", 5, 1, 1, 0], ["a", 6, 2, 0, 1], ["b", 5, 2, 0, 1]]


def test_data_without_ids_are_said_to_be_one_subject(chain):
    fit = popmodel.fit(chain, pd.DataFrame({"DV": [0.1, 19.0]}), evaluate=True)
    assert "no ID column, so all the records belong to one subject" in str(fit)
    assert fit.states.TIME.tolist() == [1, 2]


def test_a_fixed_value_is_held_and_recorded(line, data):
    fit = popmodel.fit(line, data, fix={"B": 0.25}, set={"A": 3})
    assert fit.estimates.iloc[:2].tolist() == approx(
        [(data.DV - 0.25 * data.TIME).mean(), 0.25], 1e-3
    )
    assert fit.parameters.fixed.tolist() == [False, True, False]
    assert fit.provenance.overrides == {"inits": None, "set": {"A": 3}, "fix": {"B": 0.25}}


@pytest.mark.parametrize(
    ("option", "seed", "used"), [("", None, 1), ("SEED=7", None, 7), ("SEED=7", 0, 0)]
)
def test_the_seed_is_the_options_then_the_files(line, data, option, seed, used):
    model = f"{line}$ESTIMATION METHOD=SAEM {option}"
    assert popmodel.fit(model, data, seed=seed, method="imp", evaluate=True).seed == used


def test_estimation_beside_simulation_fits_simulated_data(line, data):
    model = line + "$SIMULATION (5)\n$ESTIMATION METHOD=SAEM"
    fit = popmodel.fit(model, data)
    expected, _ = least_squares(popmodel.simulate(model, data).data)
    assert fit.estimates.to_numpy() == approx(expected, rel=1e-3)
    assert "data from $SIMULATION (seed 5)" in fit.warnings[0]


@pytest.mark.parametrize(
    ("records", "options", "message"),
    [
        ("$SIMULATION (1) ONLYSIM", {}, "popmodel simulate"),
        ("$SIMULATION (1) SUBPROBLEMS=2\n$ESTIMATION METHOD=SAEM", {}, "SUBPROBLEMS"),
        ("", {"method": "newton"}, "no such method"),
        ("", {"evaluate": True, "starts": 2}, "only one start"),
        ("", {"starts": 0}, "1 or more"),
        ("", {"threads": 1.5}, "whole number"),
        ("", {"seed": -1}, "0 or more"),
        ("", {"inits": "nowhere.ext"}, "cannot read"),
    ],
)
def test_a_refused_fit_writes_nothing(line, data, records, options, message):
    with pytest.raises(InputError, match=message):
        popmodel.fit(line + records, data, out=True, **options)
    assert not list(Path().iterdir())


@pytest.mark.parametrize(("mdvres", "expected"), [(0, [0, 0, 3]), (1, [2, 0, 3])])
def test_f_flag_costs_a_subject_its_residuals_unless_mdvres_is_set(mdvres, expected):
    model = f"""$INPUT ID BLQ DV
$PRED
  F_FLAG = BLQ
  MDVRES = {mdvres} * BLQ
  Y = THETA(1) + EPS(1)
  IF (BLQ.EQ.1) Y = PHI(-THETA(1))
$THETA 1
$SIGMA 1
$TABLE ID FILE=a.tab
"""
    frame = pd.DataFrame({"ID": [1, 1, 2], "BLQ": [0, 1, 0], "DV": [3, 0, 4]})
    table = popmodel.fit(model, frame, evaluate=True).tables["a.tab"]
    assert table.RES.tolist() == table.WRES.tolist() == expected
