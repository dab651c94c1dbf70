"""Abbreviated code resolves to the statements and expressions that NM-TRAN would run."""

import ast
from dataclasses import fields

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from popmodel.language import limits
from popmodel.language.parse import parse
from popmodel.model.diagnostics import InputError
from popmodel.model.expressions import Call, Column, Located, Number, Variable

PARAMETERS = """
$THETA CL=1 B=[2, 3] 4
$OMEGA CL=0.1
$OMEGA BLOCK(1) IOV=[0.2]
$OMEGA BLOCK SAME
$SIGMA ADD=1
$PMATRIX M ARM=0 FIX
  0.5 0.5
$PMATRIX M ARM=1 FIX
  0.4 0.6
"""


def pred(code, records="", **options):
    return parse(f"{PARAMETERS}{records}\n$PRED\n{code}\nY = EPS(1)", **options).pred[:-1]


def shown(node):
    """A compact text: operators first, variables in lower case and columns in upper case."""
    match node:
        case Number(value):
            return f"{value:g}"
        case Variable(name):
            return name.lower()
        case Column(name):
            return name
        case Call(function, arguments):
            return f"({function} {' '.join(map(shown, arguments))})"
        case tuple():
            return f"[{', '.join(map(shown, node))}]"
        case Located():
            parts = (shown(getattr(node, part.name)) for part in fields(node)[1:])
            return f"{type(node).__name__}({', '.join(parts)})"
    return str(node)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-2**2", "(NEG (** 2 2))"),
        ("2**3**2", "(** 2 (** 3 2))"),
        ("A-B-C", "(- (- A B) C)"),
        ("A/B*C", "(* (/ A B) C)"),
        ("A*-B**-1", "(* A (NEG (** B (NEG 1))))"),
        ("+1D3 + 1.d-1 + .5E+1 + 2.", "(+ (+ (+ 1000 0.1) 5) 2)"),
        ("1 + & ; why\n ; more\n 2", "(+ 1 2)"),
        ("dexp(DLOG(dsqrt(DABS(a))))", "(EXP (LOG (SQRT (ABS A))))"),
        ("MAX(1, 2, MOD(3, 4))", "(MAX 1 2 (MOD 3 4))"),
        ("THETA(CL) + ETA(CL) + EPS(ADD)", "(+ (+ Theta(1) Eta(1)) Eps(1))"),
        ("THETA(B[2]) + THETA(2+2) + ERR(1)", "(+ (+ Theta(3) Theta(4)) Eps(1))"),
        ("THETA(B[PERIOD])", "Pick(PERIOD, [Theta(2), Theta(3)])"),
        ("ETA(IOV[OCC])", "Pick(OCC, [Eta(2), Eta(3)])"),
        ("ETA(OCC + 1)", "Pick((+ OCC 1), [Eta(1), Eta(2), Eta(3)])"),
        ("OMEGA(1,2) + SIGMA(ADD)", "(+ Covariance(OMEGA, 2, 1) Covariance(SIGMA, 1, 1))"),
        ("M(1,K) + M(1,2|ARM=1)", "(+ Probability(M, 1, K, None) Probability(M, 1, 2, 1.0))"),
        ("PREVIOUS(DV, FIRST=BASE)", "Previous(DV, BASE)"),
        ("NEWIND + IREP", "(+ Builtin(NEWIND) Builtin(IREP))"),
    ],
)
def test_expression(text, expected):
    assert shown(pred(f"X = {text}")[0].value) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1.EQ.X", "(== 1 X)"),
        ("X.GT..5", "(> X 0.5)"),
        ("1..NE.1.E2", "(/= 1 100)"),
        ("X/=1.OR.X<=2.AND.X>=3", "(OR (/= X 1) (AND (<= X 2) (>= X 3)))"),
        (".NOT.X.EQN.1.and.(X.lt.2)", "(AND (NOT (== X 1)) (< X 2))"),
        ("(X+1)>-2", "(> (+ X 1) (NEG 2))"),
    ],
)
def test_condition(text, expected):
    assert shown(pred(f"IF ({text}) A = 1")[0].condition) == expected


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (
            "IF (X>0) THEN\nA=1\nELSEIF (X>1) THEN\nA=2\nELSE\nA=3\nEND IF\nB=A",
            "If((> X 0), [Assign(a, 1)], [If((> X 1), [Assign(a, 2)], [Assign(a, 3)])]), "
            "Assign(b, a)",
        ),
        (
            "I=1\nDOWHILE (I<2)\nI=SIGMA(1)*EPS(I)\nENDDO",
            "Assign(i, 1), "
            "While((< i 2), [Assign(i, (* Covariance(SIGMA, 1, 1) Pick(i, [Eps(1)])))])",
        ),
        ("IF (X<0) EXIT 1 20", "If((< X 0), [Exit()], [])"),
        ("A = B\nB = DV", "Assign(a, b), Assign(b, DV)"),
        ("IF (ICALL.EQ.4) DV = 1", "If((== Builtin(ICALL) 4), [Assign(DV, 1)], [])"),
        ("IF (ICALL/=4) THEN\nELSE\nDV=1\nENDIF", "If((/= Builtin(ICALL) 4), [], [Assign(DV, 1)])"),
        ("MU_1 = 1\nMU_CL = 2", "Assign(mu_1, 1), Assign(mu_cl, 2)"),
    ],
)
def test_statements(code, expected):
    assert shown(pred(code)) == f"[{expected}]"


