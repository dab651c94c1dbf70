"""Failed checks as diagnostics that name the statement, the subject and the record."""

from collections.abc import Iterator

import numpy as np

from popmodel.compiler.scope import Check
from popmodel.data.dataset import Dataset
from popmodel.model.arrays import Floats, Ints
from popmodel.model.diagnostics import Diagnostic


def complain(
    check: Check, dataset: Dataset, records: Ints, values: Floats, when: str = ""
) -> Iterator[Diagnostic]:
    """One diagnostic for a check that fails on these records, where it meets these values."""
    if len(records):
        cause = check.demand.complaint.format(f"{values[0]:.10g}")
        others = len(np.unique(records)) - 1
        more = f"it also fails on {others:,} more record{'s' * (others > 1)}" if others else ""
        hint = "; ".join(filter(None, (when, more))) or "correct the record, or the model"
        yield Diagnostic(check.span, f"{cause}, {whereabouts(dataset, records[0])}", hint)


def whereabouts(dataset: Dataset, record: int) -> str:
    subject = dataset.ids[dataset.subject_of[record]]
    return f"for subject {subject} at {dataset.place(record)}"
