"""Derivatives in the ETAs by differences, with the points of a stencil side by side in lanes."""

from typing import NamedTuple

import numpy as np

from popmodel.model.arrays import Floats, Ints
from popmodel.runtime import linear as la
from popmodel.runtime.jit import routine
from popmodel.runtime.kernel import Kernel, run_vector

# A step up in each ETA; also one down; also both ways along each pair.
FORWARD, CENTRAL, FULL = range(3)


class Probe(NamedTuple):
    # Its table has each lane's residuals and then their variances, or zeros on other rows.
    kernel: Kernel
    scratch: Floats
    subject: int
    inputs: Floats
    varied: Ints
    steps: Floats
    size: int  # How many of the varied inputs are ETAs.


class Local(NamedTuple):
    """Expansions of phi = -2 log-likelihood about some points."""

    values: Floats
    slopes: Floats  # (points, etas)
    information: Floats  # Half the Hessian: in full for FULL, and otherwise its expected value.
    scores: Floats  # The predictions' slopes, summed with the residuals over their variances.
    input_slopes: Floats  # In each varied input that is not an ETA.


@routine
def expansions(probe: Probe, etas: Floats, stencil: int, moved: bool, spread: bool) -> Local:
    """About the ETAs and, if `moved`, about each point that is one step up along a varied input;
    for FULL, then about each that is one step down along an ETA.

    With `spread`, the residual variance's change with the ETAs counts as information.
    """
    size, count = probe.size, 1 + moved * (len(probe.varied) + probe.size * (stencil == FULL))
    each = 1 + size * (1 if stencil == FORWARD else 2 if stencil == CENTRAL else size + 1)
    points = _points(probe, etas, each, count)
    phi, residuals, variances = _evaluate(probe, points, stencil != FULL)
    local = Local(
        la.vector(count),
        la.matrix(count, size),
        np.zeros((count, size, size)),
        la.matrix(count, size),
        la.vector(len(probe.varied)),
    )
    for q in range(count):
        own = phi[q * each : (q + 1) * each]
        local.values[q] = own[0]
        _differences(own, probe.steps, stencil, local.slopes[q])
        if stencil == FULL:
            _hessian(own, probe.steps, local.information[q])
        else:
            _expected(probe, residuals, variances, q * each, stencil, spread, local, q)
        for j in range(size if stencil == CENTRAL and not len(residuals) else 0):
            bend = (own[1 + j] + own[1 + size + j] - 2 * own[0]) / (2 * probe.steps[j] ** 2)
            local.information[q, j, j] = max(bend, 0.0)
    for k in range(size, len(probe.varied) * moved):
        up, down = phi[(k + 1) * each] - phi[0], phi[0] - phi[count * each + k - size]
        local.input_slopes[k] = ((up + down) / 2 if abs(down) < np.inf else up) / probe.steps[k]
    return local


@routine
def _points(probe: Probe, etas: Floats, each: int, count: int) -> Floats:
    """One stencil after another, and last a step down along each input that is not an ETA."""
    size, varied, steps = probe.size, probe.varied, probe.steps
    ends = len(varied) if count > 1 else size
    points = np.empty((count * each + ends - size, len(probe.inputs)))
    for n in range(len(points)):
        la.copy(points[n], probe.inputs)
        for j in range(size):
            points[n, varied[j]] = etas[j]
    for q in range(count):
        at = q * each + 1
        for sign in (1, -1):
            for j in range(size if at < (q + 1) * each else 0):
                points[at, varied[j]] += sign * steps[j]
                at += 1
        for i in range(size if at < (q + 1) * each else 0):
            for j in range(i):
                for sign in (1, -1):
                    points[at, varied[i]] += sign * steps[i]
                    points[at, varied[j]] += sign * steps[j]
                    at += 1
        for n in range(each if q else 0):
            k = (q - 1) % len(varied)
            points[q * each + n, varied[k]] += steps[k] if q <= len(varied) else -steps[k]
    for k in range(size, ends):
        points[count * each + k - size, varied[k]] -= steps[k]
    return points


