"""What `$INPUT` and `$DATA` say about the data file."""

from dataclasses import dataclass
from typing import Literal

from popmodel.model.diagnostics import Span
from popmodel.model.expressions import Located


@dataclass(frozen=True, slots=True)
class InputItem(Located):
    """One column of `$INPUT`. Of two synonyms, `name` is the reserved one."""

    name: str  # "" for a bare DROP.
    synonym: str = ""
    dropped: bool = False


@dataclass(frozen=True, slots=True)
class Filter(Located):
    """One condition of `IGNORE=(...)` or `ACCEPT=(...)`. EQ and NE compare text."""

    column: str
    operator: Literal["EQ", "NE", "EQN", "NEN", "LT", "LE", "GT", "GE"]
    value: str


@dataclass(frozen=True, slots=True)
class Translation:
    """`TRANSLATE=(TIME/24/4)`: TIME or II is divided, and rounded."""

    column: str
    divisor: float
    decimals: int


@dataclass(frozen=True, slots=True)
class DataSpec:
    path: str | None = None  # As written: relative to the model's folder.
    span: Span | None = None  # Of the path.
    inputs: tuple[InputItem, ...] | None = None  # None: the file's header names the columns.
    renames: tuple[tuple[str, str], ...] = ()  # The model's name, then the header's.
    ignore_character: str | None = None
    filters: tuple[Filter, ...] = ()
    accept: bool = False  # The filters say which rows to keep, not which to leave out.
    records: int | Literal["ID"] | None = None
    null: str | None = None
    blank_ok: bool = False
    last_20: int = 50  # LAST20: two-digit years up to this one are 20xx.
    translations: tuple[Translation, ...] = ()
