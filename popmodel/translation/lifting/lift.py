"""What a model's code was found to mean."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from popmodel.compiler.graph import Node
from popmodel.model.arrays import Bools


class Density(NamedTuple):
    """A distribution of some columns. An argument of None is an impossible level."""

    columns: tuple[Node, ...]
    name: str
    arguments: Mapping[str, Sequence[Node | None]]
    first_level: int = 1


class Emission(NamedTuple):
    state: int  # From zero.
    selector: str  # Such as "[DVID=2]".
    density: Density


@dataclass(frozen=True)
class Chain:
    names: Sequence[str]  # Those that the states would like to have.
    initial: Sequence[Node] | Literal["OBSERVED", "STATIONARY"]
    moves: Sequence[Sequence[Node]]  # Only what is off the diagonal counts.
    options: str  # Of `$TRANSITION`.
    at: float | None = None


@dataclass(frozen=True)
class Lift:
    rows: Bools  # The records that the emissions take over from Y.
    emissions: Sequence[Emission]
    found: str  # What the code was found to be, for the summary.
    chain: Chain | None = None
    forward: Sequence[str] = ()  # The variables that carried the chain.
    dissolves: bool = False  # The compartments carried it, and go.
    ignored: Sequence[str] = ()  # Conditions for the records that only served the compartments.
    notes: Sequence[str] = ()
