"""What a row does to the compartments: the advance to its time, and its dose."""

from functools import cache
from typing import Any

import numpy as np
from numba import carray, types

from popmodel.model.arrays import Floats
from popmodel.runtime import linear as la
from popmodel.runtime import system as s
from popmodel.runtime.events import add_dose, dosing, drop_doses, follow_rates, run
from popmodel.runtime.jit import WARM_UP, callback, routine
from popmodel.runtime.kernel import pointer_to
from popmodel.runtime.system import System

_MOST_CYCLES = 300
_CONSTANT_INFUSION = 24.0  # Any length of cycle gives the same steady state.


@cache
def compiled_advance() -> Any:
    """The `cfunc` that generated code calls with its workspace."""
    return callback(_advance, types.void(types.CPointer(types.float64)), "advance", WARM_UP)


def _advance(pointer: Floats) -> None:
    system = s.system_at(pointer)
    header, at = system.header, system.at
    if header[s.RESTART]:
        header[s.NOW] = header[s.TIME]
        header[s.PENDING] = header[s.LAST_STEP] = header[s.STIFF] = 0
        s.flat(system, at.peaks, at.clock).fill(0.0)
        s.flat(system, at.passed, at.captured).fill(0.0)
    if header[s.TIME] > header[s.NOW]:
        follow_rates(system, header[s.NOW])
        run(system, np.int64(0), header[s.NOW], header[s.TIME], np.bool_(True))  # type: ignore[arg-type]
        header[s.NOW] = header[s.TIME]
    if header[s.CANCELLED]:
        drop_doses(system, np.int64(0), int(header[s.CANCELLED]) - 1)  # type: ignore[arg-type]
    if header[s.DOSED]:
        if header[s.SS]:
            _steady_state(system)
        if header[s.AMT] and not _plain_bolus(system):
            add_dose(system, header[s.NOW], header[s.ADDL])
            run(system, np.int64(0), header[s.NOW], header[s.NOW], np.bool_(False))  # type: ignore[arg-type]
        header[s.LAST_STEP] = header[s.STIFF] = 0


@routine
def _plain_bolus(system: System) -> bool:
    """Gives the row's dose at once, if nothing about it has to wait."""
    header, lags = system.header, system.rows[system.at.lag]
    if header[s.RATE] or header[s.ADDL] or la.dot(lags, lags) != 0:
        return False
    compartment = int(header[s.DOSED]) - 1
    amounts = system.rows[system.at.amounts + compartment]
    la.accumulate(amounts, header[s.AMT], system.rows[system.at.dosing + compartment])
    return True


@routine
def _steady_state(system: System) -> None:
    """Leaves the amounts, and the doses still under way, of endless earlier doses.

    The steady state is the fixed point of one dosing cycle. Newton's method finds it, in one step
    for a linear system, however slowly the cycles themselves would get there.
    """
    header, at, width = system.header, system.at, system.rows.shape[1]
    count, everything = int(header[s.COMPARTMENTS]), s.flat(system, at.amounts, at.inflows)
    amounts, saved = everything[: count * width], everything.copy()
    if header[s.SS] != 2:
        header[s.PENDING] = 0
    first, linear = int(header[s.PENDING]), not header[s.JACOBIAN]
    if header[s.SS] == 2 or linear:
        amounts.fill(0.0)
    # Until the first dose is over, a cycle differs from the next in the doses that are pending.
    for _ in range(_MOST_CYCLES):
        pending = header[s.PENDING]
        _cycle(system, first)
        if header[s.PENDING] == pending:
            break
    factors, before, change = np.empty((count, count, width)), amounts.copy(), amounts.copy()
    tolerance = 1e-9 if linear else header[s.RELATIVE_TOLERANCE]
    for attempt in range(_MOST_CYCLES):
        la.copy(before, amounts)
        _cycle(system, first)
        la.copy(change, amounts)
        la.accumulate(change, -1.0, before)
        if attempt % 4 == 0:
            _linearise(system, first, before, amounts.copy(), factors)
        s.substitute(factors, carray(pointer_to(change, 0), (count, width)))
        settled = True
        for i in range(len(amounts)):
            # A step of a nonlinear system is kept from overshooting into negative amounts.
            least = 0.2 * before[i] if before[i] > 0 and not linear else -np.inf
            amounts[i] = max(before[i] + change[i], least)
            if abs(change[i]) > tolerance * abs(amounts[i]) + header[s.ABSOLUTE_TOLERANCE]:
                settled &= header[s.LEADER] != 0 and i % width != 0
                amounts[i] = np.nan if attempt == _MOST_CYCLES - 2 else amounts[i]
        if settled or linear:
            break
    for i in range(len(everything)):
        everything[i] = (
            saved[i] if i >= len(amounts) else amounts[i] + (header[s.SS] == 2) * saved[i]
        )


@routine
def _linearise(system: System, first: int, before: Floats, after: Floats, factors: Floats) -> None:
    """Factorises the identity minus the slope of the amounts after a cycle in those before it."""
    count, _, width = factors.shape
    amounts = s.flat(system, system.at.amounts, system.at.amounts + count)
    size = 1e-6
    for i in range(0, len(amounts), width):
        size = max(size, abs(after[i])) if abs(after[i]) < np.inf else size
    for j in range(count):
        la.copy(amounts, before)
        nudge = 1e-3 * (abs(after[j * width]) + 1e-4 * size) if system.header[s.JACOBIAN] else size
        nudge = nudge if nudge < np.inf else size
        for lane in range(width):
            amounts[j * width + lane] += nudge
        _cycle(system, first)
        for i in range(count):
            for lane in range(width):
                slope = (amounts[i * width + lane] - after[i * width + lane]) / nudge
                # The 1e-14 lets a compartment that never changes keep its amount.
                factors[i, j, lane] = (i == j) * (1 + 1e-14) - slope
    s.factorise(factors)


@routine
def _cycle(system: System, first: int) -> None:
    """One dose and one interval, after which the pending doses are moved back an interval."""
    header, now, interval = system.header, system.header[s.NOW], system.header[s.II]
    add_dose(system, now, 0.0)
    if not header[s.AMT]:
        interval, own = _CONSTANT_INFUSION, system.dose_lanes[int(header[s.PENDING]) - 1]
        for lane in range(own.shape[1]):
            modelled = dosing(system, np.int64(2), int(header[s.DOSED]) - 1, lane)  # type: ignore[arg-type]
            own[s.INFLOW, lane] = header[s.RATE] if header[s.RATE] > 0 else modelled
            own[s.PHASE, lane], own[s.NEXT, lane] = s.RUNNING, now + interval
    header[s.LAST_STEP] = header[s.STIFF] = 0
    run(system, first, now, now + interval, np.bool_(False))  # type: ignore[arg-type]
    for k in range(first, int(header[s.PENDING])):
        for lane in range(system.rows.shape[1]):
            system.dose_lanes[k, s.NEXT, lane] -= interval
