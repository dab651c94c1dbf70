"""Every way to write initial estimates."""

from math import inf

import pytest
from pytest import approx

from popmodel.language.parse import parse


def parameters(records):
    return parse(f"$EMISSION\nDV ~ POISSON(1)\n{records}").parameters


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0 -1D1", [(-inf, 0, inf, False), (-inf, -10, inf, False)]),
        ("(0,1) (0 1 2), (0,1,)", [(0, 1, inf, False), (0, 1, 2, False), (0, 1, inf, False)]),
        ("(1,,3)", [(1, 2, 3, False)]),
        ("(-INF,1,INF) (-1000000,1,1000000)", [(-inf, 1, inf, False)] * 2),
        ("1 FIX 2", [(-inf, 1, inf, True), (-inf, 2, inf, False)]),
        ("(1 FIXED) (FIX 1) (1,1,1) (1,1 FIX)", [(-inf, 1, inf, True)] * 4),
        ("(0,1,2) FIX", [(0, 1, 2, True)]),
        ("(0,0,2) FIX", [(0, 0, 2, True)]),
        ("(0,1)x2 FIX 3", [(0, 1, inf, True)] * 2 + [(-inf, 3, inf, False)]),
        ("B = [1 FIX, (0, 2)]", [(-inf, 1, inf, True), (0, 2, inf, False)]),
        ("B = [1, 1] FIX", [(-inf, 1, inf, True)] * 2),
        ("1 NOABORT NUMBERPOINTS=3\n$THTA 1", [(-inf, 1, inf, False)] * 2),
    ],
)
def test_theta_values(text, expected):
    thetas = parameters(f"$THETA {text}").thetas
    assert [(t.lower, t.value, t.upper, t.fixed) for t in thetas] == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("; heading\n1 ; one\n\n; alone\n2 3 FIX ; three", [("", "one"), ("", ""), ("", "three")]),
        ("cl=(0,1) (0,2) ; µg", [("CL", ""), ("", "µg")]),
        ("NAMES(V, SD) 1 2 FIX=3", [("V", ""), ("SD", ""), ("FIX", "")]),
        ("B = [(1)x2] ; both", [("B[1]", "both"), ("B[2]", "both")]),
        ("B = [1, ; a\n 2] ; b", [("B[1]", "a"), ("B[2]", "b")]),
    ],
)
def test_theta_labels_and_comments(text, expected):
    assert [(t.label, t.comment) for t in parameters(f"$THETA {text}").thetas] == expected


@pytest.mark.parametrize("kind", ["OMEGA", "SIGMA"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0.1 0 FIX (0.3 SD) 2 SD", [([0.1], ""), ([0], "fixed"), ([0.09], ""), ([4], "")]),
        ("DIAGONAL(2) (FIX 1)x2", [([1], "fixed")] * 2),
        ("BLOCK(2) 1 0.5 FIX 2", [([1, 0.5, 2], "fixed")]),
        ("BLOCK (2) SD 2 0.5 3", [([4, 0.5, 9], "")]),
        ("BLOCK(2) CORR 4 0.5 9", [([4, 3, 9], "")]),
        ("STANDARD CORRELATION BLOCK(2) 2 -0.5 3", [([4, -3, 9], "")]),
        ("BLOCK(2) CHOLESKY 0.8 -0.3 0.7", [([0.64, -0.24, 0.58], "")]),
        ("BLOCK(3) VALUES(1, 0.1)", [([1, 0.1, 1, 0.1, 0.1, 1], "")]),
        ("BLOCK(3) 1 0.1 1 0 0.1 1", [([1, 0.1, 1, 0, 0.1, 1], "")]),
        ("BLOCK(3) 1 (0.1) 1 (0.1)x2 1", [([1, 0.1, 1, 0.1, 0.1, 1], "")]),
        ("BLOCK(2) 0 0 0 FIX", [([0, 0, 0], "fixed")]),
        ("BLOCK(1) 2\n$$ BLOCK(1) SAME(2)\n$$ BLOCK SAME", [([2], "")] + [([2], "same")] * 3),
    ],
)
def test_covariance_values(kind, text, expected):
    blocks = parameters(f"$$ {text}".replace("$$", f"${kind}")).blocks(kind)
    found = [(list(block.values), "fixed" * block.fixed + "same" * block.same) for block in blocks]
    assert found == [(approx(values), flags) for values, flags in expected]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A=1 2 B=[3, 4]", "A 2 B[1] B[2]"),
        ("BLOCK(2) A=1 B=0.1 1", "A B"),
        ("BLOCK(2) A=1 0.1 B=1", "A B"),
        ("BLOCK(2) NAMES(A,B) VALUES(1,0.1)\n$OMEGA BLOCK SAME NAMES(C)", "A B C 4"),
        ("BLOCK(2) A=[1] B=[0.1 1]\n$OMEGA BLOCK SAME", "A[1] B[1] A[2] B[2]"),
    ],
)
def test_eta_labels(text, expected):
    names = parameters(f"$OMEGA {text}").eta_names
    assert " ".join(name[4:-1] for name in names) == expected


def test_a_comment_in_a_block_belongs_to_the_last_value_on_its_line():
    [block] = parameters("$OMEGA BLOCK(2) ; heading\n1 ; a\n0.1 1 ; b").omega
    assert block.comments == ("a", "", "b")


def test_rounded_rows_are_renormalised_and_zeros_stay():
    text = "$PMATRIX M ARM=1 FIX\n0.33, 0.33, 0.33 ; thirds\n0 0.25 0.75\n$PMATRIX N FIX\n1"
    first, second = parameters(text).matrices
    assert first.rows == (approx([1 / 3] * 3, abs=1e-15), (0, 0.25, 0.75))
    assert (first.name, first.stratum, second.stratum) == ("M", ("ARM", 1), None)
