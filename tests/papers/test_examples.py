"""The papers' examples are what their pages say, and their scripts' arithmetic is right."""

import runpy
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.stats import entropy

import popmodel


def script(name):
    return SimpleNamespace(**runpy.run_path(str(popmodel.example(name).with_name("study.py"))))


def initial(example, model):
    text = popmodel.example(example).with_stem(model).read_text(encoding="utf-8")
    return pd.Series({x.name: x.value for x in popmodel.parse(text).parameters.entries})


def emissions(scenario):
    row = script("categorical").SCENARIOS.loc[scenario].drop("model").dropna()
    matrix = row.to_numpy(dtype=float).reshape(3, -1)
    assert matrix.sum(axis=1) == approx([1, 1, 1])
    return matrix


@pytest.mark.parametrize(
    ("scenarios", "least", "most"),
    [
        (["3 high", "5 high", "7 high"], 8, 46),
        (["5 moderate"], 4.75, 8.5),
        (["3 low", "5 low", "7 low"], 2.07, 4),
    ],
)
def test_signal_to_noise_ratios_lie_in_the_papers_ranges(scenarios, least, most):
    for matrix in map(emissions, scenarios):
        ratios = (matrix.max(axis=1) / matrix.min(axis=1)).round(2)
        assert least <= ratios.min() <= ratios.max() <= most


@pytest.mark.parametrize(
    ("scenario", "divergence"),
    [("5 high", 6.65), ("5 moderate separation", 4.44), ("5 low separation", 3.88)],
)
def test_separations_are_the_papers(scenario, divergence):
    pairs = combinations(emissions(scenario), 2)
    assert sum(entropy(*pair) for pair in pairs) == approx(divergence, abs=0.005)


def test_measures_are_averaged_within_each_kind_of_parameter():
    truth = {
        "MOVE(1,1)": 0.8,
        "MOVE(2,2)": 0.8,
        "MOVE(1,2)": 0.1,
        "SEEN(1,1)": 0.9,
        "SEEN(1,2)": 0.1,
    }
    raw = pd.DataFrame({name: [true, true] for name, true in truth.items()})
    raw["MOVE(1,1)"] = [0.8, 0.48]
    parts = [raw, (raw - 0.1).add_suffix("_lower"), (raw + 0.1).add_suffix("_upper")]
    raw = pd.concat(parts, axis=1).assign(**{f"{name}_true": x for name, x in truth.items()})

    found = script("categorical").measures(raw)
    assert found.loc["stay"].tolist() == approx([-0.1, 0.32 / np.sqrt(2) / 2, 0.75])
    assert found.drop("stay").to_numpy() == approx(np.array([[0, 0, 1]] * 3))


def test_percent_bias_is_relative_to_the_calibrated_effect():
    # The paper's two estimates of the effect of sex on onset, whose bias it gives as -41%.
    fits = (SimpleNamespace(draws=pd.DataFrame({"B": [value]})) for value in (1.266, 2.132))
    assert script("alopecia").percent_bias(*fits, "B") == "-41 (-41 to -41)"


def test_the_arms_perceptions_average_to_the_common_ones():
    by_arm = initial("family", "by_arm").filter(like="SEES")
    means = by_arm.groupby(by_arm.index.str.replace(r"\|ARM=\d", "", regex=True)).mean()
    assert means.to_dict() == approx(initial("family", "family").filter(like="SEES").to_dict())


@pytest.mark.parametrize("model", ["small", "flat", "ordered", "hierarchical", "uncalibrated"])
def test_the_alopecia_variants_share_the_rates_and_effects(model):
    rates = initial("alopecia", "alopecia").filter(like="THETA")
    assert initial("alopecia", model)[rates.index].equals(rates)
