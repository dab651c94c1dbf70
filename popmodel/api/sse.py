"""`sse`."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from popmodel.api import sse_outline
from popmodel.api.inputs import DataLike, ModelLike, PathName, Values, read_inputs
from popmodel.api.settings import whole
from popmodel.api.sse_job import Scenario, SseJob
from popmodel.api.sse_plan import Planner, null_scenarios
from popmodel.api.trials import (
    chosen_resources,
    chosen_test,
    optional_count,
    published,
    study_manifest,
    study_seed,
    within,
)
from popmodel.model.diagnostics import Diagnostic, InputError
from popmodel.model.model import Model
from popmodel.results.document import reading
from popmodel.results.folder import Out, writing
from popmodel.results.provenance import Provenance
from popmodel.results.study import SseStudy
from popmodel.studies.execute import complete
from popmodel.studies.fits import collect
from popmodel.studies.outline import ScenarioOutline, outline_from
from popmodel.studies.scenarios import Row, read_scenarios
from popmodel.studies.sse import Reporting, Summary, filtered
from popmodel.studies.store import MANIFEST, Store, opened, read_manifest
from popmodel.studies.vectors import Vectors


def sse(
    model: ModelLike | None = None,
    data: DataLike | None = None,
    *,
    samples: int | None = None,
    alternative_models: ModelLike | Sequence[ModelLike] = (),
    reduced_fix: Values | None = None,
    scenarios: DataLike | None = None,
    subjects: int | None = None,
    method: str | None = None,
    perturb: float = 0.0,
    retries: int = 0,
    calibrate: bool = False,
    df: int | None = None,
    significance_level: float = 5.0,
    critical_ofv: float | None = None,
    target_power: float = 80.0,
    estimate_simulation: bool = True,
    ref_ofv: float | None = None,
    out_filter: str | None = None,
    recompute: PathName | None = None,
    add_models: bool = False,
    keep_tables: bool = False,
    append_columns: Sequence[str] = (),
    rawres_input: PathName | None = None,
    offset_rawres: int = 1,
    in_filter: str | None = None,
    random_estimation_inits: bool = False,
    inits: PathName | None = None,
    set: Values | None = None,
    fix: Values | None = None,
    seed: int | str | None = None,
    threads: int | None = None,
    cluster: str | None = None,
    out: Out | None = None,
    plots: bool = True,
    quiet: bool = False,
) -> SseStudy:
    """Simulate trials from a model's initial estimates, and fit it and other models to each.

    Args:
        samples: How many trials each scenario has.
        alternative_models: Further models to fit.
        reduced_fix: Also fit the model with these values fixed, such as `{"SLP": 0}`.
        scenarios: A table with a row of true values for each scenario.
        subjects: Resample the design to this many subjects.
        perturb: Move each starting value at random, by up to this fraction.
        retries: Further starting points for a fit that does not converge.
        calibrate: Also simulate each test under its null, for a critical value.
        cluster: The address of a Dask scheduler.
        out: A folder to write to or resume, or True for a numbered one.

    `docs/studies.md` describes the others, most of which are PsN's or those of `fit`.

    Raises:
        InputError: A model, the data or an argument was refused.
    """
    test = chosen_test(significance_level, target_power, df, critical_ofv)
    reporting = Reporting(test, out_filter, ref_ofv)
    if recompute is not None:
        return _recomputed(Path(recompute).expanduser(), reporting)
    if model is None or samples is None:
        raise InputError(Diagnostic("sse", "this needs a model and --samples"))
    samples, resources = whole("samples", samples), chosen_resources(threads, cluster)
    base = read_inputs(model, data, inits, estimating=False)
    planner = Planner(
        base=base,
        set=set or {},
        fix=fix or {},
        alternatives=_alternatives(alternative_models, out if add_models else None, add_models),
        reduced_fix=reduced_fix or {},
        estimate_simulation=estimate_simulation,
        method=method,
        subjects=optional_count("subjects", subjects),
        append_columns=[name.upper() for name in append_columns],
        seed=study_seed(seed, base.model),
    )
    vectors = _vectors(rawres_input, offset_rawres, in_filter, random_estimation_inits)
    job = SseJob(
        scenarios=_scenarios(planner, _rows(scenarios, base.model), vectors, samples, calibrate),
        seed=planner.seed,
        perturb=within("perturb", perturb, 0, 1) if perturb else 0.0,
        retries=whole("retries", retries, 0),
        vectors_are_starts=random_estimation_inits,
    )
    outlines = [sse_outline.outline(job, x, int(not estimate_simulation)) for x in job.scenarios]
    for each in outlines:  # A mistake in the filter must not wait for the fits.
        filtered([collect(each, x, [{"converged": False}]) for x in each.models], out_filter)
    provenance = replace(base, set=dict(planner.set), fix=dict(planner.fix)).provenance()
    about = _about(job, planner, provenance, samples)
    description = {"about": about, "scenarios": list(map(asdict, outlines))}
    identity = dict(sse_outline.identity(job))
    manifest = study_manifest("sse", identity, description, growing=add_models or calibrate)
    with opened(out, f"{provenance.stem}_sse", manifest) as store:
        complete(store, job, job.tasks(samples), resources, quiet, "Fitting")
        if keep_tables:
            job.keep_samples(store, samples)
        study = _study(store, about, outlines, reporting)
        study = replace(study, files={**study.files, f"{about['stem']}.mod": provenance.model_text})
        return study if out is None else published(study, store, plots)


def _alternatives(
    given: ModelLike | Sequence[ModelLike], folder: Out | None, adding: bool
) -> list[ModelLike]:
    """With `add_models`, those that the folder has come first."""
    models = [given] if isinstance(given, str | PathLike | Model) else list(given)
    if not adding:
        return models
    if folder is None or folder is True:
        raise InputError(Diagnostic("--add-models", "name the study's folder with --out"))
    path = Path(folder).expanduser()
    with reading(path / MANIFEST):
        earlier = list(read_manifest(path, "sse")["about"]["alternative_models"])
    return [*earlier, *(model for model in models if _reference(model) not in earlier)]


def _reference(model: ModelLike) -> str:
    """What gives the model again: its path, or else its text."""
    if isinstance(model, Model):
        return str(model.path) if model.path else model.source.text
    return str(model) if "\n" in str(model) else str(Path(model).expanduser().resolve())


def _vectors(path: PathName | None, offset: int, only: str | None, starts: bool) -> Vectors | None:
    if path is not None:
        return Vectors(Path(path).expanduser(), whole("offset-rawres", offset, 0), only)
    if only or starts:
        option = "--in-filter" if only else "--random-estimation-inits"
        raise InputError(Diagnostic(option, "this needs --rawres-input"))
    return None


def _rows(table: DataLike | None, model: Model) -> list[Row]:
    if table is None:
        return [Row("1")]
    names = [name for entry in model.parameters.entries for name in (entry.name, entry.nonmem)]
    names += [theta.label for theta in model.parameters.thetas if theta.label]
    source = table if isinstance(table, pd.DataFrame) else Path(table).expanduser()
    return read_scenarios(source, names)


def _scenarios(
    planner: Planner, rows: Sequence[Row], vectors: Vectors | None, samples: int, calibrate: bool
) -> tuple[Scenario, ...]:
    planned = list(map(planner.scenario, rows))
    if vectors:
        planned = [
            replace(each, vectors=vectors.read(each.trial.model.parameters, samples))
            for each in planned
        ]
    nulls = [null for each in planned for null in null_scenarios(each)] if calibrate else []
    if calibrate and not nulls:
        hint = "add a model with fewer parameters, by --reduced-fix or --alternative-models"
        raise InputError(Diagnostic("--calibrate", "there is no test to calibrate", hint))
    return *planned, *nulls


def _about(job: SseJob, planner: Planner, provenance: Provenance, samples: int) -> dict[str, Any]:
    return {
        "title": planner.base.model.title,
        "stem": provenance.stem,
        "seed": job.seed,
        "samples": samples,
        "perturb": job.perturb,
        "alternative_models": list(map(_reference, planner.alternatives)),
        "reduced_fix": {name: float(value) for name, value in planner.reduced_fix.items()},
        "notes": list(dict.fromkeys((*planner.base.model_notes, *sse_outline.notes(job)))),
        **provenance.document(),
    }


def _study(
    store: Store,
    about: Mapping[str, Any],
    outlines: Sequence[ScenarioOutline],
    reporting: Reporting,
) -> SseStudy:
    summary = Summary.of(store, outlines, about["samples"], reporting)
    tables, warnings = summary.findings()
    figures = {
        "converged": bool((tables["fits"]["converged"] > 0).all()),
        "warnings": warnings,
        "significance_level": reporting.test.level,
        "target_power": reporting.test.target_power,
        "out_filter": reporting.out_filter,
        **about,
    }
    return SseStudy(figures, tables, summary.psn_files(about["stem"]))


def _recomputed(given: Path, reporting: Reporting) -> SseStudy:
    """As in PsN, the new summary goes beside the old one."""
    near = [given] if given.is_dir() else given.absolute().parents[:2]
    folder = next((path for path in near if (path / MANIFEST).exists()), near[0]).absolute()
    with reading(folder / MANIFEST):
        manifest = read_manifest(folder, "sse")
        about, outlines = manifest["about"], list(map(outline_from, manifest["scenarios"]))
    study = _study(Store(folder), about, outlines, reporting)
    taken = {path.stem for path in folder.iterdir()}
    name = next(x for k in count(1) if (x := f"sse_results_recompute{k}") not in taken)
    with writing(folder):
        for path, text in study.files.items():
            if Path(path).name == "sse_results.csv":
                (folder / path).with_stem(name).write_text(text, encoding="utf-8")
    return replace(study, folder=folder)
