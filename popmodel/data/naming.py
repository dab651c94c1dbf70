"""Opening the data as a sheet, and finding the column that each name stands for."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import pandas as pd

from popmodel.data.clock import DATES
from popmodel.data.frames import below_header, frame_sheet, without_comments
from popmodel.data.headed import headed_sheet
from popmodel.data.layout import Layout, find_layout
from popmodel.data.lines import Lines
from popmodel.data.misreads import Misread, labels, misordered
from popmodel.data.needs import EVENT_ITEMS, IMPLIED, Needs
from popmodel.data.positional import positional_sheet
from popmodel.data.problems import shortened
from popmodel.data.sheet import FrameSheet, Sheet
from popmodel.data.source import Loaded
from popmodel.model.data_spec import DataSpec, InputItem
from popmodel.model.diagnostics import Diagnostic, InputError, Span, refuse


@dataclass(frozen=True)
class Named:
    sheet: Sheet
    positions: Mapping[str, int]  # Of every name, synonyms and dropped columns included.
    used: Sequence[str]  # The columns that the model uses.
    checked: Sequence[str] = ()  # Others, in which NM-TRAN would refuse text.
    misreads: Sequence[Misread] = ()


def header_names(loaded: Loaded, spec: DataSpec) -> Collection[str]:
    if isinstance(loaded.content, Lines):
        headings = _layout(loaded.name, loaded.content, spec).headings
    else:
        headings = _frame_sheet(loaded, loaded.content, spec).headings
    return tuple(_renamed(loaded.name, headings, spec))


def named(loaded: Loaded, spec: DataSpec, needs: Needs) -> Named:
    if spec.inputs is None:
        return _by_header(loaded, spec, needs)
    return _by_input(loaded, spec, spec.inputs, needs)


def _by_header(loaded: Loaded, spec: DataSpec, needs: Needs) -> Named:
    name, content, ignore = loaded.name, loaded.content, spec.ignore_character
    sheet: Sheet
    if isinstance(content, Lines):
        sheet = headed_sheet(name, content, _layout(name, content, spec), ignore)
    else:
        sheet = without_comments(_frame_sheet(loaded, content, spec), ignore)
    places = _renamed(name, sheet.headings, spec)
    used = needs.among(places)
    absent = (*_absent(name, name, places, needs), *_unfiltered(name, places, spec))
    refuse((*absent, *_repeated(name, places, _asked(used, spec))))
    return Named(sheet, {label: found[0] for label, found in places.items()}, used)


def _by_input(loaded: Loaded, spec: DataSpec, inputs: Sequence[InputItem], needs: Needs) -> Named:
    name, content = loaded.name, loaded.content
    kept = [item.name for item in inputs if not item.dropped]
    # Where a dropped column and a kept one share a name, the kept one comes last and wins.
    items = sorted(enumerate(inputs), key=lambda pair: not pair[1].dropped)
    positions = {label: at for at, item in items for label in labels(item)}
    used = needs.among(kept)
    checked = [label for label in kept if label not in used and label not in DATES]
    refuse((*_absent(name, "$INPUT", kept, needs), *_unfiltered("$INPUT", positions, spec)))
    if isinstance(content, Lines):
        text, header, misreads = positional_sheet(name, content, spec, inputs)
        refuse(misordered(name, header, inputs, used))
        return Named(text, positions, used, checked, misreads)
    sheet = without_comments(_frame_sheet(loaded, content, spec), spec.ignore_character)
    return _by_name_if_possible(Named(sheet, positions, used, checked), spec, inputs)


def _by_name_if_possible(by_position: Named, spec: DataSpec, inputs: Sequence[InputItem]) -> Named:
    sheet, positions, used = by_position.sheet, by_position.positions, by_position.used
    name = sheet.name
    asked = [*_asked(used, spec), *(label for label in DATES if label in positions)]
    places = _renamed(name, sheet.headings, spec)
    # A synonym comes last and wins, because it says more about which column is meant.
    found = {
        key: hit for key, at in positions.items() for hit in labels(inputs[at]) if hit in places
    }
    if all(label in found for label in asked):
        refuse(_repeated(name, places, [found[label] for label in asked]))
        return Named(sheet, {label: places[hit][0] for label, hit in found.items()}, used)
    refuse(misordered(name, [heading.upper() for heading in sheet.headings], inputs, used))
    if len(sheet.headings) < len(inputs):
        lacking = ", ".join(label for label in asked if label not in found)
        message = f"there is no column {lacking}, and too few columns to follow $INPUT by position"
        raise InputError(Diagnostic(name, message, _listing(places)))
    return by_position


def _asked(used: Sequence[str], spec: DataSpec) -> list[str]:
    return [*used, *(condition.column for condition in spec.filters)]


def _known(spec: DataSpec) -> set[str]:
    """Names that mark a row as the header."""
    given = labels(*spec.inputs or ())
    return {"ID", "TIME", "DV", *EVENT_ITEMS, *given, *(old.upper() for _, old in spec.renames)}


def _layout(name: str, lines: Lines, spec: DataSpec) -> Layout:
    if layout := find_layout(lines, _known(spec)):
        return layout
    if not lines.text.strip():
        raise InputError(Diagnostic(name, "the file is empty", "it needs a header and records"))
    hint = "add a row of column names, or list the columns in $INPUT"
    raise InputError(Diagnostic(name, "the file has no header", hint))


def _frame_sheet(loaded: Loaded, frame: pd.DataFrame, spec: DataSpec) -> FrameSheet:
    sheet = frame_sheet(loaded.name, frame)
    return below_header(sheet, _known(spec)) if loaded.grid else sheet


def _renamed(name: str, headings: Sequence[str], spec: DataSpec) -> dict[str, list[int]]:
    """The positions that each name heads. A new name hides a column that already has it."""
    places: dict[str, list[int]] = {}
    for at, heading in enumerate(headings):
        if heading:
            places.setdefault(heading.upper(), []).append(at)
    renames = {new.upper(): old.upper() for new, old in spec.renames}
    refuse(
        _no_column(spec.span or name, name, old, places)
        for old in renames.values()
        if old not in places
    )
    others = {label: found for label, found in places.items() if label not in renames.values()}
    return others | {new: places[old] for new, old in renames.items()}


def _absent(name: str, owner: str, names: Collection[str], needs: Needs) -> Iterator[Diagnostic]:
    for label, span in needs.required.items():
        if label not in names and label not in IMPLIED:
            yield _no_column(span or name, owner, label, names)


def _unfiltered(owner: str, names: Collection[str], spec: DataSpec) -> Iterator[Diagnostic]:
    for condition in spec.filters:
        if condition.column not in names:
            yield _no_column(condition.span, owner, condition.column, names)


def _no_column(where: Span | str, owner: str, label: str, names: Collection[str]) -> Diagnostic:
    close = get_close_matches(label, names, n=1)
    hint = f"did you mean {close[0]}?" if close else _listing(names)
    return Diagnostic(where, f"{owner} has no column {label}", hint)


def _repeated(
    name: str, places: Mapping[str, list[int]], asked: Sequence[str]
) -> Iterator[Diagnostic]:
    for label in asked:
        if len(found := places.get(label, [])) > 1:
            message = f"columns {found[0] + 1} and {found[1] + 1} are both named {label}"
            yield Diagnostic(name, message, "rename or remove one of them")


def _listing(names: Collection[str]) -> str:
    shown = ", ".join(map(shortened, list(names)[:20])) + ", ..." * (len(names) > 20)
    return f"the columns are {shown}" if names else "the data have no named columns"
