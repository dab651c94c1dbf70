"""Spreadsheet exports that NM-TRAN's rules would read, but wrongly."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from popmodel.data.clock import DATES
from popmodel.data.lines import Lines
from popmodel.data.problems import each
from popmodel.data.sheet import Sheet
from popmodel.model.arrays import Ints
from popmodel.model.data_spec import InputItem
from popmodel.model.diagnostics import Diagnostic

OR_BY_HEADER = "or remove $INPUT, so that the header names the columns"

_NAMES = {"\t": "tabs", ",": "commas", " ": "blanks"}
_SPLITS = {
    "\t": "a tab",
    ",": "a comma (a decimal comma, perhaps)",
    " ": "a blank",
}


@dataclass(frozen=True)
class Misread:
    """Rows that go wrong, each from one of its fields onward."""

    rows: Ints
    fields: Ints
    cause: str
    hint: str

    def problems(self, sheet: Sheet, reach: Ints) -> Iterator[Diagnostic]:
        """`reach` is the last field that matters in each of the sheet's rows."""
        wrong = np.zeros(len(reach), dtype=bool)
        wrong[self.rows[self.fields <= reach[self.rows]]] = True
        return each(wrong, lambda row: Diagnostic(sheet.place(row), self.cause, self.hint))


def misreads(rows: Lines, inputs: Sequence[InputItem], blank_ok: bool) -> Iterator[Misread]:
    """`rows` has a blank only where it separates two fields."""
    if not blank_ok:
        empty = np.flatnonzero(rows.first(skipping=",\t") == ord("\n"))
        hint = "delete it, or add BLANKOK to $DATA to read it as a record of nulls"
        yield Misread(empty, np.zeros_like(empty), "the row is empty", hint)
    enough = max(1, len(inputs) - 1)
    semicolons = rows.count(";") >= enough
    found = np.flatnonzero(semicolons)
    cause = "the fields are separated by semicolons, which $INPUT does not read"
    hint = f"save the file with commas and decimal points, {OR_BY_HEADER}"
    yield Misread(found, np.full_like(found, -1), cause, hint)
    yield from _split_quotes(rows)
    present = [separator for separator in _NAMES if separator.encode() in rows.text]
    settled = semicolons
    for separator in present if len(present) > 1 and len(inputs) > 1 else ():
        # Separators may be mixed, but when one kind alone fills $INPUT, the rest are in cells.
        own = ~settled & (rows.count(separator) >= enough)
        settled = settled | own
        for other in present:
            if other != separator:
                places = rows.find(other)
                yield _splits(rows, places[own[rows.line_of(places)]], separator, other, inputs)


def _splits(
    rows: Lines, places: Ints, separator: str, other: str, inputs: Sequence[InputItem]
) -> Misread:
    lines, fields = _fields(rows, places, separator)
    following = rows.characters[places + 1]
    digit = (following >= ord("0")) & (following <= ord("9"))
    dates = [at for at, item in enumerate(inputs) if item.name in DATES]
    # A date may share its cell with the time, and a remark may follow the last column.
    harmful = ~np.isin(fields, dates) & (digit | (fields < len(inputs) - 1))
    cause = (
        f"the fields are separated by {_NAMES[separator]}, "
        f"but $INPUT also splits one at {_SPLITS[other]}"
    )
    hint = f"use decimal points and keep separators out of cells, {OR_BY_HEADER}"
    return Misread(lines[harmful], fields[harmful], cause, hint)


def _split_quotes(rows: Lines) -> Iterator[Misread]:
    opening = re.finditer(rb'"(?<![^,\n]")[^",\n]*[,\n][^"]*"(?=[,\n])', rows.text)
    if (places := np.array([match.start() for match in opening], dtype=np.int64)).size:
        cause = "a quoted field holds a comma or a line break, and $INPUT splits it there"
        yield Misread(*_fields(rows, places, ","), cause, f"remove it, {OR_BY_HEADER}")


def _fields(rows: Lines, places: Ints, separator: str) -> tuple[Ints, Ints]:
    """The row and the field of each place."""
    lines, separators = rows.line_of(places), rows.find(separator)
    before = np.searchsorted(separators, rows.bounds[lines])
    return lines, np.searchsorted(separators, places) - before


def labels(*items: InputItem) -> list[str]:
    return [label for item in items for label in (item.name, item.synonym) if label]


def misordered(
    name: str, header: Sequence[str], inputs: Sequence[InputItem], used: Collection[str]
) -> Iterator[Diagnostic]:
    """Renaming a column is common. Taking one of `$INPUT`'s columns for another is a mistake."""
    pairs = list(zip(inputs, header, strict=False))
    in_place = labels(*(item for item, heading in pairs if heading in labels(item)))
    astray = set(labels(*inputs)).difference(in_place)
    for number, (item, heading) in enumerate(pairs, 1):
        wrong = item.name in used and not item.dropped and heading in astray
        if wrong and not _deliberate(item, heading, header):
            yield Diagnostic(
                item.span,
                f"$INPUT reads {item.name} from column {number}, "
                f"which the header of {name} calls {heading}",
                f"$INPUT goes by position: put it in the file's order, {OR_BY_HEADER}",
            )


def _deliberate(item: InputItem, heading: str, header: Sequence[str]) -> bool:
    """A name that the header lacks, or two versions of one item, such as DV and LNDV."""
    if item.name not in ("ID", "TIME", "DV") and set(labels(item)).isdisjoint(header):
        return True
    short, long = sorted((item.name, heading), key=len)
    return short in ("ID", "TIME", "DV") and short in long and long not in ("MDV", "EVID", "DVID")
