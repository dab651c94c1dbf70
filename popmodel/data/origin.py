"""Where a dataset's records came from, so that they can be written out again in full."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from popmodel.data.cells import is_number
from popmodel.data.sheet import Sheet
from popmodel.model.arrays import Floats, Ints


@dataclass(frozen=True)
class Origin:
    sheet: Sheet
    rows: Ints  # Each record's row in the sheet.
    positions: Mapping[str, int]  # Of every name that the model could use.
    decimal: str
    date: int | None  # The position of a date that has been added to TIME.

    def frame(self, columns: Mapping[str, pd.Series]) -> pd.DataFrame:
        """The sheet's columns, with these in place of theirs or after them."""
        given = {self.positions[name]: columns[name] for name in columns if name in self.positions}
        if self.date is not None:  # Reading the frame must not add the days a second time.
            given[self.date] = pd.Series(np.zeros(len(self.rows), dtype=np.int64))
        width = len(self.sheet.headings)
        written = self.sheet.written([at for at in range(width) if at not in given])
        written = written.iloc[self.rows].reset_index(drop=True)
        if self.decimal == ",":
            written = written.map(_with_point)
        cells = [given[at] if at in given else written[at] for at in range(width)]
        added = [name for name in columns if name not in self.positions]
        frame = pd.concat([*cells, *(columns[name] for name in added)], axis="columns")
        return frame.set_axis([*self.sheet.headings, *added], axis="columns")


def as_series(values: Floats) -> pd.Series:
    """Whole numbers stay whole, because a filter that compares text tells 1 from 1.0."""
    present = values[~np.isnan(values)]
    if not (present == np.trunc(present)).all() or not (np.abs(present) < 2**53).all():
        return pd.Series(values)
    return pd.Series(values).astype("int64" if len(present) == len(values) else "Int64")


def _with_point(text: str) -> str:
    return text.replace(",", ".") if "," in text and is_number(text.strip()) else text
