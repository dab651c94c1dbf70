"""The whole prior, stated and default, and the coordinates in which it is sampled."""

from itertools import islice

import numpy as np

from popmodel.compiler.bayesian import bayesian_for
from popmodel.compiler.engine import Engine
from popmodel.compiler.machine import without_data
from popmodel.estimation.gibbs.defaults import weak_scales
from popmodel.estimation.space import Space
from popmodel.model.arrays import Floats
from popmodel.model.diagnostics import Diagnostic, InputError
from popmodel.model.priors import Order
from popmodel.model.symmetry import relabellings

_MOST_RELABELLINGS, _MOST_REPAIRS = 720, 2000


class Prior:
    def __init__(self, engine: Engine) -> None:
        self.engine, self.programs = engine, bayesian_for(engine.programs)
        self.parameters = parameters = self.programs.parameters
        self.symmetry = relabellings(engine.model, priors=True)
        self.locations, self.scales = weak_scales(engine, self.programs, self.symmetry.orbits())
        self.inputs = np.concatenate([parameters.values, self.locations, self.scales])
        self.density = without_data(self.programs.density)
        self.locator = without_data(self.programs.locator)
        self.owners = np.array(self.programs.coordinates.owners, dtype=np.int64)
        unbounded = [k for k, x in enumerate(parameters.thetas) if x.lower == -np.inf == -x.upper]
        self.linear = np.isin(self.owners, unbounded)

    def coordinates(self, values: Floats) -> Floats:
        """Of values on a bound, those of values just inside it."""
        x = self.locator.results(values)
        if np.isfinite(x).all():
            return x
        space = Space(self.parameters.with_values(values))
        return self.locator.results(space.point(space.start).values)

    def at(self, x: Floats) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        """For each row: the log prior, the distance beyond the walls, the values, and the slopes
        of the first two."""
        size, inputs = self.programs.size, np.pad(x, ((0, 0), (0, self.programs.size))).T
        results = self.density.run(self.inputs, inputs[None])[0][0].T
        slopes, normals = np.hsplit(results[:, 2 + size :], 2)
        return results[:, 0], results[:, 1], results[:, 2 : 2 + size], slopes, normals

    def values(self, x: Floats) -> Floats:
        return self.at(x[None])[2][0].copy()

    def repaired(self, values: Floats) -> Floats:
        """The same values if ORDER allows them; else relabelled, or moved as little as it takes."""
        if self.at(self.coordinates(values)[None])[1][0] == 0:
            return values
        others = islice(relabellings(self.engine.model), _MOST_RELABELLINGS)
        choices = np.array([self.coordinates(other.apply(values)) for other in others])
        x = choices[np.argmin(self.at(choices)[1])]
        for turn in range(1, _MOST_REPAIRS):
            _, beyond, moved, _, normal = (part[0] for part in self.at(x[None]))
            if beyond == 0:
                return moved.copy()
            length = np.linalg.norm(normal) + 1e-300
            x = x - np.clip(beyond / length + 0.2 / turn, 0, 1 + np.abs(x).max()) * normal / length
        priors = self.engine.model.priors
        span = next((prior for prior in priors if isinstance(prior, Order)), priors[0]).span
        hint = "look for orders that contradict each other, a bound or a fixed value"
        raise InputError(Diagnostic(span, "no values were found that the priors allow", hint))
