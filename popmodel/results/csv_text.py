"""DataFrames as CSV text that a spreadsheet can open safely, and back."""

import re
from collections.abc import Collection, Iterable
from io import StringIO
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

# A spreadsheet would run such text as a formula. The apostrophes make the escape reversible.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|[-+]")
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")


def id_column(ids: Iterable[str]) -> NDArray[Any]:
    """IDs as integers if that loses nothing, and otherwise as text."""
    texts = list(ids)
    if all(map(_WHOLE.fullmatch, texts)):
        return np.array(list(map(int, texts)), dtype=np.int64)
    return np.array(texts, dtype=object)


def as_text(text: str) -> str:
    """The text, behind an apostrophe if a spreadsheet would take it for a formula."""
    return "'" + text if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def read_ids(texts: Iterable[str]) -> NDArray[Any]:
    return id_column(t[1:] if t.startswith("'") and _FORMULA.match(t) else t for t in texts)


def csv_header(frame: pd.DataFrame) -> str:
    return ",".join(_cell(str(name)) for name in frame.columns) + "\n"


def csv_rows(frame: pd.DataFrame, number: str = "%r") -> str:
    """The rows, several times faster than by `DataFrame.to_csv`. A missing value is empty."""
    columns = (_cells(column, number) for _, column in frame.items())
    return "\n".join([*map(",".join, zip(*columns, strict=True)), ""])


def csv_text(frame: pd.DataFrame, number: str = "%r") -> str:
    return csv_header(frame) + csv_rows(frame, number)


def read_csv(text: str, integers: Collection[object] = ()) -> pd.DataFrame:
    """What `csv_text` wrote: IDs, the named columns of integers, and floats."""
    cells = pd.read_csv(StringIO(text), dtype=object, na_filter=False)
    # Python's `float` is exact. Before pandas 3.1, its parser could be wrong in the last digit.
    columns = {
        name: read_ids(column) if name == "ID" else [float(cell or "nan") for cell in column]
        for name, column in cells.to_dict("list").items()
    }
    numbers = {name: np.int64 if name in integers else float for name in columns if name != "ID"}
    return pd.DataFrame(columns).astype(numbers)


def _cells(column: "pd.Series[Any]", number: str) -> list[str]:
    """Each distinct value is formatted once."""
    codes, distinct = pd.factorize(column)  # A missing value's code is -1.
    values = distinct.to_numpy()
    if values.dtype.kind not in "if":
        texts = [_cell(str(value)) for value in distinct]
    else:
        whole = (
            values.dtype.kind == "i" or ((abs(values) < 1e15) & (values == values.round())).all()
        )
        texts = (("%d " if whole else number + " ") * len(values) % tuple(values.tolist())).split()
    return list(np.array([*texts, ""], dtype=object)[codes].tolist())


def _cell(text: str) -> str:
    text = as_text(text)
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', text) else text
