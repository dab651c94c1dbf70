"""Finds the modes of each subject's posterior, climbing from a different start in every lane."""

from typing import NamedTuple

import numpy as np

from popmodel.model.arrays import Floats, Ints
from popmodel.runtime import linear as la
from popmodel.runtime.jit import driver, routine
from popmodel.runtime.kernel import Kernel, begin, run_lanes, scratch_for
from popmodel.runtime.lattice import mix, uniform
from popmodel.runtime.mixture import BLOCK, COMPONENTS, Frame, Proposals, mixture_of

_NEGLIGIBLE = 11.0  # A mode whose log mass is this far below the largest is left out.
_LONGEST_STEP = 2.0
_DIFFERENCE = 1e-5


class Posterior(NamedTuple):
    kernel: Kernel  # One whose results begin with the log-likelihood and its slopes in the ETAs.
    scratch: Floats
    subject: int
    factor: Floats


class Modes(NamedTuple):
    log_masses: Floats  # By Laplace's approximation. Minus infinity marks a free place.
    heights: Floats
    points: Floats
    precisions: Floats


@driver
def find_modes(
    subjects: Ints,
    kernel: Kernel,
    proposals: Proposals,
    frame: Frame,
    rounds: int,
    key: int,
    highest: Floats,
) -> None:
    """Replaces each proposal by a component at each mode, in the current frame.

    The search goes on, for at most `rounds`, while it keeps finding further modes. With no rounds
    it climbs only from the present components. A subject with no likelihood at any start is left
    without components.
    """
    scratch, size = scratch_for(kernel, subjects), frame.factor.shape[1]
    for subject in subjects:
        begin(kernel, subject, scratch)
        posterior = Posterior(kernel, scratch, subject, frame.factor)
        known = mixture_of(proposals, frame, subject).means
        modes = Modes(
            la.vector(COMPONENTS),
            la.vector(COMPONENTS),
            proposals.means[subject],
            proposals.precisions[subject],
        )
        modes.log_masses.fill(-np.inf)
        for attempt in range(max(rounds, 1)):
            starts, best = la.matrix(BLOCK, size), _largest(modes.log_masses)
            for lane in range(BLOCK):
                for j in range(size):
                    # Each dimension's starts are spread evenly over its prior, and shuffled.
                    own = mix(mix(mix(key, subject), attempt), j)
                    share = (
                        (lane * (own | 1) + (own >> 8)) % BLOCK + uniform(mix(own, lane))
                    ) / BLOCK
                    starts[lane, j] = 0.7 * np.log(share / (1 - share))
                    if attempt % 2 and modes.log_masses[best] > -np.inf:
                        starts[lane, j] = modes.points[best, j] + 0.6 * starts[lane, j]
                if attempt == 0 and (lane < len(known) or rounds == 0):
                    la.copy(starts[lane], known[lane % len(known)])
            new = _collect(posterior, starts, _climb(posterior, starts), modes)
            if new <= (attempt == 0) and modes.log_masses[_largest(modes.log_masses)] > -np.inf:
                break
        _keep(modes, proposals.weights[subject], highest[subject])


@routine
def _largest(values: Floats) -> int:
    best = 0
    for k in range(len(values)):
        best = k if values[k] > values[best] else best
    return best


@routine
def _heights(posterior: Posterior, points: Floats) -> tuple[Floats, Floats]:
    """The log posterior at each row of `points`, up to a constant, and its gradient."""
    kernel, factor = posterior.kernel, posterior.factor
    results, etas = la.matrix(kernel.outputs, len(points)), len(factor) - 1
    at = la.multiply(factor, la.transpose(points))
    run_lanes(kernel, posterior.subject, posterior.scratch, at, results)
    gradients = la.transpose(la.multiply(la.transpose(factor[:etas]), results[1 : etas + 1]))
    heights = la.vector(len(points))
    for lane in range(len(points)):
        la.accumulate(gradients[lane], -1.0, points[lane])
        height = results[0, lane] - 0.5 * la.dot(points[lane], points[lane])
        usable = height < np.inf and la.dot(gradients[lane], gradients[lane]) < np.inf
        heights[lane] = height if usable else -np.inf
    return heights, gradients


