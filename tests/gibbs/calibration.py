"""Simulation-based calibration (Talts and others 2018) of each kind of update on its own.

Parameters and data are drawn here with NumPy and SciPy. If the sampler is right, the rank of each
true value among its posterior draws is uniform. Run this file for a longer study than the tests'.
"""

import sys
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

import popmodel
from popmodel.compiler.engine import Engine
from popmodel.data.read import read
from popmodel.estimation.gibbs.blocks import Conditionals
from popmodel.estimation.gibbs.chain import Chain, Shared
from popmodel.estimation.gibbs.prior import Prior

KEPT = 19


class Case(NamedTuple):
    text: str
    simulate: object  # Gives the true values in the flat vector's order, and the data.
    conjugate: bool  # Whether conjugate draws alone move the parameters, or trajectories alone.
    thin: int


def path(random, first, matrix, length):
    states = [random.choice(len(first), p=first)]
    while len(states) < length:
        states.append(random.choice(len(first), p=matrix[states[-1]]))
    return np.array(states)


def frame(**columns):
    shape = np.shape(next(iter(columns.values())))
    ids, times = np.indices(shape).reshape(2, -1)
    return pd.DataFrame(
        {"ID": ids + 1, "TIME": times} | {k: np.ravel(x) for k, x in columns.items()}
    )


STATIONARY = """
    $STATES 2
    $PMATRIX MOVE
      0.6 0.4
      0.3 0.7
    $PMATRIX SEEN
      0.7 0.3
      0.2 0.8
    $INITIAL STATIONARY
    $TRANSITION MATRIX=MOVE
    $EMISSION
      Y ~ CATEGORICAL(SEEN)
    $PRIOR
      SEEN ~ DIRICHLET((8, 1), (1, 8))
      ORDER(MOVE(1,1) < MOVE(2,2))
"""


def stationary(random):
    stay = np.sort(random.uniform(size=2))
    move = np.array([[stay[0], 1 - stay[0]], [1 - stay[1], stay[1]]])
    seen = np.array([random.dirichlet(a) for a in ([8, 1], [1, 8])])
    first = (1 - stay[::-1]) / (2 - stay.sum())
    states = np.array([path(random, first, move, 3) for _ in range(12)])
    y = 1 + (random.uniform(size=states.shape) > seen[states, 0])
    return [*move.flat, *seen.flat], frame(Y=y)


PERCEIVED = """
    $STATES 2
    $PMATRIX START
      0.5 0.5
    $PMATRIX MOVE
      0.7 0.3
      0.3 0.7
    $PMATRIX SEES
      0.8 0.2
      0.2 0.8
    $THETA M = [-1, (0, 1)] B = 0.1 V = (0, 1) S = (0, 1)
    $INITIAL MATRIX=START
    $TRANSITION MATRIX=MOVE
    $PERCEPTION CHILD MATRIX=SEES
    $EMISSION CHILD
      1: Y ~ NORMAL(THETA(M[1]) + THETA(B) * TIME, VAR=THETA(V))
      2: Y ~ NORMAL(THETA(M[2]) + THETA(B) * TIME, SD=THETA(S))
    $PRIOR
      SEES ~ DIRICHLET((6, 1), (1, 6))
      THETA(M[1]) ~ NORMAL(-2, SD=0.7)
      THETA(M[2]) ~ NORMAL(1, SD=1)
      THETA(B) ~ STUDENT(0, SD=0.3, DF=5)
      THETA(V) ~ INVGAMMA(SHAPE=4, SCALE=2)
      THETA(S) ~ INVGAMMA(SHAPE=9, SCALE=6)
"""


def perceived(random):
    start, move = random.dirichlet([1, 1]), random.dirichlet([1, 1], 2)
    sees = np.array([random.dirichlet(a) for a in ([6, 1], [1, 6])])
    means = np.array([random.normal(-2, 0.7), stats.truncnorm.rvs(-1, 99, 1, random_state=random)])
    b, v, s = 0.3 * random.standard_t(5), 2 / random.gamma(4), 6 / random.gamma(9)
    hidden = np.array([path(random, start, move, 4) for _ in range(8)])
    own = 1 * (random.uniform(size=hidden.shape) > sees[hidden, 0])
    y = random.normal(means[own] + b * np.arange(4), np.array([v**0.5, s])[own])
    return [*means, b, v, s, *start, *move.flat, *sees.flat], frame(Y=y)


