"""NONMEM's approximations of the likelihood: FO, FOCE and Laplace."""

from typing import NamedTuple

import numpy as np

from popmodel.compiler.engine import Engine
from popmodel.estimation.newton import Slope
from popmodel.estimation.saem import population
from popmodel.estimation.space import Point, Space
from popmodel.model.arrays import Floats, Ints
from popmodel.runtime.conditional import FO, FOCE, LAPLACE, Setting, Terms, conditional_terms
from popmodel.runtime.workers import spread

METHODS = {"FO": FO, "FOCE": FOCE, "LAPLACE": LAPLACE}
# Steps for differences: in an ETA, as a share of its SD, and in a parameter's coordinate.
_ETA_STEPS = {FO: 2e-4, FOCE: 2e-4, LAPLACE: 2e-3}
_STEP = 1e-4
_RESTARTS, _MOST_RESTARTS = 3, 9


class Modes(NamedTuple):
    """For each subject, in its likeliest class."""

    minus2ll: Floats
    etas: Floats
    covariances: Floats
    classes: Ints


class Conditional:
    """An `Objective`. Each search for a mode starts from that at the best point so far."""

    def __init__(
        self,
        engine: Engine,
        space: Space,
        method: str,
        point: Point,
        etas: Floats | None = None,
        starts: int = 0,
    ) -> None:
        """Given `etas`, the first search starts only from them. Otherwise it has several starts."""
        self.engine, self.space, self._method = engine, space, METHODS[method]
        self._kernel = engine.conditional.at(point.values)
        self._rows, self._subjects = (
            np.flatnonzero(space.random),
            np.arange(engine.dataset.subjects),
        )
        self._values = point.values
        self._shifts, slopes = engine.shifts(point.values)
        # A parameter that only shifts ETAs with a variance needs no lanes of its own.
        pinned = slopes[:, :, ~space.random].any(axis=(0, 2))
        self._direct = ~np.isin(engine.free, engine.centred) | pinned
        self._varied = np.append(self._rows, engine.eta_count + 1 + np.flatnonzero(self._direct))
        self._work = (engine.lengths + 10) * 300
        start = np.zeros((len(self._subjects), len(self._rows)))
        start = start if etas is None else np.nan_to_num(etas[:, self._rows])
        unknown = np.full((len(start), len(self._varied), len(self._rows)), np.nan)
        self._known = [(start, np.zeros_like(start), unknown)] * engine.class_count
        self._best, self._starts = np.inf, min(max(starts, _RESTARTS), _MOST_RESTARTS)
        self._restarts = self._starts * (etas is None)

    def __call__(self, x: Floats) -> Slope:
        engine, point, count = self.engine, self.space.point(x), len(self._rows)
        of_values, of_factor, _ = self.space.jacobians(x)
        of_values, of_factor = of_values[:, engine.free], of_factor[:, self._rows]
        # The steps suit the coordinates, so they shrink with the distance from a bound.
        unit = np.abs(of_values).max(axis=0, initial=0) + 1e-100
        steps = _STEP * np.minimum(unit, np.abs(point.values[engine.free]) + 0.01 * unit)
        shifts, shift_slopes = engine.shifts(point.values)
        classes = self._terms(point, shifts, steps[self._direct], gradient=True)
        values, weights = _mixed(classes)
        scores = np.zeros((len(values), len(x)))
        for terms, weight in zip(classes, weights, strict=True):
            slopes = np.einsum(
                "ipe,ie->ip", shift_slopes[:, :, self._rows], terms.slopes[:, :count]
            )
            slopes[:, self._direct] = terms.slopes[:, count:]
            own = slopes @ of_values.T + np.tensordot(
                terms.factor_slopes, of_factor, ((1, 2), (1, 2))
            )
            scores += weight[:, None] * np.where(weight[:, None] > 0, own, 0)
        found = Slope.checked(x, values.sum(), scores.sum(axis=0), scores)
        if found.value < self._best or (self._restarts and np.isfinite(found.value)):
            self._best, self._shifts = found.value, shifts
            self._values = point.values
            self._classes, self._known = classes, [terms[:3] for terms in classes]
        self._restarts = 0
        return found

    def search_again(self, wanted: bool = True) -> None:
        """Whether the next evaluation also looks for each subject's mode from other starts."""
        self._restarts = self._starts * wanted

    def two_stage(self, x: Floats) -> Floats:
        """A step of the iterative two-stage method, from the best point so far, which is `x`."""
        modes, everything = self._modes(self._classes), np.ones(len(x), dtype=bool)
        spread = modes.covariances.mean(axis=0)
        return population(self.engine, self.space, x, modes.etas, spread, everything)

    def modes(self, point: Point) -> Modes:
        shifts = self.engine.shifts(point.values)[0]
        return self._modes(self._terms(point, shifts, np.zeros(0), gradient=False))

    def _modes(self, classes: list[Terms]) -> Modes:
        subjects, size = self._subjects, self.engine.eta_count
        values, weights = _mixed(classes)
        best = weights.argmax(axis=0)
        etas, covariances = np.zeros((len(best), size)), np.zeros((len(best), size, size))
        etas[:, self._rows] = np.array([terms.etas for terms in classes])[best, subjects]
        chosen = np.array([terms.covariances for terms in classes])[best, subjects]
        covariances[np.ix_(subjects, self._rows, self._rows)] = chosen
        return Modes(values, etas, covariances, best + 1)

    def _terms(self, point: Point, shifts: Floats, steps: Floats, gradient: bool) -> list[Terms]:
        engine, factor, found = self.engine, point.factor[self._rows], []
        sd = np.maximum(np.sqrt((factor**2).sum(axis=1)), 1e-3)
        steps = np.append(_ETA_STEPS[self._method] * sd, steps)
        moved = (self._shifts - shifts)[:, self._rows]
        moved[~np.isfinite(moved)] = 0
        change = (point.values - self._values)[engine.free[self._direct]]
        for number, (etas, pulls, curvatures) in enumerate(self._known, 1):
            inputs = np.concatenate(
                [np.zeros(engine.eta_count), [number], point.values[engine.free]]
            )
            setting = Setting(
                self._method, factor, inputs, self._varied, steps, self._restarts, gradient
            )
            shapes = (), factor.shape, steps.shape, factor.shape
            blank = (np.zeros((len(etas), *shape)) for shape in shapes)
            pulled = pulls + change @ curvatures[:, len(factor) :]
            found.append(Terms(etas + moved, pulled, curvatures.copy(), *blank))
            arguments = self._kernel, setting, found[-1]
            spread(conditional_terms, self._subjects, self._work, engine.threads, *arguments)
        return found


def _mixed(classes: list[Terms]) -> tuple[Floats, Floats]:
    """Each subject's term, and the posterior probability of each class (classes, subjects)."""
    logs = -0.5 * np.array([terms.values for terms in classes])
    total = np.logaddexp.reduce(logs, axis=0)
    return -2 * total, np.exp(logs - total)
