"""What a stretch of burn-in says of the posterior's shape, and of how well conjugate draws mix."""

import numpy as np

from popmodel.model.arrays import Floats

_LONGEST_PERIOD = 32
# Conjugate draws that renew this share of the variance in their worst direction need a trajectory
# after every sweep. Those that renew more need proportionately fewer.
_SLOW = 1 / 150
_CHEAPER = 3  # About how many times less a sweep costs when rows share their terms.


def improved(root: Floats, x: Floats, slopes: Floats) -> Floats:
    """The root of the metric that makes the draws and their slopes spread alike.

    For a normal posterior that is its covariance, even from a few correlated draws.
    """
    ridge = (5 + len(root) / 4) / len(x) * np.eye(len(root))
    spread = _covariance(np.linalg.solve(root, x.T).astype(float)) + ridge
    steep = _power(_covariance(root.T @ slopes.T) + ridge, 0.5)
    metric = _power(steep, -1) @ _power(steep @ spread @ steep, 0.5) @ _power(steep, -1)
    return root @ _power(metric, 0.5)


def reach(root: Floats, x: Floats) -> float:
    """How much further than the metric says the draws go, as they do in a long tail."""
    return float(np.clip((x.std(axis=0) / np.linalg.norm(root, axis=1)).max(), 1, 4))


def period(root: Floats, jumps: Floats, cheap: bool) -> int:
    """Trajectories are rarer beside `cheap` sweeps, to keep their share of the time the same."""
    scaled = np.linalg.solve(root, jumps.T)
    renewed = np.linalg.eigvalsh(scaled @ scaled.T / (2 * len(jumps)))[0]
    # A sample's least eigenvalue falls short by up to this factor (Marchenko and Pastur 1967).
    renewed /= max(1 - np.sqrt(len(root) / len(jumps)), 0.5) ** 2
    return max(int(min(renewed / _SLOW, _LONGEST_PERIOD) * (_CHEAPER if cheap else 1)), 1)


def _covariance(rows: Floats) -> Floats:
    centred = rows - rows.mean(axis=1, keepdims=True)
    return centred @ centred.T / rows.shape[1]


def _power(matrix: Floats, exponent: float) -> Floats:
    sizes, directions = np.linalg.eigh(matrix)
    return (directions * sizes.clip(1e-14 * sizes[-1]) ** exponent) @ directions.T
