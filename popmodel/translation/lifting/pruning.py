"""Which statements a lift makes needless, and their removal from the text."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import fields
from typing import NamedTuple

from popmodel.language import flow
from popmodel.language.lines import statement_spans
from popmodel.language.records import Record
from popmodel.language.syntax import visible
from popmodel.model import expressions as e
from popmodel.model import statements as s
from popmodel.model.diagnostics import Span
from popmodel.model.model import Model
from popmodel.translation.editing import Edit, comments_in, removing_lines
from popmodel.translation.lifting.code import Code, is_simulation
from popmodel.translation.lifting.lift import Lift

_OUTCOME = {"Y", "F_FLAG"}
_COMPARTMENTS = "the compartments"  # Stands for all that only they supply.


class _Use(NamedTuple):
    """A simple statement, with all that it and the conditions around it read."""

    statement: s.Statement
    target: str
    inputs: frozenset[str]
    block: int  # Tells the simulation blocks apart; 0 outside them.


class Pruning:
    def __init__(self, code: Code, lift: Lift) -> None:
        self._code, self._lift = code, lift
        self._uses = list(_uses(code, code.model.code))
        self._analysis = [use for use in self._uses if not use.block]
        self._others = code.dataset.observable & ~lift.rows
        self.keeps_y = bool(self._others.any())
        self.gone = self._downstream() | (set() if self.keeps_y else _OUTCOME)
        observed = {x.data.key for one in lift.emissions for x in one.density.columns} | {"DV"}
        blocks = {x.block for x in self._uses if x.target in observed or x.inputs & self.gone}
        self._drawing = [use for use in self._uses if use.block in blocks - {0}]

    @property
    def lost_columns(self) -> list[str]:
        """Those that the simulation code set."""
        targets = (x.statement.target for x in self._drawing if isinstance(x.statement, s.Assign))
        return list(dict.fromkeys(x.name for x in targets if isinstance(x, e.Column)))

    def remaining_names(self) -> set[str]:
        return {use.target for use in self._uses if use not in self._drawing} - self.gone

    def fates(self, wanted: set[str]) -> list[tuple[Span, bool]]:
        """Each simple statement, and whether it goes. `wanted` is what the new records read."""
        model, doomed = self._code.model, [x for x in self._uses if self._is_doomed(x)]
        served = _upstream({name for use in doomed for name in use.inputs}, self._analysis)
        left = [use for use in self._uses if use not in doomed]
        roots = wanted | _OUTCOME | _names(tuple(table.items for table in model.tables))
        roots |= set() if self._lift.dissolves else _kinetic_names(model)
        roots |= {x.target for x in left if x.target not in served or x.block}
        live = _upstream(roots, left)
        return [(x.statement.span, x in doomed or x.target not in live) for x in self._uses]

    def _downstream(self) -> set[str]:
        kinetics, gone = self._code.model.kinetics, set(self._lift.forward)
        if kinetics and self._lift.dissolves:
            gone |= {_COMPARTMENTS, *(x.name for x in flow.targets(kinetics.des))}
            gone |= {x.target for x in self._uses if re.match(r"A_0\(", x.target)}
        while (
            more := {x.target for x in self._analysis if x.inputs & gone} - gone - _OUTCOME - {""}
        ):
            gone |= more
        return gone

    def _is_doomed(self, use: _Use) -> bool:
        if use.target in self.gone or use.inputs & self.gone or use in self._drawing:
            return True
        reached = self._code.reached.get(id(use.statement))
        if use.target not in _OUTCOME or reached is None:
            return False
        return not self._code.on_data(reached)[self._others].any()


def _uses(
    code: Code, block: s.Block, inputs: frozenset[str] = frozenset(), simulation: int = 0
) -> Iterator[_Use]:
    for statement in block:
        read = inputs | _names(flow.operands(statement))
        if isinstance(statement, s.If | s.While):
            for branch in filter(None, flow.branches(statement)):
                opens = isinstance(statement, s.If) and is_simulation(statement)
                own = id(statement) if opens and id(branch[0]) not in code.reached else 0
                yield from _uses(code, branch, read, simulation or own)
        else:
            target = statement.target.name if isinstance(statement, s.Assign | s.Random) else ""
            yield _Use(statement, target, read, simulation)


def _names(*roots: object) -> set[str]:
    found = {x.name for x in flow.variables(*roots)}
    for node in s.walk(*roots):
        if isinstance(node, e.Amount) or (
            isinstance(node, e.Builtin) and node.name in ("F", "A_0FLG")
        ):
            found.add(_COMPARTMENTS)
    return found


def _kinetic_names(model: Model) -> set[str]:
    if (kinetics := model.kinetics) is None:
        return set()
    given = [getattr(part, x.name) for part in kinetics.compartments for x in fields(part)]
    given += (x.constant for x in kinetics.flows)
    return _names(*given, kinetics.derivatives, kinetics.model_times, kinetics.output_scale)


def _upstream(names: set[str], uses: Iterable[_Use]) -> set[str]:
    names, uses = set(names), list(uses)
    while more := {name for x in uses if x.target in names for name in x.inputs} - names:
        names |= more
    return names


def removals(record: Record, fates: list[tuple[Span, bool]], dissolves: bool) -> Iterator[Edit]:
    """The statements that go, the blocks that they leave empty, and the comments that head them."""
    lines = list(statement_spans(record.body))
    goes = _going(lines, fates, dissolves)
    for line in lines:
        if goes[line]:
            yield removing_lines(line)
    headings = [x for x in comments_in(record.body) if _stands_alone(x)]
    for heading in headings:
        below = [line for line in lines if line.start > heading.start]
        end = next(
            (x.start for x in headings if below and x.start > below[0].start), record.body.end
        )
        if below and all(goes[line] for line in below if line.start < end):
            yield removing_lines(heading)


def _stands_alone(comment: Span) -> bool:
    return not comment.source.text[comment.start - comment.column + 1 : comment.start].strip()


def _going(lines: list[Span], fates: list[tuple[Span, bool]], dissolves: bool) -> dict[Span, bool]:
    goes: dict[Span, bool] = {}
    opened: list[int] = []
    for k, line in enumerate(lines):
        text = visible(line)
        inside = [
            gone
            for x, gone in fates
            if x.source is line.source and line.start <= x.start < line.end
        ]
        goes[line] = all(inside) if inside else dissolves and bool(re.match(r"CALLFL|\(", text))
        if re.match(r"IF\b.*\bTHEN$|DO\s*WHILE\b", text, re.DOTALL):
            opened.append(k)
        elif re.fullmatch(r"END\s*(IF|DO)", text):
            _close(lines[opened.pop() : k + 1], goes)
    return goes


def _close(block: list[Span], goes: dict[Span, bool]) -> None:
    """Drops the branches at a block's end that hold nothing, and then the block if none is left."""
    kept = [line for line in block[1:-1] if not goes[line]]
    while kept and re.match(r"ELSE\s*(IF\b|$)", visible(kept[-1])):
        goes[kept.pop()] = True
    if not kept:
        goes[block[0]] = goes[block[-1]] = True
