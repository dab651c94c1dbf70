"""The diagnostics that need no linearisation, because they draw the ETAs: EPRED, NPDE and kin."""

from functools import cached_property

import numpy as np

from popmodel.compiler.engine import Engine
from popmodel.model.arrays import Bools, Floats
from popmodel.model.parameters import lower_factor
from popmodel.nonmem.residuals import Weighing


class Draws:
    """The distribution of the observations that are `used`, as estimation sees it: Y is linear
    in EPS, and code under ICALL 4 does not run."""

    def __init__(
        self, engine: Engine, values: Floats, typical: Floats, used: Bools, weighing: Weighing
    ) -> None:
        """`typical` is ETAs of zero, followed in a mixture by each subject's class."""
        model = engine.model
        self._count = next((x.samples for x in model.tables if x.samples), 300)
        seed = next((x.seed for x in model.tables if x.seed is not None), 1)
        self._random, self._weighing = np.random.default_rng(seed), weighing
        omega, sigma = (
            lower_factor(values[model.parameters.covariance_places(kind)])
            for kind in ("OMEGA", "SIGMA")
        )
        self.mean = np.zeros(len(used))  # EPRED, on every record.
        self._predictions = np.empty((used.sum(), self._count))
        self._noise = np.empty((used.sum(), self._count, len(sigma)))
        normals = self._random.standard_normal((self._count, len(typical), len(omega)))
        draws = (np.hstack([z @ omega.T, typical[:, len(omega) :]]) for z in normals)
        for k, (y, slopes) in enumerate(engine.outcomes(values, draws)):
            self.mean += y / self._count
            self._predictions[:, k], self._noise[:, k] = y[used], slopes[used] @ sigma
        self._observed = engine.dataset.columns["DV"][used, None]
        self._centre = self.mean[used, None]

    def weighted(self, noise: Floats | None = None) -> Floats:
        """EWRES; or ECWRES, given the loadings of the residual error at the subject's own ETAs."""
        return self._whitened(self._observed, noise)[:, 0]

    @cached_property
    def npde(self) -> Floats:
        groups, (_, count, size) = self._weighing.groups, self._noise.shape
        _, number = np.unique(groups, return_inverse=True)
        eps = self._random.standard_normal((number.max(initial=0) + 1, count, size))[number]
        simulated = self._predictions + (self._noise * eps).sum(axis=2)
        whitened = self._whitened(np.hstack([self._observed, simulated]), None)
        return self._quantiles(np.heaviside(whitened[:, :1] - whitened[:, 1:], 0.5))

    @cached_property
    def npd(self) -> Floats:
        """The residual error is integrated exactly, as under NONMEM's default NPDTYPE=0."""
        from scipy.special import ndtr  # Slow to import, and seldom needed.

        spread = np.linalg.norm(self._noise, axis=2)
        return self._quantiles(ndtr((self._observed - self._predictions) / spread))

    def _whitened(self, values: Floats, noise: Floats | None) -> Floats:
        shared = (self._predictions - self._centre) / np.sqrt(self._count - 1)
        if noise is None:
            rows, count, size = self._noise.shape
            noise = self._noise.reshape(rows, count * size) / np.sqrt(count)
        return self._weighing.whitened(values - self._centre, shared, noise)

    def _quantiles(self, below: Floats) -> Floats:
        """An observation beyond every draw counts as half a draw from the end."""
        from scipy.special import ndtri

        least = 0.5 / self._count
        return np.asarray(ndtri(below.mean(axis=1).clip(least, 1 - least)))
