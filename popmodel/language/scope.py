"""Everything that code can refer to, gathered before any of it is resolved."""

from dataclasses import dataclass, field
from functools import cached_property

from popmodel.language import limits
from popmodel.language.abbreviations import Abbreviations
from popmodel.language.arrays import Arrays
from popmodel.language.columns import Columns
from popmodel.language.matrices import Family
from popmodel.language.names import Names
from popmodel.language.report import Report, mistake, suggestion
from popmodel.language.states import States
from popmodel.language.syntax import Node
from popmodel.model.diagnostics import InputError, Span
from popmodel.model.expressions import Expression
from popmodel.model.parameters import Parameters, ThetaSpec
from popmodel.model.statements import Statement


class Numbering:
    """The numbers of one kind of parameter, by label."""

    def __init__(self, record: str, labels: list[str]) -> None:
        self.record = record
        self.count = len(labels)
        self.scalars: dict[str, int] = {}
        self.vectors: dict[str, list[int]] = {}
        for number, label in enumerate(labels, 1):
            name, bracket, _ = label.partition("[")
            if bracket:
                self.vectors.setdefault(name, []).append(number)
            elif label:
                self.scalars[label] = number


@dataclass
class Scope:
    report: Report
    columns: Columns
    perceived: States  # Where a move leads: to the hidden states, or to a member's.
    names: Names
    parameters: Parameters
    matrices: dict[str, Family]
    abbreviations: Abbreviations
    arrays: Arrays
    sources: tuple[bool, ...] = ()  # Whether each source of `$SIMULATION` is normal.
    kinds: dict[str, str] = field(default_factory=dict)  # Parameters that stand for others.
    appended: tuple[ThetaSpec, ...] = ()  # NWPRI's, which code can read as further THETAs.
    shares: tuple[Expression, ...] = ()  # Those of `$MIX`.
    opening: list[Statement] = field(default_factory=list)  # To go first in the current record.
    initialising: bool = False  # Those statements are being resolved.
    copied: list[Statement] = field(default_factory=list)  # Those under a test of COMACT.
    typical: set[str] = field(default_factory=set)  # Variables that tables show at ETA = 0.
    record: str = "PRED"  # The one being resolved.
    assigned: set[str] = field(default_factory=set)  # By the statements resolved so far.
    used_matrices: set[str] = field(default_factory=set)
    expanded: int = 0

    @property
    def states(self) -> States:
        """The hidden states, or a member's while its `$EMISSION` is resolved."""
        return self.names.states

    @cached_property
    def numberings(self) -> dict[str, Numbering]:
        found = {"THETA": Numbering("THETA", [theta.label for theta in self.parameters.thetas])}
        for effect, kind in (("ETA", "OMEGA"), ("EPS", "SIGMA")):
            labels = [label for block in self.parameters.blocks(kind) for label in block.labels]
            found[effect] = found[kind] = Numbering(kind, labels)
        return found

    def matrix(self, node: Node) -> Family:
        self.used_matrices.add(node.text)
        if not self.report.intact("PMATRIX"):
            raise InputError  # Already reported, where the matrix is written.
        if node.text not in self.matrices:
            hint = suggestion(node.text, self.matrices, f"add $PMATRIX {node.span.text}")
            raise mistake(node.span, f"there is no $PMATRIX {node.span.text}", hint)
        return self.matrices[node.text]

    def check_shape(self, node: Node, rows: int, columns: int | None, hint: str) -> None:
        """Check that the named matrix has a shape that suits the states."""
        found = self.matrix(node).shape
        if self.states.known and found != (rows, columns or found[1]):
            message = "{} is {} by {}, but must be {} by {}"
            wanted = (rows, columns or found[1])
            raise mistake(node.span, message.format(node.text, *found, *wanted), hint)

    def expand(self, count: int, span: Span) -> None:
        """Account for a short text that stands for many values."""
        self.expanded += count
        if self.expanded > limits.EXPANSION:
            message = f"the model's indices choose among over {limits.EXPANSION} values in all"
            raise self.report.give_up(span, message)
