"""PREDPP's records become compartments, with rate constants or derivatives."""

import numpy as np
import pytest
from pytest import approx

from popmodel.language.operators import ARITHMETIC
from popmodel.language.parse import load, parse
from popmodel.model.diagnostics import InputError
from popmodel.model.expressions import Amount, Builtin, Call, Number, Passed, Pick, Variable
from popmodel.model.statements import Assign, If, Random, Redraw, walk

REST = "$THETA 1\n$OMEGA 1\n$SIGMA 1\n"


def model(subroutines="ADVAN1", pk="K = 1", more="", error="Y = F + EPS(1)"):
    return parse(f"$SUBROUTINES {subroutines}\n$PK\n{pk}\n$ERROR {error}\n{REST}{more}")


def value(node, known):
    match node:
        case Number(number):
            return number
        case Variable(name):
            return known[name]
        case Amount(number):
            return known[number]
        case Pick(index, options):
            return value(options[int(value(index, known)) - 1], known)
        case Call(function, arguments):
            functions = ARITHMETIC | {"INT": int, "MIN": min, "MAX": max}
            return functions[function](*(value(argument, known) for argument in arguments))


def run(block, known):
    for statement in block:
        if isinstance(statement, If):
            run(statement.then if value(statement.condition, known) else statement.otherwise, known)
        else:
            known[statement.target.name] = value(statement.value, known)
    return known


def flows(subroutines, more="", **given):
    pk = "\n".join(f"{name} = {number}" for name, number in given.items())
    found = model(subroutines, pk, more).kinetics.flows
    return {(flow.source, flow.target): value(flow.constant, given) for flow in found}


TWO = {(1, 3): 0.2, (1, 2): 0.3, (2, 1): 0.1}
THREE = {(1, 4): 0.2, (1, 2): 0.3, (2, 1): 0.1, (1, 3): 0.5, (3, 1): 0.05}


def exponents(constants):
    """The decay rates, fastest first, and their shares of a bolus in the central compartment."""
    size = max(target for _, target in constants)
    matrix = np.zeros((size, size))
    for (source, target), constant in constants.items():
        matrix[[target - 1, source - 1], source - 1] += constant, -constant
    roots, vectors = np.linalg.eig(matrix[:-1, :-1])
    order = np.argsort(roots)
    return -roots[order], (vectors[0] * np.linalg.inv(vectors)[:, 0])[order]


def translators():
    (alpha, beta), (a, b) = exponents(TWO)
    two = {"ALPHA": alpha, "BETA": beta}
    three = dict(zip(("ALPHA", "BETA", "GAMMA"), exponents(THREE)[0], strict=True))
    yield 1, 2, 1, "K", "K", [0.2], {(1, 2): 0.2}
    yield 1, 2, 2, "CL V", "CL V", [2, 10], {(1, 2): 0.2}
    yield 3, 4, 1, "K K12 K21", "K K23 K32", [0.2, 0.3, 0.1], TWO
    yield 3, 4, 3, "CL V Q VSS", "CL V Q VSS", [2, 10, 3, 40], TWO
    yield 3, 4, 4, "CL V1 Q V2", "CL V2 Q V3", [2, 10, 3, 30], TWO
    yield 3, 4, 5, "AOB ALPHA BETA", "AOB ALPHA BETA", [a / b, *two.values()], TWO
    yield 3, 4, 6, "ALPHA BETA K21", "ALPHA BETA K32", [*two.values(), 0.1], TWO
    yield 11, 12, 1, "K K12 K21 K13 K31", "K K23 K32 K24 K42", list(THREE.values()), THREE
    yield 11, 12, 4, "CL V1 Q2 V2 Q3 V3", "CL V2 Q3 V3 Q4 V4", [2, 10, 3, 30, 5, 100], THREE
    names = "ALPHA BETA GAMMA"
    yield 11, 12, 6, f"{names} K21 K31", f"{names} K32 K42", [*three.values(), 0.1, 0.05], THREE


@pytest.mark.parametrize("case", list(translators()), ids=lambda case: f"{case[0]}-{case[2]}")
def test_every_trans_of_one_system_gives_the_same_rate_constants(case):
    direct, oral, trans, names, oral_names, values, expected = case
    given = dict(zip(names.split(), values, strict=True))
    assert flows(f"ADVAN{direct} TRANS{trans}", **given) == approx(expected)
    given = dict(zip(oral_names.split(), values, strict=True))
    shifted = {(1, 2): 7} | {(a + 1, b + 1): constant for (a, b), constant in expected.items()}
    assert flows(f"ADVAN={oral}, TRANS=TRANS{trans}", KA=7, **given) == approx(shifted)


