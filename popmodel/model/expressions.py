"""Expressions whose names are resolved. Names are upper case and numbers count from one."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from popmodel.model.diagnostics import Span

# Operators are calls too. "NEG" is unary minus.
OPERATORS = ("+", "-", "*", "/", "**", "NEG", "<", "<=", ">", ">=", "==", "/=", "AND", "OR", "NOT")

# The number of arguments of each function; None is two or more.
FUNCTIONS: dict[str, int | None] = {
    **dict.fromkeys(("LOG", "LOG10", "EXP", "SQRT", "ABS", "INT", "PHI", "GAMLN"), 1),
    **dict.fromkeys(("SIN", "COS", "TAN", "ASIN", "ACOS", "ATAN"), 1),
    **dict.fromkeys(("PLOG", "PLOG10", "PEXP", "PSQRT", "PDZ", "PZR", "PNP", "PNG", "PHE"), 1),
    **dict.fromkeys(("LOGIT", "EXPIT", "PROBIT"), 1),
    "MOD": 2,
    "MIN": None,
    "MAX": None,
}


@dataclass(frozen=True, slots=True)
class Located:
    """Anything written in a model. Repeats compare equal wherever they stand."""

    span: Span = field(compare=False, repr=False, kw_only=True)


@dataclass(frozen=True, slots=True)
class Number(Located):
    """A literal, or a state's name."""

    value: float


@dataclass(frozen=True, slots=True)
class Variable(Located):
    """A name that the code assigns. Its value persists from one record to the next."""

    name: str


@dataclass(frozen=True, slots=True)
class Column(Located):
    """A data item. Of two synonyms, `name` is the reserved one."""

    name: str


@dataclass(frozen=True, slots=True)
class Builtin(Located):
    """A value that the program supplies. `STATE` is visible only in `$EMISSION`.

    `T` is the time within an interval, and `F` the scaled amount that `$ERROR` starts from.
    """

    name: Literal["NEWIND", "ICALL", "IREP", "STATE", "T", "F", "A_0FLG", "MIXNUM", "MIXEST"]


@dataclass(frozen=True, slots=True)
class Amount(Located):
    """`A(n)`."""

    compartment: int


@dataclass(frozen=True, slots=True)
class Passed(Located):
    """`MPAST(n)`: whether the time is past `MTIME(n)`."""

    number: int


@dataclass(frozen=True, slots=True)
class Theta(Located):
    number: int


@dataclass(frozen=True, slots=True)
class Eta(Located):
    number: int


@dataclass(frozen=True, slots=True)
class Eps(Located):
    number: int


@dataclass(frozen=True, slots=True)
class Covariance(Located):
    """`OMEGA(2,1)` or `SIGMA(1,1)`."""

    matrix: Literal["OMEGA", "SIGMA"]
    row: int
    column: int


@dataclass(frozen=True, slots=True)
class Probability(Located):
    """`NAME(2,3)`. Without `stratum`, a stratified matrix follows the record's column."""

    matrix: str
    row: "Expression"
    column: "Expression"
    stratum: float | None = None


@dataclass(frozen=True, slots=True)
class Stationary(Located):
    """`STATIONARY(MOVE, 2, ARM=1)`: a state's long-run probability under a `$PMATRIX`."""

    matrix: str
    state: int
    stratum: float | None = None


@dataclass(frozen=True, slots=True)
class Pick(Located):
    """`THETA(B[PERIOD])`: the option that `index` counts to."""

    index: "Expression"
    options: tuple["Expression", ...]


@dataclass(frozen=True, slots=True)
class Previous(Located):
    """`PREVIOUS(X, FIRST=first)`: the last non-missing X on the subject's earlier records."""

    value: Column | Variable
    first: "Expression"


@dataclass(frozen=True, slots=True)
class Call(Located):
    """One of `OPERATORS` or `FUNCTIONS`."""

    function: str
    arguments: tuple["Expression", ...]


Expression: TypeAlias = (
    Number
    | Variable
    | Column
    | Builtin
    | Amount
    | Passed
    | Theta
    | Eta
    | Eps
    | Covariance
    | Probability
    | Stationary
    | Pick
    | Previous
    | Call
)
