"""Single rules of dosing, against closed forms."""

import numpy as np
import pytest
from helpers import log_likelihoods, refusal
from kinetics.reference import dose, predicted, records
from numpy import exp
from pytest import approx
from scipy import stats


def model(pk="", error="Y = F + EPS(1)", subroutines="ADVAN1", k=0.2):
    return f"$SUBROUTINES {subroutines}\n$PK\nK = THETA(1)\n{pk}\n$ERROR\n{error}\n" + (
        f"$THETA {k}\n$SIGMA 1"
    )


def test_records_at_one_time_act_in_file_order():
    data = records(dose(0, 100), 5, dose(5, 100), 5)
    assert predicted(model(), data) == approx(100 * (exp([0, -1, -1, -1]) + np.array([0, 0, 1, 1])))


def test_an_infusion_that_ends_between_records_keeps_the_next_records_covariate():
    data = records(dose(0, 100, RATE=25), 2, 10, WT=[9, 1, 2])
    at_two = 25 / 0.2 * (1 - exp(-0.4))
    at_four = at_two * exp(-0.8) + 25 / 0.4 * (1 - exp(-0.8))
    assert predicted(model("K = K * WT"), data) == approx([0, at_two, at_four * exp(-2.4)])


@pytest.mark.parametrize("lag", [3, 12, 17, 40])
@pytest.mark.parametrize("k", [0.2, 1e-5])
def test_a_lagged_steady_state_carries_the_tail_of_earlier_doses(lag, k):
    data = records(dose(0, 100, SS=1, II=12, ADDL=5), 1, 4, 11, 13, 50, LAG=lag)
    since = (data.TIME.to_numpy() - lag) % 12
    found = predicted(model("ALAG1 = LAG", k=k), data)
    assert found == approx(100 * exp(-k * since) / -np.expm1(-12 * k), rel=1e-8)


def test_a_constant_infusion_ends_at_its_record_and_ignores_f():
    data = records(dose(0, 0, SS=1, RATE=4), 5)
    assert predicted(model("F1 = 0.5\nALAG1 = 2"), data) == approx([20, 20 * exp(-1)])


def test_model_times_switch_a_parameter_between_records():
    pk = "MTIME(1) = 2\nMTIME(2) = 5\nK = K * (1 + 3 * (MPAST(1) - MPAST(2)))"
    times = np.array([0, 1, 2, 4, 9])
    eliminated = 0.2 * (times + 3 * np.clip(times - 2, 0, 3))
    assert predicted(model(pk), records(dose(0, 100), *times[1:])) == approx(100 * exp(-eliminated))


def test_the_output_compartment_collects_its_share_while_it_is_on():
    def event(time, evid, cmt):
        return {"TIME": time, "EVID": evid, "CMT": cmt}

    data = records(
        *(dose(0, 100), event(1, 2, 2), event(2, 0, 2), event(3, 0, -2)),
        *(event(5, 2, 2), event(8, 0, 2)),
    )
    found = predicted(model("F0 = 0.6\nS0 = 2"), data)[data.EVID == 0]
    assert found == approx(30 * (exp([-0.2, -0.2, -1]) - exp([-0.4, -0.6, -1.6])))


def test_switching_the_depot_off_empties_it_and_cancels_its_doses():
    off = {"TIME": 1, "EVID": 2, "CMT": -1}
    data = records(dose(0, 100, ADDL=3, II=2), off, 6, dose(10, 100), 11)
    absorbed = 100 / 0.8 * (exp(-0.2) - exp(-1))
    found = predicted(model("KA = 1", subroutines="ADVAN2"), data)
    assert found[1:] == approx(absorbed * np.array([1, exp(-1), exp(-1.8), exp(-2) + 1]))


@pytest.mark.parametrize(("callfl", "weights"), [(-1, [2, 4]), (0, [2, 4]), (1, [1, 1])])
def test_callfl_says_which_records_covariates_reach_pk(callfl, weights):
    data = records(dose(0, 100), 1, 1, 2, WT=[1, 2, 3, 4])
    text = model("K = K * WT\nS1 = WT").replace("$PK\n", f"$PK\nCALLFL={callfl}\n")
    scales = {-1: [1, 2, 3, 4], 0: [1, 2, 2, 4], 1: 1}[callfl]
    eliminated = 0.2 * np.array([0, weights[0], weights[0], sum(weights)])
    assert predicted(text, data) == approx(100 * exp(-eliminated) / scales)


@pytest.mark.parametrize(("callfl", "before"), [(-1, [0, 0]), (0, [0, 7])])
def test_error_code_that_is_only_for_observations_does_not_see_doses(callfl, before):
    error = f"CALLFL={callfl}\nY = F + LAST + EPS(1)\nLAST = DV"
    data = records(dose(0, 1), 5, dose(5, 1), 10, DV=[0, 7, 0, 3])
    means = np.array([exp(-1), exp(-1) + exp(-2)]) + before
    found = log_likelihoods(model("IF (NEWIND.NE.2) LAST = 0", error), data)
    assert found == approx(stats.norm(means).logpdf([7, 3]).sum())


@pytest.mark.parametrize(
    ("name", "rate"), [("F1", 0), ("ALAG1", 0), ("D1", -2), ("R1", -1)], ids=str
)
def test_a_dose_with_a_negative_parameter_is_refused_by_its_row(name, rate):
    data = records(dose(0, 100, RATE=rate), 1, dose(2, 100, RATE=rate), 3, X=[1, -1, -2, 1])
    message = refusal(model(f"{name} = X"), data, evaluate=True)
    assert f"{name} is -2" in message
    assert "subject 1 at DataFrame:3" in message


@pytest.mark.parametrize(
    "items", [{"AMT": -1}, {"RATE": -2}, {"ADDL": 2}, {"SS": 1}, {"CMT": 5}], ids=str
)
def test_a_dose_that_breaks_a_rule_is_refused_by_its_row(items):
    data = records(dose(0, 100), 1, dose(2, 100) | items, 3)
    assert refusal(model(), data, evaluate=True).startswith("DataFrame:3: error")


def test_dosing_faster_than_saturated_elimination_has_no_steady_state():
    text = model("VM = 5\nKM = 1", subroutines="ADVAN10")
    assert "no steady state" in refusal(text, records(dose(0, 100, SS=1, II=6), 1), evaluate=True)
