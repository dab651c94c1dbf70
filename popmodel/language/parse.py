"""From a model's text to a checked `Model`."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from popmodel.language import limits
from popmodel.language.abbreviations import Abbreviations, read_abbreviations
from popmodel.language.chain import check_presence, read_chain
from popmodel.language.coherence import check_model
from popmodel.language.columns import HeaderReader, find_columns
from popmodel.language.covariances import read_covariances
from popmodel.language.data_record import read_data
from popmodel.language.emission import read_emission
from popmodel.language.estimation import read_covariance_step, read_estimation
from popmodel.language.inputs import read_inputs
from popmodel.language.lines import Line, read_lines
from popmodel.language.matrices import read_matrices
from popmodel.language.members import Member, read_members, share_emissions
from popmodel.language.names import Names
from popmodel.language.perception import read_perception
from popmodel.language.priors import read_priors, split_priors
from popmodel.language.records import Records, read_records, read_title
from popmodel.language.report import GiveUpError, Report
from popmodel.language.scope import Scope
from popmodel.language.simulation import read_simulation
from popmodel.language.statements import resolve
from popmodel.language.states import read_states
from popmodel.language.tables import read_tables
from popmodel.language.thetas import read_thetas
from popmodel.model.data_spec import DataSpec
from popmodel.model.diagnostics import Diagnostic, InputError, Source
from popmodel.model.model import Chain, Model
from popmodel.model.parameters import Parameters


def load(path: Path, *, columns: HeaderReader | None = None) -> Model:
    """Read and check a model file. See `parse`."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(limits.CHARACTERS + 1)
    except OSError as error:
        message = f"cannot read the model: {error.strerror}"
        raise InputError(Diagnostic(str(path), message, "check the path")) from None
    return parse(text, name=str(path), path=path, columns=columns)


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
    if len(text) > limits.CHARACTERS:
        message = f"the model is over the limit of {limits.CHARACTERS} characters"
        raise InputError(Diagnostic(name, message, "is this the data file?"))
    if "\0" in text:
        raise InputError(Diagnostic(name, "this is not plain text", "save the model as UTF-8"))
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    report = Report()
    with suppress(GiveUpError):
        model = _read(report, Source(name, text), path and path.absolute(), columns)
        if not report.diagnostics:
            return replace(model, unused_options=report.unused)
    raise InputError(*report.diagnostics)


def _read(report: Report, source: Source, path: Path | None, header: HeaderReader | None) -> Model:
    records = read_records(report, source)
    check_presence(report, records)
    data = read_data(report, records["DATA"], read_inputs(report, records["INPUT"]))
    simulation = read_simulation(report, records["SIMULATION"])
    scope, code, members = _declarations(report, records, data, header, simulation.sources)
    steps, meaning = read_estimation(report, records["ESTIMATION"])
    if simulation.no_prediction and meaning == "PREDICTION":
        if steps or scope.parameters.sigma:
            report.unsupported(simulation.no_prediction, "NOPREDICTION where Y is a prediction")
        else:
            meaning = "LIKELIHOOD"
    has_y = "Y" in scope.names.assigned_in("PRED")
    model = Model(
        source,
        path,
        read_title(report, records["PROBLEM"]),
        data,
        scope.parameters,
        pred=resolve(scope, "PRED", code["PRED"]),
        chain=_chain(scope, records, code, members),
        emission=read_emission(scope, code["EMISSION"]),
        priors=read_priors(scope, code["PRIOR"], ()),
        derived=resolve(scope, "DERIVED", code["DERIVED"]),
        y=meaning if has_y else None,
        estimation=tuple(steps),
        covariance=read_covariance_step(report, records["COVARIANCE"]),
        simulation=simulation.step,
        tables=read_tables(scope, records["TABLE"], data, has_y),
    )
    check_model(scope, model)
    return model


def _declarations(
    report: Report,
    records: Records,
    data: DataSpec,
    header: HeaderReader | None,
    sources: tuple[bool, ...],
) -> tuple[Scope, dict[str, list[Line]], list[Member]]:
    """What code can refer to, and the code itself, parsed but not yet resolved."""
    columns = find_columns(report, data, header)
    states = read_states(report, records["STATES"])
    matrices = read_matrices(report, records["PMATRIX"], columns)
    parameters = Parameters(
        read_thetas(report, records["THETA"]),
        read_covariances(report, "SIGMA", records["SIGMA"]),
        read_covariances(report, "OMEGA", records["OMEGA"]),
        tuple(matrix for family in matrices.values() for matrix in family.members),
    )
    abbreviations = read_abbreviations(report, records["ABBREVIATED"])
    members = read_members(report, records["PERCEPTION"], states)
    code = _code(report, records, abbreviations, members)
    claimed = [name for name, _ in data.renames]
    claimed += (matrix.stratum[0] for matrix in parameters.matrices if matrix.stratum)
    all_states = [states, *(member.states for member in members.values())]
    names = Names(report, columns, all_states, code, claimed)
    scope = Scope(report, columns, states, names, parameters, matrices, abbreviations, sources)
    return scope, code, list(members.values())


def _chain(
    scope: Scope, records: Records, code: dict[str, list[Line]], members: list[Member]
) -> Chain | None:
    chain = read_chain(scope, records, code)
    perceptions = tuple(
        read_perception(
            scope, member, code[f"PERCEPTION {member.name}"], code[f"EMISSION {member.name}"]
        )
        for member in members
    )
    return chain and replace(chain, perceptions=perceptions)


def _code(
    report: Report, records: Records, abbreviations: Abbreviations, members: dict[str, Member]
) -> dict[str, list[Line]]:
    """The lines of each kind of record. A member's are under keys such as "EMISSION CHILD"."""
    statements, options = split_priors(records["PRIOR"])
    for span in options:
        report.unsupported(span, "$PRIOR NWPRI")
    spans = {
        "PRED": [record.body for record in records["PRED"]],
        "INITIAL": [record.split()[1] for record in records["INITIAL"]],
        "TRANSITION": [record.split()[1] for record in records["TRANSITION"]],
        "EMISSION": share_emissions(report, records["EMISSION"], members),
        "PRIOR": statements,
        "DERIVED": [record.body for record in records["DERIVED"]],
    }
    for name, member in members.items():
        spans |= {f"PERCEPTION {name}": member.code, f"EMISSION {name}": member.emission}
    return {
        key: read_lines(report, key.split()[0], spans[key], abbreviations.rewrite) for key in spans
    }
