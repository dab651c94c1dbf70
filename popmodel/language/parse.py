"""From a model's text to a checked `Model`."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from popmodel.language.chain import check_presence, read_chain
from popmodel.language.coherence import check_model
from popmodel.language.columns import HeaderReader
from popmodel.language.data_record import read_data
from popmodel.language.declarations import Declarations, declare
from popmodel.language.emission import read_emission
from popmodel.language.estimation import Meaning, read_covariance_step, read_estimation
from popmodel.language.inputs import read_inputs
from popmodel.language.kinetics import read_kinetics
from popmodel.language.mixture import read_mixture
from popmodel.language.perception import read_perception
from popmodel.language.priors import read_priors
from popmodel.language.records import Records, read_records, read_title
from popmodel.language.report import GiveUpError, Report
from popmodel.language.scope import Scope
from popmodel.language.simulation import SimulationRecord, read_simulation
from popmodel.language.single_subject import is_single_subject, make_single_subject
from popmodel.language.sources import read_text, source_of
from popmodel.language.statements import resolve
from popmodel.language.tables import read_tables
from popmodel.model.diagnostics import InputError, Source
from popmodel.model.model import Chain, Estimation, Model


def load(path: Path, *, columns: HeaderReader | None = None) -> Model:
    """Read and check a model file. See `parse`."""
    return parse(read_text(path, "the model"), name=str(path), path=path, columns=columns)


def parse(
    text: str,
    *,
    name: str = "<model>",
    path: Path | None = None,
    columns: HeaderReader | None = None,
) -> Model:
    """Check a model, and raise an `InputError` with all its mistakes if it has any.

    For a model without `$INPUT`, `columns` gives the upper-case names of the data's header, after
    renames. Without it, every name that is never assigned is taken to be a column.
    """
    source, report = source_of(name, text), Report()
    with suppress(GiveUpError):
        model = _read(report, source, path and path.absolute(), columns)
        if not report.diagnostics:
            return replace(model, unused_options=report.unused, notes=report.notes)
    raise InputError(*report.diagnostics)


def _read(report: Report, source: Source, path: Path | None, header: HeaderReader | None) -> Model:
    records = read_records(report, source)
    check_presence(report, records)
    data = read_data(report, records["DATA"], read_inputs(report, records["INPUT"]))
    simulation = read_simulation(report, records["SIMULATION"])
    declared = declare(report, records, data, header, path.parent if path else Path())
    scope, code, system = declared.scope, declared.code, declared.system
    scope.sources = simulation.sources
    steps, meaning = _steps(scope, records, simulation)
    if single := meaning == "PREDICTION" and is_single_subject(declared):
        make_single_subject(declared)
    last = "ERROR" if system else "PRED"
    has_y = "Y" in scope.names.assigned_in(last)
    model = Model(
        source,
        path,
        read_title(report, records["PROBLEM"]),
        data,
        scope.parameters,
        mixture=read_mixture(scope, records["MIX"], code["MIX"]),
        kinetics=system and read_kinetics(scope, system, code, declared.calls),
        pred=resolve(scope, last, code[last]),
        chain=_chain(declared, records),
        emission=read_emission(scope, code["EMISSION"]),
        priors=read_priors(scope, code["PRIOR"], declared.priors),
        derived=resolve(scope, "DERIVED", code["DERIVED"]),
        y=meaning if has_y else None,
        estimation=tuple(steps),
        # One subject has no spread of scores from which to build a sandwich.
        covariance=read_covariance_step(report, records["COVARIANCE"], "R" if single else None),
        simulation=simulation.step,
        tables=read_tables(scope, records["TABLE"], data, has_y),
    )
    check_model(scope, model)
    return model


def _steps(
    scope: Scope, records: Records, simulation: SimulationRecord
) -> tuple[list[Estimation], Meaning]:
    steps, meaning = read_estimation(scope.report, records["ESTIMATION"])
    if simulation.no_prediction and meaning == "PREDICTION":
        if not (steps or scope.parameters.sigma):
            return steps, "LIKELIHOOD"
        scope.report.unsupported(simulation.no_prediction, "NOPREDICTION where Y is a prediction")
    return steps, meaning


def _chain(declared: Declarations, records: Records) -> Chain | None:
    scope, code = declared.scope, declared.code
    chain = read_chain(scope, records, code)
    perceptions = tuple(
        read_perception(scope, one, code[f"PERCEPTION {one.name}"], code[f"EMISSION {one.name}"])
        for one in declared.members
    )
    return chain and replace(chain, perceptions=perceptions)
