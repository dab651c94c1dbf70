"""Residuals made independent, each with a variance of one."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from popmodel.model.arrays import Floats, Ints

_BATCH = 2_000_000  # About how many numbers an array holds while subjects are taken together.


@dataclass(frozen=True)
class Weighing:
    """For each observation, in the data's order."""

    subjects: Ints
    groups: Ints  # Observations with one number share their EPS, as those with one L2 do.
    cholesky: bool  # WRESCHOL. NONMEM's default is the symmetric root.

    def whitened(self, residuals: Floats, shared: Floats, own: Floats) -> Floats:
        """C^(-1/2) times each column of `residuals`; NaN for a subject whose C is singular.

        C is `shared @ shared.T` within a subject, plus `own @ own.T` within a group.
        """
        units = self.subjects if shared.any() else self.groups
        weighted = np.empty_like(residuals)
        for at in _batches(units, residuals.shape[1] + shared.shape[1] + own.shape[1]):
            together = self.groups[at][:, :, None] == self.groups[at][:, None, :]
            covariances = _squared(shared[at]) + together * _squared(own[at])
            weighted[at] = self._solved(covariances, residuals[at])
        return weighted

    def _solved(self, covariances: Floats, residuals: Floats) -> Floats:
        try:
            if self.cholesky:
                return np.asarray(np.linalg.solve(np.linalg.cholesky(covariances), residuals))
            scales, axes = np.linalg.eigh(covariances)
            return np.asarray(axes @ (axes.mT @ residuals / np.sqrt(scales)[:, :, None]))
        except np.linalg.LinAlgError:
            if len(residuals) == 1:
                return np.full_like(residuals, np.nan)
            pairs = zip(covariances[:, None], residuals[:, None], strict=True)
            return np.concatenate([self._solved(*pair) for pair in pairs])


def _squared(loadings: Floats) -> Floats:
    return loadings @ loadings.mT


def _batches(units: Ints, width: int) -> Iterator[Ints]:
    """The places (units, length) of the observations of units that are equally long."""
    _, starts, lengths = np.unique(units, return_index=True, return_counts=True)
    for length in np.unique(lengths):
        places = starts[lengths == length, None] + np.arange(length)
        size = max(_BATCH // (length * (length + width)), 1)
        yield from np.split(places, np.arange(size, len(places), size))