@pytest.mark.parametrize(
    "name", ["GAMMA", "SD", "LOGIT", "STATE", "NORMAL", "EXIT", "THEN", "CALL", "PRINT", "IFX"]
)
def test_no_added_name_is_reserved(name):
    code = pred(f"{name} = 1\nIF ({name} > 0) {name} = LOGIT({name})")
    own = name.lower()
    assert shown(code[1]) == f"If((> {own} 0), [Assign({own}, (LOGIT {own}))], [])"


def test_output_and_finalisation_are_listed_and_never_run():
    model = parse("""
        $PRED
        IF (NEWIND.EQ.0) WRITE (50,*) 'a;b', THETA(1)
        PRINT *, Y
        IF (ICALL.EQ.3) BIAS = 1
        Y = EPS(1)
        $SIGMA 1
    """)
    assert shown(model.pred) == "[Assign(y, Eps(1))]"
    assert model.unused_options == ("$PRED WRITE", "$PRED PRINT", "$PRED ICALL=3")


@pytest.mark.parametrize(
    ("simulation", "normal", "declared"),
    [("$SIM (1) (2 UNI)", False, True), ("$SIM (1) (2)", True, True), ("", False, False)],
)
def test_random_takes_its_kind_from_its_source(simulation, normal, declared):
    [draw] = pred("IF (ICALL.EQ.4) CALL RANDOM (2,R)", simulation)[0].then
    assert (draw.target.name, draw.normal, draw.declared) == ("R", normal, declared)


@pytest.mark.parametrize(
    ("options", "code", "expected"),
    [
        ("REPLACE ETA_V=ETA(2)", "X = ETA_V + ETA_VC", "x, (+ Eta(2) ETA_VC)"),
        ("REPLACE THETA(A,V)=THETA(4,2)", "X = THETA(V) - THETA(A)", "x, (- Theta(2) Theta(4))"),
        (
            "REPLACE ETA(OCC_V)=ETA(3,2)",
            "X = ETA(OCC_V)",
            "x, Pick((+ (MIN (MAX (INT OCC) 0) 3) 1), [0, Eta(3), Eta(2), 0])",
        ),
        ("REPLACE K=KE", "K = 1", "ke, 1"),
        ("PROTECT", "X = LOG(A)/B**C", "x, (* (PLOG A) (PDZ (** (PZR B) C)))"),
        ("DECLARE INTEGER I", "I = I/2", "i, (INT (/ i 2))"),
        ("DECLARE DOWHILE I", "I = I/I*A", "i, (INT (* (INT (/ i i)) A))"),
    ],
)
def test_abbreviated_record(options, code, expected):
    assert shown(pred(code, f"$ABBR {options}")) == f"[Assign({expected})]"


