"""The locations and scales of the default priors, and the list of all the priors in words."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from popmodel.compiler.bayesian import Bayesian
from popmodel.compiler.engine import Engine
from popmodel.compiler.units import Unit
from popmodel.compiler.validate import on_columns
from popmodel.compiler.weak_priors import DF
from popmodel.estimation.estimate import PriorUsed
from popmodel.estimation.stated import stated_priors
from popmodel.model.arrays import Floats, Ints
from popmodel.model.model import Model

# Scales, in units of: the data's spread; an initial estimate, or 1; an initial SD, or 1.
_OF_DATA, _OF_START, _OF_SD = 5.0, 10.0, 2.5


def weak_scales(engine: Engine, programs: Bayesian, orbits: Ints) -> tuple[Floats, Floats]:
    """Places that can trade labels share one prior, so relabelling keeps the posterior."""
    parameters, known = programs.parameters, defaultdict[int, list[tuple[float, float]]](list)
    locations, scales = np.zeros((2, programs.size))
    for unit in programs.units:
        known[unit.place] += _measured(engine, unit, programs.weak.get(unit.place) == "VARIANCE")
    for place, kind in programs.weak.items():
        start, theta = parameters.entries[place].value, place < len(parameters.thetas)
        start, times = (np.sqrt(start), _OF_SD) if kind == "VARIANCE" else (start, _OF_START)
        if known[place]:
            centres, spreads = np.transpose(known[place])
            locations[place] = centres.mean()
            reach = _OF_DATA * spreads.max() + np.ptp(centres)
        else:
            reach = times * max(abs(start), 1)
        if kind == "STUDENT" and theta:
            bounds = parameters.thetas[place].lower, parameters.thetas[place].upper
            locations[place] = np.clip(locations[place], *bounds)
        scales[place] = max(reach, abs(start - locations[place]))
    for orbit in np.unique(orbits):
        scale = float(f"{scales[orbits == orbit].max():.2g}")
        digits = 2 - int(np.floor(np.log10(scale or 1)))
        scales[orbits == orbit] = scale
        locations[orbits == orbit] = round(locations[orbits == orbit].mean(), digits)
    return locations, scales


def _measured(engine: Engine, unit: Unit, variance: bool) -> Iterator[tuple[float, float]]:
    """The centre and the spread that the data suggest, if they suggest any."""
    found = on_columns([unit.seen, unit.slope], engine.inputs)
    if found is None or unit.column not in engine.dataset.columns:
        return
    y = engine.inputs.column(unit.column)
    rows = (found[0] != 0) & np.isfinite(y) & np.isfinite(found[1])
    y, slope = y[rows], found[1][rows]
    if slope.any() and y.std() > 0:
        # An effect may be the whole of a mean, so it must be able to reach the data from zero.
        whole = unit.role == "effect" and not variance
        spread = np.sqrt(np.mean(y**2)) if whole else y.std()
        level = unit.role == "level" and not variance
        yield y.mean() * level, spread / (slope.std() or abs(slope[0]))


def priors_used(
    model: Model, programs: Bayesian, locations: Floats, scales: Floats
) -> Iterator[PriorUsed]:
    yield from stated_priors(model)
    parameters, matrices = programs.parameters, list[str]()
    for place, kind in programs.weak.items():
        name, law = parameters.entries[place].name, f"SD={scales[place]:g}, DF={DF})"
        if kind == "UNIFORM":
            theta = parameters.thetas[place]
            yield PriorUsed(name, f"UNIFORM({theta.lower:g}, {theta.upper:g})", True)
        elif kind == "STUDENT":
            yield PriorUsed(name, f"STUDENT({locations[place]:g}, {law}", True)
        elif kind == "VARIANCE":
            yield PriorUsed(f"SQRT({name})", f"STUDENT(0, {law}", True)
        elif kind == "CORRELATION":
            yield PriorUsed(name, "uniform over correlation matrices", True)
        else:
            matrix, _, stratum = name.partition("|")
            matrices.append(matrix.partition("(")[0] + (stratum and f"(|{stratum}"))
    yield from (PriorUsed(name, "DIRICHLET(1)", True) for name in dict.fromkeys(matrices))
