"""`mcmp`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from popmodel.api.inputs import DataLike, ModelLike, PathName, Values, read_inputs
from popmodel.api.mcmp_job import FULL, REDUCED, TRUTH, McmpJob
from popmodel.api.mcmp_plan import LargeStudy, first_values, reduced_of, strata_of
from popmodel.api.replicates import replicate_seed
from popmodel.api.settings import whole
from popmodel.api.starts import by_name
from popmodel.api.trials import (
    chosen_resources,
    chosen_test,
    digest,
    dimensions,
    published,
    study_manifest,
    study_seed,
)
from popmodel.data.cells import as_text
from popmodel.model.arrays import Floats
from popmodel.model.diagnostics import Diagnostic, InputError
from popmodel.model.model import Model
from popmodel.results.csv_text import id_column
from popmodel.results.folder import Out
from popmodel.results.provenance import Provenance
from popmodel.results.study import McmpStudy
from popmodel.studies.execute import complete
from popmodel.studies.mapped import Strata
from popmodel.studies.mcmp import PSN_TARGET, Grid, PowerMap
from popmodel.studies.store import Record, Store, Task, opened
from popmodel.studies.tables import individual_objectives, strata_column

_ROLES = {FULL: "full", REDUCED: "reduced"}
_TARGET = 80.0


@dataclass
class _Plan:
    """Where each side's individual objective functions come from: a fit, or a table."""

    job: McmpJob
    tables: Mapping[Task, Path]
    identity: dict[str, str] = field(default_factory=dict)
    provenance: Provenance | None = None
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.given = {task: individual_objectives(path) for task, path in self.tables.items()}
        ids = [ids for ids, _ in self.given.values()]
        ids += [list(dataset.ids) for _, dataset in self.job.fits.values()]
        self.ids = ids[-1]
        if len({tuple(as_text(_as_number(text)) for text in each) for each in ids}) > 1:
            message = "the full and the reduced model do not have the same subjects in this order"
            raise InputError(Diagnostic(str(next(iter(self.tables.values()))), message))
        for task, (_, values) in self.given.items():
            self.identity[f"the {_ROLES[task]} model's table"] = digest(values.tolist())

    def model(self, task: Task) -> Model | None:
        return self.job.fits[task][0].model if task in self.job.fits else None

    def name(self, task: Task) -> str:
        if task in self.tables:
            return self.tables[task].name
        name = self.job.fits[task][0].name
        twin = task == REDUCED and FULL not in self.tables and name == self.name(FULL)
        return "reduced" if twin else name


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
        increment=_count("increment", increment),
        start=_count("start-size", start_size),
        end=_count("max-size", max_size),
        replicates=whole("n-bootstrap", n_bootstrap),
        stop_at=target_power or PSN_TARGET,
        whole_curve=curve,
    )
    given = {FULL: table_full, REDUCED: table_reduced}
    tables = {task: Path(path).expanduser() for task, path in given.items() if path is not None}
    if len(tables) == len(given):
        plan = _Plan(McmpJob({}, None, study_seed(seed, None), retries), tables)
    else:
        source = _source(simulation_model, full_model, reduced_model, tables, simdata, subjects)
        design = data if simdata is None else simdata
        inputs = read_inputs(source, design, inits, set, fix, estimating=False)
        seed = study_seed(seed, inputs.model)
        column = None if table_strata else stratify_on
        large = LargeStudy.of(inputs, _count("subjects", subjects), seed, simdata is None, column)
        full = None if full_model is None else inputs.model
        full = large.model(full_model) if full_model and source is not full_model else full
        models = {} if FULL in tables or full is None else {FULL: full}
        if REDUCED not in tables:
            models[REDUCED] = reduced_of(large, full, reduced_model, reduced_fix)
        job = large.job(models, method, seed, retries)
        plan = _Plan(job, tables, dict(large.identity(job)), inputs.provenance())
        plan.notes += inputs.model_notes
    strata, df = _strata(plan, stratify_on, table_strata), test.df or _df(plan)
    stem = plan.provenance.stem if plan.provenance else tables[FULL].stem
    with opened(out, f"{stem}_mcmp", study_manifest("mcmp", plan.identity, {})) as store:
        complete(store, plan.job, list(plan.job.fits), resources, quiet, "Fitting")
        ofv = _objectives(plan, store)
        gains = ofv[TRUTH] - ofv[FULL] if TRUTH in ofv else None
        stream = replicate_seed(plan.job.seed, 2)
        found = PowerMap(ofv[REDUCED] - ofv[FULL], gains, strata, df, test, grid, stream)
        study = _study(plan, store, ofv, found, stem)
        return study if out is None else published(study, store, plots)


def _count(option: str, value: int | None) -> int | None:
    return None if value is None else whole(option, value)


def _as_number(text: str) -> float | str:
    """NONMEM may spell an ID otherwise than the data do."""
    try:
        return float(text)
    except ValueError:
        return text


