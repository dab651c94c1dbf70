"""Finding the header and the separator from a file's first lines."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from popmodel.data.cells import is_number
from popmodel.data.lines import Lines

SEPARATORS = (",", ";", "\t", "|", " ")
SAMPLE = 60  # Lines that are not empty.

Row = Sequence[str]


@dataclass(frozen=True, slots=True)
class Layout:
    separator: str  # A blank stands for any run of blanks and tabs.
    line: int  # The header's, from 0.
    headings: tuple[str, ...]


def find_layout(lines: Lines, known: Collection[str]) -> Layout | None:
    """The layout under which most numbers stand in rows as wide as the header."""
    numbers = (lines.first(skipping="".join(SEPARATORS)) != ord("\n")).nonzero()[0][:SAMPLE]
    sample = [lines[number] for number in numbers]
    candidates = []
    for separator in SEPARATORS:
        if separator != " " and not any(separator in line for line in sample):
            continue
        rows = [_split(line, separator) for line in sample]
        if (at := find_header(rows, known)) is not None:
            layout = Layout(separator, int(numbers[at]), tuple(rows[at]))
            candidates.append((_merit(rows[at], rows[at + 1 :], known), layout))
    return max(candidates, key=lambda pair: pair[0])[1] if candidates else None


def find_header(rows: Sequence[Row], known: Collection[str]) -> int | None:
    """The first row with a known name, or else the last row of names above the numbers."""
    counts = [_numbers(row) for row in rows]
    numeric = [row for row, count in zip(rows, counts, strict=True) if count]
    usual = Counter(map(len, numeric or rows)).most_common(1)
    width = usual[0][0] if usual else 0
    fits = [_fits(row, width) for row in rows]
    named = [at for at, row in enumerate(rows) if _known(row, known) > bool(counts[at])]
    if named:
        return max(named, key=lambda at: (fits[at], _known(rows[at], known)))
    full = (at for at, row in enumerate(rows) if counts[at] and 2 * sum(map(bool, row)) > width)
    end = next((at for at in full if fits[at]), len(rows))
    above = [at for at in range(end) if any(map(str.isalpha, "".join(rows[at]))) and not counts[at]]
    return max(above, key=lambda at: (fits[at], sum(map(bool, rows[at])), at), default=None)


def _split(line: str, separator: str) -> Row:
    line = re.sub(r"^# *", "", line[: csv.field_size_limit() - 1])
    if separator == " ":
        line = line.replace("\t", " ").strip()
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _merit(header: Row, rows: Sequence[Row], known: Collection[str]) -> tuple[int, ...]:
    fitting = sum(_numbers(row) for row in rows if _fits(row, len(header)))
    return _known(header, known), fitting, sum(map(_numbers, rows))


def _fits(row: Row, width: int) -> bool:
    return len(row) >= width and not any(row[width:])


def _numbers(row: Row) -> int:
    return sum(map(is_number, row))


def _known(row: Row, known: Collection[str]) -> int:
    return len({cell.upper() for cell in row}.intersection(known))
