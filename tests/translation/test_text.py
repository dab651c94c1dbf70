"""Labels, MU variables, paths and the command."""

import json

import pytest
from helpers import SHARED, design, needs_shared

import popmodel
from popmodel.cli.main import run
from popmodel.translation import to_popmodel
from popmodel.translation.editing import Edit
from popmodel.translation.label_words import from_comment

MODEL = """$PROBLEM A line
$INPUT ID TIME DV
$DATA line.csv IGNORE=@
$PRED
  MU_1 = LOG(THETA(1)) + THETA(3)*ID ; typical
  MU_2 = THETA(2) - 1
  SLOPE = 2/EXP(MU_1 + ETA(1))
  Y = SLOPE*TIME - MU_2 + ETA(2) + EPS(1)
$THETA (0, 2) ; 1 CL (L/h)
       3      ; [BASE]
       0.1    ; the effect of being a later subject
$OMEGA BLOCK(2)
  0.1         ; IIV_CL
  0.01 0.2    ; IIV_BASE
$SIGMA 0.5    ; ADD
$ESTIMATION METHOD=1
"""


@pytest.fixture
def model(tmp_path):
    design(4, 3, DV=range(12)).to_csv(tmp_path / "line.csv", index=False)
    (tmp_path / "line.mod").write_text(MODEL)
    return tmp_path / "line.mod"


@pytest.mark.parametrize(
    ("comment", "label", "rest"),
    [
        (" 12 FEV_R", "FEV_R", ""),
        ("th3 KA ; first order", "KA", "first order"),
        ("[LN(V)]", "LN_V", "[LN(V)]"),
        ("V2 = central volume", "V2", "V2 = central volume"),
        ("[P]", "", "[P]"),
        ("0.35", "", "0.35"),
        ("what was left of it", "", "what was left of it"),
    ],
)
def test_a_comment_gives_a_label_and_keeps_what_else_it_says(comment, label, rest):
    assert from_comment(comment) == (label, rest)


def test_labels_replace_numbers_and_mus_are_folded_with_their_brackets(model):
    text = popmodel.translate(model).text
    assert "SLOPE = 2/(THETA(CL) * EXP(THETA(3)*ID + ETA(IIV_CL)))" in text
    assert "Y = SLOPE*TIME - (THETA(BASE) - 1) + ETA(IIV_BASE) + EPS(ADD)" in text
    assert "IIV_BASE = 0.01 0.2\n" in text
    assert all(x in text for x in ("; typical", "(L/h)", "; the effect of being a later subject"))


def test_the_command_writes_a_model_whose_data_resolve(model, capsys):
    output = model.parent / "in here" / "new.mod"
    assert run(["translate", str(model), "--output", str(output)]) == 0
    assert "Largest difference" in capsys.readouterr().out
    assert popmodel.check(output).dataset.records == 12


@pytest.mark.parametrize("name", ["line.mod", "line.csv"])
def test_no_file_is_overwritten(model, name, capsys):
    before = (model.parent / name).read_text()
    assert run(["translate", str(model), "--output", str(model.parent / name)]) == 2
    assert "already exists" in capsys.readouterr().err
    assert (model.parent / name).read_text() == before


def test_a_translation_that_disagrees_is_not_written(model, monkeypatch):
    def faulty(parsed):
        at = parsed.source.text.index("SLOPE*TIME")
        return [Edit(at, at, "1.00001*")], 1

    monkeypatch.setattr(to_popmodel, "labelling", faulty)
    with pytest.raises(popmodel.InputError, match="does not agree"):
        popmodel.translate(model, output=model.parent / "new.mod")
    assert not (model.parent / "new.mod").exists()


def test_an_unknown_language_is_refused(model):
    with pytest.raises(popmodel.InputError, match="no such language"):
        popmodel.translate(model, to="monolix")


@needs_shared
@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("pharmpy_pheno", "THETA(POP_CL)"),
        ("nonmem2rx_bauer_pk_categorical_laplace", "DV[TYPE=1] ~ BERNOULLI(EXPIT(EXPP))"),
        ("ddmore_222_gist_fatigue_markov", "DV2 -> DV3 = P32"),
    ],
)
def test_real_control_streams_are_translated_and_proved(case, expected):
    corpus = SHARED / "corpus" / "nonmem"
    cases = json.loads((corpus / "manifest.json").read_text())["solved"]
    result = popmodel.translate(corpus / next(x["model"] for x in cases if x["case"] == case))
    assert expected in result.text
    assert result.proof.difference < 1e-6
