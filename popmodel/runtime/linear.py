"""Linear algebra on small matrices, for which a call into BLAS would cost more than the work."""

import numpy as np

from popmodel.model.arrays import Floats
from popmodel.runtime.jit import routine


@routine
def matrix(rows: int, columns: int) -> Floats:
    return np.zeros((rows, columns))


@routine
def vector(size: int) -> Floats:
    return np.zeros(size)


@routine
def copy(target: Floats, source: Floats) -> None:
    """`target[:] = source` for contiguous arrays, which compiles in a fraction of the time."""
    for k in range(source.size):
        target.flat[k] = source.flat[k]


@routine
def dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


@routine
def accumulate(target: Floats, factor: float, source: Floats) -> None:
    for k in range(len(target)):
        target[k] += factor * source[k]


@routine
def apply(a: Floats, x: Floats) -> Floats:
    result = vector(len(a))
    for i in range(len(a)):
        result[i] = dot(a[i], x)
    return result


@routine
def transpose(a: Floats) -> Floats:
    result = matrix(a.shape[1], a.shape[0])
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            result[j, i] = a[i, j]
    return result


@routine
def multiply(a: Floats, b: Floats) -> Floats:
    result = matrix(a.shape[0], b.shape[1])
    for i in range(a.shape[0]):
        for k in range(a.shape[1]):
            if a[i, k] != 0:
                accumulate(result[i], a[i, k], b[k])
    return result


@routine
def cholesky(a: Floats, ridge: float) -> tuple[Floats, bool]:
    """The lower factor of `a + ridge * I`, and whether that is positive definite."""
    root = matrix(len(a), len(a))
    for i in range(len(a)):
        for j in range(i + 1):
            rest = a[i, j] + (ridge if i == j else 0.0)
            for k in range(j):
                rest -= root[i, k] * root[j, k]
            if i == j and not 0 < rest < np.inf:
                return root, False
            root[i, j] = np.sqrt(rest) if i == j else rest / root[j, j]
    return root, True


@routine
def log_determinant(root: Floats) -> float:
    """Of a triangular matrix."""
    total = 0.0
    for i in range(len(root)):
        total += np.log(root[i, i])
    return total


@routine
def inverse(root: Floats) -> Floats:
    """Of the matrix whose Cholesky factor this is."""
    lower = matrix(len(root), len(root))
    for i in range(len(root)):
        lower[i, i] = 1 / root[i, i]
        for k in range(i):
            accumulate(lower[i], -root[i, k] / root[i, i], lower[k])
    return multiply(transpose(lower), lower)


@routine
def squared_distance(x: Floats, mean: Floats, precision: Floats) -> float:
    total = 0.0
    for i in range(len(x)):
        for j in range(len(x)):
            total += (x[i] - mean[i]) * precision[i, j] * (x[j] - mean[j])
    return total


@routine
def learn(
    inverse: Floats, step: float, direction: Floats, old: Floats, new: Floats, space: Floats
) -> None:
    """BFGS's update of an inverse Hessian, from the slopes of a climb before and after a step."""
    size = len(direction)
    change, bent = space[:size], space[size:]
    for j in range(size):
        change[j] = old[j] - new[j]
    curving = step * dot(direction, change)
    for j in range(size):
        bent[j] = dot(inverse[j], change)
    scale = 1 + dot(change, bent) / curving
    for i in range(size):
        for j in range(size):
            a, b = step * direction[i], step * direction[j]
            if curving > 1e-10:
                inverse[i, j] += (scale * a * b - a * bent[j] - bent[i] * b) / curving
            else:  # The surface is not concave here, so the steps were too timid.
                inverse[i, j] += 2 * a * b / (step * dot(direction, old))
