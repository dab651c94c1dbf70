"""The spellings of operators, and their value where the operands are known."""

import math
import operator
from collections.abc import Callable

from popmodel.model.expressions import Builtin, Call, Expression, Number, Probability, Theta
from popmodel.model.parameters import Parameters

ARITHMETIC: dict[str, Callable[..., float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "**": math.pow,
    "NEG": operator.neg,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "/=": operator.ne,
    "AND": min,
    "OR": max,
    "NOT": operator.not_,
}
_DOTTED = {"LT": "<", "LE": "<=", "GT": ">", "GE": ">=", "EQ": "==", "NE": "/="}


def canonical(spelling: str) -> str:
    """The one of `OPERATORS` that a token stands for."""
    word = spelling.strip(".")
    return _DOTTED.get(word.removesuffix("N"), word)


def constant(expression: Expression | None, state: int | None = None) -> float | None:
    """The value of arithmetic on numbers, and on STATE if it is given; otherwise None."""
    match expression:
        case Number(value):
            return value if math.isfinite(value) else None
        case Builtin("STATE"):
            return None if state is None else float(state)
        case Call(function, arguments) if function in ARITHMETIC:
            return _apply(function, [constant(argument, state) for argument in arguments])
    return None


def at_start(expression: Expression, parameters: Parameters) -> float | None:
    """The value of arithmetic on numbers and initial estimates; otherwise None."""
    match expression:
        case Theta(number):
            return parameters.thetas[number - 1].value
        case Probability(name, Number(row), Number(column), stratum) if row * column > 0:
            matrix = parameters.matrices[parameters.matrix_number(name, stratum)]
            return matrix.rows[int(row) - 1][int(column) - 1]
        case Call(function, arguments) if function in ARITHMETIC:
            return _apply(function, [at_start(argument, parameters) for argument in arguments])
    return constant(expression)


def _apply(function: str, values: list[float | None]) -> float | None:
    if function in ("AND", "OR") and (decisive := float(function == "OR")) in values:
        return decisive
    if None in values:
        return None
    try:
        value = float(ARITHMETIC[function](*values))
    except (ArithmeticError, ValueError):
        return None
    return value if math.isfinite(value) else None
