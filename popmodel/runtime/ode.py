"""Integrates a system over one span, which is scaled to length 1 so that lanes can share steps.

Dormand and Prince's explicit pair of orders 5 and 4 does the work until stability, not accuracy,
limits its steps. Then Hairer and Wanner's Rosenbrock method RODAS takes over, until the next dose.
"""

import numpy as np

from popmodel.runtime import system as s
from popmodel.runtime.jit import routine
from popmodel.runtime.lanes import Vector, larger, splat, where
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

_MOST_STEPS, _SHORTEST_STEP = 20_000, 1e-14
_STABLE = 3.0  # The explicit method's longest step, times the fastest rate.
# An amount that has fallen below this share of its peak is no longer followed digit by digit.
_NEGLIGIBLE = 1e-6


# The solver's vectors are seven stages, and then these.
_BEFORE, _ERROR = 7, 8


@routine
def integrate(system: System) -> None:
    """Replaces the time and the amounts by those a span later. A lane that fails becomes NaN."""
    header, rows, at = system
    y, size, first = at.span + 1, at.inflows - at.span - 1, at.solver
    longest = max(s.worst(system, abs(rows[at.span])), 1e-300)
    # After a dose the first step is short, so that a brief input is not stepped over.
    step = header[s.LAST_STEP] / longest if header[s.LAST_STEP] > 0 else 0.02
    step, left, limited, most = step if longest > 1e-300 else 1.0, 1.0, 0, 10.0
    s.call(system, header[s.FUNCTION], first)
    for attempt in range(2 * _MOST_STEPS):
        s.copy(rows, first + _BEFORE * size, y, size)
        taken, stiff = left if step * 1.1 > left else step, header[s.STIFF] > 0
        if stiff:
            _rosenbrock(system, size, taken)
        else:
            _explicit(system, size, taken)
        errors = _squared_errors(system, size)
        error = s.worst(system, errors)
        growth = 0.9 * max(error, 1e-20) ** (-0.125 if stiff else -0.1)
        if error > 1:
            s.copy(rows, y, first + _BEFORE * size, size)
            step, most = taken * max(growth, 0.1), 1.0
            if step < _SHORTEST_STEP or attempt > _MOST_STEPS:
                for i in range(size):
                    rows[y + i] = where(s.judged(system, errors > 1), np.nan, rows[y + i])
            continue
        step = max(taken * min(growth, most), step if taken < step else 0.0)
        left, most = left - taken, 10.0
        if not stiff:
            stable = _STABLE / np.sqrt(_squared_rate(system, size, taken))
            limited, step = limited + 1 if step > stable else 0, min(step, max(stable, taken / 2))
            header[s.STIFF] = limited > 3 and left > 12 * step
        if left <= 0:
            header[s.LAST_STEP] = step * longest if longest > 1e-300 else header[s.LAST_STEP]
            return
        if stiff:
            s.call(system, header[s.FUNCTION], first)
        else:
            s.copy(rows, first, first + 6 * size, size)
    s.fill(rows, y, y + size, np.nan)


@routine
def _explicit(system: System, size: int, step: float) -> None:
    header, rows, at = system
    for stage in range(6):
        for i in range(size):
            total = rows[at.solver + _BEFORE * size + i]
            for earlier in range(stage + 1):
                total += step * _DOPRI[stage, earlier] * rows[at.solver + earlier * size + i]
            rows[at.span + 1 + i] = total
        s.call(system, header[s.FUNCTION], at.solver + (stage + 1) * size)
    for i in range(1, size):
        total = splat(0)
        for stage in range(7):
            total += _DOPRI_ERROR[stage] * rows[at.solver + stage * size + i]
        rows[at.solver + _ERROR * size + i] = step * total


@routine
def _rosenbrock(system: System, size: int, step: float) -> None:
    """Its stages follow the slope at the start, which a rejected step needs again."""
    header, rows, at = system
    matrix, stages = at.solver + s.SOLVER_VECTORS * size, at.solver + size
    s.call(system, header[s.JACOBIAN], matrix)
    for i in range(size * size):
        rows[matrix + i] = (i % (size + 1) == 0) / (_GAMMA * step) - rows[matrix + i]
    s.factorise(rows, matrix, size)
    s.copy(rows, stages, at.solver, size)
    for stage in range(6):
        if stage:
            s.call(system, header[s.FUNCTION], stages + stage * size)
        for i in range(size):
            total = rows[stages + stage * size + i]
            for earlier in range(stage):
                total += _RODAS_COUPLING[stage, earlier] / step * rows[stages + earlier * size + i]
            rows[stages + stage * size + i] = total
        s.substitute(rows, matrix, size, stages + stage * size)
        for i in range(size):
            total = rows[at.solver + _BEFORE * size + i]
            for earlier in range(stage + 1):
                total += _RODAS[stage, earlier] * rows[stages + earlier * size + i]
            rows[at.span + 1 + i] = total
    s.copy(rows, at.solver + _ERROR * size, stages + 5 * size, size)


@routine
def _squared_errors(system: System, size: int) -> Vector:
    """In units of the tolerance. A lane that began as NaN has none."""
    header, rows, at = system
    squares = start = splat(0)
    for i in range(1, size):
        before = abs(rows[at.solver + _BEFORE * size + i])
        peak = rows[at.peaks + i] = larger(rows[at.peaks + i], before)
        amount = larger(before, abs(rows[at.span + 1 + i])) + _NEGLIGIBLE * peak
        scale = header[s.ABSOLUTE_TOLERANCE] + header[s.RELATIVE_TOLERANCE] * amount
        ratio = rows[at.solver + _ERROR * size + i] / scale
        squares += ratio * ratio
        start += before + abs(rows[at.solver + i])
    return where(start < np.inf, where(squares < np.inf, squares * (1 / (size - 1)), 1e30), 0)


@routine
def _squared_rate(system: System, size: int, step: float) -> float:
    """The fastest, from the last two stages, which are at the same time (Hairer and Wanner)."""
    _, rows, at = system
    change = distance = splat(0)
    for i in range(1, size):
        apart, bend = splat(0), rows[at.solver + 6 * size + i] - rows[at.solver + 5 * size + i]
        for stage in range(6):
            apart += (_DOPRI[5, stage] - _DOPRI[4, stage]) * rows[at.solver + stage * size + i]
        change += bend * bend
        distance += apart * apart
    ratio = change / distance
    return s.worst(system, where(ratio < np.inf, ratio, 0)) / step**2 + 1e-300
