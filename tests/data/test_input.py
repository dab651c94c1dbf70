"""Files that `$INPUT` describes mean what they mean to NM-TRAN."""

import pandas as pd
import pytest
from data.support import NAN, PRED, WEIGHT, assert_columns, emission, load, normal, refusal

PLAIN = "ID TIME DV"


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("1,2,3", (2, 3)),
        ("  1   2 3  ", (2, 3)),
        ("1\t2\t 3", (2, 3)),
        ("1 , 2 ,3", (2, 3)),
        ("1,2 3", (2, 3)),
        ("1 2\t3", (2, 3)),
        ("1,,3", (0, 3)),
        ("1\t\t3", (0, 3)),
        ("1, ,3", (0, 3)),
        ("1,.,.", (0, 0)),
        ("1,2,", (2, 0)),
        ("1", (0, 0)),
        ("1,2,3,surplus text,5", (2, 3)),
        ("1,2,3 ; a remark", (2, 3)),
        ("1,1D3,1d-1", (1000, 0.1)),
        ("1,2-1,2+1", (0.2, 20)),
        ("1,+,-", (0, 0)),
        ("1,-.5,+5.E0", (-0.5, 5)),
    ],
)
def test_fields_are_split_and_read_as_nm_tran_does(row, expected):
    dataset = load(f"{row} / 1,7,8", inputs=PLAIN)
    assert_columns(dataset, TIME=[expected[0], 7], DV=[expected[1], 8])
    assert dataset.observable.all()


@pytest.mark.parametrize(
    ("options", "lines"),
    [
        ("", [1, 2, 3, 4, 5]),
        ("IGNORE=(F.EQ.1)", [2, 3, 4, 5]),
        ("IGNORE=(F.EQ.1.0)", [1, 3, 4, 5]),
        ("IGNORE=(F.NE.1)", [1]),
        ("IGNORE=(F.EQN.1)", [4, 5]),
        ("IGNORE=(F.NEN.1)", [1, 2, 3]),
        ("IGNORE=(F.EQ.0)", [1, 2, 3, 4, 5]),
        ("IGNORE=(F.EQN.0)", [1, 2, 3, 4]),
        ("IGNORE=(F.GT.1, F.LT.1)", [1, 2, 3]),
        ("IGNORE=(F.GE.2) IGNORE=(F.LE.0)", [1, 2, 3]),
        ("ACCEPT=(F.EQ.1, ID.EQ.2)", [1, 4, 5]),
        ("RECORDS=2", [1, 2]),
        ("RECORDS=2 IGNORE=(F.EQ.1)", [2]),
        ("RECORDS=ID", [1, 2, 3]),
    ],
)
def test_filters_compare_text_or_numbers(options, lines):
    text = "1,1,1 / 1,1,1.0 / 1,1,1.0000E+00 / 2,1,2 / 2,1,."
    assert load(text, inputs="ID DV F=DROP", options=options).lines.tolist() == lines


@pytest.mark.parametrize(
    ("text", "options", "lines"),
    [
        ("#ID,TIME,DV / 1,0,1 / #1,1,2 / 1,2,3", "", [2, 4]),
        ("CMT,X,Y / 1,0,1 / C1,1,2", "IGNORE=C", [2]),
        ("TABLE NO. 1 /  ID TIME DV / 1 0 1 / @ / #x / z", "IGNORE=@", [3]),
        ("#a / 1,0,1 / #b / 1,1,1 /  / text", "RECORDS=2", [2, 4]),
        ("1,0,1 /  / 1,1,1", "BLANKOK", [1, 2, 3]),
        ("1,0,1 /  / ", "", [1]),
        ("1,0,BLQ / 1,1,2", "IGNORE=(DV.EQ.BLQ)", [2]),
        ("1,0,BLQ / 1,1,2", "IGNORE=(DV.GT.5, TIME.EQ.0)", [2]),
        ("1,0,NA / 1,1,2", "ACCEPT=(TIME.GT.0)", [2]),
        ("9,a few words,,, / 1,1,2", "IGNORE=(ID.EQ.9)", [2]),
    ],
)
def test_text_in_a_row_that_is_left_out_is_no_error(text, options, lines):
    assert load(text, inputs=PLAIN, options=options).lines.tolist() == lines


