"""`$INPUT`: the names of the data file's columns, by position."""

from dataclasses import replace

from popmodel.language.options import Phrase, is_name, read_phrases
from popmodel.language.records import Record
from popmodel.language.report import Report, mistake
from popmodel.model.data_spec import InputItem

_RESERVED = (
    *("ID", "L1", "L2", "DV", "MDV", "TIME", "DATE", "DAT1", "DAT2", "DAT3", "EVID", "AMT"),
    *("RATE", "SS", "II", "ADDL", "CMT", "PCMT", "CALL", "CONT", "RAW_", "MRG_", "RPT_"),
)
_UNSUPPORTED = ("RAW_", "MRG_", "RPT_")
_DROP = ("DROP", "SKIP")


def read_inputs(report: Report, records: list[Record]) -> tuple[InputItem, ...] | None:
    if not records:
        return None
    items = []
    for phrase in read_phrases(report, "INPUT", (record.body for record in records)):
        with report.recover("INPUT"):
            items.append(_item(phrase))
    if not items and report.intact("INPUT"):
        report.damage("INPUT")
        report.error(records[0].span, "$INPUT names no columns", "leave it out to use the header")
    _check(report, [item for item in items if not item.dropped])
    return tuple(_as_id(item) if item.name == "L1" else item for item in items)


def _item(phrase: Phrase) -> InputItem:
    sides = [side for side in phrase if side is not None]
    names = list(dict.fromkeys(side.text for side in sides if side.text not in _DROP))
    if any(side.text in _DROP for side in sides):
        return InputItem("".join(names), dropped=True, span=phrase.span)
    for side in sides:
        if not is_name(side.text):
            hint = "a name is a letter, then letters, digits or _"
            raise mistake(side.span, f"{side.span.text} cannot name a column", hint)
    if len(names) == 1:
        return InputItem(names[0], span=phrase.span)
    reserved = [name for name in _RESERVED if name in names]
    if len(reserved) != 1 and reserved != ["ID", "L1"]:
        hint = "one side must be a reserved name, such as DV or TIME, and the other your own"
        raise mistake(phrase.span, f"{names[0]} and {names[1]} cannot be synonyms", hint)
    names.remove(reserved[0])
    return InputItem(reserved[0], names[0], span=phrase.span)


def _as_id(item: InputItem) -> InputItem:
    return item if item.dropped else replace(item, name="ID", synonym=item.synonym or "L1")


def _check(report: Report, kept: list[InputItem]) -> None:
    seen: set[str] = set()
    for item in kept:
        if item.name in _UNSUPPORTED:
            report.unsupported(item.span, f"the data item {item.name}")
        if item.name == "L1" and any("ID" in (other.name, other.synonym) for other in kept):
            report.unsupported(item.span, "an L1 column beside ID", "call the subjects' column ID")
        for name in filter(None, (item.name, item.synonym)):
            if name in seen:
                hint = f"rename one, or write {name}=DROP"
                report.error(item.span, f"two columns are called {name}", hint)
            seen.add(name)
