"""Compartments and dosing. Compartments count from one, and the output follows the last."""

from dataclasses import dataclass
from typing import Literal

from popmodel.model.expressions import Expression, Located
from popmodel.model.statements import Block


@dataclass(frozen=True, slots=True)
class Compartment:
    """Each expression is read after `$PK` has run. None is one that the code never assigns."""

    name: str
    initially_on: bool = True
    can_switch_off: bool = True
    takes_doses: bool = True
    scale: Expression | None = None  # Sn
    bioavailability: Expression | None = None  # Fn
    lag: Expression | None = None  # ALAGn
    rate: Expression | None = None  # Rn
    duration: Expression | None = None  # Dn
    initial_amount: Expression | None = None  # A_0(n)


@dataclass(frozen=True, slots=True)
class Flow:
    """A first-order rate constant, in terms of the variables of `$PK` under any TRANS."""

    source: int
    target: int  # Elimination has the output compartment's number.
    constant: Expression


@dataclass(frozen=True, slots=True)
class Kinetics(Located):
    """A system is either linear, with `flows`, or has `derivatives`, as ADVAN10 does too."""

    advan: int
    compartments: tuple[Compartment, ...]
    default_dose: int
    default_observation: int
    pk: Block
    flows: tuple[Flow, ...] = ()
    des: Block = ()
    derivatives: tuple[Expression, ...] = ()  # For each compartment; read after `des` has run.
    output_scale: Expression | None = None  # S0
    output_fraction: Expression | None = None  # F0
    model_times: tuple[Expression, ...] = ()  # MTIME(1), MTIME(2) and so on.
    pk_calls: Literal[-2, -1, 0, 1] = -1  # CALLFL in `$PK`.
    error_calls: Literal[-1, 0, 1] = -1  # CALLFL in `$ERROR`.
    digits: int | None = None  # TOL
    absolute_digits: int | None = None  # ATOL
