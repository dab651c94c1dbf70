"""A numba type for `WIDTH` doubles side by side, so that a routine on all lanes reads as on one.

Arithmetic and comparisons take lanes or plain numbers. A comparison gives lanes of 1 and 0.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from popmodel.runtime.vector import DOUBLE, Lanes, Value

WIDTH = 16  # Four AVX2 vectors: enough independent work to hide the latency of `exp`.
Vector: TypeAlias = Any
Vectors: TypeAlias = Any  # A pointer to some, aligned to their size.


class _Type(types.Type):  # type: ignore[misc]
    pass


_TYPE = _Type("lanes")


@register_model(_Type)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, ir.VectorType(DOUBLE, WIDTH))


def _lowered(build: Callable[..., Value]) -> Callable[..., Value]:
    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Value:
        lanes = Lanes(builder, WIDTH)
        values = [
            value if kind == _TYPE else context.cast(builder, value, kind, types.float64)
            for value, kind in zip(arguments, signature.args, strict=True)
        ]
        return build(lanes, *map(lanes.value, values))

    return codegen


def _overload(
    function: Callable[..., Any], build: Callable[..., Value], unary: bool = False
) -> None:
    if unary:
        type_callable(function)(lambda context: lambda a: _TYPE if a == _TYPE else None)
        lower_builtin(function, _Type)(_lowered(build))
        return
    type_callable(function)(lambda context: lambda a, b: _TYPE if _TYPE in (a, b) else None)
    for kinds in ((_Type, _Type), (_Type, types.Number), (types.Number, _Type)):
        lower_builtin(function, *kinds)(_lowered(build))


def _function(build: Callable[..., Value], result: Any = _TYPE) -> Any:
    return intrinsic(lambda context, a: (result(a), _lowered(build)))


def _comparison(symbol: str) -> Callable[..., Value]:
    return lambda lanes, a, b: lanes.select(lanes.test(symbol, a, b), 1, 0)


for _name, _build in {
    "add": Lanes.add,
    "sub": Lanes.sub,
    "mul": Lanes.mul,
    "truediv": Lanes.div,
}.items():
    _overload(getattr(operator, _name), _build)
    _overload(getattr(operator, f"i{_name}"), _build)
for _name, _symbol in {
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
    "eq": "==",
    "ne": "!=",
}.items():
    _overload(getattr(operator, _name), _comparison(_symbol))
_overload(abs, lambda lanes, a: lanes.builtin("fabs", a), unary=True)

splat = _function(lambda lanes, a: a)
lead = _function(Lanes.scalar, types.float64)  # The first lane.
largest = _function(Lanes.largest, types.float64)  # NaN does not count.
anywhere = _function(lambda lanes, a: lanes.any(lanes.test("!=", a, 0)), types.boolean)


@intrinsic  # type: ignore[untyped-decorator]
def where(context: Any, test: Any, a: Any, b: Any) -> Any:
    def build(lanes: Lanes, test: Value, a: Value, b: Value) -> Value:
        return lanes.select(lanes.test("!=", test, 0), a, b)

    return _TYPE(test, a, b), _lowered(build)


@intrinsic  # type: ignore[untyped-decorator]
def larger(context: Any, a: Any, b: Any) -> Any:
    return _TYPE(a, b), _lowered(lambda lanes, a, b: lanes.select(lanes.test("<", a, b), b, a))


@intrinsic  # type: ignore[untyped-decorator]
def vectors_at(context: Any, pointer: Any, offset: Any) -> Any:
    """The memory that starts this many doubles after the pointer."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Value:
        kind = context.get_value_type(signature.return_type)
        return builder.bitcast(builder.gep(values[0], [values[1]]), kind)

    return types.CPointer(_TYPE)(pointer, types.int64), codegen


@intrinsic  # type: ignore[untyped-decorator]
def address_at(context: Any, vectors: Any, row: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Value:
        return builder.ptrtoint(builder.gep(values[0], [values[1]]), ir.IntType(64))

    return types.int64(vectors, types.int64), codegen
