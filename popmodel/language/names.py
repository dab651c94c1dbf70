"""Decides what each bare name means: a variable, a column, a state or a supplied value."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal

from popmodel.language import icall
from popmodel.language.columns import Columns
from popmodel.language.lines import Line, every_line
from popmodel.language.report import Report, mistake
from popmodel.language.states import States
from popmodel.language.syntax import Node, descendants
from popmodel.model.diagnostics import InputError
from popmodel.model.expressions import Builtin, Column, Expression, Number, Variable

# The records whose code runs on each data record, in the order in which it runs.
PER_RECORD = ("PRED", "INITIAL", "TRANSITION", "PERCEPTION", "EMISSION")
# The records that see only parameters.
POPULATION = ("DERIVED", "PRIOR")
# The records whose variables each record can read.
_VISIBLE = {
    **{record: PER_RECORD[:count] for count, record in enumerate(PER_RECORD, 1)},
    "TABLE": PER_RECORD[:-1],
    "DERIVED": ("DERIVED",),
    "PRIOR": (),
}
_BUILTINS: dict[str, Literal["NEWIND", "ICALL", "IREP"]] = {
    "NEWIND": "NEWIND",
    "ICALL": "ICALL",
    "IREP": "IREP",
}
# Columns that have a meaning of their own even where the code does not read them.
_ROLES = ("ID", "TIME", "DV", "MDV", "EVID", "AMT")
# What NONMEM would supply, and what it would act on.
_SUPPLIED = (
    *("NIREC", "NDREC", "LIREC", "NEWL2", "NREP", "NPROB", "IPROB", "MIXNUM", "MIXEST"),
    *("S1IT", "S1NIT", "S1NUM", "S2IT", "S2NIT", "S2NUM"),
)
_OBEYED = ("YLO", "YUP", "CTLO", "CTUP", "PRED_IGNORE_DATA", "RPTO", "RPTON", "PRDFL", "SKIP_")


class Names:
    """`code` holds the lines of each record; `claimed` are names that must be columns.

    `states` are the hidden ones, and then each member's.
    """

    def __init__(
        self,
        report: Report,
        columns: Columns,
        states: Sequence[States],
        code: Mapping[str, list[Line]],
        claimed: Iterable[str],
    ) -> None:
        self._report, self._columns = report, columns
        self.states = states[0]  # Those that a name stands for in the record being resolved.
        self.continuous: set[str] = set()  # The records in which T is the time.
        self._state_names = {name for own in states for name in own.names}
        lines: dict[str, list[Line]] = {record: [] for record in _VISIBLE}
        for key, own in code.items():
            lines[key.split()[0]] += every_line(own)
        per_record = [line for record in PER_RECORD for line in lines[record]]
        self._data_items = {*claimed, *_data_items(columns, per_record)}
        self._assigned = {
            record: {name for line in own if (name := _target(line))}
            - (set() if record == "DERIVED" else self._data_items)
            - self._state_names
            for record, own in lines.items()
        }

    def assigned_in(self, record: str) -> set[str]:
        return self._assigned[record]

    def is_column(self, name: str) -> bool:
        return name in self._data_items or name in self._columns.names

    def is_variable(self, name: str, record: str) -> bool:
        return any(name in self._assigned[other] for other in _VISIBLE[record])

    def value(self, node: Node, record: str) -> Expression:
        """What a name means where `record` reads it."""
        name, span = node.text, node.span
        if name == "STATE" and record == "EMISSION":
            if self.is_variable(name, record):
                raise _ambiguous(node, "the hidden state", "a variable")
            return Builtin("STATE", span=span)
        if name == "T" and record in self.continuous:
            if self.is_variable(name, record) or self.is_column(name):
                other = "a column" if self.is_column(name) else "a variable"
                message = f"T is both the time within an interval and {other}"
                raise mistake(span, message, f"rename the {other[2:]}")
            return Builtin("T", span=span)
        if self.is_variable(name, record):
            return Variable(name, span=span)
        if name in self.states.names:
            if self.is_column(name) and record not in POPULATION:
                raise _ambiguous(node, "a state", "a column")
            return Number(float(self.states.number(node)), span=span)
        if record in POPULATION:
            hint = f"${record} reads only parameters, such as THETA(CL)"
            hint += ", and its own earlier names" if record == "DERIVED" else ""
            raise mistake(span, f"{name} is not known in ${record}", hint)
        if name in self._state_names and not self.is_column(name):
            hint = f"here the states are {', '.join(self.states.names)}"
            raise mistake(span, f"the state {name} has no number here", hint)
        if name in _BUILTINS:
            if self.is_column(name):
                raise _ambiguous(node, "a value that popmodel supplies", "a column")
            return Builtin(_BUILTINS[name], span=span)
        return self._column(node, record)

    def target(self, node: Node, record: str, calls: icall.Calls) -> Variable | Column:
        """What a name means where `record` assigns it."""
        name, span = node.text, node.span
        if name in self._state_names:
            raise mistake(span, f"{name} is a state, so it cannot be a variable", "rename one")
        if record == "DERIVED":
            return Variable(name, span=span)
        if name in _BUILTINS:
            raise mistake(span, f"{name} cannot be assigned", "popmodel supplies its value")
        if name in self._data_items:
            if record != "PRED" or not icall.only_simulating(calls):
                hint = "use a new name; only $PRED can change data, under IF (ICALL.EQ.4)"
                raise mistake(span, f"{name} is a data item, so it cannot be assigned", hint)
            return self._columns.column(name, span)
        if name in _OBEYED:
            self._report.unsupported(span, f"NONMEM's {name}")
        if name in ("Y", "F_FLAG") and record != "PRED":
            raise mistake(span, f"{name} can be assigned only in $PRED", "use another name here")
        if record == "EMISSION" and self.is_variable(name, "TABLE"):
            hint = "the variables of $EMISSION are its own, so use a new name"
            raise mistake(span, f"{name} is already assigned outside $EMISSION", hint)
        return Variable(name, span=span)

    def _column(self, node: Node, record: str) -> Column:
        name, span = node.text, node.span
        owner = next((other for other in PER_RECORD if name in self._assigned[other]), "")
        if owner:
            message = f"{name} is assigned in ${owner}, which ${record} cannot see"
            raise mistake(span, message, "assign it in $PRED")
        if not self.is_column(name):
            if name in _SUPPLIED and self._report.intact("PRED"):
                self._report.unsupported(span, f"NONMEM's {name}")
            elif self._columns.complete and self._report.intact("PRED", "ABBREVIATED", "STATES"):
                raise self._unknown(node, record)
        return Column(self._columns.names.get(name, name), span=span)

    def _unknown(self, node: Node, record: str) -> InputError:
        name = node.text
        variables = [known for other in _VISIBLE[record] for known in self._assigned[other]]
        hint = self._columns.hint(name, [*variables, *self.states.names, *_BUILTINS])
        if name == "STATE":
            hint = "the hidden state is visible only in $EMISSION"
        elif name == "T":
            hint = "T is visible only in $DES and $TRANSITION RATES; the record's time is TIME"
        elif name in self._assigned["DERIVED"]:
            hint = "the names of $DERIVED are reported with the estimates, and cannot be read"
        return mistake(node.span, f"{name} is neither a variable nor a column", hint)


def _ambiguous(node: Node, one: str, other: str) -> InputError:
    return mistake(node.span, f"{node.text} is both {one} and {other}", "rename one of them")


def _target(line: Line) -> str | None:
    match line.node:
        case Node("assign", (Node("NAME") as name, _)):
            return name.text
        case Node("subroutine", (Node("call", (_, _, Node("NAME") as name)),)):
            return name.text
    return None


def _data_items(columns: Columns, lines: list[Line]) -> Iterator[str]:
    """The names that are columns even if the code assigns them."""
    if columns.listed:
        yield from columns.names
        return
    yield from (name for name in _ROLES if name in columns.names)
    if not columns.complete:
        yield "DV"
    ordinary = {
        _target(line)
        for line in lines
        if not (line.node.kind == "assign" and icall.only_simulating(line.calls))
    }
    only_simulated = set(map(_target, lines)) - ordinary
    yield from (name for name in columns.names if name in only_simulated)
    for line in lines:
        if line.node.kind == "observe":
            observed = descendants(line.node.parts[-2])
            yield from (node.text for node in observed if node.kind == "NAME")
