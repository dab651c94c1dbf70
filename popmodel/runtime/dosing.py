"""What a row does to the compartments: the advance to its time, and its dose."""

from functools import cache
from typing import Any

import numpy as np
from numba import types

from popmodel.runtime import events as e
from popmodel.runtime import system as s
from popmodel.runtime.jit import WARM_UP, callback, identity_of, routine
from popmodel.runtime.lanes import anywhere, larger, splat, where
from popmodel.runtime.system import System

_MOST_CYCLES = 300
_CONSTANT_INFUSION = 24.0  # Any length of cycle gives the same steady state.


@cache
def compiled_advance() -> Any:
    """The `cfunc` that generated code calls with its workspace."""
    return callback(
        _advance, types.void(types.CPointer(types.float64)), identity_of(_advance), WARM_UP
    )


def _advance(header: Any) -> None:
    system = s.system_at(header)
    rows, at, zero = system.rows, system.at, int(np.int64(0))
    if header[s.RESTART]:
        header[s.NOW] = header[s.TIME]
        header[s.PENDING] = header[s.LAST_STEP] = header[s.STIFF] = 0
        s.fill(rows, at.peaks, at.solver, 0.0)
        s.fill(rows, at.passed, at.captured, 0.0)
    if header[s.TIME] > header[s.NOW]:
        e.follow_rates(system)
        e.run(system, zero, header[s.TIME], int(header[s.MODEL_TIMES]))
        header[s.NOW] = header[s.TIME]
    if header[s.CANCELLED]:
        e.drop_doses(system, zero, header[s.CANCELLED] - 1)
    if header[s.DOSED]:
        if header[s.SS]:
            _steady_state(system)
        if header[s.AMT] and (header[s.RATE] or header[s.ADDL] or anywhere(rows[0])):
            e.add_dose(system, header[s.ADDL])
            e.run(system, zero, header[s.NOW], zero)
        elif header[s.AMT]:  # Nothing about this dose has to wait.
            compartment = int(header[s.DOSED]) - 1
            rows[at.amounts + compartment] += header[s.AMT] * e.modelled(system, compartment)[0]
        header[s.LAST_STEP] = header[s.STIFF] = 0


@routine
def _steady_state(system: System) -> None:
    """Leaves the amounts, and the doses still under way, of endless earlier doses."""
    header, rows, at = system
    count, states = int(header[s.COMPARTMENTS]), int(header[s.STATES])
    s.copy(rows, at.steady, at.amounts, states)
    if header[s.SS] != 2:
        header[s.PENDING] = 0
    first = int(header[s.PENDING])
    if header[s.SS] == 2 or not header[s.JACOBIAN]:
        s.fill(rows, at.amounts, at.amounts + count, 0.0)
    # Until the first dose is over, a cycle differs from the next in the doses that are pending.
    for _ in range(_MOST_CYCLES):
        pending = header[s.PENDING]
        _cycle(system, first)
        if header[s.PENDING] == pending:
            break
    _fixed_point(system, first, count, at.steady + states)
    for i in range(count if header[s.SS] == 2 else 0):
        rows[at.amounts + i] += rows[at.steady + i]
    s.copy(rows, at.amounts + count, at.steady + count, states - count)


@routine
def _fixed_point(system: System, first: int, count: int, before: int) -> None:
    """Of one dosing cycle, by Newton's method. For a linear system that takes one step, however
    slowly the cycles themselves would get there."""
    header, rows, at = system
    change, matrix, linear = before + count, before + 2 * count, not header[s.JACOBIAN]
    for attempt in range(_MOST_CYCLES):
        s.copy(rows, before, at.amounts, count)
        _cycle(system, first)
        s.copy(rows, change, at.amounts, count)
        if attempt % 4 == 0:
            _linearise(system, first, count, before)
        for i in range(count):
            rows[change + i] -= rows[before + i]
        s.substitute(rows, matrix, count, change)
        unsettled = splat(0)
        for i in range(count):
            old, new = rows[before + i], rows[before + i] + rows[change + i]
            # A step of a nonlinear system is kept from overshooting into negative amounts.
            rows[at.amounts + i] = new if linear else where(old > 0, larger(new, 0.2 * old), new)
            allowed = header[s.RELATIVE_TOLERANCE] * abs(new) + header[s.ABSOLUTE_TOLERANCE]
            unsettled += abs(rows[change + i]) > allowed
        if linear or not s.worst(system, unsettled):
            return
    rows[at.amounts] = where(unsettled, np.nan, rows[at.amounts])


@routine
def _linearise(system: System, first: int, count: int, before: int) -> None:
    """Factorises the identity minus the slope of the amounts after a cycle in those before it."""
    header, rows, at = system
    after, matrix, size = before + count, before + 2 * count, splat(1e-6)
    for i in range(count):
        size = larger(size, abs(rows[after + i]))
    for j in range(count):
        nudge = 1e-3 * (abs(rows[after + j]) + 1e-4 * size) if header[s.JACOBIAN] else size
        s.copy(rows, at.amounts, before, count)
        rows[at.amounts + j] += nudge
        _cycle(system, first)
        for i in range(count):
            # The 1e-14 lets a compartment that never changes keep its amount.
            slope = (rows[at.amounts + i] - rows[after + i]) / nudge
            rows[matrix + i * count + j] = (i == j) * (1 + 1e-14) - slope
    s.factorise(rows, matrix, count)


@routine
def _cycle(system: System, first: int) -> None:
    """One dose and one interval, after which the pending doses are moved back an interval."""
    header, rows, _ = system
    interval, dose = header[s.II], e.add_dose(system, 0.0)
    if not header[s.AMT]:
        interval, rate = _CONSTANT_INFUSION, e.modelled(system, int(header[s.DOSED]) - 1)[2]
        rows[dose + e.INFLOW] = splat(header[s.RATE]) if header[s.RATE] > 0 else rate
        rows[dose + e.PHASE], rows[dose + e.NEXT] = (
            splat(e.RUNNING),
            splat(header[s.NOW] + interval),
        )
    header[s.LAST_STEP] = header[s.STIFF] = 0
    e.run(system, first, header[s.NOW] + interval, int(np.int64(0)))
    for k in range(first, int(header[s.PENDING])):
        rows[e.dose_at(system, k) + e.NEXT] -= interval
