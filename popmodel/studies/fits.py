"""One model's fits to all the samples of a scenario, as arrays."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import nan
from typing import Any

import numpy as np
import pandas as pd

from popmodel.model.arrays import Bools, Floats
from popmodel.studies.fitting import FIGURES
from popmodel.studies.outline import ModelOutline, ScenarioOutline
from popmodel.studies.recovery import MEASURES, scores
from popmodel.studies.store import Record

_NUMBERS = ("ofv", "ofv_mc_se", "minus2ll", "seed", "rhat")


@dataclass(frozen=True)
class Fits:
    """Each array has a row for each sample, with NaN where a fit has no such figure."""

    scenario: ScenarioOutline
    model: ModelOutline
    verdicts: pd.DataFrame  # `converged`, `_NUMBERS`, `accuracy`, `labels`, `error`, `warnings`
    figures: Floats  # (samples, quantities, `FIGURES` and the truth)
    recovery: Floats  # (samples, the states of every chain, `MEASURES`)
    shrinkage: Floats
    eigenvalues: Floats
    used: Bools  # Converged, and let through by any filter.

    def numbers(self, column: str) -> Floats:
        return self.verdicts[column].to_numpy(dtype=float)


def collect(scenario: ScenarioOutline, model: ModelOutline, records: Iterable[Record]) -> Fits:
    verdicts, *arrays = zip(*(_parts(scenario, model, record) for record in records), strict=True)
    frame = pd.DataFrame(verdicts).astype(dict.fromkeys(_NUMBERS, float))
    figures, recovery, shrinkage, eigenvalues = (np.array(rows, dtype=float) for rows in arrays)
    figures = figures.reshape(len(frame), len(model.quantities), len(FIGURES) + 1)
    used = frame["converged"].to_numpy(dtype=bool)
    return Fits(scenario, model, frame, figures, recovery, shrinkage, eigenvalues, used)


def raw_results(fits: Fits) -> pd.DataFrame:
    """A row for each sample: its verdict, the estimates by name, and then what goes with them."""
    names = [quantity.name for quantity in fits.model.quantities]
    suffixes = ["", *(f"_{figure}" for figure in FIGURES[1:]), "_true"]
    headings = [name + suffix for suffix in suffixes for name in names]
    figures = pd.DataFrame(fits.figures.mT.reshape(len(fits.used), -1), columns=headings)
    keys = {
        "scenario": fits.scenario.name,
        "sample": np.arange(1, len(fits.used) + 1),
        "model": fits.model.name,
    }
    verdicts = fits.verdicts.assign(used=fits.used)
    leading = ["converged", "ofv"]
    parts = [pd.DataFrame(keys), verdicts[leading], figures, verdicts.drop(columns=leading)]
    return pd.concat(parts, axis="columns")


def _parts(scenario: ScenarioOutline, model: ModelOutline, record: Record) -> tuple[Any, ...]:
    found, each = record.get("recovery", {}), [np.empty((0, len(MEASURES)))]
    for chain, states in scenario.states.items():
        unknown = np.full((len(states), len(MEASURES)), nan)
        each.append(scores(found[chain]) if chain in found else unknown)
    recovery = np.vstack(each)
    verdict = {
        "converged": record["converged"],
        **{name: record.get(name) for name in _NUMBERS},
        "accuracy": recovery[0, 0] if len(recovery) else nan,
        "labels": record.get("labels", ""),
        "error": record.get("error", ""),
        "warnings": " ".join(record.get("warnings", ())),
    }
    known, nothing = record.get("figures", {}), [nan] * (len(FIGURES) + 1)
    figures = np.array([known.get(each.name, nothing) for each in model.quantities], dtype=float)
    shrinkage = _padded(record.get("shrinkage", []), model.etas)
    eigenvalues = _padded(record.get("eigenvalues", []), model.dimensions)
    return verdict, figures, recovery, shrinkage, eigenvalues


def _padded(values: list[float | None], size: int) -> Floats:
    return np.array([*values, *[nan] * size][:size], dtype=float)
