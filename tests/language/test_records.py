"""Records, and the options of those that NONMEM also has."""

import pytest

from popmodel.language.parse import load, parse
from popmodel.model.diagnostics import Diagnostic, InputError

BASE = "$THETA 1\n$OMEGA CL=1 1 1\n$SIGMA 1\n$PRED\nFORM = ETA(1)\nY = THETA(1) + EPS(1)\n"


def model(records, **options):
    return parse(f"{BASE}{records}", **options)


def picked(value, names):
    return {name: getattr(value, name) for name in names}


def test_a_file_is_read_whatever_its_mark_line_ends_and_encoding(tmp_path):
    path = tmp_path / "run.mod"
    text = f"; first\n  $prob Dose; response\n{BASE}".replace("\n", "\r\n")
    path.write_bytes(b"\xef\xbb\xbf" + text.encode() + b"; \xb5g\r\x1a")
    loaded = load(path)
    assert (loaded.title, loaded.path, loaded.pred) == ("Dose; response", path, model("").pred)
    assert str(loaded.pred[0].span) == f"{path}:7:1"


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="cannot read the model: No such file"):
        load(tmp_path / "absent.mod")


def test_input_puts_the_reserved_name_first():
    inputs = model("$INPUT SUBJ=L1 CP=DV, TIME=TAD DROP\n$INPT DATE=DROP SKIP=X WT").data.inputs
    assert [(item.name, item.synonym, item.dropped) for item in inputs] == [
        ("ID", "SUBJ", False),
        ("DV", "CP", False),
        ("TIME", "TAD", False),
        ("", "", True),
        ("DATE", "", True),
        ("X", "", True),
        ("WT", "", False),
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"..\Data\a-1.csv IGN=@", {"path": r"..\Data\a-1.csv", "ignore_character": "@"}),
        ('"my; data.csv" IGNORE c', {"path": "my; data.csv", "ignore_character": "c"}),
        ("a IGNORE@ NULL=. BLANKOK", {"ignore_character": "@", "null": ".", "blank_ok": True}),
        ('a IGNORE=" NRECS 50', {"ignore_character": '"', "records": 50}),
        ("a IGNORE='#' RECORDS=ID", {"ignore_character": "#", "records": "ID"}),
        ('a ID=ptnum DV="Conc mg"', {"renames": (("ID", "PTNUM"), ("DV", "CONC MG"))}),
        ("ACCEPT(A=1)", {"path": None, "accept": True}),
    ],
)
def test_data_options(text, expected):
    assert picked(model(f"$DATA {text}").data, expected) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("IGNORE=(A.EQ.1.0,A.NEN.2)", [("A", "EQ", "1.0"), ("A", "NEN", "2")]),
        ("IGN(A>-3) IGNORE = (A .le. .5)", [("A", "GT", "-3"), ("A", "LE", ".5")]),
        ("IGNORE (A=m, A/='x y', A 1)", [("A", "EQ", "m"), ("A", "NE", "x y"), ("A", "EQ", "1")]),
        ("ACCEPT=(CP.EQN.1, ; why\n B==.)", [("DV", "EQN", "1"), ("B", "EQ", ".")]),
    ],
)
def test_filters(text, expected):
    filters = model(f"$INPUT A B=DROP CP=DV\n$DATA a.csv {text}").data.filters
    assert [(found.column, found.operator, found.value) for found in filters] == expected


def test_the_header_is_asked_for_only_without_input():
    asked = []

    def header(spec):
        asked.append(spec.renames)
        return ["DV"]

    model("$DATA a.csv DV=CP", columns=header)
    model("$INPUT DV", columns=header)
    assert asked == [(("DV", "CP"),)]


