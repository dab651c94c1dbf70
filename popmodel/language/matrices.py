"""`$PMATRIX`: probabilities to estimate, by rows."""

from collections.abc import Iterable
from math import fsum
from typing import NamedTuple

from popmodel.language.columns import Columns
from popmodel.language.lines import statement_spans
from popmodel.language.options import Phrase, is_name, read_phrases
from popmodel.language.records import Record, spelled_out
from popmodel.language.report import Report, counted, mistake
from popmodel.language.syntax import Node, read, real
from popmodel.model.diagnostics import Span
from popmodel.model.expressions import FUNCTIONS
from popmodel.model.parameters import ProbabilityMatrix
from popmodel.model.rounding import sums_to_one

_TAKEN = (*FUNCTIONS, "THETA", "ETA", "EPS", "ERR", "OMEGA", "SIGMA", "PREVIOUS", "STATIONARY")
_USAGE = "write $PMATRIX NAME [COLUMN=value] [FIX], with the rows on the lines below"


class Family(NamedTuple):
    """The matrices of one name: a single one, or one for each stratum."""

    members: list[ProbabilityMatrix]
    span: Span

    @property
    def shape(self) -> tuple[int, int]:
        return _shape(self.members[0])

    @property
    def strata(self) -> list[tuple[str, float]]:
        return [matrix.stratum for matrix in self.members if matrix.stratum]


def read_matrices(report: Report, records: list[Record], columns: Columns) -> dict[str, Family]:
    families: dict[str, Family] = {}
    for record in records:
        own_line, below = record.split()
        phrases = read_phrases(report, "PMATRIX", [own_line])
        rows = _rows(report, below)
        with report.recover("PMATRIX"):
            if not phrases or phrases[0].value or not is_name(phrases[0].key.text):
                raise mistake(record.span, "$PMATRIX needs a name", _USAGE)
            name = phrases[0].key
            matrix = _matrix(name, phrases[1:], rows, columns)
            family = families.setdefault(name.text, Family([], name.span))
            if family.members:
                _check_sibling(matrix, family, name.span)
            family.members.append(matrix)
    return families


def _matrix(
    name: Node, options: Iterable[Phrase], rows: list[tuple[float, ...]], columns: Columns
) -> ProbabilityMatrix:
    if name.text in _TAKEN:
        raise mistake(name.span, f"{name.text}(...) already has a meaning", "choose another name")
    fixed, stratum = False, None
    for key, value in options:
        if value is None and spelled_out(key.text, ["FIXED"]):
            fixed = True
        elif value is not None and stratum is None and is_name(key.text):
            stratum = (columns.column(key.text, key.span).name, real(value))
        else:
            raise mistake(key.span, f"unexpected '{key.span.text}'", _USAGE)
    if not rows:
        raise mistake(name.span, f"$PMATRIX {name.text} has no rows", _USAGE)
    return ProbabilityMatrix(name.text, tuple(rows), fixed, stratum)


def _rows(report: Report, span: Span) -> list[tuple[float, ...]]:
    rows: list[tuple[float, ...]] = []
    width = 0
    for line in statement_spans(span, comma_continues=False):
        rows.append((1.0,))  # Stands in for a row that is wrong.
        with report.recover("PMATRIX"):
            nodes = [node for node in read("values", line).parts if node.kind != "COMMA"]
            width = width or len(nodes)
            if len(nodes) != width:
                message = f"this row has {counted(len(nodes), 'value')}, and the first has {width}"
                raise mistake(line, message, "write 0 for what cannot happen")
            rows[-1] = _row(nodes, line)
    return rows


def _row(nodes: list[Node], span: Span) -> tuple[float, ...]:
    values = [real(node) for node in nodes]
    for node, value in zip(nodes, values, strict=True):
        if not 0 <= value <= 1:
            raise mistake(node.span, f"{node.text} is no probability", "it must be from 0 to 1")
    total = fsum(values)
    if not sums_to_one(total, (node.text for node in nodes if real(node))):
        raise mistake(span, f"this row sums to {total:.12g}", "each row must sum to 1")
    return tuple(value / total for value in values)


def _shape(matrix: ProbabilityMatrix) -> tuple[int, int]:
    return len(matrix.rows), max(map(len, matrix.rows))


def _check_sibling(matrix: ProbabilityMatrix, family: Family, span: Span) -> None:
    strata = family.strata
    if not matrix.stratum or not strata or matrix.stratum in strata:
        hint = "matrices share a name only as strata, such as ARM=0 and ARM=1"
        raise mistake(span, f"$PMATRIX {matrix.name} is given twice", hint)
    if matrix.stratum[0] != strata[0][0]:
        message = f"{matrix.name} is already stratified by {strata[0][0]}"
        raise mistake(span, message, "all its strata must be values of one column")
    if _shape(matrix) != family.shape:
        message = "this stratum is {} by {}, and the first is {} by {}"
        raise mistake(span, message.format(*_shape(matrix), *family.shape), "give them one shape")
