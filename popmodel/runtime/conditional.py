"""One subject's term of NONMEM's approximate objective functions, and its gradient.

With eta = L u and phi = -2 log-likelihood, the term is phi + u'u + log|I + L'AL| at the u that
minimises phi + u'u. A is half of phi's Hessian (Laplace) or its expected value (FOCE). FO takes
the model as linear in eta, at zero. docs/methods.md derives the gradient.
"""

from typing import NamedTuple

import numpy as np

from popmodel.model.arrays import Floats, Ints
from popmodel.runtime import linear as la
from popmodel.runtime.jit import driver, routine
from popmodel.runtime.kernel import Kernel, begin, scratch_for
from popmodel.runtime.lattice import mix, uniform
from popmodel.runtime.stencil import CENTRAL, FORWARD, FULL, Local, Probe, expansions

FO, FOCE, LAPLACE = range(3)


class Setting(NamedTuple):
    method: int
    factor: Floats  # L, for the ETAs that have a variance.
    inputs: Floats  # The kernel's, with ETAs of zero.
    # The inputs in which slopes are taken, first those ETAs, and the step in each.
    varied: Ints
    steps: Floats
    restarts: int  # How many further starts each search has: zero, and then random ones.
    gradient: bool


class Terms(NamedTuple):
    """For each subject. The first three say where the next search should start."""

    etas: Floats
    pulls: Floats  # Half of phi's slope there.
    curvatures: Floats  # The pull's slopes in each varied input. NaN if they are not known.
    values: Floats
    covariances: Floats  # Of the ETAs.
    slopes: Floats  # In each varied input, an ETA's being that in a shift of its mean.
    factor_slopes: Floats


@driver
def conditional_terms(subjects: Ints, kernel: Kernel, setting: Setting, terms: Terms) -> None:
    scratch, size = scratch_for(kernel, subjects), len(setting.factor)
    for subject in subjects:
        begin(kernel, subject, scratch)
        probe = Probe(kernel, scratch, subject, setting.inputs, setting.varied, setting.steps, size)
        if setting.method == FO:
            u, here = la.vector(size), _expand(probe, setting, la.vector(size), CENTRAL)
        else:
            u, here = _best_mode(probe, setting, terms)
        if setting.method == LAPLACE:
            here = _expand(probe, setting, u, FULL)
        root, proper = la.cholesky(_whitened(setting.factor, here.information[0]), 1.0)
        terms.values[subject] = here.values[0] + la.dot(u, u) + 2 * la.log_determinant(root)
        if not (proper and abs(terms.values[subject]) < np.inf):
            terms.values[subject] = np.inf
            continue
        gain = la.multiply(setting.factor, la.inverse(root))
        la.copy(terms.covariances[subject], la.multiply(gain, la.transpose(setting.factor)))
        la.copy(terms.etas[subject], la.apply(setting.factor, u))
        if setting.method == FO:
            shift = la.apply(terms.covariances[subject], here.scores[0])
            terms.values[subject] -= la.dot(shift, here.scores[0])
        if setting.gradient:
            _gradient(probe, setting, u, here, gain, terms)


@routine
def _expand(probe: Probe, setting: Setting, u: Floats, stencil: int) -> Local:
    return expansions(probe, la.apply(setting.factor, u), stencil, False, setting.method != FO)


@routine
def _whitened(factor: Floats, matrix: Floats) -> Floats:
    return la.multiply(la.transpose(factor), la.multiply(matrix, factor))


