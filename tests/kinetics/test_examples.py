"""The examples in which exposure drives a hidden chain, against independent calculations."""

import numpy as np
import pandas as pd
import pytest
from helpers import log_likelihoods
from pytest import approx
from scipy import stats
from scipy.integrate import solve_ivp
from scipy.special import expit, logit, logsumexp

import popmodel


def forward(initial, matrices, emissions):
    """The log-likelihood for each row of ETAs. Arrays start with the visit, then that row."""
    chances = initial * emissions[0]
    for matrix, emission in zip(matrices, emissions[1:], strict=True):
        chances = np.einsum("ni,nij->nj", chances, matrix) * emission
    return np.log(chances.sum(axis=1))


def dose_times(rows):
    doses = rows[rows.AMT > 0].itertuples()
    return [(x.TIME + k * x.II, x.AMT) for x in doses for k in range(x.ADDL + 1)]


def of_samples(rows, concentration):
    samples = rows[rows.DVID == 1]
    means = [concentration(time) for time in samples.TIME]
    return sum(
        stats.norm(f, f * 0.02**0.5).logpdf(y) for f, y in zip(means, samples.DV, strict=True)
    )


def seizures(rows, etas):
    k, rate, visits = 30 * np.exp(etas[:, 0]) / 90, np.exp(etas[:, 1]), rows[rows.DVID == 2]

    def concentration(time):
        terms = (
            amount / 90 * 12 / (12 - k) * (np.exp(-k * (time - at)) - np.exp(-12 * (time - at)))
            for at, amount in dose_times(rows)
            if at < time
        )
        return sum(terms, 0 * k)

    def matrix(time):
        calm = expit(logit(0.2) + 0.15 * concentration(time))
        return np.array([[0.75 + 0 * calm, 0.25 + 0 * calm], [calm, 1 - calm]]).transpose(2, 0, 1)

    emissions = [stats.poisson.pmf(count, np.outer(rate, [1, 6])) for count in visits.DV]
    counts = forward(np.array([0.5, 0.5]), map(matrix, visits.TIME[1:]), emissions)
    return counts + of_samples(rows, concentration)


def adverse_events(rows, etas):
    k, visits, doses = np.exp(etas[:, 0]), rows[rows.DVID == 2], dose_times(rows)
    up, down = np.eye(3, k=1) - np.diag([1, 1, 0]), np.eye(3, k=-1) - np.diag([0, 1, 1])

    def concentration(time):
        return sum(amount / 5 * np.exp(-k * (time - at)) for at, amount in doses if at <= time)

    def matrix(start):
        """Doses come at visits, so the concentration only falls during a week."""

        def change(time, chances):
            worsening = 0.05 + 0.02 * concentration(start) * np.exp(-k * time)
            return (
                chances.reshape(-1, 3, 3) @ (worsening[:, None, None] * up + 0.5 * down)
            ).ravel()

        path = solve_ivp(change, (0, 1), np.tile(np.eye(3).ravel(), len(k)), rtol=1e-9, atol=1e-11)
        return path.y[:, -1].reshape(-1, 3, 3)

    reported = np.array([[1, 0, 0], [0.1, 0.9, 0], [0, 0.1, 0.9]])
    emissions = [np.tile(reported[:, int(grade)], (len(k), 1)) for grade in visits.DV]
    grades = forward(np.array([1, 0, 0]), map(matrix, visits.TIME[:-1]), emissions)
    return grades + of_samples(rows, concentration)


EXAMPLES = {"seizures": (seizures, [0.1, 0.15]), "adverse_events": (adverse_events, [0.15])}


def example(name):
    path = popmodel.example(name)
    return path, pd.read_csv(path.with_suffix(".csv"), na_values=".")


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_likelihood_given_the_etas(name):
    (path, data), (by_hand, variances) = example(name), EXAMPLES[name]
    etas = np.random.default_rng(1).normal(0, 0.3, (data.ID.max(), len(variances)))
    expected = [by_hand(data[k == data.ID], etas[[k - 1]])[0] for k in range(1, 7)]
    assert log_likelihoods(path.read_text(), data, etas)[:6] == approx(expected, rel=1e-5)


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_likelihood_with_the_etas_integrated_out(name):
    (path, data), (by_hand, variances) = example(name), EXAMPLES[name]
    found = popmodel.fit(
        path, data[data.ID <= 3], method="imp", evaluate=True, quiet=True
    ).individuals
    axis, step = np.linspace(-4.5, 4.5, 91, retstep=True)
    nodes = np.stack(np.meshgrid(*[axis] * len(variances)), axis=-1).reshape(-1, len(variances))
    weights = (step * stats.norm.pdf(nodes)).prod(axis=1)
    for k in range(3):
        rows = data[k + 1 == data.ID]
        minus2ll = -2 * logsumexp(by_hand(rows, nodes * np.sqrt(variances)), b=weights)
        ofv = minus2ll - np.log(2 * np.pi) * (rows.DVID == 1).sum()
        assert found.IOFV[k] == approx(ofv, abs=0.01 + 4 * found.IOFV_MC_SE[k])


@pytest.mark.parametrize("name", [*EXAMPLES, "pk"])
def test_a_fit_finds_the_values_that_the_data_came_from(name):
    result = popmodel.fit(popmodel.example(name), quiet=True)
    free = result.parameters[~result.parameters.fixed]
    assert result.converged
    assert not result.warnings
    assert (abs(free.estimate - free.initial) < 3 * free.se).all()
