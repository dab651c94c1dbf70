"""Changes to a model's text that leave the rest of it, comments included, as it was."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from popmodel.language.records import Record, Records, read_records
from popmodel.language.report import Report
from popmodel.language.syntax import visible
from popmodel.model.diagnostics import Span
from popmodel.model.model import Model

_COMMENT = re.compile(r"[^\S\n]*;.*")


class Edit(NamedTuple):
    """The characters `start:end` become `text`."""

    start: int
    end: int
    text: str = ""


def edited(text: str, edits: Iterable[Edit]) -> str:
    """Of two edits that overlap, the one that starts first, or else the longer, is made."""
    pieces, done = [], 0
    for start, end, new in sorted(edits, key=lambda x: (x.start, x.start < x.end, -x.end)):
        if start >= done:
            pieces += [text[done:start], new]
            done = end
    return "".join([*pieces, text[done:]])


def replacing(span: Span, text: str) -> Edit:
    return Edit(span.start, span.end, text)


def inserting(position: int, text: str) -> Edit:
    return Edit(position, position, text)


def line_end(span: Span) -> int:
    """Where the line after the span begins."""
    return span.source.text.find("\n", span.end) + 1 or len(span.source.text)


def removing_lines(span: Span) -> Edit:
    """With the comment that ends them. A record's name that opens the first line stays."""
    start = span.start - span.column + 1
    if span.source.text[start : span.start].strip():
        return Edit(span.start, line_end(span), "\n")
    return Edit(start, line_end(span))


def removing_word(span: Span) -> Edit:
    """With the blanks before it."""
    before = span.source.text[: span.start]
    return Edit(len(before.rstrip(" \t,")), span.end)


def comment_of(span: Span) -> Span | None:
    """The comment that directly follows the span, with the blanks before it."""
    found = _COMMENT.match(span.source.text, span.end)
    return Span(span.source, *found.span()) if found else None


def comments_in(span: Span) -> list[Span]:
    """Each from its semicolon to the end of its line."""
    shown = visible(span)
    found = (x for x in re.finditer(";.*", span.text) if shown[x.start()] != ";")
    return [Span(span.source, span.start + x.start(), span.start + x.end()) for x in found]


def records_of(model: Model) -> Records:
    return read_records(Report(), model.source)


def written(record: Record) -> Span:
    """From the record's name to its last word, without the comments that lead into the next."""
    end = record.body.start + len(visible(record.body).rstrip())
    return Span(record.span.source, record.span.start, end)
