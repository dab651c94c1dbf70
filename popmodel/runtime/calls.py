"""Running a kernel at new parameter values without leaving numba."""

import numpy as np

from popmodel.model.arrays import Floats
from popmodel.runtime import linear as la
from popmodel.runtime.jit import routine
from popmodel.runtime.kernel import POPULATION, Kernel, evaluate, prepare


@routine
def run_at(kernel: Kernel, values: Floats, etas: Floats) -> Floats:
    """The results (subjects, results, draws). The kernel must belong to the calling thread."""
    la.copy(kernel.shared, values)
    prepare(kernel, np.int64(POPULATION))  # type: ignore[arg-type]
    outputs = np.empty((len(etas), kernel.outputs, etas.shape[2]))
    evaluate(np.arange(len(etas)), kernel, etas, outputs)
    return outputs


@routine
def summed(outputs: Floats, weights: Floats) -> Floats:
    """Each result of the first draw, added up over the subjects."""
    totals, flat = la.vector(outputs.shape[1]), outputs.reshape(len(outputs), outputs.shape[1])
    for subject in range(len(flat)):
        for k in range(len(totals)):
            totals[k] += weights[subject] * flat[subject, k]
    return totals
