"""The instructions for a matrix exponential, and for its adjoint.

A Taylor series at a small fraction of the matrix, squared back up. Off the diagonal the squaring
only adds products of non-negative numbers, and the diagonal is kept as its distance from 1 while
that is more precise, so every element stays accurate for equal rates and stiff generators alike.
"""

from collections.abc import Callable, Sequence
from itertools import product

from llvmlite import ir
from numba.core import cgutils

from popmodel.compiler.exponential import Sparsity
from popmodel.runtime.vector import INDEX, Lanes, Value

_TERMS = 9  # Enough for a diagonal of at most 1/16.
_MOST_SQUARINGS = 200
_MOST_UNROLLED = 130  # Larger products run as loops, which compile faster.


def emit_exponential(lanes: Lanes, sparsity: Sparsity, args: Sequence[Value]) -> list[Value]:
    """With weights after the matrix's elements, gives the adjoint: the Frechet derivative of the
    transposed matrix in their direction, which the same series and squarings carry along."""
    algebra, count = _Algebra(lanes, sparsity), len(sparsity.elements)
    power = algebra.matrix([float(k < sparsity.size) for k in range(count)])
    slope, size = algebra.matrix([]), lanes.value(0)
    # On a row without a move, the matrix and the weights are all zero.
    for x in args[count:] or args:
        size = lanes.add(size, lanes.builtin("fabs", x))
    with lanes.builder.if_then(lanes.any(lanes.test("!=", size, 0))):
        squarings, scale = _scaling(lanes, args[: sparsity.size])
        scaled = [lanes.mul(x, scale) for x in args]
        direction = algebra.matrix(scaled[count:]) if args[count:] else None
        below_one = _series(algebra, algebra.matrix(scaled[:count]), power, direction, slope)
        with cgutils.for_range(lanes.builder, squarings):
            if direction is not None:
                algebra.assign(slope, algebra.adjoint_product(slope, power, power, slope), 1)
            _square(algebra, power, below_one)
    return [algebra.get(slope if args[count:] else power, k) for k in range(count)]


def _series(
    algebra: "_Algebra", small: Value, power: Value, direction: Value, slope: Value
) -> Value:
    """Horner's scheme, from the identity in `power`. Gives the diagonal's distance from 1."""
    lanes, builder, below_one = algebra.lanes, algebra.builder, algebra.matrix([])
    with cgutils.for_range(builder, INDEX(_TERMS)) as term:
        share = builder.sitofp(builder.sub(INDEX(_TERMS), term.index), ir.DoubleType())
        share = lanes.value(builder.fdiv(share.type(1), share))
        if direction is not None:
            algebra.assign(slope, algebra.adjoint_product(direction, power, small, slope), share)
        algebra.assign(power, algebra.product(small, power, algebra.triples), share)
        for k in range(algebra.size):
            algebra.put(below_one, k, algebra.get(power, k))
            algebra.put(power, k, lanes.add(algebra.get(power, k), 1))
    return below_one


def _square(algebra: "_Algebra", power: Value, below_one: Value) -> None:
    lanes = algebra.lanes
    square = algebra.product(power, power, [t for t in algebra.triples if len(set(t)) > 1])
    for k in range(algebra.size):
        own, near, returning = (algebra.get(x, k) for x in (power, below_one, square))
        near = lanes.add(lanes.mul(near, lanes.add(near, 2)), returning)
        direct = lanes.add(lanes.mul(own, own), returning)
        algebra.put(below_one, k, near)
        algebra.put(
            square, k, lanes.select(lanes.test(">", near, -0.5), lanes.add(near, 1), direct)
        )
    algebra.assign(power, square, 1)


