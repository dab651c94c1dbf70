"""Reads a record's options, with their aliases and abbreviations."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from typing import Literal, NamedTuple, TypeVar

from popmodel.language.records import spelled_out
from popmodel.language.report import Report, mistake, suggestion
from popmodel.language.syntax import Node, joined, read, whole
from popmodel.model.diagnostics import InputError, Span

T = TypeVar("T")
Fate = Literal["used", "unused", "refused"]


class Phrase(NamedTuple):
    """`key` or `key=value`."""

    key: Node
    value: Node | None

    @property
    def word(self) -> str:
        return (self.key.parts[0] if self.key.kind == "call" else self.key).text

    @property
    def span(self) -> Span:
        return joined(self.key.span, (self.value or self.key).span)


class Option(NamedTuple):
    name: str  # The first of its aliases.
    value: Node  # A flag is its own value.
    span: Span


class Meaning(NamedTuple):
    name: str
    valued: bool
    fate: Fate


class Vocabulary:
    """A record's options, each written `NAME|ALIAS`, with a final `=` if it takes a value.

    Unused ones only tune NONMEM's machinery; refused ones would change the answer. A prefix
    stands for the first option that it fits.
    """

    def __init__(
        self, record: str, used: str = "", unused: str = "", refused: str = "", hint: str = ""
    ) -> None:
        self.record = record
        self.hint = hint or f"docs/language.md lists the options of ${record}"
        fates: dict[Fate, str] = {"used": used, "unused": unused, "refused": refused}
        self.meanings = {
            alias: Meaning(re.split("[|=]", entry)[0], entry.endswith("="), fate)
            for fate, entries in fates.items()
            for entry in entries.split()
            for alias in entry.rstrip("=").split("|")
        }

    def find(self, word: str) -> Meaning | None:
        name = spelled_out(word, self.meanings)
        return self.meanings[name] if name else None

    def unknown(self, node: Node) -> InputError:
        hint = suggestion(node.text, self.meanings, self.hint)
        return mistake(node.span, f"${self.record} has no option {node.span.text}", hint)


def is_name(text: str) -> bool:
    return re.fullmatch(r"[A-Z][A-Z0-9_]*", text) is not None


def read_phrases(report: Report, record: str, spans: Iterable[Span]) -> list[Phrase]:
    phrases = []
    for span in spans:
        with report.recover(record):
            phrases += [
                Phrase(*node.parts) if node.kind == "pair" else Phrase(node, None)
                for node in read("options", span).parts
            ]
    return phrases


def sort_phrases(
    report: Report,
    vocabulary: Vocabulary,
    phrases: Iterable[Phrase],
    is_operand: Callable[[Phrase], bool] = lambda _: False,
) -> tuple[list[Option], list[Phrase]]:
    """The options that are used, and the phrases that are no options at all."""
    options, operands = [], []
    pending = deque(phrases)
    while pending:
        if is_operand(pending[0]):
            operands.append(pending.popleft())
            continue
        with report.recover(vocabulary.record):
            if option := _take_option(report, vocabulary, pending):
                options.append(option)
    return options, operands


def read_options(
    report: Report, vocabulary: Vocabulary, spans: Iterable[Span]
) -> dict[str, Option]:
    """The last use of each option, in written order."""
    phrases = read_phrases(report, vocabulary.record, spans)
    return by_name(sort_phrases(report, vocabulary, phrases)[0])


def by_name(options: list[Option]) -> dict[str, Option]:
    return dict(reversed({option.name: option for option in reversed(options)}.items()))


def last_of(options: Mapping[str, Option], *names: str) -> str | None:
    """Which of some rival options has the last word."""
    return next((name for name in reversed(list(options)) if name in names), None)


def choice(option: Option, choices: Mapping[str, T]) -> T:
    word = spelled_out(option.value.text, choices)
    if word is None:
        hint = suggestion(option.value.text, choices, f"choose from {', '.join(choices)}")
        raise mistake(option.value.span, f"{option.name} cannot be {option.value.span.text}", hint)
    return choices[word]


def count(report: Report, option: Option | None, least: int = 0) -> int | None:
    """An option's whole number; None if the option is absent or wrong."""
    with report.recover():
        return whole(option.value, least) if option else None
    return None


def _take_option(report: Report, vocabulary: Vocabulary, pending: deque[Phrase]) -> Option | None:
    phrase = pending.popleft()
    meaning = vocabulary.find(phrase.word)
    if meaning is None:
        raise vocabulary.unknown(phrase.key.parts[0] if phrase.key.kind == "call" else phrase.key)
    value = phrase.key.parts[1] if phrase.key.kind == "call" else phrase.value
    if meaning.valued and value is None and pending and _is_value(pending[0], meaning, vocabulary):
        value = pending.popleft().key
    span = joined(phrase.key.span, (value or phrase.key).span)
    title = f"${vocabulary.record} {meaning.name}"
    if meaning.fate == "unused":
        report.note_unused(title)
    elif meaning.fate == "refused":
        report.unsupported(span, title)
    elif meaning.valued and value is None:
        raise mistake(span, f"{meaning.name} needs a value", f"write {meaning.name}=value")
    elif not meaning.valued and value is not None:
        raise mistake(span, f"{meaning.name} takes no value", f"write {meaning.name} alone")
    else:
        return Option(meaning.name, value or phrase.key, span)
    return None


def _is_value(phrase: Phrase, of: Meaning, vocabulary: Vocabulary) -> bool:
    # The `=` may be left out, but an unused option must not swallow one that matters.
    return phrase.value is None and (of.fate == "used" or not vocabulary.find(phrase.word))
