"""How drivers call a compiled model, whose stages they know only by address."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from popmodel.model.arrays import Floats, Ints
from popmodel.runtime.jit import driver, routine

# Each stage computes what depends on: the data alone; the parameters alone; both, for one
# subject; and that subject's ETAs as well, for one vector of draws.
DATA, POPULATION, SUBJECT, LANES = range(4)

# The stage, the number of rows and the distance between rows of `etas` and of `outputs`; then the
# addresses of `shared`, the subject's `rows` and `table`, the scratch space, `etas` and `outputs`.
STAGE_SIGNATURE = types.void(*[types.int64] * 9)


class Kernel(NamedTuple):
    address: int
    width: int  # The number of draws that one call evaluates.
    outputs: int  # Results for each subject and draw.
    fixed_scratch: int
    row_scratch: int
    starts: Ints  # Each subject's first row, then the number of rows.
    rows: Floats  # The data's columns, then what the DATA stage computes from them.
    shared: Floats  # The parameters, then what the POPULATION stage computes from them.
    table: Floats  # Results for each row: summed over the draws, or one for each lane.
    # For a gradient by differences: how many ETAs there are, and then the places of the parameters
    # that follow them and the mixture's class as inputs. Otherwise empty.
    differenced: Ints


@intrinsic  # type: ignore[untyped-decorator]
def call_address(context: Any, address: Any, arguments: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> None:
        count = len(STAGE_SIGNATURE.args)
        kind = ir.FunctionType(ir.VoidType(), [ir.IntType(64)] * count)
        unpacked = [builder.extract_value(values[1], k) for k in range(count)]
        builder.call(builder.inttoptr(values[0], kind.as_pointer()), unpacked)

    return types.void(types.int64, types.BaseTuple.from_types(STAGE_SIGNATURE.args)), codegen


@routine
def address_of(array: Floats) -> int:
    return int(np.int64(array.ctypes.data))


@routine
def call_lanes(address: int, width: int, inputs: int, outputs: int) -> None:
    """Runs a program that reads nothing but its inputs."""
    zero = np.int64(0)
    call_address(address, (np.int64(LANES), zero, width, zero, zero, zero, zero, inputs, outputs))


@routine
def _run(
    kernel: Kernel, stage: int, subject: int, scratch: Floats, stride: int, etas: int, outputs: int
) -> None:
    first = kernel.starts[subject]
    count = kernel.starts[subject + 1] - first
    shared, space = address_of(kernel.shared), address_of(scratch)
    rows = address_of(kernel.rows) + 8 * first * kernel.rows.shape[1]
    table = address_of(kernel.table) + 8 * first * kernel.table.shape[1]
    call_address(kernel.address, (stage, count, stride, shared, rows, table, space, etas, outputs))


@routine
def scratch_for(kernel: Kernel, subjects: Ints) -> Floats:
    longest = 0
    for subject in subjects:
        longest = max(longest, kernel.starts[subject + 1] - kernel.starts[subject])
    return np.empty(kernel.fixed_scratch + longest * kernel.row_scratch)


@routine
def begin(kernel: Kernel, subject: int, scratch: Floats) -> None:
    """Do the part of a subject's work that all its draws share."""
    _run(kernel, np.int64(SUBJECT), subject, scratch, np.int64(0), np.int64(0), np.int64(0))  # type: ignore[arg-type]


@routine
def run_vector(
    kernel: Kernel, subject: int, scratch: Floats, etas: Floats, outputs: Floats, first: int
) -> None:
    """One vector of draws, from the column `first` on."""
    at = address_of(etas) + 8 * first, address_of(outputs) + 8 * first
    _run(kernel, np.int64(LANES), subject, scratch, outputs.shape[1], at[0], at[1])  # type: ignore[arg-type]


@routine
def run_lanes(kernel: Kernel, subject: int, scratch: Floats, etas: Floats, outputs: Floats) -> None:
    """Fill `outputs` (outputs, draws) from `etas` (etas, draws), in whole vectors of draws."""
    if len(kernel.differenced):
        _differences(kernel, subject, scratch, etas, outputs)
        return
    for first in range(0, outputs.shape[1], kernel.width):
        run_vector(kernel, subject, scratch, etas, outputs, first)


@routine
def _differences(
    kernel: Kernel, subject: int, scratch: Floats, etas: Floats, outputs: Floats
) -> None:
    """One draw at a time: the first lane has it, and each other a step from it in one input."""
    count, width, slopes = kernel.differenced[0], kernel.width, len(outputs) - 1
    inputs, results = np.empty((slopes + 1, width)), np.empty((1, width))
    for draw in range(outputs.shape[1]):
        for done in range(0, max(slopes, 1), width - 1):
            for j in range(slopes + 1):
                value = etas[j, draw] if j < count else 1.0
                value = kernel.shared[kernel.differenced[j - count]] if j > count else value
                for lane in range(width):
                    inputs[j, lane] = value
            lanes = range(1, min(width, slopes - done + 1))
            for lane in lanes:
                j = done + lane - 1 + (done + lane > count)
                inputs[j, lane] += 1e-6 * (abs(inputs[j, 0]) + (0.1 if j < count else 1e-3))
            run_vector(kernel, subject, scratch, inputs, results, np.int64(0))  # type: ignore[arg-type]
            outputs[0, draw] = results[0, 0]
            for lane in lanes:
                j = done + lane - 1 + (done + lane > count)
                change = results[0, lane] - results[0, 0]
                outputs[done + lane, draw] = change / (inputs[j, lane] - inputs[j, 0])


@driver
def prepare(kernel: Kernel, stage: int) -> None:
    """Run the DATA stage on every subject, in order, or the POPULATION stage."""
    for subject in range(len(kernel.starts) - 1 if stage == DATA else 1):
        _run(kernel, stage, subject, kernel.shared, stage, stage, stage)


@driver
def evaluate(subjects: Ints, kernel: Kernel, etas: Floats, outputs: Floats) -> None:
    """Fill `outputs` (subjects, outputs, draws) from `etas` (subjects, etas, draws)."""
    scratch = scratch_for(kernel, subjects)
    for subject in subjects:
        begin(kernel, subject, scratch)
        run_lanes(kernel, subject, scratch, etas[subject], outputs[subject])