def test_synonyms_resolve_to_the_reserved_name():
    code = pred("X = TAD + TIME + CP", "$INPUT ID TAD=TIME DV=CP ARM")
    assert shown(code[0].value) == "(+ (+ TIME TIME) DV)"


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("WT = 1\nX = WT", "Assign(x, wt)"),
        ("IF (DV>0) THEN\nWT=1\nELSE\nWT=2\nENDIF\nX = WT", "Assign(x, wt)"),
        ("IF (ICALL==4) WT = 1\nX = WT", "Assign(x, WT)"),
        ("WT = WT/70", "WT is both a column and a variable"),
        ("IF (DV>0) WT = 1\nX = WT", "WT is both a column and a variable"),
        ("TIME = 1", "TIME is a data item, so it cannot be assigned"),
        ("X = AGE", "AGE is neither a variable nor a column"),
    ],
)
def test_names_against_a_header(code, expected):
    try:
        outcome = shown(pred(code, columns=lambda _: ["TIME", "DV", "WT", "ARM"])[-1])
    except InputError as error:
        outcome = " & ".join(found.message for found in error.diagnostics)
    assert outcome == expected


def test_the_deepest_model_that_the_limits_allow_is_read():
    depth = limits.EXPRESSION_DEPTH
    brackets = depth // limits.BRACKET_DEPTH
    inner = f"A = 1{'+1' * depth}\nB = {'EXP(' * brackets}1{')' * brackets}\n"
    code = "IF (X>0) THEN\n" * limits.BLOCK_DEPTH + inner + "ENDIF\n" * limits.BLOCK_DEPTH
    block = pred(code, "$ABBR REPLACE Z=X")
    for _ in range(limits.BLOCK_DEPTH):
        block = block[0].then
    assert [statement.target.name for statement in block] == ["A", "B"]


def combined(parts):
    pairs = st.tuples(parts, st.sampled_from(["+", "-", "*", "/", "**"]), parts).map("".join)
    return pairs | pairs | parts.map("({})".format) | parts.map("-{}".format)


ARITHMETIC = st.recursive(st.sampled_from(["1.5", "2.", ".25", "3E0"]), combined, max_leaves=8)
COMPARISON = st.tuples(ARITHMETIC, st.sampled_from(["<", ">="]), ARITHMETIC).map("".join)
LOGIC = st.recursive(
    COMPARISON,
    lambda parts: (
        st.tuples(parts, st.sampled_from([" and ", " or "]), parts).map("".join)
        | parts.map("not {}".format)
        | parts.map("({})".format)
    ),
    max_leaves=4,
)
PYTHON = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**", ast.USub: "NEG"},
    **{ast.Lt: "<", ast.GtE: ">=", ast.And: "AND", ast.Or: "OR", ast.Not: "NOT"},
}


def shown_by_python(node):
    match node:
        case ast.Constant(value):
            return f"{value:g}"
        case ast.UnaryOp(op, operand):
            return f"({PYTHON[type(op)]} {shown_by_python(operand)})"
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
            return f"({PYTHON[type(op)]} {shown_by_python(left)} {shown_by_python(right)})"
        case ast.BoolOp(op, [*lefts, right]):
            left = ast.BoolOp(op, lefts) if len(lefts) > 1 else lefts[0]
            return shown_by_python(ast.BinOp(left, op, right))


@settings(max_examples=200, derandomize=True, database=None, deadline=None)
@given(LOGIC)
def test_operators_group_as_in_python_whose_precedence_is_fortrans(text):
    fortran = text.replace(" and ", ".AND.").replace(" or ", ".OR.").replace("not ", ".NOT.")
    model = parse(f"$PRED IF ({fortran.replace('<', '.LT.')}) Y = EPS(1)\n$SIGMA 1")
    assert shown(model.pred[0].condition) == shown_by_python(ast.parse(text, mode="eval").body)
