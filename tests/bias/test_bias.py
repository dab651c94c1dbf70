import json
from math import log
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.integrate import quad
from scipy.special import expit, logit
from scipy.stats import trapezoid

import popmodel
from popmodel.cli.main import run


def odds(p):
    return p / (1 - p)


def test_fixed_rates_give_the_odds_ratio_of_the_two_by_two_table():
    # Sensitivity 0.8 and specificity 0.9.
    study = popmodel.bias(0.3, 0.2, error={(2, 1): 0.2, (1, 2): 0.1}, samples=3)
    seen = odds(0.3 * 0.8 + 0.7 * 0.1) / odds(0.2 * 0.8 + 0.8 * 0.1)

    row = study.summary.iloc[0]
    assert row.true_odds_ratio == approx(12 / 7)
    assert [row.odds_ratio, row.odds_ratio_lower, row.odds_ratio_upper] == approx([seen] * 3)
    assert row.percent_bias == approx(100 * (log(seen) / log(12 / 7) - 1))


def test_three_states_with_an_error_of_the_exposed_alone():
    errors = {"error_range": 0, "error": {(2, 3): 0.1}, "exposed_error": {(3, 1): 0.5}}
    study = popmodel.bias([0.2, 0.1], [0.15, 0.05], **errors, samples=1)

    exposed, unexposed = np.array([0.18, 0.07]) / 0.75, np.array([0.135, 0.065]) / 0.8
    assert study.differential
    assert study.summary.odds_ratio.to_numpy() == approx(exposed / unexposed)


@pytest.mark.parametrize("prevalences", [(0.3, 0.2), (0.05, 0.6)])
def test_non_differential_error_always_weakens_an_effect_on_two_states(prevalences):
    row = popmodel.bias(*prevalences).summary.iloc[0]
    assert (row.underestimated, row.overestimated, row.reversed) == (100, 0, 0)


def test_differential_error_overestimates_as_often_as_quadrature_says():
    def observed(p):
        """p - p U + (1 - p) V is a sum of two uniform variables."""
        return trapezoid(p, 1 - p, loc=p / 2, scale=0.5)

    exposed, unexposed = observed(0.3), observed(0.2)

    def above(ratio):
        def density(x):
            return unexposed.pdf(x) * exposed.sf(expit(logit(x) + log(ratio)))

        return 100 * quad(density, 0.1, 0.6, epsabs=1e-4)[0]

    row = popmodel.bias(0.3, 0.2, differential=True, samples=200_000).summary.iloc[0]
    assert above(12 / 7) == approx(34.31, abs=0.01)  # The figure that docs/bias.md gives.
    assert row.overestimated == approx(above(12 / 7), abs=3 * row.overestimated_mc_se)
    assert row.reversed == approx(100 - above(1), abs=3 * row.reversed_mc_se)


def test_each_draw_lists_the_rates_that_gave_it():
    draws = popmodel.bias(0.3, 0.2, error_range=(0.1, 0.2), differential=True, samples=500).draws

    def seen(p, group):
        return p * (1 - draws[f"error_2_as_1_{group}"]) + (1 - p) * draws[f"error_1_as_2_{group}"]

    rates = draws.filter(like="error").to_numpy()
    assert (rates.min(), rates.max()) == approx((0.1, 0.2), abs=0.001)
    ratios = odds(seen(0.3, "exposed")) / odds(seen(0.2, "unexposed"))
    assert draws.odds_ratio_2.to_numpy() == approx(ratios.to_numpy())


def test_no_error_is_no_bias_in_either_direction():
    summary = popmodel.bias([0.2, 0.1], [0.15, 0.05], error_range=0, samples=2).summary
    assert not summary[["percent_bias", "underestimated", "overestimated"]].to_numpy().any()


def test_no_effect_has_odds_ratios_but_no_percent_bias():
    study = popmodel.bias(0.2, 0.2, differential=True, samples=200)
    row = study.summary.iloc[0]
    assert row.odds_ratio_lower < 1 < row.odds_ratio_upper
    assert row[["percent_bias", "overestimated"]].isna().all()
    assert "nan" not in str(study)
    assert sum(bar.get_height() for bar in study.plot().axes[0].patches) == approx(100)


def test_the_command_writes_what_the_function_returns(capsys):
    line = "bias --exposed 0.2,0.1 --unexposed 0.15,0.05 --error 3,1=0:0.1 --samples 50 --out here"
    assert run(line.split()) == 0

    study = popmodel.bias([0.2, 0.1], [0.15, 0.05], error={(3, 1): (0, 0.1)}, samples=50)
    assert str(study) in capsys.readouterr().out
    pd.testing.assert_frame_equal(popmodel.load("here").draws, study.draws)
    assert json.loads(Path("here/results.json").read_text())["exposed"] == approx([0.7, 0.2, 0.1])
    assert Path("here/bias.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--exposed 30", "--exposed: error: each prevalence must be above 0"),
        ("--exposed 0.7,0.3", "leave out the first state"),
        ("--exposed nan", "each prevalence must be above 0"),
        ("--exposed 0.1,0.1", "this gives 3 states, and --unexposed gives 2"),
        ("--error-range 0.4:0.1", "--error-range: error: this must be a rate from 0 to 1"),
        ("--error 1,3=0.1", "--error 1,3: error: name a true state"),
        ("--exposed-error 2,2=0.1", "--exposed-error 2,2: error: name a true state"),
        ("--error 2,1=1", "the error rates of state 2: error: they can add up to 1,"),
        ("--exposed .2,.1 --unexposed .1,.1 --error-range 0:0.6", "they can add up to 1.2"),
        ("--samples 0", "a whole number"),
        ("--samples 1000000000", "at most 5,000,000 samples"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(options, message, capsys):
    assert run(f"bias --exposed 0.3 --unexposed 0.2 {options}".split()) == 2
    assert message in capsys.readouterr().err
    assert not list(Path().iterdir())