def test_a_dropped_column_may_hold_text():
    assert_columns(load('1,"a",NA,2 / 1,5\'9",é,3', inputs="ID DROP X=SKIP DV"), DV=[2, 3])


def test_null_replaces_nulls_only():
    assert_columns(load("1,.,0 / 1,1", inputs=PLAIN, options="NULL=9"), TIME=[9, 1], DV=[0, 9])


@pytest.mark.parametrize("inputs", ["ID TAD=TIME CP=DV", "ID TIME=TAD DV=CP"])
def test_a_reserved_label_keeps_its_role_beside_a_synonym(inputs):
    dataset = load("1,2,3", WEIGHT.replace("WT", "TAD*TIME"), inputs)
    assert_columns(dataset, TIME=[2], DV=[3])


def test_nulls_are_missing_only_on_the_left_of_a_tilde():
    dataset = load("1,.,. / 1,, / 1,1,NA / 1,2,0", emission(normal("X", "WT")), "ID WT X")
    assert_columns(dataset, WT=[0, 0, 1, 2], X=[NAN, NAN, NAN, 0])


def test_an_id_that_comes_back_is_a_new_subject():
    dataset = load("1,1 / 1.0,1 / 2,1 / 1,1", inputs="ID DV")
    assert (dataset.ids, dataset.starts.tolist()) == (("1", "2", "1"), [0, 2, 3, 4])


@pytest.mark.parametrize(
    ("code", "inputs", "expected"),
    [
        (PRED, "ID DV MDV EVID AMT", [1, 0, 0, 1, 1]),
        (emission(normal("DV")), "ID DV MDV EVID AMT", [1, 0, 0, 0, 1]),
        (emission(normal("DV")), "ID DV MDV DROP AMT", [1, 0, 0, 1, 0]),
    ],
)
def test_only_mdv_counts_under_plain_pred(code, inputs, expected):
    text = "1,1,0,0,0 / 1,1,1,0,0 / 1,1,100,0,0 / 1,1,0,2,0 / 1,1,0,0,5"
    assert load(text, code, inputs).observable.tolist() == expected


@pytest.mark.parametrize(
    ("inputs", "text", "times"),
    [
        ("ID TIME DV", "1,9:15 / 1,14:40 / 2,8 / 2,8:30:36", [0, 5.42, 0, 0.51]),
        ("ID TIME EVID DV", "1,9:00,0 / 1,10:00,0 / 1,7:00,3 / 1,7:30,0", [0, 1, 0, 0.5]),
        ("ID DATE=DROP TIME DV", "1,2/28/2020,23:00 / 1,3/1/20,1:00", [0, 26]),
        ("ID DATE=DROP TIME DV", "1,12/31/99,12 / 1,1/1/00,12", [0, 24]),
        ("ID DATE=DROP TIME DV", "1,1/31,12 / 1,2/1,13", [0, 25]),
        ("ID DATE=DROP TIME DV", "1,-1,8 / 1,2,9.5", [0, 73.5]),
        ("ID DATE=DROP TIME DV", "1,1/1/21 8:00,1,0 / 1,1/2/21 9:00,1,0", [0, 25]),
        ("ID DAT1=DROP TIME DV", "1,01.02.2021,0:00 / 1,02.02.2021,0:00", [0, 24]),
        ("ID DAT2=DROP TIME DV", "1,2021-01-02,0:00 / 1,2021-02-02,0:00", [0, 744]),
        ("ID DAT3=DROP TIME DV", "1,2021-01-02,0:00 / 1,2021-02-02,0:00", [0, 24]),
    ],
)
def test_clock_times_become_hours_once(inputs, text, times):
    dataset = load(text, inputs=inputs)
    assert_columns(dataset, TIME=times)
    assert_columns(load(dataset.frame(), inputs=inputs), TIME=times)


