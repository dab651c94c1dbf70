"""Bad models are refused with their exact messages, and nothing else ever escapes."""

import random
import re
from pathlib import Path

import pytest

from popmodel.language import limits
from popmodel.language.parse import parse
from popmodel.model.diagnostics import InputError

GOOD = "$THETA 1\n$SIGMA 1\n$PRED\nY = EPS(1)\n"
EVERYTHING = """$PROBLEM all of it
$INPUT ID TIME CP=DV ARM A B N DROP
$DATA "a.csv" IGNORE=@ IGNORE=(ARM.GT.1, ID='x') RECORDS=9
$ABBR REPLACE ETA(ARM)=ETA(1,2) DECLARE INTEGER I
$STATES R E
$THETA CL=(0, 1, 5) M=[1, (0,,2)] (2)x2 FIX ; why
$OMEGA BLOCK(2) SD CORR V=1 0.1 W=[1]
$OMEGA BLOCK SAME(1)
$SIGMA (0.1 FIX)
$PMATRIX P ARM=0
  0.9 0.1
  0.2 0.8
$PRED
I = 1
DO WHILE (I.LT.3 .AND. .NOT. TIME > 2)
  I = I + THETA(I) * &
    ETA(ARM)
ENDDO
IF (ICALL.EQ.4) THEN
  CALL RANDOM(2, U)
ELSE IF (OMEGA(1,1) < 0) THEN
  EXIT 1 2
ENDIF
Y = PREVIOUS(DV, FIRST=0) + EXP(-ETA(V))**2 + ERR(1)
$INITIAL AT=0
R = P(1,1)
$TRANSITION LOGITS STEP=7
R -> E = THETA(CL)
$EMISSION
Z = THETA(M[STATE])
R: (A, B) ~ MVNORMAL((Z, 1), SD=(1, 2), CORR=0.1)
E: A ~ CATEGORICAL(P)
E: B ~ ORDINAL(Z, CUTS=(1, 2), FROM=0)
N[ARM=1] ~ EXACT(9=(R, E))
$DERIVED D = STATIONARY(P, 2, ARM=0)
$SIM (1) (2 UNI) NSUB=2
$EST METHOD=IMP EONLY=1 PRINT 5
$COV MATRIX=R
$TABLE ID I ETAS(1:LAST) ETA(V) WRES=W FILE=t FORMAT=,F8.2
"""


KINETIC = """$INPUT ID TIME AMT CMT OCC DV
$DATA a.csv TRANSLATE=(TIME/24/3) LAST20=30
$SUBROUTINES ADVAN13 TRANS1 TOL=6
$MODEL NCOMP=3 COMP=(GUT DEFDOSE) COMP(CENTRAL, NOOFF)
$TOL ANRD=9
$ABBR DECLARE Z(2,2) INTEGER I
$ABBR REPLACE ETA(OCC)=ETA(0,1:2) K21="2,1" PI=3.14
$MIX
NSPOP = 2
P(1) = THETA(1)
P(2) = 1 - P(1)
$PK (NEW TIME)
" FIRST
INCLUDE nonmem_reserved_general
IF (ICALL.EQ.1) I = 1
Z(I, 2) = MIXP(1) * MIXNUM + OMEGA(K21)
MTIME(1) = Z(1, OCC) + NDREC
IF (A_0FLG == 1) A_0(GUT) = PI * ETA(OCC)
$DES
DADT(1) = -A(I) * T * MPAST(1)
$ERROR
IF (COMACT == 1) COM(1) = F
IF (ICALL == 4) CALL SIMEPS(EPS)
Y = A(CENTRAL) + EPS(1)
$THETA (0, 0.5, 1) 2 FIX 3 FIX
$OMEGA BLOCK(2) 1 0.1 1
$OMEGA 4 FIX
$SIGMA 1
$PRIOR NWPRI NTHETA=1 NETA=2 NTHP=1
$OMEGAP BLOCK(2) 1 0 1 FIX
$TABLE COM(1) CWRES ESAMPLE=9
"""
PERCEIVED = """$STATES W I
$THETA C=(0, 2) M=[1, 2] V=[3, 4]
$OMEGA BLOCK(2) 1 0.1 1
$PMATRIX S ARM=0
  0.9 0.1
  0 1
$PMATRIX BASE
  0.8 0.2
  0 1
$INITIAL AT=0
W = 1
$TRANSITION RATES EXACT=(I)
W -> I = THETA(C) * T
$PERCEPTION MUM MATRIX=S
$PERCEPTION KID STATES=(A, B) LOGITS
W -> B = ETA(1)
$EMISSION MUM
X ~ EXACT
$EMISSION KID
A, B: Z ~ POISSON(THETA(M[STATE]))
$PRIOR
THETA(M) ~ NORMAL((1, THETA(C)), SD=BASE(1))
THETA(V) ~ MVNORMAL((0, 0), VAR=1, CORR=0.5)
THETA(C) ~ UNIFORM(0, 9)
S(|ARM=0) ~ DIRICHLET(THETA(C) * BASE)
BASE ~ DIRICHLET((1, 2), (0, 1))
OMEGA(2) ~ INVWISHART(DF=3, SCALE=(1, 2))
ORDER(THETA(M[1]) < THETA(M[2]))
"""


