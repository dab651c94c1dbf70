"""The rows of a text file that `$INPUT` describes, split as NM-TRAN splits them."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from popmodel.data.layout import SAMPLE
from popmodel.data.lines import Lines
from popmodel.data.misreads import Misread, labels, misreads
from popmodel.data.sheet import TextSheet
from popmodel.model.data_spec import DataSpec, InputItem


def positional_sheet(
    name: str, lines: Lines, spec: DataSpec, inputs: Sequence[InputItem]
) -> tuple[TextSheet, list[str], list[Misread]]:
    """The sheet, the names in the header that was skipped, and the rows that are misread."""
    kept = ~lines.comments(spec.ignore_character or "#")
    if not spec.blank_ok:
        kept[len(Lines(lines.text.rstrip() + b"\n")) if lines.text.strip() else 0 :] = False
    numbers = np.flatnonzero(kept) + 1
    rows = lines.only(kept).trimmed(",\t")
    body = Lines(rows.text.translate(bytes.maketrans(b" \t", b",,")))
    header = _skipped_header(lines, int(numbers[0]) - 1 if len(numbers) else 0, inputs)
    width = max(int(body.count(",").max(initial=0)) + 1, len(inputs))
    sheet = TextSheet(name, tuple(_headings(inputs, header, width)), numbers, body.text)
    return sheet, header, list(misreads(rows, inputs, spec.blank_ok))


def _skipped_header(lines: Lines, end: int, inputs: Sequence[InputItem]) -> list[str]:
    """Of the lines above the first record, the one that has most of `$INPUT`'s names."""
    given = set(labels(*inputs))
    skipped = (lines[at].lstrip("#@").strip(" ") for at in range(max(0, end - SAMPLE), end))
    rows = [_names(line) for line in skipped]
    header = max(rows, key=lambda row: len(given.intersection(row)), default=[])
    # A sentence that mentions some of the names is no header.
    return header if 2 * len(given.intersection(header)) > min(len(given), len(header)) else []


def _names(line: str) -> list[str]:
    cells = re.split("[,\t]", line) if re.search("[,\t]", line) else line.split()
    return [cell.strip(' "').upper() for cell in cells]


def _headings(inputs: Sequence[InputItem], header: Sequence[str], width: int) -> Iterator[str]:
    """`$INPUT`'s labels, so that a name finds the same column as its position does."""
    taken = set(labels(*(item for item in inputs if not item.dropped)))
    for at in range(width):
        label = inputs[at].synonym or inputs[at].name if at < len(inputs) else ""
        if at >= len(inputs) or inputs[at].dropped:
            choices = (label, *header[at : at + 1])
            label = next((c for c in choices if c and c not in taken), f"COLUMN{at + 1}")
        taken.add(label)
        yield label
