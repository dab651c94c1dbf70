"""Runs the grammars. Their trees become `Node`s, and their errors become diagnostics."""

import re
from collections.abc import Iterator
from math import isfinite
from string import ascii_lowercase, ascii_uppercase
from typing import Literal, NamedTuple

from lark import Token, Tree, UnexpectedInput, UnexpectedToken

from popmodel.language import limits
from popmodel.language.parsers import parser
from popmodel.language.report import mistake
from popmodel.model.diagnostics import InputError, Span

Grammar = Literal["records", "options", "filters", "values", "code", "expression"]

_HINTS: dict[Grammar, str] = {
    "options": "an option is NAME, NAME=value or NAME=(list)",
    "filters": "write conditions such as (DOSE.GT.0, SEX.EQ.1); a row matches if any holds",
    "values": "a value is a number, (lower, initial, upper) or LABEL = value",
    "code": "a statement is NAME = expression, with an operator between any two values",
    "expression": "an expression has an operator between any two values",
}
_UPPER = str.maketrans(ascii_lowercase + "\x1a", ascii_uppercase + " ")  # DOS ends files with ^Z.
_QUOTED_OR_COMMENT = re.compile(r"""("[^"\n]*"|'[^'\n]*')|;.*""")
_CONTINUATION = re.compile(r"&[^\S\n]*+\n\s*+(?!\$)&?")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([ED][-+]?\d+)?")
_BRACKETED = ("group", "call", "index")


class Node(NamedTuple):
    """A rule of a grammar with its parts, or a terminal (an upper-case kind) with its text."""

    kind: str
    parts: tuple["Node", ...]
    text: str  # In upper case; `span.text` is as written.
    span: Span


def visible(span: Span) -> str:
    """The span's text in upper case, with comments and continuations blanked out in place."""
    text = _QUOTED_OR_COMMENT.sub(lambda found: found[1] or " " * len(found[0]), span.text)
    return _CONTINUATION.sub(lambda found: " " * len(found[0]), text).translate(_UPPER)


def within(span: Span, start: int, end: int) -> Span:
    return Span(span.source, span.start + start, span.start + end)


def joined(first: Span, last: Span) -> Span:
    return Span(first.source, first.start, last.end)


def trimmed(span: Span) -> Span | None:
    """The span without the blanks and comments around it; None if that leaves nothing."""
    text = visible(span).rstrip()
    return within(span, len(text) - len(text.lstrip()), len(text)) if text else None


def read(grammar: Grammar, span: Span) -> Node:
    text = visible(span)
    name, start = ("code", grammar) if grammar == "expression" else (grammar, "start")
    try:
        tree = parser(name).parse(text, start)
    except UnexpectedInput as error:
        raise _explained(error, grammar, span, text) from None
    return _node(tree, span, 0)


def descendants(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        node = pending.pop()
        yield node
        pending += reversed(node.parts)


def elements(node: Node) -> tuple[Node, ...]:
    """The parts of a list in brackets, or else the node alone."""
    return node.parts if node.kind == "group" else (node,)


def unquoted(node: Node) -> str:
    """A word or a quoted string, in the letter case in which it was written."""
    return node.span.text[1:-1] if node.kind == "STRING" else node.span.text


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text.upper()) is not None


def real(node: Node) -> float:
    if not is_number(node.text):
        raise mistake(node.span, f"expected a number, not {node.span.text}", "write 2, 0.5 or 1E-3")
    value = float(node.text.replace("D", "E"))
    if not isfinite(value):
        raise mistake(node.span, "this number is too large", "the largest is about 1E308")
    return value


def whole(node: Node, least: int = 0, most: int = 2**53) -> int:
    value = real(node)
    if not value.is_integer() or value < least:
        hint = f"it must be a whole number, {least} or more"
        raise mistake(node.span, f"{node.text} cannot be used here", hint)
    if value > most:
        raise mistake(node.span, f"{node.text} is too large", f"the limit is {most}")
    return int(value)


def unmatched_brackets(text: str) -> list[int]:
    opened: list[int] = []
    stray = []
    for found in re.finditer(r"[][()]", text):
        if found[0] in "([":
            opened.append(found.start())
        elif opened:
            opened.pop()
        else:
            stray.append(found.start())
    return stray + opened


def _node(tree: Tree[Token] | Token, span: Span, depth: int) -> Node:
    if isinstance(tree, Token):
        start = tree.start_pos or 0
        return Node(tree.type, (), str(tree), within(span, start, start + len(tree)))
    kind = str(tree.data)
    if depth > limits.EXPRESSION_DEPTH:
        raise mistake(
            trimmed(span) or span,
            "this is nested too deeply",
            f"split it up: the limit is {limits.EXPRESSION_DEPTH} operators in a row, or "
            f"{limits.EXPRESSION_DEPTH // limits.BRACKET_DEPTH} levels of brackets",
        )
    depth += limits.BRACKET_DEPTH if kind in _BRACKETED else 1
    parts = tuple([_node(child, span, depth) for child in tree.children])
    own = span if tree.meta.empty else within(span, tree.meta.start_pos, tree.meta.end_pos)
    return Node(kind, parts, "", own)


def _explained(error: UnexpectedInput, grammar: Grammar, span: Span, text: str) -> InputError:
    if unmatched := unmatched_brackets(text):
        at = unmatched[0]
        fate = "is never closed" if text[at] in "([" else "closes nothing"
        return mistake(within(span, at, at + 1), f"this bracket {fate}", "check that they pair up")
    token = error.token if isinstance(error, UnexpectedToken) else None
    if token is not None and token.type == "$END":
        end = len(text.rstrip())
        return mistake(
            within(span, max(end - 1, 0), end),
            "something is missing after this",
            _ending_hint(text) if grammar == "code" else _HINTS[grammar],
        )
    start = error.pos_in_stream or 0
    word = re.match(r"\w+|\.[A-Z]+\.|[=/<>]=|.?", text[start:])
    culprit = within(span, start, start + (word.end() if word else 1))
    shown = culprit.text if culprit.text.isprintable() else repr(culprit.text)[1:-1]
    return mistake(culprit, f"unexpected '{shown}'", _culprit_hint(grammar, text, start))


def _ending_hint(text: str) -> str:
    if re.fullmatch(r"\s*(ELSE\s*)?IF\s*\(.*\)\s*", text):
        return "THEN or a statement follows the condition of IF"
    return "to go on in the next line, end this one with &"


def _culprit_hint(grammar: Grammar, text: str, start: int) -> str:
    if text[start : start + 1] == "$":
        return "a record starts on a line of its own"
    if grammar != "code":
        return _HINTS[grammar]
    if text[start : start + 1] == "=" and text.count("(", 0, start) > text.count(")", 0, start):
        return "compare with == or .EQ."
    if re.match(r"\s*DO\s", text):
        return "the only loop is DO WHILE (condition)"
    if re.match(r"[<>]|[=/]=|\.[LGEN][TEQ]\.", text[start:]):
        return "join two comparisons with .AND. or .OR."
    foreign = {"^": "**", "!=": "/=", "&&": ".AND.", "||": ".OR.", "#": ";", "!": ";"}
    for theirs, ours in foreign.items():
        if text.startswith(theirs, start):
            return f"write {ours} in place of {theirs}"
    return _HINTS[grammar]
