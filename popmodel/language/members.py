"""Who perceives the hidden state, in which states, and which records are theirs."""

from dataclasses import dataclass, field

from popmodel.language.options import (
    Option,
    Phrase,
    Vocabulary,
    by_name,
    is_name,
    read_phrases,
    sort_phrases,
)
from popmodel.language.records import Record
from popmodel.language.report import Report, suggestion
from popmodel.language.states import States, listed_states
from popmodel.language.syntax import elements, trimmed, visible
from popmodel.model.diagnostics import Span

_OPTIONS = Vocabulary(
    "PERCEPTION",
    used="STATES= MATRIX= LOGITS",
    hint="statements go on the lines below the record's name",
)


@dataclass
class Member:
    name: str
    span: Span
    states: States
    options: dict[str, Option] = field(default_factory=dict)
    code: list[Span] = field(default_factory=list)
    emission: list[Span] = field(default_factory=list)


def read_members(report: Report, records: list[Record], hidden: States) -> dict[str, Member]:
    members: dict[str, Member] = {}
    for record in records:
        own_line, below = record.split()
        phrases = read_phrases(report, "PERCEPTION", [own_line])
        if not phrases or phrases[0].value or not is_name(phrases[0].key.text):
            report.damage("PERCEPTION")
            report.error(record.span, "$PERCEPTION needs a name", "write $PERCEPTION CHILD")
            continue
        name = phrases[0].key
        member = members.setdefault(name.text, Member(name.text, name.span, hidden))
        member.options |= by_name(sort_phrases(report, _OPTIONS, phrases[1:])[0])
        member.code.append(below)
    for member in members.values():
        if option := member.options.get("STATES"):
            names = [Phrase(node, None) for node in elements(option.value)]
            member.states = listed_states(report, "PERCEPTION", names, option.span)
    return members


def share_emissions(
    report: Report, records: list[Record], members: dict[str, Member]
) -> list[Span]:
    """Give each member the records that name it, and return the code of the others."""
    common = []
    for record in records:
        own_line, below = record.split()
        word = trimmed(own_line)
        if word is None or not (name := visible(word)).isidentifier():
            common.append(record.body)
        elif name in members:
            members[name].emission.append(below)
        else:
            if report.intact("PERCEPTION"):
                hint = suggestion(name, members, f"add $PERCEPTION {word.text}")
                report.error(word, f"there is no $PERCEPTION {word.text}", hint)
            report.damage("EMISSION", "PMATRIX")
    return common
