"""`$ABBREVIATED`: replacements, declarations and protected arithmetic."""

import re
from dataclasses import dataclass, field
from math import prod

from popmodel.language import limits
from popmodel.language.options import (
    Phrase,
    Vocabulary,
    is_name,
    read_phrases,
    sort_phrases,
)
from popmodel.language.ranges import listed_numbers
from popmodel.language.records import Record, spelled_out
from popmodel.language.report import Report, mistake
from popmodel.language.syntax import Node, descendants, read, visible, whole, within
from popmodel.model.diagnostics import Span

_OPTIONS = Vocabulary(
    "ABBREVIATED",
    used="PROTECT",
    unused="COMRES= COMSAV= DERIV2= DERIV1= DES= CHECKMU NOCHECKMU FASTDER NOFASTDER",
    refused="FUNCTION= VECTOR=",
)
_INTEGER = ("INTEGER", "DOWHILE")
_SIZES = {"NO": 250, "LVR": 30, "LTH": 100, "PD": 50, "PC": 30}  # NONMEM's, before `$SIZES`.
_OPERATIONS = ("binary", "unary")

Key = tuple[tuple[str, str], ...]


@dataclass
class Abbreviations:
    replacements: dict[Key, Node] = field(default_factory=dict)
    integers: set[str] = field(default_factory=set)
    arrays: dict[str, tuple[int, ...]] = field(default_factory=dict)
    protect: bool = False

    def rewrite(self, node: Node) -> Node:
        """The node with whole names and references replaced."""
        if not self.replacements:
            return node
        if node.kind in ("NAME", "call") and (found := self.replacements.get(_key(node))):
            return found
        kept = 1 if node.kind in ("call", "index", "named") else 0
        parts = (part for old in node.parts[kept:] for part in self._in_place(node, old))
        return node._replace(parts=(*node.parts[:kept], *parts))

    def _in_place(self, parent: Node, old: Node) -> tuple[Node, ...]:
        new = self.rewrite(old)
        if new.kind == "list" and parent.kind == "call":
            return new.parts
        arithmetic = any(part.kind in ("SIGN", "TIMES", "POWER") for part in parent.parts)
        if new.kind == "list" or (arithmetic and new.kind in _OPERATIONS and new.kind != old.kind):
            message = f"{old.span.text} stands for {new.span.text}, which is no single value here"
            hint = "NONMEM replaces the bare text; put the replacement in brackets"
            raise mistake(old.span, message, hint)
        return (new,)


def read_abbreviations(report: Report, records: list[Record], sizes: list[Record]) -> Abbreviations:
    abbreviations = Abbreviations()
    stated = (
        pair
        for record in sizes
        for pair in re.findall(r"(\w+)\s*=\s*-?(\d{1,9})", visible(record.body))
    )
    constants = _SIZES | {name: int(value) for name, value in stated}
    if sizes:
        report.note_unused("$SIZES")
    for record in records:
        mode, options = "", []
        for phrase in read_phrases(report, "ABBREVIATED", [record.body]):
            verb = spelled_out(phrase.key.text, ("REPLACE", "DECLARE"))
            with report.recover("ABBREVIATED"):
                if verb and phrase.value is None:
                    mode = verb
                elif not mode or (mode == "REPLACE" and phrase.word in _OPTIONS.meanings):
                    options.append(phrase)
                elif mode == "REPLACE":
                    abbreviations.replacements.update(_replacements(phrase))
                elif phrase.key.text in _INTEGER:
                    mode = "INTEGER"
                else:
                    _declare(abbreviations, phrase, constants, integer=mode == "INTEGER")
        abbreviations.protect |= bool(sort_phrases(report, _OPTIONS, options)[0])
    return abbreviations


def _declare(
    abbreviations: Abbreviations, phrase: Phrase, constants: dict[str, int], integer: bool
) -> None:
    if phrase.value or not is_name(phrase.word):
        raise mistake(phrase.span, "this cannot be declared", "write NAME, NAME(10) or NAME(10,2)")
    if integer:
        abbreviations.integers.add(phrase.word)
    if phrase.key.kind == "call":
        shape = tuple(
            constants.get(size.text) or whole(size, 1) for size in phrase.key.parts[1].parts
        )
        if len(shape) not in (1, 2) or prod(shape) > limits.ELEMENTS:
            hint = f"an array has one or two indices, and up to {limits.ELEMENTS} elements"
            raise mistake(phrase.span, "this array cannot be declared", hint)
        abbreviations.arrays[phrase.word] = shape


def _key(node: Node) -> Key:
    return tuple((part.kind, part.text) for part in descendants(node))


def _replacements(phrase: Phrase) -> dict[Key, Node]:
    if phrase.value is not None:
        old, new = read("code", _inside(phrase.key)), _replacement(_inside(phrase.value))
        if old.kind == new.kind == "call" and len(new.parts) > 2:
            olds, news = _each(old), _each(new)
            if len(olds) == len(news):
                return {_key(one): other for one, other in zip(olds, news, strict=True)}
            if len(olds) == 1 and old.parts[1].kind == "NAME":
                return {_key(old): Node("selection", (old.parts[1], *news), "", phrase.span)}
        elif old.kind in ("NAME", "call"):
            return {_key(old): new}
    hint = "write NAME=value, THETA(CL,V)=THETA(1,2) or ETA(OCC)=ETA(3,4)"
    raise mistake(phrase.span, "REPLACE cannot do this", hint)


def _inside(node: Node) -> Span:
    return within(node.span, 1, len(node.text) - 1) if node.kind == "STRING" else node.span


def _replacement(span: Span) -> Node:
    """An expression, a list of numbers, or a reference that holds such a list."""
    text = visible(span)
    call = re.fullmatch(r"(\w+)\s*\((.*)\)", text, re.DOTALL)
    numbers = listed_numbers(call[2] if call else text) or []
    parts = tuple(Node("NUMBER", (), str(number), span) for number in numbers)
    if call and parts:
        return Node("call", (Node("NAME", (), call[1], span), *parts), "", span)
    return Node("list", parts, "", span) if len(parts) > 1 else read("expression", span)


def _each(call: Node) -> list[Node]:
    """`THETA(1,2)` as `THETA(1)` and `THETA(2)`."""
    return [call._replace(parts=(call.parts[0], argument)) for argument in call.parts[1:]]
