"""Instructions on doubles side by side, including the `exp` and `log` that LLVM lacks for them."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

Value: TypeAlias = Any  # An llvmlite value.

DOUBLE, INTEGER, INDEX = ir.DoubleType(), ir.IntType(64), ir.IntType(32)
LN2 = math.log(2)
# LN2 split so that the first part times any exponent is exact.
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_EXPONENT_BITS, _ONE_BITS, _ROOT_HALF_BITS = 0x7FF << 52, 0x3FF << 52, 0x3FE6A09E667F3BCD


class Lanes:
    """Builds arithmetic on `width` doubles at once. Python floats stand for constants."""

    def __init__(self, builder: Any, width: int, fused: bool = True, led: bool = False) -> None:
        """If `led`, the model's own comparisons are to be made in the first lane for all."""
        self.builder, self.width, self.led = builder, width, led
        self.type = DOUBLE if width == 1 else ir.VectorType(DOUBLE, width)
        self._integers = INTEGER if width == 1 else ir.VectorType(INTEGER, width)
        self._flags = ("contract",) if fused else ()

    def value(self, x: Value) -> Value:
        """A constant, scalar or vector, in every lane."""
        if isinstance(x, int | float):
            return ir.Constant(self.type, float(x) if self.width == 1 else [float(x)] * self.width)
        if x.type == self.type:
            return x
        return self.first(self.builder.insert_element(self.value(0.0), x, INDEX(0)))

    def add(self, a: Value, b: Value) -> Value:
        return self.builder.fadd(self.value(a), self.value(b), flags=self._flags)

    def sub(self, a: Value, b: Value) -> Value:
        return self.builder.fsub(self.value(a), self.value(b), flags=self._flags)

    def mul(self, a: Value, b: Value) -> Value:
        return self.builder.fmul(self.value(a), self.value(b), flags=self._flags)

    def div(self, a: Value, b: Value) -> Value:
        return self.builder.fdiv(self.value(a), self.value(b))

    def test(self, operator: str, a: Value, b: Value) -> Value:
        """A comparison. As everywhere, only `!=` holds for NaN."""
        compare = self.builder.fcmp_unordered if operator == "!=" else self.builder.fcmp_ordered
        return compare(operator, self.value(a), self.value(b))

    def select(self, test: Value, a: Value, b: Value) -> Value:
        return self.builder.select(test, self.value(a), self.value(b))

    def any(self, test: Value) -> Value:
        if self.width == 1:
            return test
        bits = self.builder.bitcast(test, ir.IntType(self.width))
        return self.builder.icmp_unsigned("!=", bits, bits.type(0))

    def total(self, x: Value) -> Value:
        """The sum over the lanes."""
        if self.width == 1:
            return x
        name = f"llvm.vector.reduce.fadd.v{self.width}f64"
        return self._call(name, DOUBLE, [DOUBLE(0), x], fastmath=("reassoc",))

    def largest(self, x: Value) -> Value:
        if self.width == 1:
            return x
        return self._call(f"llvm.vector.reduce.fmax.v{self.width}f64", DOUBLE, [x])

    def scalar(self, x: Value) -> Value:
        """The first lane's value."""
        return x if self.width == 1 else self.builder.extract_element(x, INDEX(0))

    def first(self, x: Value) -> Value:
        """The first lane's value, in every lane."""
        if self.width == 1:
            return x
        return self.builder.shuffle_vector(x, x, ir.VectorType(INDEX, self.width)(None))

    def builtin(self, name: str, *arguments: Value) -> Value:
        suffix = "f64" if self.width == 1 else f"v{self.width}f64"
        return self._call(f"llvm.{name}.{suffix}", self.type, list(map(self.value, arguments)))

    def each(self, symbol: str, arguments: Sequence[Value], extra: Sequence[Value] = ()) -> Value:
        """A C function of doubles, called on one lane after another."""
        if self.width == 1:
            return self._call(symbol, DOUBLE, [*arguments, *extra])
        result = cgutils.alloca_once_value(self.builder, self.value(0.0))
        with cgutils.for_range(self.builder, INDEX(self.width)) as lane:
            parts = [self.builder.extract_element(x, lane.index) for x in arguments]
            answer = self._call(symbol, DOUBLE, [*parts, *extra])
            filled = self.builder.insert_element(self.builder.load(result), answer, lane.index)
            self.builder.store(filled, result)
        return self.builder.load(result)

    def exp(self, x: Value) -> Value:
        """To a few units in the last place; 0 below -708 and infinite above 709."""
        return self.select(self.test(">", x, 709.0), math.inf, self._exp(x, _LN2_HIGH, _LN2_LOW))

    def exp_of_negative(self, x: Value) -> Value:
        """For weights: those far below 1 lose a digit or two."""
        return self._exp(x, LN2)

    def _exp(self, x: Value, *parts_of_ln2: float) -> Value:
        # Adding this rounds to a whole number, and leaves it, biased, in the lowest bits.
        magic = 1.5 * 2.0**52 + 1023
        shifted = self.add(self.mul(x, 1 / LN2), magic)
        whole, rest = self.sub(shifted, magic), x
        for part in parts_of_ln2:
            rest = self.sub(rest, self.mul(whole, part))
        series = self._polynomial(rest, [1 / math.factorial(k) for k in range(12)])
        power = self._double(self.builder.shl(self._bits(shifted), self._integer(52)))
        return self.select(self.test("<", x, -708.0), 0.0, self.mul(series, power))

    def log(self, x: Value) -> Value:
        tiny = self.test("<", x, 2.0**-1022)
        normal = self.select(tiny, self.mul(x, 2.0**54), x)
        result = self.sub(self.log_of_normal(normal), self.select(tiny, 54 * LN2, 0.0))
        result = self.select(self.test("<", x, math.inf), result, x)
        edge = self.select(self.test("==", x, 0.0), -math.inf, math.nan)
        return self.select(self.test(">", x, 0.0), result, edge)

    def log_of_normal(self, x: Value) -> Value:
        """The logarithm of a positive, finite number that is not subnormal."""
        # x = 2^k m with m between 1/sqrt(2) and sqrt(2), and log m = 2 atanh((m - 1) / (m + 1)).
        centred = self._double(
            self.builder.add(self._bits(x), self._integer(_ONE_BITS - _ROOT_HALF_BITS))
        )
        fraction = self.builder.and_(self._bits(centred), self._integer((1 << 52) - 1))
        mantissa = self._double(self.builder.add(fraction, self._integer(_ROOT_HALF_BITS)))
        ratio = self.div(self.sub(mantissa, 1.0), self.add(mantissa, 1.0))
        series = self._polynomial(self.mul(ratio, ratio), [2 / (2 * k + 1) for k in range(10)])
        return self.add(self.mul(self.exponent(centred), LN2), self.mul(ratio, series))

    def exponent(self, x: Value) -> Value:
        """The power of two at or below a positive x; -1023 for zero."""
        field = self.builder.lshr(self._bits(x), self._integer(52))
        shifted = self._double(self.builder.or_(field, self._integer(0x433 << 52)))
        return self.sub(shifted, 2.0**52 + 1023)

    def unscale(self, x: Value) -> Value:
        """Two to the power `-exponent(x)`."""
        field = self.builder.and_(self._bits(x), self._integer(_EXPONENT_BITS))
        return self._double(self.builder.sub(self._integer(0x7FE << 52), field))

    def scramble(self, x: Value, y: Value) -> Value:
        """A number strictly between 0 and 1 that seems unrelated to both (as in SplitMix64)."""
        builder, bits = self.builder, self._bits(x)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)) * 2:
            bits = builder.xor(bits, builder.lshr(bits, self._integer(shift)))
            bits = builder.add(builder.mul(bits, self._integer(factor)), self._bits(y))
        fraction = builder.or_(builder.lshr(bits, self._integer(12)), self._integer(_ONE_BITS | 1))
        return self.sub(self._double(fraction), 1)

    def _polynomial(self, x: Value, coefficients: Sequence[Value]) -> Value:
        """Estrin's scheme, whose short chains of dependence keep the processor busy."""
        while len(coefficients) > 1:
            pairs = zip(coefficients[::2], coefficients[1::2], strict=False)
            odd = coefficients[len(coefficients) // 2 * 2 :]
            coefficients = [*(self.add(low, self.mul(high, x)) for low, high in pairs), *odd]
            x = self.mul(x, x)
        return coefficients[0]

    def _call(self, name: str, result: Any, arguments: Sequence[Value], **options: Any) -> Value:
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.builder.call(function, arguments, **options)

    def _integer(self, n: int) -> Value:
        return ir.Constant(self._integers, n if self.width == 1 else [n] * self.width)

    def _bits(self, x: Value) -> Value:
        return self.builder.bitcast(x, self._integers)

    def _double(self, bits: Value) -> Value:
        return self.builder.bitcast(bits, self.type)


def _inlined(build: Callable[[Lanes, Value], Value]) -> Callable[[float], float]:
    """A function for numba loops, which vectorise over it as they cannot over libm's."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Value:
        return build(Lanes(builder, 1, fused=True), arguments[0])

    def typer(context: Any, x: Any) -> Any:
        return types.float64(types.float64), codegen

    return cast(Callable[[float], float], intrinsic(typer))


exp_of_negative = _inlined(Lanes.exp_of_negative)
log_of_normal = _inlined(Lanes.log_of_normal)
