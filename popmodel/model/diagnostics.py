"""Where something was written, and what is wrong with it."""

from collections.abc import Iterable
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Source:
    """A model's text, with `\\n` line ends, and the name that messages call it by."""

    name: str
    text: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class Span:
    """The characters `start:end` of a source."""

    source: Source
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self.source.text.rfind("\n", 0, self.start)

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"

    def underlined(self) -> list[str]:
        """The span's first line, and carets below the span."""
        offset = self.column - 1
        text = self.source.text[self.start - offset :].partition("\n")[0].replace("\t", " ")
        width = max(1, min(self.end - self.start, len(text) - offset))
        number = str(self.line)
        return [f"  {number} | {text}", f"  {' ' * len(number)} | {' ' * offset}{'^' * width}"]


@dataclass(frozen=True, slots=True)
class Diagnostic:
    """One mistake. `where` is a span of the model, or a place such as `trial.csv:12`."""

    where: Span | str
    message: str
    hint: str = ""

    def __str__(self) -> str:
        lines = [f"{self.where}: error: {self.message}"]
        if isinstance(self.where, Span):
            lines += self.where.underlined()
        if self.hint:
            lines.append(f"  hint: {self.hint}")
        return "\n".join(lines)


class InputError(Exception):
    """The model, the data or an option was refused. Holds every mistake that was found."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.diagnostics))


def refuse(diagnostics: Iterable[Diagnostic]) -> None:
    """Raise an `InputError` if there are any diagnostics."""
    if found := tuple(dict.fromkeys(diagnostics)):
        raise InputError(*found)
