"""`fit`."""

from contextlib import nullcontext
from dataclasses import replace

from popmodel.api.inputs import DataLike, Inputs, ModelLike, PathName, Values, read_inputs
from popmodel.api.plan import planned_covariance, planned_steps
from popmodel.api.replicates import Replicates
from popmodel.api.settings import chosen_seed, chosen_threads, whole
from popmodel.api.tables import fitted_tables
from popmodel.compiler.engine import Engine
from popmodel.data.dataset import Dataset
from popmodel.estimation.run import estimate
from popmodel.model.diagnostics import Diagnostic, InputError
from popmodel.model.model import Estimation, Model
from popmodel.report.progress import shown_progress
from popmodel.results.fit import Fit, write_fit
from popmodel.results.folder import Out, claim
from popmodel.results.gather import gather
from popmodel.results.provenance import stem_of


def fit(
    model: ModelLike,
    data: DataLike | None = None,
    *,
    method: str | None = None,
    evaluate: bool = False,
    starts: int = 1,
    inits: PathName | None = None,
    set: Values | None = None,
    fix: Values | None = None,
    seed: int | None = None,
    threads: int | None = None,
    out: Out | None = None,
    quiet: bool = False,
) -> Fit:
    """Run a model's `$ESTIMATION`, `$COVARIANCE` and `$TABLE` records.

    Args:
        model: A model file's path, a model's text, or what `parse` returned.
        data: A DataFrame or a path, in place of the file in `$DATA`.
        method: One method, such as "saem" or "imp", in place of the `$ESTIMATION` records.
        evaluate: Only compute the objective function, at the initial estimates.
        starts: How many starting points to try.
        inits: A fit's folder, its `results.json`, or an `.ext` file, to start from.
        set: Initial estimates by name, such as `{"SLP": 2}`.
        fix: Values to hold fixed, by name.
        seed: By default the model's SEED, or else 1.
        threads: By default one for each core. Results do not depend on it.
        out: A new or empty folder for the result files, or True for the next numbered one.
        quiet: Show no progress.

    Raises:
        InputError: The model, the data or an argument was refused.
    """
    inputs = read_inputs(model, data, inits, set, fix, estimating=not evaluate)
    steps = planned_steps(inputs.model, method, evaluate)
    starts, threads = whole("starts", starts), chosen_threads(threads)
    _check_request(inputs.model, steps, starts)
    with nullcontext() if out is None else claim(out, f"{stem_of(inputs.model)}_fit") as folder:
        result = _run(inputs, steps, starts, seed, threads, quiet)
        if folder:
            write_fit(result, folder)
    return replace(result, folder=folder.path) if folder else result


def _check_request(model: Model, steps: tuple[Estimation, ...], starts: int) -> None:
    if starts > 1 and all(step.evaluate for step in steps):
        raise InputError(Diagnostic(f"--starts {starts}", "an evaluation has only one start"))
    if model.simulation and model.estimation and model.simulation.subproblems > 1:
        message = "`fit` runs one problem, and this model asks for several SUBPROBLEMS"
        hint = "remove SUBPROBLEMS to fit one simulated data set, or $SIMULATION to fit the file's"
        raise InputError(Diagnostic(model.simulation.span, message, hint))


def _run(
    inputs: Inputs,
    steps: tuple[Estimation, ...],
    starts: int,
    seed: int | None,
    threads: int,
    quiet: bool,
) -> Fit:
    model, covariance = inputs.model, planned_covariance(inputs.model, steps)
    with shown_progress(quiet) as progress:
        dataset, notes = _observations(inputs, seed)
        engine = Engine(model, dataset, threads)
        found = estimate(
            engine,
            steps,
            seed=chosen_seed(seed, *(step.seed for step in model.estimation)),
            starts=starts,
            covariance=covariance,
            etas=inputs.inits.etas(engine) if inputs.inits else None,
            progress=progress,
        )
        tables = fitted_tables(engine, found.final, steps[-1].interaction)
    return gather(
        model,
        dataset,
        replace(found, warnings=(*notes, *found.warnings)),
        covariance_method=covariance,
        tables=tables,
        notes=inputs.notes(),
        provenance=inputs.provenance(),
    )


def _observations(inputs: Inputs, seed: int | None) -> tuple[Dataset, list[str]]:
    """The data to fit. As in NONMEM, `$ESTIMATION` beside `$SIMULATION` fits simulated data."""
    model = inputs.model
    if not model.simulation:
        return inputs.dataset, []
    if not model.estimation:
        return inputs.dataset, ["$SIMULATION was not run: this is a fit of the data file."]
    seed = chosen_seed(seed, model.simulation.seed)
    drawn = Replicates(model, inputs.dataset, seed).draw(1)
    warning = (
        f"This is a fit of data from $SIMULATION (seed {seed}), not of the data file's values."
    )
    return drawn.dataset, [warning]
