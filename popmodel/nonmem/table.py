"""`$TABLE` files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from popmodel.model.model import Table
from popmodel.nonmem import layout

ROWS_BETWEEN_HEADERS = 900
_DELIMITERS = {"s": " ", "t": "\t", ",": ","}


@dataclass(frozen=True, slots=True)
class Format:
    delimiter: str
    width: int
    number: str  # For the % operator.

    def line(self, cells: Sequence[str]) -> str:
        return (" " if self.delimiter == " " else "") + self.delimiter.join(cells) + "\n"

    def identifier(self, text: str) -> str:
        """An ID like any other number if that loses nothing, and otherwise as it is."""
        if re.fullmatch(r"0|[1-9]\d{0,14}", text) and float(self.number % int(text)) == int(text):
            return self.number % int(text)
        return layout.quoted(text).rjust(self.width)


def _format(written: str) -> Format:
    """From a FORMAT as the language passes it on, such as `s1PE11.4`."""
    [(kind, width, digits)] = re.findall(r"([EFG])(\d+)\.(\d+)", written)
    return Format(_DELIMITERS[written[0]], int(width), f"%{width}.{digits}{kind}")


def table_text(table: Table, number: int, frame: pd.DataFrame) -> str:
    """The file's text. A column of `frame` that does not hold floats holds IDs."""
    form = _format(table.format)
    cells = np.empty(frame.shape, dtype=object)
    patterns = []
    for k, (_, column) in enumerate(frame.items()):
        if column.dtype == float:
            cells[:, k] = column.to_numpy()
            patterns.append(form.number)
        else:
            cells[:, k] = column.map({id: form.identifier(str(id)) for id in column.unique()})
            patterns.append("%s")
    header = f"{layout.TITLE}{number:3}\n" if table.title else ""
    if table.labels:
        header += form.line([str(name).ljust(form.width) for name in frame]).rstrip() + "\n"
    size = len(frame) if table.one_header else ROWS_BETWEEN_HEADERS
    pages = (cells[start : start + size] for start in range(0, len(frame), size))
    return "".join(header + form.line(patterns) * len(page) % tuple(page.flat) for page in pages)


def table_cells(text: str, names: list[str]) -> list[list[str]]:
    """The fields of a table's rows, without its titles and labels."""
    rows = (layout.fields(line) for line in text.splitlines() if not line.startswith(layout.TITLE))
    return [row for row in rows if row != names]
