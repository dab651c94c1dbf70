"""Dose records, and the items that a model with compartments always has."""

import pytest
from data.support import PRED, assert_columns, load, model, refusal

from popmodel.data.read import read

REST = "$ERROR Y = F + EPS(1)\n$SIGMA 1\n"
ORAL = f"$SUBROUTINES ADVAN2\n$PK\nK = 1\nKA = 1\nD1 = 1\n{REST}"
HEADER = "ID,TIME,EVID,AMT,RATE,SS,II,ADDL,CMT,DV"


def test_items_that_the_file_lacks_are_implied():
    dataset = load("ID,TIME,AMT,DV / 1,0,100,. / 1,1,.,5", ORAL)
    zeros = {name: [0, 0] for name in ("RATE", "SS", "II", "ADDL", "CMT", "PCMT")}
    assert_columns(dataset, EVID=[1, 0], MDV=[1, 0], AMT=[100, 0], **zeros)
    assert list(dataset.frame()) == ["ID", "TIME", "AMT", "DV"]


def test_without_evid_a_rate_or_steady_state_is_a_dose_too():
    rows = "1,0,0,5,1,1,0 / 1,1,0,0,0,1,0 / 1,2,0,0,0,0,3 / 1,3,0,0,0,100,3 / 1,4,0,0,0,101,0"
    dataset = load(rows, ORAL, "ID TIME AMT RATE SS MDV DV")
    assert_columns(dataset, EVID=[1, 2, 0, 0, 2])
    assert dataset.observable.tolist() == [False, False, True, False, False]
    assert dataset.skipped.tolist() == [False, False, False, True, True]


def test_the_output_compartment_has_one_number():
    dataset = load("TIME,EVID,CMT,DV / 0,2,100,. / 1,0,-1000,4 / 0,3,0,.", ORAL)
    assert_columns(dataset, CMT=[3, -3, 0])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("0,0,0,0,0,0,0,0", "TIME: the time goes back from 1 to 0"),
        ("2,1,-5,0,0,0,0,1", "AMT: -5 is negative"),
        ("2,0,5,0,0,0,0,1", "AMT: 5 is on a record that is no dose"),
        ("2,1,5,-3,0,0,0,1", "RATE: -3 is not allowed"),
        ("2,1,5,-1,0,0,0,0", "RATE: -1 needs R1"),
        ("2,1,5,-2,0,0,0,2", "RATE: -2 needs D2"),
        ("2,1,0,4,0,0,0,1", "RATE: 4 has no amount to infuse"),
        ("2,1,5,0,4,12,0,1", "SS: 4 is not allowed"),
        ("2,1,5,0,1,0,0,1", "SS: 1 needs II"),
        ("2,1,5,0,0,-1,0,1", "II: -1 is negative"),
        ("2,4,5,0,0,0,2,1", "ADDL: 2 needs II"),
        ("2,1,5,0,0,1,1.5,1", "ADDL: 1.5 is not allowed"),
        ("2,1,5,0,0,1,1E9,1", "ADDL: 1000000000 is not allowed"),
        ("2,1,5,0,0,0,0,4", "CMT: 4 is no compartment"),
        ("2,0,0,0,0,0,0,1E300", "CMT: 1e+300 is no compartment"),
        ("2,1,5,0,0,0,0,3", "CMT: 3 cannot take a dose"),
        ("2,1,5,0,0,0,0,-1", "CMT: -1 cannot take a dose"),
        ("2,2,0,0,0,0,0,-2", "CMT: -2 cannot be switched off"),
        ("2,0,0,0,0,0,0,-1", "CMT: -1 is not allowed on an observation"),
        ("2,0,0,0,0,0,0,3", "CMT: 3 is observed while it is off"),
    ],
)
def test_a_record_that_breaks_a_rule_is_named(row, message):
    found = refusal(f"{HEADER} / 7,1,1,5,-2,0,0,0,1,. / 7,{row},1", ORAL)
    assert f"d.csv:3: error: subject 7, column {message}" in found
    assert found.count("error:") == 1


def test_a_reset_switches_the_output_off_again():
    found = refusal("TIME,EVID,CMT,DV / 0,2,3,. / 1,0,3,1 / 0,3,0,. / 1,0,3,1", ORAL)
    assert "d.csv:5:" in found and found.count("error:") == 1


def test_compartments_need_a_time():
    assert "has no column TIME" in refusal("AMT,DV / 1,. / 0,2", ORAL)


def test_counters_and_groups():
    code = PRED.replace("THETA(1)", "NIREC + NDREC + LIREC + NEWL2")
    dataset = load("5,1,0 / 5,1,0 / 5,2,0 / 9,2,0", code, "ID L2 DV")
    assert_columns(dataset, NIREC=[1, 1, 1, 2], NDREC=[1, 2, 3, 1], LIREC=[3, 3, 3, 1])
    assert_columns(dataset, L2=[1, 1, 2, 2], NEWL2=[1, 2, 1, 1])


def test_translated_times_are_divided_once_even_when_written_and_read_again():
    arguments = ORAL, "ID DATE=DROP TIME II DV", "TRANSLATE=(TIME/24/3, II/24) LAST20=-1"
    dataset = load("1,12/31/50,8:00,12,0 / 1,1/1/51,9:00,8:00,0", *arguments)
    for found in dataset, read(model(*arguments), dataset.frame()):
        assert_columns(found, TIME=[0, 1.042], II=[0.5, 0.33])
