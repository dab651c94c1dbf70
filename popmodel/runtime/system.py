"""The workspace in which generated code hands a system of compartments to the event loop.

It is a header of scalars, then rows of one number for each lane, then the pending doses.
"""

from typing import NamedTuple

import numpy as np
from numba import carray

from popmodel.model.arrays import Floats
from popmodel.runtime.jit import routine
from popmodel.runtime.kernel import address_of, call_lanes, pointer_to

# The header. First what describes the system; STATES counts the compartments, the output
# compartment and a chain's probabilities. With LEADER, the first lane makes every decision.
WIDTH, LEADER, FUNCTION, JACOBIAN, COMPARTMENTS, STATES, MODEL_TIMES, CAPTURED = range(8)
RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE = 8, 9
# Then the row. DOSED and CANCELLED are compartments from one, or zero.
RESTART, TIME, DOSED, CANCELLED, AMT, RATE, SS, II, ADDL = range(10, 19)
# Then what lasts from one row to the next.
NOW, PENDING, LAST_STEP, STIFF = range(19, 23)
HEADER = 24

MOST_PENDING = 200
# A pending dose has these scalars, and then these rows.
DOSE_COMPARTMENT, DOSE_AMT, DOSE_RATE, DOSE_II, DOSE_REPEATS = range(5)
STARTS, NEXT, INFLOW, PHASE = range(4)
WAITING, RUNNING, DONE = range(3)


class Layout(NamedTuple):
    """The first row of each part. Generated code fills those before `span`, `amounts` and
    `captured`; FUNCTION and JACOBIAN read those from `span` to `results`."""

    lag: int
    dosing: int
    model_times: int
    span: int
    amounts: int
    inflows: int
    passed: int
    captured: int
    results: int
    peaks: int
    clock: int
    rows: int


@routine
def layout(compartments: int, states: int, model_times: int, captured: int) -> Layout:
    span = 1 + 3 * compartments + model_times
    inflows = span + 2 + states  # The time stands between the span and the amounts.
    passed = inflows + compartments
    results = passed + model_times + captured
    peaks = results + 1 + states
    clock = peaks + 1 + states
    return Layout(
        0, 1, span - model_times, span, span + 2, inflows, passed, passed + model_times,
        results, peaks, clock, clock + 2,
    )  # fmt: skip


@routine
def workspace_size(rows: int, width: int) -> int:
    return HEADER + rows * width + MOST_PENDING * (8 + 4 * width)


class System(NamedTuple):
    header: Floats
    rows: Floats  # (rows, lanes)
    at: Layout
    doses: Floats  # (pending, 8)
    dose_lanes: Floats  # (pending, 4, lanes)


@routine
def system_at(pointer: Floats) -> System:
    header = carray(pointer, HEADER)
    width, count = int(header[WIDTH]), int(header[COMPARTMENTS])
    at = layout(count, int(header[STATES]), int(header[MODEL_TIMES]), int(header[CAPTURED]))
    whole, end = carray(pointer, workspace_size(at.rows, width)), HEADER + at.rows * width
    rows = carray(pointer_to(whole, HEADER), (at.rows, width))
    doses = carray(pointer_to(whole, end), (MOST_PENDING, 8))
    lanes = carray(pointer_to(whole, end + 8 * MOST_PENDING), (MOST_PENDING, 4, width))
    return System(header, rows, at, doses, lanes)


@routine
def flat(system: System, first: int, end: int) -> Floats:
    """Some rows as one vector."""
    width = system.rows.shape[1]
    return carray(pointer_to(system.rows, first * width), (end - first) * width)  # type: ignore[no-any-return]


@routine
def call(system: System, which: int, results: Floats) -> None:
    """Runs FUNCTION or JACOBIAN.

    For a linear system, which has no JACOBIAN, FUNCTION gives the amounts a span later. Otherwise
    it gives the span times the derivatives of the time and the amounts.
    """
    inputs, width = address_of(system.rows[system.at.span :]), system.rows.shape[1]
    call_lanes(np.int64(system.header[which]), width, inputs, address_of(results))  # type: ignore[arg-type]


@routine
def factorise(matrices: Floats) -> None:
    """LU, in place, of (size, size, lanes). They are near the identity, so need no pivoting."""
    size, _, width = matrices.shape
    for k in range(size):
        for lane in range(width):
            matrices[k, k, lane] = 1 / matrices[k, k, lane]
        for i in range(k + 1, size):
            zero = True
            for lane in range(width):
                matrices[i, k, lane] *= matrices[k, k, lane]
                zero &= matrices[i, k, lane] == 0
            for j in range(k + 1, 0 if zero else size):
                _eliminate(matrices[i, j], matrices[i, k], matrices[k, j])


@routine
def substitute(factors: Floats, x: Floats) -> None:
    """Solves in place for (size, lanes), with what `factorise` left."""
    size, width = x.shape
    for i in range(size):
        for k in range(i):
            _eliminate(x[i], factors[i, k], x[k])
    for i in range(size - 1, -1, -1):
        for k in range(i + 1, size):
            _eliminate(x[i], factors[i, k], x[k])
        for lane in range(width):
            x[i, lane] *= factors[i, i, lane]


@routine
def _eliminate(target: Floats, a: Floats, b: Floats) -> None:
    for lane in range(len(target)):
        target[lane] -= a[lane] * b[lane]