def test_a_general_linear_model_takes_its_flows_from_names():
    found = flows("ADVAN5", "$MODEL NCOMP=10", K12=1, K2T10=2, K100=3, K311=4, K33=5, K1=6, K990=7)
    assert found == {(1, 2): 1, (2, 10): 2, (10, 11): 3, (3, 11): 4}


def test_advan10_saturates():
    (derivative,) = model("ADVAN10", "VM = 1\nKM = 1").kinetics.derivatives
    assert value(derivative, {"VM": 6, "KM": 2, 1: 1}) == -2


def test_additional_parameters_belong_to_their_compartments():
    names = ("K", "KA", "SC", "F1", "ALAG1", "R2", "D1", "A_0(2)", "F3", "S0", "MTIME(2)")
    kinetics = model("ADVAN2", "\n".join(f"{name} = 1" for name in names)).kinetics
    depot, central = kinetics.compartments
    found = central.scale, depot.bioavailability, depot.lag, central.rate, depot.duration
    found += central.initial_amount, kinetics.output_fraction, kinetics.output_scale
    assert tuple(x.name for x in (*found, kinetics.model_times[1])) == names[2:]
    assert (depot.scale, kinetics.model_times[0].value, kinetics.pk_calls) == (None, 0, -2)
    assert (kinetics.default_dose, kinetics.default_observation) == (1, 2)


@pytest.mark.parametrize(
    ("listed", "names", "defaults"),
    [
        ("COMP(1ST) COMP (2ND, DEFOBS)", ["1ST", "2ND"], (1, 2)),
        ("COMP=CENTRAL COMP = DEPOT", ["CENTRAL", "DEPOT"], (2, 1)),
        ("NCM=3 COMP=(NODOSE) COMP=('a b')", ["COMP1", "A B", "COMP3"], (2, 1)),
        ("COMP=(DEPOT) COMP=(X DEFDOS INITIALOFF)", ["DEPOT", "X"], (2, 1)),
    ],
)
def test_compartments_need_no_equals_sign_and_may_start_with_a_digit(listed, names, defaults):
    kinetics = model("ADVAN7", "K10 = 1", f"$MODEL {listed}").kinetics
    assert [one.name for one in kinetics.compartments] == names
    assert (kinetics.default_dose, kinetics.default_observation) == defaults


def test_equations_can_name_compartments_and_pass_variables_on():
    des = "$MODEL COMP=GUT COMP=AUC\n$TOL ANRD(1)=7 ANRD(2)=9\n$DES C = A(GUT) * T\nDADT(AUC) = C"
    found = model("ADVAN13 TOL 5", "MTIME(1) = 2", des, "Y = C + MPAST(1) + EPS(1)")
    kinetics = found.kinetics
    assert (kinetics.derivatives[0].value, kinetics.derivatives[1].name) == (0, "DADT(2)")
    amount, time = kinetics.des[0].value.arguments
    assert (amount.compartment, time.name) == (1, "T")
    assert (kinetics.digits, kinetics.absolute_digits) == (5, 9)
    assert any(isinstance(node, Passed) for node in walk(found.pred))


@pytest.mark.parametrize(
    ("pk", "error", "calls"),
    [
        ("CALLFL = 1", "(ONLY OBSERVATIONS)", (1, 0)),
        ("(NEW TIME)\nCOMRES=-1", "(CALLFL=1)\n", (0, 1)),
        ("(NONEVENT)", "(EVERY EVENT)\n", (-2, -1)),
    ],
)
def test_calling_protocols(pk, error, calls):
    kinetics = model(pk=f"{pk}\nK = 1", error=f"{error} Y = F + EPS(1)").kinetics
    assert (kinetics.pk_calls, kinetics.error_calls) == calls


def test_f_is_the_prediction_from_error_on():
    found = model(pk="F = 1\nK = F", error="X = F\nY = X + EPS(1)")
    assert isinstance(found.kinetics.pk[1].value, Variable)
    assert isinstance(found.pred[0].value, Builtin)
    changed = model(error="F = 2 * F\nY = F + EPS(1)").pred
    assert isinstance(changed[0].value, Builtin) and changed[0].target == changed[1].target


