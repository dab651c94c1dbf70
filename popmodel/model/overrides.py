"""`--set` and `--fix`: new initial estimates, which mean what they would in the model file."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from itertools import pairwise
from math import fsum, isfinite
from numbers import Real

import numpy as np

from popmodel.model.arrays import Floats, Ints
from popmodel.model.diagnostics import Diagnostic, refuse
from popmodel.model.parameters import CovarianceBlock, Parameters, ProbabilityMatrix, ThetaSpec
from popmodel.model.rounding import sums_to_one

ROW_SUM_TOLERANCE = 1e-6


@dataclass(frozen=True, slots=True)
class Change:
    where: str  # What messages call it, such as `--set SLP=2`.
    value: float
    fix: bool = False


def override(
    parameters: Parameters, set: Mapping[str, float], fix: Mapping[str, float]
) -> Parameters:
    """The parameters with the named values changed, and those of `fix` held there."""
    places = _places_by_name(parameters)
    edit = _Edit(parameters, {})
    for option, given in (("--set", set), ("--fix", fix)):
        for name, value in given.items():
            edit.request(places, name, Change(f"{option} {name}={value}", value, option == "--fix"))
    return edit.result()


def changed(parameters: Parameters, changes: Mapping[int, Change]) -> Parameters:
    """Like `override`, with each parameter given by its place in the flat vector."""
    return _Edit(parameters, dict(changes)).result()


def _places_by_name(parameters: Parameters) -> dict[str, int]:
    places = {theta.label: k for k, theta in enumerate(parameters.thetas) if theta.label}
    for place, entry in enumerate(parameters.entries):
        names = [entry.name, entry.nonmem]
        if entry.kind == "THETA":
            names.append(f"THETA({place + 1})")
        elif entry.kind != "PMATRIX":
            names += [_transposed(name) for name in names]
        places |= dict.fromkeys(names, place)
    return places


def _transposed(name: str) -> str:
    kind, _, inside = name[:-1].partition("(")
    row, _, column = inside.partition(",")
    return f"{kind}({column},{row})"


@dataclass
class _Edit:
    """Applies changes, and gathers everything that is wrong with them."""

    parameters: Parameters
    changes: dict[int, Change]
    problems: list[Diagnostic] = field(default_factory=list)

    def request(self, places: Mapping[str, int], name: str, change: Change) -> None:
        key = "".join(str(name).upper().split())
        if key not in places:
            self.refuse(change, f"the model has no parameter {name}", self.suggestion(key, places))
        elif not (isinstance(change.value, Real) and isfinite(change.value)):
            self.refuse(change, "the value must be a finite number")
        elif earlier := self.changes.get(places[key]):
            self.refuse(change, f"this parameter already has a value from {earlier.where}")
        else:
            self.changes[places[key]] = replace(change, value=float(change.value))

    def suggestion(self, key: str, places: Mapping[str, int]) -> str:
        if close := get_close_matches(key, places, n=1):
            return f"did you mean {close[0]}?"
        names = [entry.name for entry in self.parameters.entries if not entry.structural]
        return f"it has {', '.join(names[:12])}{', ...' if len(names) > 12 else ''}"

    def result(self) -> Parameters:
        parameters = Parameters(
            tuple(self.theta(theta, k) for k, theta in enumerate(self.parameters.thetas)),
            tuple(self.blocks("SIGMA")),
            tuple(self.blocks("OMEGA")),
            tuple(self.matrix(matrix, at) for matrix, at in self.parameters.matrix_places()),
        )
        refuse(self.problems)
        return parameters

    def refuse(self, change: Change, message: str, hint: str = "") -> None:
        self.problems.append(Diagnostic(change.where, message, hint))

    def name(self, place: int) -> str:
        return self.parameters.entries[place].name

    def among(self, places: Ints) -> dict[int, Change]:
        return {k: self.changes[k] for k in map(int, places.flat) if k in self.changes}

    def values(self, places: Ints) -> Floats:
        values = self.parameters.values[places]
        for place, change in self.among(places).items():
            values[places == place] = change.value
        return values

    def theta(self, theta: ThetaSpec, place: int) -> ThetaSpec:
        if not (change := self.changes.get(place)):
            return theta
        value, fixed = change.value, theta.fixed or change.fix
        if theta.lower == theta.upper:  # Three equal numbers are just a way to write FIX.
            return replace(theta, value=value, lower=value, upper=value)
        if not theta.lower <= value <= theta.upper:
            bounds = f"{theta.lower:g} and {theta.upper:g}"
            self.refuse(change, f"{self.name(place)} must lie between {bounds}, not at {value:g}")
        elif value in (theta.lower, theta.upper) and not fixed:
            hint = "start inside the bounds, or hold it there with --fix"
            self.refuse(change, f"{self.name(place)} cannot be estimated from its bound", hint)
        return replace(theta, value=value, fixed=fixed)

    def blocks(self, kind: str) -> Iterator[CovarianceBlock]:
        owners = list(self.parameters.block_places(kind))
        self.check_between_blocks(kind, [at for _, at in owners])
        parts: list[CovarianceBlock] = []
        for number, (block, at) in enumerate(owners):
            if block.same:
                for change in self.among(at).values():
                    self.refuse(change, "this block is SAME", "change the block that it repeats")
                yield replace(block, values=parts[0].values, fixed=parts[0].fixed)
            else:
                repeated = number + 1 < len(owners) and owners[number + 1][0].same
                parts = self.block(block, at, divisible=not repeated)
                yield from parts

    def check_between_blocks(self, kind: str, blocks: list[Ints]) -> None:
        inside = {place for at in blocks for place in at.flat}
        for place, change in self.among(self.parameters.covariance_places(kind)).items():
            if place not in inside and change.value != 0:
                hint = f"put both in one ${kind} BLOCK"
                self.refuse(change, f"{self.name(place)} lies outside every block, so is 0", hint)

    def block(self, block: CovarianceBlock, at: Ints, divisible: bool) -> list[CovarianceBlock]:
        """The changed block, divided into independent parts if only some of it is fixed."""
        if not (changes := self.among(at)):
            return [block]
        matrix = self.values(at)
        absent = matrix.diagonal() == 0
        vanishing = absent[:, None] | absent
        matrix[vanishing & ~np.isin(at, list(changes))] = 0
        if not _is_covariance(matrix):
            self.refuse_block(changes, at)
            return [block]
        held = np.isin(at, [place for place, change in changes.items() if change.fix])
        held |= vanishing | block.fixed
        # Zeros that open a row are structural, and so fixed already.
        estimable = np.tril(np.cumsum(matrix != 0, axis=1) > 0) | np.diag(absent)
        mixed = held[estimable].any() and not held[estimable].all()
        parts = []
        for rows in _independent(matrix) if mixed and divisible else [slice(None)]:
            wanted = held[rows, rows][estimable[rows, rows]]
            if wanted.any() and not wanted.all():
                self.refuse_partly_fixed(changes, at[rows, rows])
            parts.append(_part(block, matrix, rows, bool(wanted.all())))
        return parts

    def refuse_block(self, changes: Mapping[int, Change], at: Ints) -> None:
        change, first = next(iter(changes.values())), self.name(at[0, 0])
        if at.size == 1:
            self.refuse(change, f"{first} is a variance, and cannot be negative")
        else:
            hint = "variances must be positive, and correlations between -1 and 1"
            self.refuse(change, f"the block that starts at {first} is not positive definite", hint)

    def refuse_partly_fixed(self, changes: Mapping[int, Change], at: Ints) -> None:
        culprits = (change for change in changes.values() if change.fix or change.value == 0)
        message = f"the block that starts at {self.name(at[0, 0])} cannot be fixed in part"
        self.refuse(next(culprits), message, "fix all of it, or divide it in the model file")

    def matrix(self, matrix: ProbabilityMatrix, at: Ints) -> ProbabilityMatrix:
        if not (changes := self.among(at)):
            return matrix
        rows = self.values(at)
        for number, (row, places) in enumerate(zip(rows, at, strict=True), 1):
            self.settle_row(f"row {number} of {matrix.name}", row, places)
        free = (rows != 0) & (np.count_nonzero(rows, axis=1, keepdims=True) > 1)
        held = [changes[place] for place in at[free] if place in changes and changes[place].fix]
        if 0 < len(held) < free.sum() and not matrix.fixed:
            hint = "fix every element that is not 0; an element set to 0 stays 0 by itself"
            self.refuse(held[0], f"{matrix.name} cannot be fixed in part", hint)
        fixed = matrix.fixed or bool(held)
        return replace(matrix, rows=tuple(map(tuple, rows.tolist())), fixed=fixed)

    def settle_row(self, name: str, row: Floats, places: Ints) -> None:
        """Refuse a changed row, or scale its rounding away in place."""
        if not (changes := list(self.among(places).values())):
            return
        total = fsum(row)
        rounded = sums_to_one(total, map(str, row[row != 0].tolist()))
        if outside := [change for change in changes if not 0 <= change.value <= 1]:
            self.refuse(outside[0], "a probability must lie between 0 and 1")
        elif rounded or abs(total - 1) <= ROW_SUM_TOLERANCE:
            row /= total
        else:
            hint = f"a matrix is set by whole rows: give {', '.join(map(self.name, places))}"
            self.refuse(changes[0], f"{name} would sum to {total:.7g}, not 1", hint)


def _is_covariance(matrix: Floats) -> bool:
    """Whether it is positive definite, apart from rows that are all zero."""
    present = matrix.any(axis=0)
    try:
        np.linalg.cholesky(matrix[np.ix_(present, present)])
    except np.linalg.LinAlgError:
        return False
    return True


def _independent(matrix: Floats) -> list[slice]:
    """The smallest diagonal blocks."""
    cuts = [k for k in range(len(matrix) + 1) if not matrix[k:, :k].any()]
    return [slice(start, end) for start, end in pairwise(cuts)]


def _part(block: CovarianceBlock, matrix: Floats, rows: slice, fixed: bool) -> CovarianceBlock:
    comments = np.empty(matrix.shape, dtype=object)
    comments[np.tril_indices(block.size)] = block.comments
    lower = np.tril_indices(len(block.labels[rows]))
    values = tuple(matrix[rows, rows][lower].tolist())
    return CovarianceBlock(values, block.labels[rows], tuple(comments[rows, rows][lower]), fixed)
