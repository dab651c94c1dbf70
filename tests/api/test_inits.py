import json
from pathlib import Path

import pytest
from helpers import engine_of
from pytest import approx

import popmodel
from popmodel import InputError
from popmodel.api.inits import read_inits

MODEL = """$INPUT ID DV
$PRED Y = THETA(A) + THETA(B) + THETA(C) + ETA(1) + ETA(2) + EPS(1)
$THETA A=(0, 1) B=2 C=3 FIX
$OMEGA BLOCK(2) 1 0.5 1
$SIGMA 1
"""


def started(inits, model=MODEL, **options):
    return popmodel.check(model, no_data=True, inits=inits, **options)


def results(*rows):
    parameters = [dict(zip(("name", "nonmem", "estimate"), row, strict=True)) for row in rows]
    Path("results.json").write_text(json.dumps({"format": 1, "parameters": parameters}))
    return "results.json"


def ext(names, values):
    Path("run.ext").write_text(f"TABLE NO. 1\n ITERATION {names} OBJ\n -1000000000 {values} 0\n")
    return "run.ext"


@pytest.mark.parametrize("inits", ["run", "run/results.json", "run/model.ext"])
def test_a_fit_can_be_taken_up_again(intercept, data, inits):
    first = popmodel.fit(
        intercept, data, evaluate=True, set={"A": 2.5, "SIGMA(1,1)": 0.4}, out="run"
    )
    assert started(inits, intercept).parameters.initial.tolist() == [2.5, 0.4, 0.5]
    etas = read_inits(Path(inits)).etas(
        engine_of(intercept, {"ID": [9, 100002], "TIME": 0, "DV": 0})
    )
    assert etas[:, 0] == approx([0, first.individuals["ETA(A)"][1]], rel=1e-5)
    assert popmodel.fit(intercept, data, evaluate=True, inits=inits).ofv == approx(
        first.ofv, abs=0.3
    )


def test_labels_count_for_more_than_positions():
    check = started(results(("THETA(B)", "THETA1", 7), ("THETA(GONE)", "THETA2", 8)))
    assert check.parameters.initial.iloc[:3].tolist() == [1, 7, 3]
    assert "no value for THETA(A), SIGMA(1,1)" in check.notes[0]
    assert "no place for: THETA(GONE)" in check.notes[1]


def test_fixed_values_stay_and_set_comes_last():
    check = started(ext("THETA1 THETA2 THETA3", "4 5 6"), set={"B": 9})
    assert check.parameters.initial.iloc[:3].tolist() == [4, 9, 3]


def test_zeros_do_not_change_what_is_estimated():
    check = started(ext("THETA1 SIGMA(1,1) OMEGA(1,1) OMEGA(2,1) OMEGA(2,2)", "0 0 4 0 9"))
    assert check.parameters.initial.tolist() == approx([1, 2, 3, 1, 4, 0, 9], abs=1e-6)
    assert check.notes[-1].endswith("values are used: THETA(A), SIGMA(1,1).")
    assert check.parameters.fixed.tolist() == [False, False, True, False, False, False, False]


def test_a_simulation_takes_values_on_a_bound(intercept, data):
    model = intercept.replace("A = 2", "A = (0, 2)")
    inits = ext("THETA1 SIGMA(1,1) OMEGA(1,1)", "0 0 0")
    assert not popmodel.simulate(model, data, inits=inits).data.DV.any()


def test_a_missing_covariance_keeps_its_correlation():
    check = started(results(("OMEGA(1,1)", "OMEGA(1,1)", 0.01), ("OMEGA(2,2)", "OMEGA(2,2)", 0.04)))
    assert check.parameters.initial["OMEGA(2,1)"] == approx(0.5 * 0.1 * 0.2)


def test_rounded_probabilities_sum_to_one_again(chain):
    check = started(ext("MOVE(1,1) MOVE(1,2) MOVE(2,1) MOVE(2,2)", "0.6667 0.3334 0 1"), chain)
    rows = check.parameters.initial.iloc[2:].to_numpy().reshape(2, 2)
    assert rows.sum(axis=1) == approx(1, abs=1e-12)
    assert not check.parameters.fixed.any()


@pytest.mark.parametrize(
    ("names", "values", "message"),
    [
        ("THETA1", "-1", "between 0 and inf"),
        ("THETA9", "1", "none of"),
        ("THETA1", "x", "cannot read"),
    ],
)
def test_unusable_estimates_are_refused(names, values, message):
    with pytest.raises(InputError, match=message):
        started(ext(names, values))
