"""Integrates a system over one span, which is scaled to length 1 so that lanes can share steps.

Dormand and Prince's explicit pair of orders 5 and 4 does the work until stability, not accuracy,
limits its steps. Then Hairer and Wanner's Rosenbrock method RODAS takes over, until the next dose.
"""

import numpy as np
from numba import carray

from popmodel.model.arrays import Floats
from popmodel.runtime import linear as la
from popmodel.runtime import system as s
from popmodel.runtime.jit import routine
from popmodel.runtime.kernel import pointer_to
from popmodel.runtime.system import System

_DOPRI = np.array([
    [1 / 5, 0, 0, 0, 0, 0],
    [3 / 40, 9 / 40, 0, 0, 0, 0],
    [44 / 45, -56 / 15, 32 / 9, 0, 0, 0],
    [19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729, 0, 0],
    [9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656, 0],
    [35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84],
])  # fmt: skip
_DOPRI_ERROR = (71 / 57600, 0.0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40)
_LAST = [1.221224509226641, 6.019134481288629, 12.53708332932087, -0.687886036105895]
_RODAS = np.array([
    [1.544, 0, 0, 0, 0, 0],
    [0.9466785280815826, 0.2557011698983284, 0, 0, 0, 0],
    [3.314825187068521, 2.896124015972201, 0.9986419139977817, 0, 0, 0],
    [*_LAST, 0, 0],
    [*_LAST, 1, 0],
    [*_LAST, 1, 1],
])  # fmt: skip
_RODAS_COUPLING = np.array([
    [0, 0, 0, 0, 0],
    [-5.6688, 0, 0, 0, 0],
    [-2.430093356833875, -0.2063599157091915, 0, 0, 0],
    [-0.1073529058151375, -9.594562251023355, -20.47028614809616, 0, 0],
    [7.496443313967647, -10.24680431464352, -33.99990352819905, 11.7089089320616, 0],
    [8.083246795921522, -7.981132988064893, -31.52159432874371, 16.31930543123136,
     -6.058818238834054],
])  # fmt: skip
_GAMMA = 0.25

_MOST_STEPS, _SHORTEST_STEP = 50_000, 1e-14
_STABLE = 3.0  # The explicit method's longest step, times the fastest rate.
# An amount that has fallen below this share of its peak is no longer followed digit by digit.
_NEGLIGIBLE = 1e-6


@routine
def integrate(system: System) -> None:
    """Replaces the time and the amounts by those a span later. A lane that fails becomes NaN."""
    header, at = system.header, system.at
    y, span = s.flat(system, at.span + 1, at.inflows), system.rows[at.span]
    space, longest = np.empty((10, len(y))), 1e-300
    slopes, before, error = space[:7], space[7], space[8]
    space[:7].fill(0.0)
    for lane in range(1 if header[s.LEADER] else len(span)):
        longest = max(longest, abs(span[lane]))
    # After a dose the first step is short, so that a brief input is not stepped over.
    step = header[s.LAST_STEP] / longest if header[s.LAST_STEP] > 0 else 0.02
    step, left, limited, most = step if longest > 1e-300 else 1.0, 1.0, 0, 5.0
    s.call(system, s.FUNCTION, slopes[0])
    for attempt in range(2 * _MOST_STEPS):
        la.copy(before, y)
        taken, stiff = left if step * 1.02 > left else step, header[s.STIFF] > 0
        if stiff:
            _rosenbrock(system, y, before, slopes, taken, error)
        else:
            _explicit(system, y, before, slopes, taken, error)
        size, lane = _worst_error(system, y, before, error, slopes[0])
        growth = 0.9 * max(size, 1e-10) ** (-0.25 if stiff else -0.2)
        if size > 1:
            la.copy(y, before)
            step, most = taken * max(growth, 0.1), 1.0
            if step < _SHORTEST_STEP or (attempt > _MOST_STEPS and attempt % 64 == 0):
                _abandon(system, y, slopes, lane)
            continue
        step, left, most = (
            max(taken * min(growth, most), step if taken < step else 0),
            left - taken,
            5.0,
        )
        if not stiff:
            stable = _STABLE / _fastest_rate(system, slopes, taken, lane)
            limited, step = limited + 1 if step > stable else 0, min(step, max(stable, taken / 2))
            header[s.STIFF] = limited > 3 and left > 12 * step
        if left <= 0:
            header[s.LAST_STEP] = step * longest if longest > 1e-300 else header[s.LAST_STEP]
            return
        if stiff:
            s.call(system, s.FUNCTION, slopes[0])
        else:
            la.copy(slopes[0], slopes[6])
    y.fill(np.nan)


