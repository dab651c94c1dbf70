"""What `$THETA`, `$OMEGA` and `$SIGMA` share: values with labels, flags, repeats and comments."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from popmodel.language.options import Vocabulary
from popmodel.language.records import Record
from popmodel.language.report import Report, counted, mistake, suggestion
from popmodel.language.syntax import Node, read, whole, within
from popmodel.model.diagnostics import Span

# A comment belongs to the last value on its line.
_COMMENT = re.compile(r"[^\d;\n]*;(.*)")


@dataclass(frozen=True)
class Value:
    """A number, or the numbers in one pair of brackets, with None where commas leave a gap."""

    numbers: tuple[Node | None, ...]
    span: Span
    flags: frozenset[str] = frozenset()
    comment: str = ""
    label: Node | None = None
    in_vector: bool = False


@dataclass
class Values:
    """One record's values, and the options and flags that belong to none of them."""

    items: list[Value] = field(default_factory=list)
    options: dict[str, Node] = field(default_factory=dict)  # A word, or `option` with its group.

    def arguments(self, name: str) -> list[Node]:
        option = self.options.get(name)
        return _without_commas(option.parts[1].parts) if option and option.parts else []

    def size(self, name: str, most: int) -> int | None:
        """The n of an option such as `BLOCK(n)`."""
        arguments = self.arguments(name)
        if len(arguments) > 1:
            raise mistake(self.options[name].span, f"{name} takes one number", f"write {name}(2)")
        return whole(arguments[0], 1, most) if arguments else None

    def names(self, needed: int) -> list[Node]:
        """The labels of `NAMES(...)`."""
        names = self.arguments("NAMES")
        for name in names:
            if name.kind != "WORD" or "=" in name.text:
                raise mistake(name.span, f"{name.text} cannot be a label", "start it with a letter")
        if len(names) > needed:
            message = f"NAMES has {counted(len(names), 'label')} for {counted(needed, 'value')}"
            raise mistake(self.options["NAMES"].span, message, "give one label for each")
        return names

    def named_items(self) -> list[Value]:
        names = self.names(len(self.items))
        named = [
            replace(item, label=item.label or name)
            for item, name in zip(self.items, names, strict=False)
        ]
        return named + self.items[len(named) :]


class Labels:
    """Gives out the labels of one kind of parameter, each once."""

    def __init__(self, report: Report, record: str) -> None:
        self._report, self._record = report, record
        self._owners: dict[str, Node] = {}
        self._lengths: dict[str, int] = {}

    def give(self, label: Node | None, in_vector: bool = False) -> str:
        if label is None:
            return ""
        if self._owners.setdefault(label.text, label) is not label:
            message = f"${self._record} already has the label {label.text}"
            self._report.error(label.span, message, "give each its own")
            return ""
        return self.next_element(label.text) if in_vector else label.text

    def next_element(self, vector: str) -> str:
        self._lengths[vector] = self._lengths.get(vector, 0) + 1
        return f"{vector}[{self._lengths[vector]}]"


class ValueReader:
    """Reads the records of one kind, which may hold `most` values in all."""

    def __init__(self, report: Report, words: Vocabulary, most: int) -> None:
        self._report, self._words, self._most = report, words, most
        self._room = most

    def read(self, record: Record) -> Values:
        values = Values()
        values.items = self._sequence(read("values", record.body).parts, values.options)
        return values

    def _sequence(self, nodes: Iterable[Node], options: dict[str, Node]) -> list[Value]:
        runs: list[list[Value]] = []  # A flag applies to all of a vector or a repeat.
        label = None
        for node in _without_commas(nodes):
            if node.kind in ("NUMBER", "group", "repeat", "vector"):
                runs.append(self._run(node, label))
                label = None
            elif label:
                break
            elif node.kind == "LABEL":
                text = node.text.rstrip("=").rstrip()
                label = Node("WORD", (), text, within(node.span, 0, len(text)))
            elif name := self._word(node):
                if runs and not self._words.meanings[name].valued:
                    runs[-1] = [replace(item, flags=item.flags | {name}) for item in runs[-1]]
                else:
                    options[name] = node
        if label:
            raise mistake(label.span, f"{label.text} has no value", "a value follows the =")
        return [item for run in runs for item in run]

    def _run(self, node: Node, label: Node | None) -> list[Value]:
        if node.kind == "vector":
            return self._vector(node, label)
        times = 1
        if node.kind == "repeat":
            factor = node.parts[1]
            times = whole(factor._replace(text=factor.text[1:].strip()), 1, self._most)
        self._room -= times
        if self._room < 0:
            message = f"${self._words.record} is over the limit of {self._most} values"
            raise self._report.give_up(node.span, message)
        value = self._value(node)
        return [replace(value, label=label), *[value] * (times - 1)]

    def _vector(self, node: Node, label: Node | None) -> list[Value]:
        stray: dict[str, Node] = {}
        items = self._sequence(node.parts, stray)
        if label is None or stray or not items:
            hint = "write LABEL = [value, value, ...]"
            raise mistake(node.span, "a vector has a label, and starts with a value", hint)
        shared = comment_after(node.span)
        return [
            replace(item, label=label, in_vector=True, comment=item.comment or shared)
            for item in items
        ]

    def _value(self, node: Node) -> Value:
        inner = node.parts[0] if node.kind == "repeat" else node
        tokens = inner.parts if inner.kind == "group" else (inner,)
        numbers: list[Node | None] = []
        for before, token in zip((None, *tokens), tokens, strict=False):
            if token.kind == "NUMBER":
                numbers.append(token)
            elif token.kind == "COMMA" and (before is None or before.kind == "COMMA"):
                numbers.append(None)
        flags = frozenset(filter(None, (self._word(t) for t in tokens if t.kind == "WORD")))
        if misplaced := [flag for flag in sorted(flags) if self._words.meanings[flag].valued]:
            raise mistake(
                node.span,
                f"{misplaced[0]} cannot stand inside a value's brackets",
                "write it before the values",
            )
        return Value(tuple(numbers), node.span, flags, comment_after(node.span))

    def _word(self, node: Node) -> str | None:
        """The name of a flag or option; None if it changes nothing."""
        head = node.parts[0] if node.parts else node
        word, record = head.text.partition("=")[0].strip(), self._words.record
        meaning = self._words.find(word)
        if meaning is None:
            hint = suggestion(word, self._words.meanings, f"a label is written {word} = value")
            raise mistake(head.span, f"${record} has no option {word}", hint)
        if meaning.fate == "unused":
            self._report.note_unused(f"${record} {meaning.name}")
            return None
        return meaning.name


def comment_after(span: Span) -> str:
    found = _COMMENT.match(span.source.text, span.end)
    return found[1].strip("; \t") if found else ""


def _without_commas(nodes: Iterable[Node]) -> list[Node]:
    return [node for node in nodes if node.kind != "COMMA"]
