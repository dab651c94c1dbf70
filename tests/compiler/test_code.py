"""Abbreviated code means what it does in NM-TRAN."""

import math

import numpy as np
import pytest
from helpers import assert_gradient_matches_differences, design, engine_of, log_likelihoods, refusal
from pytest import approx
from scipy import special, stats

from popmodel.model.expressions import Variable


def model(code):
    return f"$THETA 0.6 1.5\n$OMEGA 0.1 0.1\n$PRED\n{code}\n$EMISSION\nDV ~ LOGLIK(R)"


def results(code, data, etas=0.0):
    """R on each record."""
    engine = engine_of(model(code), data.assign(DV=1.0))
    values, name = engine.model.parameters.values, Variable("R", span=None)
    return engine.tabulate([name], values, engine.zero_etas() + etas)[:, 0]


FUNCTIONS = {
    "LOG(X) + LOG10(X) + SQRT(X)": lambda x: math.log(x) + math.log10(x) + math.sqrt(x),
    "SIN(X) + COS(2*X) + TAN(X)": lambda x: math.sin(x) + math.cos(2 * x) + math.tan(x),
    "ASIN(X) + 2*ACOS(X) + ATAN(X)": lambda x: math.asin(x) + 2 * math.acos(x) + math.atan(x),
    "ABS(-X) + INT(-7*X) + MOD(-7, X)": lambda x: x + int(-7 * x) + math.fmod(-7, x),
    "MIN(X, 2, 3*X) + MAX(X, 0.1)": lambda x: 2 * x,
    "PHI(X) + PROBIT(X) + GAMLN(X)": lambda x: special.ndtr(x) + special.ndtri(x) + math.lgamma(x),
    "LOGIT(X) + EXPIT(-X)": lambda x: special.logit(x) + special.expit(-x),
    "X**X + (-X)**3 + 2**X**2 + (X - X)**X": lambda x: x**x - x**3 + 2 ** (x**2),
    "PLOG(X) + PSQRT(-X) + PDZ(X) + PNG(-X) + PHE(999*X)": lambda x: math.log(x) + 1 / x + 100,
}


@pytest.mark.parametrize("expression", FUNCTIONS)
def test_a_function_has_its_value_and_its_slope(expression):
    text, data = model(f"X = THETA(1) * EXP(ETA(1))\nR = {expression}"), design(1, 1, DV=1.0)
    expected = FUNCTIONS[expression](0.6 * math.exp(0.2))
    assert log_likelihoods(text, data, 0.2) == approx(expected, rel=1e-13)
    engine = engine_of(text, data)
    assert_gradient_matches_differences(engine, engine.zero_etas() + 0.2)


def test_arithmetic_on_data_is_exact():
    data = design(1, 300)
    found = results("R = INT(TIME * 49 / 49) + INT(LOG10(10**3)) + MOD(TIME, 7)", data)
    assert found.tolist() == (data.TIME + 3 + data.TIME % 7).tolist()


def test_an_ordinary_variable_keeps_its_value_and_a_random_one_becomes_zero():
    code = """
    IF (DOSE.GT.0) LAST = DOSE
    IF (DOSE.GT.0) SHIFT = ETA(1)
    R = LAST + SHIFT
    """
    found = results(code, design(2, 3, DOSE=[5, 0, 7, 0, 3, 0]), etas=0.5)
    assert found.tolist() == [5.5, 5, 7.5, 7, 3.5, 3]


def test_a_parameter_left_over_from_the_subject_before_is_refused():
    text = model("IF (DOSE.GT.0) LAST = THETA(1)\nR = -LAST**2 - ETA(1)**2")
    message = refusal(text, design(2, 2, DOSE=[1, 0, 0, 1], DV=1.0))
    assert "LAST is used for a subject before it is set" in message


def test_previous_skips_missing_values_and_starts_anew_for_each_subject():
    text = "$THETA 0.5\n$EMISSION\nDV ~ NORMAL(THETA(1) * PREVIOUS(DV, FIRST=8), SD=1)"
    data = design(2, 3, DV=[1, np.nan, 2, 3, 4, 5])
    expected = [stats.norm.logpdf([1, 2], [4, 0.5]), stats.norm.logpdf([3, 4, 5], [4, 1.5, 2])]
    assert log_likelihoods(text, data) == approx([sum(terms) for terms in expected])


def test_a_recursion_across_records_has_its_value_and_its_gradient():
    code = """
    IF (NEWIND.NE.2) LEVEL = THETA(2) + ETA(2)
    LEVEL = LEVEL * THETA(1) * EXP(ETA(1)) + DOSE
    IF (LEVEL.GT.1) THEN
      R = -LOG(LEVEL - 1)
    ELSE
      R = SQRT(1 - LEVEL)
    ENDIF
    """
    data = design(2, 3, DOSE=[0, 2, 0, 1, 0, 0], DV=1.0)
    expected = []
    for doses in ([0, 2, 0], [1, 0, 0]):
        level, total = 1.4, 0
        for dose in doses:
            level = level * 0.6 * math.exp(-0.1) + dose
            total += -math.log(level - 1) if level > 1 else math.sqrt(1 - level)
        expected.append(total)
    assert log_likelihoods(model(code), data, -0.1) == approx(expected)
    engine = engine_of(model(code), data)
    assert_gradient_matches_differences(engine, engine.zero_etas() - 0.1)


