"""Moves a system through time, stopping wherever a dose begins or ends.

Lag times and durations may differ between lanes, so each lane keeps its own clock.
"""

import numpy as np

from popmodel.runtime import system as s
from popmodel.runtime.jit import routine
from popmodel.runtime.lanes import Vector, anywhere, larger, lead, splat, where
from popmodel.runtime.ode import integrate
from popmodel.runtime.system import System

# A pending dose's rows. The first five are the same in every lane.
_COMPARTMENT, _AMT, _RATE, _II, _REPEATS, _STARTS, NEXT, INFLOW, PHASE = range(s.DOSE_ROWS)
_WAITING, RUNNING, _DONE = range(3)
_END = -1.0  # In place of a pending dose's number. Model time k has the number -2 - k.


@routine
def dose_at(system: System, number: int) -> int:
    return system.at.doses + number * s.DOSE_ROWS


@routine
def modelled(system: System, compartment: int) -> tuple[Vector, Vector, Vector]:
    """F, D and R."""
    rows, first, count = (
        system.rows,
        system.at.dosing + compartment,
        int(system.header[s.COMPARTMENTS]),
    )
    return rows[first], rows[first + count], rows[first + 2 * count]


@routine
def add_dose(system: System, repeats: float) -> int:
    """The row's dose, to begin a lag time from now. Gives its first row."""
    (header, rows, _), new = system, _new_dose(system)
    rows[new + _COMPARTMENT], rows[new + _REPEATS] = splat(header[s.DOSED] - 1), splat(repeats)
    rows[new + _AMT], rows[new + _RATE] = splat(header[s.AMT]), splat(header[s.RATE])
    rows[new + _II] = splat(header[s.II])
    rows[new + _STARTS] = rows[new + NEXT] = header[s.NOW] + where(
        abs(rows[0]) < np.inf, rows[0], 0
    )
    return new


@routine
def _new_dose(system: System) -> int:
    header, rows, at = system
    if header[s.PENDING] == s.MOST_PENDING:
        s.fill(rows, at.amounts, at.inflows, np.nan)
        header[s.PENDING] -= 1
    new = dose_at(system, int(header[s.PENDING]))
    header[s.PENDING] += 1
    rows[new + INFLOW], rows[new + PHASE] = splat(0), splat(_WAITING)
    return new


@routine
def run(system: System, first: int, end: float, times: int) -> None:
    """From now to `end`, with the pending doses from `first` on, and this many model times.

    A dose that is due at `end` is given.
    """
    (header, rows, at), clock = system, splat(system.header[s.NOW])
    for k in range(times):
        rows[at.passed + k] = s.judged(system, rows[at.model_times + k] <= clock)
    while True:
        event, stop = _earliest(system, first, end, times)
        rows[at.span], rows[at.span + 1], clock = stop - clock, clock, stop
        if anywhere(rows[at.span]):
            _move(system, first)
        if not anywhere(event != _END):
            return
        header[s.LAST_STEP] = header[s.STIFF] = 0
        for k in range(times):
            rows[at.passed + k] = where(event == -2 - k, 1, rows[at.passed + k])
        for k in range(first, int(header[s.PENDING])):
            if anywhere(event == k):
                _happen(system, dose_at(system, k), event == k)
        drop_doses(system, first, -1.0)


@routine
def _earliest(system: System, first: int, end: float, times: int) -> tuple[Vector, Vector]:
    """Each lane's next event, and its time."""
    header, rows, at = system
    # Times that are meant to be equal can differ by rounding, after many additions of II.
    event, soonest = splat(_END), splat(end + 1e-11 * (1 + abs(end)))
    for k in range(first, int(header[s.PENDING])):
        time = rows[dose_at(system, k) + NEXT]
        sooner = s.judged(system, time < soonest)
        event, soonest = where(sooner, k, event), where(sooner, time, soonest)
    for k in range(times):
        time = rows[at.model_times + k]
        sooner = s.judged(system, (rows[at.passed + k] == 0) * (time < soonest) * (time < end))
        event, soonest = where(sooner, -2 - k, event), where(sooner, time, soonest)
    return event, where(event == _END, end, soonest)


@routine
def _move(system: System, first: int) -> None:
    header, rows, at = system
    s.fill(rows, at.inflows, at.passed, 0.0)
    for k in range(first, int(header[s.PENDING])):
        dose = dose_at(system, k)
        rows[at.inflows + int(lead(rows[dose + _COMPARTMENT]))] += rows[dose + INFLOW]
    if header[s.JACOBIAN]:
        integrate(system)
    else:
        s.call(system, header[s.FUNCTION], at.solver)
        s.copy(rows, at.amounts, at.solver, at.inflows - at.amounts)


@routine
def _happen(system: System, dose: int, due: Vector) -> None:
    """In the lanes where it is due, a dose begins with the present F, D and R, or ends."""
    _, rows, at = system
    begins = due * (rows[dose + PHASE] == _WAITING)
    if anywhere(begins) and lead(rows[dose + _REPEATS]) > 0:
        new = _new_dose(system)
        s.copy(rows, new, dose, _STARTS - _COMPARTMENT)
        rows[new + _REPEATS], rows[dose + _REPEATS] = rows[dose + _REPEATS] - 1, splat(0)
        rows[new + _STARTS] = rows[new + NEXT] = rows[dose + _STARTS] + rows[dose + _II]
    compartment, given = int(lead(rows[dose + _COMPARTMENT])), lead(rows[dose + _RATE])
    share, duration, rate = modelled(system, compartment)
    amount, runs = share * rows[dose + _AMT], splat(0)
    if given != 0:
        rate = amount / duration if given == -2 else rate if given == -1 else splat(given)
        duration = duration if given == -2 else amount / rate
        runs, amount = begins * (duration >= 0) * (duration + abs(rate) < np.inf), splat(np.nan)
    rows[at.amounts + compartment] += where(begins - runs, amount, 0)
    rows[dose + PHASE] = where(runs, RUNNING, where(due, _DONE, rows[dose + PHASE]))
    rows[dose + INFLOW] = where(runs, rate, where(due, 0, rows[dose + INFLOW]))
    rows[dose + NEXT] = where(
        due, where(runs, rows[dose + NEXT] + duration, np.inf), rows[dose + NEXT]
    )


@routine
def follow_rates(system: System) -> None:
    """A modelled rate may change during its infusion, which then ends sooner or later."""
    rows, now = system.rows, system.header[s.NOW]
    for k in range(int(system.header[s.PENDING])):
        dose = dose_at(system, k)
        if lead(rows[dose + _RATE]) == -1:
            rate = modelled(system, int(lead(rows[dose + _COMPARTMENT])))[2]
            changes, rate = (rows[dose + PHASE] == RUNNING) * (rate >= 0), larger(rate, 1e-200)
            ends = now + (rows[dose + NEXT] - now) * rows[dose + INFLOW] / rate
            rows[dose + NEXT] = where(changes, ends, rows[dose + NEXT])
            rows[dose + INFLOW] = where(changes, rate, rows[dose + INFLOW])


@routine
def drop_doses(system: System, first: int, compartment: float) -> None:
    """Forgets those that are done in every lane, and any into this compartment."""
    rows, kept = system.rows, first
    for k in range(first, int(system.header[s.PENDING])):
        dose = dose_at(system, k)
        if anywhere(rows[dose + PHASE] != _DONE) and lead(rows[dose + _COMPARTMENT]) != compartment:
            s.copy(rows, dose_at(system, kept), dose, s.DOSE_ROWS * (kept != k))
            kept += 1
    system.header[s.PENDING] = kept
