"""The rows of a text file whose header names its columns."""

import re
from collections.abc import Iterator

import numpy as np

from popmodel.data.layout import Layout
from popmodel.data.lines import Lines
from popmodel.data.problems import each
from popmodel.data.sheet import QUOTE_HINT, TextSheet
from popmodel.model.arrays import Bools, Ints
from popmodel.model.diagnostics import Diagnostic, InputError, refuse

_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")


def headed_sheet(name: str, lines: Lines, layout: Layout, ignore: str | None) -> TextSheet:
    separator = layout.separator
    body = Lines(lines.text[lines.bounds[layout.line + 1] :])
    if separator == " ":
        body = Lines(body.text.replace(b"\t", b" ")).trimmed("")
    rows = _masked(body, separator)
    spanned = body.line_of(rows.bounds) if len(rows) < len(body) else np.arange(len(rows) + 1)
    numbers = layout.line + 2 + spanned[:-1]
    kept = rows.first(skipping=separator + ' \t"') != ord("\n")
    kept &= ~comments(name, rows, kept, layout.headings, ignore)
    text = body.only(np.repeat(kept, np.diff(spanned))).text if not kept.all() else body.text
    refuse(_swallowed_rows(name, body, spanned, layout))
    refuse(_ragged_rows(name, rows, numbers, kept, layout))
    return TextSheet(name, layout.headings, numbers[kept], text, separator, quoted=True)


def comments(
    name: str, rows: Lines, filled: Bools, headings: tuple[str, ...], ignore: str | None
) -> Bools:
    """The rows below a header that start with `#` or that `IGNORE=c` leaves out."""
    marked = rows.comments("#")
    for row in np.flatnonzero(marked).tolist():
        marked[row] = not _SPREADSHEET_ERROR.match(rows[row])
    if ignore not in (None, "#"):
        ignored = rows.comments(ignore or "#")
        others = filled & ~ignored & ~marked
        if headings[0].upper() == "ID" and ignored.any() and (rows.comments("@") & others).any():
            message = f"IGNORE={ignore} would leave out the subjects whose ID starts with {ignore}"
            raise InputError(Diagnostic(name, message, "remove it: the header needs no IGNORE"))
        # Where every row starts so, the first column holds text and the option meant the header.
        if others.any():
            marked |= ignored
    return marked


def _masked(body: Lines, separator: str) -> Lines:
    """The same text with no separator or line end inside quotes, so that a line is a row."""
    if b'"' not in body.text:
        return body
    edge = re.escape(separator)
    quoted = re.compile(rf'"(?:(?<![^{edge}\n]")|(?<=[{edge}\n] "))(?:[^"]++|"")*+"'.encode())
    hidden = bytes.maketrans(f"{separator}\n".encode(), b"__")
    return Lines(quoted.sub(lambda match: match[0].translate(hidden), body.text))


def _swallowed_rows(name: str, body: Lines, spanned: Ints, layout: Layout) -> Iterator[Diagnostic]:
    """Two stray quotes make one cell of all the rows between them."""
    several = np.diff(spanned) > 1
    if not several.any():
        return
    whole = body.count(layout.separator) >= len(layout.headings) - 1
    yield from each(
        several & (np.add.reduceat(whole, spanned[:-1]) == np.diff(spanned)),
        lambda row: Diagnostic(
            f"{name}:{layout.line + 2 + spanned[row]}",
            "a quote opens here and takes in the rows below",
            QUOTE_HINT,
        ),
    )


def _ragged_rows(
    name: str, rows: Lines, numbers: Ints, kept: Bools, layout: Layout
) -> Iterator[Diagnostic]:
    widths = rows.count(layout.separator) + 1
    named = max(at for at, heading in enumerate(layout.headings, 1) if heading)
    # Separators may trail after the last column, if they do so on most rows.
    usual = int(np.bincount(widths[kept], minlength=1).argmax())
    wrong = (widths < named) | (widths > max(usual, len(layout.headings)))
    wrong |= _filled_beyond(rows, widths, layout)
    hints = {
        ",": "a decimal comma, or a comma in text, needs quotes around its field",
        " ": "write . for a missing value, and put text with blanks in quotes",
    }
    hint = hints.get(layout.separator, "put text that holds the separator in quotes")
    return each(
        wrong & kept,
        lambda row: Diagnostic(
            f"{name}:{numbers[row]}",
            f"the header has {named} fields but this row has {widths[row]}",
            f"give every row a field for each column; {hint}",
        ),
    )


def _filled_beyond(rows: Lines, widths: Ints, layout: Layout) -> Bools:
    """The rows with anything but separators after the header's last field."""
    filled = np.zeros(len(rows), dtype=bool)
    surplus = widths - len(layout.headings)
    if (long := np.flatnonzero(surplus > 0)).size:
        separators, ends = rows.find(layout.separator), rows.bounds[long + 1] - 1
        first_surplus = separators[np.searchsorted(separators, ends) - surplus[long]]
        filled[long] = ends - first_surplus > surplus[long]
    return filled
