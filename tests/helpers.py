"""Shortcuts that the tests of the compiler and the estimators share."""

import itertools
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize
from scipy.special import logsumexp, softmax
from statsmodels.tools.numdiff import approx_hess3

import popmodel
from popmodel.compiler.engine import Engine
from popmodel.data.read import read

SHARED = Path(os.environ.get("POPMODEL_SHARED", ""))
needs_shared = pytest.mark.skipif(
    "POPMODEL_SHARED" not in os.environ, reason="POPMODEL_SHARED is not set"
)


def engine_of(text, data):
    model = popmodel.parse(text)
    return Engine(model, read(model, pd.DataFrame(data)))


def log_likelihoods(text, data, etas=None):
    """Each subject's, at the initial estimates and these ETAs."""
    engine = engine_of(text, data)
    etas = engine.zero_etas() + (0 if etas is None else np.asarray(etas))
    return engine.log_likelihoods(engine.model.parameters.values, etas)


def fit(text, data, **options):
    return popmodel.fit(text, pd.DataFrame(data), quiet=True, **options)


def simulate(text, data, **options):
    return popmodel.simulate(text, pd.DataFrame(data), quiet=True, **options).data


def refusal(text, data, **options):
    with pytest.raises(popmodel.InputError) as caught:
        fit(text, data, **options)
    return str(caught.value)


def design(subjects, visits, **columns):
    """A balanced design with these further columns."""
    ids, times = np.divmod(np.arange(subjects * visits), visits)
    return pd.DataFrame({"ID": ids + 1, "TIME": times, **columns})


def assert_gradient_matches_differences(engine, etas):
    """The compiled gradient in the ETAs and free parameters, against central differences."""
    values, count = engine.model.parameters.values, engine.eta_count
    lanes = np.repeat(etas[:, :, None], engine.programs.width, axis=2)
    slopes = engine.gradient.run(values, lanes)[0][:, 1:, 0]

    def moved(k, step):
        if k < count:
            return engine.log_likelihoods(values, etas + step * np.eye(count)[k])
        return engine.log_likelihoods(
            values + step * np.eye(len(values))[engine.free[k - count]], etas
        )

    expected = np.array([(moved(k, 4e-7) - moved(k, -4e-7)) / 8e-7 for k in range(slopes.shape[1])])
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(slopes, expected.T, rtol=2e-5, atol=2e-6)


def enumerate_paths(initial, matrices, emissions):
    """The log-likelihood, the likeliest path and the smoothed probabilities, from logarithms."""
    visits, states = emissions.shape
    paths = np.array(list(itertools.product(range(states), repeat=visits)))
    with np.errstate(divide="ignore"):
        logs = np.log(initial)[paths[:, 0]] + emissions[np.arange(visits), paths].sum(axis=1)
        for t, matrix in enumerate(matrices):
            logs += np.log(matrix)[paths[:, t], paths[:, t + 1]]
    weights = softmax(logs)
    smoothed = [[weights[paths[:, t] == s].sum() for s in range(states)] for t in range(visits)]
    return logsumexp(logs), paths[logs.argmax()] + 1, np.array(smoothed)


def maximum(minus2ll, start):
    """Where a function of the values is least, that least value, and the standard errors."""
    best = optimize.minimize(minus2ll, start, method="Nelder-Mead", options={"maxfev": 3000})
    best = optimize.minimize(minus2ll, best.x, method="BFGS")
    return best.x, best.fun, np.sqrt(np.diag(2 * np.linalg.inv(approx_hess3(best.x, minus2ll))))


def assert_reaches(result, minus2ll):
    """The fit has the maximum and the standard errors that SciPy finds for this function."""
    free = result.parameters[~result.parameters.fixed]
    values, least, errors = maximum(minus2ll, free.estimate)
    assert result.converged
    assert result.minus2ll == pytest.approx(least, abs=0.1 if result.ofv_mc_se else 1e-3)
    assert (abs(free.estimate - values) < 0.15 * errors).all()
    assert free.se.to_numpy() == pytest.approx(errors, rel=0.05)
