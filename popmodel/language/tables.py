"""`$TABLE`: what to list, and how to write it."""

import re
from functools import partial
from pathlib import PureWindowsPath
from typing import Literal

from popmodel.language.expressions import number
from popmodel.language.options import (
    Option,
    Phrase,
    Vocabulary,
    by_name,
    count,
    is_name,
    last_of,
    read_phrases,
    sort_phrases,
)
from popmodel.language.ranges import listed_numbers
from popmodel.language.records import Record
from popmodel.language.report import mistake
from popmodel.language.scope import Scope
from popmodel.language.syntax import Node, read, unquoted, visible
from popmodel.model.data_spec import DataSpec
from popmodel.model.diagnostics import Span
from popmodel.model.expressions import Column, Eta, Expression, Variable
from popmodel.model.model import DIAGNOSTICS, Table

Item = tuple[str, Expression | str]

_OPTIONS = Vocabulary(
    "TABLE",
    used="""FILE= FORMAT= APPEND NOAPPEND NOHEADER ONEHEADER|ONEHEADERALL|ONEHEADERPERFILE NOTITLE
        NOLABEL FIRSTONLY|FIRSTRECORDONLY|FIRSTRECONLY LASTONLY|LASTRECORDONLY|LASTRECONLY
        FIRSTLASTONLY OMITTED ESAMPLE= SEED= WRESCHOL""",
    unused="""PRINT NOPRINT FORWARD NOFORWARD UNCONDITIONAL CONDITIONAL VARCALC= CLOCKSEED=
        RANMETHOD= PARAFILE= NOSUB= IDFORMAT= LFORMAT= RFORMAT= NPDTYPE= INTERPTYPE=""",
    refused="BY EXCLUDE_BY FIXEDETAS=",
)
_ROWS: dict[str | None, Literal["ALL", "FIRST", "LAST", "FIRSTLAST"]] = {
    None: "ALL",
    "FIRSTONLY": "FIRST",
    "LASTONLY": "LAST",
    "FIRSTLASTONLY": "FIRSTLAST",
}
_APPENDED = ("PRED", "RES", "WRES")
_FORMAT = re.compile(r"[ST,]?(\dP)?[EFG]\d\d?\.\d\d?(E\d)?", re.IGNORECASE)


def read_tables(
    scope: Scope, records: list[Record], data: DataSpec, has_y: bool
) -> tuple[Table, ...]:
    scope.record = "TABLE"
    tables: list[Table] = []
    headings = {item.name: item.synonym for item in data.inputs or () if item.synonym}
    layout = "s1PE11.4"  # A FORMAT lasts into the later tables.
    for record in records:
        phrases = read_phrases(scope.report, "TABLE", [record.body])
        found, listed = sort_phrases(scope.report, _OPTIONS, phrases, partial(_is_item, scope))
        options = by_name(found)
        items = _items(scope, listed, headings, has_y)
        if has_y and last_of(options, "APPEND", "NOAPPEND") != "NOAPPEND":
            items = [item for item in items if item[1] not in _APPENDED]
            items.append((headings.get("DV", "DV"), Column("DV", span=record.span)))
            items += [(name, name) for name in _APPENDED]
        if not (items or listed) and scope.report.intact("TABLE", "PRED"):
            scope.report.error(record.span, "this table lists nothing", "name columns or variables")
        file = None
        with scope.report.recover():
            file = _file(options["FILE"], tables) if "FILE" in options else None
        with scope.report.recover():
            layout = _format(options["FORMAT"]) if "FORMAT" in options else layout
        if "OMITTED" not in options:
            tables.append(_table(scope, items, file, layout, options, record.span))
    return tuple(tables)


def _table(
    scope: Scope,
    items: list[Item],
    file: str | None,
    layout: str,
    options: dict[str, Option],
    span: Span,
) -> Table:
    return Table(
        tuple(items),
        file,
        _ROWS[last_of(options, *filter(None, _ROWS))],
        title=not options.keys() & {"NOHEADER", "NOTITLE"},
        labels=not options.keys() & {"NOHEADER", "NOLABEL"},
        one_header="ONEHEADER" in options,
        format=layout,
        typical=tuple(
            k
            for k, (_, x) in enumerate(items)
            if isinstance(x, Variable) and x.name in scope.typical
        ),
        samples=count(scope.report, options.get("ESAMPLE"), 2),
        seed=count(scope.report, options.get("SEED")),
        cholesky="WRESCHOL" in options,
        span=span,
    )


def _is_known(scope: Scope, name: str) -> bool:
    return scope.names.is_variable(name, "TABLE") or scope.names.is_column(name)


