"""Control streams that comparable programs have misread."""

import numpy as np
import pytest

from popmodel.language.parse import parse
from popmodel.model.statements import Assign, If

PRED = "$SIGMA 1\n$PRED Y = EPS(1)\n"


def test_comments_and_blank_lines_can_stand_between_any_values():
    lines = "\n; heading\n\n1 ; first\n  ; aside\n\n"
    parameters = parse(
        f"{PRED}$THETA{lines}2\n$OMEGA BLOCK(2){lines}0.1 2\n$SIGMA{lines}2"
    ).parameters
    assert [(x.value, x.comment) for x in parameters.thetas] == [(1, "first"), (2, "")]
    assert parameters.omega[0].comments == ("first", "", "")
    assert [block.comments for block in parameters.sigma[1:]] == [("first",), ("",)]


@pytest.mark.parametrize(
    ("replace", "written", "meant"),
    [
        ("ECL=ETA(2)", "ECL + ECL2 + XECL", "ETA(2) + ECL2 + XECL"),
        ("THETA(A,B,C)=THETA(5 TO 1 BY 2)", "THETA(B) + THETA(C)", "THETA(3) + THETA(1)"),
        ('K21="2,1" PROTECT', "LOG(OMEGA(K21))", "PLOG(OMEGA(2,1))"),
        ('SUM="WT + 1"', "EXP(SUM) * (SUM)", "EXP(WT + 1) * (WT + 1)"),
    ],
)
def test_replace_takes_whole_names(replace, written, meant):
    head = f"$THETA (1)x5\n$OMEGA 1 1\n{PRED}"
    assert (
        parse(f"$ABBR REPLACE {replace}\n{head}X = {written}").pred
        == parse(f"{head}X = {meant}").pred
    )


def test_a_branch_keeps_its_assignments_and_their_order():
    code = parse(f"{PRED}A = 1\nIF (WT > 1) THEN\nB = 2\nA = B\nELSE\nB = 3\nENDIF\nC = A").pred[1:]
    assert [type(statement) for statement in code] == [Assign, If, Assign]
    assert [[x.target.name for x in arm] for arm in (code[1].then, code[1].otherwise)] == [
        ["B", "A"],
        ["B"],
    ]


def test_a_block_that_rounding_has_spoilt_is_shifted():
    model = parse(f"{PRED}$OMEGA BLOCK(2) 1 1.001 1")
    np.testing.assert_allclose(model.parameters.omega[0].values, [1.0011, 1.001, 1.0011])
    assert "0.0011 was added" in model.notes[0]


def test_the_end_of_a_record_closes_its_last_bracket():
    assert parse(f"{PRED}$THETA (0, 2 ; KD\n$THETA 3").parameters.thetas[0].lower == 0