def _scaling(lanes: Lanes, diagonal: Sequence[Value]) -> tuple[Value, Value]:
    """How often to square, which all lanes share, and two to the minus that."""
    builder, scalar = lanes.builder, Lanes(lanes.builder, 1)
    # A long chain of states needs enough factors for its last state to be reached accurately.
    largest = lanes.value(max(len(diagonal) - 2, 1) / 32)
    for x in diagonal:
        size = lanes.builtin("fabs", x)
        largest = lanes.select(lanes.test(">", size, largest), size, largest)
    reach = scalar.builtin("minnum", lanes.largest(largest), 2.0 ** (_MOST_SQUARINGS - 5))
    reach = scalar.mul(reach, 32)
    return builder.fptosi(scalar.exponent(reach), INDEX), lanes.value(scalar.unscale(reach))


class _Algebra:
    """Matrices in memory, which LLVM keeps in registers when no loop indexes them."""

    def __init__(self, lanes: Lanes, sparsity: Sparsity) -> None:
        self.lanes, self.builder, self.count = lanes, lanes.builder, len(sparsity.elements)
        self.size = sparsity.size
        at = {element: place for place, element in enumerate(sparsity.elements)}
        # The places of (i, j), (i, k) and (k, j), for each term of a product.
        self.triples = [
            (at[i, j], at[i, k], at[k, j])
            for (i, k), j in product(sparsity.elements, range(sparsity.size))
            if (k, j) in at
        ]

    def matrix(self, values: Sequence[Value]) -> Value:
        """With these elements, or with zeros."""
        cells = cgutils.alloca_once(self.builder, ir.ArrayType(self.lanes.type, self.count))
        for k, value in enumerate(values):
            self.put(cells, k, value)
        if not values:
            self._each([(k,) for k in range(self.count)], lambda k: self.put(cells, k, 0))
        return cells

    def get(self, matrix: Value, k: Value) -> Value:
        return self.builder.load(self._cell(matrix, k))

    def put(self, matrix: Value, k: Value, value: Value) -> None:
        self.builder.store(self.lanes.value(value), self._cell(matrix, k))

    def assign(self, target: Value, source: Value, factor: Value) -> None:
        self._each(
            [(k,) for k in range(self.count)],
            lambda k: self.put(target, k, self.lanes.mul(self.get(source, k), factor)),
        )

    def product(self, a: Value, b: Value, triples: Sequence[tuple[int, ...]]) -> Value:
        result = self.matrix([])
        self._each(triples, lambda ij, ik, kj: self._add(result, ij, a, ik, b, kj))
        return result

    def adjoint_product(self, x: Value, b: Value, a: Value, y: Value) -> Value:
        """`x @ b.T + a.T @ y`, within the pattern."""
        result = self.matrix([])

        def terms(ij: Value, ik: Value, kj: Value) -> None:
            self._add(result, ik, x, ij, b, kj)
            self._add(result, kj, a, ik, y, ij)

        self._each(self.triples, terms)
        return result

    def _add(self, total: Value, at: Value, a: Value, i: Value, b: Value, j: Value) -> None:
        term = self.lanes.mul(self.get(a, i), self.get(b, j))
        self.put(total, at, self.lanes.add(self.get(total, at), term))

    def _cell(self, matrix: Value, k: Value) -> Value:
        return self.builder.gep(matrix, [INDEX(0), INDEX(k) if isinstance(k, int) else k])

    def _each(self, rows: Sequence[tuple[int, ...]], body: Callable[..., None]) -> None:
        if len(self.triples) <= _MOST_UNROLLED:
            for row in rows:
                body(*row)
            return
        kind, module = (
            ir.ArrayType(ir.ArrayType(INDEX, len(rows[0])), len(rows)),
            self.builder.module,
        )
        table = cgutils.global_constant(module, module.get_unique_name("places"), kind(rows))
        with cgutils.for_range(self.builder, INDEX(len(rows))) as turn:
            cells = (
                self.builder.gep(table, [INDEX(0), turn.index, INDEX(k)])
                for k in range(len(rows[0]))
            )
            body(*map(self.builder.load, cells))