def test_lanes_leave_nested_loops_at_their_own_turns():
    code = """
    R = 0
    X = 5 * THETA(2) * EXP(ETA(1))
    DO WHILE (X.GT.1)
      I = 0
      DO WHILE (I.LT.TIME + 1)
        I = I + 1
        R = R + X**I * ETA(2)
      ENDDO
      X = X * THETA(1)
    ENDDO
    """
    engine = engine_of(model(code), design(1, 2, DV=1.0))
    etas = np.random.default_rng(1).normal(size=(1, 2, 16))

    def expected(first, second):
        x, total = 7.5 * math.exp(first), 0
        while x > 1:
            total, x = total + (2 * x + x * x) * second, 0.6 * x
        return total

    found = engine.value.run(engine.model.parameters.values, etas)[0].ravel()
    assert found == approx([expected(*pair) for pair in etas[0].T])
    assert_gradient_matches_differences(engine, engine.zero_etas() + 0.3)


def test_a_loop_that_never_ends_is_refused():
    text = model("R = ETA(1)\nDO WHILE (R.LT.1)\nR = R - THETA(1)\nENDDO")
    assert "DO WHILE has not ended after 100000 turns" in refusal(text, design(1, 1, DV=1.0))


def test_y_is_linearised_in_eps_and_f_flag_switches_its_meaning():
    text = """
    $INPUT ID DV TYPE
    $PRED
      F = THETA(1) + ETA(1)
      F_FLAG = TYPE
      IF (TYPE.EQ.0) Y = F * EXP(EPS(1)) + EPS(2)
      IF (TYPE.EQ.1) Y = 1 / F
      IF (TYPE.EQ.2) Y = F
    $THETA 3
    $OMEGA 0.1
    $SIGMA BLOCK(2) 0.04 0.01 0.2
    """
    data = {"ID": [1, 2, 3], "DV": 2.5, "TYPE": [0, 1, 2]}
    sd = math.sqrt(16 * 0.04 + 8 * 0.01 + 0.2)
    expected = [stats.norm.logpdf(2.5, 4, sd), math.log(1 / 4), -2]
    assert log_likelihoods(text, data, 1.0) == approx(expected)


def random_code(rng, depth=0):
    """Statements as abbreviated code and as Python, over variables that are all set before."""

    def term():
        return str(rng.choice(["A", "B", "C", "X", "W", "THETA(1)", "ETA(1)", "ETA(2)", "0.7"]))

    fortran, python = [], []
    for _ in range(rng.integers(2, 5)):
        if depth < 2 and rng.random() < 0.4:
            left, right = term(), f"{term()} * 0.83 + 0.01"
            arms = [random_code(rng, depth + 1) for _ in range(2)]
            fortran += [f"IF ({left} > {right}) THEN", *arms[0][0], "ELSE", *arms[1][0], "ENDIF"]
            indented = [[f"    {line}" for line in arm[1]] for arm in arms]
            python += [f"if {left} > {right}:", *indented[0], "else:", *indented[1]]
        else:
            form = rng.choice(["{} * {} - {}", "SIN({} + {}) * {}", "{} / (2 + SIN({})) + {}"])
            line = f"{rng.choice(list('ABC'))} = SIN({form.format(term(), term(), term())})"
            fortran.append(line)
            python.append(line)
    return fortran, python


@pytest.mark.parametrize("seed", range(12))
def test_staging_and_branching_leave_random_code_unchanged(seed):
    rng = np.random.default_rng(seed)
    fortran, python = random_code(rng)
    start = ["IF (NEWIND.NE.2) A = THETA(2)", "A = A + 0", "B = X", "C = W"]
    text = model("\n".join([*start, *fortran, "R = A + 2 * B + 3 * C"]))
    data = design(2, 4, DV=1.0, X=rng.normal(size=8), W=np.repeat(rng.normal(size=2), 4))
    etas, expected = rng.normal(size=(2, 2)), []
    for (_, rows), own in zip(data.groupby("ID"), etas, strict=True):
        names = {"SIN": math.sin, "THETA": lambda k: 0.6, "ETA": dict(enumerate(own, 1)).get}
        names |= {"A": 1.5, "R": 0}
        for x, w in zip(rows.X, rows.W, strict=True):
            names |= {"X": x, "W": w, "B": x, "C": w}
            exec("\n".join([*python, "R += A + 2 * B + 3 * C"]), names)
        expected.append(names["R"])
    assert log_likelihoods(text, data, etas) == approx(expected, abs=1e-11)
    assert_gradient_matches_differences(engine_of(text, data), etas)


@pytest.mark.parametrize(
    ("code", "centred"),
    [
        ("R = THETA(1) * (W / 70)**THETA(2) * EXP(ETA(1))", [0, 1]),
        ("R = EXPIT(LOGIT(THETA(1)) - ETA(1) + X - THETA(2) * W)", [0, 1]),
        ("R = EXP(THETA(1) + ETA(1)) + THETA(2) * X + ETA(2)", [0]),
        ("R = EXP(THETA(1) + ETA(1)) * SIN(THETA(1) * X) + 1 / (EXP(ETA(2)) / THETA(2))", [1]),
        ("R = THETA(1) * (1 + ETA(1))", []),
    ],
)
def test_theta_plus_eta_is_found_without_mu(code, centred):
    engine = engine_of(model(code), design(2, 2, DV=1.0, X=[1, 2, 3, 4], W=[1, 1, 2, 2]))
    values, zeros = engine.model.parameters.values, engine.zero_etas()
    moved = values.copy()
    moved[centred] *= 1.3
    undone = engine.shifts(values)[0] - engine.shifts(moved)[0]

    assert engine.centred.tolist() == centred
    assert engine.log_likelihoods(moved, undone) == approx(engine.log_likelihoods(values, zeros))
