"""PsN's `sse_results.csv`: a stack of titled sections."""

from collections.abc import Iterator, Sequence
from math import isnan, nan, sqrt

import numpy as np
import pandas as pd

from popmodel.model.arrays import Floats
from popmodel.results.csv_text import csv_rows
from popmodel.results.provenance import versions
from popmodel.studies.fits import Fits
from popmodel.studies.performance import mean_and_error, performance
from popmodel.studies.psn_raw import KINDS

_CUTOFFS = (0, 3.84, 5.99, 7.81, 9.49)
_QUANTILES = {"0.5%": -2.58, "2.5%": -1.96, "5%": -1.645, "95%": 1.645, "97.5%": 1.96}
_QUANTILES["99.5%"] = 2.58

Line = Sequence[object]


def sse_results(models: Sequence[Fits], ref_ofv: float | None) -> str:
    lines = [*_preamble(models, ref_ofv)]
    for fits in models:
        lines += _model_section(fits)
    lines += _ofv_sections(models, ref_ofv)
    return "".join(map(_text, lines))


def _text(line: Line) -> str:
    cells = ["NA" if isinstance(cell, float) and isnan(cell) else cell for cell in line]
    return csv_rows(pd.DataFrame([cells]), "%.10g") if cells else "\n"


def _number(fits: Fits) -> str:
    """Which alternative it is; nothing for the simulation model."""
    return fits.model.hypothesis.partition("_")[2]


def _preamble(models: Sequence[Fits], ref_ofv: float | None) -> Iterator[Line]:
    first, scenario = models[0], models[0].scenario
    yield ["SSE run info"]
    headings = ["Date", "samples run", "simulation model", "PsN version", "NONMEM version"]
    yield ["", *headings, "Sim. with uncertainty"]
    # Without a date, a study that was resumed writes the same file.
    about = [nan, len(first.used), scenario.simulation, f"popmodel {versions()['popmodel']}", nan]
    yield ["", *about, "raw results file" if scenario.uncertain else "no"]
    yield ["Reference/True values"]
    truth = [row for kind in KINDS[:3] for row in scenario.truth if row[1].startswith(kind)]
    truth += [row for row in scenario.truth if row not in truth]
    yield ["", "ofv", *(nonmem for _, nonmem, _ in truth)]
    source = f"Alt. model {_number(first)} result" if _number(first) else "Sim. model result"
    yield ["", source if ref_ofv is None else ref_ofv, *(value for _, _, value in truth)]


def _model_section(fits: Fits) -> Iterator[Line]:
    ofv = fits.numbers("ofv")[fits.used]
    columns = {"ofv": _statistics(np.column_stack([ofv, np.full((len(ofv), 4), nan)]))}
    for kind in KINDS:
        places = [at for at, each in enumerate(fits.model.quantities) if each.kind == kind]
        for number, at in enumerate(places, 1):
            columns[f"{kind[:2]}_{number}"] = _statistics(fits.figures[fits.used, at])
    yield []
    yield [f"Alternative model {_number(fits)}" if _number(fits) else "Simulation model"]
    yield [f"Samples completed: {len(ofv)}"]
    yield ["", *columns]
    for name in columns["ofv"]:
        if name == next(iter(_QUANTILES)):
            yield ["standard error CI"]
        yield [name, *(column[name] for column in columns.values())]


def _statistics(figures: Floats) -> dict[str, float]:
    own, estimates, truth = performance(figures), pd.Series(figures[:, 0]), figures[:, -1]
    relative: Floats = 100 * (figures[:, 0] / np.where(truth == 0, nan, truth) - 1)
    constant = len(set(truth)) == 1 and truth[0] != 0
    rse = 100 * estimates.std() / (truth[0] * sqrt(len(truth))) if constant else nan
    moments = estimates.agg(["mean", "median", "std", "max", "min", "skew", "kurt"]).tolist()
    names = ("mean", "median", "sd", "max", "min", "skewness", "kurtosis")
    return {
        **dict(zip(names, moments, strict=True)),
        "rmse": own["rmse"],
        "relative_rmse": own["rrmse"],
        "bias": own["bias"],
        "relative_bias": own["relative_bias"],
        "relative_absolute_bias": mean_and_error(np.abs(relative))[0],
        "rse": rse,
        **{name: own["relative_bias"] + z * rse for name, z in _QUANTILES.items()},
    }


def _ofv_sections(models: Sequence[Fits], ref_ofv: float | None) -> Iterator[Line]:
    if not (deltas := dict(_deltas(models, ref_ofv))):
        return
    sections = (
        (["ofv Statistics", "Type I error rate"], ">", 1),
        (["1 - type II error rate (power)"], "<", -1),
    )
    for titles, relation, sign in sections:
        yield from ([], *([title] for title in titles))
        yield ["", "", f"Percent delta_ofv {relation} N"]
        yield ["", "mean delta_ofv", *_CUTOFFS]
        for name, values in deltas.items():
            shares = (
                mean_and_error(np.where(sign * values > cutoff, 100.0, 0))[0] for cutoff in _CUTOFFS
            )
            yield [name, mean_and_error(values)[0], *shares]


def _deltas(models: Sequence[Fits], ref_ofv: float | None) -> Iterator[tuple[str, Floats]]:
    def ofv(fits: Fits) -> Floats:
        return np.where(fits.used, fits.numbers("ofv"), nan)

    def name(fits: Fits) -> str:
        return f"alternative{_number(fits)}" if _number(fits) else "simulation"

    reference = name(models[0]) if ref_ofv is None else "reference ofv"
    for fits in models[ref_ofv is None :]:
        deltas = (ofv(models[0]) if ref_ofv is None else ref_ofv) - ofv(fits)
        yield f"{reference} - {name(fits)}", deltas[~np.isnan(deltas)]
