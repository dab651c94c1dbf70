"""Stated priors under the methods that maximise: a penalty, and walls to keep within."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from popmodel.compiler.engine import Engine
from popmodel.compiler.penalty import penalty_for
from popmodel.estimation.maximise import Optimum
from popmodel.estimation.newton import Objective, Slope
from popmodel.estimation.space import Space
from popmodel.model.arrays import Floats
from popmodel.model.diagnostics import Diagnostic, refuse
from popmodel.model.model import Estimation
from popmodel.model.parameters import Parameters

# A prior is read this far inside the bounds, on which its density may be infinite.
_INSET = 1e-12
_MARGIN = 1e-6  # How far inside a wall the search ends, as a share of the room at the start.
_MOST_ROUNDS = 8


def starting_parameters(engine: Engine, steps: Sequence[Estimation]) -> Parameters:
    """The model's, with bounds and initial estimates moved to where the priors are not zero."""
    if not engine.model.priors or not any(x.prior and not x.evaluate for x in steps):
        return engine.model.parameters
    stated, kernel = penalty_for(engine.programs)
    parameters = stated.parameters
    refuse(_undefined(engine, kernel.results(_inside(Space(parameters)))))
    if stated.walls:
        from popmodel.estimation.gibbs.prior import Prior

        return parameters.with_values(Prior(engine).repaired(parameters.values))
    return parameters


def _inside(space: Space) -> Floats:
    return space.point(space.start).values


def _undefined(engine: Engine, results: Floats) -> Iterator[Diagnostic]:
    terms = penalty_for(engine.programs)[0].terms
    for term, density in zip(terms, results[len(results) - len(terms) :], strict=True):
        if term.prior and not np.isfinite(density):
            hint = "a spread, shape, scale or concentration must be positive"
            yield Diagnostic(
                term.prior.span, "this prior has no density at the initial estimates", hint
            )


class Penalty:
    """Walls are kept by the method of multipliers (Hestenes 1969)."""

    def __init__(self, engine: Engine, space: Space, options: Estimation) -> None:
        self._applies = bool(engine.model.priors and options.prior and options.method != "GIBBS")
        if self._applies:
            stated, self._kernel = penalty_for(engine.programs)
            self._space, self._centre, self._walls = space, _inside(space), len(stated.walls)
            self._room = np.abs(self._rows(self._centre)[1:, 0]) + 1e-9
            self._forces, self._stiffness = np.zeros(self._walls), 1e3

    def at(self, values: Floats) -> float:
        return float(self._rows(values)[0, 0]) if self._applies else 0.0

    def added_to(self, objective: Objective) -> Objective:
        def penalised(x: Floats) -> Slope:
            plain, rows = objective(x), self._rows(self._space.point(x).values)
            forces = self._pushes(rows)
            value = rows[0, 0] + (forces @ forces - self._forces @ self._forces) / (
                2 * self._stiffness
            )
            slopes = self._space.jacobians(x)[0] @ (
                rows[0, 1:] + forces / self._room @ rows[1:, 1:]
            )
            return Slope.checked(x, plain.value + value, plain.gradient + slopes, plain.scores)

        return penalised if self._applies else objective

    def within_walls(
        self, maximum: Callable[[Floats], Optimum], x: Floats
    ) -> tuple[Optimum, list[str]]:
        """The maximum that ORDER allows, and what casts doubt on it."""
        optimum, warnings = maximum(x), list[str]()
        if not self._applies:
            return optimum, warnings
        for rounds in range(_MOST_ROUNDS + 1):
            values = self._space.point(optimum.x).values
            rows = self._rows(values)
            if (inside := bool((rows[1:, 0] < 0).all())) or rounds == _MOST_ROUNDS:
                break
            self._forces, self._stiffness = (
                self._pushes(rows),
                self._stiffness * (10 if rounds < 3 else 1),
            )
            optimum = maximum(optimum.x)
        if self._pushes(rows).any():
            warnings.append(
                "The estimates are at a limit that ORDER or a UNIFORM prior sets. Their standard "
                "errors are for the limit held, and understate the uncertainty."
            )
        if unbounded := self._rows(values, 1e3 * _INSET)[0, 0] > rows[0, 0] + 0.01:
            warnings.append(
                "An estimate ran to a bound at which its prior's density is infinite, so the "
                "penalised likelihood has no maximum. Give that prior a shape or concentration of "
                "at least 1, or use METHOD=GIBBS."
            )
        return optimum._replace(converged=optimum.converged and inside and not unbounded), warnings

    def _pushes(self, rows: Floats) -> Floats:
        return np.maximum(self._forces + self._stiffness * (rows[1:, 0] / self._room + _MARGIN), 0)

    def _rows(self, values: Floats, inset: float = _INSET) -> Floats:
        """The penalty and then each wall: the value, followed by its slopes."""
        results = self._kernel.results(values + inset * (self._centre - values))
        return results[: (1 + self._walls) * (1 + len(values))].reshape(-1, 1 + len(values))
