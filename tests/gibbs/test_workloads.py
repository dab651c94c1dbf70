"""The reference workloads, on short runs, against other programs' posterior means."""

import json
import re

import numpy as np
import pytest
from helpers import SHARED, needs_shared

import popmodel

pytestmark = needs_shared
WORKLOADS = SHARED / "workloads"


def run(name, burn_in, draws, edit=lambda text: text):
    options = f"$ESTIMATION METHOD=GIBBS NBURN={burn_in} NITER={draws} CHAINS=2"
    text = re.sub(r"\$ESTIMATION.*", options, (WORKLOADS / f"{name}.mod").read_text())
    return popmodel.fit(edit(text), WORKLOADS / f"{name}.csv", quiet=True)


def peer(name, program):
    return json.loads((WORKLOADS / "peers.json").read_text())[name][program]


def assert_agree(draws, ess, means, peer_ess):
    """To within 3.5 Monte Carlo errors of the difference."""
    errors = draws.std(axis=0) * np.sqrt(1 / np.asarray(ess) + 1 / np.asarray(peer_ess))
    np.testing.assert_array_less(np.abs(draws.mean(axis=0) - means) / errors, 3.5)


def test_categorical_agrees_with_mhmmbayes():
    found, other = run("categorical", 500, 2000), peer("categorical", "mhmmbayes")
    names = [
        re.sub(r"(\w+)_(\d)_(\d)", r"\1(\2,\3)", x)
        .replace("emission", "SEEN")
        .replace("transition", "MOVE")
        for x in other["posterior_mean"]
    ]
    means, ess = list(other["posterior_mean"].values()), found.parameters.ess[names]
    assert_agree(found.draws[names].to_numpy(), ess, means, other["min_bulk_ess"])
    assert found.p_waic == pytest.approx(18, abs=2)


def test_alopecia_agrees_with_jags():
    found, other = run("alopecia", 200, 400), peer("alopecia", "jags")
    names = {f"e{i}{j}": f"GRADING({i},{j})" for i, j in ("11", "12", "21", "22", "23", "32", "33")}
    for move in ("12", "23"):
        names[f"log_q{move}"] = f"THETA(Q{move})"
        for k, covariate in enumerate(("METS", "OLD", "MALE", "FH"), 1):
            names[f"q{move}_{covariate}"] = f"THETA(B{move}[{k}])"
    draws = np.transpose(
        [np.log(found.draws[x]) if "log" in k else found.draws[x] for k, x in names.items()]
    )
    means, sizes = ([other[part][k] for k in names] for part in ("posterior_mean", "bulk_ess"))
    assert_agree(draws, found.parameters.ess[list(names.values())], means, sizes)
    assert found.poorly_identified == ()


def test_alopecia_without_its_validation_study_is_poorly_identified():
    found = run("alopecia", 200, 200, lambda text: re.sub(r"DIRICHLET.*", "DIRICHLET(1)", text))
    assert any(name.startswith("GRADING") for name in found.poorly_identified)
    assert not any(name.startswith("THETA") for name in found.poorly_identified)


def test_family_agrees_with_numpyro():
    """Its priors on the variances differ, so those are left out."""
    found, other = run("family", 200, 300), peer("family", "numpyro")
    outcomes, pairs = ("PDFR", "PPCC", "CDFR", "CPCC"), [f"{i},{j}" for i in "123" for j in "123"]
    names = {
        "mu": [f"THETA(M_{y}[{k}])" for k in "123" for y in outcomes],
        "b": [f"THETA(B_{x}[{k}])" for x in ("AGE", "MALE") for k in "1234"],
        "init": [f"START(1,{k})" for k in "123"],
        "trans": [f"MOVE({pair}|ARM={arm})" for arm in "01" for pair in pairs],
        "perc": [f"{who}_SEES({pair})" for who in ("PARENT", "CHILD") for pair in pairs],
    }
    for part, ours in names.items():
        means, ess = np.ravel(other["posterior_mean"][part]), found.parameters.ess[ours]
        assert_agree(found.draws[ours].to_numpy(), ess, means, other["min_bulk_ess"])
