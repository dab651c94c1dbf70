"""A model's data as flat arrays."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from popmodel.data.origin import Origin, as_series
from popmodel.data.problems import each, in_cell
from popmodel.model.arrays import Bools, Floats, Ints
from popmodel.model.diagnostics import Diagnostic

RESETS = (3, 4)  # Values of EVID.


@dataclass(frozen=True)
class Dataset:
    """The kept records, in file order. A subject is a contiguous run of records."""

    name: str  # What messages call the file.
    digest: str  # SHA-256 of the file's bytes, or of the DataFrame's contents.
    # Every column that the model uses, under the name that its `Column`s carry, and TIME, MDV
    # and EVID where the file has or implies them. NaN is a missing value. With compartments it
    # always has those three, AMT, RATE, SS, II, ADDL, CMT and PCMT. It has L2 if `$INPUT` does.
    columns: Mapping[str, Floats]
    starts: Ints  # Each subject's first record, then the number of records.
    ids: tuple[str, ...]  # Each subject's ID, as written.
    lines: Ints  # Each record's line in the file.
    observable: Bools  # False on dose records, other events, and where MDV is set.
    has_id: bool = True  # False when the file is one subject for want of an ID column.
    implied: frozenset[str] = frozenset()  # The columns that were worked out, not read or given.
    origin: Origin | None = field(default=None, repr=False)

    @property
    def subjects(self) -> int:
        return len(self.ids)

    @property
    def records(self) -> int:
        return len(self.lines)

    @property
    def subject_of(self) -> Ints:
        """Each record's subject, from 0."""
        return np.repeat(np.arange(self.subjects), np.diff(self.starts))

    @property
    def restarts(self) -> Bools:
        """A subject's first record, and each reset."""
        restarts = np.isin(self.columns.get("EVID", np.zeros(self.records)), RESETS)
        restarts[self.starts[:-1]] = True
        return restarts

    @property
    def skipped(self) -> Bools:
        """The records with MDV 100 or 101, which estimation passes over. None is `observable`."""
        return self.columns.get("MDV", np.zeros(self.records)) >= 100

    def place(self, record: int) -> str:
        """Where a record is, as the `where` of a diagnostic."""
        return f"{self.name}:{self.lines[record]}"

    def problem(self, record: int, column: str, cause: str, hint: str) -> Diagnostic:
        """A diagnostic that names a record's line, its subject and a column."""
        subject = self.ids[np.searchsorted(self.starts, record, side="right") - 1]
        return in_cell(self.place(record), subject if self.has_id else "", column, cause, hint)

    def problems(
        self, wrong: Bools, column: str, cause: Callable[[float], str], hint: str
    ) -> Iterator[Diagnostic]:
        """The first few wrong records, each with the cause that its value gives."""
        values = self.columns[column]
        return each(wrong, lambda at: self.problem(at, column, cause(values[at]), hint))

    def take(self, subjects: Ints, renumber: bool = False) -> "Dataset":
        """These subjects (counted from 0) in this order. One may be taken several times."""
        subjects = np.asarray(subjects, dtype=np.int64)
        counts = np.diff(self.starts)[subjects]
        starts = np.append(0, np.cumsum(counts))
        shifts = self.starts[:-1][subjects] - starts[:-1]
        records = np.arange(starts[-1]) + np.repeat(shifts, counts)
        ids = tuple(self.ids[subject] for subject in subjects.tolist())
        taken = replace(self._records(records, starts), ids=ids)
        if not renumber:
            return taken
        ids = tuple(map(str, range(1, len(subjects) + 1)))
        numbers = (taken.subject_of + 1).astype(float)
        return replace(taken.with_columns({"ID": numbers}), ids=ids, has_id=True)

    def only(self, kept: Bools) -> "Dataset":
        """These records alone. Every subject must keep at least one."""
        return self._records(np.flatnonzero(kept), np.append(0, np.cumsum(kept))[self.starts])

    def _records(self, records: Ints, starts: Ints) -> "Dataset":
        return replace(
            self,
            digest=self._digest(records.tobytes()),
            columns={name: values[records] for name, values in self.columns.items()},
            starts=starts,
            lines=self.lines[records],
            observable=self.observable[records],
            origin=self.origin and replace(self.origin, rows=self.origin.rows[records]),
        )

    def with_columns(self, columns: Mapping[str, Floats]) -> "Dataset":
        """With these columns replaced or added. Subjects and `observable` stay as they are."""
        given = {name: np.array(values, dtype=float) for name, values in columns.items()}
        for name, values in given.items():
            if values.shape != (self.records,):
                raise ValueError(f"{name} has shape {values.shape}, for {self.records} records")
        return replace(
            self,
            digest=self._digest(*(name.encode() + given[name].tobytes() for name in given)),
            columns={**self.columns, **given},
            implied=self.implied.difference(given),
        )

    def frame(self) -> pd.DataFrame:
        """The records with all of the file's columns, and then those that were added."""
        shown = [name for name in self.columns if name not in self.implied]
        columns = {name: as_series(self.columns[name]) for name in shown}
        if "ID" in columns:
            columns["ID"] = pd.Series(np.array(self.ids, dtype=object)[self.subject_of])
        return self.origin.frame(columns) if self.origin else pd.DataFrame(columns)

    def _digest(self, *changes: bytes) -> str:
        return hashlib.sha256(b"".join((self.digest.encode(), *changes))).hexdigest()
