"""Minimisation by BFGS, and the curvature that says whether a minimum was reached."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from popmodel.model.arrays import Bools, Floats

_DIFFERENCE = 1e-5
_NOISY = 0.02  # In the scaled Hessian.
_LONGEST_STEP = 1.0  # In any coordinate that is not linear.


class Slope(NamedTuple):
    """-2 log-likelihood at a point. A point that is rejected has an infinite value."""

    x: Floats
    value: float
    gradient: Floats
    scores: Floats  # (subjects, coordinates), scaled so that `scores.T @ scores` is NONMEM's S.
    subjects: int = 0  # If a row of `scores` may stand for several.

    @classmethod
    def checked(cls, x: Floats, value: float, gradient: Floats, scores: Floats) -> "Slope":
        usable = np.isfinite(value) and np.isfinite(gradient).all()
        return cls(x, float(value) if usable else np.inf, gradient, scores)


Objective: TypeAlias = Callable[[Floats], Slope]


class Descent(NamedTuple):
    at: Slope
    inverse: Floats  # Approximates the inverse of the Hessian.

    @property
    def gain(self) -> float:
        """How much lower the minimum seems to be."""
        return float(self.at.gradient @ self.inverse @ self.at.gradient) / 2


class Curvature(NamedTuple):
    """A Hessian by differences, in coordinates scaled to give it a unit diagonal."""

    scales: Floats
    eigenvalues: Floats
    directions: Floats  # One in each column.
    noise: Floats  # Each eigenvalue's error, as the Hessian's lack of symmetry shows it.

    @classmethod
    def of(cls, hessian: Floats) -> "Curvature":
        diagonal = np.abs(np.diag(hessian))
        scales = 1 / np.sqrt(np.maximum(diagonal, 1e-8))
        scaled = hessian * np.outer(scales, scales)
        eigenvalues, directions = np.linalg.eigh((scaled + scaled.T) / 2)
        skew = np.linalg.norm((scaled - scaled.T) @ directions, axis=0)
        return cls(scales, eigenvalues, directions, skew / np.sqrt(max(len(scales), 1)))

    def without(self, flat: Bools) -> "Curvature":
        """With no curvature in these coordinates, so that no other's direction mixes with them."""
        scaled = (self.directions * self.eigenvalues) @ self.directions.T * np.outer(~flat, ~flat)
        eigenvalues, directions = np.linalg.eigh(scaled)
        noise = np.sqrt((directions.T @ self.directions) ** 2 @ self.noise**2)
        return Curvature(self.scales, eigenvalues, directions, noise) if flat.any() else self

    def inverse(self, floor: float = 1e-9) -> Floats:
        """Positive definite: a direction that curves downward counts as curving upward."""
        return self.inverse_of(np.maximum(np.abs(self.eigenvalues), np.maximum(self.noise, floor)))

    def inverse_of(self, eigenvalues: Floats) -> Floats:
        vectors = self.directions * self.scales[:, None]
        return (vectors / eigenvalues) @ vectors.T


def curvature(
    objective: Objective, at: Slope, moving: Bools | None = None, steps: Floats | None = None
) -> Curvature:
    """From differences of the gradient, in the `moving` coordinates or in all.

    They are forward ones, unless `steps` are given and some eigenvalue is left in doubt. Then they
    are central, and longer too if the gradient is noisy, as an ODE solver can make it.
    """
    chosen = np.arange(len(at.x)) if moving is None else np.flatnonzero(moving)
    first = np.full(len(at.x), _DIFFERENCE) if steps is None else steps

    def hessian(factor: float) -> Floats:
        rows = [_difference(objective, at, int(k), factor * first[k])[chosen] for k in chosen]
        return np.reshape(rows, (len(chosen), len(chosen)))

    forward = hessian(1)
    shape = Curvature.of(forward)
    if steps is None or (np.abs(shape.eigenvalues) > 30 * shape.noise).all():
        return shape
    if shape.noise.max() > _NOISY:
        wide = Curvature.of((hessian(15) + hessian(-15)) / 2)
        if wide.noise.max() < shape.noise.max():
            return wide
    return Curvature.of((forward + hessian(-1)) / 2)


def _difference(objective: Objective, at: Slope, k: int, step: float) -> Floats:
    """The step shrinks until it is valid, and small beside the coordinate's own uncertainty."""
    row = np.zeros(len(at.x))
    for _ in range(12):
        there = objective(at.x + step * (np.arange(len(at.x)) == k))
        if not np.isfinite(there.value):
            step *= -0.3
            continue
        row = (there.gradient - at.gradient) / step
        size = abs(step) * np.sqrt(abs(row[k]))
        if size < 0.8:
            break
        step *= max(0.02 / size, 1e-3)
    return row


def step(objective: Objective, state: Descent, linear: Bools, slack: float = 0) -> Descent | None:
    """One iteration of BFGS, or None if no lower point lies in its direction.

    `slack` is how far a sampled objective may disagree with its own gradient.
    """
    here, direction = state.at, -state.inverse @ state.at.gradient
    longest = np.abs(direction[~linear]).max(initial=0)
    direction *= _LONGEST_STEP / max(longest, _LONGEST_STEP)
    there = _search(objective, here, direction, _LONGEST_STEP / max(longest, 1e-3), slack)
    if there is None:
        return None
    return Descent(there, learnt(state.inverse, here, there))


def learnt(inverse: Floats, here: Slope, there: Slope, rescale: bool = False) -> Floats:
    """BFGS's update. With `rescale`, the inverse first grows to the size that the step shows."""
    moved, change = there.x - here.x, there.gradient - here.gradient
    curving = float(moved @ change)
    if not curving > 1e-3 * -(moved @ here.gradient):
        return inverse
    inverse = inverse * max(curving / float(change @ inverse @ change), 1) if rescale else inverse
    turn = np.eye(len(moved)) - np.outer(moved, change) / curving
    return turn @ inverse @ turn.T + np.outer(moved, moved) / curving


def _search(
    objective: Objective, here: Slope, direction: Floats, furthest: float, slack: float
) -> Slope | None:
    promised, length, best = float(here.gradient @ direction), 1.0, None
    for _ in range(30 if promised < 0 else 0):
        there = objective(here.x + length * direction)
        rise, slope = there.value - here.value, there.gradient @ direction
        if best and not there.value < best.value:
            break
        if rise <= 1e-4 * length * promised or (rise <= slack and abs(slope) < -0.8 * promised):
            best = there
            if slope > 0.7 * promised or 3 * length > furthest:
                break
            length *= 3
        elif -length * promised < max(slack / 100, 1e-13 * abs(here.value)):
            break
        else:  # To the lowest point of a parabola, within reason.
            excess = rise - length * promised
            length *= min(max(-length * promised / (2 * excess), 0.1), 0.5) if excess > 0 else 0.3
    return best


def escape(objective: Objective, at: Slope, shape: Curvature, least: float) -> Slope | None:
    """A point lower by `least` along a direction that curves downward, if there is one."""
    for k in np.flatnonzero(shape.eigenvalues < -np.maximum(shape.noise, 1e-6))[:5]:
        direction = (
            shape.directions[:, k] * shape.scales * np.sqrt(-4 * least / shape.eigenvalues[k])
        )
        direction /= -np.copysign(max(np.abs(direction).max(), 1), direction @ at.gradient)
        best = at
        for length in 2.0 ** np.arange(12):
            there = objective(at.x + length * direction)
            if not there.value < best.value:
                break
            best = there
        if best.value < at.value - least:
            return best
    return None
