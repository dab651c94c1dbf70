"""Unconstrained coordinates for the free parameters.

Every bound is the zero of a square. An optimum on a bound is then an ordinary minimum, which
Newton's method reaches quickly, and a bound that is not optimal is a saddle, which the curvature
gives away. Under a logarithm both would be the same endless plateau.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from popmodel.model.arrays import Bools, Floats, Ints
from popmodel.model.parameters import Parameters, ThetaSpec, lower_factor

Batch: TypeAlias = NDArray[Any]  # One row for each point. Complex, when it is differentiated.

# A starting value is at this coordinate. Above about 1, coordinates act like logarithms.
_START = 2.0
_SMALLEST_SCALE = 1e-3  # A start this close to a bound says nothing of the parameter's size.
_SPHERE = 8.0  # Coordinates for a unit of a probability's square root.
_NUDGE = 1e-3  # How far inside a bound a starting value on it is put, since its slope is zero.


class Point(NamedTuple):
    values: Floats  # Following `Parameters.entries`.
    factor: Floats  # (etas, dimensions): OMEGA is `factor @ factor.T`.


class _Group(NamedTuple):
    """Coordinates that give some entries of the extended vector, and some roots."""

    start: Floats
    places: Ints  # In the values, followed by the flattened factor.
    transform: Callable[[Batch], tuple[Batch, Batch]]
    bounds: list[Ints]  # For each root, the values that are on a bound when it is zero.
    linear: bool = False
    fit: Callable[[Floats], Floats] | None = None  # The coordinates that come nearest to values.


class Space:
    def __init__(self, parameters: Parameters) -> None:
        values, omega = parameters.values, parameters.covariance_places("OMEGA")
        self.parameters, self.entries = parameters, parameters.entries
        factor = lower_factor(values[omega])
        fixed = np.array([self.entries[place].fixed for place in np.diag(omega)], dtype=bool)
        self.random: Bools = ~fixed | (np.diag(factor) > 0)  # The ETAs that have a dimension.
        self._base = np.concatenate([values, factor.ravel()])
        rows = list(_rows(parameters))
        self.rows = [set(group.places.tolist()) for group in rows]  # Values that sum to 1.
        self._groups = [
            *(_theta(theta, k) for k, theta in enumerate(parameters.thetas) if not theta.fixed),
            *_covariances(parameters, "SIGMA"),
            *_covariances(parameters, "OMEGA"),
            *rows,
        ]
        sizes = [len(group.start) for group in self._groups]
        self._slices = [slice(end - n, end) for n, end in zip(sizes, np.cumsum(sizes), strict=True)]
        self.start = np.concatenate([[], *(group.start for group in self._groups)])
        self.linear = np.repeat([group.linear for group in self._groups], sizes).astype(bool)
        self._last: tuple[bytes, tuple[Batch, Batch, Batch]] | None = None
        self.bounds = [places for group in self._groups for places in group.bounds]

    def coordinates_of(self, places: Ints) -> Bools:
        """Which coordinates move any of these values."""
        wanted = set(np.ravel(places).tolist())
        found = [not wanted.isdisjoint(group.places.tolist()) for group in self._groups]
        return np.repeat(found, [len(group.start) for group in self._groups]).astype(bool)

    def with_covariances(self, x: Floats, values: Floats, moving: Bools) -> Floats:
        """The `moving` covariance blocks set as near to `values` as their structure allows."""
        x = x.copy()
        for group, part in zip(self._groups, self._slices, strict=True):
            if group.fit and moving[part].all():
                x[part] = group.fit(values)
        return x

    def point(self, x: Floats) -> Point:
        values, factor, _ = self._expansion(x)
        return Point(values[0].real.copy(), factor[0].real.copy())

    def given(self) -> Point:
        """The start exactly as it was given, also on a bound."""
        return self.point(self.start)._replace(values=self.parameters.values)

    def roots(self, x: Floats) -> Floats:
        """Each is zero on one of the `bounds`, and of order one at a typical value."""
        return self._expansion(x)[2][0].real

    def jacobians(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        """Of the values, the factor and the roots, with the coordinate as the first axis."""
        values, factor, roots = self._expansion(x)
        return values[1:].imag * 1e30, factor[1:].imag * 1e30, roots[1:].imag * 1e30

    def _expansion(self, x: Floats) -> tuple[Batch, Batch, Batch]:
        """At the point, and then a complex step along each coordinate. The last is remembered."""
        key, last = x.tobytes(), self._last
        if last is None or last[0] != key:
            self._last = last = key, self._evaluate(x + 1e-30j * np.eye(len(x) + 1, len(x), -1))
        return last[1]

    def _evaluate(self, x: Batch) -> tuple[Batch, Batch, Batch]:
        extended, roots = np.tile(self._base.astype(x.dtype), (len(x), 1)), [x[:, :0]]
        for group, part in zip(self._groups, self._slices, strict=True):
            extended[:, group.places], group_roots = group.transform(x[:, part])
            roots.append(group_roots)
        count, etas = len(self.entries), len(self.random)
        factor = extended[:, count:].reshape(len(x), etas, etas)[:, :, self.random]
        return extended[:, :count], factor, np.concatenate(roots, axis=1)


def _scale(size: float) -> tuple[float, float]:
    """A scale and a coordinate for which `scale * sinh(x)` is this size."""
    scale = max(size, _SMALLEST_SCALE) / np.sinh(_START)
    return scale, max(np.arcsinh(size / scale), _NUDGE)


def _theta(theta: ThetaSpec, place: int) -> _Group:
    value, places, width = theta.value, np.array([place]), theta.upper - theta.lower
    if np.isinf(theta.lower) and np.isinf(theta.upper):
        unit = max(abs(value), 1.0)
        return _Group(np.array([value / unit]), places, lambda x: (unit * x, x[:, :0]), [], True)
    near, sign = (
        (theta.lower, 1) if value - theta.lower <= theta.upper - value else (theta.upper, -1)
    )
    distance = abs(value - near)
    if np.isinf(width):
        scale, x = _scale(np.sqrt(distance))
        return _Group(
            np.array([x]), places, lambda x: (near + sign * (scale * np.sinh(x)) ** 2, x), [places]
        )
    scale, x = _scale(np.arcsin(np.sqrt(distance / width)))

    def between(x: Batch) -> tuple[Batch, Batch]:
        angle = scale * np.sinh(x)
        roots = np.hstack([np.sin(angle) / scale, _SPHERE * np.cos(angle)])
        return near + sign * width * np.sin(angle) ** 2, roots

    return _Group(np.array([x]), places, between, [places, places])


def _covariances(parameters: Parameters, kind: str) -> Iterator[_Group]:
    """One group for each block, together with the blocks that are the SAME as it."""
    families: list[list[Ints]] = []
    for block, places in parameters.block_places(kind):
        families += [] if block.same else [[]]
        families[-1].append(places)
    everything = parameters.covariance_places(kind)
    for family in families:
        if not parameters.entries[family[0][0, 0]].fixed:
            etas = [np.flatnonzero(np.isin(np.diag(everything), np.diag(at))) for at in family]
            in_factor = [len(parameters.entries) + len(everything) * k[:, None] + k for k in etas]
            yield _block(parameters, family, in_factor if kind == "OMEGA" else [])


def _block(parameters: Parameters, family: list[Ints], in_factor: list[Ints]) -> _Group:
    """The coordinates are the Cholesky factor's elements, which keep a row's opening zeros."""
    first, covariance = family[0], parameters.values[family[0]]
    free = np.vectorize(lambda place: not parameters.entries[place].structural)(first)
    rows, columns = np.nonzero(np.tril(free))
    diagonal, sd = rows == columns, np.sqrt(np.diag(covariance))
    scales = np.array([_scale(size)[0] for size in sd])[rows]

    powers = np.array([2] * len(family) + [1] * len(in_factor))

    def locate(covariance: Floats) -> Floats:
        x = lower_factor(covariance)[rows, columns] / scales
        return np.where(diagonal, np.maximum(np.arcsinh(x), _NUDGE), x)

    def transform(x: Batch) -> tuple[Batch, Batch]:
        factor = np.zeros((len(x), *first.shape), dtype=x.dtype)
        factor[:, rows, columns] = scales * np.where(diagonal, np.sinh(x * diagonal), x)
        parts = [factor @ factor.mT] * len(family) + [factor] * len(in_factor)
        return np.hstack([part.reshape(len(x), first.size) for part in parts]), x[:, diagonal]

    def single(x: Batch) -> tuple[Batch, Batch]:
        """The same for a block of one, in a fifth of the time."""
        return (scales * np.sinh(x)) ** powers, x

    def fit(values: Floats) -> Floats:
        return locate(np.mean([values[places] for places in family], axis=0))

    # Where a row of the factor ends in zero, the row's variance is zero or wholly explained.
    bounds = [np.concatenate([at[k, : k + 1] for at in family]) for k in range(len(first))]
    places = np.concatenate([at.ravel() for at in family + in_factor])
    return _Group(
        locate(covariance), places, transform if len(first) > 1 else single, bounds, fit=fit
    )


def _rows(parameters: Parameters) -> Iterator[_Group]:
    """A row's square roots lie on a sphere; the coordinates are its stereographic projection."""

    def transform(x: Batch) -> tuple[Batch, Batch]:
        radius = ((x / _SPHERE) ** 2).sum(axis=1, keepdims=True)
        roots = np.hstack([2 * x / _SPHERE, 1 - radius]) / (1 + radius)
        return roots**2, _SPHERE * roots

    for _, matrix in parameters.matrix_places():
        for row in matrix:
            places = np.array([k for k in row if not parameters.entries[k].fixed], dtype=np.int64)
            if len(places) > 1:
                places = places[np.argsort(parameters.values[places], kind="stable")]
                roots = np.sqrt(parameters.values[places])
                start = np.maximum(_SPHERE * roots[:-1] / (1 + roots[-1]), _NUDGE)
                yield _Group(start, places, transform, list(places[:, None]))
