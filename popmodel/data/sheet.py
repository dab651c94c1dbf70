"""A file's rows and columns, before any cell is given a meaning."""

import csv
import io
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from popmodel.data.cells import Notation
from popmodel.model.arrays import Ints
from popmodel.model.diagnostics import Diagnostic, InputError

# Before 3.1 pandas' default parser can be wrong in the last digit.
_PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))
_EXACT = {"float_precision": "round_trip"} if _PANDAS < (3, 1) else {}

QUOTE_HINT = 'close the quote, and write a quote inside quotes as ""'


@dataclass(frozen=True)
class Sheet(ABC):
    """Columns are known by their position, because headings may repeat."""

    name: str
    headings: tuple[str, ...]
    lines: Ints = field(repr=False)  # Each row's line in the file.

    def place(self, row: int) -> str:
        return f"{self.name}:{self.lines[row]}"

    @abstractmethod
    def written(self, positions: Collection[int]) -> pd.DataFrame:
        """The columns as they were written, labelled by position."""

    @abstractmethod
    def parsed(self, notations: Mapping[int, Notation]) -> pd.DataFrame:
        """The same, but with a numeric type for each column that holds plain numbers."""


@dataclass(frozen=True)
class FrameSheet(Sheet):
    cells: pd.DataFrame = field(repr=False)  # Rows and columns are labelled from 0.

    def written(self, positions: Collection[int]) -> pd.DataFrame:
        return self.cells[list(positions)]

    def parsed(self, notations: Mapping[int, Notation]) -> pd.DataFrame:
        cells = self.written(notations)
        return cells.astype({at: float for at in notations if cells[at].dtype.kind == "b"})


@dataclass(frozen=True)
class TextSheet(Sheet):
    body: bytes = field(repr=False)
    separator: str = ","
    quoted: bool = False  # Quotes hold a field together.

    def written(self, positions: Collection[int]) -> pd.DataFrame:
        return self._read(positions, dtype=object, na_filter=False)

    def parsed(self, notations: Mapping[int, Notation]) -> pd.DataFrame:
        missing = {str(at): notation.missing for at, notation in notations.items()}
        decimal = next((notation.decimal for notation in notations.values()), ".")
        try:
            return self._read(notations, na_values=missing, decimal=decimal, **_EXACT)
        except OverflowError:  # A whole number of hundreds of digits.
            return self.written(notations)

    def _read(self, positions: Collection[int], **options: Any) -> pd.DataFrame:
        if not positions:
            return pd.DataFrame(index=range(len(self.lines)))
        # A header of full width makes pandas pad short rows, and `usecols` cuts long ones.
        header = self.separator.join(map(str, range(len(self.headings))))
        try:
            cells: pd.DataFrame = pd.read_csv(
                io.BytesIO(f"{header}\n".encode() + self.body),
                sep=self.separator,
                usecols=sorted(positions),
                index_col=False,
                quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
                skipinitialspace=True,
                skip_blank_lines=False,
                keep_default_na=False,
                low_memory=False,
                **options,
            )
        except pd.errors.ParserError:
            cells = pd.DataFrame()
        if len(cells) != len(self.lines):
            raise InputError(Diagnostic(self.name, "a quote is never closed", QUOTE_HINT))
        return cells.set_axis(sorted(positions), axis="columns")
