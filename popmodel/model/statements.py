"""Statements of abbreviated code and of the chain's records. States count from one."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Literal, TypeAlias

from popmodel.model.expressions import Column, Expression, Located, Variable


@dataclass(frozen=True, slots=True)
class Assign(Located):
    """The target is a column only in code that runs when simulating."""

    target: Variable | Column
    value: Expression


@dataclass(frozen=True, slots=True)
class If(Located):
    """`ELSE IF` is an `If` that stands alone in `otherwise`."""

    condition: Expression
    then: "Block"
    otherwise: "Block" = ()


@dataclass(frozen=True, slots=True)
class While(Located):
    """Its body holds no `Start`, `Move`, `Observe` or `Previous`. Each turn draws afresh."""

    condition: Expression
    body: "Block"


@dataclass(frozen=True, slots=True)
class Exit(Located):
    """`EXIT n k`: the likelihood cannot be computed at these values."""


@dataclass(frozen=True, slots=True)
class Random(Located):
    """`CALL RANDOM(n, R)`: a uniform or standard normal draw."""

    target: Variable
    normal: bool
    declared: bool = True  # If not, no `$SIMULATION` says which, and uniform is a guess.


@dataclass(frozen=True, slots=True)
class Redraw(Located):
    """`CALL SIMETA(ETA)` or `CALL SIMEPS(EPS)`: new values for all effects of one kind.

    New ETAs last for the rest of the subject, and new EPSs for the rest of the record.
    """

    kind: Literal["ETA", "EPS"]


@dataclass(frozen=True, slots=True)
class Start(Located):
    """`R = p` in `$INITIAL`."""

    state: int
    value: Expression


@dataclass(frozen=True, slots=True)
class Move(Located):
    """`R -> E = p` in `$TRANSITION`. The two states differ."""

    source: int
    target: int
    value: Expression


@dataclass(frozen=True, slots=True)
class Distribution(Located):
    """The right side of `~`. `popmodel.model.distributions` lists each one's arguments."""

    name: str
    # Every argument is a tuple, of one expression for a scalar. None is the `.` of a level.
    arguments: tuple[tuple[str, tuple[Expression | None, ...]], ...] = ()
    first_level: int = 1  # `FROM=`
    codes: tuple[tuple[float, tuple[int, ...]], ...] = ()  # `EXACT(99=(A, B))`


@dataclass(frozen=True, slots=True)
class Observed(Located):
    """`DV[DVID=2]`: a column, on the records where each selector's column has its value."""

    column: Column
    selectors: tuple[tuple[Column, float], ...] = ()


@dataclass(frozen=True, slots=True)
class Observe(Located):
    """`R, E: (A, B) ~ DISTRIBUTION(...)`. Without a prefix, `states` lists every state."""

    states: tuple[int, ...]
    targets: tuple[Observed, ...]
    distribution: Distribution


Statement: TypeAlias = Assign | If | While | Exit | Random | Redraw | Start | Move | Observe
Block: TypeAlias = tuple[Statement, ...]


def walk(*roots: object) -> Iterator[Located]:
    """Every statement and expression under the roots, in written order, parents first."""
    pending = list(reversed(roots))
    while pending:
        node = pending.pop()
        if isinstance(node, tuple):
            pending += reversed(node)
        elif isinstance(node, Located):
            yield node
            pending += (getattr(node, part.name) for part in reversed(fields(node)))


def assigned_variables(code: Block) -> dict[str, Variable]:
    """Each variable that the code assigns, by its name."""
    targets = (node.target for node in walk(code) if isinstance(node, Assign))
    return {target.name: target for target in targets if isinstance(target, Variable)}
