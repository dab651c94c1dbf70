"""Moves a system through time, stopping wherever a dose begins or ends.

Lag times and durations may differ between lanes, so each lane keeps its own clock.
"""

import numpy as np

from popmodel.runtime import linear as la
from popmodel.runtime import system as s
from popmodel.runtime.jit import routine
from popmodel.runtime.ode import integrate
from popmodel.runtime.system import System

_BIOAVAILABILITY, _DURATION, _RATE = range(3)
_END = -1  # In place of a pending dose's number. Model time k has the number -2 - k.


@routine
def add_dose(system: System, time: float, repeats: float) -> None:
    """The row's dose, to begin a lag time after `time`."""
    header, new = system.header, _new_dose(system)
    dose, lanes = system.doses[new], system.dose_lanes[new]
    dose[s.DOSE_COMPARTMENT], dose[s.DOSE_REPEATS] = header[s.DOSED] - 1, repeats
    dose[s.DOSE_AMT], dose[s.DOSE_RATE], dose[s.DOSE_II] = (
        header[s.AMT],
        header[s.RATE],
        header[s.II],
    )
    for lane, lag in enumerate(system.rows[system.at.lag]):
        lanes[s.STARTS, lane] = lanes[s.NEXT, lane] = time + (lag if abs(lag) < np.inf else 0.0)


@routine
def _new_dose(system: System) -> int:
    new = int(system.header[s.PENDING])
    if new == s.MOST_PENDING:
        s.flat(system, system.at.amounts, system.at.inflows).fill(np.nan)
        new -= 1
    system.header[s.PENDING] = new + 1
    system.dose_lanes[new].fill(0.0)
    return new


@routine
def dosing(system: System, kind: int, compartment: int, lane: int) -> float:
    count = int(system.header[s.COMPARTMENTS])
    return system.rows[system.at.dosing + kind * count + compartment, lane]  # type: ignore[no-any-return]


@routine
def run(system: System, first: int, start: float, end: float, timed: bool) -> None:
    """From `start` to `end`, with the pending doses from `first` on; and if `timed`, with MTIME.

    A dose that is due at `end` is given.
    """
    header, rows, at = system.header, system.rows, system.at
    width, times = rows.shape[1], int(header[s.MODEL_TIMES]) if timed else 0
    clock, chosen, span = rows[at.clock], rows[at.clock + 1], rows[at.span]
    clock.fill(start)
    for k in range(times):
        for lane in range(width):
            judge = 0 if header[s.LEADER] else lane
            rows[at.passed + k, lane] = rows[at.model_times + k, judge] <= start
    busy = True
    while busy:
        busy, moving, event = False, False, _END
        for lane in range(width):
            if (lane == 0 or not header[s.LEADER]) and (times or header[s.PENDING] > first):
                event = _earliest(system, first, times, lane, end)
            stop = end
            if event >= 0:
                stop = system.dose_lanes[event, s.NEXT, lane]
            elif event != _END:
                stop = rows[at.model_times - 2 - event, lane]
            chosen[lane], span[lane], rows[at.span + 1, lane] = (
                event,
                stop - clock[lane],
                clock[lane],
            )
            busy, moving, clock[lane] = busy or event != _END, moving or span[lane] != 0, stop
        if moving:
            _move(system, first)
        if busy:
            for lane in range(width):
                _happen(system, int(chosen[lane]), lane)
            drop_doses(system, first, -1)


@routine
def _earliest(system: System, first: int, times: int, lane: int, end: float) -> int:
    # Times that are meant to be equal can differ by rounding, after many additions of II.
    event, soonest = _END, end + 1e-11 * (1 + abs(end))
    for k in range(first, int(system.header[s.PENDING])):
        if system.dose_lanes[k, s.NEXT, lane] < soonest:
            event, soonest = k, system.dose_lanes[k, s.NEXT, lane]
    for k in range(times):
        time = system.rows[system.at.model_times + k, lane]
        if not system.rows[system.at.passed + k, lane] and time < min(soonest, end):
            event, soonest = -2 - k, time
    return event


