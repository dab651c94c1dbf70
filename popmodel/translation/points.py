"""Random values of a model's parameters and ETAs, around its initial estimates."""

import numpy as np

from popmodel.model.arrays import Floats
from popmodel.model.parameters import Parameters, ThetaSpec

REACH = 0.2  # As a share of a value, or of its distance from the nearer bound.
_ETA_SCALE = 0.5  # Whole SDs that are not the subject's own would make hand-coded sums underflow.


def scattered_values(parameters: Parameters, reach: float, rng: np.random.Generator) -> Floats:
    """Fixed values and structural zeros stay, and every row of probabilities sums to 1."""
    values = parameters.values
    moves = reach * rng.uniform(-1, 1, len(values))
    count = len(parameters.thetas)
    values[:count] += moves[:count] * [_room(theta) for theta in parameters.thetas]
    for kind in ("OMEGA", "SIGMA"):
        factor = 1 + reach * rng.uniform(-1, 1)
        for block, places in parameters.block_places(kind):
            values[places] *= 1 if block.fixed else factor
    for matrix, places in parameters.matrix_places():
        rows = values[places] * (1 if matrix.fixed else 1 + moves[places])
        values[places] = rows / rows.sum(axis=1, keepdims=True)
    return values


def scattered_etas(parameters: Parameters, count: int, rng: np.random.Generator) -> Floats:
    variances = np.diag(parameters.values[parameters.covariance_places("OMEGA")])
    etas: Floats = _ETA_SCALE * np.sqrt(variances) * rng.standard_normal((count, len(variances)))
    return etas


def _room(theta: ThetaSpec) -> float:
    room = min(abs(theta.value) or 0.5, theta.value - theta.lower, theta.upper - theta.value)
    return 0.0 if theta.fixed else room
