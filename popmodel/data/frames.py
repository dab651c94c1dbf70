"""The rows of a DataFrame or a worksheet."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from popmodel.data.cells import as_text, converted, distinct
from popmodel.data.headed import comments
from popmodel.data.layout import SAMPLE, find_header
from popmodel.data.lines import Lines
from popmodel.data.sheet import FrameSheet
from popmodel.model.arrays import Bools


def frame_sheet(name: str, frame: pd.DataFrame) -> FrameSheet:
    headings = tuple(map(as_text, frame.columns))
    cells = frame.set_axis(range(len(headings)), axis="columns")
    return FrameSheet(name, headings, np.arange(1, len(cells) + 1), cells)


def below_header(sheet: FrameSheet, known: Collection[str]) -> FrameSheet:
    """A worksheet's rows below its header. Without a header, all of them."""
    rows = [list(map(as_text, row)) for row in sheet.cells.head(SAMPLE).to_numpy().tolist()]
    if (at := find_header(rows, known)) is None:
        return sheet
    return _only(replace(sheet, headings=tuple(rows[at])), np.arange(len(sheet.lines)) > at)


def without_comments(sheet: FrameSheet, ignore: str | None) -> FrameSheet:
    """Leave out empty rows, and rows whose first cell marks them as comments."""
    filled = np.zeros(len(sheet.lines), dtype=bool)
    for _, cells in sheet.cells.items():
        if filled.all():
            break
        filled[~filled] = _filled(cells[~filled])
    if filled.any() and sheet.cells[0].dtype.kind == "O":
        codes, texts = distinct(sheet.cells[0])
        firsts = Lines("".join(f"{text[:8]!a}"[1:-1] + "\n" for text in texts).encode())
        in_use = np.isin(np.arange(len(texts)), codes[filled] % len(texts))
        filled &= ~comments(sheet.name, firsts, in_use, sheet.headings, ignore)[codes]
    return sheet if filled.all() else _only(sheet, filled)


def _filled(cells: pd.Series) -> Bools:
    return converted(cells, bool) > 0 if cells.dtype.kind == "O" else cells.notna().to_numpy()


def _only(sheet: FrameSheet, kept: Bools) -> FrameSheet:
    cells = sheet.cells[kept].reset_index(drop=True).infer_objects()
    return replace(sheet, lines=sheet.lines[kept], cells=cells)
