"""Integrals over a subject's ETAs by importance sampling."""

from typing import NamedTuple

import numpy as np

from popmodel.model.arrays import Floats, Ints
from popmodel.runtime import linear as la
from popmodel.runtime.jit import driver, routine
from popmodel.runtime.kernel import Kernel, begin, run_lanes, scratch_for
from popmodel.runtime.mixture import Design, Draws, Frame, Mixture, Proposals, draw, mixture_of
from popmodel.runtime.vector import exp_of_negative


class Integrals(NamedTuple):
    """For each subject. Moments are those of the point u, given the subject's data."""

    log_likelihoods: Floats
    variances: Floats  # Of the log-likelihoods, between replicates.
    invalid: Floats  # The share of draws that failed a check.
    means: Floats
    covariances: Floats
    slopes: Floats  # The mean of each of the kernel's results after the first.
    factor_slopes: Floats  # Of the log-likelihood in `Frame.factor`, where Stein's identity holds.


class Sample(NamedTuple):
    draws: Draws
    etas: Floats  # With one more row, for the weights.
    results: Floats
    weights: Floats  # They sum to one, or are all zero.


@routine
def weigh(
    kernel: Kernel,
    scratch: Floats,
    subject: int,
    mixture: Mixture,
    frame: Frame,
    design: Design,
    found: Integrals,
) -> Sample:
    """Draws, weighs, and fills in a subject's `Integrals` up to the covariance."""
    draws = draw(mixture, design, subject)
    count = len(draws.log_ratios)
    etas, results = la.multiply(frame.factor, draws.points), la.matrix(kernel.outputs, count)
    begin(kernel, subject, scratch)
    run_lanes(kernel, subject, scratch, etas, results)
    weights, top, invalid = etas[-1], -np.inf, 0
    for k in range(count):
        invalid += not results[0, k] < np.inf
        weights[k] = results[0, k] + draws.log_ratios[k] if results[0, k] < np.inf else -np.inf
        top = max(top, weights[k])
    total = 0.0
    for k in range(count):
        weights[k] = exp_of_negative(weights[k] - top) if top > -np.inf else 0.0
        total += weights[k]
    for k in range(count):
        weights[k] /= max(total, 1e-300)
    found.log_likelihoods[subject] = top + np.log(total / count)
    found.variances[subject] = _between_replicates(weights, design.replicates)
    found.invalid[subject] = invalid / count
    mean, deviations = centre(draws.points, weights)
    la.copy(found.means[subject], mean)
    la.copy(found.covariances[subject], covariance(deviations, deviations, weights))
    return Sample(draws, etas, results, weights)


@routine
def _between_replicates(weights: Floats, replicates: int) -> float:
    each, squares = len(weights) // replicates, 0.0
    for replicate in range(replicates):
        share = 0.0
        for weight in weights[replicate * each : (replicate + 1) * each]:
            share += weight
        squares += (share * replicates - 1) ** 2
    return squares / max(replicates * (replicates - 1), 1)


@routine
def centre(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each row's weighted mean, and the deviations from it. A draw without weight may hold NaN."""
    means, deviations = la.vector(len(values)), la.matrix(len(values), len(weights))
    for i in range(len(values)):
        row = deviations[i]
        for k in range(len(weights)):
            row[k] = values[i, k] if weights[k] > 1e-100 else 0.0
        mean = means[i] = la.dot(row, weights)
        for k in range(len(weights)):
            row[k] -= mean
    return means, deviations


@routine
def covariance(a: Floats, b: Floats, weights: Floats) -> Floats:
    """Of the rows of two matrices of deviations."""
    result, weighted = la.matrix(len(a), len(b)), la.vector(len(weights))
    for j in range(len(b)):
        for k in range(len(weights)):
            weighted[k] = b[j, k] * weights[k]
        for i in range(len(a)):
            result[i, j] = la.dot(a[i], weighted)
    return result


@routine
def _slopes(sample: Sample, frame: Frame, subject: int, found: Integrals) -> None:
    """The slope c of the log posterior has mean zero, and covariance -I with u (Stein's identity).

    Regressing on c therefore removes most of the sampling noise from every mean, and all of it
    where the posterior is normal, however much or little the subject's data say.
    """
    weights, (rows, size) = sample.weights, frame.factor.shape
    means, slopes = centre(sample.results[1:], weights)
    la.copy(found.slopes[subject], means)
    if not frame.follows or found.invalid[subject] > 0:
        return
    etas, back = rows - 1, la.transpose(frame.factor[: rows - 1])
    u_mean, u = centre(sample.draws.points, weights)
    c_mean, c = la.apply(back, means[:etas]), la.multiply(back, slopes[:etas])
    la.accumulate(c_mean, -1.0, u_mean)
    for j in range(size):
        la.accumulate(c[j], -1.0, u[j])
    root, proper = la.cholesky(covariance(c, c, weights), 1e-9)
    scale = la.inverse(root) if proper else la.matrix(size, size)
    u_with_c, regression = (
        covariance(u, c, weights),
        la.multiply(covariance(slopes, c, weights), scale),
    )
    la.accumulate(means, -1.0, la.apply(regression, c_mean))
    la.accumulate(u_mean, -1.0, la.apply(u_with_c, la.apply(scale, c_mean)))
    la.copy(found.slopes[subject], means)
    together = covariance(slopes[:etas], u, weights)
    for i in range(etas):
        for j in range(size):
            noise = la.dot(regression[i], u_with_c[j]) + regression[i, j]
            found.factor_slopes[subject, i, j] = means[i] * u_mean[j] + together[i, j] - noise


@driver
def integrate(
    subjects: Ints,
    kernel: Kernel,
    averaged: Kernel,
    proposals: Proposals,
    frame: Frame,
    design: Design,
    found: Integrals,
) -> None:
    """If `averaged` has a table, it is run on the same draws with their weights as a last ETA."""
    scratch, other_scratch = scratch_for(kernel, subjects), scratch_for(averaged, subjects)
    for subject in subjects:
        mixture = mixture_of(proposals, frame, subject)
        sample = weigh(kernel, scratch, subject, mixture, frame, design, found)
        if kernel.outputs > 1:
            _slopes(sample, frame, subject, found)
        if averaged.table.size:
            begin(averaged, subject, other_scratch)
            run_lanes(averaged, subject, other_scratch, sample.etas, sample.results)