def _is_item(scope: Scope, phrase: Phrase) -> bool:
    """A name such as FORM or COND is an item, though it also abbreviates an option."""
    meaning = _OPTIONS.find(phrase.word)
    if meaning is None or phrase.word in DIAGNOSTICS:
        return True
    if phrase.value or phrase.key.kind == "call":
        return False
    return _is_known(scope, phrase.word) or (meaning.valued and phrase.word != meaning.name)


def _items(
    scope: Scope, phrases: list[Phrase], headings: dict[str, str], has_y: bool
) -> list[Item]:
    items: list[Item] = []
    for phrase in phrases:
        with scope.report.recover():
            if phrase.key.kind == "call" and phrase.word == "ETAS":
                items += _etas(scope, phrase.key)
            elif phrase.value is None:
                heading, value = _item(scope, phrase.key, has_y)
                items.append((headings.get(heading, heading), value))
            else:
                items.append(_renamed(scope, phrase.key, phrase.value, has_y))
    return items


def _renamed(scope: Scope, source: Node, heading: Node, has_y: bool) -> Item:
    """`item=HEADING`, in either order."""
    if _names_item(scope, heading) and not _names_item(scope, source):
        source, heading = heading, source
    unknown = not _names_item(scope, source) and scope.report.intact("PRED")
    if unknown or not is_name(heading.text):
        raise _OPTIONS.unknown(source)
    return heading.text, _item(scope, source, has_y)[1]


def _names_item(scope: Scope, node: Node) -> bool:
    return node.kind == "call" or node.text in ("OBJI", *DIAGNOSTICS) or _is_known(scope, node.text)


def _item(scope: Scope, node: Node, has_y: bool) -> Item:
    name, span = node.text, node.span
    own = scope.names.is_variable(name, "TABLE")
    if not own and (
        name in _APPENDED or (name in ("OBJI", *DIAGNOSTICS) and not _is_known(scope, name))
    ):
        if name != "OBJI" and not has_y and scope.report.intact("PRED"):
            raise mistake(span, f"{name} needs a model with Y", "list a variable of $PRED")
        return name, name
    if not own and name == "ID":
        return name, Column(name, span=span)
    if not _is_known(scope, name) and (found := re.fullmatch(r"ETA?(\d+)", name)):
        parts = (node._replace(text="ETA"), node._replace(kind="NUMBER", text=found[1]))
        return name, number(scope, Node("call", parts, "", span))
    if not _is_known(scope, name) and re.fullmatch(r"(G|HH?)\d{1,3}1", name):
        scope.report.unsupported(span, "listing the derivatives G and H")
        return name, name
    if node.kind != "call" and not is_name(name):
        raise mistake(span, f"{span.text} cannot be listed", "name a column or a variable")
    value = number(
        scope, scope.arrays.rewrite(scope.abbreviations.rewrite(read("expression", span)))
    )
    heading = "".join(visible(span).split())
    return re.sub(r"^ETA\((\d+)\)$", r"ETA\1", heading), value


def _etas(scope: Scope, node: Node) -> list[Item]:
    """`ETAS(1:LAST)`, `ETAS(1 TO 9 BY 2)` or `ETAS(1,3)`."""
    if not scope.report.intact("OMEGA"):
        return []
    last = scope.numberings["ETA"].count
    numbers = listed_numbers(visible(node.parts[1].span)[1:-1], last)
    if numbers is None:
        raise mistake(node.span, "this is no range of ETAs", "write ETAS(1:LAST) or ETAS(1,3)")
    if not 1 <= min(numbers) <= max(numbers) <= last:
        hint = f"$OMEGA stops at ETA({last})" if last else "the model has no $OMEGA"
        raise mistake(node.span, "this range has ETAs without a variance", hint)
    scope.expand(len(numbers), node.span)
    return [(f"ETA{k}", Eta(k, span=node.span)) for k in numbers]


def _file(option: Option, earlier: list[Table]) -> str:
    path = PureWindowsPath(unquoted(option.value))  # Takes both kinds of slash.
    file, span = path.as_posix(), option.value.span
    if path.anchor or ".." in path.parts or not path.name or not file.isprintable():
        hint = "give a plain name, such as FILE=sdtab1"
        raise mistake(span, "a table's file must be inside the run's folder", hint)
    if any(table.file and table.file.lower() == file.lower() for table in earlier):
        raise mistake(span, f"an earlier table is also written to {file}", "give each its own FILE")
    return file


def _format(option: Option) -> str:
    text = unquoted(option.value)
    if not _FORMAT.fullmatch(text):
        hint = "give a separator (s, t or a comma) and a Fortran format: s1PE11.4 or ,F10.3"
        raise mistake(option.value.span, f"FORMAT cannot be {text}", hint)
    return text[0].lower() + text[1:].upper() if text[0] in "sStT," else "s" + text.upper()
