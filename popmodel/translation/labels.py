"""Gives parameters their labels, in the records that declare them and wherever they are used."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from popmodel.language import flow
from popmodel.language.records import Record
from popmodel.language.syntax import Node, read
from popmodel.model.diagnostics import Span
from popmodel.model.expressions import Eps, Eta, Pick, Theta
from popmodel.model.model import Model
from popmodel.model.statements import walk
from popmodel.translation.editing import Edit, inserting, records_of
from popmodel.translation.label_words import from_code, from_comment

_KINDS: dict[str, type[Theta | Eta | Eps]] = {"THETA": Theta, "OMEGA": Eta, "SIGMA": Eps}
_NUMBERED = re.compile(r"(?:THETA|ETA|EPS|ERR)\s*\(\s*(\d+)\s*\)", re.IGNORECASE)
_COMMENT = re.compile(r"[^\d;\n]*?([^\S\n]*);(.*)")


class Slot(NamedTuple):
    """A THETA, or a row of OMEGA or SIGMA: its first and last value, if it has its own."""

    first: Span
    last: Span

    @property
    def comment(self) -> re.Match[str] | None:
        return _COMMENT.match(self.last.source.text, self.last.end)

    @property
    def stands_alone(self) -> bool:
        before = self.first.source.text[self.first.start - self.first.column + 1 : self.first.start]
        after = self.last.source.text[self.last.end :].partition("\n")[0].partition(";")[0]
        return re.fullmatch(r"\s*(\$\w+\s*)?", before) is not None and not re.search(r"\d", after)


def labelling(model: Model) -> tuple[list[Edit], int]:
    """The edits, and the number of new labels."""
    edits, count, records = list[Edit](), 0, records_of(model)
    for kind in _KINDS:
        slots = list(_slots(records[kind]))
        labels = _labels(model, kind, slots)
        width = max(map(len, labels.values()), default=0)
        for number, label in labels.items():
            if slot := slots[number - 1]:
                edits += _declared(slot, label, width)
        edits += _used(model, kind, labels)
        count += len(labels)
    return edits, count


def _labels(model: Model, kind: str, slots: Sequence[Slot | None]) -> dict[int, str]:
    parameters, fed = model.parameters, from_code(model)
    own = [theta.label for theta in parameters.thetas]
    if kind != "THETA":
        own = [label for block in parameters.blocks(kind) for label in block.labels]
    # A label would hide a variable of its name that serves as an index.
    indices = flow.variables(*(x.index for x in walk(model.code) if isinstance(x, Pick)))
    taken = {label.partition("[")[0] for label in own} | {x.name for x in indices}
    unlabelled = {
        k: x for k, (x, had) in enumerate(zip(slots, own, strict=False), 1) if x and not had
    }
    commented = {k: from_comment(x.comment[2])[0] for k, x in unlabelled.items() if x.comment}
    coded = {k: fed.get(_KINDS[kind](k, span=x.first), "") for k, x in unlabelled.items()}
    if not all(coded.values()):  # A label among bare values would seem to name them too.
        coded = {k: label for k, label in coded.items() if unlabelled[k].stands_alone}
    labels: dict[int, str] = {}
    for wishes in (commented, coded):
        counts = Counter(wishes.values())
        for number, label in wishes.items():
            if label and counts[label] == 1 and label not in taken and number not in labels:
                labels[number] = label
                taken.add(label)
    return labels


def _slots(records: Sequence[Record]) -> Iterator[Slot | None]:
    size = 1  # That of the last block, which SAME repeats.
    for record in records:
        parts = read("values", record.body).parts
        words = {x.text[:3]: 0 for x in parts if x.kind == "WORD"}
        options = words | dict(map(_option, parts))
        values = [slot for part in parts for slot in _values(part, record.name == "THETA")]
        size = options.get("BLO") or (size if "SAM" in options else 1)
        if "SAM" in options or "VAL" in options:
            yield from [None] * size * (options.get("SAM") or 1)
        elif "BLO" in options:
            rows = ((values[k * (k + 1) // 2], values[k * (k + 3) // 2]) for k in range(size))
            yield from (Slot(a.first, b.last) if a and b else None for a, b in rows)
        else:
            yield from values


def _option(node: Node) -> tuple[str, int]:
    if node.kind != "option":
        return "", 0
    size = node.parts[1].span.text.strip("() ")
    return node.parts[0].text[:3], int(size) if size.isdigit() else 1


def _values(node: Node, theta: bool) -> list[Slot | None]:
    """None for each value that shares its text with another."""
    match node.kind:
        case "NUMBER":
            return [Slot(node.span, node.span)]
        case "group":
            count = 1 if theta else sum(x.kind == "NUMBER" for x in node.parts)
            return [Slot(node.span, node.span)] if count == 1 else [None] * count
        case "repeat":
            return [None for _ in _values(node.parts[0], theta) * int(node.parts[1].text[1:])]
        case "vector":
            return [None for part in node.parts for _ in _values(part, theta)]
    return []


def _declared(slot: Slot, label: str, width: int) -> Iterator[Edit]:
    yield inserting(slot.first.start, f"{label:<{width * slot.stands_alone}} = ")
    if comment := slot.comment:
        found, rest = from_comment(comment[2])
        if found == label and rest != comment[2]:
            yield Edit(comment.start(1), comment.end(), f"{comment[1]}; {rest}" if rest else "")


def _used(model: Model, kind: str, labels: dict[int, str]) -> Iterator[Edit]:
    for node in walk(model.code, model.derived, model.priors):
        if isinstance(node, _KINDS[kind]) and node.span.source is model.source:
            found = _NUMBERED.fullmatch(node.span.text)
            if found and int(found[1]) == node.number and node.number in labels:
                start = node.span.start
                yield Edit(start + found.start(1), start + found.end(1), labels[node.number])