@routine
def _move(system: System, first: int) -> None:
    at = system.at
    s.flat(system, at.inflows, at.passed).fill(0.0)
    for k in range(first, int(system.header[s.PENDING])):
        inflow = system.rows[at.inflows + int(system.doses[k, s.DOSE_COMPARTMENT])]
        la.accumulate(inflow, 1.0, system.dose_lanes[k, s.INFLOW])
    if system.header[s.JACOBIAN]:
        integrate(system)
    else:
        results = s.flat(system, at.results, at.peaks)
        s.call(system, s.FUNCTION, results)
        amounts = s.flat(system, at.amounts, at.inflows)
        la.copy(amounts, results[: len(amounts)])


@routine
def _happen(system: System, event: int, lane: int) -> None:
    if event == _END:
        return
    system.header[s.LAST_STEP] = system.header[s.STIFF] = 0
    if event < 0:
        system.rows[system.at.passed - 2 - event, lane] = 1
        return
    dose, own = system.doses[event], system.dose_lanes[event]
    if own[s.PHASE, lane] == s.WAITING:
        if dose[s.DOSE_REPEATS] > 0:
            _repeat(system, event)
        if _begin(system, event, lane):
            return
    own[s.PHASE, lane], own[s.NEXT, lane], own[s.INFLOW, lane] = s.DONE, np.inf, 0


@routine
def _begin(system: System, event: int, lane: int) -> bool:
    """Gives a bolus, or starts an infusion and says so. It takes the present F, D and R."""
    dose, own = system.doses[event], system.dose_lanes[event]
    compartment, rate = int(dose[s.DOSE_COMPARTMENT]), dose[s.DOSE_RATE]
    amount = dose[s.DOSE_AMT] * dosing(system, _BIOAVAILABILITY, compartment, lane)
    if rate == -2:
        duration = dosing(system, _DURATION, compartment, lane)
        rate = amount / duration
    else:
        rate = dosing(system, _RATE, compartment, lane) if rate == -1 else rate
        duration = amount / rate
    if dose[s.DOSE_RATE] != 0 and 0 <= duration < np.inf and abs(rate) < np.inf:
        own[s.PHASE, lane], own[s.INFLOW, lane] = s.RUNNING, rate
        own[s.NEXT, lane] += duration
        return True
    system.rows[system.at.amounts + compartment, lane] += (
        amount if dose[s.DOSE_RATE] == 0 else np.nan
    )
    return False


@routine
def _repeat(system: System, event: int) -> None:
    new, lanes = _new_dose(system), system.dose_lanes
    la.copy(system.doses[new], system.doses[event])
    system.doses[new, s.DOSE_REPEATS] -= 1
    system.doses[event, s.DOSE_REPEATS] = 0
    for lane in range(lanes.shape[2]):
        time = lanes[event, s.STARTS, lane] + system.doses[event, s.DOSE_II]
        lanes[new, s.STARTS, lane] = lanes[new, s.NEXT, lane] = time


@routine
def follow_rates(system: System, now: float) -> None:
    """A modelled rate may change during its infusion, which then ends sooner or later."""
    for k in range(int(system.header[s.PENDING])):
        own, compartment = system.dose_lanes[k], int(system.doses[k, s.DOSE_COMPARTMENT])
        for lane in range(own.shape[1] if system.doses[k, s.DOSE_RATE] == -1 else 0):
            rate = dosing(system, _RATE, compartment, lane)
            if own[s.PHASE, lane] == s.RUNNING and rate >= 0:
                left = (own[s.NEXT, lane] - now) * own[s.INFLOW, lane]
                own[s.NEXT, lane], own[s.INFLOW, lane] = (
                    now + left / max(rate, 1e-200),
                    max(rate, 1e-200),
                )


@routine
def drop_doses(system: System, first: int, compartment: int) -> None:
    """Forgets those that are done in every lane, and any into this compartment."""
    kept = first
    for k in range(first, int(system.header[s.PENDING])):
        wanted = False
        for phase in system.dose_lanes[k, s.PHASE]:
            wanted |= phase != s.DONE
        if wanted and system.doses[k, s.DOSE_COMPARTMENT] != compartment:
            if kept != k:
                la.copy(system.doses[kept], system.doses[k])
                la.copy(system.dose_lanes[kept], system.dose_lanes[k])
            kept += 1
    system.header[s.PENDING] = kept
