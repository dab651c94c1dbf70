"""Diagnostics for a mistake that many rows may share."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from popmodel.model.arrays import Bools
from popmodel.model.diagnostics import Diagnostic

SHOWN = 3


def each(wrong: Bools, describe: Callable[[int], Diagnostic]) -> Iterator[Diagnostic]:
    """Describe the first few wrong rows. The last of them says how many more there are."""
    rows = np.flatnonzero(wrong)
    for count, row in enumerate(rows[:SHOWN].tolist(), 1):
        found = describe(row)
        if count == SHOWN < len(rows):
            more = f"{found.message} (and {len(rows) - SHOWN:,} more like this)"
            found = replace(found, message=more)
        yield found


def in_cell(place: str, subject: str, column: str, cause: str, hint: str) -> Diagnostic:
    owner = f"subject {shortened(subject)}, " if subject else ""
    return Diagnostic(place, f"{owner}column {column}: {cause}", hint)


def shortened(text: str) -> str:
    return text if len(text) <= 40 else text[:37] + "..."
