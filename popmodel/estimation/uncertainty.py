"""Standard errors from the curvature, and the estimates for which there can be none."""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from popmodel.estimation.estimate import Derived
from popmodel.estimation.newton import Curvature, Slope
from popmodel.estimation.space import Space
from popmodel.model.arrays import Bools, Floats

_Z95 = 1.959963984540054
_CURVED = 0.05  # An eigenvalue of the scaled Hessian above this is not zero, whatever the noise.
_FLAT = 100.0  # A coordinate with a standard error above this is not identified.


class Uncertainty(NamedTuple):
    coordinates: Floats  # The coordinates' covariance, in the directions that are identified.
    covariance: Floats  # Of the values. NaN for those on a boundary or not identified.
    blind: Floats  # (coordinates, directions that are not identified)
    boundary: Bools
    unidentified: list[Bools]  # The values that move along each of those directions.

    def warnings(self, space: Space, values: Floats) -> Iterator[str]:
        names = np.array([entry.name for entry in space.entries], dtype=object)
        for name, value in zip(names[self.boundary], values[self.boundary], strict=True):
            yield (
                f"{name} is on a boundary, at {round(value, 5) + 0.0:.4g}. It has no standard "
                "error, and the others' are for it held there."
            )
        for involved in {tuple(names[mask]): None for mask in self.unidentified if mask.any()}:
            together = " together in some direction" * (len(involved) > 1)
            yield (
                f"Not identified: {', '.join(involved)} can move{together} without changing the "
                "likelihood, so the data give no estimate or standard error."
            )


def uncertainty(
    space: Space, at: Slope, shape: Curvature, matrix: Literal["R", "S", "RSR"]
) -> Uncertainty:
    """The covariance is 2 R^-1, 4 S^-1 or R^-1 S R^-1, with R the objective function's Hessian."""
    units = np.where(space.linear, np.maximum(np.abs(at.x), 1), 1)
    shape = shape.without(np.sqrt(2) * shape.scales > _FLAT * units)
    vectors = shape.directions * shape.scales[:, None]
    # Short of the exact minimum, a ridge that bends shows a curvature of about this size.
    bending = (shape.directions**2).T @ np.abs(at.gradient * shape.scales**2 / units)
    flat = shape.eigenvalues <= 1e-8 + np.minimum(3 * shape.noise + 4 * bending, _CURVED)
    reach = np.abs(vectors / units[:, None]).max(axis=0, initial=0)
    flat |= 2 * reach**2 > _FLAT**2 * shape.eigenvalues
    inverse = shape.inverse_of(np.where(flat, np.inf, shape.eigenvalues))
    of_values, _, of_roots = space.jacobians(at.x)
    boundary = _on_boundary(space, at.x, of_roots, 2 * shape.inverse())
    shares = _shares(of_values * shape.scales[:, None], shape.directions[:, flat])
    unidentified = [(column > 0.05) & ~boundary for column in shares.T]
    if matrix == "S":
        inside = ~flat & (
            np.linalg.norm(at.scores @ vectors, axis=0) ** 2 > 1e-3 * shape.eigenvalues
        )
        scores = at.scores @ vectors[:, inside]
        coordinates = (
            4 * vectors[:, inside] @ np.linalg.pinv(scores.T @ scores) @ vectors[:, inside].T
        )
    else:
        coordinates = 2 * inverse if matrix == "R" else inverse @ at.scores.T @ at.scores @ inverse
    covariance = of_values.T @ coordinates @ of_values
    unknown = np.any([boundary, *unidentified], axis=0)
    covariance[unknown] = covariance[:, unknown] = np.nan
    fixed = np.array([entry.fixed for entry in space.entries], dtype=bool)
    covariance[fixed] = covariance[:, fixed] = 0
    return Uncertainty(coordinates, covariance, vectors[:, flat], boundary, unidentified)


def _on_boundary(space: Space, x: Floats, slopes: Floats, covariance: Floats) -> Bools:
    """Near a bound, and so near that the likelihood cannot tell the estimate from it."""
    errors, found = np.sqrt(np.sum(slopes * (covariance @ slopes), axis=0)), set[int]()
    for root, error, places in zip(space.roots(x), errors, space.bounds, strict=True):
        if abs(root) < min(0.3, 0.2 * error):
            found.update(places.tolist())
    for row in space.rows:  # A probability whose rivals are all zero is 1.
        found |= row if len(row - found) == 1 else set()
    return np.array([k in found and not entry.fixed for k, entry in enumerate(space.entries)], bool)


def _shares(slopes: Floats, directions: Floats) -> Floats:
    """How much of each value's slope lies along each direction."""
    return np.abs(slopes.T @ directions) / (np.linalg.norm(slopes, axis=0)[:, None] + 1e-300)


def derive(
    quantities: Callable[[Floats], dict[str, float]], x: Floats, known: Uncertainty | None
) -> Iterator[Derived]:
    """The delta method. An interval is the quantity's own value 1.96 standard errors each way
    along its steepest direction, so that of a ratio or a probability stays in range."""
    estimates = quantities(x)
    slopes = np.zeros((len(x), len(estimates)))
    for k, step in enumerate(1e-6 * np.eye(len(x)) if known else ()):
        up, down = (np.array([*quantities(at).values()]) for at in (x + step, x - step))
        slopes[k] = (up - down) / 2e-6
    for (name, estimate), slope in zip(estimates.items(), slopes.T, strict=True):
        if known is None or _is_blind(slope, known.blind):
            yield Derived(name, estimate, np.nan, np.nan, np.nan)
            continue
        se = float(np.sqrt(slope @ known.coordinates @ slope))
        way = known.coordinates @ slope * (_Z95 / se if se else 0)
        # A path that reaches a bound turns back there, so the extreme may come before its end.
        path = [quantities(x + share * way)[name] for share in np.linspace(-1, 1, 41)]
        yield Derived(name, estimate, se, float(np.min(path)), float(np.max(path)))


def _is_blind(slope: Floats, blind: Floats) -> bool:
    sizes = np.abs(slope) @ np.abs(blind)
    return bool((np.abs(slope @ blind) > 0.05 * sizes + 1e-3 * np.linalg.norm(slope)).any())
