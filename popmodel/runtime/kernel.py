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
    table: Floats  # Results for each row, summed over the draws.


@intrinsic  # type: ignore[untyped-decorator]
def _call(context: Any, address: Any, arguments: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> None:
        count = len(STAGE_SIGNATURE.args)
        kind = ir.FunctionType(ir.VoidType(), [ir.IntType(64)] * count)
        unpacked = [builder.extract_value(values[1], k) for k in range(count)]
        builder.call(builder.inttoptr(values[0], kind.as_pointer()), unpacked)

    return types.void(types.int64, types.BaseTuple.from_types(STAGE_SIGNATURE.args)), codegen


@routine
def _address(array: Floats, offset: int) -> int:
    return int(np.int64(array.ctypes.data)) + 8 * offset


@routine
def _run(
    kernel: Kernel, stage: int, subject: int, scratch: Floats, stride: int, etas: int, outputs: int
) -> None:
    first = kernel.starts[subject]
    count = kernel.starts[subject + 1] - first
    shared = _address(kernel.shared, 0)
    rows = _address(kernel.rows, first * kernel.rows.shape[1])
    table = _address(kernel.table, first * kernel.table.shape[1])
    space = _address(scratch, 0)
    _call(kernel.address, (stage, count, stride, shared, rows, table, space, etas, outputs))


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
def run_lanes(kernel: Kernel, subject: int, scratch: Floats, etas: Floats, outputs: Floats) -> None:
    """Fill `outputs` (outputs, draws) from `etas` (etas, draws), in whole vectors of draws."""
    draws = outputs.shape[1]
    for lane in range(0, draws, kernel.width):
        at = _address(etas, lane), _address(outputs, lane)
        _run(kernel, np.int64(LANES), subject, scratch, draws, at[0], at[1])  # type: ignore[arg-type]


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
