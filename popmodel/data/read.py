"""A model's data, from a file or a DataFrame to a checked `Dataset`."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from popmodel.data.checks import check
from popmodel.data.clock import elapsed
from popmodel.data.columns import (
    bad_ids,
    date_column,
    missing_cells,
    read_columns,
    unreadable_cells,
)
from popmodel.data.dataset import Dataset
from popmodel.data.filters import kept
from popmodel.data.misreads import labels
from popmodel.data.naming import Named, header_names, named
from popmodel.data.needs import Needs, needs
from popmodel.data.origin import Origin
from popmodel.data.records import Records
from popmodel.data.source import Data, load
from popmodel.data.subjects import Subjects
from popmodel.model.arrays import Bools, Floats
from popmodel.model.data_spec import DataSpec
from popmodel.model.diagnostics import Diagnostic, InputError, refuse
from popmodel.model.model import Model


def header(spec: DataSpec, folder: Path | None, data: Data = None) -> Collection[str]:
    """The names that a model can use for the data's columns, in upper case."""
    if spec.inputs is None:
        return header_names(load(spec, folder, data), spec)
    return labels(*(item for item in spec.inputs if not item.dropped))


def read(model: Model, data: Data = None) -> Dataset:
    """Read and check a model's data. `data` replaces the file of `$DATA` and keeps its options."""
    spec, wanted = model.data, needs(model)
    loaded = load(spec, model.path.parent if model.path else None, data)
    records = _records(named(loaded, spec, wanted), spec, wanted)
    dataset = _dataset(records, wanted, loaded.digest)
    refuse(check(model, dataset, wanted.events))
    return dataset


def _records(table: Named, spec: DataSpec, wanted: Needs) -> Records:
    sheet, nonmem = table.sheet, spec.inputs is not None
    if not len(sheet.lines):
        hint = f"IGNORE={spec.ignore_character} may leave out every row"
        hint = hint if nonmem and spec.ignore_character else "there must be rows below the header"
        raise InputError(Diagnostic(sheet.name, "the data have no records", hint))
    records = Records(table, np.arange(len(sheet.lines)), spec, wanted.observed)
    filtered = [condition.column for condition in spec.filters]
    records = kept(records.with_decimal_mark(filtered) if filtered else records)
    if not len(records.rows):
        hint = ".EQ. and .NE. compare text, so 1 is not 1.0; .EQN. and .NEN. compare numbers"
        hint = hint if nonmem and spec.filters else "check IGNORE, ACCEPT and RECORDS"
        raise InputError(Diagnostic(spec.span or sheet.name, "$DATA leaves out every row", hint))
    # Rows that were left out have no say in how the others are read.
    return records.with_decimal_mark(())


def _dataset(records: Records, wanted: Needs, digest: str) -> Dataset:
    table, subjects, date = records.named, records.subjects(), date_column(records)
    cells, on_clock = read_columns(records)
    columns = {name: cells[name] for name in table.used if name in cells}
    observable = _observable(columns, wanted, len(records.rows))
    refuse(
        (
            *bad_ids(records, subjects, wanted),
            *unreadable_cells(records, cells),
            *missing_cells(records, columns, wanted, observable),
        )
    )
    ids = _id_column(subjects)
    columns = {"ID": ids, **columns} if records.has_id else columns
    implied = {"ID": ids, **_implied_events(columns, wanted, observable)}
    dataset = Dataset(
        table.sheet.name,
        digest,
        implied | columns,
        subjects.starts,
        subjects.ids,
        table.sheet.lines[records.rows],
        observable,
        has_id=records.has_id,
        implied=frozenset(implied.keys() - columns.keys()),
        origin=Origin(
            table.sheet,
            records.rows,
            table.positions,
            records.decimal,
            table.positions[date] if date else None,
        ),
    )
    if not on_clock:
        return dataset
    days = cells[date] - cells[date][0] if date else 0
    time = elapsed(24 * days + columns["TIME"], dataset.restarts)
    return replace(dataset, columns={**dataset.columns, "TIME": time})


def _id_column(subjects: Subjects) -> Floats:
    numeric = np.isfinite(subjects.numbers).all()
    numbers = subjects.numbers if numeric else np.arange(1.0, len(subjects.ids) + 1)
    return np.repeat(numbers, np.diff(subjects.starts))


def _observable(columns: Mapping[str, Floats], wanted: Needs, records: int) -> Bools:
    observable = np.ones(records, dtype=bool)
    event = "EVID" if "EVID" in columns else "AMT"
    for name in columns.keys() & ({"MDV", event} if wanted.events else {"MDV"}):
        observable &= columns[name] == 0
    return observable


def _implied_events(
    columns: Mapping[str, Floats], wanted: Needs, observable: Bools
) -> dict[str, Floats]:
    """MDV and EVID as NM-TRAN would append them, when the data have events or the model asks."""
    has_events = wanted.events and not columns.keys().isdisjoint(("EVID", "AMT"))
    dose = ~observable & (columns.get("AMT", 0) != 0)
    implied = {"MDV": 1.0 * ~observable, "EVID": 2.0 * ~observable - dose}
    return {name: implied[name] for name in implied if has_events or name in wanted.required}
