"""`simulate`."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from popmodel.api.inputs import DataLike, Inputs, ModelLike, PathName, Values, read_inputs
from popmodel.api.replicates import Replicates, design_of
from popmodel.api.settings import chosen_seed, chosen_threads, whole
from popmodel.compiler.record import observed_columns
from popmodel.report.progress import shown_progress
from popmodel.results.folder import Out, claim
from popmodel.results.provenance import stem_of
from popmodel.results.simulated import SimulatedData, write_simulated


def simulate(
    model: ModelLike,
    data: DataLike | None = None,
    *,
    samples: int | None = None,
    subjects: int | None = None,
    inits: PathName | None = None,
    set: Values | None = None,
    fix: Values | None = None,
    seed: int | None = None,
    threads: int | None = None,
    out: Out | None = None,
    quiet: bool = False,
) -> SimulatedData:
    """Simulate at the initial estimates, on the data's design. Missing values stay missing.

    Args:
        samples: How many replicates; by default the model's SUBPROBLEMS, or else 1.
        subjects: Resample the design to this many subjects, numbered from 1.
        seed: By default that of `$SIMULATION`, or else 1.

    The other arguments are those of `fit`.

    Raises:
        InputError: The model, the data or an argument was refused.
    """
    inputs = read_inputs(model, data, inits, set, fix, estimating=False)
    record = inputs.model.simulation
    default_samples = record.subproblems if record else 1
    samples = default_samples if samples is None else whole("samples", samples)
    subjects = None if subjects is None else whole("subjects", subjects)
    seed, threads = chosen_seed(seed, record.seed if record else None), chosen_threads(threads)
    with shown_progress(quiet, samples) as progress:
        if out is None:
            result = _prepared(inputs, samples, subjects, seed, threads)
            _ = result.data  # Drawn now, so that a mistake is raised here.
            return result
        with claim(out, f"{stem_of(inputs.model)}_simulate") as folder:
            result = _prepared(inputs, samples, subjects, seed, threads)
            write_simulated(result, folder, progress)
    return replace(result, folder=folder.path)


def _prepared(
    inputs: Inputs, samples: int, subjects: int | None, seed: int, threads: int
) -> SimulatedData:
    design = design_of(inputs, subjects, seed)
    replicates = Replicates(inputs.model, design, seed, threads)
    return SimulatedData(
        model=inputs.model,
        seed=seed,
        samples=samples,
        subjects=design.subjects,
        notes=(*_empty_columns(inputs), *(inputs.model_notes if subjects else inputs.notes())),
        provenance=inputs.provenance(),
        draw=replicates.frame,
        draw_tables=replicates.tables,
    )


def _empty_columns(inputs: Inputs) -> Iterator[str]:
    for name in sorted(observed_columns(inputs.model)):
        if np.isnan(inputs.dataset.columns.get(name, 0.0)).all():
            yield f"{name} is missing throughout, and stays so. Give it any value to simulate it."
