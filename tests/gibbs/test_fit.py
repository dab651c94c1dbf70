"""A Gibbs fit as its user meets it."""

import json

import numpy as np
import pandas as pd
import pytest
from gibbs.calibration import MIXED, PERCEIVED, STATIONARY, mixed, perceived, stationary
from helpers import design, engine_of, fit, simulate
from pytest import approx

import popmodel
from popmodel.compiler.bayesian import bayesian_for
from popmodel.estimation.gibbs.diagnostics import mixing
from popmodel.estimation.gibbs.labels import aligned
from popmodel.model.symmetry import relabellings
from popmodel.runtime.conjugate import DEVIATION, DIRICHLET, NORMAL, WISHART

MODEL = """
    $STATES LOW HIGH
    $PMATRIX MOVE
      0.9 0.1
      0.2 0.8
    $THETA M = [10, 14] V = [(0, 1), (0, 2)]
    $INITIAL STATIONARY
    $TRANSITION MATRIX=MOVE
    $EMISSION
      Y ~ NORMAL(THETA(M[STATE]), VAR=THETA(V[STATE]))
    $DERIVED
      GAP = THETA(M[2]) - THETA(M[1])
"""


@pytest.fixture(scope="module")
def data():
    return simulate(MODEL, design(30, 12, Y=0.0), seed=3)


@pytest.fixture(scope="module")
def found(data, tmp_path_factory):
    return fit(MODEL, data, method="gibbs", out=tmp_path_factory.mktemp("gibbs"), threads=1)


def test_the_results_describe_the_draws(found):
    document = json.loads((found.folder / "results.json").read_text())
    assert (document["method"], document["converged"], document["warnings"]) == ("GIBBS", True, [])
    assert {"waic", "dic"} <= set(document)
    assert found.p_dic == approx(6, abs=1)
    for row in document["parameters"]:
        draws = found.draws[row["name"]]
        assert [row["estimate"], row["se"]] == approx([draws.mean(), draws.std()])
        assert [row["lower"], row["upper"]] == approx(draws.quantile([0.025, 0.975]).tolist())
        assert row["rhat"] <= 1.01
    assert found.derived.estimate["GAP"] == approx(found.draws.GAP.mean())
    assert found.checks[found.checks.time.isna()].p.between(0.05, 0.95).tolist() == [True, True]
    assert len(found.priors) == 5


def test_a_folder_loads_as_it_was_written(found):
    loaded = popmodel.load(found.folder)
    assert str(loaded) == str(found)
    pd.testing.assert_frame_equal(loaded.draws, found.draws)
    pd.testing.assert_frame_equal(loaded.parameters, found.parameters)


def test_arviz_opens_the_draws_and_agrees_on_their_mixing(found):
    arviz, opened = pytest.importorskip("arviz"), found.to_arviz()
    for name, row in found.parameters.iterrows():
        assert float(arviz.rhat(opened)[name]) == approx(row.rhat)
        assert float(arviz.ess(opened)[name]) == approx(row.ess, rel=0.02)
        assert float(arviz.ess(opened, method="tail")[name]) == approx(row.ess_tail, rel=0.02)


def test_the_draws_do_not_depend_on_the_threads(found, data):
    assert fit(MODEL, data, method="gibbs", threads=2).draws.equals(found.draws)
    text, (_, other) = (
        MIXED + "$ESTIMATION METHOD=GIBBS NBURN=60 NITER=30",
        mixed(np.random.default_rng(1)),
    )
    assert fit(text, other, threads=1).draws.equals(fit(text, other, threads=2).draws)


def test_a_short_run_has_not_converged(data):
    short = fit(MODEL + "$ESTIMATION METHOD=GIBBS NBURN=0 NITER=40 CHAINS=2 THIN=3", data)
    assert not short.converged
    assert len(short.draws) == 80
    assert "have not converged" in short.warnings[0]


def test_chains_that_disagree_or_drift_are_caught():
    noise = np.random.default_rng(1).normal(size=(4, 1000, 4))
    noise[0, :, 1] += 0.5
    noise[0, :, 2] *= 2
    noise[:, :, 3] += np.linspace(0, 1, 1000)
    assert mixing(noise).good.tolist() == [True, False, False, False]


def test_switched_labels_are_undone(found):
    model = popmodel.parse(MODEL)
    draws = (
        found.draws[found.estimates.index].to_numpy().reshape(found.chains, found.iterations, -1)
    )
    swap, switched = list(relabellings(model))[1], draws.copy()
    switched[3], switched[0, 500:] = swap.apply(draws[3]), swap.apply(draws[0, 500:])
    named, switches = aligned(switched, relabellings(model), model.parameters.values)
    assert (named == draws).all()
    assert switches == 1 / len(found.draws)


def test_gibbs_may_follow_and_precede_other_steps(found, data):
    steps = "$ESTIMATION METHOD=SAEM\n$ESTIMATION METHOD=GIBBS NBURN=200 NITER=300\n"
    sampled = fit(MODEL + steps + "$ESTIMATION METHOD=IMP EONLY=1", data)
    assert (sampled.method, sampled.minus2ll) == ("GIBBS", approx(found.minus2ll, abs=0.3))
    maximised = fit(MODEL + steps + "$ESTIMATION METHOD=SAEM", data)
    assert (maximised.method, maximised.draws) == ("ML", None)
    assert maximised.minus2ll == approx(maximised.steps.minus2ll[0])


def test_a_parameter_that_the_data_ignore_is_named(data):
    text = MODEL.replace("$INITIAL", "$THETA SPARE = (0, 0.5, 1)\n$INITIAL", 1)
    assert fit(text, data, method="gibbs").poorly_identified == ("THETA(SPARE)",)


@pytest.mark.parametrize(
    ("text", "make", "expected"),
    [
        (STATIONARY, stationary, [(DIRICHLET, 2)] * 4),
        (PERCEIVED, perceived, [*[(DIRICHLET, 2)] * 5, (NORMAL, 3), (WISHART, 1), (DEVIATION, 1)]),
        (MIXED, mixed, [(NORMAL, 1), (NORMAL, 3), (WISHART, 1), (WISHART, 2)]),
        (
            MIXED.replace("EPS(1)", "EPS(1) + THETA(B) ** 3"),
            mixed,
            [(NORMAL, 1), (NORMAL, 2), (WISHART, 1), (WISHART, 2)],
        ),
    ],
)
def test_the_compiler_proves_what_is_conjugate(text, make, expected):
    engine = engine_of(text, make(np.random.default_rng(1))[1])
    assert [(x.family, x.size) for x in bayesian_for(engine.programs).blocks] == expected
