"""The table of scenarios: a row of `--set` values for each, and perhaps a model and a design."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from math import isinf, isnan
from pathlib import Path

import numpy as np
import pandas as pd

from popmodel.data.cells import Notation, as_text
from popmodel.data.decimals import decimal_mark
from popmodel.data.frames import below_header, frame_sheet, without_comments
from popmodel.data.headed import headed_sheet
from popmodel.data.layout import find_layout
from popmodel.data.lines import Lines
from popmodel.data.sheet import Sheet
from popmodel.data.source import load
from popmodel.model.data_spec import DataSpec
from popmodel.model.diagnostics import Diagnostic, InputError, refuse

_TEXTS = ("SCENARIO", "MODEL", "DATA", "COMMENT")
_SUBJECTS = "SUBJECTS"
# A name such as OMEGA(2,1) that was typed without the quotes which its comma needs.
_BARE_NAME = re.compile(rb'"(?:[^"]|"")*"|(\w+ ?\([\w ]+,[\w |=.+-]+\))')


@dataclass(frozen=True)
class Row:
    name: str
    where: str = ""  # Its file and line.
    values: Mapping[str, float] = field(default_factory=dict)
    model: Path | None = None
    data: Path | None = None
    subjects: int | None = None


def read_scenarios(source: Path | pd.DataFrame, parameters: Collection[str]) -> list[Row]:
    """`parameters` are names that help to tell the header from a title."""
    sheet = read_sheet(source, {*_TEXTS, _SUBJECTS, *parameters})
    folder = source.parent if isinstance(source, Path) else Path()
    rows = [
        _row(sheet.place(at), at + 1, texts, numbers, folder)
        for at, (texts, numbers) in enumerate(sheet_cells(sheet, _TEXTS))
    ]
    refuse(_repeated(rows))
    return rows


def read_sheet(source: Path | pd.DataFrame, known: Collection[str]) -> Sheet:
    """A small table with a header, in any of the forms that a data file may have."""
    loaded, sheet = load(DataSpec(), None, source), None
    if not isinstance(loaded.content, Lines):
        cells = frame_sheet(loaded.name, loaded.content)
        return without_comments(below_header(cells, known) if loaded.grid else cells, None)
    quoted = _BARE_NAME.sub(lambda hit: b'"%s"' % hit[1] if hit[1] else hit[0], loaded.content.text)
    if layout := find_layout(Lines(quoted), known):
        sheet = headed_sheet(loaded.name, Lines(quoted), layout, None)
    if sheet is None:
        hint = "its first row must name the columns, such as: scenario,SLP"
        raise InputError(Diagnostic(loaded.name, "this table has no header", hint))
    return sheet


def sheet_cells(
    sheet: Sheet, texts: Collection[str]
) -> Iterator[tuple[dict[str, str], dict[str, float]]]:
    """Each row's filled cells: those under the headings `texts`, and the numbers in the others."""
    refuse(_bad_headings(sheet))
    numeric = [at for at, name in enumerate(sheet.headings) if name.upper() not in texts]
    notation = Notation(decimal=decimal_mark(sheet, numeric, np.arange(len(sheet.lines))))
    written = sheet.written(range(len(sheet.headings))).map(as_text)
    for at, row in enumerate(written.to_numpy().tolist()):
        cells = list(zip(sheet.headings, row, strict=True))
        numbers = {cells[k][0]: _number(sheet.place(at), *cells[k], notation) for k in numeric}
        yield (
            {name.upper(): text for name, text in cells if text and name.upper() in texts},
            {name: value for name, value in numbers.items() if not isnan(value)},
        )


def _number(where: str, column: str, text: str, notation: Notation) -> float:
    value = notation.number(text)
    if not column and not isnan(value):
        raise InputError(Diagnostic(where, f"{text!r} has no heading above it", "name its column"))
    if isinf(value):
        hint = "write a plain number or leave the cell empty; remarks go in a column `comment`"
        raise InputError(Diagnostic(where, f"column {column}: {text!r} is not a number", hint))
    return value


def _bad_headings(sheet: Sheet) -> Iterator[Diagnostic]:
    if not len(sheet.lines):
        yield Diagnostic(sheet.name, "this table has no rows below its header")
    names = [name.upper() for name in sheet.headings if name]
    for name in names:
        if names.count(name) > 1:
            yield Diagnostic(sheet.name, f"two columns are named {name}", "remove one of them")


def _row(
    where: str, number: int, texts: Mapping[str, str], numbers: Mapping[str, float], folder: Path
) -> Row:
    values = {name: value for name, value in numbers.items() if name.upper() != _SUBJECTS}
    subjects = next((numbers[name] for name in numbers.keys() - values.keys()), None)
    if subjects is not None and (subjects < 1 or subjects % 1):
        message = f"column subjects: {subjects:g} is not a whole number, 1 or more"
        raise InputError(Diagnostic(where, message))
    model, data = (
        folder / Path(texts[key].replace("\\", "/")).expanduser() if key in texts else None
        for key in ("MODEL", "DATA")
    )
    size = None if subjects is None else int(subjects)
    return Row(texts.get("SCENARIO", str(number)), where, values, model, data, size)


def _repeated(rows: list[Row]) -> Iterator[Diagnostic]:
    first: dict[str, Row] = {}
    for row in rows:
        if (other := first.setdefault(row.name, row)) is not row:
            message = f"the scenario {row.name} is already at {other.where}"
            yield Diagnostic(row.where, message, "give each scenario its own name")
