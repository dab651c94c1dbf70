"""Monte Carlo mapped power: a power curve from one large study's individual objective functions."""

from collections.abc import Iterator, Sequence
from math import sqrt

import numpy as np

from popmodel.model.arrays import Floats, Ints
from popmodel.results.uncertainty import Z_95
from popmodel.studies.power import Curve
from popmodel.studies.strata import Strata

_MOST_DRAWS = 2**20  # At once.


def mapped_curve(
    deltas: Floats, gains: Floats | None, strata: Strata, df: int, critical: float
) -> Curve:
    """`deltas` are the reduced fit's individual objective functions less the full fit's, and
    `gains`, if the full model is the true one, those at the truth less the full fit's.

    A study that is fitted again has a statistic whose signed root is close to normal, around the
    root of the noncentrality. Resampled sums of `deltas` lack what the new fit would gain, but
    their variance gives the root's spread.
    """
    total, variance = float(deltas.sum()), strata.covariance(deltas, deltas)
    spread = sqrt(variance / (4 * total)) if total > 0 and variance > 0 else 1.0
    sharper = None if gains is None else _with_control(deltas, gains, strata, df)
    estimate, variance = sharper or (total - df, variance)
    reach = Z_95 * sqrt(variance + 2 * df)
    best, lower, upper = np.maximum(estimate + np.array([0, -reach, reach]), 0) / len(deltas)
    return Curve((best, lower, upper), df, critical, spread)


def _with_control(
    deltas: Floats, gains: Floats, strata: Strata, df: int
) -> tuple[float, float] | None:
    """The noncentrality and its variance, with most of this study's luck taken out.

    Under the truth, any other model's likelihood ratio has a mean of exactly 1, which makes it a
    control variate. None if the sample says otherwise, as it does when the effect is huge.
    """
    against_truth = deltas - gains
    control = 2 * np.expm1(np.minimum(-against_truth / 2, 100))
    variance = strata.covariance(control, control)
    if not control.sum() ** 2 < 16 * variance:
        return None
    slope = -strata.covariance(against_truth, control) / variance
    terms = against_truth + slope * control
    # The reduced fit's overfitting enters the first sum once, and the control's twice reversed.
    overfitting = (2 * slope - 1) * (gains.sum() - df)
    return float(terms.sum() - overfitting), strata.covariance(terms, terms)


def resampled_power(
    deltas: Floats,
    strata: Strata,
    totals: Sequence[int],
    criticals: Floats,
    replicates: int,
    random: np.random.Generator,
) -> Iterator[tuple[Ints, Floats]]:
    """PsN's method. For each total in turn: the strata's sizes, and the percent of resampled sums
    above each critical value. Each size adds subjects to the sums of the size before."""
    groups = [deltas[strata.of == k] for k in range(len(strata.sizes))]
    sums, drawn = np.zeros(replicates), np.zeros(len(groups), dtype=np.int64)
    batch = max(_MOST_DRAWS // replicates, 1)
    for total in totals:
        shares = strata.shares(total)
        for group, more in zip(groups, (shares - drawn).tolist(), strict=True):
            for done in range(0, more, batch):
                sums += random.choice(group, (min(batch, more - done), replicates)).sum(axis=0)
        drawn = shares
        yield shares, 100 * (sums > criticals[:, None]).mean(axis=1)
