"""The likelihood with the ETAs integrated out by importance sampling."""

import numpy as np

from popmodel.estimation.newton import Slope
from popmodel.estimation.sampler import Sampler
from popmodel.estimation.space import Point, Space
from popmodel.model.arrays import Floats, Ints
from popmodel.runtime.importance import Integrals
from popmodel.runtime.mixture import BLOCK

# The Monte Carlo error aimed at in a typical subject's log-likelihood. The objective function's
# is then 0.1 for 500 subjects. Small problems get less, because they can afford it.
_ERROR = 0.0022
_AFFORDABLE = 2e7  # Rows times draws.
_DEFENCE = 0.25
_MOST_DRAWS = 2**13  # In one replicate.


class Marginal:
    """An `Objective`. It reuses one set of random numbers, so it is smooth."""

    def __init__(self, sampler: Sampler, space: Space, sizes: Ints) -> None:
        self.sampler, self.space = sampler, space
        self._design = sampler.design(sizes, 1, 1e-3, False)

    def __call__(self, x: Floats) -> Slope:
        engine, point = self.sampler.engine, self.space.point(x)
        found = self.sampler.integrate(engine.gradient.at(point.values), point, self._design)
        in_values, in_factor = found.slopes[:, engine.eta_count :], found.factor_slopes
        rough = np.flatnonzero((found.invalid > 0) | (not engine.smooth))
        if len(rough):
            self._hold_individuals(point, found, rough)
        of_values, of_factor, _ = self.space.jacobians(x)
        scores = in_values @ of_values[:, engine.free].T
        scores += (
            in_factor.reshape(len(scores), -1) @ of_factor.reshape(len(x), in_factor[0].size).T
        )
        return Slope.checked(
            x, -2 * found.log_likelihoods.sum(), -2 * scores.sum(axis=0), -2 * scores
        )

    def _hold_individuals(self, point: Point, found: Integrals, subjects: Ints) -> None:
        """Where the likelihood jumps with the ETAs its slope in them misleads, so the scores are
        taken with MU + ETA held still, and come from the ETAs' normal density instead."""
        engine, means = self.sampler.engine, found.means[subjects]
        undo, etas = np.linalg.pinv(point.factor), engine.eta_count
        squares = found.covariances[subjects] + means[:, :, None] * means[:, None, :]
        found.factor_slopes[subjects] = undo.T @ (squares - np.eye(len(undo)))
        pull = (means @ undo - found.slopes[subjects, :etas]) * point.factor.any(axis=1)
        shifts = engine.shifts(point.values)[1][subjects]
        found.slopes[subjects, etas:] += np.einsum("ipe,ie->ip", shifts, pull)


def pilot(sampler: Sampler, point: Point, size: int) -> Floats:
    """The Monte Carlo variance of each subject's log-likelihood, from a few draws."""
    design = sampler.design(np.full(len(sampler.everyone), size), 4, 1e-3, 0)
    return sampler.integrate(sampler.engine.value.at(point.values), point, design).variances


def share_out(variances: Floats, mean: float) -> Ints:
    """Sizes around `mean` that give more draws to the subjects whose weights vary most."""
    need = (variances + variances.mean() / 2 + 1e-300) ** 0.4
    return np.clip(mean * need / need.mean(), BLOCK, _MOST_DRAWS).astype(np.int64)


def measure(sampler: Sampler, point: Point, least: int = 0) -> Integrals:
    """Each subject's log-likelihood with its Monte Carlo variance, and its ETAs' moments.

    Draws are shared out by a pilot run that is then thrown away: stopping when the draws
    themselves look precise would favour runs that have missed something.
    """
    engine, count = sampler.engine, len(sampler.everyone)
    size, replicates = 8 * BLOCK, 2 if count >= 200 else 4 if count >= 20 else 8
    sampler.adapt(point, 2 * size)
    kernel = engine.value.at(point.values)
    design = sampler.design(np.full(count, size), replicates, 0.0, _DEFENCE)
    variances = sampler.integrate(kernel, point, design).variances
    # On a lattice, the variance falls about as the number of draws to the power 1.5.
    needed = size * (np.mean(variances) / _ERROR**2) ** (2 / 3)
    affordable = max(_AFFORDABLE / (engine.lengths + 30).sum(), least) / replicates
    sizes = share_out(variances, max(needed, size, affordable))
    return sampler.integrate(kernel, point, sampler.design(sizes, replicates, 0.0, _DEFENCE))
