"""Mistakes that a user could make in the papers' models, as the command reports them."""

from pathlib import Path

import pandas as pd
import pytest

import popmodel
from popmodel.cli.main import run


def refusal(name, capsys, edits=(), **first_subject):
    """The message, and the model's lines."""
    model = popmodel.example(name)
    text = model.read_text(encoding="utf-8")
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    Path("run.mod").write_text(text, encoding="utf-8")
    data = pd.read_csv(model.with_suffix(".csv"), nrows=10)
    data.loc[data["ID"] == 1, list(first_subject)] = list(first_subject.values())
    data.to_csv("run.csv", index=False)

    assert run(["fit", "run.mod", "--data", "run.csv", "--quiet"]) == 2
    assert not list(Path().glob("run_fit*"))
    return capsys.readouterr().err, text.splitlines()


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("categorical", "0.1 0.8 0.1", "0.1 0.8 0.2", "this row sums to 1.1"),
        ("alopecia", "(171, 14, 0)", "(171, 14, 1)", "GRADING(1,3) is a structural zero"),
        ("alopecia", "THETA(Q23) * EXP", "-THETA(Q23) * EXP", "the rate is -0.00"),
    ],
)
def test_a_mistake_in_the_model_is_reported_at_its_line(name, old, new, message, capsys):
    error, lines = refusal(name, capsys, [(old, new)])
    line = next(number for number, text in enumerate(lines, 1) if new in text)
    assert f"run.mod:{line}:" in error
    assert message in error


def test_a_level_that_no_state_emits_is_reported_at_its_record(capsys):
    edits = [
        ("0.84 0.04 0.04 0.04 0.04", "0.88 0.04 0.04 0.04 0"),
        ("0.44 0.44 0.04 0.04", "0.44 0.44 0.08 0"),
        ("0.04 0.04 0.04 0.44 0.44", "0.04 0.04 0.04 0.88 0"),
    ]
    assert (
        "run.csv:2: error: the observation (DV=5)" in refusal("categorical", capsys, edits, DV=5)[0]
    )


def test_a_stratum_without_its_matrix_is_reported_at_its_record(capsys):
    error = refusal("family", capsys, ARM=2)[0]
    assert "run.csv:2: error: subject 1, column ARM: 2 has no $PMATRIX MOVE" in error
