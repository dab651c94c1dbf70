"""Files whose header names the columns."""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from data.support import NAN, PRED, WEIGHT, assert_columns, chain, emission, load, normal, refusal

from popmodel.data.read import header, read
from popmodel.language.parse import parse
from popmodel.model.diagnostics import InputError

CLEAN = "ID,TIME,WT,DV\n1,0,70.5,1.25\n1,1,70.5,\n2,0,81,-3\n"
SEMICOLONS = CLEAN.replace(",", ";")


def assert_clean(dataset):
    assert (dataset.ids, dataset.starts.tolist()) == (("1", "2"), [0, 2, 3])
    assert_columns(dataset, ID=[1, 1, 2], TIME=[0, 1, 0], WT=[70.5, 70.5, 81], DV=[1.25, NAN, -3])


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n", "\n,,,\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", ",\n").replace("DV,", "DV"),
        CLEAN.replace(",", " , ").lower(),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "\t").replace(".", ","),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",\n", ",NA\n").replace(",", "   "),
        CLEAN.replace(",\n", ",NA\n").replace(",", " ").replace(".", ","),
        CLEAN.replace(",\n", ",.\n"),
        CLEAN.replace("1,1,", "1.0,1,"),
        SEMICOLONS,
        SEMICOLONS.replace(".", ","),
        "sep=;\n" + SEMICOLONS,
        "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.split()),
        CLEAN.replace("70.5", '"70,5"').replace("1.25", '"1,25"'),
        "Study 12, final\n\nSubjects:,2,,\n" + CLEAN,
        "The ID and TIME of 2 subjects\n" + CLEAN.replace(",\n", ",.\n").replace(",", " "),
        "#" + CLEAN + "# the end, at last\n",
        'N,ID,TIME,WT,DV,N\n#N/A,1,0,70.5,1.25,"a,\n#b"\n5\'9",1,1,70.5,,inf\n,2,0,81,-3,""""\n',
    ],
)
def test_every_way_of_saving_gives_the_clean_result(text):
    assert_clean(load(text.encode(), WEIGHT))


def test_lines_count_titles_empty_rows_and_breaks_inside_cells():
    assert load('Title /  / ID,DV,NOTE / 1,1,"a / b" /  / 1,2,c').lines.tolist() == [4, 7]


@pytest.mark.parametrize("separator", [",", ";"])
def test_numbers_are_read_exactly(separator):
    random = np.random.default_rng(1)
    values = random.normal(size=2000) * 10.0 ** random.integers(-300, 300, 2000)
    text = "ID,DV\n" + "\n".join(f"1,{value!r}" for value in values.tolist())
    text = text.replace(",", ";").replace(".", ",") if separator == ";" else text
    assert_columns(load(text), DV=values)


@pytest.mark.parametrize(
    ("ids", "numbers"),
    [
        (("007", "12"), [7, 12]),
        (("S-01", "Müller", "3"), [1, 2, 3]),
        (("12345678901234567890", "12345678901234567891"), [1.2345678901234567e19] * 2),
    ],
)
def test_ids_are_kept_as_written(ids, numbers):
    dataset = load("ID,DV / " + " / ".join(f"{each},1" for each in ids))
    assert dataset.ids == ids == tuple(dataset.frame().ID)
    assert_columns(dataset, ID=numbers)


def test_a_file_without_id_is_one_subject():
    dataset = load("Yearly counts / COUNT / 3 / 4", emission("COUNT ~ POISSON(THETA(1))"))
    assert (dataset.has_id, dataset.subjects) == (False, 1)
    assert_columns(dataset, ID=[1, 1], COUNT=[3, 4])


def test_a_rename_hides_the_column_that_had_the_name():
    dataset = load("ptnum,TIME,Years,DV / 7,noon,2,1", options="ID=PTNUM TIME=YEARS")
    assert_columns(dataset, ID=[7], TIME=[2])