@routine
def _combine(y: Floats, before: Floats, step: float, weights: Floats, k: Floats) -> None:
    """Reading all six rows at once is quicker than looping over those that count."""
    a, b, c = step * weights[0], step * weights[1], step * weights[2]
    d, e, f = step * weights[3], step * weights[4], step * weights[5]
    for i in range(len(y)):
        later = d * k[3, i] + e * k[4, i] + f * k[5, i]
        y[i] = before[i] + (a * k[0, i] + b * k[1, i] + c * k[2, i] + later)


@routine
def _explicit(
    system: System, y: Floats, before: Floats, k: Floats, step: float, error: Floats
) -> None:
    k[1:6].fill(0.0)  # A failed step may have left NaN there.
    for stage in range(6):
        _combine(y, before, step, _DOPRI[stage], k)
        s.call(system, s.FUNCTION, k[stage + 1])
    a, _, c, d, e, f, g = _DOPRI_ERROR
    for i in range(len(y)):
        first = a * k[0, i] + c * k[2, i] + d * k[3, i]
        error[i] = step * (first + e * k[4, i] + f * k[5, i] + g * k[6, i])


@routine
def _rosenbrock(
    system: System, y: Floats, before: Floats, slopes: Floats, step: float, error: Floats
) -> None:
    width = system.rows.shape[1]
    size, k = len(y) // width, slopes[1:]
    matrices = np.empty((size, size, width))
    s.call(system, s.JACOBIAN, matrices)
    for i in range(matrices.size):
        matrices.flat[i] *= -1
    for i in range(size):
        for lane in range(width):
            matrices[i, i, lane] += 1 / (_GAMMA * step)
    s.factorise(matrices)
    k.fill(0.0)
    la.copy(k[0], slopes[0])
    for stage in range(6):
        if stage:
            s.call(system, s.FUNCTION, k[stage])
        for earlier in range(stage):
            la.accumulate(k[stage], _RODAS_COUPLING[stage, earlier] / step, k[earlier])
        s.substitute(matrices, carray(pointer_to(k, stage * len(y)), (size, width)))
        _combine(y, before, 1.0, _RODAS[stage], k)
    la.copy(error, k[5])


@routine
def _worst_error(
    system: System, y: Floats, before: Floats, error: Floats, slope: Floats
) -> tuple[float, int]:
    """In units of the tolerance, and in which lane. One that began as NaN does not count."""
    header, width = system.header, system.rows.shape[1]
    peaks, worst, where = s.flat(system, system.at.peaks, system.at.clock), 0.0, 0
    relative, absolute = header[s.RELATIVE_TOLERANCE], header[s.ABSOLUTE_TOLERANCE]
    for lane in range(1 if header[s.LEADER] else width):
        squares = start = 0.0
        for i in range(width + lane, len(y), width):
            peaks[i] = max(peaks[i], abs(before[i]))
            scale = absolute + relative * (max(abs(y[i]), abs(before[i])) + _NEGLIGIBLE * peaks[i])
            squares += (error[i] / scale) ** 2
            start += abs(slope[i]) + abs(before[i])
        squares = squares if squares < np.inf else 1e30
        if start < np.inf and squares > worst:
            worst, where = squares, lane
    return np.sqrt(worst * width / (len(y) - width)), where


@routine
def _fastest_rate(system: System, k: Floats, step: float, lane: int) -> float:
    """From the last two stages, which are at the same time (Hairer and Wanner's test)."""
    width, change, distance = system.rows.shape[1], 0.0, 0.0
    for i in range(width + lane, k.shape[1], width):
        apart = 0.0
        for stage in range(6):
            apart += (_DOPRI[5, stage] - _DOPRI[4, stage]) * k[stage, i]
        change += (k[6, i] - k[5, i]) ** 2
        distance += (step * apart) ** 2
    return np.sqrt(change / distance) + 1e-300 if distance > 0 and change < np.inf else 1e-300  # type: ignore[no-any-return]


@routine
def _abandon(system: System, y: Floats, slopes: Floats, lane: int) -> None:
    width = system.rows.shape[1]
    for i in range(len(y)):
        if i % width == lane or system.header[s.LEADER]:
            y[i] = slopes[0, i] = np.nan
