"""Every ADVAN and TRANS, given one system in each one's own parameters."""

import numpy as np
import pytest
from kinetics.reference import System, amounts, dose, predicted, records
from pytest import approx
from scipy.integrate import solve_ivp

K, KA, V = 0.3, 1.1, 8.0
OUT, BACK = (0.5, 0.2), (0.4, 0.15)  # To and from each peripheral compartment.


def matrix(peripherals, depot):
    """Columns are sources. The order is depot, central, peripherals."""
    flows = np.zeros((peripherals + 2, peripherals + 2))
    flows[1, 0], flows[2:, 1], flows[1, 2:] = KA, OUT[:peripherals], BACK[:peripherals]
    flows -= np.diag(flows.sum(axis=0))
    flows[1, 1] -= K
    return flows if depot else flows[1:, 1:]


def exponents(peripherals):
    rates = np.sort(-np.linalg.eigvals(matrix(peripherals, False)))[::-1]
    return dict(zip(("ALPHA", "BETA", "GAMMA"), rates, strict=False))


def named(names, *values):
    return dict(zip(names.split(), values, strict=True))


CL, (Q, Q_DEEP), (VP, VP_DEEP) = K * V, V * np.array(OUT), V * np.divide(OUT, BACK)
TWO, THREE = exponents(1), exponents(2)
AOB = (TWO["ALPHA"] - BACK[0]) / (BACK[0] - TWO["BETA"])
LIBRARY = {
    (1, 1): {"K": K},
    (1, 2): {"CL": CL, "V": V},
    (2, 1): {"K": K},
    (2, 2): {"CL": CL, "V": V},
    (3, 1): named("K K12 K21", K, OUT[0], BACK[0]),
    (3, 3): named("CL V Q VSS", CL, V, Q, V + VP),
    (3, 4): named("CL V1 Q V2", CL, V, Q, VP),
    (3, 5): {"AOB": AOB, **TWO},
    (3, 6): {"K21": BACK[0], **TWO},
    (4, 1): named("K K23 K32", K, OUT[0], BACK[0]),
    (4, 3): named("CL V Q VSS", CL, V, Q, V + VP),
    (4, 4): named("CL V2 Q V3", CL, V, Q, VP),
    (4, 5): {"AOB": AOB, **TWO},
    (4, 6): {"K32": BACK[0], **TWO},
    (11, 1): named("K K12 K13 K21 K31", K, *OUT, *BACK),
    (11, 4): named("CL V1 Q2 V2 Q3 V3", CL, V, Q, VP, Q_DEEP, VP_DEEP),
    (11, 6): named("K21 K31", *BACK) | THREE,
    (12, 1): named("K K23 K24 K32 K42", K, *OUT, *BACK),
    (12, 4): named("CL V2 Q3 V3 Q4 V4", CL, V, Q, VP, Q_DEEP, VP_DEEP),
    (12, 6): named("K32 K42", *BACK) | THREE,
}
DATA = records(dose(0, 100), 0.5, dose(2, 60, RATE=20), 3, 8, dose(9, 50, SS=2, II=6), 10, 30)
MODEL = "$MODEL COMP=(GUT, DEFDOSE) COMP=(BLOOD, DEFOBS) COMP=TISSUE"


def model(subroutines, parameters, des=""):
    code = "\n".join(f"{name} = THETA({k})" for k, name in enumerate(parameters, 1))
    thetas = " ".join(repr(float(value)) for value in parameters.values())
    tail = f"$ERROR\nY = F + EPS(1)\n$THETA {thetas}\n$SIGMA 1"
    return f"$SUBROUTINES {subroutines}\n$PK\n{code}\n{des}\n{tail}"


def expected(peripherals, depot):
    change = matrix(peripherals, depot)
    return amounts(DATA, lambda _: System(change, len(change)), history=400)[:, int(depot)]