def test_amounts_drive_a_chain_without_error():
    found = parse(
        f"$PK K = THETA(1)\n{REST}$STATES 2\n$INITIAL\n1 = 1\n"
        "$TRANSITION RATES\n1 -> 2 = A(1) * T\n$EMISSION\nX ~ POISSON(F + K)"
    )
    assert found.y is None and found.kinetics.advan == 1


def test_solver_limits_and_standard_includes_are_unused():
    pk = '"FIRST\n" USE PRDATA, ONLY: MXSTEP=>MXSTP01\n" MXSTEP=2147483647 ! more\n'
    found = model(pk=pk + "INCLUDE c:\\nm\\nonmem_reserved_general\nK = 1")
    assert found.unused_options == ("$PK verbatim solver limits", "INCLUDE nonmem_reserved_general")


def test_included_code_is_spliced_in_and_keeps_its_own_places(tmp_path):
    (tmp_path / "Part one.txt").write_text("; shared\nB = A\n")
    (path := tmp_path / "m.mod").write_text(
        f'$PRED\nA = 1\n$INCLUDE "Part one.txt"\nY = B + EPS(1)\n{REST}'
    )
    assert [str(line.span) for line in load(path).pred][1:] == ["Part one.txt:2:1", f"{path}:4:1"]
    for text, message in (("INCLUDE Part one.txt", "nested over"), ("$THETA 1", "cannot be incl")):
        (tmp_path / "Part one.txt").write_text(text)
        with pytest.raises(InputError, match=message):
            load(path)


def test_a_mixture_keeps_its_variables_apart():
    mix = "$MIX NSPOP = 2\nK = THETA(1)\nP(1) = K\nP(2) = 1 - K"
    found = model(pk="K = MIXP(2) * MIXNUM", more=mix)
    assert [share.name for share in found.mixture.shares] == ["P(1)", "P(2)"]
    assert found.mixture.code[1].target != found.kinetics.pk[0].target
    assert found.kinetics.pk[0].value.arguments[0] == found.mixture.shares[1]


def test_computed_indices_write_and_read_one_element():
    pk = "I = 2\nZ(1,3) = 4\nZ(I,1) = 5\nZ(I,I) = Z(I-1,3) + Z(I,1)\nK = Z(2,2)"
    known = {f"Z({i},{j})": 0 for i in (1, 2) for j in (1, 2, 3)}
    run(model(pk=pk, more="$ABBR DECLARE Z(2,3)").kinetics.pk, known)
    assert list(known.values())[:6] == [0, 0, 4, 5, 9, 0] and known["K"] == 9


def test_initialisation_opens_the_record_and_runs_once():
    pk = "K = N\nIF (ICALL == 2) THEN\nM = 1\nELSE IF (ICALL <= 1) THEN\nN = 3\nENDIF"
    first = model(pk=pk).kinetics.pk[0]
    assert (first.condition.arguments[0].name, first.then[0].target.name) == ("NEWIND", "N")
    with pytest.raises(InputError, match="under ICALL 0 or 1"):
        model(pk="K = 1\nIF (K > 0) THEN\nIF (ICALL == 1) N = 3\nENDIF")


def test_simulation_can_draw_again_in_a_loop():
    loop = "DO WHILE (ETA(1) > R)\nCALL SIMETA(ETA)\nCALL RANDOM(2, R)\nENDDO"
    block = model(pk=f"IF (ICALL == 4) THEN\n{loop}\nENDIF\nK = 1").kinetics.pk[0].then[0].body
    assert [type(statement) for statement in block] == [Redraw, Random]


def test_tables_list_diagnostics_and_typical_values():
    error = "IF (COMACT == 1) TYP = F\nY = F + EPS(1)"
    found = model(more="$TABLE CWRES TYP NPDE CIPREDI NOAPPEND ESAMPLE=50", error=error)
    (table,) = found.tables
    assert [item for _, item in table.items if isinstance(item, str)] == [
        "CWRES",
        "NPDE",
        "CIPREDI",
    ]
    assert (table.typical, table.samples, type(found.pred[0])) == ((1,), 50, Assign)


def test_with_one_subject_the_etas_are_residual_errors():
    found = parse("$PRED Y = THETA(1) + ETA(1) * OMEGA(1,1)\n$THETA 1\n$OMEGA 0.3\n$COV")
    assert (found.parameters.omega, found.parameters.sigma[0].values) == ((), (0.3,))
    assert "Eps(number=1), Covariance(matrix='SIGMA'" in repr(found.pred)
    assert found.covariance.matrix == "R" and len(found.notes) == 1
