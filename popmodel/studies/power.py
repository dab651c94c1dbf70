"""The power of a likelihood-ratio test, as a function of the number of subjects."""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
import pandas as pd

from popmodel.model.arrays import Floats, Ints

SIZES = ("subjects_for_target", "subjects_lower", "subjects_upper")
_MOST_SUBJECTS = 10**7
_MOST_SIZES = 1000  # On one curve.
_NODES = 256


def critical_value(level: float, df: int) -> float:
    """What a chi-square exceeds in `level` percent of cases."""
    from scipy.special import chdtri

    return float(chdtri(df, level / 100))


def power(noncentrality: Floats, df: int, critical: float, spread: float = 1.0) -> Floats:
    """The percent chance that (√noncentrality + spread Z)² + χ²(df - 1) exceeds `critical`.

    With a spread of 1, that is the noncentral chi-square distribution.
    """
    from scipy.special import chdtr, ndtr

    # The integral is over the root that the first term must reach, in which it is smooth.
    angles = np.linspace(0, np.pi / 2, _NODES + 1)
    below = chdtr(df - 1, critical * np.sin(angles) ** 2) if df > 1 else 1.0 * (angles > 0)
    reach = np.sqrt(critical) * np.cos((angles[1:] + angles[:-1]) / 2 if df > 1 else angles[:-1])
    root = np.sqrt(noncentrality)[..., None]
    within = ndtr((reach - root) / spread) - ndtr((-reach - root) / spread)
    return np.asarray(100 * (1 - within @ np.diff(below)))


@dataclass(frozen=True)
class Curve:
    # The noncentrality that one subject adds: its estimate, and the ends of a 95% interval.
    noncentrality: tuple[float, float, float]
    df: int
    critical: float
    spread: float = 1.0

    def at(self, subjects: Ints | int) -> Floats:
        """The power and the two edges of its band, along the last axis."""
        totals = np.multiply.outer(subjects, np.array(self.noncentrality))
        return power(totals, self.df, self.critical, self.spread)

    def frame(self, sizes: Ints) -> pd.DataFrame:
        estimate, lower, upper = self.at(sizes).T
        return pd.DataFrame({"subjects": sizes, "power": estimate, "lower": lower, "upper": upper})

    def subjects_for(self, target: float, step: int = 1) -> dict[str, int | None]:
        """The least multiple of `step` that has this power, and its interval.

        None where no number can be given, as when the effect might be nil.
        """
        sizes = range(step, _MOST_SUBJECTS, step)

        def least(edge: int) -> int | None:
            at = bisect_left(sizes, target, key=lambda size: float(self.at(size)[edge]))
            return sizes[at] if at < len(sizes) else None

        most = least(1)
        return dict(zip(SIZES, (least(0) if most else None, least(2), most), strict=True))


def thinned(start: int, end: int, step: int) -> Ints:
    """Sizes from `start` to `end`, in a multiple of `step` that keeps them few enough."""
    stride = step * max(-((start - end) // (step * _MOST_SIZES)), 1)
    return np.arange(start, max(start, end) + 1, stride)