def _source(
    simulation: ModelLike | None,
    full: ModelLike | None,
    reduced: ModelLike | None,
    tables: Mapping[Task, Path],
    simdata: DataLike | None,
    subjects: int | None,
) -> ModelLike:
    """The model that reads the data, and simulates unless they are given."""
    if tables and simdata is None:
        hint = "give the data that it came from with --simdata, or give both tables"
        raise InputError(Diagnostic(str(*tables.values()), "only one model has a table", hint))
    if simdata is not None and (simulation is not None or subjects is not None):
        message = "these data are fitted as they are, without --simulation-model or --subjects"
        raise InputError(Diagnostic("--simdata", message))
    source = simulation or full or reduced
    if source is None or (full is None and FULL not in tables):
        raise InputError(Diagnostic("mcmp", "there is no full model", "give --full-model"))
    return source


def _df(plan: _Plan) -> int:
    full, reduced = plan.model(FULL), plan.model(REDUCED)
    if full is None or reduced is None:
        return 1
    if (df := dimensions(full) - dimensions(reduced)) < 1:
        sizes = f"{dimensions(reduced)} parameters, and the full one {dimensions(full)}"
        hint = "the reduced model must have fewer; if that is not the test, give --df"
        raise InputError(Diagnostic("mcmp", f"the reduced model estimates {sizes}", hint))
    return df


def _strata(plan: _Plan, name: str | None, table: PathName | None) -> Strata:
    if name is None and table is None:
        return Strata(np.zeros(len(plan.ids), dtype=np.int64), ())
    if name is None:
        raise InputError(Diagnostic("--table-strata", "name its column with --stratify-on"))
    if table is not None:
        values = list(map(as_text, strata_column(Path(table).expanduser(), name).tolist()))
        if len(values) != len(plan.ids):
            message = f"this has {len(values):,} rows, for {len(plan.ids):,} subjects"
            raise InputError(Diagnostic(str(table), message, "make the table with FIRSTONLY"))
        return strata_of(name, values)
    if not plan.job.fits:
        raise InputError(Diagnostic("--stratify-on", "with two tables, this needs --table-strata"))
    values, varies = first_values(next(iter(plan.job.fits.values()))[1], name)
    if varies:
        plan.notes.append(f"{name} changes within a subject. The strata follow its first value.")
    return strata_of(name, values)


def _objectives(plan: _Plan, store: Store) -> dict[Task, Floats]:
    """Where Y means different things, the objective functions differ in their constants."""
    kinds = {candidate.model.y for candidate, _ in plan.job.fits.values()}
    column = "ofv" if len(kinds) == 1 else "minus2ll"
    found = {task: np.array(store[task][column], dtype=float) for task in plan.job.fits}
    for task, values in found.items():
        if len(lost := np.flatnonzero(~np.isfinite(values))):
            message = f"the fit ended with no likelihood for subject {plan.ids[lost[0]]}"
            raise InputError(Diagnostic(plan.name(task), message, "try other initial estimates"))
    return found | {task: values for task, (_, values) in plan.given.items()}


def _study(
    plan: _Plan, store: Store, ofv: Mapping[Task, Floats], found: PowerMap, stem: str
) -> McmpStudy:
    records = {task: store[task] for task in _ROLES if task in plan.job.fits}
    model, provenance = plan.model(FULL), plan.provenance
    figures = {
        "title": model.title if model else "",
        "stem": stem,
        "converged": all(record["converged"] for record in records.values()),
        **{role: plan.name(task) for task, role in _ROLES.items()},
        "seed": plan.job.seed,
        "subjects": len(plan.ids),
        **found.figures(),
        "warnings": [*_warnings(plan, records), *found.doubts()],
        "notes": plan.notes,
        **(provenance.document() if provenance else {}),
    }
    tables = {
        "power": found.power(),
        "individuals": _individuals(plan.ids, found.strata, ofv),
        "estimates": _estimates(plan.job.truth, records),
    }
    copy = {f"{stem}.mod": provenance.model_text} if provenance else {}
    return McmpStudy(figures, tables, {"mcmp_results.csv": found.psn_results(), **copy})


def _warnings(plan: _Plan, records: Mapping[Task, Record]) -> Iterator[str]:
    for task, record in records.items():
        yield from (f"{plan.name(task)}: {warning}" for warning in record["warnings"])
    if len({candidate.likelihood for candidate, _ in plan.job.fits.values()}) > 1:
        yield "The two objective functions come from different methods."


def _individuals(ids: Sequence[str], strata: Strata, ofv: Mapping[Task, Floats]) -> pd.DataFrame:
    frame = pd.DataFrame({"ID": id_column(ids)})
    if strata.names:
        frame["stratum"] = [strata.names[at] for at in strata.of]
    columns = {role: ofv[task] for task, role in _ROLES.items()}
    return frame.assign(**columns, delta_ofv=ofv[REDUCED] - ofv[FULL])


def _estimates(truth: Model | None, records: Mapping[Task, Record]) -> pd.DataFrame:
    if not records:
        return pd.DataFrame()
    columns = {_ROLES[task]: record["estimates"] for task, record in records.items()}
    frame = pd.DataFrame(columns, dtype=float).rename_axis("parameter")
    true = frame.index.map(by_name(truth.parameters) if truth else {}).astype(float)
    return frame.assign(true=true).reset_index()
