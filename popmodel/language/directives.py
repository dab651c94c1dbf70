"""Lines of code that are no statements: INCLUDE, verbatim Fortran and pseudo-statements."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PureWindowsPath

from popmodel.language import limits
from popmodel.language.lines import statement_spans
from popmodel.language.records import ABBREVIATED_CODE
from popmodel.language.report import Report, mistake
from popmodel.language.sources import read_text, source_of
from popmodel.language.syntax import trimmed, visible, within
from popmodel.model.diagnostics import InputError, Span

_INCLUDE = re.compile(r"""INCLUDE\s+(?![=~:,(-])(["']?)(.+?)\1""")
# These only declare NONMEM's own variables, each of which is judged where it is used.
_STANDARD_FILES = re.compile(r"NONMEM_RESERVED(_GENERAL)?")
_LIMIT = r"(IMAX|MXSTEP|MXSTP\w*|MAXFCN)"
_HARMLESS = re.compile(
    rf"""|FIRST|MAIN|LAST
    |USE(PRDATA|PRCOM_INT|PRLS01_INT|SIZES),ONLY:(\w+=>)?{_LIMIT}(,(\w+=>)?{_LIMIT})*
    |(COMMON/PRCOMG/|INTEGER)IDUM1,IDUM2,IMAX,IDUM4,IDUM5
    |{_LIMIT}=[\d.DE+]+""",
    re.VERBOSE,
)
_SETTING = re.compile(r"\(?\s*(CALLFL|COMRES)\s*=\s*([-+]?\d{1,9})\s*(?:\)|$)")
_PHRASE = re.compile(r"\(([A-Z. \t]+)\)(?!\s*~)")
# A calling protocol is known by any of these words. The first that it holds decides.
_PROTOCOLS = {
    "PK": {
        "NONEVENT": -2,
        "NON": -2,
        "ADDITIONAL": -2,
        "LAGGED": -2,
        "NEW": 0,
        "ONCE": 1,
        "EVERY": -1,
    },
    "ERROR": {"OBS": 0, "OBSERVATION": 0, "OBSERVATIONS": 0, "ONCE": 1, "EVERY": -1},
}


class Directives:
    """Acts on these lines, and hands on the others."""

    def __init__(self, report: Report, folder: Path) -> None:
        self._report, self._folder = report, folder
        self._included = 0  # Characters.
        self.calls: dict[str, int] = {}  # The CALLFL of each record that states one.

    def statements(self, record: str, spans: Iterable[Span], depth: int = 0) -> list[Span]:
        found: list[Span] = []
        for span in spans:
            for line in statement_spans(span):
                with self._report.recover("PRED"):
                    found += self._sift(record, line, depth)
        return found

    def _sift(self, record: str, line: Span, depth: int) -> Iterator[Span]:
        text = visible(line)
        if text.startswith('"'):
            self._verbatim(record, line, text)
        elif found := _INCLUDE.fullmatch(text):
            name = within(line, *found.span(2))
            yield from self.statements(record, self._include(name, depth), depth + 1)
        elif record in ABBREVIATED_CODE and (found := _SETTING.match(text) or _PHRASE.match(text)):
            self._pseudo(record, within(line, 0, found.end()), found)
            if rest := trimmed(within(line, found.end(), len(text))):
                yield rest
        else:
            yield line

    def _verbatim(self, record: str, line: Span, text: str) -> None:
        if _HARMLESS.fullmatch("".join(text[1:].partition("!")[0].split())):
            self._report.note_unused(f"${record} verbatim solver limits")
        else:
            self._report.unsupported(line, "verbatim Fortran")
            self._report.damage("PRED")

    def _pseudo(self, record: str, span: Span, found: re.Match[str]) -> None:
        protocols = _PROTOCOLS.get(record, {})
        if found.re is _PHRASE:
            words = found[1].replace(".", " ").split()
            value = next((protocols[word] for word in protocols if word in words), None)
        elif found[1] == "COMRES":
            self._report.note_unused(f"${record} COMRES")
            return
        else:
            value = int(found[2])
        if value is None or value not in protocols.values():
            listed = ", ".join(map(str, sorted(set(protocols.values()))))
            hint = f"here CALLFL is one of {listed}" if listed else "it belongs in $PK or $ERROR"
            raise mistake(span, f"${record} cannot be called this way", hint)
        if self.calls.setdefault(record, value) != value:
            raise mistake(span, f"${record} already has CALLFL={self.calls[record]}", "keep one")

    def _include(self, name: Span, depth: int) -> list[Span]:
        written = PureWindowsPath(name.text)  # Takes both kinds of slash.
        if _STANDARD_FILES.fullmatch(written.name.upper()):
            self._report.note_unused(f"INCLUDE {written.name}")
            return []
        if depth == limits.INCLUDE_DEPTH:
            message = f"INCLUDE is nested over the limit of {limits.INCLUDE_DEPTH}"
            raise self._report.give_up(name, message, "does a file include itself?")
        path = self._folder / written.as_posix()
        try:
            source = source_of(name.text, read_text(path, "the file"))
        except InputError as error:
            raise mistake(name, error.diagnostics[0].message, f"looked for {path}") from None
        self._included += len(source.text) + len(name.text)
        if self._included > limits.CHARACTERS:
            message = f"the included files are over the limit of {limits.CHARACTERS} characters"
            raise self._report.give_up(name, message)
        if found := re.search(r"^[^\S\n]*(\$\w*)", source.text, re.MULTILINE):
            hint = "an included file holds only code; move the record into the model"
            raise mistake(Span(source, *found.span(1)), "a record cannot be included", hint)
        return [Span(source, 0, len(source.text))]
