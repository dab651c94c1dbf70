"""`$STATES`: the names of the hidden states."""

from dataclasses import dataclass

from popmodel.language import limits
from popmodel.language.options import Phrase, is_name, read_phrases
from popmodel.language.records import Record
from popmodel.language.report import Report, mistake, suggestion
from popmodel.language.syntax import Node, is_number, whole
from popmodel.model.diagnostics import Span

_USAGES = {
    "STATES": "write $STATES 3, or names: $STATES WELL ILL",
    "PERCEPTION": "write STATES=3, or names: STATES=(WELL, ILL)",
}


@dataclass(frozen=True)
class States:
    names: tuple[str, ...] = ("1",)
    known: bool = True  # If not, `$STATES` is wrong, and no use of a state can be judged.

    @property
    def numbers(self) -> tuple[int, ...]:
        return tuple(range(1, len(self.names) + 1))

    def number(self, node: Node) -> int:
        """The state that a name or a number stands for."""
        if node.text in self.names:
            return self.names.index(node.text) + 1
        if node.text in map(str, self.numbers):
            return int(node.text)
        if not self.known:
            return 1
        hint = f"the states are {', '.join(self.names)}"
        if node.kind == "NAME":
            hint = suggestion(node.text, self.names, hint)
        raise mistake(node.span, f"there is no state {node.span.text}", hint)


def read_states(report: Report, records: list[Record]) -> States:
    if not records:
        return States(known=report.intact("STATES"))
    phrases = read_phrases(report, "STATES", (record.body for record in records))
    return listed_states(report, "STATES", phrases, records[0].span)


def listed_states(report: Report, record: str, phrases: list[Phrase], span: Span) -> States:
    """A list of names, or the number of states."""
    names: list[str] = []
    usage = _USAGES[record]
    for phrase in phrases[: limits.STATES + 1]:
        with report.recover(record):
            word = phrase.key.text
            if len(phrases) == 1 and phrase.value is None and is_number(word):
                names += map(str, range(1, whole(phrase.key, 1, limits.STATES) + 1))
            elif phrase.value or not is_name(word):
                raise mistake(phrase.span, f"{phrase.span.text} cannot name a state", usage)
            elif word in names:
                raise mistake(phrase.span, f"two states are called {word}", "rename one")
            elif len(names) == limits.STATES:
                message = f"${record} is over the limit of {limits.STATES} states"
                raise mistake(phrase.span, message, "merge some of them")
            else:
                names.append(word)
    if not phrases and report.intact(record):
        report.damage(record)
        report.error(span, f"${record} names no states", usage)
    return States(tuple(names) or ("1",), report.intact(record))
