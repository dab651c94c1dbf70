"""How well the decoded states recover the simulated ones."""

import numpy as np

from popmodel.model.arrays import Floats, Ints

MEASURES = ("precision", "recall", "f_score")


def confusion(true: Ints, decoded: Ints, shape: tuple[int, int]) -> Ints:
    """How many visits have each true state (row) and decoded state. Both are counted from one."""
    cells = np.ravel_multi_index((true - 1, decoded - 1), shape)
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


def matching(counts: Ints) -> Ints:
    """The decoded state that stands for each true one, from 0, or -1 if they run out."""
    from scipy.optimize import linear_sum_assignment

    # The fraction decides ties, in favour of the labels as they are.
    keep = np.eye(*counts.shape) / (1 + len(counts))
    true, decoded = linear_sum_assignment(counts + keep, maximize=True)
    found = np.full(len(counts), -1)
    found[true] = decoded
    return found


def scores(counts: Ints, matched: Ints) -> tuple[float, Floats]:
    """The accuracy, and each true state's `MEASURES`, in percent. NaN where one is 0/0."""
    aligned = np.pad(counts, ((0, 0), (0, 1)))[:, matched]  # -1 takes the added zeros.
    hits, called, present = aligned.diagonal(), aligned.sum(axis=0), counts.sum(axis=1)
    with np.errstate(invalid="ignore"):
        each = np.column_stack([hits / called, hits / present, 2 * hits / (called + present)])
        return float(100 * hits.sum() / counts.sum()), 100 * each