@pytest.mark.parametrize(
    ("text", "options", "dv"),
    [
        ("ID,DV / 1,1 / subject,mg / 1,2", "IGNORE=@", [1, 2]),
        ("ID,DV / S1,1 / S2,2", "IGNORE=@", [1, 2]),
        ("C,ID,DV / ,1,1 / C,1,BLQ / .,1,3", "IGNORE=C", [1, 3]),
        ("ID,DV,F / 1,1,1.0 / 1,2,1 / 1,3,2", "IGNORE=(F.EQ.1)", [3]),
        ("ID,DV,F / 1,1,a / 1,BLQ,b", "ACCEPT=(F.EQ.a)", [1]),
        ("ID,DV,F / 1,1, / 1,2,NA / 1,3,0", "IGNORE=(F.EQ.NA)", [3]),
        ("ID;DV / 1;0,5 / 1; / 1;2,5", "IGNORE=(DV.LT.1)", [NAN, 2.5]),
        ("ID\tDV / 1\t0.5 / 2\t0,5 / 2\t0,6", "IGNORE=(ID.EQ.2)", [0.5]),
        ("ID,DV / 1,1 / 1,2", "RECORDS=1", [1]),
    ],
)
def test_filters_leave_the_header_alone(text, options, dv):
    assert_columns(load(text, options=options), DV=dv)


@pytest.mark.parametrize(
    ("text", "code", "expected"),
    [
        ("ID,DV,AMT / 1,.,5 / 1,1,. / 1,.,0", PRED, [0, 1, 1]),
        ("ID,DV,EVID,MDV / 1,1,2,0 / 1,1,0,1 / 1,1,0,0", PRED, [0, 0, 1]),
        ("ID,DV,DVID,AMT / 1,.,.,5 / 1,1,2,0", emission(normal("DV[DVID=2]")), [0, 1]),
        ("ID,X,Z / 1,1, / 1,1,2", emission(normal("X", "PREVIOUS(Z, FIRST=0)")), [1, 1]),
        ("ID,DV,Z / 1,1, / 1,1,2", PRED + "$TABLE ID Z FILE=t\n", [1, 1]),
        ("ID,DV,DVID / 1,1,1 / 1,1,2", PRED + "$EMISSION\n" + normal("DV[DVID=2]"), [1, 1]),
        ("ID,TIME,DV / 1,2,1 / 1,1,1", PRED, [1, 1]),
        ("ID,TIME,X,EVID / 1,2,1,0 / 1,0,.,3 / 1,0,1,0", chain(), [1, 0, 1]),
        ("ID,X / 1, / 1,", chain(), [1, 1]),
    ],
)
def test_which_records_are_observable(text, code, expected):
    assert load(text, code).observable.tolist() == expected


STRATA = """$STATES 2
$PMATRIX MOVE ARM=0
0.5 0.5
0.5 0.5
$INITIAL STATIONARY
$TRANSITION MATRIX=MOVE
$EMISSION
X ~ EXACT
"""


@pytest.mark.parametrize(
    ("text", "code", "message"),
    [
        ("ID,WT,DV / 4,,1", WEIGHT, "d.csv:2: error: subject 4, column WT: the value is missing"),
        ("ID,WGT,DV / 1,1,1", WEIGHT, "did you mean WGT?"),
        ("ID,DV,dv / 1,1,1", PRED, "columns 2 and 3 are both named DV"),
        ("ID,DV / 1,-Inf", PRED, "not a finite number"),
        ("ID,DV / 1,1e999", PRED, "not a finite number"),
        ("ID,DV / 1,<0.1", PRED, "'<0.1' is not a number"),
        ("ID,DV / 1,1 / ,2", PRED, "d.csv:3: error: column ID: the ID is missing"),
        ("ID,DV / 1,1 / 2,1 / 1,1", PRED, "d.csv:4: error: subject 1, column ID: the ID comes"),
        ("ID,DV / 1,1 / Total,1", PRED, "'Total' looks like a summary row"),
        ("ID,DV / 1.23457E+14,1", PRED, "has been rounded"),
        ("ID,DV / A,1", WEIGHT.replace("WT", "ID"), "'A' is text, but the code computes with ID"),
        ("ID,TIME,DV / 1,0,1 / 1,2", PRED, "d.csv:3: error: the header has 3 fields but"),
        ("ID,DV / 1,1,5 / 1,2,5", PRED, "decimal comma"),
        ("ID,DV,N / 1,1,2 / 1,1,2 / 1,2,5,", PRED, "d.csv:4: error: the header has 3 fields"),
        ("ID;DV / 1;1.250 / 1;300", PRED, "'1.250' is ambiguous"),
        ('ID,DV / 1,"1,250"', PRED, "'1,250' is ambiguous"),
        ("ID;DV / 1;0,5 / 1;0,6 / 1;0.7", PRED, "d.csv:4: error: subject 1, column DV: '0.7'"),
        ('ID,DV,N / 1,1,"a / 1,2,b', PRED, "quote"),
        ('ID,DV,N / 1,1," / 1,2," / 1,3,c', PRED, "d.csv:2: error: a quote opens here"),
        ("1,0,2 / 1,1,3", PRED, "no header"),
        ("", PRED, "the file is empty"),
        ("ID,DV", PRED, "no records"),
        ("ID,DV\n1,2\n".encode("utf-16"), PRED, "UTF-8"),
        ("ID,DV,EVID / 1,1,101", PRED, "column EVID: 101 is not allowed"),
        ("ID,TIME,X / 1,2,1 / 1,1,1", chain(), "column TIME: the time goes back from 2 to 1"),
        ("PT,TIME,X / 1,2,1 / 2,1,1", chain(), "without an ID column"),
        ("ID,ARM,X / 1,0,1 / 2,1,1", STRATA, "subject 2, column ARM: 1 has no $PMATRIX MOVE"),
        ("ID,X,K / 1,,1 / 1,5,1", emission(normal("X[K=2]")), "d.csv:3: error: subject 1, col"),
        ("ID,X,K / 1,5,", emission(normal("X[K=2]")), "column K: the value is missing"),
    ],
)
def test_a_mistake_is_named_with_its_place(text, code, message):
    assert message in refusal(text, code)


