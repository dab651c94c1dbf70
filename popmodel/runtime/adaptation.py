"""Fits each subject's proposal to its own weighted draws (population Monte Carlo)."""

from popmodel.model.arrays import Floats, Ints
from popmodel.runtime import linear as la
from popmodel.runtime.importance import Integrals, Sample, centre, covariance, weigh
from popmodel.runtime.jit import driver, routine
from popmodel.runtime.kernel import Kernel, scratch_for
from popmodel.runtime.lattice import mix, uniform
from popmodel.runtime.mixture import COMPONENTS, Design, Frame, Mixture, Proposals, mixture_of
from popmodel.runtime.vector import exp_of_negative

# A draw with this many times the mean weight marks a place that the proposal misses.
_STRAY = 12.0


@driver
def adapt(
    subjects: Ints,
    kernel: Kernel,
    proposals: Proposals,
    frame: Frame,
    design: Design,
    found: Integrals,
    efficiencies: Floats,
    resampled: Floats,
) -> None:
    """Rewrites the proposals in the current frame, and resamples (subjects, dimensions, draws)."""
    scratch = scratch_for(kernel, subjects)
    for subject in subjects:
        mixture = mixture_of(proposals, frame, subject)
        sample = weigh(kernel, scratch, subject, mixture, frame, design, found)
        squares = la.dot(sample.weights, sample.weights)
        efficiencies[subject] = 1 / (squares * len(sample.weights)) if squares > 0 else 0.0
        _resample(sample, uniform(mix(~design.key, subject)), resampled[subject])
        _refit(mixture, sample, design.defence > 0, proposals, subject)


@routine
def _resample(sample: Sample, start: float, chosen: Floats) -> None:
    k, below = 0, sample.weights[0]
    for lane in range(chosen.shape[1]):
        while below < (lane + start) / chosen.shape[1] * (1 - 1e-9) and k + 1 < len(sample.weights):
            k += 1
            below += sample.weights[k]
        for j in range(len(chosen)):
            chosen[j, lane] = sample.draws.points[j, k]


@routine
def _refit(
    mixture: Mixture, sample: Sample, grow: bool, proposals: Proposals, subject: int
) -> None:
    count, points = len(mixture.weights) - 1, sample.draws.points
    shares = _shares(mixture, sample)
    heaviest = parent = 0
    for k in range(len(sample.weights)):
        heaviest = k if sample.weights[k] > sample.weights[heaviest] else heaviest
    for c in range(count):
        parent = c if shares[c, heaviest] > shares[parent, heaviest] else parent
    stray = sample.weights[heaviest]
    if grow and count < COMPONENTS and stray * len(sample.weights) > _STRAY:
        root = mixture.roots[parent]
        proposals.weights[subject, count] = min(stray, 0.3)
        la.copy(proposals.precisions[subject, count], la.multiply(root, la.transpose(root)))
        for j in range(len(points)):
            proposals.means[subject, count, j] = points[j, heaviest]
        for c in range(count):
            shares[c, heaviest] = 0.0
    for c in range(count):
        _refit_component(mixture, c, points, shares[c], proposals, subject)


@routine
def _shares(mixture: Mixture, sample: Sample) -> Floats:
    """Each draw's weight, divided among the components as in the E-step for a mixture."""
    count, logs, size = len(mixture.weights) - 1, sample.draws.log_densities, len(sample.weights)
    shares, top, total = la.matrix(count + 1, size), la.vector(size), la.vector(size)
    for c in range(count):
        for k in range(size):
            top[k] = logs[c, k] if c == 0 else max(top[k], logs[c, k])
    for c in range(count):
        for k in range(size):
            shares[c, k] = mixture.weights[c] * exp_of_negative(logs[c, k] - top[k])
            total[k] += shares[c, k]
    for c in range(count):
        for k in range(size):
            shares[c, k] *= sample.weights[k] / total[k]
    return shares


@routine
def _refit_component(
    mixture: Mixture, c: int, points: Floats, shares: Floats, proposals: Proposals, subject: int
) -> None:
    """Moves toward the weighted moments as far as their effective number of draws warrants."""
    size, mass = len(points), 1e-150
    for share in shares:
        mass += share
    for k in range(len(shares)):
        shares[k] /= mass
    effective = 1 / la.dot(shares, shares) if mass > 1e-100 else 0.0
    trust = effective / (effective + 2 * size + 4)
    mean, deviations = centre(points, shares)
    spread, old = covariance(deviations, deviations, shares), la.inverse(mixture.roots[c])
    la.accumulate(mean, -1.0, mixture.means[c])
    for i in range(size):
        proposals.means[subject, c, i] = mixture.means[c, i] + trust * mean[i]
        for j in range(size):
            moved = spread[i, j] + (1 - trust) * mean[i] * mean[j]
            spread[i, j] = old[i, j] + trust * (moved - old[i, j])
    root, proper = la.cholesky(spread, 0.0)
    la.copy(
        proposals.precisions[subject, c], la.inverse(root if proper else la.cholesky(old, 1.0)[0])
    )
    weight = mixture.weights[c]
    proposals.weights[subject, c] = max(weight + (0.75 * (mass - weight) if trust else 0.0), 1e-12)
