"""Splits code into statements, parses each, and nests them under their IF and DO WHILE."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from popmodel.language import icall, limits
from popmodel.language.report import Report, mistake
from popmodel.language.syntax import (
    Node,
    descendants,
    read,
    trimmed,
    unmatched_brackets,
    visible,
    within,
)
from popmodel.model.diagnostics import InputError, Span

_KEYWORDS = {"if": ("IF", "END IF"), "while": ("DO WHILE", "END DO")}
_SHAPES = {
    "else_if": r"ELSE\s*IF\b",
    "ELSE": r"ELSE\b",
    "END_IF": r"END\s*IF\b",
    "END_DO": r"END\s*DO\b",
    "if": r"IF\b.*\bTHEN\b|IF\b(?:[=/<>]=|[^=~])*+(?<=\))$",
    "while": r"DO\s*WHILE\b|DO\s+\w+\s*=",
}


@dataclass
class Line:
    """A parsed statement. An `if` or a `while` holds the lines that it governs."""

    node: Node
    calls: icall.Calls  # The values of ICALL under which it can run.
    body: list["Line"] = field(default_factory=list)
    otherwise: list["Line"] = field(default_factory=list)


def statement_spans(span: Span, comma_continues: bool = True) -> Iterator[Span]:
    """Each line, together with those that follow while a bracket is open."""
    text = visible(span) + "\n"
    unmatched = set(unmatched_brackets(text))  # One missing bracket must not swallow the rest.
    start = depth = 0
    for found in re.finditer(r"[][()\n]|,\s*+(?=\S)" if comma_continues else r"[][()\n]", text):
        if found[0] in "([)]" and found.start() not in unmatched:
            depth += 1 if found[0] in "([" else -1
        elif found[0] == "\n" and depth == 0:
            if statement := trimmed(within(span, start, found.start())):
                yield statement
            start = found.end()


def read_lines(
    report: Report, record: str, statements: list[Span], rewrite: Callable[[Node], Node]
) -> list[Line]:
    if len(statements) > limits.STATEMENTS:
        message = f"${record} is over the limit of {limits.STATEMENTS} statements"
        raise report.give_up(statements[limits.STATEMENTS], message)
    nest = _Nest(report)
    for statement in statements:
        try:
            node = rewrite(_parsed(statement))
        except InputError as error:
            report.lose_statement(record, error)
            node = _salvaged(statement)
        with report.recover():
            nest.add(node)
    return nest.finish()


def every_line(lines: list[Line]) -> Iterator[Line]:
    pending = lines[::-1]
    while pending:
        line = pending.pop()
        yield line
        pending += reversed(line.body + line.otherwise)


def words(lines: list[Line]) -> Counter[str]:
    """How often each name or other token is written."""
    return Counter(node.text for line in every_line(lines) for node in descendants(line.node))


def _parsed(span: Span) -> Node:
    if span.end - span.start > limits.STATEMENT_CHARACTERS:
        message = f"this statement is over the limit of {limits.STATEMENT_CHARACTERS} characters"
        raise mistake(span, message, "split it up")
    return read("code", span)


def _salvaged(span: Span) -> Node:
    """What a line that does not parse seems to be, so that the lines after it still fit."""
    text, broken = visible(span), Node("BROKEN", (), "", span)
    for kind, pattern in _SHAPES.items():
        if re.match(pattern, text, re.DOTALL):
            return Node(kind, (broken,), "", span)
    if found := re.match(r"(?:IF\b.*?\)\s*)?([A-Z]\w*)\s*=(?!=)", text):
        name = Node("NAME", (), found[1], within(span, *found.span(1)))
        return Node("assign", (name, broken), "", span)
    return broken


@dataclass
class _Open:
    """A block whose end has not come yet."""

    line: Line
    lines: list[Line]
    calls: icall.Calls
    chained: bool = False  # An ELSE IF, which shares the END IF of the block around it.


class _Nest:
    def __init__(self, report: Report) -> None:
        self._report = report
        self._top: list[Line] = []
        self._open: list[_Open] = []

    def add(self, node: Node) -> None:
        match node.kind:
            case "if" | "while":
                self._begin(node)
            case "when":
                self._begin(node._replace(kind="if", parts=node.parts[:1]))
                self._append(node.parts[1])
                self._open.pop()
            case "else_if":
                self._otherwise(node)
                self._begin(node._replace(kind="if"), chained=True)
            case "ELSE":
                self._otherwise(node)
            case "END_IF" | "END_DO":
                self._innermost(node, "if" if node.kind == "END_IF" else "while")
                while self._open.pop().chained:
                    pass
            case _:
                self._append(node)

    def finish(self) -> list[Line]:
        for block in self._open:
            if not block.chained:
                opening, closing = _KEYWORDS[block.line.node.kind]
                message = f"this {opening} is never closed"
                self._report.error(block.line.node.span, message, f"add {closing}")
        return self._top

    def _append(self, node: Node) -> Line:
        line = Line(node, self._open[-1].calls if self._open else icall.ANY)
        (self._open[-1].lines if self._open else self._top).append(line)
        return line

    def _begin(self, node: Node, chained: bool = False) -> None:
        if len(self._open) == limits.BLOCK_DEPTH:
            message = f"IF, ELSE IF and DO WHILE are nested over the limit of {limits.BLOCK_DEPTH}"
            raise self._report.give_up(node.span, message)
        line = self._append(node)
        calls = icall.narrowed(line.calls, node.parts[0], holds=True)
        self._open.append(_Open(line, line.body, calls, chained))

    def _otherwise(self, node: Node) -> None:
        block = self._innermost(node, "if")
        if block.lines is block.line.otherwise:
            raise mistake(node.span, "this IF already has its ELSE", "ELSE comes last, and once")
        block.lines = block.line.otherwise
        block.calls = icall.narrowed(block.line.calls, block.line.node.parts[0], holds=False)

    def _innermost(self, node: Node, kind: str) -> _Open:
        if self._open and self._open[-1].line.node.kind == kind:
            return self._open[-1]
        hint = "a block opens with IF (condition) THEN or DO WHILE (condition)"
        if self._open:
            opened = self._open[-1].line.node
            hint = f"line {opened.span.line} still needs its {_KEYWORDS[opened.kind][1]}"
        raise mistake(node.span, f"this belongs to no {_KEYWORDS[kind][0]}", hint)
