import pytest

from popmodel import parse
from popmodel.api.plan import planned_covariance, planned_steps

SAEM = "$ESTIMATION METHOD=SAEM\n"
EONLY = "$ESTIMATION METHOD=IMP EONLY=1\n"
PRIOR = "$PRIOR NWPRI\n$THETAP 2 FIX\n$THETAPV 0.04 FIX\n"


@pytest.mark.parametrize(
    ("records", "method", "evaluate", "steps"),
    [
        ("", None, False, [("SAEM", False)]),
        (SAEM + EONLY, None, False, [("SAEM", False), ("IMP", True)]),
        (SAEM + EONLY, "FOCEI", False, [("FOCE", False)]),
        (SAEM, None, True, [("IMP", True)]),
        (SAEM, "laplace", True, [("LAPLACE", True)]),
    ],
)
def test_the_steps(intercept, records, method, evaluate, steps):
    planned = planned_steps(parse(intercept + records), method, evaluate)
    assert [(step.method, step.evaluate) for step in planned] == steps


@pytest.mark.parametrize(
    ("records", "method", "matrix"),
    [
        (SAEM, None, None),
        (SAEM + "$COVARIANCE", None, "R"),
        (SAEM + "$COVARIANCE", "foce", "RSR"),
        (PRIOR + "$ESTIMATION METHOD=1\n$COVARIANCE", None, "R"),
        (PRIOR + "$ESTIMATION METHOD=1 NOPRIOR=1\n$COVARIANCE", None, "RSR"),
        (SAEM + "$COVARIANCE MATRIX=S", "foce", "S"),
        (SAEM + "$COVARIANCE OMITTED", None, None),
        (EONLY + "$COVARIANCE", None, None),
        (SAEM + EONLY + "$COVARIANCE", None, "R"),
        ("$DERIVED\n TWICE = 2 * THETA(A)", None, "R"),
        ("$DERIVED\n TWICE = 2 * THETA(A)", "foce", "R"),
    ],
)
def test_the_standard_errors(intercept, records, method, matrix):
    model = parse(intercept + records)
    assert planned_covariance(model, planned_steps(model, method, False)) == matrix
