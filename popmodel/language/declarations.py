"""Gathers what code can refer to, and the code itself, parsed but not yet resolved."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from popmodel.language import limits
from popmodel.language.abbreviations import Abbreviations, read_abbreviations
from popmodel.language.arrays import Arrays
from popmodel.language.columns import HeaderReader, find_columns
from popmodel.language.compartments import System, read_system
from popmodel.language.covariances import read_covariances
from popmodel.language.directives import Directives
from popmodel.language.lines import Line, read_lines
from popmodel.language.matrices import read_matrices
from popmodel.language.members import Member, read_members, share_emissions
from popmodel.language.names import Names
from popmodel.language.nwpri import read_nwpri
from popmodel.language.priors import split_priors
from popmodel.language.records import ABBREVIATED_CODE, Records
from popmodel.language.report import Report
from popmodel.language.scope import Scope
from popmodel.language.states import read_states
from popmodel.language.syntax import Node
from popmodel.language.thetas import read_thetas
from popmodel.model.data_spec import DataSpec
from popmodel.model.diagnostics import Span
from popmodel.model.parameters import Parameters
from popmodel.model.priors import Prior


class Declarations(NamedTuple):
    scope: Scope
    # The lines of each kind of record. A member's are under keys such as "EMISSION CHILD".
    code: dict[str, list[Line]]
    members: list[Member]
    system: System | None
    calls: dict[str, int]  # The CALLFL of each record that states one.
    priors: list[Prior]  # Those of NWPRI.


def declare(
    report: Report, records: Records, data: DataSpec, header: HeaderReader | None, folder: Path
) -> Declarations:
    system, states = read_system(report, records), read_states(report, records["STATES"])
    columns = find_columns(report, data, header)
    if system:
        columns = replace(columns, names=columns.names | {"EVID": "EVID", "MDV": "MDV"})
    matrices = read_matrices(report, records["PMATRIX"], columns)
    written = Parameters(
        read_thetas(report, "THETA", records["THETA"]),
        read_covariances(report, "SIGMA", records["SIGMA"]),
        read_covariances(report, "OMEGA", records["OMEGA"]),
        tuple(matrix for family in matrices.values() for matrix in family.members),
    )
    statements, options = split_priors(records["PRIOR"])
    parameters, priors = read_nwpri(report, records, options, written)
    abbreviations = read_abbreviations(report, records["ABBREVIATED"], records["SIZES"])
    arrays = _arrays(report, records, system, abbreviations)
    members = read_members(report, records["PERCEPTION"], states)
    directives = Directives(report, folder)

    def lines(key: str, spans: list[Span]) -> list[Line]:
        record = key.split()[0]

        def rewrite(node: Node) -> Node:
            node = abbreviations.rewrite(node)
            return node if record == "PRIOR" else arrays.rewrite(node)

        return read_lines(report, record, directives.statements(record, spans), rewrite)

    spans = _code_spans(report, records, members) | {"PRIOR": statements}
    code = {key: lines(key, own) for key, own in spans.items()}
    claimed = [name for name, _ in data.renames]
    claimed += (matrix.stratum[0] for matrix in parameters.matrices if matrix.stratum)
    all_states = [states, *(member.states for member in members.values())]
    names = Names(report, columns, all_states, code, claimed, arrays)
    names.kinetic, names.mixed = system is not None, bool(records["MIX"])
    scope = Scope(report, columns, states, names, parameters, matrices, abbreviations, arrays)
    scope.appended = written.thetas[len(parameters.thetas) :]
    return Declarations(scope, code, list(members.values()), system, directives.calls, priors)


def _arrays(
    report: Report, records: Records, system: System | None, abbreviations: Abbreviations
) -> Arrays:
    shapes = {"COM": (limits.ELEMENTS,)}
    if system or records["MIX"]:
        shapes["P"] = (limits.ELEMENTS,)
    if system:
        known = report.intact("SUBROUTINES", "MODEL")
        size = len(system.names) if known else limits.COMPARTMENTS
        shapes |= {"DADT": (size,), "A_0": (size,), "MTIME": (limits.MODEL_TIMES,)}
    return Arrays({**shapes, **abbreviations.arrays}, system.names if system else [])


def _code_spans(
    report: Report, records: Records, members: dict[str, Member]
) -> dict[str, list[Span]]:
    spans = {
        name: [record.body for record in records[name]] for name in (*ABBREVIATED_CODE, "DERIVED")
    }
    for name in ("INITIAL", "TRANSITION"):
        spans[name] = [record.split()[1] for record in records[name]]
    spans["EMISSION"] = share_emissions(report, records["EMISSION"], members)
    for name, member in members.items():
        spans |= {f"PERCEPTION {name}": member.code, f"EMISSION {name}": member.emission}
    return spans
