"""Splits a model file into records, and sets aside those that popmodel does not run."""

from collections.abc import Iterable
from typing import NamedTuple

from popmodel.language.report import Report, nearest
from popmodel.language.syntax import Node, read, trimmed, visible, within
from popmodel.model.diagnostics import Source, Span

# In the order in which they run. A model has `$PRED`, or else the three before it.
ABBREVIATED_CODE = ("MIX", "PK", "DES", "ERROR", "PRED")
PRIOR_RECORDS = ("THETAP", "THETAPV", "OMEGAP", "OMEGAPD", "SIGMAP", "SIGMAPD")
# Where a prefix fits several names, the first wins.
_SUPPORTED = (
    *("PROBLEM", "INPUT", "DATA", "ABBREVIATED", "SIZES", "THETA", "OMEGA", "SIGMA"),
    *("SUBROUTINES", "MODEL", "TOL", *ABBREVIATED_CODE),
    *("ESTIMATION", "COVARIANCE", "SIMULATION", "TABLE", "PRIOR", *PRIOR_RECORDS),
    *("STATES", "PMATRIX", "INITIAL", "TRANSITION", "PERCEPTION", "EMISSION", "DERIVED"),
)
_UNUSED = ("SCATTERPLOT", "WARNINGS", "CONTR", "ETAS", "PHIS", "ANNEAL", "DEFAULT", "FORMAT")
# Each with the records whose work it may do, and whose gaps are then no mistake.
_UNSUPPORTED: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("INFN", "AES", "AESINITIAL", "DESIGN"), ("PRED",)),
    **dict.fromkeys(("THETAI", "THETAR", "THI", "THR", "OLKJDF", "SLKJDF", "OVARF", "SVARF"), ()),
    **dict.fromkeys(("BIND", "INDEX", "OMIT", "TTDF", "CHAIN", "LEVEL", "RCOV", "RCOVI"), ()),
    **dict.fromkeys(("NONPARAMETRIC", "SUPER"), ()),
    "MSFI": ("THETA", "OMEGA", "SIGMA"),
    "INCLUDE": _SUPPORTED,
}
_HINTS = {
    "MSFI": "its file is binary: restore $THETA, $OMEGA and $SIGMA, and give --inits run.ext",
    "INCLUDE": "only code can be included: put the file's records in the model",
}
_ALIASES = {
    "INFILE": "DATA",
    "INPT": "INPUT",
    "SUBS": "SUBROUTINES",
    "ESTM": "ESTIMATION",
    "ESTIMATE": "ESTIMATION",
    "SIML": "SIMULATION",
    "SIMULATE": "SIMULATION",
    "COVR": "COVARIANCE",
    "THETAS": "THETA",
    "THTA": "THETA",
    "OMEGAS": "OMEGA",
    "SIGMAS": "SIGMA",
}
_NAMES = (*_SUPPORTED, *_UNUSED, *_UNSUPPORTED, *_ALIASES)


class Record(NamedTuple):
    name: str
    span: Span  # Of `$NAME`.
    body: Span

    def split(self) -> tuple[Span, Span]:
        """The rest of the record's own line, and the lines below it."""
        text = visible(self.body)
        end = len(text.partition("\n")[0])
        return within(self.body, 0, end), within(self.body, end, len(text))


Records = dict[str, list[Record]]


def spelled_out(word: str, names: Iterable[str]) -> str | None:
    """The name that a word is, or else the first that its three or more letters open."""
    fitting = [name for name in names if name.startswith(word)]
    if word in fitting:
        return word
    return fitting[0] if fitting and len(word) >= 3 else None


def read_records(report: Report, source: Source) -> Records:
    """The records of each supported kind, in written order."""
    records: Records = {name: [] for name in _SUPPORTED}
    previous = ""
    for node in read("records", Span(source, 0, len(source.text))).parts:
        if node.kind == "TEXT":
            _refuse_stray_text(report, node.span)
            continue
        record = _record(node)
        if record.name == "INCLUDE" and previous in ABBREVIATED_CODE:
            # The code goes on, with the INCLUDE that this is without its `$`.
            record = Record(
                previous, record.span, Span(source, record.span.start + 1, node.span.end)
            )
        previous = record.name
        if record.name == "PROBLEM" and records["PROBLEM"]:
            report.unsupported(record.span, "a second $PROBLEM", "give each problem its own file")
            report.damage("PRED", "THETA", "OMEGA", "SIGMA")  # The rest may be in that problem.
            break
        if record.name in records:
            records[record.name].append(record)
        else:
            _set_aside(report, record)
    return records


def read_title(report: Report, records: list[Record]) -> str:
    if not records:
        return ""
    body = records[0].body
    title = body.text.partition("\n")[0]
    _refuse_stray_text(report, within(body, len(title), len(body.text)))
    return title.strip()


def _record(node: Node) -> Record:
    head = node.parts[0]
    blanks, _, word = head.text.partition("$")
    name = spelled_out(word, _NAMES) or word
    return Record(
        _ALIASES.get(name, name),
        within(head.span, len(blanks), len(head.text)),
        Span(node.span.source, head.span.end, node.span.end),
    )


def _set_aside(report: Report, record: Record) -> None:
    if record.name in _UNUSED:
        report.note_unused(f"${record.name}")
    elif record.name in _UNSUPPORTED:
        report.unsupported(record.span, f"${record.name}", _HINTS.get(record.name, ""))
        report.damage(*_UNSUPPORTED[record.name])
    else:
        meant = nearest(record.name, (*_SUPPORTED, *_UNSUPPORTED))
        hint = f"did you mean ${meant}?" if meant else "docs/language.md lists the records"
        report.error(record.span, f"there is no record {record.span.text}", hint)
        report.damage(*([meant, *_UNSUPPORTED.get(meant, ())] if meant else _SUPPORTED))
        if meant in ABBREVIATED_CODE:
            report.damage("PRED")


def _refuse_stray_text(report: Report, span: Span) -> None:
    if stray := trimmed(span):
        report.error(stray, "this text is in no record", "a record starts with $, a comment with ;")
