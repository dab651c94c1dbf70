"""A model's data, from a file or a DataFrame to a checked `Dataset`."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from popmodel.data import events
from popmodel.data.checks import check
from popmodel.data.clock import DECIMALS, elapsed
from popmodel.data.columns import (
    bad_ids,
    date_column,
    missing_cells,
    read_columns,
    unreadable_cells,
)
from popmodel.data.dataset import Dataset
from popmodel.data.dosing import with_output_numbered
from popmodel.data.filters import kept
from popmodel.data.misreads import labels
from popmodel.data.naming import Named, header_names, named
from popmodel.data.needs import Needs, needs
from popmodel.data.origin import Origin
from popmodel.data.records import Records
from popmodel.data.source import Data, load
from popmodel.data.subjects import Subjects
from popmodel.model.arrays import Floats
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
    if model.kinetics:
        dataset = with_output_numbered(model.kinetics, dataset, wanted.computed | wanted.selectors)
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
    observable = events.observable(columns, wanted, len(records.rows))
    refuse(
        (
            *bad_ids(records, subjects, wanted),
            *unreadable_cells(records, cells),
            *missing_cells(records, columns, wanted, observable),
        )
    )
    ids = _id_column(subjects)
    columns = {"ID": ids, **columns} if records.has_id else columns
    implied = {"ID": ids, **events.implied_events(columns, wanted, len(ids))}
    implied |= events.counters(columns, wanted, subjects.starts)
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
    days = cells[date] - cells[date][0] if date else np.zeros(dataset.records)
    return _translated(dataset, records.spec, days if on_clock else None)


def _id_column(subjects: Subjects) -> Floats:
    numeric = np.isfinite(subjects.numbers).all()
    numbers = subjects.numbers if numeric else np.arange(1.0, len(subjects.ids) + 1)
    return np.repeat(numbers, np.diff(subjects.starts))


def _translated(dataset: Dataset, spec: DataSpec, days: Floats | None) -> Dataset:
    """With times on the clock as hours since the last restart, and then `$DATA TRANSLATE`."""
    columns = dict(dataset.columns)
    divided = {one.column: one for one in spec.translations if one.column in columns}
    if days is not None:
        hours = elapsed(24 * days + columns["TIME"], dataset.restarts)
        columns["TIME"] = hours if "TIME" in divided else np.round(hours, DECIMALS)
    for name, one in divided.items():
        columns[name] = np.round(columns[name] / one.divisor, one.decimals)
    # Data that are written out keep these as they were, so that they are not divided twice.
    origin = dataset.origin
    origin = origin and (replace(origin, date=None) if "TIME" in divided else origin)
    return replace(dataset, columns=columns, implied=dataset.implied.union(divided), origin=origin)
