"""Decides what each bare name means: a variable, a column, a state or a supplied value."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from popmodel.language import icall, reserved
from popmodel.language.arrays import HOMES, Arrays
from popmodel.language.columns import Columns
from popmodel.language.lines import Line, every_line
from popmodel.language.records import ABBREVIATED_CODE
from popmodel.language.report import Report, mistake
from popmodel.language.states import States
from popmodel.language.syntax import Node, descendants
from popmodel.model.diagnostics import InputError, Span
from popmodel.model.expressions import Builtin, Column, Expression, Number, Variable

# The records whose code runs on each data record, in the order in which it runs.
PER_RECORD = (*ABBREVIATED_CODE, "INITIAL", "TRANSITION", "PERCEPTION", "EMISSION")
# The records that see only parameters.
POPULATION = ("DERIVED", "PRIOR")
# The records whose variables each record can read.
_VISIBLE = {
    **{record: PER_RECORD[1:count] for count, record in enumerate(PER_RECORD, 1)},
    "MIX": ("MIX",),
    "TABLE": PER_RECORD[1:-1],
    "DERIVED": ("DERIVED",),
    "PRIOR": (),
}
# Columns that have a meaning of their own even where the code does not read them.
_ROLES = ("ID", "TIME", "DV", "MDV", "EVID", "AMT")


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
        arrays: Arrays,
    ) -> None:
        self._report, self._columns = report, columns
        self.states = states[0]  # Those that a name stands for in the record being resolved.
        self.continuous = {"DES"}  # The records in which T is the time.
        self.kinetic = self.mixed = False  # Whether the model has compartments, and `$MIX`.
        self._state_names = {name for own in states for name in own.names}
        lines: dict[str, list[Line]] = {record: [] for record in _VISIBLE}
        for key, own in code.items():
            lines[key.split()[0]] += every_line(own)
        per_record = [line for record in PER_RECORD for line in lines[record]]
        self._data_items = {*claimed, *_data_items(columns, per_record)}
        self._assigned = {
            record: _targets(own, arrays)
            - (set() if record == "DERIVED" else self._data_items)
            - self._state_names
            for record, own in lines.items()
        }

    def assigned_in(self, record: str) -> set[str]:
        return self._assigned[record]

    def is_column(self, name: str) -> bool:
        return name in self._data_items or name in self._columns.names

    def is_variable(self, name: str, record: str) -> bool:
        common = name.startswith("COM(") and record not in (*POPULATION, "MIX")
        visible = _VISIBLE["TABLE"] * common + _VISIBLE[record]
        return any(name in self._assigned[other] for other in visible)

    def variable(self, name: str, record: str, span: Span) -> Variable:
        """Those of `$MIX` are its own, even where another record uses their names."""
        apart = record == "MIX" and self.is_variable(name, "EMISSION")
        return Variable(f"MIX {name}" if apart else name, span=span)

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
        if self.is_variable(name, record) and not self._is_prediction(name, record):
            return self.variable(name, record, span)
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
        if name in (supplied := self._supplied(record)):
            if self.is_column(name):
                raise _ambiguous(node, "a value that popmodel supplies", "a column")
            return Builtin(supplied[name], span=span)
        return self._column(node, record)

    def target(self, node: Node, record: str, calls: icall.Calls) -> Variable | Column:
        """What a name means where `record` assigns it."""
        name, span = node.text, node.span
        if name in self._state_names:
            raise mistake(span, f"{name} is a state, so it cannot be a variable", "rename one")
        if record == "DERIVED":
            return Variable(name, span=span)
        if name != "F" and (name in self._supplied(record) or (name, record) == ("T", "DES")):
            raise mistake(span, f"{name} cannot be assigned", "popmodel supplies its value")
        if name in self._data_items:
            if record not in ("PRED", "PK", "ERROR") or not icall.only_simulating(calls):
                where = "$PK and $ERROR" if self.kinetic else "$PRED"
                hint = f"use a new name; only {where} can change data, under IF (ICALL.EQ.4)"
                raise mistake(span, f"{name} is a data item, so it cannot be assigned", hint)
            return self._columns.column(name, span)
        self._check_reserved(node, record)
        if record == "EMISSION" and self.is_variable(name, "TABLE"):
            hint = "the variables of $EMISSION are its own, so use a new name"
            raise mistake(span, f"{name} is already assigned outside $EMISSION", hint)
        return self.variable(name, record, span)

    def _check_reserved(self, node: Node, record: str) -> None:
        name, last = node.text, "ERROR" if self.kinetic else "PRED"
        if name in reserved.NOT_OBEYED or (record == "PK" and name in reserved.NOT_OBEYED_IN_PK):
            self._report.unsupported(node.span, f"NONMEM's {name}")
        if name in reserved.UNUSED:
            self._report.note_unused(f"${record} {name}")
        home = HOMES.get(name.partition("(")[0], record) if "(" in name and self.kinetic else record
        home = last if name in ("Y", "F_FLAG") else home
        if home != record:
            message = f"{name} can be assigned only in ${home}"
            raise mistake(node.span, message, "use another name here")

    def _is_prediction(self, name: str, record: str) -> bool:
        """From `$ERROR` on, F is the scaled amount, whatever `$PK` calls F."""
        later = [other for other in _VISIBLE[record] if other not in ("PK", "DES")]
        supplied = name == "F" and name in self._supplied(record)
        return supplied and not any(name in self._assigned[other] for other in later)

    def _supplied(self, record: str) -> dict[str, reserved.Supplied]:
        supplied = reserved.BUILTINS | (reserved.OF_MIXTURES if self.mixed else {})
        if record == "MIX":
            return {"ICALL": "ICALL"}
        if self.kinetic and record == "PK":
            supplied["A_0FLG"] = "A_0FLG"
        elif self.kinetic and record != "DES":
            supplied["F"] = "F"
        return supplied

    def _column(self, node: Node, record: str) -> Column | Number:
        name, span = node.text, node.span
        owner = next((other for other in PER_RECORD if name in self._assigned[other]), "")
        if owner:
            message = f"{name} is assigned in ${owner}, which ${record} cannot see"
            first = "MIX" if record == "MIX" else "PK" if self.kinetic else "PRED"
            raise mistake(span, message, f"assign it in ${first}")
        if not self.is_column(name) and name not in reserved.COUNTERS:
            if name in reserved.CONSTANTS:
                return Number(reserved.CONSTANTS[name], span=span)
            certain = self._columns.complete or "(" in name or name in reserved.OF_MIXTURES
            if name in reserved.NOT_SUPPLIED:
                self._report.unsupported(span, f"NONMEM's {name}")
            elif certain and self._report.intact("PRED", "ABBREVIATED", "STATES"):
                raise self._unknown(node, record)
        return Column(self._columns.names.get(name, name), span=span)

    def _unknown(self, node: Node, record: str) -> InputError:
        name = node.text
        variables = [known for other in _VISIBLE[record] for known in self._assigned[other]]
        hint = self._columns.hint(name, [*variables, *self.states.names, *reserved.BUILTINS])
        if "(" in name:
            if not self._report.whole_code(*PER_RECORD):
                return InputError()
            return mistake(node.span, f"{name} is never assigned", "assign it before it is used")
        if name in reserved.OF_MIXTURES:
            hint = "it is the number of a subpopulation, in the records that follow $MIX"
        elif name == "STATE":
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


def _targets(lines: list[Line], arrays: Arrays) -> set[str]:
    """A computed index can assign any element of its array."""
    lefts = (line.node.parts[0] for line in lines if line.node.kind == "assign")
    indexed = {left.parts[0].text for left in lefts if arrays.owns(left)}
    return set(filter(None, map(_target, lines))).union(*map(arrays.elements, indexed))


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