def refusal(text):
    with pytest.raises(InputError) as caught:
        parse(text, name="bad.mod")
    return caught.value


def recorded_cases():
    base = ""
    for paragraph in Path(__file__).with_name("mistakes.txt").read_text().split("\n\n")[1:]:
        case, *expected = paragraph.splitlines()
        if case.startswith("["):
            base = case[1:-1]
        else:
            text = f"{base} // {case}".replace(" // ", "\n").lstrip()
            yield pytest.param(text, [line.strip() for line in expected], id=case)


@pytest.mark.parametrize(("text", "expected"), list(recorded_cases()))
def test_exact_messages(text, expected):
    found = refusal(text).diagnostics
    assert [f"`{one.where.text}`: {one.message} ({one.hint})" for one in found] == expected


def test_mistakes_are_shown_in_the_order_of_the_file():
    assert str(refusal(f"{GOOD}CL = THETA(1) * &\n  EXP(EPS(3))\n$THETA (1, 0)")) == (
        "bad.mod:6:7: error: EPS(3) has no variance\n"
        "  6 |   EXP(EPS(3))\n"
        "    |       ^^^^^^\n"
        "  hint: $SIGMA stops at EPS(1)\n"
        "\n"
        "bad.mod:7:8: error: the initial estimate 0 is outside its bounds\n"
        "  7 | $THETA (1, 0)\n"
        "    |        ^^^^^^\n"
        "  hint: the order is (lower, initial, upper)"
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (";" * limits.CHARACTERS, "over the limit of 1000000 characters"),
        ("A=1\n" * limits.STATEMENTS, "over the limit of 10000 statements"),
        ("A=" + "1+" * limits.STATEMENT_CHARACTERS, "over the limit of 50000 characters"),
        ("A=" + "(" * 2000 + "1" + ")" * 2000, "nested too deeply"),
        ("A=1" + "+1" * (limits.EXPRESSION_DEPTH + 1), "nested too deeply"),
        ("A=" + "-" * 2000 + "1", "nested too deeply"),
        ("$EST " + "(" * 2000 + ")" * 2000, "nested too deeply"),
        ("IF (X>0) THEN\n" * 2000, "nested over the limit of 100"),
        ("IF (X>0) THEN\n" + "ELSE IF (X>0) THEN\n" * 2000, "nested over the limit of 100"),
        ("$THETA (1)x5000", "over the limit of 5000 values"),
        ("$OMEGA (1)x9999", "over the limit of 500 rows"),
        ("$OMEGA BLOCK(99999) VALUES(1,0)", "99999 is too large"),
        ("$OMEGA BLOCK(1) 1\n$OMEGA BLOCK SAME(1E9)", "1E9 is too large"),
        ("A=THETA(X+1)\n" * 50 + "$THETA (1)x4999", "over 200000 values in all"),
        ("A=THETA(2)\n" * 5000, "stopped after 100 mistakes"),
        ("\0", "not plain text"),
    ],
    ids=lambda value: value[:20],
)
def test_limits(text, message):
    assert message in refusal(GOOD + text).diagnostics[-1].message


def mutated(generator, pieces):
    pieces = list(pieces)
    for _ in range(generator.randint(1, 3)):
        at = generator.randrange(len(pieces))
        strangers = ["", "", "\n", "é", '"', "1E999", "0", "-1", "[", "&", generator.choice(pieces)]
        other = generator.choice([generator.choice(strangers), generator.choice(pieces)])
        pieces[at : at + generator.choice([0, 1, 1, 3])] = [other]
    return "".join(pieces)


@pytest.mark.parametrize("valid", [EVERYTHING, KINETIC, PERCEIVED], ids=lambda text: text[:8])
def test_mutated_models_are_accepted_or_refused_with_a_place_and_a_hint(valid):
    parse(valid)
    generator, pieces = random.Random(1), re.findall(r"\$?\w+|\s+|.", valid)
    for _ in range(70):
        text = mutated(generator, pieces)
        try:
            model = parse(text)
        except InputError as error:
            assert error.diagnostics, text
            for found in error.diagnostics:
                assert found.hint and 0 <= found.where.start <= found.where.end <= len(text), text
        else:
            assert "value=nan" not in repr(model), text
