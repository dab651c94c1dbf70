"""Estimation's arrays to a `Fit`."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from popmodel.data.dataset import Dataset
from popmodel.estimation.estimate import Decoding, Estimate, Individuals, Posterior, Step
from popmodel.model.arrays import Floats
from popmodel.model.model import Model
from popmodel.model.parameters import Parameters
from popmodel.results import uncertainty
from popmodel.results.csv_text import id_column
from popmodel.results.draws import draws_frame
from popmodel.results.fit import Fit
from popmodel.results.frames import COLUMNS, MIXING, frame_of
from popmodel.results.nonmem_files import nonmem_files
from popmodel.results.provenance import Provenance
from popmodel.results.tables import Tables

HIGH_CORRELATION = 0.9


def gather(
    model: Model,
    dataset: Dataset,
    estimate: Estimate,
    *,
    covariance_method: str | None,
    tables: Tables,
    notes: Sequence[str],
    provenance: Provenance,
) -> Fit:
    parameters, final, known = model.parameters, estimate.final, estimate.covariance is not None
    size = len(final.values)
    covariance = np.zeros((size, size)) if estimate.covariance is None else estimate.covariance
    estimating = [step for step in estimate.steps if not step.evaluation]
    texts = nonmem_files(parameters, estimate, dataset.ids)
    files = {provenance.stem + suffix: text for suffix, text in texts.items()}
    posterior = estimate.posterior
    estimates = frame_of("parameters", _parameters(parameters, final.values, covariance))
    return Fit(
        title=model.title,
        method=(estimating or estimate.steps)[-1].method,
        evaluation=not estimating,
        converged=bool(final.converged),
        seed=int(estimate.seed),
        seconds=float(sum(step.seconds for step in estimate.steps)),
        subjects=dataset.subjects,
        observations=int(estimate.observations),
        minus2ll=float(final.minus2ll),
        ofv=float(final.ofv),
        ofv_mc_se=float(final.ofv_mc_se),
        parameters=_with_mixing(estimates, parameters, posterior) if posterior else estimates,
        derived=_attributes("derived", estimate.derived),
        shrinkage=frame_of("shrinkage", _shrinkage(parameters, estimate)),
        correlations=frame_of("correlations", _correlations(parameters, final.values, covariance)),
        covariance_method=covariance_method if known and not posterior else None,
        high_correlations=frame_of("high_correlations", _high_correlations(parameters, covariance)),
        steps=_attributes("steps", estimate.steps),
        starts=tuple(map(float, estimate.starts)),
        warnings=estimate.warnings,
        notes=(*notes, *(posterior.notes if posterior else ())),
        unused_options=tuple(dict.fromkeys(model.unused_options)),
        covariance=_covariance(parameters, covariance) if known else None,
        individuals=_individuals(parameters, dataset, final.individuals),
        states=_states(model, dataset, estimate.decoding),
        history=_history(parameters, estimate.steps),
        tables={file.name: frame for file, frame in tables},
        files=files | {file.name: file.text(frame) for file, frame in tables},
        provenance=provenance,
        priors=_attributes("priors", estimate.priors),
        prior_penalty=float(final.penalty),
        checks=_attributes("checks", posterior.checks if posterior else ()),
        **(_sampling(parameters, posterior) if posterior else {}),
    )


def _with_mixing(frame: pd.DataFrame, parameters: Parameters, posterior: Posterior) -> pd.DataFrame:
    shown = [not entry.structural for entry in parameters.entries]
    return frame.assign(**{x: getattr(posterior, x)[shown] for x in ("lower", "upper", *MIXING)})


def _sampling(parameters: Parameters, posterior: Posterior) -> dict[str, Any]:
    return {
        "chains": len(posterior.draws),
        "burn_in": posterior.burn_in,
        "iterations": posterior.draws.shape[1],
        "thin": posterior.thin,
        **asdict(posterior.criteria),
        "poorly_identified": posterior.poorly_identified,
        "draws": draws_frame(parameters, posterior),
    }


def _attributes(table: str, items: Sequence[object]) -> pd.DataFrame:
    return frame_of(table, ([getattr(item, name) for name in COLUMNS[table]] for item in items))


def _parameters(
    parameters: Parameters, values: Floats, covariance: Floats
) -> Iterator[Sequence[object]]:
    errors = uncertainty.standard_errors(covariance)
    figures = np.column_stack([values, errors, uncertainty.intervals(parameters, values, errors)])
    for entry, row in zip(parameters.entries, figures, strict=True):
        if not entry.structural:
            yield entry.name, entry.nonmem, *row, entry.fixed, entry.value, entry.comment


def _shrinkage(parameters: Parameters, estimate: Estimate) -> Iterator[Sequence[object]]:
    variances = estimate.final.values[parameters.covariance_places("OMEGA").diagonal()]
    return zip(parameters.eta_names, np.sqrt(variances), estimate.shrinkage, strict=True)


def _correlations(
    parameters: Parameters, values: Floats, covariance: Floats
) -> Iterator[Sequence[object]]:
    scaled, errors = uncertainty.standardised(parameters, values, covariance)
    for kind in ("SIGMA", "OMEGA"):
        places = parameters.covariance_places(kind)
        for place in places[np.tril_indices(len(places), -1)]:
            if not parameters.entries[place].structural:
                yield parameters.entries[place].name, scaled[place], errors[place]


def _high_correlations(parameters: Parameters, covariance: Floats) -> Iterator[Sequence[object]]:
    correlation, entries = uncertainty.correlation_matrix(covariance), parameters.entries
    for one, other in combinations(uncertainty.distinct_places(parameters, covariance), 2):
        if abs(correlation[one, other]) > HIGH_CORRELATION:
            yield entries[one].name, entries[other].name, correlation[one, other]


def _covariance(parameters: Parameters, covariance: Floats) -> pd.DataFrame:
    at = [place for place, entry in enumerate(parameters.entries) if not entry.fixed]
    names = [parameters.entries[place].name for place in at]
    return pd.DataFrame(covariance[np.ix_(at, at)], names, names)


def _individuals(parameters: Parameters, dataset: Dataset, found: Individuals) -> pd.DataFrame:
    etas = dict(zip(parameters.eta_names, found.means.T, strict=True))
    objective = {"IOFV": found.ofv, "IOFV_MC_SE": found.mc_se}
    classes = {} if found.classes is None else {"MIXEST": found.classes.astype(float)}
    return pd.DataFrame({"ID": id_column(dataset.ids), **etas, **classes, **objective})


def _states(model: Model, dataset: Dataset, decoding: Decoding | None) -> pd.DataFrame | None:
    if decoding is None or model.chain is None:
        return None
    subjects = dataset.subject_of[decoding.records]
    if "TIME" in dataset.columns:
        times = dataset.columns["TIME"][decoding.records]
    else:
        times = decoding.records - dataset.starts[subjects] + 1.0
    columns: dict[str, object] = {"ID": id_column(dataset.ids)[subjects], "TIME": times}
    levels = [("", model.chain.states), *((f"_{x.name}", x.states) for x in model.perceptions)]
    for (suffix, states), found in zip(levels, (decoding, *decoding.members), strict=True):
        columns[f"STATE{suffix}"] = found.states.astype(np.int64)
        names = (f"P{suffix}_{state}" for state in states)
        columns |= zip(names, found.probabilities.T, strict=True)
    return pd.DataFrame(columns)


def _history(parameters: Parameters, steps: Sequence[Step]) -> pd.DataFrame:
    names = {k: entry.name for k, entry in enumerate(parameters.entries) if not entry.fixed}
    lengths = [len(step.history) for step in steps]
    rows = np.vstack([step.history for step in steps])
    return pd.DataFrame(
        {
            "STEP": np.repeat(np.arange(1, len(steps) + 1), lengths),
            "ITERATION": np.concatenate([np.arange(length) for length in lengths]),
            **{name: rows[:, place] for place, name in names.items()},
            "OFV": rows[:, -1],
        }
    )