@pytest.mark.parametrize(
    ("text", "inputs", "options", "message"),
    [
        ("1,0,1 / 7,1,NA", PLAIN, "", "d.csv:2: error: subject 7, column DV: 'NA' is not a number"),
        ("1,0,inf", PLAIN, "", "'inf' is not a finite number"),
        ("1,0,True", PLAIN, "", "'True' is not a number"),
        ("1,0,1,male", "ID TIME DV SEX", "", "column SEX: 'male' is not a number"),
        ("A1,0,1", PLAIN, "", "column ID: 'A1' is not a number"),
        ("ID,TIME,DV / 1,0,1", PLAIN, "", "IGNORE=@"),
        ("1,0,1 /  / 1,1,1", PLAIN, "", "d.csv:2: error: the row is empty"),
        ("1,0,1 / ,,", PLAIN, "", "d.csv:2: error: the row is empty"),
        ("1;0;2,5", PLAIN, "", "semicolons"),
        ("1;0;2,5", "DROP TIME DV", "", "semicolons"),
        ("1\t0\t2,5", PLAIN, "", "decimal comma"),
        ("1 0,5 2", PLAIN, "", "decimal comma"),
        ("1,Site 4,2", "ID DROP DV", "", "also splits one at a blank"),
        ("1,0,1 000", PLAIN, "", "also splits one at a blank"),
        ('1,"4,5,6",2', "ID DROP DROP DV", "", "a quoted field holds a comma"),
        ('1,"a / 2",3', "ID DROP DV", "", "a line break"),
        ("1,0,1 / ,1,2", PLAIN, "", "the ID is missing"),
        ('"1","0","2"', PLAIN, "", "is quoted"),
        ("ID,DV,TIME / 1,5,0", PLAIN, "IGNORE=@", "reads TIME from column 2"),
        ("ROW,ID,TIME,DV / 1,1,0,5", PLAIN, "IGNORE=@", "calls ID"),
        ("ID,MDV,DV / 1,0,5", "ID DV MDV", "IGNORE=@", "calls MDV"),
        ("1,0,BLQ / 1,1,2", PLAIN, "IGNORE=(DV.GT.5)", "'BLQ' is not a number"),
        ("1.0,0,1", PLAIN, "ACCEPT=(ID.EQ.1)", ".EQN."),
        ("S1,0,1", PLAIN, "IGNORE=@", "no records"),
        ("1,1,2", "ID DV MDV", "", "column MDV: 2 is not allowed"),
        ("1,9:75,2", PLAIN, "", "'9:75'"),
        ("1,13/1/20,8,1", "ID DATE=DROP TIME DV", "", "'13/1/20' is not a date"),
    ],
)
def test_what_would_be_misread_is_refused(text, inputs, options, message):
    assert message in refusal(text, inputs=inputs, options=options)


@pytest.mark.parametrize("inputs", ["ID ODV DV", "ID DV=DROP LNDV=DV", "ID LNDV DV"])
def test_a_column_may_be_renamed_on_purpose(inputs):
    assert_columns(load("ID,DV,LNDV / 1,2,3", inputs=inputs, options="IGNORE=@"), DV=[3])


@pytest.mark.parametrize(
    ("columns", "dv"),
    [
        ({"dv": [5, NAN], "extra": "x", "TIME": [0, 1], "ID": 1}, [5, 0]),
        ({"ID": 1, "TIME": [0, 1], "DV": 0, "CP": ["5", "."]}, [5, 0]),
        ({"a": 1, "b": [0, 1], "c": [5, 6]}, [5, 6]),
    ],
)
def test_a_frame_is_matched_by_name_or_else_by_position(columns, dv):
    assert_columns(load(pd.DataFrame(columns), inputs="ID TIME CP=DV"), TIME=[0, 1], DV=dv)


def test_filters_apply_to_a_frame():
    frame = pd.DataFrame({"C": [None, "C", None], "ID": 1, "DV": [1.0, 2.0, 3.0]})
    dataset = load(frame, inputs="C=DROP ID DV", options="IGNORE=C IGNORE=(DV.EQ.3)")
    assert_columns(dataset, DV=[1])


def test_a_frame_with_too_few_columns_is_refused():
    assert "no column DV" in refusal(pd.DataFrame({"ID": [1], "TIME": [0]}), inputs=PLAIN)
