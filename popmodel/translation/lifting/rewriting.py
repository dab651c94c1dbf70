"""Puts a lift in the place of the code that it was found in."""

import re
from collections.abc import Iterator

from popmodel.language.records import ABBREVIATED_CODE, Record, spelled_out
from popmodel.language.syntax import visible, within
from popmodel.model.diagnostics import Span
from popmodel.model.model import DIAGNOSTICS, Model
from popmodel.translation import editing
from popmodel.translation.editing import Edit, inserting, line_end, removing_word, written
from popmodel.translation.lifting.code import Code
from popmodel.translation.lifting.lift import Lift
from popmodel.translation.lifting.pruning import Pruning, removals
from popmodel.translation.lifting.records import Records

_MEANINGS = ("LIKELIHOOD", "-2LL", "-2LOGLIKELIHOOD", "-2LLIKELIHOOD")
_SAMPLING = ("SAEM", "IMP", "GIBBS")


def rewritten(code: Code, lift: Lift) -> tuple[str, list[str]]:
    """The model's new text, and notes on what it has lost."""
    model, pruning, records = code.model, Pruning(code, lift), editing.records_of(code.model)
    added = "\n".join(Records(code, lift, pruning).text()) + "\n"
    fates = pruning.fates(set(re.findall(r"\w+(?:\(\d+(?:,\d+)?\))?|\w+", added)))
    blocks = [record for name in ABBREVIATED_CODE for record in records[name]]
    last = max(map(written, blocks), key=lambda span: span.end)
    edits = [edit for record in blocks for edit in removals(record, fates, lift.dissolves)]
    edits.append(inserting(line_end(last), f"\n{added}\n"))
    unlisted = [x for record in records["TABLE"] for x in _unlisted(model, record, pruning)]
    edits += map(removing_word, unlisted)
    edits += _steps(model, records["ESTIMATION"], records["COVARIANCE"], pruning.keeps_y)
    edits += _without_compartments(model, lift) if lift.dissolves else ()
    text = _tightened(editing.edited(model.source.text, edits))
    return text, list(_notes(lift, pruning, unlisted))


def _words(record: Record) -> Iterator[tuple[str, Span]]:
    """The options and items that stand by themselves."""
    for found in re.finditer(r"(?<![^\s,])(?<!= )[-\w]+(?![^\s,])(?!\s*=)", visible(record.body)):
        yield found[0], within(record.body, *found.span())


def _unlisted(model: Model, table: Record, pruning: Pruning) -> list[Span]:
    own = {*pruning.remaining_names(), *(item.name for item in model.data.inputs or ())}
    gone = pruning.gone | (set() if pruning.keeps_y else set(DIAGNOSTICS) - own)
    return [span for word, span in _words(table) if word in gone]


def _steps(
    model: Model, steps: list[Record], covariances: list[Record], keeps_y: bool
) -> Iterator[Edit]:
    sampling = all(step.method in _SAMPLING for step in model.estimation)
    needless = [*(() if keeps_y else _MEANINGS), *(("LAPLACIAN", "LAPLACE") if sampling else ())]
    for record in steps:
        yield from (
            removing_word(span) for word, span in _words(record) if spelled_out(word, needless)
        )
    classical = model.estimation and model.estimation[-1].method not in (*_SAMPLING, "ITS")
    if classical and model.covariance and not (model.covariance.matrix or model.priors):
        # The sandwich is the default only in a file that NONMEM could run.
        yield inserting(written(covariances[0]).end, " MATRIX=RSR")


def _without_compartments(model: Model, lift: Lift) -> Iterator[Edit]:
    records = editing.records_of(model)
    for name in ("SUBROUTINES", "MODEL", "TOL", "DES"):
        yield from (editing.removing_lines(written(record)) for record in records[name])
    for record in (*records["PK"], *records["ERROR"]):
        yield editing.replacing(record.span, "$PRED")
    if lift.ignored:
        yield inserting(written(records["DATA"][-1]).end, f" IGNORE=({', '.join(lift.ignored)})")


def _tightened(text: str) -> str:
    """Without the empty records and the runs of empty lines that removals leave."""
    text = re.sub(r"(?im)^[ \t]*\$PRED\s*\n(?=[ \t]*\$)", "\n", text)
    text = re.sub(r"(?i)\bIF *\((.*)\) *THEN\s*\n[ \t]*ELSE[ \t]*\n", _inverted, text)
    return re.sub(r"\n(?:[ \t]*\n){2,}", "\n\n", text)


def _inverted(found: re.Match[str]) -> str:
    """An IF of which only the ELSE is left."""
    simple = re.fullmatch(r"(?i)(\w+ *)(?:\.EQ\.|==)( *\d+)", found[1])
    return f"IF ({f'{simple[1]}.NE.{simple[2]}' if simple else f'.NOT. ({found[1]})'}) THEN\n"


def _notes(lift: Lift, pruning: Pruning, unlisted: list[Span]) -> Iterator[str]:
    if lost := pruning.lost_columns:
        yield f"The simulation code that set {', '.join(lost)} gives way to $EMISSION."
    if unlisted:
        names = ", ".join(dict.fromkeys(span.text for span in unlisted))
        yield f"Tables no longer list {names}, which the model does not compute any more."
    if lift.ignored:
        yield "$DATA now leaves out the records that filled or reset the compartments."
