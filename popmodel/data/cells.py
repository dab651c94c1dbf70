"""What the text of a cell means as a number."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from math import inf, isfinite, nan

import numpy as np
import pandas as pd

from popmodel.model.arrays import Floats, Ints

# One array carries all three outcomes: a number, NaN for no value, and this.
UNREADABLE = inf

NULLS = ("", ".")
MISSING = (*NULLS, "NA", "N/A", "#N/A", "NAN", "NULL")
LOGICALS = {"TRUE": 1.0, "FALSE": 0.0}

_MANTISSA = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)"
_NUMBER = re.compile(rf"{_MANTISSA}(?:E[-+]?\d+)?", re.ASCII)
_FORTRAN = re.compile(rf"({_MANTISSA})(?:(?:[ED]|(?=[-+]))([-+]?\d+))?", re.ASCII)


@dataclass(frozen=True, slots=True)
class Notation:
    """How a column's numbers are written."""

    fortran: bool = False
    missing: tuple[str, ...] = MISSING
    decimal: str = "."

    def number(self, text: str) -> float:
        text = text.upper()
        if text in self.missing:
            return nan
        if self.fortran:
            return _fortran(text)
        text = self._standard(text)
        return float(text) if _NUMBER.fullmatch(text) else LOGICALS.get(text, UNREADABLE)

    def numbers(self, cells: pd.Series) -> Floats:
        if cells.dtype.kind in "iuf":
            return cells.to_numpy(dtype=float, na_value=nan)
        return converted(cells, self.number)

    def identity(self, text: str) -> float | Decimal | str:
        """Equal for two spellings of one value, even with more digits than a float holds."""
        value = self.number(text)
        if not isfinite(value):
            return text if value == UNREADABLE else ""
        if abs(value) >= 1e14 and _NUMBER.fullmatch(digits := self._standard(text.upper())):
            return Decimal(digits)
        return value

    def _standard(self, text: str) -> str:
        # Swapping the marks leaves a point unreadable where it may separate thousands.
        swapped = text if self.decimal == "." else text.translate(str.maketrans(",.", ".,"))
        return swapped.replace("\N{MINUS SIGN}", "-")


def _fortran(text: str) -> float:
    if match := _FORTRAN.fullmatch(text):
        return float(f"{match[1]}E{match[2] or 0}")
    return 0.0 if text in ("+", "-") else UNREADABLE


def is_number(text: str) -> bool:
    """Whether the text is a number with either decimal mark."""
    return _NUMBER.fullmatch(text.upper().replace(",", ".")) is not None


def distinct(cells: pd.Series) -> tuple[Ints, list[str]]:
    """Each cell's index into the different texts, so that a text is looked at only once."""
    try:
        codes, values = pd.factorize(cells)
    except TypeError:  # A DataFrame may hold lists.
        codes, values = pd.factorize(cells.map(str))
    texts = [as_text(value) for value in values.tolist()]
    return codes, [*texts, ""] if (codes < 0).any() else texts


def converted(cells: pd.Series, convert: Callable[[str], float]) -> Floats:
    codes, texts = distinct(cells)
    return np.array([convert(text) for text in texts], dtype=float)[codes]


def as_text(value: object) -> str:
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    if pd.isna(value) is True:
        return ""
    return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime) else str(value)