@pytest.mark.parametrize(("advan", "trans"), LIBRARY)
def test_a_library_model_is_its_matrix_exponential(advan, trans):
    depot, peripherals = advan % 2 == 0, {1: 0, 2: 0, 3: 1, 4: 1}.get(advan, 2)
    parameters = LIBRARY[advan, trans] | ({"KA": KA} if depot else {})
    found = predicted(model(f"ADVAN{advan} TRANS{trans}", parameters), DATA)
    assert found == approx(expected(peripherals, depot), rel=1e-9)


@pytest.mark.parametrize(("advan", "names"), [(5, "K12 K20 K23 K32"), (7, "K1T2 K2T0 K2T3 K3T2")])
def test_a_general_linear_model_is_too(advan, names):
    text = model(f"ADVAN{advan}\n{MODEL}", named(names, KA, K, OUT[0], BACK[0]))
    assert predicted(text, DATA) == approx(expected(1, True), rel=1e-9)


@pytest.mark.parametrize(("advan", "digits"), [(6, 6), (8, 6), (9, 6), (13, 9), (14, 9)])
def test_differential_equations_are_solved_to_their_tolerance(advan, digits):
    des = """$DES
        DADT(1) = -KA * A(1)
        DADT(2) = KA * A(1) - (KE + KO) * A(2) + KB * A(3)
        DADT(3) = KO * A(2) - KB * A(3)"""
    parameters = named("KA KE KO KB", KA, K, OUT[0], BACK[0])
    found = predicted(model(f"ADVAN{advan} TOL={digits}\n{MODEL}", parameters, des), DATA)
    assert found == approx(expected(1, True), rel=5 * 10.0**-digits)


def test_michaelis_menten_elimination_reaches_its_steady_states():
    data = records(
        *(dose(0, 100), 2, 9, dose(10, 60, SS=1, II=6), 12, 15),
        *(dose(20, 60, SS=1, II=6, RATE=7), 21, 25, dose(30, 0, SS=1, RATE=15), 31),
    )
    system = System(lambda a: -20 * a / (30 + a), 1)
    found = predicted(model("ADVAN10", {"VM": 20, "KM": 30}), data)
    assert found == approx(amounts(data, lambda _: system, history=500)[:, 0], rel=2e-5)


@pytest.mark.parametrize("apart", [0, 1e-13, 1e-8])
def test_equal_absorption_and_elimination_rates_give_the_limit_and_its_slope(apart):
    text = f"""$SUBROUTINES ADVAN2
        $PK
        K = THETA(1)
        KA = THETA(2) * EXP(ETA(1))
        $ERROR
        Y = F + EPS(1)
        $THETA 0.3 {0.3 + apart!r}
        $OMEGA 0.1
        $SIGMA 1"""
    data = records(dose(0, 100), 1, 5, 40)
    scaled = 0.3 * data.TIME.to_numpy()
    limit = 100 * scaled * np.exp(-scaled)
    assert predicted(text, data) == approx(limit, rel=1e-6)
    slope = (predicted(text, data, 1e-5) - predicted(text, data, -1e-5)) / 2e-5
    assert slope == approx(limit * (1 - scaled / 2), rel=1e-5)


def test_robertsons_stiff_system_is_followed_over_ten_decades():
    """An explicit method would need some 10^10 steps."""
    des = """$DES
        DADT(1) = -SLOW * A(1) + BACK * A(2) * A(3)
        DADT(2) = SLOW * A(1) - BACK * A(2) * A(3) - FAST * A(2)**2
        DADT(3) = FAST * A(2)**2"""
    text = model(f"ADVAN6 TOL=7 ATOL=14\n{MODEL}", named("SLOW BACK FAST", 0.04, 1e4, 3e7), des)
    times = np.logspace(-3, 7, 6)
    data = records(dose(0, 1), *({"TIME": t, "CMT": k} for t in times for k in (1, 2, 3)))

    def change(_, a):
        first, third = -0.04 * a[0] + 1e4 * a[1] * a[2], 3e7 * a[1] ** 2
        return [first, -first - third, third]

    path = solve_ivp(change, (0, 1e7), [1, 0, 0], "LSODA", times, rtol=1e-11, atol=1e-18)
    assert predicted(text, data)[1:] == approx(path.y.T.ravel(), rel=1e-5, abs=1e-13)
