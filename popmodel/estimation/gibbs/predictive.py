"""Posterior predictive checks of the means and variances of what is observed."""

from collections.abc import Iterator

import numpy as np

from popmodel.compiler.simulation import Simulator
from popmodel.data.dataset import Dataset
from popmodel.data.selection import selected
from popmodel.estimation.estimate import PredictiveCheck
from popmodel.estimation.gibbs.run import Sampled
from popmodel.model.arrays import Bools, Floats
from popmodel.model.model import Model

_AFFORDABLE = 2e6  # Records times replicates.
_LEAST, _MOST = 100, 400
_MOST_TIMES = 24


def predictive_checks(sampled: Sampled) -> Iterator[PredictiveCheck]:
    """Each replicate has new ETAs and states. Raises `InputError` if one cannot be simulated."""
    model, dataset = sampled.prior.engine.model, sampled.prior.engine.dataset
    simulator, times = Simulator(model, dataset), np.unique(dataset.columns.get("TIME", []))
    times = times if 1 < len(times) <= _MOST_TIMES < dataset.subjects else times[:0]
    draws = sampled.thinned(np.clip(_AFFORDABLE / dataset.records, _LEAST, _MOST))
    pairs = zip(draws, sampled.seed.spawn(len(draws)), strict=True)
    replicates = [_statistics(model, simulator.draw(*pair).dataset, times) for pair in pairs]
    for key, observed in _statistics(model, dataset, times).items():
        found = np.array([x[key] for x in replicates if key in x])
        if len(found):
            p = np.mean((found > observed) + (found == observed) / 2)
            figures = observed, found.mean(), *np.quantile(found, [0.025, 0.975]), p
            time = np.nan if key[1] is None else key[1]
            yield PredictiveCheck(key[0], time, key[2], *map(float, figures))


def _statistics(
    model: Model, dataset: Dataset, times: Floats
) -> dict[tuple[str, float | None, str], float]:
    found: dict[tuple[str, float | None, str], float] = {}
    for name, column, records in _observed(model, dataset):
        records = records & np.isfinite(column)
        for time in (None, *times.tolist()):
            y = column[records if time is None else records & (dataset.columns["TIME"] == time)]
            if len(y) > 1:
                found |= {(name, time, "mean"): y.mean(), (name, time, "variance"): y.var(ddof=1)}
    return found


def _observed(model: Model, dataset: Dataset) -> Iterator[tuple[str, Floats, Bools]]:
    targets = dict.fromkeys(target for x in model.observations for target in x.targets)
    for target in targets:
        name = "".join(target.span.text.upper().split())
        yield name, dataset.columns[target.column.name], selected([target], dataset)
    if model.y and "DV" in dataset.columns:
        taken = selected([target for target in targets if target.column.name == "DV"], dataset)
        yield "DV", dataset.columns["DV"], dataset.observable & ~taken
