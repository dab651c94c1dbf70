"""Collects what is wrong with a model, so that one reading finds all of it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from popmodel.language import limits
from popmodel.model.diagnostics import Diagnostic, InputError, Span

_WHY_REFUSED = "it is refused because running without it would change the answer"


class GiveUpError(Exception):
    """Ends the reading early. The report already says why."""


class Report:
    def __init__(self) -> None:
        self._diagnostics: dict[Diagnostic, None] = {}
        self._unused: dict[str, None] = {}
        self._notes: dict[str, None] = {}
        self._refused: set[str] = set()
        self._damaged: set[str] = set()
        self._short_of_statements: set[str] = set()

    @property
    def diagnostics(self) -> list[Diagnostic]:
        """In the order of the file, with those about other files last."""
        return sorted(self._diagnostics, key=_position)

    @property
    def unused(self) -> tuple[str, ...]:
        return tuple(self._unused)

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(self._notes)

    def error(self, where: Span | str, message: str, hint: str) -> None:
        self._diagnostics[Diagnostic(where, message, hint)] = None
        if len(self._diagnostics) > limits.MISTAKES:
            self._diagnostics.popitem()
            message = f"stopped after {limits.MISTAKES} mistakes"
            raise self.give_up(where, message, "correct these to see the rest")

    def give_up(
        self, where: Span | str, message: str, hint: str = "docs/language.md lists the limits"
    ) -> GiveUpError:
        self._diagnostics[Diagnostic(where, message, hint)] = None
        return GiveUpError()

    def unsupported(self, where: Span, feature: str, hint: str = "") -> None:
        """Refuse a feature, at its first use only."""
        if feature not in self._refused:
            self._refused.add(feature)
            self.error(where, f"{feature} is not supported", hint or _WHY_REFUSED)

    def note_unused(self, option: str) -> None:
        self._unused[option] = None

    def note(self, sentence: str) -> None:
        self._notes[sentence] = None

    def damage(self, *records: str) -> None:
        """Note that part of these records was not understood."""
        self._damaged.update(records)

    def intact(self, *records: str) -> bool:
        """Whether it is fair to complain about what these records lack."""
        return self._damaged.isdisjoint(records)

    def lose_statement(self, record: str, error: InputError) -> None:
        """Lesser damage: the record's names are still known."""
        self._short_of_statements.add(record)
        self.absorb(error)

    def whole_code(self, *records: str) -> bool:
        """Whether these records are intact, down to every statement."""
        return self.intact(*records) and self._short_of_statements.isdisjoint(records)

    @contextmanager
    def recover(self, *records: str) -> Iterator[None]:
        """Note the mistake that the body raises, as damage to the records, and go on."""
        try:
            yield
        except InputError as error:
            self.damage(*records)
            self.absorb(error)

    def absorb(self, error: InputError) -> None:
        for found in error.diagnostics:
            self.error(found.where, found.message, found.hint)


def _position(diagnostic: Diagnostic) -> float:
    return diagnostic.where.start if isinstance(diagnostic.where, Span) else float("inf")


def mistake(where: Span, message: str, hint: str) -> InputError:
    return InputError(Diagnostic(where, message, hint))


def nearest(word: str, candidates: Iterable[str]) -> str | None:
    from difflib import get_close_matches  # A correct model need not pay for the import.

    return next(iter(get_close_matches(word[:80], sorted(candidates), n=1)), None)


def suggestion(word: str, candidates: Iterable[str], otherwise: str) -> str:
    found = nearest(word, candidates)
    return f"did you mean {found}?" if found else otherwise


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
