"""Another run's estimates as initial estimates, without any change to the model's form."""

from collections.abc import Mapping

import numpy as np

from popmodel.model.arrays import Floats
from popmodel.model.overrides import Change, changed
from popmodel.model.parameters import Parameters, ThetaSpec

# An estimate on a bound, or at a zero that would become structural, starts this far from it.
NUDGE = 1e-8


def adopt(own: Parameters, estimates: Mapping[int, float], where: str) -> Parameters:
    """The parameters with the estimates, given by place, for those that are not fixed."""
    free = np.array([not entry.fixed for entry in own.entries])
    given = np.array([estimates.get(place, np.nan) for place in range(len(free))])
    given[~free] = np.nan
    values = np.where(np.isnan(given), own.values, given)
    for place, theta in enumerate(own.thetas):
        values[place] = _off_bounds(theta, values[place])
    for kind in ("SIGMA", "OMEGA"):
        for block, at in own.block_places(kind):
            free[at] &= not block.same
            if free[at].any():
                values[at] = _block(own.values[at], given[at])
    for _, at in own.matrix_places():
        rows = np.where(free[at], np.maximum(values[at], NUDGE), values[at])
        values[at] = rows / rows.sum(axis=1, keepdims=True)  # An `.ext` file rounds.
    places = np.flatnonzero(free).tolist()
    return changed(own, {place: Change(where, float(values[place])) for place in places})


def _off_bounds(theta: ThetaSpec, value: float) -> float:
    step = NUDGE * min(max(abs(value), 1.0), theta.upper - theta.lower)
    return value + step * (int(value == theta.lower) - int(value == theta.upper))


def _block(own: Floats, given: Floats) -> Floats:
    """A variance given as 0 stays the model's, and so does a correlation that is not given."""
    variances = np.where(given.diagonal() > 0, given.diagonal(), own.diagonal())
    ratios = np.sqrt(variances / own.diagonal())
    rescaled = own * np.outer(ratios, ratios)
    block = np.where(np.isnan(given), rescaled, np.where(given == 0, NUDGE * rescaled, given))
    np.fill_diagonal(block, variances)
    return block
