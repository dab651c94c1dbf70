"""Random regimens, with every kind of dose and a covariate that changes, against an event loop."""

from functools import cache

import numpy as np
import pytest
from helpers import engine_of
from kinetics.reference import System, amounts, predicted, records
from pytest import approx
from scipy import stats

CODE = """
$PK
  KA = THETA(1)
  K = THETA(2) * WT * EXP(ETA(1))
  ALAG1 = LAG * EXP(ETA(2))
  F1 = 0.7 * WT * EXP(ETA(3))
  F2 = 1.2 / WT
  D1 = 3 * WT * EXP(ETA(3))
  D2 = 9 * EXP(ETA(1))
  R1 = 15 * WT
  R2 = 20 / WT * EXP(ETA(2))
  A_0(2) = 5 * WT
$ERROR
  Y = F + EPS(1)
$THETA 0.9 0.3
$OMEGA 0.1 0.1 0.1
$SIGMA 100
"""
EQUATIONS = """$SUBROUTINES ADVAN13 TOL=8
$MODEL COMP=DEPOT COMP=CENTRAL
""" + CODE.replace("$ERROR", "$DES\nDADT(1) = -KA*A(1)\nDADT(2) = KA*A(1) - K*A(2)\n$ERROR")
MODELS = {"closed form": ("$SUBROUTINES ADVAN2" + CODE, 1e-8), "equations": (EQUATIONS, 1e-6)}
SUBJECTS = 30
ETAS = np.random.default_rng(0).normal(0, 0.25, (3, SUBJECTS, 3))


def random_dose(rng):
    items = {"EVID": rng.choice([1, 1, 1, 1, 4]), "CMT": rng.integers(3), "AMT": 100}
    items |= {"RATE": rng.choice([0, 0, 8, 50, -1, -2]), "SS": rng.choice([0, 0, 0, 1, 2, 3])}
    if items["SS"] and rng.random() < 0.2:
        return items | {"AMT": 0, "RATE": 6}
    repeats = rng.choice([0, 1, 4])
    return items | {"ADDL": repeats, "II": rng.choice([4, 6, 12]) * bool(repeats or items["SS"])}


@cache
def regimens():
    """Times are whole hours, so records often coincide with each other and with later doses."""
    rng, rows = np.random.default_rng(5), []
    for subject in range(1, SUBJECTS + 1):
        time, lag = 0, (0, 1.3, 7.7)[subject % 3]  # The last is longer than some intervals.
        for kind in ["dose", *rng.choice(["dose", 0, 2, 3], 15, p=[0.25, 0.65, 0.07, 0.03])]:
            items = random_dose(rng) if kind == "dose" else {"EVID": int(kind)}
            time = rng.integers(3) if items["EVID"] > 2 else time + rng.integers(5)
            covariates = {"LAG": lag, "WT": rng.uniform(0.8, 1.25)}
            rows.append({"ID": subject, "TIME": time, **items, **covariates})
    return records(*rows)


@cache
def expected(draw):
    def system_at(row):
        first, second, third = np.exp(ETAS[draw, row.ID - 1])
        return System(
            np.array([[-0.9, 0], [0.9, -0.3 * row.WT * first]]),
            size=2,
            share={1: 0.7 * row.WT * third, 2: 1.2 / row.WT},
            lag={1: row.LAG * second},
            duration={1: 3 * row.WT * third, 2: 9 * first},
            rate={1: 15 * row.WT, 2: 20 / row.WT * second},
            initial=np.array([0, 5 * row.WT]),
        )

    return amounts(regimens(), system_at)[:, 1]


@pytest.mark.parametrize("name", MODELS)
def test_every_record_has_the_event_loops_amount(name):
    text, tolerance = MODELS[name]
    found = predicted(text, regimens(), ETAS[0])
    assert found == approx(expected(0), rel=tolerance, abs=tolerance)


@pytest.mark.parametrize("name", MODELS)
def test_lanes_whose_doses_begin_and_end_in_different_orders_do_not_mix(name):
    (text, tolerance), data = MODELS[name], regimens()
    engine = engine_of(text, data)
    draws = np.arange(engine.programs.width) % len(ETAS)
    found = engine.value.run(engine.model.parameters.values, ETAS[draws].transpose(1, 2, 0))[0]
    logs = stats.norm(0, 10).logpdf([expected(k) for k in draws]) * (data.EVID == 0).to_numpy()
    totals = logs.reshape(len(draws), SUBJECTS, -1).sum(axis=2)
    assert found[:, 0] == approx(totals.T, rel=tolerance)
