"""The likelihood of a model without random effects, which needs no sampling."""

import numpy as np

from popmodel.compiler.engine import Engine
from popmodel.estimation.newton import Slope
from popmodel.estimation.space import Space
from popmodel.model.arrays import Floats


class Exact:
    """An `Objective`. Subjects with the same data are computed once."""

    def __init__(self, engine: Engine, space: Space) -> None:
        self.engine, self.space = engine, space
        self._kernel, twins = engine.gradient.distinct()
        self._counts = np.bincount(twins).astype(float)
        self._etas = np.zeros((len(self._counts), engine.eta_count, 1))

    def __call__(self, x: Floats) -> Slope:
        results = self._kernel.run(self.space.point(x).values, self._etas)[0][:, :, 0]
        jacobian = self.space.jacobians(x)[0][:, self.engine.free]
        scores = -2 * results[:, 1 + self.engine.eta_count :] @ jacobian.T
        value, gradient = -2 * self._counts @ results[:, 0], self._counts @ scores
        found = Slope.checked(x, value, gradient, scores * np.sqrt(self._counts)[:, None])
        return found._replace(subjects=self.engine.dataset.subjects)
