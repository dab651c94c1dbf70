"""Running a kernel at new parameter values without leaving numba.

The sweeps know each kernel by a handle, which is one array of numbers and addresses. Passing whole
kernels down through their routines would link the whole evaluator into each of them.
"""

import weakref
from functools import cache
from typing import Any

import numpy as np
from numba import carray, types
from numba.extending import intrinsic

from popmodel.model.arrays import Floats, Ints
from popmodel.runtime import linear as la
from popmodel.runtime.jit import WARM_UP, callback, identity_of, routine
from popmodel.runtime.kernel import (
    DATA,
    POPULATION,
    STAGE_SIGNATURE,
    Kernel,
    address_of,
    call_address,
    evaluate,
    prepare,
)

Handle = Ints
_RUNNER, _PREPARES, OUTPUTS, _ARRAYS, _SIZE = 0, 1, 4, 7, 22


def handle(kernel: Kernel, changing_rows: bool = False) -> Handle:
    """For one thread. With `changing_rows`, each run starts again from the data's columns."""
    arrays = (x for array in kernel[5:] for x in (array.ctypes.data, len(array), array.shape[-1]))
    numbers = np.array([_runner().address, changing_rows, *kernel[:5], *arrays], dtype=np.int64)
    weakref.finalize(numbers, len, kernel)  # This keeps the kernel's arrays for as long as it.
    return numbers


@routine
def run_at(kernel: Handle, values: Floats, etas: Floats) -> Floats:
    """The results (subjects, results, draws)."""
    subjects, inputs, draws = etas.shape
    outputs = np.empty((subjects, kernel[OUTPUTS], draws))
    at = np.int64(kernel.ctypes.data), address_of(values), address_of(etas), address_of(outputs)
    call_address(
        kernel[_RUNNER], (at[0], at[1], at[2], at[3], len(values), subjects, inputs, draws, draws)
    )
    return outputs


@routine
def summed(outputs: Floats, weights: Floats) -> Floats:
    """Each result of the first draw, added up over the subjects."""
    totals = la.vector(outputs.shape[1])
    for subject in range(len(outputs)):
        for k in range(len(totals)):
            totals[k] += weights[subject] * outputs[subject, k, 0]
    return totals


@intrinsic  # type: ignore[untyped-decorator]
def _pointer(context: Any, address: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(types.voidptr))

    return types.voidptr(types.int64), codegen


def _run_handle(
    address: int,
    values: int,
    etas: int,
    outputs: int,
    count: int,
    subjects: int,
    inputs: int,
    draws: int,
    _: int,
) -> None:
    h = carray(_pointer(address), _SIZE, np.int64)
    a = h[_ARRAYS:]
    starts, differenced = (
        carray(_pointer(a[0]), a[1], np.int64),
        carray(_pointer(a[12]), a[13], np.int64),
    )
    rows, shared = (
        carray(_pointer(a[3]), (a[4], a[5]), np.float64),
        carray(_pointer(a[6]), a[7], np.float64),
    )
    table = carray(_pointer(a[9]), (a[10], a[11]), np.float64)
    kernel = Kernel(h[2], h[3], h[4], h[5], h[6], starts, rows, shared, table, differenced)
    la.copy(shared, carray(_pointer(values), count, np.float64))
    for stage in range(DATA if h[_PREPARES] else POPULATION, POPULATION + 1):
        prepare(kernel, stage)
    given = carray(_pointer(etas), (subjects, inputs, draws), np.float64)
    found = carray(_pointer(outputs), (subjects, h[OUTPUTS], draws), np.float64)
    evaluate(np.arange(subjects), kernel, given, found)


@cache
def _runner() -> Any:
    return callback(_run_handle, STAGE_SIGNATURE, identity_of(_run_handle), WARM_UP)