def test_a_header_that_cannot_be_read_is_reported_beside_the_models_mistakes():
    def header(_):
        raise InputError(Diagnostic("a.csv", "no such file"))

    with pytest.raises(InputError) as caught:
        model("A = WT * THETA(2)", columns=header)
    messages = [found.message for found in caught.value.diagnostics]
    assert messages == ["THETA(2) has no initial estimate", "no such file"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", {"method": "FO", "interaction": False, "evaluate": False}),
        ("POSTHOC MAXEVAL 300", {"method": "FO", "posthoc": True, "evaluations": 300}),
        ("METH=1", {"method": "FOCE", "interaction": False}),
        ("METHOD COND,INTER MAX=0", {"method": "FOCE", "interaction": True, "evaluate": True}),
        ("METHOD=INTER", {"method": "FOCE", "interaction": True}),
        ("METHOD=1 MSFO LAPLACIAN", {"method": "LAPLACE", "interaction": False}),
        ("METHOD=SAEM ISAMPLE=2", {"method": "SAEM", "interaction": True, "draws": None}),
        ("METHOD=IMPMAP NOINTER ISAMPLE=9", {"method": "IMP", "interaction": False, "draws": 9}),
        ("METHOD=NUTS CHAINS=3 THIN=2", {"method": "GIBBS", "chains": 3, "thin": 2}),
        ("METHOD=ITS NSAMPLE=7 SEED=5", {"method": "ITS", "iterations": 7, "seed": 5}),
        ("METHOD=IMP EONLY=1 NITER=5\n$EST METHOD=SAEM", {"evaluate": True, "iterations": 5}),
        ("METHOD=IMP EONLY=1\n$ESTM EONLY=0", {"method": "IMP", "evaluate": False}),
        ("METHOD=IMP EONLY=1\n$EST METHOD=1", {"evaluate": False}),
        ("METHOD=1 MAXEVAL=0\n$EST METHOD=SAEM", {"evaluate": False, "evaluations": None}),
        ("METHOD=SAEM ISAMPLE=2\n$EST METHOD=IMP", {"draws": None}),
        ("METHOD=SAEM LAPLACE\n$EST METHOD=1", {"method": "LAPLACE"}),
        ("METHOD=1 LAP INTER\n$EST NOLAP NOINTER", {"method": "FOCE", "interaction": False}),
    ],
)
def test_last_estimation_step(text, expected):
    assert picked(model(f"$ESTIMATION {text}").estimation[-1], expected) == expected


@pytest.mark.parametrize(
    ("records", "meaning"),
    [
        ("$EST METHOD=1 LAPLACE LIKE\n$EST METHOD=IMP", "LIKELIHOOD"),
        ("$EST METHOD=1 LAPLACE -2LOGLIK", "-2LL"),
        ("F_FLAG = 1", "PREDICTION"),
        ("$SIM (1) ONLYSIM NOPRED", "LIKELIHOOD"),
    ],
)
def test_what_y_means(records, meaning):
    assert parse(f"$PRED Y = 0.5\n{records}").y == meaning


def test_options_that_tune_nonmem_are_listed_once():
    found = model("$SIZES LTH=50\n$ABBR DERIV2=NO\n$EST SIG=3 PRINT 5\n$EST NSIG=4\n$COV UNCOND")
    assert found.unused_options == (
        "$SIZES",
        "$ABBREVIATED DERIV2",
        "$ESTIMATION SIGDIGITS",
        "$ESTIMATION PRINT",
        "$COVARIANCE UNCONDITIONAL",
    )


def test_covariance_and_simulation():
    found = model("$COVR MAT=S OMITTED\n$SIML (12 34 NEW) (5 UNIFORM) NSUB=3 ONLY")
    assert (found.covariance.matrix, found.covariance.omitted) == ("S", True)
    assert (found.simulation.seed, found.simulation.subproblems) == (12, 3)
    assert found.simulation.only


@pytest.mark.parametrize(
    ("text", "headings"),
    [
        ("ID WRES DV FORM", "ID CP FORM CP PRED RES WRES"),
        ("WRES=W OBJI F=FORM NOAPPEND", "W OBJI F"),
        ("ETA1 ETA(2) ETA(CL) NOAPP", "ETA1 ETA2 ETA(CL)"),
        ("ETAS(1:LAST) NOAPPEND", "ETA1 ETA2 ETA3"),
        ("ETAS(LAST TO 1 BY -2) ETAS(2,1) NOAPPEND", "ETA3 ETA1 ETA2 ETA1"),
    ],
)
def test_table_headings(text, headings):
    [table] = model(f"$INPUT ID CP=DV\n$TABLE {text}").tables
    assert " ".join(heading for heading, _ in table.items) == headings


def test_table_values_and_nothing_appended_without_y():
    text = "$PRED A = 1\n$OMEGA 1 V=1\n$EMISSION\nN ~ POISSON(A)\n$TABLE ID A ETA(V) OBJI"
    values = [repr(value) for _, value in parse(text).tables[0].items]
    assert values == ["Column(name='ID')", "Variable(name='A')", "Eta(number=2)", "'OBJI'"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("NOPRINT FILE=./Tab1", {"file": "Tab1", "rows": "ALL", "title": True, "labels": True}),
        ("FIRSTONLY ONEHEADER NOTITLE", {"rows": "FIRST", "one_header": True, "title": False}),
        ("FIRSTLASTONLY NOHEADER", {"rows": "FIRSTLAST", "title": False, "labels": False}),
        ("FORMAT=,1PE15.8 LASTONLY\n$TABLE ID", {"format": ",1PE15.8", "rows": "ALL"}),
        ("FORMAT=Tf8.2", {"format": "tF8.2"}),
    ],
)
def test_last_table_options(text, expected):
    assert picked(model(f"$TABLE ID {text}").tables[-1], expected) == expected
