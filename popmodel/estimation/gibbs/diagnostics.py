"""Rank-normalised split R-hat and effective sample sizes (Vehtari and others 2021)."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from popmodel.model.arrays import Bools, Floats

MOST_RHAT, LEAST_ESS = 1.01, 400


class Mixing(NamedTuple):
    """NaN for a value that is fixed or never moved."""

    rhat: Floats
    ess: Floats
    ess_tail: Floats

    @property
    def good(self) -> Bools:
        return (self.rhat <= MOST_RHAT) & (np.minimum(self.ess, self.ess_tail) >= LEAST_ESS)


def mixing(draws: Floats) -> Mixing:
    """Of each quantity in (chains, draws, quantities)."""
    half = draws.shape[1] // 2
    split = np.concatenate([draws[:, :half], draws[:, draws.shape[1] - half :]])
    found = np.full((3, draws.shape[2]), np.nan)
    for k, x in enumerate(split.transpose(2, 0, 1) if half >= 4 else ()):
        if np.ptp(x) > 0:
            z, (low, middle, high) = _normalised(x), np.quantile(x, [0.05, 0.5, 0.95])
            rhat = np.maximum(_rhat(z), _rhat(_normalised(np.abs(x - middle))))
            found[:, k] = rhat, _ess(z), np.minimum(_ess(1.0 * (x <= low)), _ess(1.0 * (x <= high)))
    return Mixing(*found)


def _normalised(x: Floats) -> Floats:
    _, which, counts = np.unique(x, return_inverse=True, return_counts=True)
    ranks = np.cumsum(counts) - (counts - 1) / 2
    return ndtri((ranks - 0.375) / (x.size + 0.25))[which.reshape(x.shape)]


def _variances(x: Floats) -> tuple[float, float]:
    """Within the chains, and over all of them."""
    within = x.var(axis=1, ddof=1).mean()
    return within, within * (1 - 1 / x.shape[1]) + x.mean(axis=1).var(ddof=1)


def _rhat(x: Floats) -> float:
    within, total = _variances(x)
    return float(np.sqrt(total / within))


def _ess(x: Floats) -> float:
    """Sums pairs of autocorrelations for as long as they are positive (Geyer 1992)."""
    length, (within, total) = x.shape[1], _variances(x)
    spectrum = np.fft.rfft(x - x.mean(axis=1, keepdims=True), 2 << length.bit_length())
    covariances = np.fft.irfft((spectrum * spectrum.conj()).real.mean(axis=0))[:length] / length
    correlations = 1 - (within - covariances) / total
    correlations[0] = 1
    pairs = correlations[: length // 2 * 2].reshape(-1, 2).sum(axis=1)
    time = 2 * np.minimum.accumulate(pairs).clip(0).sum() - 1
    return float(x.size / np.maximum(time, 1 / np.log10(x.size)))
