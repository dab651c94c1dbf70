"""NONMEM's weighted residuals."""

from itertools import pairwise

import numpy as np

from popmodel.model.arrays import Bools, Floats, Ints


def weighted_residuals(
    residuals: Floats, variances: Floats, slopes: Floats, omega: Floats, starts: Ints, used: Bools
) -> Floats:
    """C^(-1/2) r for each subject, where C = G OMEGA G' + V; 0 on records that are not `used`."""
    weighted = np.zeros_like(residuals)
    for start, end in pairwise(starts):
        at = start + np.flatnonzero(used[start:end])
        weighted[at] = _whitened(residuals[at], variances[at], slopes[at], omega)
    return weighted


def _whitened(residuals: Floats, variances: Floats, slopes: Floats, omega: Floats) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        if not (slopes @ omega).any():
            return residuals / np.sqrt(variances)
        covariance = slopes @ omega @ slopes.T + np.diag(variances)
        if not np.isfinite(covariance).all():
            return np.full_like(residuals, np.nan)
        # NONMEM takes the symmetric root; Cholesky's would give other residuals.
        scales, axes = np.linalg.eigh(covariance)
        return np.asarray(axes @ (residuals @ axes / np.sqrt(scales)))
