"""The workspace in which generated code hands a system of compartments to the event loop.

It is a header of scalars, and then rows of one number for each lane.
"""

from typing import Any, NamedTuple

import numpy as np

from popmodel.runtime.jit import routine
from popmodel.runtime.kernel import call_lanes
from popmodel.runtime.lanes import (
    WIDTH,
    Vector,
    Vectors,
    address_at,
    anywhere,
    largest,
    lead,
    splat,
    vectors_at,
)

# The header. First what describes the system; STATES counts the compartments, the output
# compartment and a chain's probabilities. With LEADER, the first lane makes every decision.
LEADER, FUNCTION, JACOBIAN, COMPARTMENTS, STATES, MODEL_TIMES, CAPTURED = range(7)
RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE = 7, 8
# Then the row. DOSED and CANCELLED are compartments from one, or zero.
RESTART, TIME, DOSED, CANCELLED, AMT, RATE, SS, II, ADDL = range(9, 18)
# Then what lasts from one row to the next.
NOW, PENDING, LAST_STEP, STIFF = range(18, 22)
HEADER = 2 * WIDTH

MOST_PENDING = 200
DOSE_ROWS = 9  # For each pending dose.
SOLVER_VECTORS = 9  # Each has a row for the time and for every state.


class Layout(NamedTuple):
    """The first row of each part. Generated code fills the rows before `span`, the `amounts` and
    the `captured`; FUNCTION and JACOBIAN read those from `span` to `peaks`."""

    dosing: int  # After the lag time: F, then D, then R, of each compartment.
    model_times: int
    span: int  # The time follows it.
    amounts: int
    inflows: int
    passed: int
    captured: int
    peaks: int
    solver: int  # Its vectors, and then a matrix.
    steady: int  # Likewise, for the steady state.
    doses: int


@routine
def layout(compartments: int, states: int, model_times: int, captured: int) -> Layout:
    span = 1 + 3 * compartments + model_times
    inflows = span + 2 + states
    passed = inflows + compartments
    peaks = passed + model_times + captured
    steady = peaks + (1 + SOLVER_VECTORS + 1 + states) * (1 + states)
    doses = steady + states + (2 + compartments) * compartments
    return Layout(
        1, span - model_times, span, span + 2, inflows, passed, passed + model_times,
        peaks, peaks + 1 + states, steady, doses,
    )  # fmt: skip


def workspace_size(at: Layout) -> int:
    """In doubles, with room to align it."""
    return HEADER + (at.doses + MOST_PENDING * DOSE_ROWS + 1) * WIDTH


class System(NamedTuple):
    header: Any  # A pointer to doubles.
    rows: Vectors
    at: Layout


@routine
def system_at(header: Any) -> System:
    count, states = int(header[COMPARTMENTS]), int(header[STATES])
    at = layout(count, states, int(header[MODEL_TIMES]), int(header[CAPTURED]))
    return System(header, vectors_at(header, HEADER), at)


@routine
def call(system: System, program: float, results: int) -> None:
    """Runs the header's FUNCTION or JACOBIAN, into the rows from `results` on.

    For a linear system, which has no JACOBIAN, FUNCTION gives the amounts a span later. Otherwise
    it gives the span times the derivatives of the time and the amounts.
    """
    inputs, outputs = address_at(system.rows, system.at.span), address_at(system.rows, results)
    call_lanes(int(program), int(np.int64(WIDTH)), inputs, outputs)


@routine
def judged(system: System, test: Vector) -> Vector:
    return splat(lead(test)) if system.header[LEADER] else test


@routine
def worst(system: System, values: Vector) -> float:
    return lead(values) if system.header[LEADER] else largest(values)


@routine
def copy(rows: Vectors, target: int, source: int, count: int) -> None:
    for k in range(count):
        rows[target + k] = rows[source + k]


@routine
def fill(rows: Vectors, first: int, end: int, value: float) -> None:
    for k in range(first, end):
        rows[k] = splat(value)


@routine
def factorise(rows: Vectors, matrix: int, size: int) -> None:
    """LU, in place. The matrices are near the identity, so they need no pivoting."""
    for k in range(size):
        pivot = rows[matrix + k * size + k] = 1 / rows[matrix + k * size + k]
        for i in range(k + 1, size):
            factor = rows[matrix + i * size + k] = rows[matrix + i * size + k] * pivot
            for j in range(k + 1, size if anywhere(factor) else 0):
                rows[matrix + i * size + j] -= factor * rows[matrix + k * size + j]


@routine
def substitute(rows: Vectors, matrix: int, size: int, x: int) -> None:
    """Solves in place, with what `factorise` left."""
    for i in range(size):
        total = rows[x + i]
        for k in range(i):
            total -= rows[matrix + i * size + k] * rows[x + k]
        rows[x + i] = total
    for i in range(size - 1, -1, -1):
        total = rows[x + i]
        for k in range(i + 1, size):
            total -= rows[matrix + i * size + k] * rows[x + k]
        rows[x + i] = total * rows[matrix + i * size + i]