MIXED = """
    $THETA A = (0, 2) P = (0, 0.5, 1) B = 0.1
    $OMEGA BLOCK(2) 0.3 0.01 0.3
    $SIGMA 0.1
    $PRED
      Y = THETA(A) * EXP(ETA(1) + THETA(B) * X) + TIME * EXPIT(LOGIT(THETA(P)) + ETA(2)) + EPS(1)
    $PRIOR
      THETA(A) ~ LOGNORMAL(2, SD=0.4)
      THETA(P) ~ BETA(0.5, PRECISION=8)
      THETA(B) ~ NORMAL(0, SD=0.3)
      OMEGA ~ INVWISHART(DF=8, SCALE=1.5)
      SIGMA ~ INVWISHART(DF=8, SCALE=1)
"""


def mixed(random):
    a, p, b = 2 * random.lognormal(0, 0.4), random.beta(4, 4), random.normal(0, 0.3)
    omega, sigma = (
        stats.invwishart.rvs(8, 1.5 * np.eye(2), random_state=random),
        0.5 / random.gamma(4),
    )
    eta, x = random.multivariate_normal([0, 0], omega, 6).T[:, :, None], np.arange(6)[:, None] % 2
    mean = a * np.exp(eta[0] + b * x) + np.arange(4) * expit(np.log(p / (1 - p)) + eta[1])
    data = frame(DV=random.normal(mean, sigma**0.5), X=x + 0 * mean)
    return [a, p, b, sigma, *omega[np.tril_indices(2)]], data


HIERARCHY = """
    $THETA RATE = [(0, 2), (0, 2), (0, 2)] CENTRE = 2 SPREAD = (0, 1)
    $EMISSION
      Y ~ POISSON(THETA(RATE[TIME + 1]))
    $PRIOR
      THETA(RATE) ~ NORMAL(THETA(CENTRE), SD=THETA(SPREAD))
      THETA(CENTRE) ~ NORMAL(1, SD=1)
      THETA(SPREAD) ~ UNIFORM(0.5, 2)
"""


def hierarchy(random):
    centre, spread = random.normal(1, 1), random.uniform(0.5, 2)
    rates = stats.truncnorm.rvs(-centre / spread, 99, centre, spread, 3, random_state=random)
    return [*rates, centre, spread], frame(Y=random.poisson(rates, (4, 3)))


CASES = {
    "Dirichlet, stationary start, ORDER": Case(STATIONARY, stationary, True, 40),
    "normal and inverse gamma, perception, a bound": Case(PERCEIVED, perceived, True, 25),
    "ETAs, MU parameters, inverse Wishart": Case(MIXED, mixed, True, 20),
    "trajectories reflected by ORDER": Case(STATIONARY, stationary, False, 6),
    "trajectories that carry the ETAs": Case(MIXED, mixed, False, 6),
    "trajectories under a truncated hierarchy": Case(HIERARCHY, hierarchy, False, 6),
}


def ranks(case, samples, seed):
    """Of each true value among `KEPT` draws, for each sample."""
    model, random, found = popmodel.parse(case.text), np.random.default_rng(seed), []
    for own in np.random.SeedSequence(seed).spawn(samples):
        truth, data = case.simulate(random)
        prior = Prior(Engine(model, read(model, data)))
        shared = Shared(prior)
        # A sample whose subjects happen to be alike would otherwise have no conjugate draws.
        shared.conditionals = Conditionals(prior, shared.random, wanted=case.conjugate)
        chain = Chain(shared, own)
        chain.settle(prior.repaired(prior.parameters.values))
        if case.conjugate:
            chain.sweeps, chain.tuning = 1, chain.tuning._replace(period=10**9)
        else:
            chain.learn(chain.advance(60)[1])
        chain.advance(5 * case.thin)
        chain.stop_adapting()
        found.append((chain.advance(KEPT * case.thin)[0][:: case.thin] < truth).sum(axis=0))
    return np.array(found)


def least_p(found, bins):
    """Of the chi-square tests of the parameters' ranks, times the number of tests."""
    counts = [np.bincount(x * bins // (KEPT + 1), minlength=bins) for x in found.T]
    return min(stats.chisquare(counts, axis=1).pvalue.min() * len(counts), 1)


if __name__ == "__main__":
    with np.errstate(all="ignore"):
        for name, case in CASES.items():
            print(f"{name}: p = {least_p(ranks(case, int(sys.argv[1]), 2), 10):.2f}", flush=True)