def test_ignoring_a_letter_never_drops_some_of_the_text_ids():
    assert "ID starts with C" in refusal("ID,DV / B1,1 / C1,1", options="IGNORE=C")


def test_one_run_reports_each_kind_of_mistake_a_few_times():
    message = refusal("ID,WT,DV" + " / 1,,x" * 50, WEIGHT)
    assert message.count("error:") == 6
    assert message.count("and 47 more") == 2


def test_the_path_is_relative_to_the_model_and_may_have_backslashes(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "d.csv").write_text("Title\n" + CLEAN.replace("ID", "pt").lower())
    model = parse(f"$PROBLEM\n$DATA in\\d.csv ID=PT\n{WEIGHT}")
    assert set(header(model.data, tmp_path)) == {"ID", "TIME", "WT", "DV"}
    assert_clean(read(replace(model, path=tmp_path / "run.mod")))
    with pytest.raises(InputError, match="cannot read the data file"):
        header(model.data, tmp_path / "in")


def clean_frame():
    columns = {"Id": [1.0, 1, 2], "TIME": [0, 1, 0], "WT": ["70.5", 70.5, 81]}
    return pd.DataFrame({**columns, "DV": pd.array([1.25, None, -3]), 5: [[], [1], None]})


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame,
        lambda frame: frame.set_index(["Id", "TIME"]),
        lambda frame: frame.set_axis([7, 7, 3]),
        lambda frame: frame.astype({"Id": "category", "WT": str}),
        lambda frame: frame.reindex([0, 9, 1, 2]),
    ],
)
def test_frames_give_the_clean_result(change):
    assert_clean(load(change(clean_frame()), WEIGHT))


def test_a_worksheet_may_have_a_title(tmp_path):
    pytest.importorskip("openpyxl")
    with pd.ExcelWriter(tmp_path / "d.xlsx") as writer:
        pd.DataFrame([["Study 12"]]).to_excel(writer, header=False, index=False)
        clean_frame().drop(columns=5).to_excel(writer, startrow=2, index=False)
    for inputs in (None, "ID TIME WT DV"):
        assert load(tmp_path / "d.xlsx", WEIGHT, inputs).lines.tolist() == [4, 5, 6]
    assert_clean(load(tmp_path / "d.xlsx", WEIGHT))


def test_parquet_gives_the_clean_result():
    pytest.importorskip("pyarrow")
    raw = clean_frame().drop(columns=5).astype({"WT": float}).to_parquet()
    assert_clean(load(raw, WEIGHT, name="d.parquet"))


def test_a_missing_engine_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    assert "pip install openpyxl" in refusal(b"PK", name="d.xlsx")


def test_a_damaged_file_is_refused():
    assert "cannot be read as SAS transport" in refusal(b"nonsense", name="d.xpt")
