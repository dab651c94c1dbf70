"""`mcmp`."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from popmodel.api.inputs import DataLike, ModelLike, PathName, Values, read_inputs
from popmodel.api.mcmp_job import FULL, REDUCED, ROLES, McmpJob
from popmodel.api.mcmp_plan import Request, Sides
from popmodel.api.replicates import replicate_seed
from popmodel.api.settings import whole
from popmodel.api.trials import (
    chosen_resources,
    chosen_test,
    optional_count,
    published,
    study_manifest,
    study_seed,
)
from popmodel.model.arrays import Floats
from popmodel.model.diagnostics import Diagnostic, InputError
from popmodel.results.csv_text import id_column
from popmodel.results.folder import Out
from popmodel.results.provenance import stem_of
from popmodel.results.study import McmpStudy
from popmodel.studies.execute import complete
from popmodel.studies.mcmp import PSN_TARGET, Grid, PowerMap
from popmodel.studies.store import Record, Task, opened
from popmodel.studies.strata import Strata, first_values, strata_of
from popmodel.studies.tables import individual_objectives, strata_column

_TARGET = 80.0


def mcmp(
    full_model: ModelLike | None = None,
    reduced_model: ModelLike | None = None,
    data: DataLike | None = None,
    *,
    reduced_fix: Values | None = None,
    simulation_model: ModelLike | None = None,
    subjects: int | None = None,
    stratify_on: str | None = None,
    target_power: float | None = None,
    df: int | None = None,
    significance_level: float = 5.0,
    critical_ofv: float | None = None,
    n_bootstrap: int = 10_000,
    increment: int | None = None,
    start_size: int | None = None,
    max_size: int | None = None,
    curve: bool = True,
    simdata: DataLike | None = None,
    table_full: PathName | None = None,
    table_reduced: PathName | None = None,
    table_strata: PathName | None = None,
    method: str | None = None,
    retries: int = 0,
    inits: PathName | None = None,
    set: Values | None = None,
    fix: Values | None = None,
    seed: int | str | None = None,
    threads: int | None = None,
    cluster: str | None = None,
    out: Out | None = None,
    plots: bool = True,
    quiet: bool = False,
) -> McmpStudy:
    """Find the power of a likelihood-ratio test at every size, from one large simulated study.

    Args:
        reduced_fix: Values to fix in the reduced model, which is by default the full one.
        simulation_model: By default the full model. `inits`, `set` and `fix` apply to it.
        subjects: Resample the design to this many subjects. Thousands are best.
        stratify_on: A column, such as the arm, whose proportions every size keeps.
        target_power: In percent; 80 by default.
        cluster: The address of a Dask scheduler.
        out: A folder to write to or resume, or True for a numbered one.

    `docs/studies.md` describes the others, most of which are PsN's or those of `fit`.

    Raises:
        InputError: A model, the data or an argument was refused.
    """
    target = _TARGET if target_power is None else target_power
    test = chosen_test(significance_level, target, df, critical_ofv)
    resources, retries = chosen_resources(threads, cluster), whole("retries", retries, 0)
    grid = Grid(
        increment=optional_count("increment", increment),
        start=optional_count("start-size", start_size),
        end=optional_count("max-size", max_size),
        replicates=whole("n-bootstrap", n_bootstrap),
        stop_at=target_power or PSN_TARGET,
        whole_curve=curve,
    )
    paths = {FULL: table_full, REDUCED: table_reduced}
    tables = {k: individual_objectives(Path(x).expanduser()) for k, x in paths.items() if x}
    request = Request(
        full=full_model,
        reduced=reduced_model,
        reduced_fix=reduced_fix or {},
        simulation=simulation_model,
        tables=tables,
        simulating=simdata is None,
        subjects=optional_count("subjects", subjects),
        stratify_on=None if table_strata else stratify_on,
        method=method,
        retries=retries,
    )
    if len(tables) == len(ROLES):
        sides = Sides(McmpJob({}, study_seed(seed, None), retries), tables)
    else:
        source = data if simdata is None else simdata
        inputs = read_inputs(request.reader, source, inits, set, fix, estimating=False)
        sides = request.sides(inputs, study_seed(seed, inputs.model))
    strata, notes = _strata(sides, stratify_on, table_strata)
    df = test.df or sides.df()
    with opened(out, f"{_stem(sides)}_mcmp", study_manifest("mcmp", sides.identity(), {})) as store:
        complete(store, sides.job, list(sides.job.fits), resources, quiet, "Fitting")
        records = {task: store[task] for task in sides.job.fits}
        ofv = _objectives(sides, records)
        gains = np.array(records[FULL]["gains"], dtype=float) if sides.job.full_is_true else None
        stream = replicate_seed(sides.job.seed, 2)
        found = PowerMap(ofv[REDUCED] - ofv[FULL], gains, strata, df, test, grid, stream)
        study = _study(sides, records, ofv, found, notes)
        return study if out is None else published(study, store, plots)


def _stem(sides: Sides) -> str:
    return stem_of(sides.inputs.model) if sides.inputs else sides.tables[FULL].path.stem


def _strata(sides: Sides, name: str | None, table: PathName | None) -> tuple[Strata, list[str]]:
    """The strata, and notes on them."""
    if name is None and table is None:
        return Strata(np.zeros(len(sides.ids), dtype=np.int64), ()), []
    if name is None:
        raise InputError(Diagnostic("--table-strata", "name its column with --stratify-on"))
    if table is not None:
        column = strata_column(Path(table).expanduser(), name)
        if len(column) != len(sides.ids):
            message = f"this has {len(column):,} rows, for {len(sides.ids):,} subjects"
            raise InputError(Diagnostic(str(table), message, "make the table with FIRSTONLY"))
        return strata_of(name, column.tolist()), []
    if not sides.job.fits:
        raise InputError(Diagnostic("--stratify-on", "with two tables, this needs --table-strata"))
    values, varies = first_values(next(iter(sides.job.fits.values()))[1], name)
    note = f"{name} changes within a subject. The strata follow its first value."
    return strata_of(name, values), [note] * varies


def _objectives(sides: Sides, records: Mapping[Task, Record]) -> dict[Task, Floats]:
    """Where Y means different things, the objective functions differ in their constants."""
    kinds = {candidate.model.y for candidate, _ in sides.job.fits.values()}
    column = "ofv" if len(kinds) == 1 else "minus2ll"
    found = {task: np.array(record[column], dtype=float) for task, record in records.items()}
    for task, values in found.items():
        if len(lost := np.flatnonzero(~np.isfinite(values))):
            message = f"the fit ended with no likelihood for subject {sides.ids[lost[0]]}"
            raise InputError(Diagnostic(sides.name(task), message, "try other initial estimates"))
    return found | {task: table.values for task, table in sides.tables.items()}


def _study(
    sides: Sides,
    records: Mapping[Task, Record],
    ofv: Mapping[Task, Floats],
    found: PowerMap,
    notes: list[str],
) -> McmpStudy:
    inputs, files = sides.inputs, {"mcmp_results.csv": found.psn_results()}
    figures = {
        "title": inputs.model.title if inputs else "",
        "stem": _stem(sides),
        "converged": all(record["converged"] for record in records.values()),
        **{role: sides.name(task) for task, role in ROLES.items()},
        "seed": sides.job.seed,
        "subjects": len(sides.ids),
        **found.figures(),
        "warnings": [*_warnings(sides, records), *found.doubts()],
        "notes": [*(inputs.model_notes if inputs else ()), *notes],
    }
    if inputs:
        figures |= inputs.provenance().document()
        files[f"{_stem(sides)}.mod"] = inputs.model.source.text
    tables = {
        "power": found.power(),
        "individuals": _individuals(sides, found.strata, ofv),
        "estimates": _estimates(sides.truth, records),
    }
    return McmpStudy(figures, tables, files)


def _warnings(sides: Sides, records: Mapping[Task, Record]) -> Iterator[str]:
    for task, record in records.items():
        yield from (f"{sides.name(task)}: {warning}" for warning in record["warnings"])
    if len({candidate.likelihood for candidate, _ in sides.job.fits.values()}) > 1:
        yield "The two objective functions come from different methods."


def _individuals(sides: Sides, strata: Strata, ofv: Mapping[Task, Floats]) -> pd.DataFrame:
    frame = pd.DataFrame({"ID": id_column(sides.ids)})
    if strata.names:
        frame["stratum"] = [strata.names[at] for at in strata.of]
    columns = {role: ofv[task] for task, role in ROLES.items()}
    return frame.assign(**columns, delta_ofv=ofv[REDUCED] - ofv[FULL])


def _estimates(truth: dict[str, float], records: Mapping[Task, Record]) -> pd.DataFrame:
    if not records:
        return pd.DataFrame()
    columns = {ROLES[task]: record["estimates"] for task, record in records.items()}
    frame = pd.DataFrame(columns, dtype=float).rename_axis("parameter")
    return frame.assign(true=frame.index.map(truth).astype(float)).reset_index()