@routine
def _best_mode(probe: Probe, setting: Setting, terms: Terms) -> tuple[Floats, Local]:
    """Starts where the last mode and its curvature predict, and then from the other starts."""
    subject, factor, size = probe.subject, setting.factor, len(setting.factor)
    known = terms.curvatures[subject, :size]
    root, proper = la.cholesky(_whitened(factor, known), 1.0)
    if proper:
        pull = la.apply(known, terms.etas[subject])
        la.accumulate(pull, -1.0, terms.pulls[subject])
        u = la.apply(la.inverse(root), la.apply(la.transpose(factor), pull))
    else:
        u = la.vector(size)
        for i in range(size):
            u[i] = (terms.etas[subject, i] - la.dot(factor[i], u)) / factor[i, i]
    u, here, lowest = _descend(probe, setting, u, la.inverse(root) if proper else la.matrix(0, 0))
    for attempt in range(setting.restarts + 8):
        if attempt >= setting.restarts and lowest < np.inf:
            break
        start = la.vector(size)
        for j in range(size if attempt else 0):
            share = uniform(mix(mix(subject, (attempt + 1) // 2), j))
            start[j] = (0.7 if attempt % 2 else -0.7) * np.log(share / (1 - share))
        other, there, height = _descend(probe, setting, start, la.matrix(0, 0))
        if height < lowest - 1e-6:
            u, here, lowest = other, there, height
    return u, here


@routine
def _descend(
    probe: Probe, setting: Setting, u: Floats, inverse: Floats
) -> tuple[Floats, Local, float]:
    """BFGS on half of phi + u'u. Without `inverse` it starts from the expected curvature."""
    factor, size = setting.factor, len(u)
    here = _expand(probe, setting, u, CENTRAL)
    height, slope = _objective(factor, u, here)
    fresh, space = len(inverse) == 0, la.vector(2 * size)
    for iteration in range(200 if height < np.inf else 0):
        if fresh:
            root, proper = la.cholesky(_whitened(factor, here.information[0]), 1.0)
            inverse = la.inverse(root if proper else la.cholesky(la.matrix(size, size), 1.0)[0])
        direction = la.apply(inverse, slope)
        promised, step = la.dot(direction, slope), 1.0
        if promised < (1e-7 if setting.gradient else 1e-11):  # The gradient corrects for it.
            break
        for j in range(size):
            step = min(step, 2 / abs(direction[j]))
        while True:
            trial = u.copy()
            la.accumulate(trial, step, direction)
            there = _expand(probe, setting, trial, CENTRAL)
            lower, new_slope = _objective(factor, trial, there)
            # Close to the mode, the gain is smaller than the solver's noise.
            accepted = lower <= height - 1e-4 * step * promised or (
                lower < height + 1e-5 and abs(la.dot(new_slope, direction)) < 0.5 * promised
            )
            if accepted or step * promised < 1e-9:
                break
            step *= 0.3
        if not accepted:
            if fresh or promised < 1e-6:
                break
            fresh = True
            continue
        # Far from the mode the expected curvature is a better guide than what BFGS has learnt.
        fresh = promised > 4 and iteration < 20
        la.learn(inverse, step, direction, slope, new_slope, space)
        u, here, height, slope = trial, there, lower, new_slope
    return u, here, height


@routine
def _objective(factor: Floats, u: Floats, local: Local) -> tuple[float, Floats]:
    """Half of phi + u'u, and the way down."""
    slope = la.vector(len(u))
    la.accumulate(slope, -0.5, la.apply(la.transpose(factor), local.slopes[0]))
    la.accumulate(slope, -1.0, u)
    height = 0.5 * (local.values[0] + la.dot(u, u))
    return height if abs(height) + la.dot(slope, slope) < np.inf else np.inf, slope


@routine
def _gradient(
    probe: Probe, setting: Setting, u: Floats, here: Local, gain: Floats, terms: Terms
) -> None:
    subject, size, steps = probe.subject, len(u), setting.steps
    stencil, first_order = FULL if setting.method == LAPLACE else FORWARD, setting.method == FO
    moved = expansions(probe, terms.etas[subject], stencil, True, not first_order)
    covariance, slopes = terms.covariances[subject], terms.slopes[subject]
    # What moving each input does to the determinant, and to phi's slope in the ETAs.
    shift, mixed = la.apply(covariance, here.scores[0]), la.matrix(len(steps), size)
    for k in range(len(steps)):
        # Along a curved ridge the full Hessian turns too fast for a forward difference.
        up, down = k + 1, len(steps) + k + 1 if stencil == FULL and k < size else 0
        slopes[k], apart = 0.0, steps[k] * (2 if down else 1)
        for i in range(size):
            mixed[k, i] = (moved.slopes[up, i] - moved.slopes[down, i]) / apart
            if first_order:
                slopes[k] -= 2 * shift[i] * (moved.scores[up, i] - moved.scores[down, i]) / apart
            for j in range(size):
                change = (moved.information[up, i, j] - moved.information[down, i, j]) / apart
                slopes[k] += change * (covariance[i, j] + first_order * shift[i] * shift[j])
    direct = la.multiply(here.information[0], gain)
    if first_order:
        left, right = la.vector(size), la.apply(la.transpose(gain), here.scores[0])
        la.accumulate(left, 2.0, here.scores[0])
        la.accumulate(left, -2.0, la.apply(here.information[0], shift))
    else:
        left, right = here.slopes[0], _follow_mode(probe, setting, u, here, mixed, terms)
    for k in range(len(steps)):
        slopes[k] += here.slopes[0, k] if k < size else moved.input_slopes[k]
    for i in range(size):
        for j in range(size):
            own = 2 * direct[i, j] + slopes[i] * u[j]
            terms.factor_slopes[subject, i, j] = own - left[i] * right[j]


@routine
def _follow_mode(
    probe: Probe, setting: Setting, u: Floats, here: Local, mixed: Floats, terms: Terms
) -> Floats:
    """Adds what the determinant gains because the mode moves, and gives the multiplier for it.

    The differences hold the true Hessian, so the search's last Newton step is taken here too.
    """
    subject, factor, size = probe.subject, setting.factor, len(setting.factor)
    curvature, slopes = terms.curvatures[subject], terms.slopes[subject]
    for k in range(len(mixed)):
        for j in range(size):
            curvature[k, j] = (mixed[k, j] + (mixed[j, k] if k < size else mixed[k, j])) / 4
    root, proper = la.cholesky(_whitened(factor, curvature[:size]), 1.0)
    inverse = la.inverse(
        root if proper else la.cholesky(_whitened(factor, here.information[0]), 1.0)[0]
    )
    multiplier, downhill = la.vector(size), _objective(factor, u, here)[1]
    la.accumulate(multiplier, 0.5, la.apply(inverse, la.apply(la.transpose(factor), slopes[:size])))
    step = la.apply(inverse, downhill)
    moved = la.apply(factor, step)
    if la.dot(step, downhill) < 1e-4:
        terms.values[subject] += la.dot(slopes[:size], moved) - la.dot(step, downhill)
        la.accumulate(u, 1.0, step)
        la.accumulate(terms.etas[subject], 1.0, moved)
        la.accumulate(here.slopes[0], 2.0, la.apply(curvature[:size], moved))
        la.accumulate(slopes[size:], 1.0, la.apply(mixed[size:], moved))
    la.accumulate(slopes, -2.0, la.apply(curvature, la.apply(factor, multiplier)))
    for j in range(size):
        terms.pulls[subject, j] = here.slopes[0, j] / 2
    return multiplier