@routine
def _curvature(posterior: Posterior, point: Floats) -> tuple[Floats, float, Floats]:
    """The root of a precision at least a quarter of the prior's, the height and the gradient."""
    size = len(point)
    points, precision = la.matrix((size // BLOCK + 1) * BLOCK, size), la.matrix(size, size)
    for lane in range(len(points)):
        la.copy(points[lane], point)
        if lane < size:
            points[lane, lane] += _DIFFERENCE
    heights, slopes = _heights(posterior, points)
    for i in range(size):
        for j in range(size):
            change = slopes[i, j] - slopes[size, j] + slopes[j, i] - slopes[size, i]
            usable = min(heights[i], heights[j], heights[size]) > -np.inf
            precision[i, j] = -change / (2 * _DIFFERENCE) if usable else 0.0
    ridge = 0.0
    while not la.cholesky(precision, ridge - 0.25)[1] and ridge < 1e200:
        ridge = 4 * ridge + 0.25
    return la.cholesky(precision, ridge)[0], heights[size], slopes[size]


@routine
def _climb(posterior: Posterior, points: Floats) -> Floats:
    """BFGS in every lane, from the curvature at the best start. Gives the heights reached."""
    lanes, size = points.shape
    heights, slopes = _heights(posterior, points)
    root = _curvature(posterior, points[_largest(heights)])[0]
    first, precision, summit = la.inverse(root), la.matrix(size, size), -1
    inverses, directions = np.zeros((lanes, size, size)), la.matrix(lanes, size)
    steps, trials, turn = la.vector(lanes), la.matrix(lanes, size), la.vector(2 * size)
    for lane in range(lanes):
        la.copy(inverses[lane], first)
        if heights[lane] > -np.inf:
            steps[lane] = _aim(inverses[lane], slopes[lane], directions[lane])
    for iteration in range(50 + 10 * size):
        best = _largest(heights)
        if la.dot(steps, steps) > 0 and steps[best] == 0 and summit < 0:
            root, summit = _curvature(posterior, points[best])[0], best
            precision = la.multiply(root, la.transpose(root))
        _drop_laggards(points, heights, steps, summit, precision, iteration > 14 + size)
        if la.dot(steps, steps) == 0:
            break
        la.copy(trials, points)
        for lane in range(lanes):
            la.accumulate(trials[lane], steps[lane], directions[lane])
        tried, new_slopes = _heights(posterior, trials)
        for lane in range(lanes):
            step, promised = steps[lane], steps[lane] * la.dot(slopes[lane], directions[lane])
            if step > 0 and tried[lane] >= heights[lane] + 1e-4 * promised:
                la.learn(
                    inverses[lane], step, directions[lane], slopes[lane], new_slopes[lane], turn
                )
                heights[lane] = tried[lane]
                la.copy(points[lane], trials[lane])
                la.copy(slopes[lane], new_slopes[lane])
                steps[lane] = _aim(inverses[lane], slopes[lane], directions[lane])
            elif step > 0:
                steps[lane] = 0.3 * step if promised > 1e-3 else 0.0
    return heights


@routine
def _drop_laggards(
    points: Floats, heights: Floats, steps: Floats, summit: int, precision: Floats, late: bool
) -> None:
    """Gives up on a lane that is closing in on the summit, if one has been reached, or is still
    far below the best lane."""
    top = heights[_largest(heights)]
    for lane in range(len(points)):
        near = summit >= 0 and la.squared_distance(points[lane], points[summit], precision) < 1
        if steps[lane] > 0 and (near or (late and heights[lane] < top - _NEGLIGIBLE)):
            steps[lane], heights[lane] = 0.0, -np.inf


@routine
def _aim(inverse: Floats, slope: Floats, direction: Floats) -> float:
    """Sets the direction, and gives the step along it: zero once there is little left to gain."""
    longest = _LONGEST_STEP
    for j in range(len(slope)):
        direction[j] = la.dot(inverse[j], slope)
        longest = max(longest, abs(direction[j]))
    return _LONGEST_STEP / longest if la.dot(direction, slope) > 0.05 else 0.0


@routine
def _collect(posterior: Posterior, points: Floats, heights: Floats, modes: Modes) -> int:
    """Adds the points that are not near a known mode, highest first, and counts them."""
    new = 0
    for _ in range(len(points)):
        lane, best = _largest(heights), _largest(modes.log_masses)
        height, heights[lane], point = heights[lane], -np.inf, points[lane]
        floor = (
            modes.heights[best] - _NEGLIGIBLE - 4 if modes.log_masses[best] > -np.inf else -np.inf
        )
        if not height > floor or _is_known(point, modes):
            continue
        root, height, slope = _curvature(posterior, point)
        for _ in range(2):  # Newton's steps finish what the climb's loose tolerance left.
            closer = la.apply(la.inverse(root), slope)
            la.accumulate(closer, 1.0, point)
            there = _curvature(posterior, closer)
            if there[1] >= height:
                point, (root, height, slope) = closer, there
        log_mass, place = height - la.log_determinant(root), 0
        for c in range(COMPONENTS):
            place = c if modes.log_masses[c] < modes.log_masses[place] else place
        least = max(modes.log_masses[place], modes.log_masses[best] - _NEGLIGIBLE)
        if log_mass > least and not _is_known(point, modes):
            modes.log_masses[place], modes.heights[place] = log_mass, height
            la.copy(modes.points[place], point)
            la.copy(modes.precisions[place], la.multiply(root, la.transpose(root)))
            new += 1
    return new


@routine
def _is_known(point: Floats, modes: Modes) -> bool:
    for c in range(COMPONENTS):
        distance = la.squared_distance(point, modes.points[c], modes.precisions[c])
        if modes.log_masses[c] > -np.inf and distance < 1:
            return True
    return False


@routine
def _keep(modes: Modes, weights: Floats, highest: Floats) -> None:
    """Turns masses into weights, closes the gaps that negligible modes leave, notes the highest."""
    top, total, count, peak = modes.log_masses[_largest(modes.log_masses)], 0.0, 0, -np.inf
    weights.fill(0.0)
    for c in range(COMPONENTS):
        if modes.log_masses[c] > top - _NEGLIGIBLE:
            if modes.heights[c] > peak:
                peak = modes.heights[c]
                la.copy(highest, modes.points[c])
            weights[count] = np.exp(modes.log_masses[c] - top)
            la.copy(modes.points[count], modes.points[c])
            la.copy(modes.precisions[count], modes.precisions[c])
            total, count = total + weights[count], count + 1
    for c in range(count):
        weights[c] /= total
