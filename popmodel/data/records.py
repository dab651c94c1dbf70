"""The cells of some of a sheet's rows."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from math import isinf

import pandas as pd

from popmodel.data.cells import MISSING, NULLS, Notation, as_text, is_number
from popmodel.data.decimals import decimal_mark
from popmodel.data.misreads import OR_BY_HEADER
from popmodel.data.naming import Named
from popmodel.data.problems import each, in_cell, shortened
from popmodel.data.subjects import Subjects, find_subjects, one_subject
from popmodel.model.arrays import Bools, Floats, Ints
from popmodel.model.data_spec import DataSpec
from popmodel.model.diagnostics import Diagnostic


@dataclass(frozen=True)
class Records:
    """Every array that goes in or out has an element for each of `rows`."""

    named: Named
    rows: Ints
    spec: DataSpec
    observed: Collection[str]
    decimal: str = "."
    _written: dict[str, pd.Series] = field(default_factory=dict)  # Shared by all subsets.

    @property
    def nonmem(self) -> bool:
        return self.spec.inputs is not None

    @property
    def has_id(self) -> bool:
        return "ID" in self.named.used

    def only(self, kept: Bools | slice) -> "Records":
        return replace(self, rows=self.rows[kept])

    def with_decimal_mark(self, names: Collection[str]) -> "Records":
        """With the mark that these columns and the used ones show."""
        if self.nonmem:
            return self
        positions = {self.named.positions[name] for name in {*names, *self.named.used} - {"ID"}}
        return replace(self, decimal=decimal_mark(self.named.sheet, positions, self.rows))

    def notation(self, name: str) -> Notation:
        positions = self.named.positions
        nulls = self.nonmem and positions[name] not in map(positions.get, self.observed)
        return Notation(self.nonmem, NULLS if nulls else MISSING, self.decimal)

    def written(self, name: str) -> pd.Series:
        if name not in self._written:
            at = self.named.positions[name]
            self._written[name] = self.named.sheet.written([at])[at]
        return self._written[name].iloc[self.rows]

    def text(self, name: str, record: int) -> str:
        return as_text(self.only(slice(record, record + 1)).written(name).iloc[0])

    def numbers(self, names: Collection[str]) -> dict[str, Floats]:
        positions = self.named.positions
        cells = self.named.sheet.parsed({positions[name]: self.notation(name) for name in names})
        cells = cells.iloc[self.rows]
        return {name: self.notation(name).numbers(cells[positions[name]]) for name in names}

    def subjects(self) -> Subjects:
        if not self.has_id:
            return one_subject(len(self.rows))
        # An empty ID is more likely a spreadsheet's merged cell than a subject called 0.
        nulls = NULLS if self.spec.blank_ok else (".",)
        return find_subjects(self.written("ID"), self.notation("ID"), nulls if self.nonmem else ())

    def problems(self, wrong: Bools, name: str, cause: str, hint: str) -> Iterator[Diagnostic]:
        """`{}` in the cause stands for the cell's text."""
        return each(wrong, lambda record: self._problem(record, name, cause, hint))

    def unreadable(self, wrong: Bools, name: str) -> Iterator[Diagnostic]:
        def describe(record: int) -> Diagnostic:
            cause, hint = self._explain(name, self.text(name, record))
            return self._problem(record, name, cause, hint)

        return each(wrong, describe)

    def _problem(self, record: int, name: str, cause: str, hint: str) -> Diagnostic:
        subject = self.text("ID", record) if self.has_id else ""
        cause = cause.replace("{}", repr(shortened(self.text(name, record))))
        return in_cell(self.named.sheet.place(self.rows[record]), subject, name, cause, hint)

    def _explain(self, name: str, text: str) -> tuple[str, str]:
        plain = "{} is not a number"
        overflows = is_number(text) and isinf(float(text.replace(",", ".")))
        if text.upper().lstrip("+-").startswith("INF") or overflows:
            return "{} is not a finite number", "correct it, or leave the row out with IGNORE"
        if self.nonmem and ('"' in text or ";" in text):
            cause = "quoted" if '"' in text else "split by semicolons"
            hint = f"save the file with commas and no quotes, {OR_BY_HEADER}"
            return f"{{}} is {cause}, which $INPUT does not read", hint
        if is_number(text.replace(",", "").replace(".", "")) and set(text) & set(",."):
            hint = "use one decimal mark throughout the file, and no thousands separators"
            return "{} is ambiguous: its mark may start the decimals or separate thousands", hint
        if self.named.positions.get(text.upper()) == self.named.positions[name]:
            return plain, "IGNORE=@ in $DATA skips a header"
        if self.nonmem:
            return plain, "write . for a null, leave the row out with IGNORE, or DROP the column"
        return plain, "write a plain number or leave the cell empty; IGNORE=(...) leaves rows out"