@routine
def _evaluate(probe: Probe, points: Floats, traced: bool) -> tuple[Floats, Floats, Floats]:
    """Phi at each point; and if `traced`, each normal observation's residual and variance.

    Every vector is led by the first point, so that all take the same branches and solver steps.
    """
    kernel, width, total = probe.kernel, probe.kernel.width, len(points)
    table = kernel.table[kernel.starts[probe.subject] : kernel.starts[probe.subject + 1]]
    inputs, results, phi = la.matrix(points.shape[1], width), la.matrix(1, width), la.vector(total)
    residuals = variances = la.matrix(0, 0)
    observed = np.empty(len(table), dtype=np.int64)
    for before in range(0, max(total - 1, 1), width - 1):
        for lane in range(width):
            source = before + lane if 0 < lane < total - before else 0
            for j in range(len(inputs)):
                inputs[j, lane] = points[source, j]
        run_vector(kernel, probe.subject, probe.scratch, inputs, results, np.int64(0))  # type: ignore[arg-type]
        if before == 0:
            count = 0
            for row in range(len(table) if traced else 0):
                observed[count] = row
                count += table[row, width] != 0
            residuals, variances = np.empty((count, total)), np.empty((count, total))
        lanes = range(int(before > 0), min(width, total - before))
        for lane in lanes:
            phi[before + lane] = -2 * results[0, lane]
        for n in range(len(residuals)):
            for lane in lanes:
                residuals[n, before + lane] = table[observed[n], lane]
                variances[n, before + lane] = table[observed[n], width + lane]
    return phi, residuals, variances


@routine
def _differences(values: Floats, steps: Floats, stencil: int, slopes: Floats) -> None:
    size = len(slopes)
    for j in range(size):
        if stencil == FORWARD:
            slopes[j] = (values[1 + j] - values[0]) / steps[j]
        else:
            slopes[j] = (values[1 + j] - values[1 + size + j]) / (2 * steps[j])


@routine
def _hessian(phi: Floats, steps: Floats, half: Floats) -> None:
    size = len(half)
    at = 1 + 2 * size
    for i in range(size):
        bend = phi[1 + i] + phi[1 + size + i] - 2 * phi[0]
        half[i, i] = bend / (2 * steps[i] ** 2)
        for j in range(i):
            other = phi[1 + j] + phi[1 + size + j] - 2 * phi[0]
            both = phi[at] + phi[at + 1] - 2 * phi[0]
            half[i, j] = half[j, i] = (both - bend - other) / (4 * steps[i] * steps[j])
            at += 2


@routine
def _expected(
    probe: Probe,
    residuals: Floats,
    variances: Floats,
    at: int,
    stencil: int,
    spread: bool,
    local: Local,
    q: int,
) -> None:
    """Sums over the observations, with one row for each ETA so that the sums vectorise."""
    size, count = probe.size, len(residuals)
    rows, scaled = la.matrix(size, 2 * count), la.vector(count)
    for n in range(count):
        weight = 1 / np.sqrt(variances[n, at])
        scaled[n] = residuals[n, at] * weight
        for j in range(size):
            up, down = at + 1 + j, at if stencil == FORWARD else at + 1 + size + j
            rows[j, n] = (residuals[n, down] - residuals[n, up]) * weight
            change = (variances[n, up] - variances[n, down]) * weight * weight
            rows[j, count + n] = spread * np.sqrt(0.5) * change
    apart = 1 if stencil == FORWARD else 2
    for i in range(size):
        local.scores[q, i] = la.dot(scaled, rows[i]) / (apart * probe.steps[i])
        for j in range(i + 1):
            total = la.dot(rows[i], rows[j]) / (apart**2 * probe.steps[i] * probe.steps[j])
            local.information[q, i, j] = local.information[q, j, i] = total
