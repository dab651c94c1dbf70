"""The machine instructions for each operation of the intermediate form."""

import math
from collections.abc import Sequence

from numba.core import cgutils

from popmodel.compiler.graph import COMPARISONS, Node
from popmodel.compiler.loops import Loop
from popmodel.compiler.squaring import emit_exponential
from popmodel.runtime.special import SPECIAL, symbol
from popmodel.runtime.vector import INDEX, Lanes, Value

_BUILTIN = {"sqrt": "sqrt", "abs": "fabs", "trunc": "trunc"}
_LIBM = {name: name for name in ("sin", "cos", "tan", "asin", "acos", "atan", "erfc", "log10")}
_LIBM["mod"] = "fmod"


def instruction(lanes: Lanes, node: Node, args: Sequence[Value]) -> Value:
    builder, op, x, y = lanes.builder, node.op, args[0], args[-1]
    match op:
        case "add" | "sub" | "mul" | "div":
            return getattr(lanes, op)(x, y)
        case "neg":
            return builder.fneg(x)
        case "gate":  # A product in which a first factor of zero prevails over NaN.
            return lanes.select(lanes.test("==", x, 0), 0, lanes.mul(x, y))
        case "max":
            return lanes.select(lanes.test("<", x, y), y, x)
        case "min":
            return lanes.select(lanes.test("<", y, x), y, x)
        case "select":
            return lanes.select(truth(lanes, x), args[1], y)
        case "and" | "or":
            both = getattr(builder, op + "_")(truth(lanes, x), truth(lanes, y))
            return lanes.select(both, 1, 0)
        case "not":
            return lanes.select(truth(lanes, x), 0, 1)
        case "exp":
            return _exp(lanes, x)
        case "expit":
            return lanes.div(1, lanes.add(1, _exp(lanes, builder.fneg(x))))
        case "log":
            return lanes.builtin("log", x) if lanes.width == 1 else lanes.log(x)
        case "pow":
            return lanes.builtin("pow", x, y) if lanes.width == 1 else _power(lanes, x, y)
        case "exp_of_negative" | "exponent" | "unscale":
            return getattr(lanes, op)(x)
        case "frozen" | "known_exp":  # Their values are given; they differ in their derivatives.
            return y
        case "scramble":
            return lanes.scramble(x, y)
        case "loop":
            return _loop(lanes, node.data, args)
        case "expm":
            return emit_exponential(lanes, node.data, args)
        case "item":
            return x[node.data]
    if op in COMPARISONS:
        holds = lanes.select(lanes.test(op, x, y), 1, 0)
        return lanes.first(holds) if lanes.led else holds
    if op in SPECIAL:
        return lanes.each(symbol(op), args, [INDEX(0)])
    return lanes.builtin(_BUILTIN[op], x) if op in _BUILTIN else lanes.each(_LIBM[op], args)


def truth(lanes: Lanes, x: Value) -> Value:
    return lanes.test("!=", x, 0)


def _exp(lanes: Lanes, x: Value) -> Value:
    return lanes.builtin("exp", x) if lanes.width == 1 else lanes.exp(x)


def _power(lanes: Lanes, x: Value, y: Value) -> Value:
    size = lanes.exp(lanes.mul(y, lanes.log(lanes.builtin("fabs", x))))
    half = lanes.mul(y, 0.5)
    even, whole = (lanes.test("==", lanes.builtin("trunc", z), z) for z in (half, y))
    sign = lanes.select(even, 1, lanes.select(whole, -1, math.nan))
    return lanes.select(lanes.test("<", x, 0), lanes.mul(sign, size), size)


def _loop(lanes: Lanes, loop: Loop, args: Sequence[Value]) -> list[Value]:
    """Turns while any lane wants to; the others keep their values."""
    builder = lanes.builder
    cells = [cgutils.alloca_once_value(builder, x) for x in args[: len(loop.variables)]]
    top, body, done = (builder.append_basic_block(name) for name in ("while", "turn", "done"))
    builder.branch(top)
    builder.position_at_end(top)
    current = [builder.load(cell) for cell in cells]
    values = dict(zip(loop.variables + loop.captured, [*current, *args[len(cells) :]], strict=True))

    def compute(roots: Sequence[Node]) -> None:
        for node in loop.inside(roots):
            if node not in values:
                values[node] = instruction(lanes, node, [values[arg] for arg in node.args])

    compute([loop.condition])
    going = truth(lanes, values[loop.condition])
    builder.cbranch(lanes.any(going), body, done)
    builder.position_at_end(body)
    compute(loop.following)
    for cell, old, new in zip(cells, current, loop.following, strict=True):
        builder.store(lanes.select(going, values[new], old), cell)
    builder.branch(top)
    builder.position_at_end(done)
    return current
