"""A model's parameters, and their layout in one flat vector.

The order is that of a NONMEM `.ext` file (THETAs, then the complete lower triangles of SIGMA and
OMEGA by rows), followed by every `$PMATRIX` by rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from typing import Literal

import numpy as np

from popmodel.model.arrays import Floats, Ints


@dataclass(frozen=True, slots=True)
class ThetaSpec:
    value: float
    lower: float = -inf
    upper: float = inf
    fixed: bool = False
    label: str = ""  # "CL" or "B[2]"
    comment: str = ""


@dataclass(frozen=True, slots=True)
class CovarianceBlock:
    """A diagonal block of OMEGA or SIGMA. Each value of a diagonal record is a block of one.

    Zeros that open a row are structural: they stay zero. No other element is.
    """

    values: tuple[float, ...]  # Variances and covariances: the lower triangle by rows.
    labels: tuple[str, ...]  # One for each row; "" where there is none.
    comments: tuple[str, ...]  # One for each value.
    fixed: bool = False
    same: bool = False  # Shares the parameters of the block before it, and repeats its values.

    @property
    def size(self) -> int:
        return len(self.labels)


@dataclass(frozen=True, slots=True)
class ProbabilityMatrix:
    """One `$PMATRIX` record. Rows sum to one, and zeros are structural."""

    name: str
    rows: tuple[tuple[float, ...], ...]
    fixed: bool = False
    stratum: tuple[str, float] | None = None  # The column, and its value.


@dataclass(frozen=True, slots=True)
class Entry:
    """One element of the flat vector."""

    kind: Literal["THETA", "SIGMA", "OMEGA", "PMATRIX"]
    name: str
    nonmem: str
    value: float
    fixed: bool
    structural: bool = False  # A zero that the model's form implies; results leave it out.
    comment: str = ""


@dataclass(frozen=True)
class Parameters:
    thetas: tuple[ThetaSpec, ...] = ()
    sigma: tuple[CovarianceBlock, ...] = ()
    omega: tuple[CovarianceBlock, ...] = ()
    matrices: tuple[ProbabilityMatrix, ...] = ()

    @cached_property
    def entries(self) -> tuple[Entry, ...]:
        return (
            *(_theta_entry(theta, number) for number, theta in enumerate(self.thetas, 1)),
            *_covariance_entries("SIGMA", self.sigma),
            *_covariance_entries("OMEGA", self.omega),
            *(entry for matrix in self.matrices for entry in _matrix_entries(matrix)),
        )

    @property
    def values(self) -> Floats:
        return np.array([entry.value for entry in self.entries], dtype=float)

    @property
    def eta_names(self) -> tuple[str, ...]:
        return tuple(f"ETA({name})" for name in _row_names(self.omega))

    def blocks(self, kind: str) -> tuple[CovarianceBlock, ...]:
        return self.omega if kind == "OMEGA" else self.sigma

    def covariance_places(self, kind: str) -> Ints:
        """Where in the flat vector each element of OMEGA or SIGMA is, as a symmetric matrix."""
        size = sum(block.size for block in self.blocks(kind))
        places = np.zeros((size, size), dtype=np.int64)
        places[np.tril_indices(size)] = self._places(kind)
        return np.maximum(places, places.T)

    def block_places(self, kind: str) -> Iterator[tuple[CovarianceBlock, Ints]]:
        """Each block of OMEGA or SIGMA with its part of `covariance_places`."""
        places, start = self.covariance_places(kind), 0
        for block in self.blocks(kind):
            end = start + block.size
            yield block, places[start:end, start:end]
            start = end

    def matrix_places(self) -> Iterator[tuple[ProbabilityMatrix, Ints]]:
        """Each `$PMATRIX` with the places of its elements in the flat vector."""
        places = self._places("PMATRIX")
        for matrix in self.matrices:
            count = np.size(matrix.rows)
            yield matrix, places[:count].reshape(np.shape(matrix.rows))
            places = places[count:]

    def matrix_number(self, name: str, stratum: float | None) -> int:
        """Where in `matrices` the `$PMATRIX` of this name and stratum is."""
        keys = [(matrix.name, matrix.stratum and matrix.stratum[1]) for matrix in self.matrices]
        return keys.index((name, stratum))

    def with_values(self, values: Floats) -> "Parameters":
        """The same parameters at other values."""

        def blocks(kind: str) -> tuple[CovarianceBlock, ...]:
            return tuple(
                replace(block, values=tuple(values[at[np.tril_indices(block.size)]].tolist()))
                for block, at in self.block_places(kind)
            )

        return Parameters(
            tuple(replace(t, value=float(values[k])) for k, t in enumerate(self.thetas)),
            blocks("SIGMA"),
            blocks("OMEGA"),
            tuple(
                replace(matrix, rows=tuple(map(tuple, values[at].tolist())))
                for matrix, at in self.matrix_places()
            ),
        )

    def _places(self, kind: str) -> Ints:
        return np.flatnonzero([entry.kind == kind for entry in self.entries])


def lower_factor(covariance: Floats) -> Floats:
    """Cholesky's, also on the boundary: a variance with nothing left gives a column of zeros."""
    factor = np.zeros_like(covariance)
    for k in range(len(factor)):
        rest = covariance[k:, k] - factor[k:, :k] @ factor[k, :k]
        if rest[0] > 1e-14 * covariance[k, k]:
            factor[k:, k] = rest / np.sqrt(rest[0])
    return factor


def _theta_entry(theta: ThetaSpec, number: int) -> Entry:
    name = f"THETA({theta.label or number})"
    return Entry("THETA", name, f"THETA{number}", theta.value, theta.fixed, comment=theta.comment)


def _row_names(blocks: tuple[CovarianceBlock, ...]) -> list[str]:
    labels = (label for block in blocks for label in block.labels)
    return [label or str(number) for number, label in enumerate(labels, 1)]


def _covariance_entries(
    kind: Literal["SIGMA", "OMEGA"], blocks: tuple[CovarianceBlock, ...]
) -> Iterator[Entry]:
    names, start = _row_names(blocks), 0
    for block in blocks:
        written = zip(block.values, block.comments, strict=True)
        for row in range(start, start + block.size):
            structural = True
            for column in range(row + 1):
                value, comment = next(written) if column >= start else (0.0, "")
                structural = structural and value == 0 and column < row
                name, nonmem = f"({names[row]},{names[column]})", f"({row + 1},{column + 1})"
                fixed = block.fixed or structural
                yield Entry(kind, kind + name, kind + nonmem, value, fixed, structural, comment)
        start += block.size


def _matrix_entries(matrix: ProbabilityMatrix) -> Iterator[Entry]:
    suffix = "|{}={:.15g}".format(*matrix.stratum) if matrix.stratum else ""
    for r, row in enumerate(matrix.rows, 1):
        settled = matrix.fixed or np.count_nonzero(row) == 1
        for c, value in enumerate(row, 1):
            name = f"{matrix.name}({r},{c}{suffix})"
            yield Entry("PMATRIX", name, name, value, bool(settled or value == 0), value == 0)
