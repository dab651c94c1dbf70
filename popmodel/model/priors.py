"""The statements of `$PRIOR`. Their expressions involve only numbers and parameters."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from popmodel.model.expressions import Expression, Located
from popmodel.model.statements import Distribution


@dataclass(frozen=True, slots=True)
class ThetaPrior(Located):
    """A continuous distribution, UNIFORM or INVGAMMA. A vector's prior is one for each element."""

    theta: int  # From one.
    distribution: Distribution


@dataclass(frozen=True, slots=True)
class DirichletPrior(Located):
    """For one `$PMATRIX` record. The concentration of a structural zero is not used."""

    matrix: int  # From zero, in `Parameters.matrices`.
    concentrations: tuple[tuple[Expression, ...], ...]  # Of the matrix's shape.


@dataclass(frozen=True, slots=True)
class WishartPrior(Located):
    """An inverse Wishart distribution for one block, and so for those that are the SAME as it."""

    kind: Literal["OMEGA", "SIGMA"]
    block: int  # From zero, in `Parameters.blocks(kind)`.
    df: Expression
    scale: tuple[tuple[Expression, ...], ...]
    # NWPRI's: `scale` is DF times the prior's mode, and the penalty is least at that mode.
    nonmem: bool = False


@dataclass(frozen=True, slots=True)
class NormalPrior(Located):
    """NWPRI's multivariate normal distribution of some THETAs."""

    thetas: tuple[int, ...]  # From one.
    means: tuple[float, ...]
    covariance: tuple[tuple[float, ...], ...]


@dataclass(frozen=True, slots=True)
class Order(Located):
    """`ORDER(a < b < c)`: the prior is zero unless the terms increase."""

    terms: tuple[Expression, ...]


Prior: TypeAlias = ThetaPrior | DirichletPrior | WishartPrior | NormalPrior | Order
