"""Runs of records with one ID."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from popmodel.data.cells import Notation, distinct
from popmodel.model.arrays import Bools, Floats, Ints

_SCIENTIFIC = re.compile(r"\d[.,](\d+)E\+?(\d{2})", re.IGNORECASE | re.ASCII)
TOTALS = ("TOTAL", "TOTALS", "GRAND TOTAL", "SUM", "MEAN", "AVERAGE")


@dataclass(frozen=True)
class Subjects:
    starts: Ints
    ids: tuple[str, ...]
    numbers: Floats  # Each ID as a number: NaN if it is missing, UNREADABLE if it is text.
    repeated: Bools  # An earlier subject has the same ID.

    def first_records(self, chosen: Bools) -> Bools:
        records = np.zeros(self.starts[-1], dtype=bool)
        records[self.starts[:-1]] = chosen
        return records


def find_subjects(cells: pd.Series, notation: Notation, zeros: Collection[str]) -> Subjects:
    codes, texts = distinct(cells)
    texts = ["0" if text in zeros else text for text in texts]
    identities = [notation.identity(text) for text in texts]
    seen: dict[object, int] = {}
    keys = np.array([seen.setdefault(each, len(seen)) for each in identities])[codes]
    firsts = np.flatnonzero(np.diff(keys, prepend=-1))
    numbers = [notation.number(each) if isinstance(each, str) else each for each in identities]
    return Subjects(
        np.append(firsts, len(keys)),
        tuple(texts[code] for code in codes[firsts].tolist()),
        np.array(numbers, dtype=float)[codes[firsts]],
        pd.Series(keys[firsts]).duplicated().to_numpy(),
    )


def one_subject(records: int) -> Subjects:
    return Subjects(np.array([0, records]), ("1",), np.ones(1), np.zeros(1, dtype=bool))


def is_rounded(text: str) -> bool:
    """Whether a spreadsheet has cut a long ID down to something like 1.23457E+14."""
    match = _SCIENTIFIC.fullmatch(text)
    return match is not None and int(match[2]) > max(10, len(match[1]))
