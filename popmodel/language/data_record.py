"""`$DATA`: the file, which of its rows to read, and new names for its columns."""

import re
from dataclasses import replace
from typing import Literal, cast

from popmodel.language.options import (
    Option,
    Phrase,
    Vocabulary,
    is_name,
    read_phrases,
    sort_phrases,
)
from popmodel.language.records import Record
from popmodel.language.report import Report, mistake, suggestion
from popmodel.language.syntax import Node, is_number, read, real, unquoted, visible, whole
from popmodel.model.data_spec import DataSpec, Filter, InputItem, Translation

Operator = Literal["EQ", "NE", "EQN", "NEN", "LT", "LE", "GT", "GE"]

_OPTIONS = Vocabulary(
    "DATA",
    used="IGNORE= ACCEPT= NULL= RECORDS|NRECORDS|RECS|NRECS= BLANKOK TRANSLATE= LAST20=",
    unused="WIDE NOWIDE REWIND NOREWIND NOOPEN LRECL= FDATACSV NOFDATACSV",
    refused="CHECKOUT|CHECKDATA MISDAT= REPL= PRED_IGNORE_DATA",
    hint="put a path that holds blanks, commas or brackets in quotes",
)
_SYMBOLS = {"=": "EQ", "==": "EQ", "/=": "NE", "<": "LT", "<=": "LE", ">": "GT", ">=": "GE"}
_CHARACTER_HINTS = {
    "IGNORE": "conditions go in brackets: IGNORE=(DOSE.EQ.0)",
    "NULL": "it is what an empty field reads as, such as NULL=0",
}
_TRANSLATION = re.compile(r"(TIME|II)/(\d{1,9}(?:\.(\d{0,12}))?)(?:/(\d|1[0-2]))?")
_FIRST_SUBJECT = ("ID", "IR", "INDREC", "INDIVIDUALRECORD")


def read_data(
    report: Report, records: list[Record], inputs: tuple[InputItem, ...] | None
) -> DataSpec:
    phrases = read_phrases(report, "DATA", (record.body for record in records))
    spec = DataSpec(inputs=inputs)
    if phrases and _is_path(phrases[0]):
        path = phrases.pop(0).key
        spec = replace(spec, path=unquoted(path), span=path.span)
    options, operands = sort_phrases(report, _OPTIONS, phrases, _is_operand)
    for option in options:
        with report.recover("DATA"):
            spec = _with_option(report, spec, option)
    for phrase in operands:
        if phrase.value is None:
            report.unsupported(phrase.span, "a Fortran format in $DATA")
            continue
        with report.recover("DATA"):
            spec = _with_rename(spec, phrase, phrase.value)
    return spec


def _is_path(phrase: Phrase) -> bool:
    is_file = phrase.key.kind != "group" and phrase.value is None
    return is_file and not _OPTIONS.find(phrase.word)


def _is_operand(phrase: Phrase) -> bool:
    if phrase.value is None:
        return phrase.key.kind == "group"
    heading = phrase.value.kind == "STRING" or any(map(str.isalpha, phrase.value.text))
    return heading and is_name(phrase.key.text) and not _OPTIONS.find(phrase.word)


def _with_rename(spec: DataSpec, phrase: Phrase, heading: Node) -> DataSpec:
    name = phrase.word
    if spec.inputs is not None:
        hint = suggestion(name, _OPTIONS.meanings, "under $INPUT, name the columns there")
        raise mistake(phrase.key.span, f"$DATA has no option {name}", hint)
    if name in dict(spec.renames):
        raise mistake(phrase.span, f"two columns are renamed to {name}", "keep one")
    return replace(spec, renames=(*spec.renames, (name, unquoted(heading).upper())))


def _with_option(report: Report, spec: DataSpec, option: Option) -> DataSpec:
    match option.name:
        case "IGNORE" if option.value.kind != "group":
            character = _character(option)
            if spec.ignore_character not in (None, character):
                hint = "keep one; IGNORE=@ covers every row that starts with a letter"
                raise mistake(option.span, "$DATA can ignore only one character", hint)
            return replace(spec, ignore_character=character)
        case "IGNORE" | "ACCEPT":
            return _with_filters(report, spec, option)
        case "NULL":
            return replace(spec, null=_character(option))
        case "RECORDS" if option.value.text in _FIRST_SUBJECT:
            return replace(spec, records="ID")
        case "RECORDS":
            return replace(spec, records=whole(option.value, 1))
        case "TRANSLATE":
            return replace(spec, translations=_translations(option))
        case "LAST20":
            return replace(
                spec, last_20=-1 if real(option.value) < 0 else whole(option.value, 0, 99)
            )
        case _:
            return replace(spec, blank_ok=True)


def _translations(option: Option) -> tuple[Translation, ...]:
    translations = {}
    for part in "".join(visible(option.value.span).split()).strip("()").split(","):
        found = _TRANSLATION.fullmatch(part)
        if not found or not float(found[2]):
            hint = "write TRANSLATE=(TIME/24, II/24), or TIME/24/4 to keep four decimals"
            raise mistake(option.value.span, "TRANSLATE divides TIME or II by a number", hint)
        decimals = int(found[4] or 0) or len(found[3] or "") or 2
        translations[found[1]] = Translation(found[1], float(found[2]), decimals)
    return tuple(translations.values())


def _character(option: Option) -> str:
    character = unquoted(option.value)
    if len(character) != 1:
        hint = _CHARACTER_HINTS[option.name]
        raise mistake(option.value.span, f"{option.name} takes one character", hint)
    return character


def _with_filters(report: Report, spec: DataSpec, option: Option) -> DataSpec:
    accept = option.name == "ACCEPT"
    if spec.filters and accept != spec.accept:
        hint = "reverse the conditions of one"
        raise mistake(option.span, "IGNORE and ACCEPT lists cannot be combined", hint)
    filters = list(spec.filters)
    for node in read("filters", option.value.span).parts:
        with report.recover():
            filters.append(_filter(node, spec.inputs or ()))
    return replace(spec, filters=tuple(filters), accept=accept)


def _filter(node: Node, inputs: tuple[InputItem, ...]) -> Filter:
    name, *middle, last = node.parts
    written = middle[0].text if middle else "="
    operator = _SYMBOLS.get(written, written.strip("."))
    value = unquoted(last)
    if operator not in ("EQ", "NE") and not is_number(value):
        hint = "only .EQ. and .NE. compare text"
        raise mistake(last.span, f"{written} compares numbers, and {value} is none", hint)
    column = next((item.name for item in inputs if item.synonym == name.text), name.text)
    return Filter(column, cast(Operator, operator), value, span=node.span)
