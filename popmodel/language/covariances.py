"""`$OMEGA` and `$SIGMA`: diagonal records and blocks, as variances and covariances."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from popmodel.language import limits
from popmodel.language.domains import is_positive_definite
from popmodel.language.options import Vocabulary
from popmodel.language.records import Record
from popmodel.language.report import Report, counted, mistake
from popmodel.language.syntax import Node, real
from popmodel.language.values import Labels, Value, ValueReader, Values, comment_after
from popmodel.model.arrays import Floats
from popmodel.model.diagnostics import Span
from popmodel.model.parameters import CovarianceBlock

_USED = "FIXED STANDARD|SD VARIANCE CORRELATION COVARIANCE CHOLESKY BLOCK= DIAGONAL= SAME= VALUES="
_ROUNDING = 0.01  # How far values of three digits can move an eigenvalue of the correlations.
_RIVALS = (
    ("STANDARD", "VARIANCE"),
    ("CORRELATION", "COVARIANCE"),
    *(("CHOLESKY", other) for other in ("STANDARD", "VARIANCE", "CORRELATION", "COVARIANCE")),
)


def read_covariances(
    report: Report, kind: str, records: list[Record]
) -> tuple[CovarianceBlock, ...]:
    words = Vocabulary(kind, used=_USED + " NAMES=", unused="UNINT")
    reader, labels = ValueReader(report, words, _triangle(limits.EFFECTS)), Labels(report, kind)
    blocks: list[CovarianceBlock] = []
    previous = None  # What SAME would repeat.
    for record in records:
        with report.recover(kind):
            values = reader.read(record)
            if "SAME" in values.options:
                found = _same(values, previous, labels) if report.intact(kind) else []
            elif "BLOCK" in values.options:
                found = [_block(report, values, labels)]
            else:
                found = _diagonal(report, values, labels)
            blocks += found
            previous = found[-1] if len(found) == 1 or (found and found[-1].same) else None
        if sum(block.size for block in blocks) > limits.EFFECTS:
            raise report.give_up(record.span, f"${kind} is over the limit of {limits.EFFECTS} rows")
    return tuple(blocks)


def _triangle(size: int) -> int:
    return size * (size + 1) // 2


def _diagonal(report: Report, values: Values, labels: Labels) -> list[CovarianceBlock]:
    for name, node in values.options.items():
        if name not in ("DIAGONAL", "NAMES"):
            hint = "outside a BLOCK, an option follows the one value that it applies to"
            raise mistake(node.span, f"{node.span.text} needs BLOCK(n) here", hint)
    items = [single for item in values.named_items() for single in _singles(item)]
    size = values.size("DIAGONAL", limits.EFFECTS) or len(items)
    if size != len(items):
        message = f"DIAGONAL({size}) needs {counted(size, 'value')}, not {len(items)}"
        raise mistake(values.options["DIAGONAL"].span, message, "DIAGONAL(n) can be left out")
    return [
        _build(report, [item], [labels.give(item.label, item.in_vector)], item.flags, item.span)
        for item in items[: limits.EFFECTS + 1]
    ]


def _block(report: Report, values: Values, labels: Labels) -> CovarianceBlock:
    span = values.options["BLOCK"].span
    size = values.size("BLOCK", limits.EFFECTS)
    if size is None:
        raise mistake(span, "BLOCK needs its size", "write BLOCK(n)")
    items = _filled(values, size) + [one for item in values.items for one in _singles(item)]
    if len(items) != _triangle(size):
        message = f"BLOCK({size}) needs {counted(_triangle(size), 'value')}, not {len(items)}"
        raise mistake(span, message, "give the lower triangle, row by row")
    flags = {*values.options, *(flag for item in items for flag in item.flags)}
    names = values.names(size)
    rows = [items[_triangle(row) : _triangle(row + 1)] for row in range(size)]
    given = [labels.give(name) for name in names]
    given += [_row_label(row, labels) for row in rows[len(names) :]]
    return _build(report, items, given, flags, span)


def _filled(values: Values, size: int) -> list[Value]:
    if "VALUES" not in values.options:
        return []
    span = values.options["VALUES"].span
    numbers = [node for node in values.arguments("VALUES") if node.kind == "NUMBER"]
    if len(values.arguments("VALUES")) != 2 or len(numbers) != 2:
        raise mistake(span, "VALUES takes two numbers", "write VALUES(diagonal, off-diagonal)")
    diagonal, other = (Value((number,), span) for number in numbers)
    return [item for row in range(size) for item in (*[other] * row, diagonal)]


def _singles(item: Value) -> list[Value]:
    """One value for each number in a pair of brackets."""
    numbers = [number for number in item.numbers if number is not None]
    if not numbers or (len(numbers) > 1 and item.span.text[-1] != ")"):
        raise mistake(
            item.span, "expected one number in these brackets", "write (0.1) or (0.1 FIX)x3"
        )
    if len(numbers) == 1:
        return [replace(item, numbers=(numbers[0],))]
    return [
        replace(
            item,
            numbers=(number,),
            span=number.span,
            comment=comment_after(number.span),
            label=item.label if item.in_vector or number is numbers[0] else None,
        )
        for number in numbers
    ]


def _row_label(row: list[Value], labels: Labels) -> str:
    labelled = [item for item in row if item.label]
    if not labelled:
        return ""
    for item in labelled:
        if item.label and item.label is not labelled[0].label:
            raise mistake(
                item.label.span,
                "this row of the block already has a label",
                "a label names a row, not a value",
            )
    return labels.give(labelled[0].label, labelled[0].in_vector)


def _same(
    values: Values, previous: CovarianceBlock | None, labels: Labels
) -> list[CovarianceBlock]:
    span = values.options["SAME"].span
    if previous is None:
        raise mistake(span, "SAME has no block to repeat", "the record before must be a BLOCK(n)")
    if values.items or "VALUES" in values.options:
        raise mistake(span, "a SAME block takes no values", "it shares those of the block before")
    if values.size("BLOCK", limits.EFFECTS) not in (None, previous.size):
        message = f"the block before this one has size {previous.size}"
        raise mistake(values.options["BLOCK"].span, message, "SAME repeats it whole")
    if "FIXED" in values.options and not previous.fixed:
        raise mistake(span, "a SAME block cannot be fixed alone", "FIX the block that it repeats")
    times = values.size("SAME", limits.EFFECTS // previous.size) or 1
    names = iter(values.names(times * previous.size))

    def label(repeated: str) -> str:
        vector, bracket, _ = repeated.partition("[")
        return labels.give(next(names, None)) or (labels.next_element(vector) if bracket else "")

    comments = (comment_after(span),) * len(previous.values)
    return [
        replace(previous, labels=tuple(map(label, previous.labels)), comments=comments, same=True)
        for _ in range(times)
    ]


def _build(
    report: Report, items: list[Value], labels: list[str], flags: Collection[str], span: Span
) -> CovarianceBlock:
    size = len(labels)
    matrix = np.eye(size)  # Keeps the numbering if the values are wrong.
    with report.recover():
        written = np.zeros((size, size))
        numbers: list[Node] = [number for item in items for number in item.numbers if number]
        written[np.tril_indices(size)] = [real(number) for number in numbers]
        matrix = _mended(report, _as_covariances(written, flags, span), span)
        _check(matrix, "FIXED" in flags, items, span)
    return CovarianceBlock(
        tuple(matrix[np.tril_indices(size)].tolist()),
        tuple(labels),
        tuple(item.comment for item in items),
        fixed="FIXED" in flags,
    )


@np.errstate(all="ignore")  # What overflows is refused afterwards.
def _as_covariances(lower: Floats, flags: Collection[str], span: Span) -> Floats:
    for one, other in _RIVALS:
        if one in flags and other in flags:
            raise mistake(span, f"{one} and {other} contradict each other", "keep one")
    if "CHOLESKY" in flags:
        return lower @ lower.T
    diagonal, below = np.diag(lower), np.tril(lower, -1)
    if (diagonal < 0).any():
        spread = "standard deviation" if "STANDARD" in flags else "variance"
        raise mistake(span, f"a {spread} cannot be negative", "only covariances can")
    variances = diagonal**2 if "STANDARD" in flags else diagonal
    if "CORRELATION" in flags:
        below = below * np.sqrt(np.outer(variances, variances))
    matrix: Floats = below + below.T + np.diag(variances)
    return matrix


@np.errstate(all="ignore")
def _mended(report: Report, matrix: Floats, span: Span) -> Floats:
    """As in NONMEM, a block that rounding has left just short of positive definite is shifted."""
    spreads = np.sqrt(np.diag(matrix))
    correlations = matrix / np.outer(spreads, spreads)
    if len(matrix) == 1 or not np.isfinite(correlations).all():
        return matrix
    if not -_ROUNDING < np.linalg.eigvalsh(correlations)[0] < -1e-12:
        return matrix
    shift = -1.1 * float(np.linalg.eigvalsh(matrix)[0])
    cause = f"The block on line {span.line} is just short of positive definite"
    report.note(f"{cause}, so {shift:.3g} was added to its diagonal.")
    return matrix + shift * np.eye(len(matrix))


def _check(matrix: Floats, fixed: bool, items: list[Value], span: Span) -> None:
    if not np.isfinite(matrix).all():
        raise mistake(span, "these values are too large", "rescale the data")
    if not matrix.any():
        if fixed:
            return
        raise mistake(span, "a variance of 0 cannot be estimated", "add FIX, or start above 0")
    if not is_positive_definite(matrix):
        hint = "its variances must be above 0, and its covariances small beside them"
        raise mistake(span, "this block is not positive definite", hint)
    late_zeros = (matrix == 0) & (np.cumsum(matrix != 0, axis=1) > 0)
    for place in [] if fixed else np.flatnonzero(late_zeros[np.tril_indices(len(matrix))]):
        hint = "only zeros that open a row stay zero; reorder the rows, or start at 1E-6"
        raise mistake(items[place].span, "this zero follows a covariance that is estimated", hint)
