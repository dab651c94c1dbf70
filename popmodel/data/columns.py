"""The kept records' cells as numbers, with what is wrong in them."""

from collections.abc import Iterator, Mapping
from functools import partial
from string import digits

import numpy as np

from popmodel.data.cells import NULLS, UNREADABLE, converted
from popmodel.data.clock import DATES, DECIMALS, calendar_day, day_count, hours
from popmodel.data.needs import EVENT_ITEMS, Needs
from popmodel.data.records import Records
from popmodel.data.subjects import TOTALS, Subjects, is_rounded
from popmodel.model.arrays import Bools, Floats
from popmodel.model.diagnostics import Diagnostic


def date_column(records: Records) -> str | None:
    if records.nonmem and "TIME" in records.named.used:
        return next((name for name in DATES if name in records.named.positions), None)
    return None


def read_columns(records: Records) -> tuple[dict[str, Floats], bool]:
    """Every column but the ID, and whether TIME is on the clock."""
    named, date = records.named, date_column(records)
    names = [name for name in (*named.used, *named.checked) if name not in ("ID", date)]
    columns = records.numbers(names)
    clocks: list[str] = [
        name for name in ("TIME", "II") if name in columns and np.isinf(columns[name]).any()
    ]
    divided = [translation.column for translation in records.spec.translations]
    for name in clocks if records.nonmem else ():
        values = converted(records.written(name), hours)
        columns[name] = values if name in ("TIME", *divided) else np.round(values, DECIMALS)
    if date:
        columns[date] = _days(records, date)
    null = records.spec.null
    filler = float(null) if null and null in digits and records.nonmem else 0.0
    for name, values in columns.items():
        if records.notation(name).missing == NULLS or name in EVENT_ITEMS:
            columns[name] = np.where(np.isnan(values), filler, values)
    return columns, records.nonmem and (date is not None or "TIME" in clocks)


def _days(records: Records, name: str) -> Floats:
    """Calendar dates if there are any, since a count of days can't be compared with them."""
    cells = records.written(name)
    counts = converted(cells, day_count)
    if np.isfinite(counts).all():
        return counts
    return converted(cells, partial(calendar_day, order=DATES[name], last_20=records.spec.last_20))


def unreadable_cells(records: Records, columns: Mapping[str, Floats]) -> Iterator[Diagnostic]:
    for name, values in columns.items():
        if name == date_column(records):
            hint = f"{name} is {'-'.join(DATES[name])}, or a count of days on every record"
            yield from records.problems(np.isinf(values), name, "{} is not a date", hint)
        else:
            yield from records.unreadable(np.isinf(values), name)


def missing_cells(
    records: Records, columns: Mapping[str, Floats], needs: Needs, observable: Bools
) -> Iterator[Diagnostic]:
    hint = "the model needs it here: fill it in, or leave the row out with IGNORE=({}.EQ.NA)"
    for name, values in columns.items():
        if name in (*needs.observed, "DV"):
            continue
        needed = name in (*needs.computed, "TIME") or observable & (name in needs.selectors)
        wrong = np.isnan(values) & needed
        yield from records.problems(wrong, name, "the value is missing", hint.format(name))


def bad_ids(records: Records, subjects: Subjects, needs: Needs) -> Iterator[Diagnostic]:
    if not records.has_id:
        return

    def problems(wrong: Bools, cause: str, hint: str) -> Iterator[Diagnostic]:
        return records.problems(subjects.first_records(wrong), "ID", cause, hint)

    missing, text = np.isnan(subjects.numbers), subjects.numbers == UNREADABLE
    yield from problems(missing, "the ID is missing", "every record needs its subject's ID")
    rounded = (subjects.numbers > 1e10) & ~text
    rounded[rounded] = [is_rounded(subjects.ids[at]) for at in np.flatnonzero(rounded)]
    hint = "subjects may have merged: export the IDs again, as text"
    yield from problems(rounded, "{} is a long ID that has been rounded", hint)
    if records.nonmem:
        yield from records.unreadable(subjects.first_records(text), "ID")
        return
    total = subjects.ids[-1].upper().rstrip(":") in TOTALS
    last = np.arange(len(subjects.ids)) == len(subjects.ids) - 1
    yield from problems(
        last & total, "{} looks like a summary row, not a subject", "delete the row"
    )
    if "ID" in needs.computed | needs.selectors:
        hint = "add a numeric column for the code to use"
        yield from problems(text, "{} is text, but the code computes with ID", hint)
    hint = "sort the file by ID and then TIME, or give different subjects different IDs"
    yield from problems(
        subjects.repeated & ~missing, "the ID comes back after other subjects", hint
    )
